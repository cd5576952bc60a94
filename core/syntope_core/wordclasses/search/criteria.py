"""The criteria on windows of N: abstraction, and the likelihoods that the paper sets against it.

Bailly, Leblond and Gábor (2023), section 5.2. With F the pattern of a window, each likelihood
minimises:

    ci      H(F) − N·H(class)
    brown   ci, on windows of 2
    plain   H(F) − H(bag of F) + E[log μ(F)]
    mk      plain, with H(first class) + (N − 1)·H(next class | previous) for H(F)

Up to constants, every entropy in them is Σ n·log n over the counts of some view of the patterns.
So a backend only has to say how a move changes each such sum, and that serves all the criteria.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from syntope_core.arrays import Floats, Int32s
from syntope_core.wordclasses.information import Statistics, sum_xlogx

Objective = Literal["abstraction", "ci", "brown", "mk", "plain"]

# Each log-likelihood as a signed sum of terms: a view's Σ n·log n, or "mu" for Σ n·log μ.
_SIGNS_OF_TERMS = {
    "brown": {"patterns": 1, "classes": -1},
    "ci": {"patterns": 1, "classes": -1},
    "plain": {"patterns": 1, "bags": -1, "mu": -1},
    "mk": {"first": 1, "pairs": 1, "previous": -1, "bags": -1, "mu": -1},
}


@dataclass(frozen=True)
class View:
    """What a criterion counts of a pattern: the classes in each of some runs of positions.

    The view with the runs (0, 1) and (1, 2) counts the pattern A B C once as A B and once as B C.
    """

    runs: tuple[tuple[int, ...], ...]  # of consecutive positions, all equally long
    unordered: bool = False  # whether a run is counted as a bag

    @property
    def width(self) -> int:
        return len(self.runs[0])


def _all_views(window: int) -> dict[str, View]:
    positions = tuple(range(window))
    return {
        "patterns": View((positions,)),
        "bags": View((positions,), unordered=True),
        "classes": View(tuple((at,) for at in positions)),
        "first": View(((0,),)),
        "pairs": View(tuple((at, at + 1) for at in positions[:-1])),
        "previous": View(tuple((at,) for at in positions[:-1])),
    }


class TermTotals(NamedTuple):
    """The sums over the whole corpus that place a partition in the information space."""

    patterns: float  # Σ n·log n over patterns
    bags: float  # Σ n·log n over bags
    mu: float  # Σ n·log μ over bags


class ScreenWeights(NamedTuple):
    """A criterion as the screen sees it: the weights of three sums of n·log n over bigrams.

    The defaults are Brown's criterion.
    """

    pairs: float = 1.0  # over ordered pairs of classes
    bags: float = 0.0  # over unordered pairs
    classes: float = -1.0  # over single classes, counted at both places of a pair


class Criterion:
    """One objective: the views that it needs tables of, and how their terms make a score."""

    def __init__(
        self, objective: Objective, window: int, identity: Statistics, share: float = 1.0
    ) -> None:
        """`identity` describes the corpus's windows with each word in a class of its own.

        The tables may count only a `share` of those windows. x and y then estimate the whole
        corpus's, since they are still measured against its identity.
        """
        self.objective = objective
        self.window = window
        # Structural information is the plain likelihood, up to a constant.
        self.signs = _SIGNS_OF_TERMS["plain" if objective == "abstraction" else objective]
        needed = {"patterns", "bags", *self.signs}
        self.views = {name: view for name, view in _all_views(window).items() if name in needed}

        # What no move changes, summed over the corpus.
        lengths = {length: round(share * count) for length, count in identity.lengths.items()}
        self._n_windows = sum(lengths.values())
        self._log_orderings = math.fsum(
            count * math.lgamma(length + 1) for length, count in lengths.items()
        )
        self._xlogx_of_lengths = sum_xlogx(Counter(lengths.values()))
        self._structural_max = self._n_windows * identity.structural_information
        self._contextual_max = self._n_windows * identity.contextual_information

    def position(self, totals: TermTotals) -> tuple[float, float]:
        """(x, y) in the information space."""
        x, y = self._position_after(totals, np.zeros(1), np.zeros(1))
        return float(x[0]), float(y[0])

    def gains(
        self, totals: TermTotals, terms: dict[str, Floats], current: Int32s, candidates: Int32s
    ) -> Floats:
        """(words, C): what each word would gain, in nats, by moving to each of its candidates.

        `terms` has each term (words, C) after each move, up to a constant for each word. For a
        likelihood the gain is the change in log-likelihood. For abstraction it is the fall in
        distance, times the identity's structural information in the whole corpus. It is measured
        from the word's `current` class or, for a word that waits, from its first candidate.
        """
        own_column = (candidates == current[:, None]).argmax(axis=1, keepdims=True)
        changes = {
            name: term - np.take_along_axis(term, own_column, axis=1)
            for name, term in terms.items()
        }
        likelihood: Floats = np.sum([sign * changes[name] for name, sign in self.signs.items()], 0)
        if self.objective != "abstraction":
            return likelihood
        x, y = self._position_after(totals, likelihood, -changes["patterns"])
        x_now, y_now = self.position(totals)
        fall_in_distance: Floats = math.hypot(1 - x_now, y_now) - np.hypot(1 - x, y)
        return fall_in_distance * (self._structural_max or self._n_windows)

    def screen_weights(self, totals: TermTotals) -> ScreenWeights:
        """The criterion's approximation over bigrams, which takes a window for a chain of pairs."""
        n_pairs = self.window - 1
        if self.objective in ("ci", "brown"):
            return ScreenWeights(n_pairs, 0, -n_pairs)
        structural = 1.0
        contextual = 0.0
        x, y = self.position(totals)
        if self.objective == "abstraction" and y:  # follow the distance's gradient
            distance = math.hypot(1 - x, y)
            structural = (1 - x) / distance
            contextual = y / distance * (self._structural_max / self._contextual_max)
        # The chain counts each inner position twice. Halved, since pairs count each token twice.
        n_inner = (self.window - 2) / 2
        return ScreenWeights(
            n_pairs * (structural + contextual), -n_pairs * structural, -n_inner * contextual
        )

    def _position_after(
        self, totals: TermTotals, structural_change: Floats, contextual_change: Floats
    ) -> tuple[Floats, Floats]:
        """(x, y) after the corpus's totals of the two kinds of information change by so much."""
        i_s = structural_change + (self._log_orderings - totals.mu + totals.patterns - totals.bags)
        i_c = contextual_change + (self._xlogx_of_lengths - totals.patterns)
        x = i_s / self._structural_max if self._structural_max else np.ones_like(i_s)
        y = i_c / self._contextual_max if self._contextual_max else np.zeros_like(i_c)
        return x, y
