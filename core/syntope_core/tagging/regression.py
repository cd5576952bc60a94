"""Logistic regression over windows of words, by AdaGrad (Duchi, Hazan and Singer, 2011)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from syntope_core.arrays import Float32s, Int64s, UInt64s, offsets_of, ranges_of
from syntope_core.tagging.scoring import COLUMNS, OFFSETS, FeatureWeights, WindowWeights, softmax


@dataclass(frozen=True)
class Examples:
    """Tokens to learn from, in the order in which they are first shown."""

    entries: Int64s  # (offsets, tokens) as in `Windows`
    own_features: UInt64s  # (entries, columns) as they are seen in the middle of a window
    features: UInt64s  # (entries, columns) as they are seen elsewhere
    own_shares: Float32s  # (tokens, tags) the middle word's probabilities out of context
    shares: Float32s  # (entries, tags) the neighbours'
    start: Float32s  # (tokens, tags) scores that the regression adds to
    targets: Float32s  # (tokens, tags) probabilities


@dataclass(frozen=True)
class Schedule:
    """How long and how boldly to learn."""

    epochs: int
    batch: int
    rate: float
    damping: float  # the squared gradient that each weight starts with, which curbs rare features


def fit_window(
    examples: Examples, schedule: Schedule, held_at_zero: UInt64s | None = None
) -> tuple[WindowWeights, Float32s]:
    """The weights, and the (tokens, tags) probabilities that tokens got before their first turn.

    `held_at_zero` has the keys of features that are to learn nothing.
    """
    n_tokens, n_tags = examples.targets.shape
    keys, ids = _number_features(examples)
    weights = np.zeros((sum(map(len, keys)), n_tags), np.float32)
    transitions = np.zeros((len(OFFSETS) * n_tags, n_tags), np.float32)
    squares = np.full_like(weights, schedule.damping)
    if held_at_zero is not None:
        squares[np.isin(np.concatenate(keys), held_at_zero)] = np.inf
    transition_squares = np.full_like(transitions, schedule.damping)
    forecasts = np.empty_like(examples.targets)

    random = np.random.default_rng(0)
    for epoch in range(schedule.epochs):
        order = random.permutation(n_tokens) if epoch else np.arange(n_tokens)
        rate = schedule.rate * (1 - epoch / (schedule.epochs + 1))
        for run in ranges_of(n_tokens, schedule.batch):
            tokens = order[run.start : run.stop]
            active, columns = np.unique(ids[tokens].ravel(), return_inverse=True)
            starts = np.arange(len(tokens) + 1) * ids.shape[1]
            ones = np.ones(len(columns), np.float32)
            present = sparse.csr_array((ones, columns, starts), (len(tokens), len(active)))
            neighbours = examples.shares[examples.entries[1:, tokens]]
            shares = np.hstack([examples.own_shares[tokens], *neighbours])

            current = weights[active]
            predicted = softmax(examples.start[tokens] + present @ current + shares @ transitions)
            if epoch == 0:
                forecasts[tokens] = predicted
            errors = predicted - examples.targets[tokens]

            gradient = present.T @ errors
            squares[active] = squared = squares[active] + gradient**2
            weights[active] = current - rate * gradient / np.sqrt(squared)
            gradient = shares.T @ errors
            transition_squares += gradient**2
            transitions -= rate * gradient / np.sqrt(transition_squares)

    parts = np.split(weights, np.cumsum([len(part) for part in keys])[:-1])
    by_offset = tuple(map(feature_weights, keys, parts))
    return WindowWeights(by_offset, transitions.reshape(len(OFFSETS), n_tags, n_tags)), forecasts


def feature_weights(keys: UInt64s, weights: Float32s) -> FeatureWeights:
    """From sorted keys and a row of weights for each."""
    return FeatureWeights(keys, np.pad(weights, ((0, 1), (0, 0))).astype(np.float16))


def add_windows(first: WindowWeights, second: WindowWeights) -> WindowWeights:
    """Weights whose scores are the sum of the two's."""
    by_offset = []
    for one, other in zip(first.by_offset, second.by_offset, strict=True):
        keys = np.union1d(one.keys, other.keys)
        by_offset.append(
            feature_weights(keys, one.score(keys[:, None]) + other.score(keys[:, None]))
        )
    return WindowWeights(tuple(by_offset), first.transitions + second.transitions)


def _number_features(examples: Examples) -> tuple[list[UInt64s], Int64s]:
    """The sorted keys that occur at each offset, and (tokens, features) places among them all."""
    keys, places = [], []
    for offset, columns, entries in zip(OFFSETS, COLUMNS, examples.entries, strict=True):
        features = examples.features if offset else examples.own_features
        used, entry_of_token = np.unique(entries, return_inverse=True)
        found = features[used][:, columns]
        distinct, place = np.unique(found, return_inverse=True)
        keys.append(distinct)
        places.append(place.reshape(found.shape)[entry_of_token])
    starts = offsets_of(np.array([len(part) for part in keys]))[:-1]
    return keys, np.hstack([place + start for place, start in zip(places, starts, strict=True)])
