"""Joining the words of all shards into one vocabulary, and looking up a word's id in it.

A vocabulary is a frame with a row for each word, the most frequent first. Its columns are "word"
and the `TALLIES`, and a word's id is the number of its row.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Bools, Int32s
from syntope_core.corpus import word_hashing
from syntope_core.corpus.words import TALLIES, sum_by_word
from syntope_core.errors import InputError
from syntope_core.io import buckets

UNKNOWN = "<unk>"  # stands for all the words that are left out of the vocabulary
_MOST_WORDS_COPIED = 1_000_000  # an index of so many takes about 25 MB


def least_count(spectrum: Counter[int], room: int) -> int:
    """The lowest minimum count that leaves at most `room` words in the vocabulary.

    `spectrum[n]` is the number of words that occur exactly n times.
    """
    for count in sorted(spectrum, reverse=True):
        room -= spectrum[count]
        if room < 0:
            return count + 1
    return 1


def add_up(words: pa.RecordBatch) -> pa.RecordBatch:
    """Sum the TALLIES of rows with the same word, and rank the words.

    Ties are ordered by spelling, so a word's id depends only on the corpus's content, and not on
    its split into files.
    """
    sums, _ = sum_by_word(words["word"], [words[name].to_numpy() for name in TALLIES])
    return sums.take(word_hashing.order(sums["word"], sums["count"].to_numpy()))


@dataclass(frozen=True)
class Part:
    """Some of a vocabulary's words, and what they add to UNKNOWN."""

    kept: pa.RecordBatch  # by rank
    pooled: dict[str, int]  # for each of the TALLIES


def split_off(words: pa.RecordBatch, stays: Bools) -> Part:
    """Of some ranked words, keep those that stay and pool the others, as UNKNOWN always is."""
    stays = stays & pc.not_equal(words["word"], UNKNOWN).to_numpy(zero_copy_only=False)
    others = np.flatnonzero(~stays)
    pooled = {name: int(words[name].to_numpy()[others].sum()) for name in TALLIES}
    return Part(words.filter(stays) if len(others) else words, pooled)


def ranked(parts: Sequence[Part]) -> pa.RecordBatch:
    """Merge parts that share no word into the vocabulary."""
    runs = [part.kept for part in parts]
    pooled = {name: [sum(part.pooled[name] for part in parts)] for name in TALLIES}
    if pooled["count"][0]:
        runs.append(pa.record_batch({"word": [UNKNOWN], **pooled}, schema=runs[0].schema))
    words = pa.concat_batches(runs)
    counts = words["count"].to_numpy()
    return words.take(word_hashing.merged_order(words["word"], counts, list(map(len, runs))))


def restricted(
    words: pa.RecordBatch, allowed: pl.Series | None, most: int | None, changes: Counter[str]
) -> pa.RecordBatch:
    """Keep only the `allowed` words, and of those the `most` frequent. The rest become UNKNOWN.

    None means no restriction. The tokens that become UNKNOWN are counted in `changes`.
    """
    vocabulary = pl.DataFrame(words)
    kept = pl.col("word") != UNKNOWN
    if allowed is not None:
        kept &= pl.col("word").is_in(allowed.implode())
    if most is not None:
        kept &= kept.cum_sum() <= most
    lost_counts = vocabulary.filter(~kept, pl.col("word") != UNKNOWN)["count"]
    if len(lost_counts):
        change = f"token(s) of {len(lost_counts):,} word(s) outside the vocabulary became {UNKNOWN}"
        changes[change] += int(lost_counts.sum())
    return ranked([split_off(words, vocabulary.select(kept).to_series().to_numpy())])


@dataclass(frozen=True)
class Index:
    """A vocabulary's words, with a table in which a task looks its own words up."""

    words: pa.LargeStringArray  # by id
    slots: Int32s  # see `word_hashing.table_of`

    @classmethod
    def for_words(cls, words: pa.LargeStringArray) -> Self:
        return cls(words, word_hashing.table_of(words))

    def write(self, uri: str) -> None:
        """Write the index. A large one is not compressed, so that a machine's workers share it."""
        batches = [pa.record_batch({"word": self.words}), pa.record_batch({"slot": self.slots})]
        buckets.write(uri, batches, compress=len(self) <= _MOST_WORDS_COPIED)

    @classmethod
    def read(cls, uri: str) -> Self:
        words, slots = buckets.read_each(uri)
        return cls(words["word"], slots["slot"].to_numpy())

    @staticmethod
    @lru_cache(maxsize=1)
    def load(uri: str) -> "Index":
        """`read`, for tasks: a process keeps the index for its next task."""
        return Index.read(uri)

    def __len__(self) -> int:
        return len(self.words)

    def ids(self, words: pa.LargeStringArray) -> Int32s:
        """The id of each word. A word that the vocabulary lacks gets the id of UNKNOWN."""
        ids = word_hashing.find(words, self.words, self.slots)
        lacking = ids < 0
        if lacking.any():
            ids[lacking] = word_hashing.find(pa.array([UNKNOWN]), self.words, self.slots)[0]
        if (ids < 0).any():
            raise InputError("a worker folds words unlike the others; give them the same Polars")
        return ids
