"""Tagging the text of a request at once, with a run's tagger."""

from functools import lru_cache
from typing import Any

from syntope.tagger import Tagger
from syntope_core.errors import InputError
from syntope_core.store.runs import RunStore
from syntope_jobs.tagging.steps import taggers

_TAGGERS_KEPT = 4  # in memory, at up to some tens of MB each

REQUEST_SCHEMA = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "sentences": {"type": "array", "items": {"type": "array", "items": {"type": "string"}}},
    },
    "minProperties": 1,
    "maxProperties": 1,
}


def tag_request(store: RunStore, reference: str, body: Any) -> dict[str, Any]:
    """The sentences of a request, as lists of {form, tag, probability}."""
    tagger = _tagger_of_run(store, store.find(reference, "tagger").run)
    match body:
        case {"text": str(text), **others} if not others:
            sentences = tagger.tag_text(text)
        case {"sentences": list(given), **others} if not others and _are_lists_of_text(given):
            sentences = tagger.tag_with_probabilities(given)
        case _:
            raise InputError('send {"text": "…"}, or {"sentences": [["a", "token"], …]}')
    return {"sentences": [[token._asdict() for token in tokens] for tokens in sentences]}


def _are_lists_of_text(sentences: list[Any]) -> bool:
    return all(
        isinstance(tokens, list) and all(isinstance(token, str) for token in tokens)
        for tokens in sentences
    )


@lru_cache(_TAGGERS_KEPT)
def _tagger_of_run(store: RunStore, run: str) -> Tagger:
    """A run never changes once it has a tagger, so its id is key enough."""
    return Tagger(taggers.load_from_run(store.find(run), store))
