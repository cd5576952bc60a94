"""The pages that start work: the first page, its tasks, the full forms, and the uploaded files."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from syntope.labellings import storage
from syntope.labellings.tagset import UNIVERSAL
from syntope.pages.tasks import TASKS
from syntope.results import subject_of
from syntope.server import job_forms, run_list
from syntope.server.labelling.project import in_use
from syntope.server.responses import site_page
from syntope.server.service import CurrentService, Service
from syntope_core.errors import InputError, NotFound, excerpt
from syntope_core.store.manifest import Manifest
from syntope_jobs.specs import KINDS
from syntope_jobs.specs.tagging import Tag

router = APIRouter(include_in_schema=False)
_LATEST = 5  # runs or labellings on the first page
_MOST_OFFERED = 20  # taggers, or tagged texts


@router.get("/")
def first_page(service: CurrentService, request: Request) -> Response:
    """The tasks. Where none can be started, this is the list of runs."""
    if request.query_params.keys() & {"q", "before"}:
        return RedirectResponse(f"runs?{request.url.query}")
    if not service.is_writable:
        return run_list.runs(service)
    runs = list(islice(run_list.own_runs(service.store), _LATEST))
    labellings = [(it.id, it.name) for it in islice(in_use(service), _LATEST)]
    return site_page(service, "start.html", "./", tasks=TASKS, runs=runs, labellings=labellings)


@router.get("/new")
def new_job(
    service: CurrentService, kind: str = "induce", like: str = "", then: str = ""
) -> HTMLResponse:
    """The form of a kind of job, or else one that is filled in `like` a run.

    `then` is for the page of the run that it starts.
    """
    service.require_writable()
    run = service.store.find(like) if like else None
    kind = run.kind if run else kind
    if kind not in KINDS:
        raise NotFound(f"there is no kind of job {excerpt(kind)}")
    purposes = {name: job_forms.purpose_of(spec) for name, spec in KINDS.items()}
    fields, values = job_forms.fields_of(KINDS[kind]), job_forms.values_of(run) if run else {}
    return site_page(
        service,
        "new.html",
        "./",
        purposes=purposes,
        kind=kind,
        fields=fields,
        values=values,
        then=then,
    )


@router.get("/new/{name}")
def task(service: CurrentService, name: str) -> HTMLResponse:
    service.require_writable()
    if name not in TASKS:
        raise NotFound(f"there is no task {excerpt(name)}")
    values: dict[str, Any] = {
        "task": TASKS[name],
        "fields": job_forms.fields_of(KINDS[TASKS[name].kind]),
        "universal_tags": {tag: meaning for tag, (_, meaning) in UNIVERSAL.items()},
    }
    if name == "search":
        runs = list(service.store.manifests())
        values["tagged"] = [run for run in runs if "tokens" in run.tables][:_MOST_OFFERED]
        values["taggers"] = list(islice(_taggers(runs, service), _MOST_OFFERED))
    return site_page(service, f"task_{name}.html", "../", **values)


def _taggers(runs: list[Manifest], service: Service) -> Iterator[tuple[Manifest, str]]:
    """Each with what it is known by. Of a labelling's taggers, only the newest."""
    names = {labelling.id: labelling.name for labelling in in_use(service)}
    for run in (run for run in runs if "tagger" in run.tables):
        if (id := storage.id_of_retraining(run)) is None:
            yield run, run.name or ", ".join(subject_of(run.spec))
        elif id in names:
            yield run, names.pop(id)


def on_to_search(service: Service, run: Manifest) -> Response:
    """Lead from a succeeded run to the search of its text, which may first have to be tagged."""
    if "tokens" in run.tables:
        return RedirectResponse(f"{run.run}/find")
    if not can_lead_to_search(run):
        raise InputError(f"run {run.name or run.run} has neither classes nor a tagger")
    job = _tagging_of_its_corpus(run)
    for later in takewhile(lambda it: it.run > run.run, service.store.manifests()):
        is_alike = all(later.spec.get(name) == value for name, value in job.items())
        if is_alike and (later.is_active or later.status == "succeeded"):
            return RedirectResponse(f"{later.run}?then=search")
    service.require_writable()
    return site_page(service, "continuing.html", "../", job=job)


def can_lead_to_search(run: Manifest) -> bool:
    return "corpus" in run.spec and bool(run.tables.keys() & {"classes", "tagger"})


def _tagging_of_its_corpus(run: Manifest) -> dict[str, Any]:
    """A run's folding of words comes with its classes or tagger, and needs no option."""
    reading = ("encoding", "input_format", "text_column", "tokenize", "sentence_ends")
    options = {name: run.spec[name] for name in (*reading, "skip_errors") if run.spec.get(name)}
    corpus = [run.resolved.get(name, name) for name in run.spec["corpus"]]
    tags = "tagger" if "tagger" in run.tables else "partition"
    return options | {"kind": Tag.kind, "corpus": corpus, tags: run.run}


@router.get("/files")
def files(service: CurrentService) -> HTMLResponse:
    service.require_writable()
    return site_page(service, "files.html", "./", largest=service.settings.upload_size)
