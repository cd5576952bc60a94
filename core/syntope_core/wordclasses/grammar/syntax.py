"""The induced syntax: all the sentences whose pattern of classes occurs in the corpus.

This is Definition 3 of Bailly, Leblond and Gábor (2023).
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s, Int64s

_EXACT_DIGITS = 12  # a size that comes from a sum of logarithms is exact to about so many digits


@dataclass(frozen=True)
class Syntax:
    """A summary of an induced syntax, enough to show examples and to generate sentences.

    It does not hold every pattern, since a corpus may have as many patterns as sentences.
    """

    frequent: pl.DataFrame  # the most frequent patterns: (pattern of class numbers, count)
    sampled: pl.DataFrame  # a sample of the patterns, each with the `weight` that it stands for
    log10_size: float  # of the number of grammatical sentences

    @classmethod
    def from_patterns(
        cls, parts: Iterable[pl.DataFrame], class_sizes: Int64s, n_frequent: int, seed: int
    ) -> Self:
        """Summarise a tally of (pattern, count) that comes in parts, reading each part once.

        `class_sizes` says how many words each class has. The sample is ten times `n_frequent`.
        """
        sample_size = 10 * n_frequent
        # The patterns with the smallest of these keys are a sample that is weighted by count
        # (Efraimidis and Spirakis). A hash stands in for a random number, so order does not matter.
        key = -(pl.col("pattern").hash(seed) / 2**64).log() / pl.col("count")
        frequent, sampled, log_sizes = [], [], []
        for part in parts:
            if part.is_empty():
                continue
            frequent.append(part.top_k(n_frequent, by=["count", "pattern"]))
            sampled.append(part.with_columns(key=key).bottom_k(sample_size + 1, by="key"))
            log_sizes.append(_log_number_of_sentences(part["pattern"], class_sizes))
        return cls(
            pl.concat(frequent).sort("count", "pattern", descending=True).head(n_frequent),
            _with_weights(pl.concat(sampled).sort("key"), sample_size),
            float(np.logaddexp.reduce(log_sizes)) / math.log(10),
        )

    @property
    def size(self) -> int | None:
        """How many sentences are grammatical, or None if they are too many to tell exactly."""
        return round(10**self.log10_size) if self.log10_size < _EXACT_DIGITS else None

    def sample(
        self, class_of_word: Int32s, word_counts: Int64s, n_draws: int, seed: int
    ) -> pl.Series:
        """Draw grammatical sentences, and return the distinct ones as lists of word ids.

        A pattern is drawn by its frequency, and then a word for each slot by its frequency.
        """
        rng = np.random.default_rng(seed)
        weights = self.sampled["weight"].to_numpy() / self.sampled["weight"].sum()
        patterns = self.sampled["pattern"].gather(rng.choice(len(weights), n_draws, p=weights))
        class_of_slot = patterns.explode().to_numpy()

        # Line up all the corpus's tokens by class, and pick one from each slot's stretch.
        words_by_class = np.argsort(class_of_word, kind="stable")
        n_tokens = np.bincount(class_of_word, word_counts).astype(int)
        first_token = np.cumsum(n_tokens) - n_tokens
        token = first_token[class_of_slot] + rng.integers(n_tokens[class_of_slot])
        end_of_word = np.cumsum(word_counts[words_by_class])
        words = words_by_class[np.searchsorted(end_of_word, token, side="right")]

        sentence = np.repeat(np.arange(n_draws), patterns.list.len().to_numpy())
        slots = pl.DataFrame({"sentence": sentence, "word": words.astype(np.int32)})
        sentences = slots.group_by("sentence", maintain_order=True).agg("word")
        return sentences["word"].unique(maintain_order=True)


def _log_number_of_sentences(patterns: pl.Series, class_sizes: Int64s) -> float:
    """The logarithm of how many ways there are to fill any of the patterns with words."""
    class_of_slot = patterns.explode().to_numpy()
    lengths = patterns.list.len().cast(pl.Int64).to_numpy()
    log_fillings = np.add.reduceat(np.log(class_sizes[class_of_slot]), np.cumsum(lengths) - lengths)
    return float(np.logaddexp.reduce(log_fillings))


def _with_weights(by_key: pl.DataFrame, size: int) -> pl.DataFrame:
    """The first `size` patterns, with weights that estimate the counts of all without bias.

    A frequent pattern is already likelier to be in the sample. So each count is divided by the
    chance that the pattern's key fell below the first key left out (Horvitz and Thompson).
    """
    threshold = by_key["key"][size] if len(by_key) > size else math.inf
    counts = by_key["count"].head(size).to_numpy()
    chance_of_inclusion = -np.expm1(-threshold * counts)
    return by_key.head(size).with_columns(weight=counts / chance_of_inclusion)
