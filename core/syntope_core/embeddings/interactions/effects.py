"""How an edit changes a model's choice among some outputs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from syntope_core.arrays import Bools, Floats, Int64s
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.embeddings.interactions.plan import interval, student_factor
from syntope_core.errors import InputError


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
