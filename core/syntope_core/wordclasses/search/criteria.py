"""The criteria on windows of N: abstraction, and the likelihoods that the paper sets against it.

Bailly, Leblond and Gábor (2023), section 5.2. Every entropy in them is Σ n·log n over some view
of the category patterns, so one move kernel serves them all:

    ci      H(F) − N·H(class)
    brown   ci, on windows of 2
    plain   H(F) − H(bag of F) + E[log μ(F)]
    mk      plain, with H(first class) + (N − 1)·H(next class | previous) for H(F)
"""

import math
from collections import Counter
from typing import Literal, NamedTuple

import numpy as np

from syntope_core.arrays import Floats, Int32s
from syntope_core.wordclasses.information import Statistics, sum_xlogx
from syntope_core.wordclasses.search.cpu.screen import Weights
from syntope_core.wordclasses.search.keys import View

Objective = Literal["abstraction", "ci", "brown", "mk", "plain"]

# Each likelihood as a signed sum of terms: a view's Σ n·log n, or "mu" for Σ n·log μ.
_LIKELIHOODS = {
    "brown": {"patterns": 1, "classes": -1},
    "ci": {"patterns": 1, "classes": -1},
    "plain": {"patterns": 1, "bags": -1, "mu": -1},
    "mk": {"first": 1, "pairs": 1, "previous": -1, "bags": -1, "mu": -1},
}


def _views(window: int) -> dict[str, View]:
    everywhere = tuple(range(window))
    return {
        "patterns": View((everywhere,)),
        "bags": View((everywhere,), unordered=True),
        "classes": View(tuple((at,) for at in everywhere)),
        "first": View(((0,),)),
        "pairs": View(tuple((at, at + 1) for at in everywhere[:-1])),
        "previous": View(tuple((at,) for at in everywhere[:-1])),
    }


class Totals(NamedTuple):
    """The terms that place a partition in the information space, over the whole corpus."""

    patterns: float
    bags: float
    mu: float


class Criterion:
    """One objective: the views that it needs tables of, and what their terms come to."""

    def __init__(self, objective: Objective, window: int, identity: Statistics) -> None:
        self.objective, self.window = objective, window
        # Structural information is the plain likelihood, up to a constant.
        self.terms = _LIKELIHOODS["plain" if objective == "abstraction" else objective]
        wanted = {"patterns", "bags", *self.terms}
        self.views = {name: view for name, view in _views(window).items() if name in wanted}

        self._windows = identity.sequences
        self._log_orders = math.fsum(c * math.lgamma(n + 1) for n, c in identity.lengths.items())
        self._lengths = sum_xlogx(Counter(identity.lengths.values()))
        self._structural_max = self._windows * identity.structural_information
        self._contextual_max = self._windows * identity.contextual_information

    def position(self, totals: Totals) -> tuple[float, float]:
        """(x, y) in the information space."""
        x, y = self._position(totals, np.zeros(1), np.zeros(1))
        return float(x[0]), float(y[0])

    def gains(
        self, totals: Totals, terms: dict[str, Floats], current: Int32s, candidates: Int32s
    ) -> Floats:
        """(words, C): what each move would gain in nats, given each term up to a constant.

        For a likelihood this is the change in log-likelihood. For abstraction it is the fall in
        distance, times the identity's structural information in the whole corpus. It is measured
        from the word's own class or, for a word that waits, from its first candidate.
        """
        own = (candidates == current[:, None]).argmax(axis=1, keepdims=True)
        change = {name: t - np.take_along_axis(t, own, axis=1) for name, t in terms.items()}
        likelihood: Floats = np.sum([sign * change[name] for name, sign in self.terms.items()], 0)
        if self.objective != "abstraction":
            return likelihood
        x, y = self._position(totals, likelihood, -change["patterns"])
        x_now, y_now = self.position(totals)
        closer: Floats = math.hypot(1 - x_now, y_now) - np.hypot(1 - x, y)
        return closer * (self._structural_max or self._windows)

    def weights(self, totals: Totals) -> Weights:
        """This criterion as the screen can see it, with a window taken for a chain of pairs."""
        pairs, inner = self.window - 1, (self.window - 2) / 2  # a token has two places in pairs
        if self.objective in ("ci", "brown"):
            return Weights(pairs, 0, -pairs)
        structural, contextual = 1.0, 0.0
        x, y = self.position(totals)
        if self.objective == "abstraction" and y:  # the distance's gradient
            far, ratio = math.hypot(1 - x, y), self._structural_max / self._contextual_max
            structural, contextual = (1 - x) / far, y / far * ratio
        return Weights(pairs * (structural + contextual), -pairs * structural, -inner * contextual)

    def _position(
        self, totals: Totals, structural: Floats, contextual: Floats
    ) -> tuple[Floats, Floats]:
        """(x, y) after the corpus's totals of the two kinds of information change by so much."""
        i_s = structural + (self._log_orders - totals.mu + totals.patterns - totals.bags)
        i_c = contextual + (self._lengths - totals.patterns)
        return (
            i_s / self._structural_max if self._structural_max else np.ones_like(i_s),
            i_c / self._contextual_max if self._contextual_max else np.zeros_like(i_c),
        )
