"""How an edit changes a model's choice among some outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from syntope_core.arrays import Bools, Floats, Int64s
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.embeddings.interactions.plan import interval, student_factor
from syntope_core.errors import InputError

# The effects that get an interval, each with the range that it cannot leave.
_RANGES = {"kl_divergence": (0, np.inf), "accuracy": (0, 1), "log_odds_change": (-np.inf, np.inf)}


class Effects(NamedTuple):
    """What an edit did in each trial. Each array is (…, trials)."""

    kl_divergence: Floats  # KL(original ‖ edited)
    changed: Floats  # 1 if another output is now the likeliest
    accuracy: Floats  # 1 if the likeliest output is right, and NaN if none is known to be
    log_odds_change: Floats  # of the right outputs against the others; likewise


def renormalised(scores: Floats) -> Floats:
    """Log-probabilities among the outputs alone, which lie along the last axis."""
    shifted = scores - scores.max(-1, keepdims=True)
    result: Floats = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    return result


def effects(original: Floats, edited: Floats, is_right: Bools) -> Effects:
    """From the scores (trials, outputs) before, and (…, trials, outputs) after."""
    before, after = renormalised(original), renormalised(edited)
    is_likeliest = after == after.max(-1, keepdims=True)  # outputs with one text tie
    accuracy = (is_likeliest & is_right).sum(-1) / is_likeliest.sum(-1)
    return Effects(
        kl_divergence=(np.exp(before) * (before - after)).sum(-1).clip(0),
        changed=(after.argmax(-1) != before.argmax(-1)).astype(np.float64),
        accuracy=np.where(is_right.any(1), accuracy, np.nan),
        log_odds_change=_log_odds(after, is_right) - _log_odds(before, is_right),
    )


def _log_odds(scores: Floats, is_right: Bools) -> Floats:
    right, wrong = (
        np.logaddexp.reduce(np.where(own, scores, -np.inf), -1) for own in (is_right, ~is_right)
    )
    return np.where(is_right.any(1) & ~is_right.all(1), right - wrong, np.nan)


def interval_of_mean(
    values: Floats, item_of_trial: Int64s, resamples: int, seed: int
) -> tuple[float, float] | None:
    """A bootstrap interval that resamples whole items, widened by Student's t.

    Trials that are NaN are left out.
    """
    is_known = ~np.isnan(values)
    _, items = np.unique(item_of_trial[is_known], return_inverse=True)
    sums, counts = np.bincount(items, values[is_known]), np.bincount(items)
    if len(counts) < 2 or not resamples:
        return None
    times = np.random.default_rng(seed).multinomial(
        len(counts), np.full(len(counts), 1 / len(counts)), resamples
    )
    mean = values[is_known].mean()
    errors = times @ sums / (times @ counts) - mean
    errors *= (len(counts) / (len(counts) - 1)) ** 0.5  # a bootstrap's variance is that much low
    low, high = interval(mean, mean + student_factor(len(counts) - 1) * errors)
    return float(low), float(high)


@dataclass(frozen=True)
class TrialGroups:
    """Trials in groups that are numbered from 0, such as an experiment's conditions."""

    group_of_trial: Int64s
    item_of_trial: Int64s | None  # without items, there are no intervals
    resamples: int
    seed: int

    def summary(self, original: Floats, edited: Floats, is_right: Bools) -> dict[str, Floats]:
        """Each group's mean effects and their intervals, or NaN where one is not known.

        `edited` has the scores under the true edit, and then under each random one.
        """
        columns = {"accuracy_before": self._means(effects(original, original, is_right).accuracy)}
        for name, values in effects(original, edited, is_right)._asdict().items():
            columns[name] = self._means(values[0])
            columns[f"random_{name}"] = self._means(values[1:].mean(axis=0))
            if name in _RANGES and self.item_of_trial is not None and self.resamples:
                bounds = self._intervals(values[0], self.item_of_trial).clip(*_RANGES[name])
                columns[f"{name}_low"], columns[f"{name}_high"] = bounds.T
        return columns

    def _means(self, values: Floats) -> Floats:
        sums = np.bincount(self.group_of_trial, np.nan_to_num(values))
        counts = np.bincount(self.group_of_trial, ~np.isnan(values))
        return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)

    def _intervals(self, values: Floats, item_of_trial: Int64s) -> Floats:
        """(groups, 2): the bounds of each group's mean."""
        in_order = np.argsort(self.group_of_trial, kind="stable")
        groups = np.split(in_order, np.cumsum(np.bincount(self.group_of_trial))[:-1])
        bounds = (
            interval_of_mean(values[own], item_of_trial[own], self.resamples, self.seed)
            for own in groups
        )
        return np.array([each or (np.nan, np.nan) for each in bounds])


class AnswerKey(NamedTuple):
    """Which value of an output factor is right after each value of an input factor."""

    input_axis: int
    output_axis: int
    right_value: Mapping[str, str]

    def right_outputs(self, trials: Layout, outputs: Grid) -> Bools:
        """(trials, outputs): which outputs are right."""
        levels = trials.grid.levels[self.input_axis]
        wanted = np.array([self.right_value.get(value) for value in levels], object)
        offered = np.array(outputs.levels[self.output_axis], object)
        of_trial = np.unravel_index(trials.positions(), trials.grid.shape)[self.input_axis]
        of_output = np.unravel_index(np.arange(outputs.size), outputs.shape)[self.output_axis]
        is_right: Bools = wanted[of_trial, None] == offered[of_output]
        return is_right


def answer_key(inputs: Grid, outputs: Grid, correct: Mapping[str, str]) -> AnswerKey | None:
    """The key that maps these input values, each perhaps written FACTOR:VALUE, to output values.

    With none, the right output has the input's own value, in a factor whose values both sides
    share. Of several pairs of factors that would do, one with a common name is taken.
    """
    keys = []
    for i, j in np.ndindex(len(inputs.factors), len(outputs.factors)):
        given, offered = {*inputs.levels[i]}, {*outputs.levels[j]}
        pairs = {value.removeprefix(f"{inputs.factors[i]}:"): y for value, y in correct.items()}
        if not correct and given == offered:
            keys.append(AnswerKey(i, j, {value: value for value in given}))
        elif correct and {*pairs} <= given and {*pairs.values()} <= offered:
            keys.append(AnswerKey(i, j, pairs))
    named_alike = [
        k for k in keys if inputs.factors[k.input_axis] == outputs.factors[k.output_axis]
    ]
    keys = named_alike or keys
    if correct and len(keys) != 1:
        advice = "; name the input factor, as in subject:sg=is" if keys else ""
        raise InputError(
            f"--correct needs exactly one input factor with the values {', '.join(correct)}, and "
            f"one output factor with {', '.join(correct.values())}{advice}"
        )
    return keys[0] if len(keys) == 1 else None
