"""A pattern's matches in one part of the table `tokens`, with their places and contexts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Bools, Bytes, Int64s, offsets_of
from syntope_core.finding import conditions
from syntope_core.finding.conditions import Comparison
from syntope_core.finding.pattern import Pattern
from syntope_core.finding.token_files import TokenFile
from syntope_core.store.schemas import SCHEMAS

LABELS = ("tag", "class")  # the fields that have few values, which a search notes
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
        batch = np.cumsum(self.ends - self.starts + 2 * context) // _SHOWN_AT_ONCE
        firsts = np.flatnonzero(np.diff(batch, prepend=-1))
        return (self[first:last] for first, last in zip(firsts, [*firsts[1:], None], strict=False))

    def spelt(self, field: str) -> pa.Array:
        """Each match as its tokens' values of a field."""
        return _texts(self.tokens, field, [self.starts, self.ends])[0]

    def concordance(self, run: str, context: int) -> pa.Table:
        """Rows of the table `matches`."""
        lefts = np.maximum(self.starts - context, self.sentence_starts)
        rights = np.minimum(self.ends + context, self.sentence_ends)
        left, match, right = _texts(self.tokens, "form", [lefts, self.starts, self.ends, rights])
        columns = {
            "tag_run": pa.repeat(run, len(self)),
            "document": self.tokens.take("document", self.starts),
            "sentence": self.tokens.take("sentence", self.starts),
            "position": self.starts - self.sentence_starts + 1,
            "tokens": self.ends - self.starts,
            "start": self.tokens.take("start", self.starts),
            "end": self.tokens.take("end", self.ends - 1),
        }
        texts = {"left": left, "match": match, "right": right}
        return pa.table(columns | texts).cast(SCHEMAS["matches"])


@dataclass(frozen=True)
class Searched:
    """The outcome of searching a file."""

    matches: Matches
    n_tokens: int
    labels: set[tuple[str, str]]  # each (field, value) of the `LABELS` that the pattern tests


def search(tokens: TokenFile, pattern: Pattern, left_out: pl.Series) -> Searched:
    """Find the matches outside the documents that are `left_out`."""
    labels: set[tuple[str, str]] = set()
    groups = range(tokens.file.num_row_groups)
    encoded = np.concatenate(
        [
            pattern.automaton.encode(0, []),
            *(_encode(tokens, group, pattern, labels) for group in groups),
        ]
    )
    offsets = tokens.sentence_offsets()
    starts, ends = pattern.automaton.spans(encoded, offsets)
    sentences = np.searchsorted(offsets, starts, "right") - 1
    matches = Matches(tokens, starts, ends, offsets[sentences], offsets[sentences + 1])
    if left_out.is_empty() or not len(encoded):
        return Searched(matches, len(encoded), labels)
    documents = pl.Series(tokens.take("document", offsets[:-1])).cast(pl.String)
    is_kept = ~documents.is_in(left_out.implode()).fill_null(False).to_numpy()
    n_tokens = int(np.diff(offsets)[is_kept].sum())
    return Searched(matches[np.flatnonzero(is_kept[sentences])], n_tokens, labels)


def _encode(tokens: TokenFile, group: int, pattern: Pattern, labels: set[tuple[str, str]]) -> Bytes:
    """A row group as the automaton reads it. Each distinct value is compared only once."""
    columns = {field: tokens.column(field, group) for field in pattern.fields}
    values = {field: pl.Series(column.dictionary) for field, column in columns.items()}
    labels.update((field, label) for field in LABELS for label in values.get(field, ()))

    @cache
    def compare(comparison: Comparison) -> Bools:
        codes = columns[comparison.field].indices.to_numpy()
        return comparison.holds_for(values[comparison.field]).take(codes)

    met = (conditions.evaluate(condition, compare) for condition in pattern.conditions)
    return pattern.automaton.encode(tokens.file.metadata.row_group(group).num_rows, met)


def _texts(tokens: TokenFile, field: str, edges: list[Int64s]) -> list[pa.Array]:
    """For each edge but the last, the values from there to the next edge, joined by spaces."""
    sizes = edges[-1] - edges[0]
    offsets = offsets_of(sizes)
    shift = offsets[:-1] - edges[0]  # from a row of the file to its place among those taken
    rows = np.arange(offsets[-1]) - np.repeat(shift, sizes)
    values = tokens.take(field, rows)
    places = np.append(np.stack([edge + shift for edge in edges[:-1]], axis=1), offsets[-1])
    texts = pc.binary_join(
        pa.LargeListArray.from_arrays(places, values), pa.scalar(" ", values.type)
    )
    n_pieces = len(edges) - 1
    return [texts.take(np.arange(piece, len(texts), n_pieces)) for piece in range(n_pieces)]
