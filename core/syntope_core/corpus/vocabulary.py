"""From the words of all shards to one vocabulary, and from a word to its id there."""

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

UNKNOWN = "<unk>"


def least_count(spectrum: Counter[int], room: int) -> int:
    """The lowest threshold that at most `room` words reach. `spectrum[n]` words occur n times."""
    for count in sorted(spectrum, reverse=True):
        if (room := room - spectrum[count]) < 0:
            return count + 1
    return 1


def ranked(parts: Iterable[pl.DataFrame], least: int = 1) -> pl.DataFrame:
    """The vocabulary, with UNKNOWN for the words that occur under `least` times.

    A word's row is its id, which depends on the corpus's content alone.
    """
    kept, pooled = [], []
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
    """The most frequent of the allowed words, and UNKNOWN for all the others."""
    kept = pl.col("word") != UNKNOWN
    if allowed is not None:
        kept &= pl.col("word").is_in(allowed.implode())
    if most is not None:
        kept &= kept.cum_sum() <= most
    if len(lost := vocabulary.filter(~kept, pl.col("word") != UNKNOWN)["count"]):
        changes[f"token(s) of {len(lost):,} word(s) outside the vocabulary became {UNKNOWN}"] += (
            int(lost.sum())
        )
    word = pl.when(kept).then("word").otherwise(pl.lit(UNKNOWN))
    return ranked([vocabulary.with_columns(word=word)])


@dataclass(frozen=True)
class Index:
    """A vocabulary in a file, where a shard finds its words without reading all the others.

    Beside the words and their tallies, it lists their hashes in order, each with its word's id.
    """

    table: pa.RecordBatch

    @classmethod
    def from_vocabulary(cls, vocabulary: pl.DataFrame) -> Self:
        hashes = vocabulary["word"].hash().to_numpy()
        ids = np.argsort(hashes, kind="stable").astype(np.int32)
        return cls(buckets.from_frame(vocabulary.with_columns(hash=hashes[ids], id=ids)))

    @property
    def vocabulary(self) -> pl.DataFrame:
        return pl.DataFrame(self.table.select(["word", *TALLIES]))

    def __len__(self) -> int:
        return len(self.table)

    def ids(self, words: pl.Series) -> Int32s:
        """A word that the vocabulary lacks gets the id of UNKNOWN."""
        ids = self._find(words)
        if (lacking := ids < 0).any():
            ids[lacking] = self._find(pl.Series([UNKNOWN]))[0]
        if (ids < 0).any():
            raise InputError("a worker hashes words unlike the driver; give them the same Polars")
        return ids

    def _find(self, words: pl.Series) -> Int32s:
        hashes, owners = self.table["hash"].to_numpy(), self.table["id"].to_numpy()
        wanted, texts = words.hash().to_numpy(), words.to_arrow()
        ids, seeking = np.full(len(words), -1, np.int32), np.argsort(wanted)
        places = np.searchsorted(hashes, wanted[seeking])
        while len(seeking):  # more than once only for words that share a hash
            alike = (places < len(hashes)) & (hashes.take(places, mode="clip") == wanted[seeking])
            seeking, places = seeking[alike], places[alike]
            same = pc.equal(self.table["word"].take(owners[places]), texts.take(seeking))
            found = same.to_numpy(zero_copy_only=False)
            ids[seeking[found]] = owners[places[found]]
            seeking, places = seeking[~found], places[~found] + 1
        return ids
