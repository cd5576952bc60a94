"""Structural information, contextual information and abstraction, in nats.

Bailly, Leblond and Gábor, "Syntax and Geometry of Information", ACL 2023, sections 3 and 4.
F is the category pattern of a sequence, n its length, and μ the product of the factorials of
its multiplicities.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from syntope_core.arrays import Floats, Int32s, Int64s, histogram
from syntope_core.compiled import kernel
from syntope_core.wordclasses.sequences import Sequences

# Information below this is what rounding leaves of a zero, and must not become a denominator.
_ZERO = 1e-12


def entropy(counts: Floats) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def sum_xlogx(counts: Counter[int]) -> float:
    """Σ c·log c over counts given as a histogram. For a total of W, W·H = W·log W − Σ c·log c."""
    return math.fsum(times * count * math.log(count) for count, times in counts.items() if count)


@dataclass(frozen=True)
class Statistics:
    """All that the two kinds of information need to know of a corpus under a partition.

    Parts that share no bag add up. Everything is an integer, so the sum, and every score that
    comes from it, is the same however the corpus was sharded.
    """

    lengths: Counter[int] = field(default_factory=Counter)  # n → sequences of that length
    patterns: Counter[int] = field(default_factory=Counter)  # c → patterns seen c times
    bags: Counter[int] = field(default_factory=Counter)  # c → bags seen c times
    repeats: Counter[int] = field(default_factory=Counter)  # r → r-th uses within a sequence

    @classmethod
    def from_tallies(cls, patterns: Sequences, bags: Sequences) -> Self:
        """From a tally of patterns and the tally of their bags."""
        lengths, repeats = _lengths_and_repeats(bags.symbols, bags.starts, bags.ends, bags.counts)
        return cls(
            Counter({n: int(lengths[n]) for n in np.flatnonzero(lengths).tolist()}),
            histogram(patterns.counts),
            histogram(bags.counts),
            Counter({r: int(repeats[r]) for r in np.flatnonzero(repeats).tolist()}),
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.lengths + other.lengths,
            self.patterns + other.patterns,
            self.bags + other.bags,
            self.repeats + other.repeats,
        )

    @property
    def sequences(self) -> int:
        return self.lengths.total()

    @property
    def structural_information(self) -> float:
        """Definition 4, by Lemma 5: E[log n!] − E[log μ(F)] − H(F) + H(bag of F)."""
        log_orders = math.fsum(times * math.lgamma(n + 1) for n, times in self.lengths.items())
        log_mu = math.fsum(times * math.log(r) for r, times in self.repeats.items())
        return self._mean(log_orders, -log_mu, sum_xlogx(self.patterns), -sum_xlogx(self.bags))

    @property
    def contextual_information(self) -> float:
        """Definition 5: H(F) − H(n)."""
        return self._mean(sum_xlogx(Counter(self.lengths.values())), -sum_xlogx(self.patterns))

    @property
    def once_seen_share(self) -> float:
        """The share of sequences whose pattern no other sequence has."""
        return self.patterns[1] / self.sequences

    def _mean(self, *totals: float) -> float:
        mean = math.fsum(totals) / self.sequences
        return mean if mean > _ZERO else 0.0


@dataclass(frozen=True)
class Distance:
    """From a partition's place to that of a minimal factorisation (Definition 6)."""

    norm: str = "l2"
    normalised: bool = True

    def of(self, lost: float, kept: float) -> float:
        return {"l1": lost + kept, "l2": math.hypot(lost, kept), "max": max(lost, kept)}[self.norm]


EUCLIDEAN = Distance()


@dataclass(frozen=True)
class Information:
    """A partition's place in the information space. The maxima are those of the identity."""

    structural_information: float
    contextual_information: float
    structural_information_max: float
    contextual_information_max: float
    x: float
    y: float
    distance: float
    abstraction: float
    once_seen_share: float

    @classmethod
    def from_statistics(
        cls, partition: Statistics, identity: Statistics, distance: Distance = EUCLIDEAN
    ) -> Self:
        """Definition 6."""
        i_s, i_s_max = partition.structural_information, identity.structural_information
        i_c, i_c_max = partition.contextual_information, identity.contextual_information
        x = min(i_s / i_s_max, 1.0) if i_s_max else 1.0
        y = min(i_c / i_c_max, 1.0) if i_c_max else 0.0
        far = (
            distance.of(1 - x, y)
            if distance.normalised
            else distance.of(max(i_s_max - i_s, 0), i_c)
        )
        return cls(i_s, i_c, i_s_max, i_c_max, x, y, far, math.exp(-far), partition.once_seen_share)


@kernel
def _lengths_and_repeats(
    symbols: Int32s, starts: Int64s, ends: Int64s, counts: Int64s
) -> tuple[Int64s, Int64s]:
    """A symbol used m times has a 1st, …, an m-th use, so log μ is Σ log r over all uses."""
    longest = 0
    for row in range(len(starts)):
        longest = max(longest, ends[row] - starts[row])
    lengths = np.zeros(longest + 1, np.int64)
    repeats = np.zeros(longest + 1, np.int64)
    for row in range(len(starts)):
        lengths[ends[row] - starts[row]] += counts[row]
        use = 0
        for at in range(starts[row], ends[row]):
            use = use + 1 if at > starts[row] and symbols[at] == symbols[at - 1] else 1
            repeats[use] += counts[row]
    return lengths, repeats
