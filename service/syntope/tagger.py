"""A trained tagger, as Python users see it. It needs no store, no Ray and no torch."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.errors import InputError
from syntope_core.io import files, sources
from syntope_core.tagging.tagger import PortableTagger

T = TypeVar("T")


class Token(NamedTuple):
    """A token as it was written, with its tag and the tagger's probability for that tag."""

    form: str
    tag: str
    probability: float


class Tagger:
    """A part-of-speech tagger, from `Tagger.load(path)` or from a train run's `tagger()`.

    A sentence gets the same tags alone as among others, but many are tagged much faster at once.
    """

    def __init__(self, tagger: PortableTagger) -> None:
        self._tagger = tagger
        self.tags: list[str] = tagger.model.tags.to_list()

    def __repr__(self) -> str:
        return f"<Tagger: {' '.join(self.tags)}>"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` or `syntope export --format tagger` wrote."""
        uri = os.fspath(path)
        with sources.failures_named(uri):
            return cls(PortableTagger.from_bytes(files.read(uri), uri))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tagger as one file."""
        files.write(files.absolute(os.fspath(path)), self.to_bytes())

    def to_bytes(self) -> bytes:
        """The content of the file that `save` writes."""
        return self._tagger.to_bytes()

    def tag(self, tokens: Sequence[str]) -> list[str]:
        """The tag of each token of one sentence."""
        return self.tag_sentences([tokens])[0]

    def tag_sentences(self, sentences: Iterable[Sequence[str]]) -> list[list[str]]:
        """The tags of many sentences, each a list of tokens."""
        forms, lengths = _as_columns(list(sentences))
        best, _ = self._tagger.model.tag(forms, lengths)
        return _by_sentence(np.array(self.tags, object)[best].tolist(), lengths)

    def tag_with_probabilities(self, sentences: Iterable[Sequence[str]]) -> list[list[Token]]:
        """Like `tag_sentences`, but each token comes with its form and its probability."""
        return self._tokens(*_as_columns(list(sentences)))

    def tag_text(self, text: str) -> list[list[Token]]:
        """Cut raw text into sentences and tokens as `--tokenize unicode` does, and tag them."""
        if not isinstance(text, str):
            raise InputError("tag_text takes one string; for a list of tokens, use tag")
        try:
            cut = self._tagger.tokenising.cut(text, self._tagger.model.folding)
        except UnicodeEncodeError:
            raise InputError("the text holds half of a character (a lone surrogate)") from None
        return self._tokens(cut.forms, cut.lengths)

    def _tokens(self, forms: pl.Series, lengths: Int64s) -> list[list[Token]]:
        tagged = self._tagger.model.tag_tokens(forms, lengths)
        return _by_sentence(map(Token, forms, tagged["tag"], tagged["probability"]), lengths)


def _as_columns(sentences: list[Sequence[str]]) -> tuple[pl.Series, Int64s]:
    """All the tokens, and each sentence's length."""
    if any(isinstance(sentence, str) for sentence in sentences):
        raise InputError("a sentence is a list of tokens; for a string of raw text, use tag_text")
    try:
        forms = pl.Series(list(chain.from_iterable(sentences)), dtype=pl.String)
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
    except (TypeError, ValueError):
        raise InputError(
            "each token must be a valid string; for a list of sentences, use tag_sentences"
        ) from None
    return forms, lengths


def _by_sentence(items: Iterable[T], lengths: Int64s) -> list[list[T]]:
    remaining = iter(items)
    return [list(islice(remaining, length)) for length in lengths.tolist()]
