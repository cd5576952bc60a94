"""What a token's neighbours say of its features.

The corpus's sample shows which neighbours agree, and which govern a value as a preposition does a
case, even if only words are labelled. Tagged sentences then teach a logistic regression, with each
token's own label left out of its word's evidence.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from syntope_core.arrays import Bools, Float32s, Int64s
from syntope_core.tagging.labels import places_in
from syntope_core.tagging.learning.vectors import one_hot
from syntope_core.tagging.morphology.evidence import Evidence, TaggedText
from syntope_core.tagging.morphology.features import (
    OWN_TAG,
    SURE,
    SURROUNDINGS,
    Bundles,
    Contexts,
    Entries,
    Weights,
    contexts_of,
    scores_of,
)
from syntope_core.tagging.morphology.guesses import numbered
from syntope_core.tagging.scoring import softmax
from syntope_core.tagging.spelling import find, scramble

_EPOCHS, _BATCH, _RATE = 4, 128, 0.1
_MOST_TOKENS = 100_000
# These are below 1, since a word's vector has already weighed its usual neighbours.
_AGREEMENT, _GOVERNMENT = 0.5, 0.35
_PRIOR_COUNT = 4.0  # the sample has a say only where it has well over so many tokens
_LEAST_COUNT = 10


def learn_context(
    evidence: Evidence, bundles: Bundles, entries: Entries, tokens: Float32s
) -> tuple[Weights, Weights]:
    """The weights of context and of agreement.

    `entries` has each use's bundles, with `shares` that are counts of tokens. `tokens` is how many
    of those are labelled. A word or an ending whose key is 0 gets a new key at each token, and
    so no weight.
    """

    def of_tokens(text: TaggedText, own: Bools | bool) -> Entries:
        """An entry for each token, without its `own` label."""
        use = text.tokens["use"].to_numpy()
        counts = entries.shares[use] - own
        once = scramble(np.arange(len(use)) + len(text.tokens) * 2**32)
        words, endings = (
            np.where(it[use], it[use], once) for it in (entries.words, entries.endings)
        )
        keys = entries.tags[use], words, endings
        return Entries(*keys, entries.bundles[use], counts / counts.sum(axis=1, keepdims=True))

    def contexts(text: TaggedText, of_text: Entries, wanted: Bools) -> Contexts:
        return contexts_of(of_text, np.arange(len(wanted)), text.lengths, wanted, bundles.matrix)

    sample, labelled = evidence.sample, evidence.labelled
    in_sample = contexts(sample, of_tokens(sample, False), np.ones(len(sample.tokens), bool))
    start = _government(in_sample, bundles), _agreement(in_sample, bundles)

    given = evidence.answers.drop_nulls(["features", "token"])
    use, answers = labelled.tokens["use"].to_numpy(), np.full(len(labelled.tokens), -1)
    answers[given["token"].to_numpy()] = places_in(pl.Series(bundles.texts), given["features"])
    is_right = (entries.bundles[use] == answers[:, None]) & (tokens[use] > 0)
    hidden = of_tokens(labelled, is_right)
    is_open = is_right.any(axis=1) & ((hidden.shares * is_right).sum(axis=1) < SURE)
    return _regression(contexts(labelled, hidden, is_open), is_right[is_open], *start, bundles)


def _government(sample: Contexts, bundles: Bundles) -> Weights:
    """For each of the common surroundings, the log odds ratio of each value there."""
    keys, counts = np.unique(sample.keys[:, SURROUNDINGS], return_counts=True)
    keys, own = keys[counts >= _LEAST_COUNT], sample.values[:-1]
    tags = numbered(sample.keys[:, OWN_TAG])
    usual = (one_hot(tags, tags.max() + 1).T @ own / np.bincount(tags)[:, None])[tags]
    first, *others = (one_hot(find(keys, sample.keys[:, it]), len(keys) + 1) for it in SURROUNDINGS)
    members = sum(others, first).T
    by_chance = members @ usual
    weights = _log_odds_ratio(members @ own, by_chance, by_chance @ bundles.names @ bundles.names.T)
    weights[-1] = 0
    return Weights(keys, (_GOVERNMENT * weights).astype(np.float16))


def _log_odds_ratio(found: Float32s, by_chance: Float32s, total: Float32s) -> Float32s:
    ours, theirs = (
        np.log((count + _PRIOR_COUNT) / (np.maximum(total - count, 0) + _PRIOR_COUNT))
        for count in (found, by_chance)
    )
    return ours - theirs


def _agreement(sample: Contexts, bundles: Bundles) -> Weights:
    """For each pair of tags and each name, the log odds ratio that the two share its value."""
    keys, pairs = np.unique(sample.pairs, return_inverse=True)
    names, own = bundles.names, sample.values[:-1]
    weights = np.zeros((len(keys) + 1, names.shape[1]), np.float32)
    for pair, neighbours in zip(
        pairs.reshape(sample.pairs.shape).T, sample.neighbours.T, strict=True
    ):
        members, other = one_hot(pair, len(weights)).T, sample.values[neighbours]
        has_own, has_other = own @ names, other @ names
        both, same = members @ (has_own * has_other), members @ (own * other) @ names
        left, right = (
            members @ (own * (has_other @ names.T)),
            members @ (other * (has_own @ names.T)),
        )
        by_chance = (left * right) @ names / (both + 1e-6)
        weights += _log_odds_ratio(same, by_chance, both)
    return Weights(keys, (_AGREEMENT * weights).astype(np.float16))


def _regression(
    contexts: Contexts, is_right: Bools, government: Weights, start: Weights, bundles: Bundles
) -> tuple[Weights, Weights]:
    """By AdaGrad, as the tags' regression. A key that occurs once gets no weight."""
    random = np.random.default_rng(0)
    drawn = random.permutation(len(is_right))[:_MOST_TOKENS]
    keys, counts = np.unique(contexts.keys[drawn], return_counts=True)
    keys = np.union1d(keys[counts > 1], government.keys)
    places, pairs = find(keys, contexts.keys), find(start.keys, contexts.pairs)
    weights = np.pad(government.rows[find(government.keys, keys)], ((0, 1), (0, 0))).astype("f4")
    agreement = start.rows.astype(np.float32)
    squares, agreement_squares = np.ones_like(weights), np.ones_like(agreement)
    squares[-1] = agreement_squares[-1] = np.inf

    for epoch in range(_EPOCHS if len(drawn) else 0):
        rate = _RATE * (1 - epoch / (_EPOCHS + 1))
        for some in np.array_split(random.permutation(drawn), len(drawn) // _BATCH + 1):
            by_value = agreement[pairs[some]][:, :, bundles.name_of_value]
            scores = scores_of(contexts, some, weights[places[some]], by_value, bundles.matrix)
            errors = (softmax(scores) - is_right[some])[:, None] @ bundles.matrix[
                contexts.bundles[some]
            ]
            _step(weights, squares, places[some], errors[:, 0], rate)
            by_name = (errors * contexts.values[contexts.neighbours[some]]) @ bundles.names
            by_name = by_name.reshape(-1, by_name.shape[2])
            _step(agreement, agreement_squares, pairs[some].reshape(-1, 1), by_name, 2 * rate)
    weights[np.abs(weights) < 0.01] = 0  # most of them, and the file is the smaller for it
    return Weights(keys, weights.astype(np.float16)), replace(
        start, rows=agreement.astype(np.float16)
    )


def _step(
    weights: Float32s, squares: Float32s, rows: Int64s, errors: Float32s, rate: float
) -> None:
    """Move the weights of (examples, keys) rows against the examples' errors."""
    active, columns = np.unique(rows.ravel(), return_inverse=True)
    starts = np.arange(len(rows) + 1) * rows.shape[1]
    gradient = sparse.csr_array((np.ones(len(columns), np.float32), columns, starts)).T @ errors
    squares[active] += gradient**2
    weights[active] -= rate * gradient / np.sqrt(squares[active])
