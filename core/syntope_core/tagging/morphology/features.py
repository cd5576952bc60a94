"""A token's features: its word's likeliest bundles, among which its neighbours decide.

A value is a name with its value, such as Case=Gen, and a bundle is all of a token's values.
Context gives a score to each value, so what it has learnt holds in every bundle. No sum goes
through BLAS, so a token's features do not depend on its batch.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Float32s, Int32s, Int64s, UInt64s, offsets_of, ranges_of
from syntope_core.tagging.morphology.guesses import Guesses, Uses
from syntope_core.tagging.spelling import find, scramble

AGREEING = (-1, 1, -2, 2, -3)  # the neighbours that a token may agree with
OWN_TAG, SURROUNDINGS = 0, (1, 2, 3)  # some columns of `Contexts.keys`
SURE = 0.997  # context is not asked about a word whose likeliest bundle has this share
_REACH = 4
_TOKENS_AT_ONCE = 512  # their weights stay in the processor's cache


@dataclass(frozen=True)
class Bundles:
    """Bundles as they are written in CoNLL-U. The first is "", which has no values."""

    texts: list[str]

    @cached_property
    def values(self) -> list[str]:
        return sorted({value for text in self.texts if text for value in text.split("|")})

    @cached_property
    def matrix(self) -> Float32s:
        """(bundles, values) with a 1 where a bundle has a value."""
        places = {value: place for place, value in enumerate(self.values)}
        matrix = np.zeros((len(self.texts), len(places)), np.float32)
        for row, text in zip(matrix[1:], self.texts[1:], strict=True):
            row[[places[value] for value in text.split("|")]] = 1
        return matrix

    @cached_property
    def name_of_value(self) -> Int64s:
        return np.unique([value.partition("=")[0] for value in self.values], return_inverse=True)[1]

    @cached_property
    def names(self) -> Float32s:
        """(values, names) with a 1 at each value's name."""
        return np.eye(self.name_of_value.max() + 1, dtype=np.float32)[self.name_of_value]


@dataclass(frozen=True)
class Entries:
    """Words as they are out of context. Several tokens may share an entry."""

    tags: UInt64s
    words: UInt64s  # with the tag
    endings: UInt64s  # likewise
    bundles: Int32s  # (entries, width)
    shares: Float32s  # (entries, width)


@dataclass(frozen=True)
class Contexts:
    """Some tokens, with all that is read of their sentences."""

    bundles: Int32s  # (tokens, width)
    logits: Float32s  # (tokens, width) out of context
    keys: UInt64s  # (tokens, columns)
    pairs: UInt64s  # (tokens, AGREEING) keys of the two tags and their distance
    neighbours: Int64s  # (tokens, AGREEING) places in `values`
    values: Float32s  # (entries + 1, values) shares out of context; the last is the boundary


def contexts_of(
    entries: Entries, of_token: Int64s, lengths: Int64s, wanted: Bools, matrix: Float32s
) -> Contexts:
    """For the `wanted` tokens. Tagger files hold the keys that are made here."""
    places = np.arange(len(of_token)) + _REACH * np.repeat(np.arange(1, len(lengths) + 1), lengths)
    padded = np.full(offsets_of(lengths + _REACH)[-1] + _REACH, len(entries.tags))
    padded[places] = of_token
    at = {offset: padded[places[wanted] + offset] for offset in range(-_REACH, 3)}

    best = entries.bundles[np.arange(len(entries.tags)), entries.shares.argmax(axis=1)]
    tag, word, ending, guess = (
        np.append(keys, np.uint64(1))
        for keys in (entries.tags, entries.words, entries.endings, entries.tags + scramble(best))
    )
    own = scramble(tag[at[0]])
    after_tag = scramble(own + tag[at[-1]])
    columns = [
        own,
        word[at[-1]],
        after_tag + tag[at[1]],
        after_tag + tag[at[-2]],
        *(word[at[offset]] for offset in (0, 1, -2)),
        *(guess[at[offset]] for offset in (0, -1, 1, -2)),
        *(ending[at[offset]] for offset in (0, -1, 1)),
        own + word[at[-1]],
        own + guess[at[-1]],
    ]
    columns = [keys + np.uint64(place) for place, keys in enumerate(columns)]
    # Further to the left, it matters what stands there, and not where.
    columns += [own - keys[at[offset]] for keys in (word, guess) for offset in (-2, -3, -4)]
    neighbours = np.column_stack([at[offset] for offset in AGREEING])
    pairs = own[:, None] + tag[neighbours] + np.arange(len(AGREEING), dtype=np.uint64)

    values = np.zeros((len(tag), matrix.shape[1]), np.float32)
    for bundles, shares in zip(entries.bundles.T, entries.shares.T, strict=True):
        rows = np.flatnonzero(shares > 0.02)
        values[rows] += shares[rows, None] * matrix[bundles[rows]]
    logits = np.log(entries.shares + 1e-30)[at[0]]
    return Contexts(
        entries.bundles[at[0]], logits, np.column_stack(columns), pairs, neighbours, values
    )


def scores_of(
    contexts: Contexts, tokens: Int64s, weights: Float32s, agreement: Float32s, matrix: Float32s
) -> Float32s:
    """(tokens, width), from the weights of the tokens' keys and pairs: (tokens, each, values)."""
    agreeing = agreement * contexts.values[contexts.neighbours[tokens]]
    of_values = weights.sum(axis=1) + agreeing.sum(axis=1)
    of_bundles = np.einsum("tbv,tv->tb", matrix[contexts.bundles[tokens]], of_values)
    return contexts.logits[tokens] + of_bundles


@dataclass(frozen=True)
class Weights:
    """A row of weights for each key, and a last one of zeros for all other keys."""

    keys: UInt64s  # sorted
    rows: NDArray[np.float16]


@dataclass(frozen=True)
class FeatureModel:
    """The answers of its guesses are places in `bundles`."""

    bundles: Bundles
    guesses: Guesses
    context: Weights  # for each value
    agreement: Weights  # for each name, what having the neighbour's value is worth

    @cached_property
    def _tables(self) -> tuple[Float32s, Float32s]:
        by_value = self.agreement.rows[:, self.bundles.name_of_value]
        return self.context.rows.astype(np.float32), np.ascontiguousarray(by_value, np.float32)

    def features(self, uses: Uses, of_token: Int64s, lengths: Int64s) -> pl.Series:
        """Each token's bundle."""
        bundles, shares, unknown = self.guesses.of_known(uses)
        if len(unknown):
            answers, odds = self.guesses.of_unknown(uses, unknown)
            kept = np.argsort(-odds, axis=1, kind="stable")[:, : bundles.shape[1]]
            odds = np.take_along_axis(odds, kept, axis=1)
            bundles[unknown] = np.take_along_axis(answers, kept, axis=1)
            shares[unknown] = odds / odds.sum(axis=1, keepdims=True)
        entries = Entries(uses.tags, uses.keys, uses.affixes[0, :, 2], bundles, shares)
        chosen, is_open = bundles[of_token, 0], (shares[:, 0] < SURE)[of_token]

        matrix, (weights, agreement) = self.bundles.matrix, self._tables
        contexts = contexts_of(entries, of_token, lengths, is_open, matrix)
        keys, pairs = (
            find(self.context.keys, contexts.keys),
            find(self.agreement.keys, contexts.pairs),
        )
        best = np.empty(len(keys), np.int32)
        for run in ranges_of(len(best), _TOKENS_AT_ONCE):
            some = np.arange(run.start, run.stop)
            scores = scores_of(contexts, some, weights[keys[some]], agreement[pairs[some]], matrix)
            best[some] = contexts.bundles[some, scores.argmax(axis=1)]
        chosen[is_open] = best
        return pl.Series([text or "_" for text in self.bundles.texts]).gather(chosen)
