"""A pattern's matches in one part of the table `tokens`, with their places and contexts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Bools, Int64s, offsets_of
from syntope_core.finding import conditions
from syntope_core.finding.automaton import Text
from syntope_core.finding.conditions import Comparison, Values, labels_among
from syntope_core.finding.pattern import Pattern
from syntope_core.finding.token_files import Coded, TokenFile
from syntope_core.limits import LONGEST_PASSAGE
from syntope_core.store.schemas import SCHEMAS

_SHOWN_AT_ONCE = 1 << 20  # tokens of matches and their contexts


@dataclass(frozen=True)
class Matches:
    """Matches in a file, in order. Each array has an entry for each of them."""

    tokens: TokenFile
    starts: Int64s  # the row of its first token
    ends: Int64s  # the row after its last
    sentence_starts: Int64s
    sentence_ends: Int64s

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: slice | Int64s) -> Self:
        arrays = ("starts", "ends", "sentence_starts", "sentence_ends")
        return replace(self, **{name: getattr(self, name)[chosen] for name in arrays})

    def in_batches(self, context: int) -> Iterator[Self]:
        """A few at a time, so that their texts take little memory."""
        n_shown = offsets_of(self.ends - self.starts + 2 * context)
        cuts = np.searchsorted(n_shown, np.arange(0, n_shown[-1], _SHOWN_AT_ONCE)).tolist()
        return (self[first:end] for first, end in pairwise([*cuts, len(self)]) if first < end)

    def spelt(self, field: str) -> pa.LargeListArray:
        """Each match as a list of its tokens' values of a field."""
        return _stretches(self.tokens, field, [self.starts, self.ends])

    def concordance(self, run: str, context: int) -> pa.Table:
        """Rows of the table `matches`."""
        lefts = np.maximum(self.starts - context, self.sentence_starts)
        rights = np.minimum(self.ends + context, self.sentence_ends)
        texts = joined(_stretches(self.tokens, "form", [lefts, self.starts, self.ends, rights]))
        first_texts = 3 * np.arange(len(self))
        columns = {
            "tag_run": pa.repeat(run, len(self)),
            "document": self.tokens.column("document").take(self.starts),
            "sentence": self.tokens.column("sentence").take(self.starts),
            "position": (self.starts - self.sentence_starts + 1).astype(np.int32),
            "tokens": (self.ends - self.starts).astype(np.int32),
            "start": self.tokens.column("start").take(self.starts),
            "end": self.tokens.column("end").take(self.ends - 1),
            "left": texts.take(first_texts),
            "match": texts.take(first_texts + 1),
            "right": texts.take(first_texts + 2),
        }
        return pa.table(columns, SCHEMAS["matches"])

    def passages(self, fields: Sequence[str]) -> pa.Table:
        """Each match's sentence, or its part of a very long one, as a list for each field.

        `first` is the place of the match's first token in those lists.
        """
        firsts = (self.starts - self.sentence_starts) % LONGEST_PASSAGE
        starts = self.starts - firsts
        edges = [starts, np.minimum(starts + LONGEST_PASSAGE, self.sentence_ends)]
        lists = {field: _stretches(self.tokens, field, edges) for field in fields}
        return pa.table(lists | {"first": firsts})


@dataclass(frozen=True)
class Searched:
    """The outcome of searching a file."""

    matches: Matches
    n_tokens: int
    labels: set[tuple[str, str]]  # by `labels_among`, in the fields that the pattern tests


def search(tokens: TokenFile, pattern: Pattern, left_out: pl.Series) -> Searched:
    """Find the matches outside the documents that are `left_out`."""
    if not tokens.n_tokens:
        return Searched(Matches(tokens, *np.zeros((4, 0), np.int64)), 0, set())
    offsets = tokens.sentence_offsets()
    starts, ends = pattern.automaton.spans(encode(tokens.column, tokens.n_tokens, pattern), offsets)
    sentences = np.searchsorted(offsets, starts, "right") - 1
    matches = Matches(tokens, starts, ends, offsets[sentences], offsets[sentences + 1])
    labels = {
        label
        for field in pattern.fields
        for label in labels_among(field, tokens.column(field).values)
    }
    if left_out.is_empty():
        return Searched(matches, tokens.n_tokens, labels)
    documents = pl.Series(tokens.column("document").take(offsets[:-1])).cast(pl.String)
    is_kept = ~documents.is_in(left_out.implode()).fill_null(False).to_numpy()
    n_tokens = int(np.diff(offsets)[is_kept].sum())
    return Searched(matches[np.flatnonzero(is_kept[sentences])], n_tokens, labels)


def joined(lists: pa.Array) -> pa.Array:
    return pc.binary_join(lists, " ")


def encode(column: Callable[[str], Coded], n_tokens: int, pattern: Pattern) -> Text:
    """The tokens as the automaton reads them. A value is compared once for each row group."""
    columns = {field: column(field) for field in pattern.fields}
    values = {field: Values(coded.values) for field, coded in columns.items()}
    passes = {test: values[test.field].passing(test) for test in pattern.comparisons}

    def compare(test: Comparison) -> Bools:
        passing, codes = pa.array(passes[test].view(np.uint8)), columns[test.field].codes
        return pc.take(passing, codes, boundscheck=False).to_numpy().view(bool)

    met = (conditions.evaluate(condition, compare) for condition in pattern.conditions)
    return Text.of(n_tokens, met)


def _stretches(tokens: TokenFile, field: str, edges: list[Int64s]) -> pa.LargeListArray:
    """For each match in turn, a list of the values between each of its edges and the next."""
    sizes = edges[-1] - edges[0]
    offsets = offsets_of(sizes)
    shift = offsets[:-1] - edges[0]  # from a row of the file to its place among those taken
    values = tokens.column(field).take(np.arange(offsets[-1]) - np.repeat(shift, sizes))
    places = np.append(np.stack([edge + shift for edge in edges[:-1]], axis=1), offsets[-1])
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    return pa.LargeListArray.from_arrays(places, values)
