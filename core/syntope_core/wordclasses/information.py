"""Structural information, contextual information and abstraction, in nats.

This follows sections 3 and 4 of Bailly, Leblond and Gábor, "Syntax and Geometry of Information"
(ACL 2023):

    Definition 4    Statistics.structural_information
    Definition 5    Statistics.contextual_information
    Definition 6    Information.from_statistics

A partition turns each sequence of words into its pattern F, the sequence of the words' classes. The
bag of F is F with its order erased. n is the length of F, and μ(F) is the number of ways to permute
F that leave it unchanged: the product of the factorials of how often it uses each class. H is
entropy, and E the mean over the corpus's sequences.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from syntope_core.arrays import Floats, Int32s, Int64s, histogram
from syntope_core.compiled import kernel
from syntope_core.wordclasses.sequences import Sequences

# Information below this is the rounding error of a true zero, and must not become a denominator.
_ZERO = 1e-12


def entropy(counts: Floats) -> float:
    """The entropy of the distribution that is proportional to `counts`, of any shape."""
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def sum_xlogx(counts: Counter[int]) -> float:
    """Σ c·log c, where `counts` maps each count c to how many things have that count.

    This gives the entropy H of counts whose total is W, since W·H = W·log W − Σ c·log c.
    """
    return math.fsum(times * count * math.log(count) for count, times in counts.items() if count)


@dataclass(frozen=True)
class Statistics:
    """Four histograms of a corpus's patterns, from which both kinds of information follow.

    The statistics of two parts of a corpus can be added if no bag occurs in both. Every value is an
    integer, so the sum, and every score that comes from it, is the same however the corpus was
    divided.
    """

    lengths: Counter[int] = field(default_factory=Counter)  # n → how many sequences have length n
    patterns: Counter[int] = field(default_factory=Counter)  # c → how many patterns occur c times
    bags: Counter[int] = field(default_factory=Counter)  # c → how many bags occur c times
    # r → how many times a sequence uses one class for the r-th time. A class that is used m times
    # has a 1st, …, an m-th use, so the sum of log r over all the uses in F is log μ(F).
    repeats: Counter[int] = field(default_factory=Counter)

    @classmethod
    def from_tallies(cls, patterns: Sequences, bags: Sequences) -> Self:
        """The statistics of a tally of patterns, given the tally of their bags too."""
        lengths, repeats = _lengths_and_repeats(bags.symbols, bags.starts, bags.ends, bags.counts)
        return cls(
            lengths=Counter({n: int(lengths[n]) for n in np.flatnonzero(lengths).tolist()}),
            patterns=histogram(patterns.counts),
            bags=histogram(bags.counts),
            repeats=Counter({r: int(repeats[r]) for r in np.flatnonzero(repeats).tolist()}),
        )

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        """The statistics of a whole corpus, from those of its parts."""
        total = cls()
        for part in parts:
            total.lengths.update(part.lengths)
            total.patterns.update(part.patterns)
            total.bags.update(part.bags)
            total.repeats.update(part.repeats)
        return total

    def __add__(self, other: Self) -> Self:
        return self.total([self, other])

    @property
    def sequences(self) -> int:
        """How many sequences the corpus has, counting each occurrence."""
        return self.lengths.total()

    @property
    def log_orders(self) -> float:
        """Σ log n! over the corpus's sequences."""
        return math.fsum(times * math.lgamma(n + 1) for n, times in self.lengths.items())

    @cached_property
    def structural_information(self) -> float:
        """Definition 4: how much the classes of a sequence's words tell about their order.

        The paper defines it as H(p ‖ p|z) − H(p ‖ p|f). With Lemma 5's closed form for the
        projections, that is E[log n!] − E[log μ(F)] − H(F) + H(bag of F).
        """
        log_mu = math.fsum(times * math.log(r) for r, times in self.repeats.items())
        # The two entropies have the same term W·log W, which cancels. See `sum_xlogx`.
        return self.mean(self.log_orders, -log_mu, sum_xlogx(self.patterns), -sum_xlogx(self.bags))

    @cached_property
    def contextual_information(self) -> float:
        """Definition 5: how much a sequence's pattern tells beyond its length, H(F) − H(n)."""
        return self.mean(sum_xlogx(Counter(self.lengths.values())), -sum_xlogx(self.patterns))

    @property
    def once_seen_share(self) -> float:
        """The share of sequences whose pattern no other sequence has."""
        return self.patterns[1] / self.sequences

    def mean(self, *totals: float) -> float:
        """The sum of some totals over the corpus, for each of its sequences."""
        mean = math.fsum(totals) / self.sequences
        return mean if mean > _ZERO else 0.0


@dataclass(frozen=True)
class Measures:
    """What follows from a partition's `Statistics`, if a device has added up the histograms."""

    structural_information: float
    contextual_information: float
    once_seen_share: float

    @classmethod
    def from_sums(
        cls, lengths: Counter[int], patterns: float, seen_once: float, bags: float, log_mu: float
    ) -> Self:
        """`patterns` and `bags` are their Σ c·log c, and `log_mu` is Σ log μ(F) over the corpus."""
        known = Statistics(lengths)
        return cls(
            known.mean(known.log_orders, -log_mu, patterns, -bags),
            known.mean(sum_xlogx(Counter(lengths.values())), -patterns),
            seen_once / known.sequences,
        )


@dataclass(frozen=True)
class Distance:
    """The distance d of Definition 6, from a partition to a minimal factorisation."""

    norm: str = "l2"  # or "l1" or "max"
    normalised: bool = True  # whether it is measured on x and y, or else in nats

    def measure(self, structure_lost: float, context_kept: float) -> float:
        """The distance of a partition that is this far from the ideal along the two axes."""
        by_norm = {
            "l1": structure_lost + context_kept,
            "l2": math.hypot(structure_lost, context_kept),
            "max": max(structure_lost, context_kept),
        }
        return by_norm[self.norm]


EUCLIDEAN = Distance()


@dataclass(frozen=True)
class Information:
    """A partition's place in the information space, and its abstraction.

    The two maxima are the values of the identity, the partition with a class for each word.
    """

    structural_information: float
    contextual_information: float
    structural_information_max: float
    contextual_information_max: float
    x: float  # structural information as a share of its maximum; 1 is best
    y: float  # contextual information as a share of its maximum; 0 is best
    distance: float  # from the ideal, which keeps all structure and no context
    abstraction: float  # exp(−distance)
    once_seen_share: float  # of sequences whose pattern occurs once

    @classmethod
    def from_statistics(
        cls, partition: Statistics | Measures, identity: Statistics, distance: Distance = EUCLIDEAN
    ) -> Self:
        """Definition 6: abstraction is exp(−d), for the distance d to a minimal factorisation."""
        i_s = partition.structural_information
        i_c = partition.contextual_information
        i_s_max = identity.structural_information
        i_c_max = identity.contextual_information
        x = min(i_s / i_s_max, 1.0) if i_s_max else 1.0
        y = min(i_c / i_c_max, 1.0) if i_c_max else 0.0
        if distance.normalised:
            d = distance.measure(1 - x, y)
        else:
            d = distance.measure(max(i_s_max - i_s, 0), i_c)
        return cls(i_s, i_c, i_s_max, i_c_max, x, y, d, math.exp(-d), partition.once_seen_share)


@kernel
def _lengths_and_repeats(
    symbols: Int32s, starts: Int64s, ends: Int64s, counts: Int64s
) -> tuple[Int64s, Int64s]:
    """Count `Statistics.lengths` and `Statistics.repeats` from a tally of bags.

    symbols        (S,)  the bags' symbols. Each bag is sorted, so equal symbols are adjacent
    starts, ends   (R,)  where each bag lies in `symbols`
    counts         (R,)  how often each bag occurs

    Returns two arrays of shape (longest bag + 1,), indexed by the length n and by the use r.
    """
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
