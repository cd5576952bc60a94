"""Logistic regression over windows of words, by AdaGrad (Duchi, Hazan and Singer, 2011)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from syntope_core.arrays import Float32s, Int32s, Int64s, UInt64s, offsets_of
from syntope_core.compiled import kernel
from syntope_core.tagging.scoring import (
    COLUMNS,
    OFFSETS,
    Features,
    FeatureWeights,
    Windows,
    WindowWeights,
)

ABSENT = 1000  # a key that stands in for a feature, and gets no weights
_LEAST_SHARE = 0.02  # a tag that is less likely for a neighbour is left out, which saves time
_LAST_RATE = 0.1  # of the first; the rate falls evenly


@dataclass(frozen=True)
class Schedule:
    """How long and how boldly to learn."""

    epochs: int
    rate: float
    damping: float  # the squared gradient that each weight starts with, which curbs rare features


@dataclass(frozen=True)
class Examples:
    """Tokens to learn from, in the order in which they are first shown."""

    tokens: Int64s  # places in some text
    targets: Float32s  # (tokens, tags) probabilities
    weights: Float32s | float = 1.0  # (tokens,)
    start: Float32s | float = 0.0  # (tokens, tags) scores that the regression adds to


class Input(NamedTuple):
    """Some of the regression's inputs. Examples share rows, as a word's tokens do its features."""

    values: Any  # sparse (rows, inputs)
    rows: Int64s  # (examples,)


def fit(
    inputs: Sequence[Input], examples: Examples, schedule: Schedule
) -> tuple[list[Float32s], Float32s]:
    """Each `Input`'s (inputs, tags) weights, and each example's probabilities before its turn."""
    n_examples, n_tags = examples.targets.shape
    values = sparse.block_diag([each.values for each in inputs], "csr", np.float32)
    first_rows, first_inputs = (
        offsets_of(np.array([each.values.shape[axis] for each in inputs])) for axis in (0, 1)
    )
    random = np.random.default_rng(0)
    later_turns = (random.permutation(n_examples) for _ in range(1, schedule.epochs))
    turns = np.concatenate([np.arange(n_examples), *later_turns])
    weights = np.zeros((values.shape[1], n_tags), np.float32)
    forecasts = np.empty((n_examples, n_tags), np.float32)
    _descend(
        values.indptr.astype(np.int64),
        values.indices.astype(np.int32),
        values.data,
        np.column_stack([each.rows for each in inputs]) + first_rows[:-1],
        np.full((n_examples, n_tags), examples.start, np.float32),
        np.ascontiguousarray(examples.targets, np.float32),
        np.full(n_examples, examples.weights, np.float32),
        turns,
        (schedule.rate * np.linspace(1, _LAST_RATE, len(turns))).astype(np.float32),
        np.full_like(weights, schedule.damping),
        weights,
        forecasts,
        np.empty(n_tags, np.float32),
    )
    return np.split(weights, first_inputs[1:-1]), forecasts


@kernel
def _descend(
    row_starts: Int64s,
    inputs: Int32s,
    values: Float32s,
    rows: Int64s,
    start: Float32s,
    targets: Float32s,
    example_weights: Float32s,
    turns: Int64s,
    rates: Float32s,
    squares: Float32s,
    weights: Float32s,
    forecasts: Float32s,
    errors: Float32s,
) -> None:
    """Take a step for each example of `turns`, changing `squares` and `weights` (inputs, tags).

    The first three arrays are a CSR matrix, in which an example has the (examples, parts) `rows`.
    `forecasts` (examples, tags) is filled in the first epoch, and `errors` (tags,) is scratch.
    """
    n_tags = np.uint64(len(errors))
    for turn, example in enumerate(turns):
        for tag in range(n_tags):
            errors[tag] = start[example, tag]
        for row in rows[example]:
            for cell in range(row_starts[row], row_starts[row + 1]):
                value, of_input = values[cell], weights[inputs[cell]]
                for tag in range(n_tags):
                    errors[tag] += value * of_input[tag]

        highest, total = errors[0], np.float32(0)
        for tag in range(n_tags):
            highest = max(highest, errors[tag])
        for tag in range(n_tags):
            errors[tag] = np.exp(max(errors[tag] - highest, np.float32(-30)))  # no subnormals
            total += errors[tag]
        for tag in range(n_tags):
            probability = errors[tag] / total
            if turn < len(forecasts):
                forecasts[example, tag] = probability
            errors[tag] = example_weights[example] * (probability - targets[example, tag])

        rate = rates[turn]
        for row in rows[example]:
            for cell in range(row_starts[row], row_starts[row + 1]):
                value, of_input, summed = values[cell], weights[inputs[cell]], squares[inputs[cell]]
                for tag in range(n_tags):
                    gradient = value * errors[tag]
                    summed[tag] += gradient * gradient
                    of_input[tag] -= rate * gradient / np.sqrt(summed[tag])


def fit_window(
    windows: Windows,
    own: Features,
    shares: Float32s,
    examples: Examples,
    schedule: Schedule,
    reads_own_shares: bool = False,
    public: UInt64s | None = None,
) -> tuple[WindowWeights, Float32s]:
    """As `fit`, for some tokens of a text.

    `own` has what the regression may see of an entry in the middle of a window, and `shares` the
    (tokens, tags) probabilities out of context for the whole text. With `public`, only the features
    with those keys get weights.
    """
    n_tags = shares.shape[1]
    likely = sparse.csr_array(np.pad(shares * (shares >= _LEAST_SHARE), ((0, 1), (0, 0))))
    keys, of_features, of_shares = [], [], []
    all_entries = windows.entries[:, examples.tokens]
    for offset, columns, entries in zip(OFFSETS, COLUMNS, all_entries, strict=True):
        features = Features.of_columns(windows.features[:, columns]) if offset else own
        distinct, values = _as_matrix(features, entries, len(windows.rows), public)
        keys.append(distinct)
        of_features.append(Input(values, entries))
        is_read = (entries != windows.boundary) & (offset != 0 or reads_own_shares)
        of_shares.append(Input(likely, np.where(is_read, examples.tokens + offset, len(shares))))
    weights, forecasts = fit(of_features + of_shares, examples, schedule)
    by_offset = tuple(map(FeatureWeights.of_rows, keys, weights))
    transitions = np.reshape(weights[len(OFFSETS) :], (len(OFFSETS), n_tags, n_tags))
    return WindowWeights(by_offset, transitions), forecasts


def _as_matrix(
    features: Features, used: Int64s, n_entries: int, public: UInt64s | None
) -> tuple[UInt64s, NDArray[Any]]:
    """The sorted keys that the used entries have, and their sparse (entries, keys) values."""
    is_kept = np.bincount(used, minlength=n_entries).astype(bool)[features.owners]
    is_kept &= features.keys != ABSENT
    if public is not None:
        is_kept &= np.isin(features.keys, public)
    keys, places = np.unique(features.keys[is_kept], return_inverse=True)
    cells = features.values[is_kept], (features.owners[is_kept], places)
    return keys, sparse.csr_array(cells, (n_entries, len(keys)))
