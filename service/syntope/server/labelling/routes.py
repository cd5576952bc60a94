"""The routes of labelling. Those that write are refused on a read-only server."""

import re
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, model_validator

from syntope import labellings
from syntope.labellings import Annotation, Identifier
from syntope.server import limits
from syntope.server.bodies import Json, parsed, validated
from syntope.server.downloads import spooled
from syntope.server.labelling import rounds
from syntope.server.labelling.questions import queue_of
from syntope.server.limits import LabelBody
from syntope.server.service import CurrentService
from syntope_core.errors import InputError, excerpt
from syntope_core.limits import LONGEST_TOKEN, MOST_TAGS
from syntope_core.reading.tags import NO_ANSWER

router = APIRouter(prefix="/v1/labels")
Word = Annotated[str, Field(min_length=1, max_length=LONGEST_TOKEN, pattern=r"\S")]
Tag = Annotated[str, Field(min_length=1, max_length=60)]


class _LabellingRequest(BaseModel, extra="forbid"):
    """A run on a corpus, and the tags to offer. By default its own, or the Universal ones."""

    run: str
    tags: list[Tag] = Field([], max_length=MOST_TAGS)


class _AnnotationRequest(BaseModel, extra="forbid"):
    """The tags of a `word`, or none to skip it; the tag at a `position` of a `sentence`; or the
    id of an answer that it `undoes`.
    """

    id: Identifier
    labeller: Identifier
    word: Word | None = None
    sentence: list[Word] | None = Field(None, max_length=1000)
    position: int | None = Field(None, ge=0)
    tags: list[Tag] = Field([], max_length=20)
    undoes: Identifier | None = None
    overrides: bool = Field(False, description="Replace everyone's answers for the word.")

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if [self.word, self.sentence, self.undoes].count(None) != 2:
            raise ValueError("an answer has one of word, sentence and undoes")
        is_in_sentence = self.position is not None and self.position < len(self.sentence or [])
        if self.sentence is not None and not (is_in_sentence and len(self.tags) == 1):
            raise ValueError("a sentence needs the position of one of its tokens, and one tag")
        return self


def _check_new_tags(tags: set[str]) -> None:
    """A tag must come back from a file of labels as one tag."""
    for tag in tags:
        if re.search(r"[\s,;|/\x00-\x1f]|^[=+@'-]", tag) or re.fullmatch(f"_|{NO_ANSWER}", tag):
            raise InputError(
                f"{excerpt(tag)} cannot be a tag, which has no space or , ; | / and does not start "
                "with a sign"
            )


@router.post("", openapi_extra=limits.LABEL.documented(_LabellingRequest.model_json_schema()))
def begin(service: CurrentService, body: LabelBody) -> Json:
    """Begin labelling a run's corpus, or get the id of the labelling that the run already has."""
    service.require_writable()
    given = validated(_LabellingRequest, parsed(body))
    _check_new_tags({*given.tags})
    return {"labelling": rounds.begin(service, given.run, given.tags)}


@router.get("/{labelling}")
def state(
    service: CurrentService, labelling: str, labeller: Annotated[str, Query(max_length=64)] = ""
) -> Json:
    """Get a labeller's next questions and last answers, and each retraining's estimate."""
    return queue_of(service, labelling).state(labeller, service)


@router.post(
    "/{labelling}/answers",
    openapi_extra=limits.LABEL.documented(_AnnotationRequest.model_json_schema()),
)
def answer(service: CurrentService, labelling: str, body: LabelBody) -> Json:
    """Store an answer, and then get the new state. An id that is sent again adds nothing."""
    service.require_writable()
    queue, given = queue_of(service, labelling), validated(_AnnotationRequest, parsed(body))
    _check_new_tags({*given.tags} - {*queue.labelling.settings.tags})
    kind: Literal["word", "token", "undo"]
    kind = "undo" if given.undoes else "token" if given.sentence else "word"
    queue.labelling.add(Annotation(kind=kind, **given.model_dump()))
    return queue.state(given.labeller, service)


@router.post("/{labelling}/rounds", status_code=202)
def retrain(service: CurrentService, labelling: str) -> Json:
    """Retrain on the answers so far, and look for new questions, unless that is going on."""
    service.require_writable()
    queue = queue_of(service, labelling)
    rounds.start_round(queue.labelling, service)
    return {"labelling": queue.labelling.id}


@router.get("/{labelling}/export")
async def export(service: CurrentService, labelling: str, sentences: bool = False) -> Response:
    """Download the labelled words as CSV, or the corrected sentences as JSON Lines."""
    found = (await run_in_threadpool(queue_of, service, labelling)).labelling
    return await spooled(
        lambda out: out.write(labellings.as_file(labellings.standing(found.history()), sentences)),
        "jsonl" if sentences else "csv",
        service.export_threads,
        f"{found.id}-{'sentences' if sentences else 'labels'}",
    )
