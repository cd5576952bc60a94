"""The routes of files: uploading, listing and removing them, and seeing how a job reads them."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from syntope import previews
from syntope.server import errors, job_forms, limits
from syntope.server.bodies import Json, parsed
from syntope.server.labelling.project import labellings_of
from syntope.server.limits import PreviewBody
from syntope.server.service import CurrentService, Service
from syntope_core.errors import Conflict, InputError
from syntope_core.store import upkeep, uploads
from syntope_core.store.uploads import Upload
from syntope_jobs import specs
from syntope_jobs.specs import jobfile
from syntope_jobs.specs.corpus import Preview

router = APIRouter(prefix="/v1")
_A_FILE = {
    "description": "The file's bytes, up to the server's --upload-size.",
    "required": True,
    "content": {"application/octet-stream": {}},
}


def _as_json(upload: Upload) -> Json:
    return {"file": upload.reference} | vars(upload)


@router.post("/uploads", status_code=201, openapi_extra={"requestBody": _A_FILE})
async def upload(
    service: CurrentService, request: Request, name: Annotated[str, Query(max_length=4096)]
) -> Json:
    """Store a file for jobs to read, by the name in `file`. Sending it again adds nothing."""
    service.require_writable()
    async with limits.arriving_file(request, service.settings.upload_size) as chunks:
        return _as_json(await run_in_threadpool(uploads.add, service.store, name, chunks))


@router.get("/uploads")
def list_uploads(service: CurrentService) -> Json:
    """List the uploaded files, newest first, and give the size of the largest that is taken."""
    service.require_writable()
    found = list(map(_as_json, uploads.all_in(service.store)))
    return {"uploads": found, "largest": service.settings.upload_size}


@router.post("/uploads/{id}/remove")
def remove(service: CurrentService, id: str) -> Json:
    """Remove an uploaded file, unless a labelling or an unfinished run needs it."""
    service.require_writable()
    found = uploads.find(service.store, id)
    for user, remedy, files in _users_of_files(service):
        if found.id in files:
            raise Conflict(f"{found.name} is kept, because {user} needs it{remedy}")
    uploads.remove(service.store, found)
    return _as_json(found)


def _users_of_files(service: Service) -> Iterator[tuple[str, str, str]]:
    """Whatever will read its files again, how to end that, and a text that holds their names."""
    for labelling in labellings_of(service):
        with labelling.state() as state:
            options = state.options
        remedy = ". Under its Settings, a labelling can be put away and then deleted"
        yield f"the labelling {labelling.name}", remedy, json.dumps(options)
    for run in service.store.readable_manifests(upkeep.marked_active(service.store)):
        if run.is_active or run.status == "interrupted":
            yield f"the {run.status} run {run.name or run.run}", "", json.dumps(run.inputs)


@router.get("/files")
def suggest_files(
    service: CurrentService, prefix: Annotated[str, Query(max_length=4096)] = ""
) -> Json:
    """List the files and folders that start so, among those that a job may read."""
    service.require_writable()
    return {"files": job_forms.suggest_files(prefix, service.allowed_prefixes)}


@router.post("/preview", openapi_extra=limits.PREVIEW.documented(job_forms.schema_of(Preview)))
def preview(service: CurrentService, request: Request, body: PreviewBody) -> Json:
    """Show how a job would read some files. This takes the options of `syntope preview`."""
    service.require_writable()
    spec = specs.validated(Preview, jobfile.options(parsed(body), "the request"))
    if spec.shows_grid:
        raise InputError("--factors would read the whole corpus, which only a job may do here")
    service.refuse_large(spec)
    shown = previews.of_files(spec, service.store, service.allowed_prefixes)
    word = partial(errors.worded, request=request)
    for file in shown["files"]:
        file |= {key: list(map(word, file[key])) for key in ("changes", "doubts")}
        file |= {key: word(file[key]) for key in ("file", "error") if file[key]}
    return shown | {"warnings": list(map(word, shown["warnings"]))}
