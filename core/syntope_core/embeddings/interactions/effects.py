"""How an edit changes a model's choice among some outputs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from syntope_core.arrays import Bools, Floats, Int64s
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.embeddings.interactions.plan import interval
from syntope_core.errors import InputError


class Effects(NamedTuple):
    """What an edit did in each trial. Each array is (…, trials)."""

    kl_divergence: Floats  # KL(original ‖ edited)
    changed: Floats  # 1 if another output is now the likeliest
    accuracy: Floats  # 1 if the likeliest output is right, and NaN if none is known to be


def renormalised(scores: Floats) -> Floats:
    """Log-probabilities among the outputs alone, which lie along the last axis."""
    shifted = scores - scores.max(-1, keepdims=True)
    result: Floats = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    return result


def effects(original: Floats, edited: Floats, is_right: Bools) -> Effects:
    """From the scores (trials, outputs) before, and (…, trials, outputs) after."""
    before, after = renormalised(original), renormalised(edited)
    likeliest = after.argmax(-1)
    accuracy = is_right[np.arange(len(is_right)), likeliest]
    return Effects(
        kl_divergence=(np.exp(before) * (before - after)).sum(-1).clip(0),
        changed=(likeliest != before.argmax(-1)).astype(np.float64),
        accuracy=np.where(is_right.any(1), accuracy, np.nan),
    )


def interval_of_mean(
    values: Floats, item_of_trial: Int64s, resamples: int, seed: int
) -> tuple[float, float] | None:
    """A bootstrap interval that resamples whole items. Trials that are NaN are left out."""
    is_known = ~np.isnan(values)
    _, items = np.unique(item_of_trial[is_known], return_inverse=True)
    sums, counts = np.bincount(items, values[is_known]), np.bincount(items)
    if len(counts) < 2 or not resamples:
        return None
    times = np.random.default_rng(seed).multinomial(
        len(counts), np.full(len(counts), 1 / len(counts)), resamples
    )
    low, high = interval(values[is_known].mean(), times @ sums / (times @ counts))
    return float(low), float(high)


def right_outputs(trials: Layout, outputs: Grid, correct: Mapping[str, str]) -> Bools:
    """(trials, outputs): which outputs are right.

    `correct` maps values of one input factor to values of one output factor. If it is empty, the
    right output has the input's value, in a factor whose values both sides share. Of several input
    factors that would do, one that is named like the output's is taken.
    """
    inputs = trials.grid
    pairs = [
        (i, j)
        for i, given in enumerate(map(set, inputs.levels))
        for j, offered in enumerate(map(set, outputs.levels))
        if ({*correct} <= given and {*correct.values()} <= offered if correct else given == offered)
    ]
    pairs = [(i, j) for i, j in pairs if inputs.factors[i] == outputs.factors[j]] or pairs
    if correct and len(pairs) != 1:
        raise InputError(
            f"--correct needs exactly one input factor with the values {', '.join(correct)}, and "
            f"one output factor with {', '.join(correct.values())}"
        )
    if len(pairs) != 1:
        return np.zeros((trials.rows, outputs.size), bool)
    [axes] = pairs
    correct = correct or {value: value for value in inputs.levels[axes[0]]}
    wanted = np.array([correct.get(value) for value in inputs.levels[axes[0]]], object)
    given = np.array(outputs.levels[axes[1]], object)
    input_values = np.unravel_index(trials.positions(), inputs.shape)[axes[0]]
    output_values = np.unravel_index(np.arange(outputs.size), outputs.shape)[axes[1]]
    is_right: Bools = wanted[input_values, None] == given[output_values]
    return is_right
