"""Giving classes to words that a partition has never seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from syntope_core.arrays import Bools, Floats, Int32s, ranges_of
from syntope_core.errors import InputError
from syntope_core.limits import MOST_CLASSES
from syntope_core.wordclasses.partition import Partition
from syntope_core.wordclasses.search.schedule import LAST_SPELLING
from syntope_core.wordclasses.search.spelling import Features, Spelling

_SMOOTHING = 0.5  # added to each pair of classes
_SCORES_AT_ONCE = 1 << 22


def check_size(partition: Partition) -> None:
    """Refuse a partition with too many classes to place unseen words among."""
    if (size := len(partition.labels)) > 2 * MOST_CLASSES:
        raise InputError(f"words can be placed among {2 * MOST_CLASSES:,} classes, not {size:,}")


@dataclass(frozen=True)
class Lexicon:
    """A partition's words, and after them the unseen words of some vocabulary."""

    labels: list[str]
    known: Bools  # for each word of the vocabulary
    _classes: Int32s  # the same; len(labels) for an unseen one
    _spelling: Spelling
    _first_unseen: int

    @classmethod
    def for_vocabulary(cls, partition: Partition, vocabulary: pl.DataFrame) -> Self:
        """`vocabulary` has each word's count, inside and capitalised."""
        check_size(partition)
        once = vocabulary.unique("word", keep="first")
        seen = partition.table.join(once, on="word", how="left", maintain_order="left")
        if partition.usage is not None:
            seen = partition.usage
        known = vocabulary["word"].is_in(seen["word"].implode())
        # However often it occurs here, it was too rare for the corpus that the classes came from.
        unseen = vocabulary.filter(~known).with_columns(count=1)
        columns = ["word", "count", "inside", "capitalised"]
        words = pl.concat([seen.select(columns), unseen.select(columns)], how="vertical_relaxed")
        words = words.with_columns(pl.col("count").fill_null(1), pl.col("inside").fill_null(0))
        assignment = partition.over(words["word"])
        spelling = Spelling(Features.of(words), assignment.class_of_word, len(assignment.labels))
        numbers = words.select("word", number=assignment.class_of_word).unique("word")
        ordered = vocabulary.join(numbers, on="word", how="left", maintain_order="left")["number"]
        return cls(assignment.labels, known.to_numpy(), ordered.to_numpy(), spelling, len(seen))

    def placed(self, pairs: Floats | None = None, beside: sparse.csr_array | None = None) -> Int32s:
        """Every word's class: an unseen word's by its spelling and, if given, its neighbours.

        `pairs` counts the classes of neighbours, the boundary last. `beside` counts, for each
        word, the classes before it and then those after it. This is one step of the exchange
        algorithm under Brown's criterion, for a word too rare to change the counts.
        """
        classes, size = self._classes.copy(), len(self.labels)
        unseen = np.flatnonzero(~self.known)
        if pairs is not None:
            pairs = pairs + _SMOOTHING
            evidence = np.log(np.vstack([pairs, pairs.T]) / pairs.sum(axis=0))[:, :size]
        for some in ranges_of(len(unseen), _SCORES_AT_ONCE // size):
            words = unseen[some.start : some.stop]
            rows = self._first_unseen + np.array(some)
            prior = self._spelling.log_prior(rows, classes[words], LAST_SPELLING)[:, :size]
            scores = prior + (0 if beside is None else beside[words] @ evidence)
            classes[words] = scores.argmax(axis=1)
        return classes
