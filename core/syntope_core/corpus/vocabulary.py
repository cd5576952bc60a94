"""Joining the words of all shards into one vocabulary, and looking up a word's id in it.

A vocabulary is a frame with a row for each word, the most frequent first. Its columns are "word"
and the `TALLIES`, and a word's id is the number of its row.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Int32s
from syntope_core.corpus.words import TALLIES, add_up
from syntope_core.errors import InputError
from syntope_core.io import buckets

UNKNOWN = "<unk>"  # stands for all the words that are left out of the vocabulary


def least_count(spectrum: Counter[int], room: int) -> int:
    """The lowest minimum count that leaves at most `room` words in the vocabulary.

    `spectrum[n]` is the number of words that occur exactly n times.
    """
    for count in sorted(spectrum, reverse=True):
        room -= spectrum[count]
        if room < 0:
            return count + 1
    return 1


def ranked(parts: Iterable[pl.DataFrame], least: int = 1) -> pl.DataFrame:
    """Build the vocabulary from frames of distinct words. Rare words are pooled as UNKNOWN.

    A word is rare if it occurs under `least` times. Ties are ordered by spelling, so a word's id
    depends only on the corpus's content, and not on its split into files.
    """
    kept = []
    pooled = []
    for part in parts:
        stays = (part["count"] >= least) & (part["word"] != UNKNOWN)
        kept.append(part.filter(stays))
        pooled.append(part.filter(~stays).select(pl.col(TALLIES).sum()))
    unknown = add_up(pl.concat(pooled).with_columns(word=pl.lit(UNKNOWN))).filter(
        pl.col("count") > 0
    )
    return pl.concat([*kept, unknown]).sort("count", "word", descending=[True, False])


def restricted(
    vocabulary: pl.DataFrame, allowed: pl.Series | None, most: int | None, changes: Counter[str]
) -> pl.DataFrame:
    """Keep only the `allowed` words, and of those the `most` frequent. The rest become UNKNOWN.

    None means no restriction. The tokens that become UNKNOWN are counted in `changes`.
    """
    kept = pl.col("word") != UNKNOWN
    if allowed is not None:
        kept &= pl.col("word").is_in(allowed.implode())
    if most is not None:
        kept &= kept.cum_sum() <= most
    lost_counts = vocabulary.filter(~kept, pl.col("word") != UNKNOWN)["count"]
    if len(lost_counts):
        change = f"token(s) of {len(lost_counts):,} word(s) outside the vocabulary became {UNKNOWN}"
        changes[change] += int(lost_counts.sum())
    word = pl.when(kept).then("word").otherwise(pl.lit(UNKNOWN))
    return ranked([vocabulary.with_columns(word=word)])


@dataclass(frozen=True)
class Index:
    """A vocabulary as it is stored, in which a task looks up its words without reading them all.

    Beside the vocabulary's own columns, the table has two that follow an order of their own: "hash"
    holds all the words' hashes, sorted for binary search, and "id" holds the word of each.
    """

    table: pa.RecordBatch

    @classmethod
    def from_vocabulary(cls, vocabulary: pl.DataFrame) -> Self:
        hashes = vocabulary["word"].hash().to_numpy()
        ids = np.argsort(hashes, kind="stable").astype(np.int32)
        return cls(buckets.from_frame(vocabulary.with_columns(hash=hashes[ids], id=ids)))

    @classmethod
    def load(cls, uri: str) -> Self:
        return cls(buckets.read_shared(uri))

    @property
    def words(self) -> pa.LargeStringArray:
        """Each id's word."""
        return self.table["word"]

    @property
    def vocabulary(self) -> pl.DataFrame:
        return pl.DataFrame(self.table.select(["word", *TALLIES]))

    def __len__(self) -> int:
        return len(self.table)

    def ids(self, words: pl.Series) -> Int32s:
        """The id of each word. A word that the vocabulary lacks gets the id of UNKNOWN."""
        ids = self._find(words)
        lacking = ids < 0
        if lacking.any():
            ids[lacking] = self._find(pl.Series([UNKNOWN]))[0]
        if (ids < 0).any():
            raise InputError("a worker hashes words unlike the driver; give them the same Polars")
        return ids

    def _find(self, words: pl.Series) -> Int32s:
        """The id of each word, or -1 for a word that is not in the vocabulary."""
        sorted_hashes = self.table["hash"].to_numpy()
        id_of_hash = self.table["id"].to_numpy()
        wanted_hashes = words.hash().to_numpy()
        spellings = words.to_arrow()
        ids = np.full(len(words), -1, np.int32)
        # The words that are still sought, and for each the place in `sorted_hashes` to try next.
        sought = np.argsort(wanted_hashes)
        places = np.searchsorted(sorted_hashes, wanted_hashes[sought])
        while len(sought):  # it runs more than once only if words share a hash
            hash_matches = sorted_hashes.take(places, mode="clip") == wanted_hashes[sought]
            hash_matches &= places < len(sorted_hashes)
            sought = sought[hash_matches]
            places = places[hash_matches]
            candidates = self.table["word"].take(id_of_hash[places])
            found = pc.equal(candidates, spellings.take(sought)).to_numpy(zero_copy_only=False)
            ids[sought[found]] = id_of_hash[places[found]]
            sought = sought[~found]
            places = places[~found] + 1
        return ids
