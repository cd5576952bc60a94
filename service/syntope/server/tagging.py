"""Tagging the text of a request at once, with a run's tagger."""

from codecs import BOM_UTF8
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from syntope.tagger import Tagger
from syntope_core.errors import InputError
from syntope_core.store.runs import RunStore
from syntope_jobs.tagging.steps import taggers

_TAGGERS_KEPT = 4  # in memory, at up to some tens of MB each, and a pretrained model if one has any

REQUEST_SCHEMA = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "sentences": {"type": "array", "items": {"type": "array", "items": {"type": "string"}}},
    },
    "minProperties": 1,
    "maxProperties": 1,
}


class _RawText(BaseModel, extra="forbid"):
    """A request to cut a text into tokens, and tag those."""

    text: str


class _Sentences(BaseModel, extra="forbid"):
    """A request to tag sentences that are lists of tokens."""

    sentences: list[list[str]]


_REQUEST: TypeAdapter[_RawText | _Sentences] = TypeAdapter(_RawText | _Sentences)


def tag_request(store: RunStore, reference: str, body: bytes) -> dict[str, Any]:
    """The sentences of a request, as lists of {form, tag, probability}."""
    tagger = _tagger_of_run(store, store.find(reference, "tagger").run)
    try:
        request = _REQUEST.validate_json(body.removeprefix(BOM_UTF8))
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"] + "; " if first["type"] == "json_invalid" else ""
        raise InputError(
            cause + 'send {"text": "…"} or {"sentences": [["a", "token"], …]}, with strings only'
        ) from None
    if isinstance(request, _RawText):
        sentences = tagger.tag_text(request.text)
    else:
        sentences = tagger.tag_with_probabilities(request.sentences)
    return {"sentences": [[token._asdict() for token in tokens] for tokens in sentences]}


@lru_cache(_TAGGERS_KEPT)
def _tagger_of_run(store: RunStore, run: str) -> Tagger:
    """A run never changes once it has a tagger, so its id is key enough."""
    return Tagger(taggers.load_from_run(store.find(run), store), device="cpu")
