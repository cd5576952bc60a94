"""A conditional logit (McFadden, 1974) among each use's candidates, whether lemmas or bundles.

Its clues leave a use's own label out, so the labelled uses show what each clue is worth. Later
rounds add the same clues from all the corpus's words, as the round before analysed them.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import minimize

from syntope_core.arrays import Bools, Floats, Int64s, UInt64s
from syntope_core.tagging.morphology.guesses import numbered
from syntope_core.tagging.spelling import letters_of

Clues = dict[str, NDArray[Any]]  # each has a number for every candidate

_LOOSE_RIDGE = 10.0
LEAST_SHARE = 1e-3
_BACK_OFF = 2.0  # an affix's shares are drawn to those of the shorter affix, as if by so many words


@dataclass(frozen=True)
class Prior:
    """What the clues are worth before any label is seen."""

    # In the first round and in later ones; a counted clue also has a weight for the corpus's count.
    worth: Mapping[str, tuple[float, ...]]
    ridge: float  # holds the weights there, since a few labelled words are no fair sample
    later_rounds: int
    varying: tuple[str, ...] = ()  # clues that are held loosely, since languages differ in them


@dataclass(frozen=True)
class Candidates:
    """In the order of their uses. Every use has one at least."""

    use: Int64s
    given: Floats  # the share of its use's labels that each has
    is_offered: Bools  # False if only its own label brought it up


def rank(
    candidates: Candidates,
    clues: Clues,
    count: Callable[[Floats], Clues],
    prior: Prior,
) -> Floats:
    """Each candidate's probability, apart from its use's own labels.

    `count` gives the clues that rest on the answers of other uses.
    """
    use, given = candidates.use, candidates.given
    is_labelled = (np.bincount(use, given) > 0)[use]
    offered = np.bincount(use, given * candidates.is_offered)[use]
    rows = np.flatnonzero(candidates.is_offered & (offered > 0))

    def opinions(*weighed: tuple[Clues, int]) -> Floats:
        """Each set of clues comes with the place of its weights in their `worth`."""
        usual = np.array([prior.worth[name][place] for some, place in weighed for name in some])
        is_loose = [name in prior.varying for some, _ in weighed for name in some]
        ridge = np.where(is_loose, _LOOSE_RIDGE, prior.ridge)
        matrix = np.stack([it for some, _ in weighed for it in some.values()], 1, dtype=np.float32)
        weights = fit(matrix[rows], use[rows], given[rows] / offered[rows], usual, ridge)
        return shares_in(use, matrix @ weights.astype(np.float32) - 5 * ~candidates.is_offered)

    clues = clues | count(given)
    shares = opinions((clues, 0))
    for _ in range(prior.later_rounds):
        shares = opinions((clues, 1), (count(np.where(is_labelled, given, shares)), 2))
    return shares


def shares_in(use: Int64s, scores: Floats) -> Floats:
    """The softmax within each use."""
    starts = np.flatnonzero(np.diff(use, prepend=-1))
    sizes = np.diff(starts, append=len(use))
    powers = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(sizes))
    return powers / np.add.reduceat(powers, starts).repeat(sizes)


def fit(clues: NDArray[Any], use: Int64s, targets: Floats, prior: Floats, ridge: Floats) -> Floats:
    """The weights of (candidates, clues) that make the targets likeliest, by Newton's method."""
    if not len(use):
        return prior
    clues, starts = clues.astype(float), np.flatnonzero(np.diff(use, prepend=-1))

    def loss(weights: Floats) -> tuple[float, Floats]:
        shares, away = shares_in(use, clues @ weights), weights - prior
        value = ridge / 2 * away @ away - targets @ np.log(shares + 1e-300)
        return float(value), clues.T @ (shares - targets) + ridge * away

    def hessian(weights: Floats) -> Floats:
        weighted = clues * shares_in(use, clues @ weights)[:, None]
        means = np.add.reduceat(weighted, starts)
        return weighted.T @ clues - means.T @ means + np.diag(ridge)

    options = {"gtol": 0.1}
    return minimize(loss, prior, jac=True, hess=hessian, method="trust-exact", options=options).x


def numbers_of(rows: pl.DataFrame) -> Int64s:
    """Numbers that are equal where the rows are."""
    return numbered(rows.hash_rows().to_numpy())


def of_others(groups: Int64s, weights: NDArray[Any]) -> Floats:
    """For each row, the weight of the other rows in its group."""
    return np.maximum(np.bincount(groups, weights)[groups] - weights, 0)


def affix_groups(words: pl.Series, tags: UInt64s, longest: int, at_front: bool = False) -> Int64s:
    """(words, longest + 1) a number for each word's tag with its last 0, 1, ... letters."""
    letters = letters_of(words)
    affixes = letters.prefixes(longest) if at_front else letters.suffixes(longest)
    return numbered(np.pad(affixes, ((0, 0), (1, 0))) + tags[:, None])


class Tally:
    """How often the other words with a use's affixes have each of its candidates' answers."""

    def __init__(
        self, groups: Int64s, use: Int64s, answers: Int64s, lengths: Iterable[int | Int64s]
    ) -> None:
        """`groups` is from `affix_groups`. `lengths` rise, and may differ among the candidates."""
        n_answers = answers.max(initial=0) + 1
        self._groups, self._use = groups, use
        self._own = numbered(use * n_answers + answers)
        self._affixes = [groups[use, np.minimum(n, groups.shape[1] - 1)] for n in lengths]
        self._pairs = [numbered(affix * n_answers + answers) for affix in self._affixes]

    def log_shares(self, weights: Floats, start: NDArray[Any] | float = 0.0) -> Floats:
        """From the candidates' weights, where a longer affix backs off to the shorter ones."""
        of_use = np.bincount(self._use, weights, len(self._groups))
        totals = np.bincount(self._groups.ravel(), of_use.repeat(self._groups.shape[1]))
        own, all_own = np.bincount(self._own, weights)[self._own], of_use[self._use]
        shares = start
        for affix, pairs in zip(self._affixes, self._pairs, strict=True):
            same = np.maximum(np.bincount(pairs, weights)[pairs] - own, 0)
            shares = (same + _BACK_OFF * shares) / (totals[affix] - all_own + _BACK_OFF)
        return np.log(shares + LEAST_SHARE)
