"""From a pattern's matches to a sample of each cell's tokens, with no process holding them all.

Sentences are ordered by a hash of their text, and a cell takes its first tokens in that order. So
the sample depends on no file or worker, and cells share their sentences, which leaves fewer to
read. A *bucket* is a range of hashes: it has all the copies of its sentences, and how many tokens
it may give to a cell follows from the counts of the buckets before it.

Frames have a row for each sentence: its `hash` and `text`, and for each of its matches, the `cell`
and the `starts` and `ends` of that match's tokens.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s, offsets_of, runs_of
from syntope_core.embeddings.tokens import typed
from syntope_core.embeddings.tokens.factors import TokenFactor, require_places
from syntope_core.embeddings.tokens.sentences import Sentences
from syntope_core.finding import concordance
from syntope_core.finding.conditions import labels_among
from syntope_core.finding.pattern import Pattern
from syntope_core.finding.token_files import UNKNOWN
from syntope_core.reading.report import ReadingReport

_OF_MATCH = ["cell", "starts", "ends"]
CHARACTERS_PER_MATCH = 64  # as it counts in a sentence's size, since its vectors take room
_INVISIBLE = r"^[\s\p{Cc}\p{Cf}\p{Co}\p{M}\u{FFFD}]*$"  # tokenizers drop such tokens


@dataclass(frozen=True)
class Selection:
    """Which tokens are wanted, and in which cells."""

    pattern: Pattern
    factors: tuple[TokenFactor, ...]
    seed: int

    @property
    def fields(self) -> list[str]:
        return sorted({*self.pattern.fields, *(factor.field for factor in self.factors)})

    @property
    def schema(self) -> dict[str, pl.DataType]:
        cell = pl.Struct({factor.name: pl.String for factor in self.factors})
        places = pl.List(pl.List(pl.Int32))
        return {
            "hash": pl.UInt64(),
            "text": pl.String(),
            "cell": pl.List(cell),
            "starts": places,
            "ends": places,
        }


@dataclass
class Tally:
    """What was seen in some sentences."""

    n_matches: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # matches, by the reason
    # Each (field, label), (feature, value), and (field, "") for a field that any token has.
    seen: set[tuple[str, str]] = field(default_factory=set)
    report: ReadingReport = field(default_factory=ReadingReport)

    def add(self, later: "Tally") -> None:
        self.n_matches += later.n_matches
        self.left_out += later.left_out
        self.seen |= later.seen
        self.report.add(later.report)


def matched(sentences: Sentences, selection: Selection) -> tuple[pl.DataFrame, Tally]:
    """The sentences that have a match with a value of every factor."""
    tokens, edges = sentences.tokens, offsets_of(sentences.lengths)
    nothing, tally = pl.DataFrame(schema=selection.schema), Tally(report=sentences.report)
    if not len(tokens):
        return nothing, tally
    text = concordance.encode(sentences.column, len(tokens), selection.pattern)
    starts, ends = selection.pattern.automaton.spans(text, edges)
    if (ends - starts > 1).any():
        require_places(selection.factors)
    tally.n_matches, tally.seen = len(starts), _seen(tokens, selection.fields)

    cells = pl.DataFrame([factor.values(tokens, starts, ends) for factor in selection.factors])
    n_invisible = offsets_of(tokens["form"].str.contains(_INVISIBLE).to_numpy())
    faults = {"with a token that is invisible": n_invisible[ends] > n_invisible[starts]}
    for factor, values in zip(selection.factors, cells, strict=True):
        faults[f"with no {factor.name}"] = values.is_null().to_numpy()
        if factor.feature:
            is_ambiguous = values.str.contains(",").fill_null(False)
            faults[f"with several values of {factor.name}"] = is_ambiguous.to_numpy()
    is_kept = np.ones(len(starts), bool)
    for reason, has_fault in faults.items():
        tally.left_out[reason] = int((is_kept & has_fault).sum())
        is_kept &= ~has_fault
    if not is_kept.any():
        return nothing, tally

    found = _by_sentence(sentences, cells.filter(is_kept), starts[is_kept], ends[is_kept])
    found = found.select(pl.col("text").hash(selection.seed).alias("hash"), pl.all())
    return distinct(found.cast(selection.schema)), tally  # type: ignore[arg-type]


def _seen(tokens: pl.DataFrame, fields: list[str]) -> set[tuple[str, str]]:
    seen = set()
    for name in fields:
        values = tokens[name].filter(tokens[name] != UNKNOWN)
        if len(values):
            seen.add((name, ""))
        seen |= labels_among(name, values)
    return seen


def _by_sentence(
    sentences: Sentences, cells: pl.DataFrame, starts: Int64s, ends: Int64s
) -> pl.DataFrame:
    """Only the sentences of these matches are put together."""
    edges = offsets_of(sentences.lengths)
    used, sentence = np.unique(np.searchsorted(edges, starts, "right") - 1, return_inverse=True)
    lengths = sentences.lengths[used]
    tokens = sentences.tokens.select("form", "conllu", "space_after")
    texts, places = typed.locate(tokens[runs_of(edges[used], lengths)], lengths)
    firsts = starts - edges[used][sentence] + offsets_of(lengths)[sentence]
    places = places[runs_of(firsts, ends - starts)].with_columns(
        match=np.repeat(np.arange(len(starts)), ends - starts)
    )
    matches = places.group_by("match", maintain_order=True).agg(starts="start", ends="end")
    matches = matches.with_columns(cell=cells.to_struct(), sentence=sentence)
    grouped = matches.group_by("sentence", maintain_order=True).agg(_OF_MATCH)
    return grouped.select(texts.alias("text"), *_OF_MATCH)


def distinct(found: pl.DataFrame) -> pl.DataFrame:
    """Each text once, in the order of the hashes. A copy would repeat a vector, and be no sample.

    Where copies are annotated differently, their content decides which one stays.
    """
    ordered = found.sort("hash", "text", pl.struct(_OF_MATCH).hash())
    return ordered.filter(pl.col("text").is_first_distinct())


def bucket_of(found: pl.DataFrame, n_buckets: int) -> Int64s:
    return ((found["hash"].to_numpy() >> 32).astype(np.int64) * n_buckets) >> 32


def _matches(found: pl.DataFrame) -> pl.DataFrame:
    """A row for each match, with the row of its `sentence`."""
    by_sentence = found.select(_OF_MATCH).with_row_index("sentence")
    return by_sentence.explode(_OF_MATCH, empty_as_null=False)


def counts(found: pl.DataFrame) -> pl.DataFrame:
    """Each `cell` with its `count`, and its first match as an `example`."""
    cells = (
        _matches(found)
        .group_by("cell", maintain_order=True)
        .agg(pl.first("sentence", "starts", "ends"), count=pl.len().cast(pl.Int64))
    )
    start, end = cells["starts"].list.first(), cells["ends"].list.last()
    example = pl.lit(found["text"].gather(cells["sentence"])).str.slice(start, end - start)
    return cells.select("cell", "count", example=example)


def chosen(found: pl.DataFrame, quotas: pl.DataFrame) -> pl.DataFrame:
    """Rows of the table `replicates`. `quotas` has each `cell`, its `position` and its `quota`."""
    matches = _matches(found).join(quotas, "cell", maintain_order="left")
    taken = matches.filter(pl.int_range(pl.len()).over("position") < pl.col("quota"))
    grouped = taken.group_by("sentence", maintain_order=True).agg("position", "starts", "ends")
    texts = found["text"].gather(grouped["sentence"])
    return grouped.select(texts, pl.col("position").alias("positions"), "starts", "ends")


def sizes(rows: pl.DataFrame) -> Int64s:
    """What each row of `replicates` costs an actor, in characters."""
    n_matches = rows["positions"].list.len().cast(pl.Int64)
    return (rows["text"].str.len_chars() + CHARACTERS_PER_MATCH * n_matches).to_numpy()


def in_shards(rows: pl.DataFrame, n_shards: int) -> list[pl.DataFrame]:
    """Shards of like sizes, none empty. Each has sentences of like lengths, to need no padding."""
    rows = rows.sort(pl.col("text").str.len_chars(), descending=True, maintain_order=True)
    before, numbers = offsets_of(sizes(rows)), np.arange(n_shards + 1)
    edges = np.searchsorted(before, numbers * before[-1] // n_shards)
    edges = np.maximum.accumulate(edges - numbers).clip(max=len(rows) - n_shards) + numbers
    return [rows[first:end] for first, end in pairwise(edges.tolist())]
