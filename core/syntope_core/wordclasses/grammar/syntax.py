"""The induced syntax of Definition 3: all sentences whose pattern the corpus has."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s, Int64s


@dataclass(frozen=True)
class Syntax:
    """What is kept of it, when its patterns may be as many as the corpus's sentences."""

    frequent: pl.DataFrame  # pattern (of class numbers), count
    drawn: pl.DataFrame  # a sample of the patterns, each with the `weight` that it stands for
    log10_size: float

    @classmethod
    def from_patterns(
        cls, parts: Iterable[pl.DataFrame], sizes: Int64s, most: int, seed: int
    ) -> Self:
        """From the tally of patterns, part by part, and how many words each class has."""
        frequent, drawn, logs = [], [], []
        for part in filter(len, parts):
            flat, lengths = (
                part["pattern"].explode().to_numpy(),
                part["pattern"].list.len().cast(pl.Int64).to_numpy(),
            )
            choices = np.add.reduceat(np.log(sizes[flat]), np.cumsum(lengths) - lengths)
            logs.append(np.logaddexp.reduce(choices))
            # The smallest of these keys are a sample weighted by count (Efraimidis and Spirakis).
            key = -(pl.col("pattern").hash(seed) / 2**64).log() / pl.col("count")
            frequent.append(part.top_k(most, by=["count", "pattern"]))
            drawn.append(part.with_columns(key=key).bottom_k(10 * most + 1, by="key"))
        return cls(
            pl.concat(frequent).sort("count", "pattern", descending=True).head(most),
            _weighted(pl.concat(drawn).sort("key"), 10 * most),
            float(np.logaddexp.reduce(logs)) / math.log(10),
        )

    @property
    def size(self) -> int | None:
        """How many sentences are grammatical, while a float still tells that exactly."""
        return round(10**self.log10_size) if self.log10_size < 12 else None

    def sample(self, classes: Int32s, counts: Int64s, tries: int, seed: int) -> pl.Series:
        """Distinct grammatical sentences, as word ids. Patterns and words go by their frequency."""
        rng = np.random.default_rng(seed)
        weights = self.drawn["weight"].to_numpy() / self.drawn["weight"].sum()
        patterns = self.drawn["pattern"].gather(rng.choice(len(weights), tries, p=weights))
        slots = patterns.explode().to_numpy()
        by_class, tokens = (
            np.argsort(classes, kind="stable"),
            np.bincount(classes, counts).astype(int),
        )
        token = (np.cumsum(tokens) - tokens)[slots] + rng.integers(tokens[slots])
        words = by_class[np.searchsorted(np.cumsum(counts[by_class]), token, side="right")]
        sentence = np.repeat(np.arange(tries), patterns.list.len().to_numpy())
        filled = pl.DataFrame({"sentence": sentence, "word": words.astype(np.int32)})
        grouped = filled.group_by("sentence", maintain_order=True).agg("word")
        return grouped["word"].unique(maintain_order=True)


def _weighted(by_key: pl.DataFrame, size: int) -> pl.DataFrame:
    """The first `size` patterns, with weights that estimate the counts of all without bias.

    A frequent pattern is already likelier to be among them. So each count is divided by the chance
    that the pattern's key fell below the first key left out (Horvitz and Thompson).
    """
    threshold = by_key["key"][size] if len(by_key) > size else math.inf
    counts = by_key["count"].head(size).to_numpy()
    return by_key.head(size).with_columns(weight=counts / -np.expm1(-threshold * counts))
