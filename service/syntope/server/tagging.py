"""Tagging the text of a request at once, with a run's tagger."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import pairwise, repeat
from typing import Any, BinaryIO

import polars as pl
from fastapi import HTTPException
from pydantic_core import from_json, to_json

from syntope.tagger import Tagger, Token
from syntope_core.arrays import offsets_of
from syntope_core.errors import InputError
from syntope_core.store.runs import RunStore
from syntope_core.tagging.tagger import PortableTagger
from syntope_jobs.tagging.steps import taggers

THREAD = ThreadPoolExecutor(1)  # each thread that has tagged keeps memory of its own
_TOKENS_AT_ONCE = 10_000  # each has a score for every tag; a sentence cannot be longer
_FORMS = 'send {"text": "…"} or {"sentences": [["a", "token"], …]}, with strings only'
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


def write_tags(store: RunStore, reference: str, body: bytes, out: BinaryIO) -> None:
    """Write the sentences of a request, as lists of {form, tag, probability, start, end}.

    A token also has its lemma and its features, if the tagger has learnt them.
    """
    portable, tagger = tagger_of_run(store, store.find(reference, "tagger").run)
    names = ("form", "tag", "probability", *portable.analyser.columns)

    def fields(token: Token) -> dict[str, Any]:
        return {name: getattr(token, name) for name in names}

    out.write(b'{"sentences":[')
    sentences, places = _sentences_of(body, portable)
    for number, batch in enumerate(_batches(sentences)):
        tagged = tagger.tag_with_probabilities(batch)
        lists = [[fields(token) | next(places) for token in tokens] for tokens in tagged]
        out.write(b"," * (number > 0) + to_json(lists)[1:-1])
    out.write(b"]}")


def _sentences_of(
    body: bytes, portable: PortableTagger
) -> tuple[Iterable[list[str]], Iterator[dict[str, Any]]]:
    """The sentences, and each token's start and end.

    They are checked by hand, since Pydantic would describe every one of a million wrong values.
    """
    try:
        request = from_json(body.removeprefix(BOM_UTF8))
    except ValueError as error:
        raise InputError(f"Invalid JSON: {error}; {_FORMS}") from None
    match request:
        case {"text": str(text)} if len(request) == 1:
            texts = pl.Series([text])
            cut = portable.tokenising.cut(texts, portable.model.folding)
            edges = pairwise(offsets_of(cut.lengths))
            places = cut.places(texts).drop("text").iter_rows(named=True)
            return (cut.forms[start:end].to_list() for start, end in edges), places
        case {"sentences": list(sentences)} if len(request) == 1 and all(
            map(_is_sentence, sentences)
        ):
            return sentences, repeat({"start": None, "end": None})
    raise InputError(_FORMS)


def _is_sentence(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(token, str) for token in value)


def _batches(sentences: Iterable[list[str]]) -> Iterator[list[list[str]]]:
    batch: list[list[str]] = []
    n_tokens = 0
    for sentence in sentences:
        if len(sentence) > _TOKENS_AT_ONCE:
            raise HTTPException(413, f"a sentence holds at most {_TOKENS_AT_ONCE:,} tokens")
        if n_tokens + len(sentence) > _TOKENS_AT_ONCE:
            yield batch
            batch, n_tokens = [], 0
        batch.append(sentence)
        n_tokens += max(len(sentence), 1)
    yield batch


@lru_cache(_TAGGERS_KEPT)
def tagger_of_run(store: RunStore, run: str) -> tuple[PortableTagger, Tagger]:
    """A run never changes once it has a tagger, so its id is key enough."""
    portable = taggers.load_from_run(store.find(run), store)
    return portable, Tagger(portable, device="cpu")
