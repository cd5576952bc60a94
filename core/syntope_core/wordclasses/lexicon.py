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
from syntope_core.wordclasses.search.cpu.spelling_prior import SpellingPrior
from syntope_core.wordclasses.search.schedule import FINAL_SPELLING_WEIGHT
from syntope_core.wordclasses.search.spelling import SpellingFeatures

_SMOOTHING = 0.5  # added to the count of each pair of classes
_SCORES_AT_ONCE = 1 << 22  # words × classes: 32 MB


def check_size(partition: Partition) -> None:
    """Refuse a partition with too many classes to place unseen words among."""
    n_classes = len(partition.labels)
    if n_classes > 2 * MOST_CLASSES:
        raise InputError(
            f"words can be placed among {2 * MOST_CLASSES:,} classes, not {n_classes:,}"
        )


@dataclass(frozen=True)
class Lexicon:
    """A partition laid over a new vocabulary, which can place the words that it has not seen."""

    labels: list[str]
    known: Bools  # for each word of the vocabulary, whether the partition has it
    _class_of_word: Int32s  # for each word of the vocabulary; len(labels) for an unseen one
    _spelling: SpellingPrior  # over the partition's words, and after them the unseen words
    _first_unseen: int  # the id of the first unseen word in `_spelling`

    @classmethod
    def for_vocabulary(cls, partition: Partition, vocabulary: pl.DataFrame) -> Self:
        """`vocabulary` has the columns word, count, inside and capitalised."""
        check_size(partition)
        seen = partition.usage
        if seen is None:
            distinct = vocabulary.unique("word", keep="first")
            seen = partition.table.join(distinct, on="word", how="left", maintain_order="left")
        known = vocabulary["word"].is_in(seen["word"].implode())
        # However often a word occurs here, it was too rare for the partition's own corpus.
        unseen = vocabulary.filter(~known).with_columns(count=1)

        columns = ["word", "count", "inside", "capitalised"]
        words = pl.concat([seen.select(columns), unseen.select(columns)], how="vertical_relaxed")
        words = words.with_columns(pl.col("count").fill_null(1), pl.col("inside").fill_null(0))
        assignment = partition.over_listed(words["word"])
        spelling = SpellingPrior(
            SpellingFeatures.from_vocabulary(words),
            assignment.class_of_word,
            len(assignment.labels),
            FINAL_SPELLING_WEIGHT,
        )
        numbers = words.select("word", number=assignment.class_of_word).unique("word")
        ordered = vocabulary.join(numbers, on="word", how="left", maintain_order="left")["number"]
        return cls(assignment.labels, known.to_numpy(), ordered.to_numpy(), spelling, len(seen))

    def placed(self, pairs: Floats | None = None, beside: sparse.csr_array | None = None) -> Int32s:
        """Every word's class: an unseen word's by its spelling and, if given, its neighbours.

        `pairs` (K + 1, K + 1) counts the classes of neighbours, with the boundary last. `beside`
        (words, 2·(K + 1)) counts the classes before each word, and then those after it. This is one
        step of the exchange algorithm under Brown's criterion, for a word that is too rare to
        change the counts.
        """
        class_of_word = self._class_of_word.copy()
        n_classes = len(self.labels)
        unseen = np.flatnonzero(~self.known)
        if pairs is not None:
            pairs = pairs + _SMOOTHING
            log_likelihoods = np.log(np.vstack([pairs, pairs.T]) / pairs.sum(axis=0))[:, :n_classes]
        for batch in ranges_of(len(unseen), _SCORES_AT_ONCE // n_classes):
            words = unseen[batch.start : batch.stop]
            ids_in_prior = self._first_unseen + np.array(batch)
            scores = self._spelling.log_prior(ids_in_prior, class_of_word[words])[:, :n_classes]
            if beside is not None:
                scores = scores + beside[words] @ log_likelihoods
            class_of_word[words] = scores.argmax(axis=1)
        return class_of_word
