"""The criteria on windows of N: abstraction, and the likelihoods that the paper sets against it.

Bailly, Leblond and Gábor (2023), section 5.2. Every entropy in them is Σ n·log n over some view
of the category patterns, so one move kernel serves them all:

    ci      H(F) − N·H(class)
    plain   H(F) − H(bag of F) + E[log μ(F)]
    mk      plain, with H(first class) + (N − 1)·H(next class | previous) for H(F)
"""

import math
from collections import Counter
from typing import Literal

import numpy as np

from syntope_core.arrays import Floats, Int32s
from syntope_core.information import Statistics, sum_xlogx
from syntope_core.search import moves
from syntope_core.search.keys import Alphabet, Tallies, View
from syntope_core.search.tables import Table

Objective = Literal["abstraction", "ci", "brown", "mk", "plain"]

# Each likelihood as a signed sum of terms: a view's Σ n·log n, or "mu" for Σ n·log μ.
_LIKELIHOODS = {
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


class Criterion:
    """One objective, and the tables of the current partition that it needs."""

    def __init__(
        self, objective: Objective, window: int, alphabet: Alphabet, identity: Statistics
    ) -> None:
        self.objective, self.alphabet = objective, alphabet
        # Structural information is the plain likelihood, up to a constant.
        self._terms = _LIKELIHOODS["plain" if objective == "abstraction" else objective]
        wanted = {"patterns", "bags", *self._terms}
        self.views = {name: view for name, view in _views(window).items() if name in wanted}
        self.tables = {name: Table(alphabet.bits * v.width) for name, v in self.views.items()}
        self._repeats = np.zeros(window + 1, np.int64)  # as in Statistics

        self._windows = identity.sequences
        self._log_orders = math.fsum(c * math.lgamma(n + 1) for n, c in identity.lengths.items())
        self._lengths = sum_xlogx(Counter(identity.lengths.values()))
        self._structural_max = self._windows * identity.structural_information
        self._contextual_max = self._windows * identity.contextual_information

    def add(self, changes: Tallies) -> None:
        for name, view in self.views.items():
            seen = view.of(changes, self.alphabet)
            self.tables[name].add(seen)
            if name == "bags":
                self._count_repeats(seen, view.width)

    def position(self) -> tuple[float, float]:
        """(x, y) in the information space."""
        x, y = self._position(np.zeros(1), np.zeros(1))
        return float(x[0]), float(y[0])

    def gains(self, frames: Tallies, current: Int32s, candidates: Int32s) -> Floats:
        """(words, C): what each move would gain, in nats.

        For a likelihood this is the change in log-likelihood. For abstraction it is the fall in
        distance, times the identity's structural information in the whole corpus. It is measured
        from the word's own class or, for a word that waits, from its first candidate.
        """
        terms = {}
        for name in self.views.keys() & self._terms:
            view = self.views[name]
            seen = frames if name == "patterns" else view.of(frames, self.alphabet)
            terms[name], mu = moves.gains(
                self.tables[name], view, seen, current, candidates, self.alphabet
            )
            if name == "bags":
                terms["mu"] = mu
        own = (candidates == current[:, None]).argmax(axis=1, keepdims=True)
        change = {name: t - np.take_along_axis(t, own, axis=1) for name, t in terms.items()}
        likelihood: Floats = sum(sign * change[name] for name, sign in self._terms.items())  # type: ignore[assignment]
        if self.objective != "abstraction":
            return likelihood
        x, y = self._position(likelihood, -change["patterns"])
        x_now, y_now = self.position()
        closer: Floats = math.hypot(1 - x_now, y_now) - np.hypot(1 - x, y)
        return closer * (self._structural_max or self._windows)

    def _position(self, structural: Floats, contextual: Floats) -> tuple[Floats, Floats]:
        """(x, y) after the corpus's totals of the two kinds of information change by so much."""
        patterns, bags = self.tables["patterns"].sum_xlogx, self.tables["bags"].sum_xlogx
        log_mu = math.fsum(n * math.log(r) for r, n in enumerate(self._repeats.tolist()) if r)
        i_s = structural + (self._log_orders - log_mu + patterns - bags)
        i_c = contextual + (self._lengths - patterns)
        return (
            i_s / self._structural_max if self._structural_max else np.ones_like(i_s),
            i_c / self._contextual_max if self._contextual_max else np.zeros_like(i_c),
        )

    def _count_repeats(self, bags: Tallies, width: int) -> None:
        bits = self.alphabet.bits
        use = np.ones(len(bags.keys), np.int64)
        differences = bags.keys ^ (bags.keys >> bits)  # field i is 0 where fields i, i + 1 agree
        for at in range(width - 1):
            use = np.where((differences >> (bits * at)) & ((1 << bits) - 1), 1, use + 1)
            np.add.at(self._repeats, use, bags.counts)
