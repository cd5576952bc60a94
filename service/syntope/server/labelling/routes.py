"""The routes of labelling. Those that write are refused on a read-only server."""

from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Header, Query, Response
from pydantic import BaseModel

from syntope.labellings import deleting, label_files
from syntope.labellings.records import SettingsChange, TagChange
from syntope.server import limits
from syntope.server.bodies import Json, Offset, parsed, validated
from syntope.server.downloads import spooled
from syntope.server.labelling import beginning, changing_files, examples, questions, rounds
from syntope.server.labelling.listing import AllLabels, Shown
from syntope.server.labelling.project import CurrentProject, Project, labellings_of
from syntope.server.labelling.questions import Asking
from syntope.server.labelling.requests import (
    AnnotationRequest,
    DeletionRequest,
    FilesRequest,
    LabellingRequest,
    SettingsRequest,
    TagRequest,
)
from syntope.server.labelling.rounds import Progress
from syntope.server.limits import LabelBody
from syntope.server.service import CurrentService
from syntope_core.errors import Conflict, InputError, excerpt, suggestion
from syntope_core.limits import LONGEST_TOKEN
from syntope_jobs.specs import jobfile

router = APIRouter(prefix="/v1/labels")


def _documented(body: type[BaseModel]) -> dict[str, Any]:
    return limits.LABEL.documented(body.model_json_schema())


def _report(project: Project, labeller: str, asking: Asking) -> Json:
    progress = Progress.read(project.labelling, project.service)
    return questions.report(project, labeller, asking, progress)


@router.post("", openapi_extra=_documented(LabellingRequest))
def begin(
    service: CurrentService,
    body: LabelBody,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Json:
    """Begin a labelling, or get the id of the one that a run has. It takes an Idempotency-Key."""
    service.require_writable()
    given = validated(LabellingRequest, parsed(body))
    options = jobfile.options(given.model_extra or {}, "the request")
    for name in options.keys() - beginning.OPTIONS:
        hint = suggestion(name, beginning.OPTIONS)
        raise InputError(f"a labelling has no option {excerpt(name)}{hint}")
    if given.run and not options:
        return {"labelling": beginning.at_run(service, given.run, given.name, given.tags)}
    if given.run or not options.get("corpus"):
        raise InputError("a labelling begins either at a run or with a corpus")
    id = beginning.from_files(service, options, given.name, given.tags, idempotency_key)
    return {"labelling": id}


@router.get("/{labelling}")
def state(
    project: CurrentProject,
    labeller: Annotated[str, Query(max_length=64)] = "",
    asking: Asking = "words",
    rounds: Annotated[int | None, Query(ge=1)] = None,
) -> Json:
    """Get a labeller's next questions and last answers, and the estimates of the last `rounds`."""
    progress = Progress.read(project.labelling, project.service, rounds)
    return questions.report(project, labeller, asking, progress)


@router.post("/{labelling}/answers", openapi_extra=_documented(AnnotationRequest))
def answer(body: LabelBody, project: CurrentProject, asking: Asking = "words") -> Json:
    """Store an answer, and then get the new state. An id that is sent again adds nothing."""
    project.service.require_writable()
    given = validated(AnnotationRequest, parsed(body))
    project.labelling.add(given.record())
    return _report(project, given.labeller, asking)


@router.post("/{labelling}/tags", openapi_extra=_documented(TagRequest))
def change_tags(body: LabelBody, project: CurrentProject, asking: Asking = "nothing") -> Json:
    """Change the set of tags, and then get the new state. No label is lost."""
    project.service.require_writable()
    change = TagChange(**validated(TagRequest, parsed(body)).model_dump())
    if change.kind == "remove":
        _require_unused(change, project)
    project.labelling.add(change)
    return _report(project, change.labeller, asking)


def _require_unused(change: TagChange, project: Project) -> None:
    of_words, of_tokens = AllLabels.read(project).counts()
    with project.state_with_earlier() as (state, earlier):
        name = state.tags.current_name(change.tag, change.tags_version)
        in_files = {state.tags.name_from_file(tag) for tag in earlier.tags}
        if change.id not in state.records and name in {*of_words, *of_tokens, *in_files}:
            raise Conflict(f"{excerpt(name)} is in use; merge it into another tag instead")


@router.post("/{labelling}/settings", openapi_extra=_documented(SettingsRequest))
def change_settings(body: LabelBody, project: CurrentProject, asking: Asking = "nothing") -> Json:
    """Rename the labelling, put it away, or say what it learns. Gives the new state."""
    project.service.require_writable()
    change = SettingsChange(**validated(SettingsRequest, parsed(body)).model_dump())
    others = (it for it in labellings_of(project.service) if it is not project.labelling)
    if change.name and change.name in (other.name for other in others):
        raise Conflict(f"another labelling is called {excerpt(change.name)}")
    project.labelling.add(change)
    return _report(project, change.labeller, asking)


@router.post("/{labelling}/files", openapi_extra=_documented(FilesRequest))
def change_files(body: LabelBody, project: CurrentProject) -> Json:
    """Add earlier labels or dictionaries, or drop some. Gives the `files`, and any `new_tags`."""
    project.service.require_writable()
    new_tags = changing_files.change(project, validated(FilesRequest, parsed(body)))
    with project.labelling.state() as state:
        return {"files": state.earlier_files, "new_tags": new_tags}


@router.post("/{labelling}/delete", openapi_extra=_documented(DeletionRequest))
def delete(body: LabelBody, project: CurrentProject) -> Json:
    """Delete a labelling that is put away, with its labels, its taggers and its tagged text."""
    service, labelling = project.service, project.labelling
    service.require_writable()
    deleting.delete(service.store, labelling, validated(DeletionRequest, parsed(body)).records)
    service.projects.pop(labelling.id, None)
    return {"labelling": labelling.id}


@router.post("/{labelling}/rounds", status_code=202)
def retrain(project: CurrentProject) -> Json:
    """Retrain on the answers so far, and look for new questions, unless that is going on."""
    rounds.start_round(project)
    return {"labelling": project.labelling.id}


@router.get("/{labelling}/labels")
def find_labels(
    project: CurrentProject, of: Shown = "words", q: str = "", tag: str = "", offset: Offset = 0
) -> Json:
    """Get 50 of the labels that hold the text `q` and have the `tag`, newest first."""
    return AllLabels.read(project).page(of, q, tag, offset)


@router.get("/{labelling}/tags")
def count_tags(project: CurrentProject) -> Json:
    """Get each tag with its numbers of labels, and the tags that were merged into it."""
    of_words, of_tokens = AllLabels.read(project).counts()
    with project.labelling.state() as state:
        summary = questions.summary(state)
        for shown, tag in zip(summary["tags"], state.tags.offered, strict=True):
            merged = [
                {"tag": other.name, "tags_version": other.merged_after}
                for other in state.tags.all
                if other.merged_into is tag
            ]
            shown |= {"words": of_words[tag.name], "tokens": of_tokens[tag.name], "merged": merged}
        return {name: summary[name] for name in ("tags", "tags_version")}


@router.get("/{labelling}/examples")
def find_examples(
    project: CurrentProject, word: Annotated[str, Query(min_length=1, max_length=LONGEST_TOKEN)]
) -> Json:
    """Get a word as it is folded, its tags, and examples: the text before it, it, and the rest."""
    [word] = project.earlier.folding.words(pl.Series([word]))
    tags = AllLabels.read(project).words.get(word, [])
    return {"word": word, "tags": tags, "marked": examples.look_up(project, word)}


@router.get("/{labelling}/export")
async def export(
    project: CurrentProject, sentences: bool = False, earlier: bool = False
) -> Response:
    """Download the words as CSV, or the sentences as JSON Lines. `earlier` adds the files'."""

    def content() -> bytes:
        if not earlier:
            with project.labelling.state() as state:
                return label_files.as_file(state, sentences)
        labels = AllLabels.read(project)
        if labels.problem:
            raise InputError(labels.problem)
        if sentences:
            return label_files.sentences_as_json_lines(labels.sentences)
        return label_files.words_as_csv(labels.words)

    return await spooled(
        lambda out: out.write(content()),
        "jsonl" if sentences else "csv",
        project.service.export_threads,
        f"{project.labelling.id}-{'sentences' if sentences else 'labels'}",
    )
