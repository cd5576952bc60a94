"""Predicting held-out cells from the others, and judging the predictions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from syntope_core.arrays import Floats, Int64s, squared
from syntope_core.embeddings.cells.statistics import CellStatistics
from syntope_core.embeddings.interactions.folds import Holdout
from syntope_core.embeddings.interactions.plan import CONFIDENCE, ROUNDING
from syntope_core.embeddings.interactions.ragged import noise
from syntope_core.embeddings.interactions.ragged.least_squares import Groups, coordinates, summed

_TAIL = (1 - CONFIDENCE) / 2


class Errors(NamedTuple):
    """Squared distances of each predicted cell."""

    of_prediction: Floats
    of_baseline: Floats  # which knows only the item's offset and the nuisance components
    of_noise: Floats  # that the replicates' noise alone would give a perfect prediction


class Estimate(NamedTuple):
    """A measure of the held-out cells, and the same without each value of a sampled factor."""

    value: float
    without_each: list[Floats]  # for each of `Holdout.clusters`
    freedom: float  # that their variance is measured with

    def less(self, other: "Estimate") -> "Estimate":
        pairs = zip(self.without_each, other.without_each, strict=True)
        differences = [own - theirs for own, theirs in pairs]
        return Estimate(self.value - other.value, differences, self.freedom)

    def margin(self) -> float:
        """Half the width of its interval, by the jackknife and Student's t. It may be NaN.

        The factors' variances add up. That counts a cell's own error in each, which is safe.
        """
        variance = sum((len(each) - 1) * each.var() for each in self.without_each)
        return float(special.stdtrit(self.freedom, 1 - _TAIL) * variance**0.5)


def predict(cells: CellStatistics, holdout: Holdout) -> tuple[Errors, Floats]:
    """The errors of all predictions, and those predictions (·, d) that are to be ranked.

    A held-out item's prediction is the other items' components, plus its own offset from them in
    its other cells. Those in the cell's own group are left out of that.
    """
    shared = [(), *holdout.terms]
    nuisance = [term for term in shared if {*term} <= {*holdout.cells.nuisance}]
    variances = noise.measured(holdout.cells, cells.scatter).of_means
    ends = np.cumsum([len(fold.predicted) for fold in holdout.folds])
    errors, predictions = [], []
    for (fitted, held), is_ranked in zip(
        holdout.folds, np.split(holdout.is_ranked, ends[:-1]), strict=True
    ):
        fit, codes = holdout.least_squares(fitted), cells.codes[held]
        squares, ranked = np.zeros((3, len(held))), []
        squares[2] = variances[held]
        if holdout.unit is not None:
            over_others, weights = _over_others(holdout, held), holdout.weights[held, None]
            total = over_others(weights)
            squares[2] += (over_others(weights**2 * variances[held, None]) / total**2)[:, 0]
        for _, block in coordinates(cells.means):
            parts, own = fit.components(block[fitted]), block[held]
            predicted, baseline = (summed(parts, each, codes) for each in (shared, nuisance))
            if holdout.unit is None:
                baseline += (own - baseline).mean(0)
            else:
                predicted += over_others(weights * (own - predicted)) / total
                baseline += over_others(weights * (own - baseline)) / total
            squares[:2] += squared(own - predicted), squared(own - baseline)
            ranked.append(predicted[is_ranked])
        errors.append(squares)
        predictions.append(np.hstack(ranked))
    return Errors(*np.hstack(errors)), np.vstack(predictions)


def _over_others(holdout: Holdout, held: Int64s) -> Callable[[Floats], Floats]:
    """For each of some cells, the sum of any rows over its item's cells outside its group."""
    labels = np.stack([holdout.cells.codes[held, holdout.unit], holdout.group[held]], 1)
    items, twins = (Groups.by((axis,), labels, labels.max(0) + 1) for axis in range(2))
    of_items, of_twins = (each.summing(np.ones(len(held))) for each in (items, twins))
    return lambda rows: (of_items @ rows)[items.of_cell] - (of_twins @ rows)[twins.of_cell]


class Scores(NamedTuple):
    """How well one layer's held-out cells were predicted."""

    r2: Estimate
    top1: Estimate
    median_rank: float
    ceiling: float | None  # the R² that noise leaves possible, if there is any

    @classmethod
    def of(cls, errors: Errors, ranks: Int64s, holdout: Holdout) -> "Scores":
        baseline, clusters = errors.of_baseline, holdout.clusters
        ceiling = max(_ratio(baseline - errors.of_noise, baseline, clusters).value, 0)
        return cls(
            _ratio(baseline - errors.of_prediction, baseline, clusters),
            _ratio(1.0 * (ranks == 1), np.ones(len(ranks)), clusters[:, holdout.is_ranked]),
            float(np.median(ranks)),
            ceiling if errors.of_noise.any() else None,
        )

    def columns(self, control: "Scores | None" = None) -> dict[str, float | None]:
        """Columns of `additivity`: the scores, any control's, and their paired differences."""
        # Units that all agree have no variance, which is no proof that any other would agree.
        sure = _TAIL ** (1 / len(self.top1.without_each[0]))
        found = _with_interval("holdout_r2", self.r2, -np.inf, 1)
        found |= _with_interval("holdout_top1", self.top1, 0, 1)
        found["holdout_top1_low"] = min(found["holdout_top1_low"], sure)
        found["holdout_top1_high"] = max(found["holdout_top1_high"], 1 - sure)
        found["holdout_median_rank"] = self.median_rank
        if self.ceiling is not None:
            found["holdout_ceiling"] = self.ceiling
        if control:
            found |= _with_interval(
                "holdout_r2_difference", self.r2.less(control.r2), -np.inf, np.inf
            )
            found |= _with_interval("holdout_top1_difference", self.top1.less(control.top1), -1, 1)
        given = {name: value if np.isfinite(value) else None for name, value in found.items()}
        beside = control.columns() if control else {}
        return given | {f"control_{name}": value for name, value in beside.items()}


def _ratio(above: Floats, below: Floats, clusters: Int64s) -> Estimate:
    """The ratio of two sums over the cells, which is NaN if there is nothing to divide by."""

    def without(some_above: ArrayLike, some_below: ArrayLike) -> Floats:
        rest = below.sum() - some_below
        return np.asarray(above.sum() - some_above) / np.where(
            rest > ROUNDING * below.sum(), rest, np.nan
        )

    numbered = [np.unique(of_cell, return_inverse=True)[1] for of_cell in clusters]
    without_each = [without(np.bincount(n, above), np.bincount(n, below)) for n in numbered]
    return Estimate(float(without(0, 0)), without_each, min(map(_freedom, numbered)))


def _freedom(clusters: Int64s) -> float:
    """Satterthwaite's degrees of freedom, if a cluster's cells err alike.

    By Zipf's law a few words have most of the pairs, and then those few measure the variance.
    """
    squares = np.bincount(clusters) ** 2.0
    return float(min(squares.sum() ** 2 / (squares @ squares), len(squares) - 1))


def _with_interval(name: str, estimate: Estimate, least: float, most: float) -> dict[str, float]:
    low, high = np.clip(estimate.value + np.array([-1, 1]) * estimate.margin(), least, most)
    return {name: estimate.value, f"{name}_low": float(low), f"{name}_high": float(high)}
