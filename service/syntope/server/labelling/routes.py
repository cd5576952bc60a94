"""The routes of labelling. Those that write are refused on a read-only server."""

import unicodedata
from typing import Annotated, Any, Literal, Self

import polars as pl
from fastapi import APIRouter, Header, Query, Response
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from syntope.labellings import label_files
from syntope.labellings.records import Annotation, Identifier, SettingsChange, TagChange
from syntope.server import limits
from syntope.server.bodies import Json, Offset, parsed, validated
from syntope.server.downloads import spooled
from syntope.server.labelling import beginning, examples, questions, rounds
from syntope.server.labelling.listing import AllLabels, Shown
from syntope.server.labelling.project import CurrentProject, Project
from syntope.server.labelling.questions import Asking
from syntope.server.labelling.rounds import Progress
from syntope.server.limits import LabelBody
from syntope.server.service import CurrentService
from syntope_core.errors import Conflict, InputError, excerpt, suggestion
from syntope_core.limits import LONGEST_TOKEN, MOST_TAGS
from syntope_core.reading import analyses, documents
from syntope_jobs.specs import jobfile

router = APIRouter(prefix="/v1/labels")
_LONGEST_SENTENCE = 1000  # tokens
_MOST_TAGS_OF_A_WORD = 20

_COMPOSED = AfterValidator(lambda text: unicodedata.normalize("NFC", text))
_NULLABLE = BeforeValidator(lambda cell: None if isinstance(cell, documents.Null) else cell)
Word = Annotated[str, Field(min_length=1, max_length=LONGEST_TOKEN, pattern=r"\S")]
Tag = Annotated[str, Field(min_length=1, max_length=60), _COMPOSED]
Name = Annotated[str, Field(max_length=100, pattern=r"\S"), AfterValidator(str.strip)]
Cell = Annotated[Annotated[str, Field(max_length=LONGEST_TOKEN)] | None, _NULLABLE]


class _LabellingRequest(BaseModel, extra="allow"):
    """A `run` on a corpus. Or a `corpus`, with `labels`, `dictionary` and other options of `ask`.

    The tags are by default those of the labels and dictionary, or the Universal ones.
    """

    run: str | None = None
    name: Name | None = None
    tags: list[Tag] = Field([], max_length=MOST_TAGS)


class _RecordRequest(BaseModel, extra="forbid"):
    """What every record has."""

    id: Identifier
    labeller: Identifier
    tags_version: int | None = Field(
        None, ge=0, description="That of the reply in which the page saw the tags' names."
    )


class _AnnotationRequest(_RecordRequest):
    """The tags of a `word`; the tag at a `position` of a `sentence`; a tag for each token of a
    `sentence`; or the id of an answer that it `undoes`. No tags skip a word or a sentence.
    """

    word: Word | None = None
    sentence: list[Word] | None = Field(None, max_length=_LONGEST_SENTENCE)
    position: int | None = Field(None, ge=0)
    tags: list[Tag] = Field([], max_length=_LONGEST_SENTENCE)
    lemmas: list[Cell] | None = None
    features: list[Cell] | None = None
    undoes: Identifier | None = None
    overrides: bool = Field(False, description="Replace everyone's answers for the word.")
    removes: bool = Field(False, description="Take the label away, whoever gave it.")

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if [self.word, self.sentence, self.undoes].count(None) != 2:
            raise ValueError("an answer has one of word, sentence and undoes")
        if self.removes and self.tags:
            raise ValueError("an answer that removes a label has no tags")
        if self.sentence is None:
            if len(self.tags) > _MOST_TAGS_OF_A_WORD:
                raise ValueError(f"a word has at most {_MOST_TAGS_OF_A_WORD} tags")
        elif self.position is None:
            if not self.sentence or len(self.tags) not in (0, len(self.sentence)):
                raise ValueError("a sentence needs a tag for each token, or a position and one tag")
        elif self.position >= len(self.sentence) or len(self.tags) != (not self.removes):
            raise ValueError("a sentence needs the position of one of its tokens, and one tag")
        for cells in (self.lemmas, self.features):
            if cells is not None and (self.sentence is None or len(cells) != len(self.tags)):
                raise ValueError("lemmas and features are for a sentence, with one for each tag")
        return self

    def record(self) -> Annotation:
        in_sentence = "sentence" if self.position is None else "token"
        kind = "undo" if self.undoes else in_sentence if self.sentence else "word"
        features = self.features and [
            cell and analyses.as_in_conllu(cell.strip(), "a token") for cell in self.features
        ]
        return Annotation.model_validate(self.model_dump() | {"kind": kind, "features": features})


class _TagRequest(_RecordRequest):
    """`add` a tag, `rename` it or `merge` it `to` another, `unmerge` or `remove` it, or `describe`
    it with `about`.
    """

    kind: Literal["add", "rename", "merge", "unmerge", "remove", "describe"]
    tag: Tag
    to: Tag | None = None
    about: str | None = Field(None, max_length=200)


class _SettingsRequest(_RecordRequest):
    """A new `name`, or whether to learn `lemmas` or `features`."""

    name: Name | None = None
    lemmas: bool | None = None
    features: bool | None = None


def _documented(body: type[BaseModel]) -> dict[str, Any]:
    return limits.LABEL.documented(body.model_json_schema())


def _report(project: Project, labeller: str, asking: Asking) -> Json:
    progress = Progress.read(project.labelling, project.service)
    return questions.report(project, labeller, asking, progress)


@router.post("", openapi_extra=_documented(_LabellingRequest))
def begin(
    service: CurrentService,
    body: LabelBody,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Json:
    """Begin a labelling, or get the id of the one that a run has. It takes an Idempotency-Key."""
    service.require_writable()
    given = validated(_LabellingRequest, parsed(body))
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


@router.post("/{labelling}/answers", openapi_extra=_documented(_AnnotationRequest))
def answer(body: LabelBody, project: CurrentProject, asking: Asking = "words") -> Json:
    """Store an answer, and then get the new state. An id that is sent again adds nothing."""
    project.service.require_writable()
    given = validated(_AnnotationRequest, parsed(body))
    project.labelling.add(given.record())
    return _report(project, given.labeller, asking)


@router.post("/{labelling}/tags", openapi_extra=_documented(_TagRequest))
def change_tags(body: LabelBody, project: CurrentProject, asking: Asking = "nothing") -> Json:
    """Change the set of tags, and then get the new state. No label is lost."""
    project.service.require_writable()
    change = TagChange(**validated(_TagRequest, parsed(body)).model_dump())
    if change.kind == "remove":
        _require_unused(change, project)
    project.labelling.add(change)
    return _report(project, change.labeller, asking)


def _require_unused(change: TagChange, project: Project) -> None:
    earlier = project.read_earlier()
    of_words, of_tokens = AllLabels.read(project).counts()
    with project.labelling.state() as state:
        name = state.tags.current_name(change.tag, change.tags_version)
        in_files = {state.tags.current_name(tag, 0) for tag in earlier.tags}
        if change.id not in state.records and name in {*of_words, *of_tokens, *in_files}:
            raise Conflict(f"{excerpt(name)} is in use; merge it into another tag instead")


@router.post("/{labelling}/settings", openapi_extra=_documented(_SettingsRequest))
def change_settings(body: LabelBody, project: CurrentProject, asking: Asking = "nothing") -> Json:
    """Rename the labelling, or say whether it learns lemmas or features. Gives the new state."""
    project.service.require_writable()
    change = SettingsChange(**validated(_SettingsRequest, parsed(body)).model_dump())
    others = (it for it in beginning.labellings_of(project.service) if it is not project.labelling)
    if change.name and change.name in (other.name for other in others):
        raise Conflict(f"another labelling is called {excerpt(change.name)}")
    project.labelling.add(change)
    return _report(project, change.labeller, asking)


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
