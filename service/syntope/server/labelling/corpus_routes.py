"""A labelling's page Finish: tagging the whole text, searching it, and downloading it."""

from functools import partial

from fastapi import APIRouter, Depends, Response
from fastapi.concurrency import run_in_threadpool

from syntope.server import concordances, limits
from syntope.server.bodies import Json, Offset
from syntope.server.downloads import spooled
from syntope.server.labelling import pages, tagged_text
from syntope.server.labelling.project import CurrentProject
from syntope.server.labelling.tagged_text import Format
from syntope_core.errors import Conflict

router = APIRouter()


@router.get(
    "/labels/{labelling}/corpus",
    include_in_schema=False,
    dependencies=[Depends(limits.SEARCH, scope="function")],
)
async def page(project: CurrentProject, pattern: str = "", offset: Offset = 0) -> Response:
    found = None
    if text := await run_in_threadpool(tagged_text.newest, project):
        amendments = await run_in_threadpool(text.amendments)
        found = await concordances.search(project.service, text.run, pattern, offset, amendments)
    status = await run_in_threadpool(tagged_text.status, project)
    return await run_in_threadpool(
        pages.framed, project, "labelling_corpus.html", search=found, status=status
    )


@router.get("/v1/labels/{labelling}/corpus")
def tagging_status(project: CurrentProject) -> Json:
    """Get the `step` that is going on, the tagged text's `run`, and whether it `is_up_to_date`."""
    return tagged_text.status(project)


@router.post("/v1/labels/{labelling}/corpus", status_code=202)
def tag_the_text(project: CurrentProject) -> Json:
    """Tag the whole text, after a retraining if the newest tagger lacks any label."""
    tagged_text.start(project)
    return tagged_text.status(project)


@router.get("/v1/labels/{labelling}/corpus/export")
async def export_corpus(project: CurrentProject, format: Format = "conllu") -> Response:
    """Download the tagged text, with people's own tags, and with the tags' present names."""
    text = await run_in_threadpool(tagged_text.newest, project)
    if not text:
        raise Conflict("the text has not been tagged yet")
    name = await run_in_threadpool(getattr, project.labelling, "name")
    write = partial(text.write, format)
    return await spooled(write, format, project.service.export_threads, f"{name}-tagged")
