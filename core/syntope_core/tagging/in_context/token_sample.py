"""A corpus's sample with a reduced vector for each token: all that is learnt from a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from syntope_core.arrays import Bools, Float32s, Int64s, UInt64s
from syntope_core.corpus.words import Folding
from syntope_core.tagging.in_context.token_space import TokenSpace
from syntope_core.tagging.in_context.vector_scores import (
    Trial,
    VectorSource,
    VectorWeights,
    towards_word_means,
)
from syntope_core.tagging.privacy import is_public
from syntope_core.tagging.scoring import rows_of_forms
from syntope_core.tagging.spelling import keys_of

_N_TRIAL_FORMS = 64
# A word is rare up to the first count in the sample, and frequent from the second.
_RARE_AND_FREQUENT = 10, 100
# A rare word's token is drawn this far towards the word's mean, which averages noise away. A
# frequent word's is left alone, since those are the words that have several uses.
_SMOOTHING = 1 / 3, 0.0


@dataclass(frozen=True)
class TokenSample:
    """Some sentences, and their tokens' vectors in a space of a few dimensions."""

    source: VectorSource
    trial: Trial
    space: TokenSpace
    folding: Folding
    forms: pl.Series
    lengths: Int64s
    vectors: Float32s  # (tokens, reduced)
    is_unread: Bools  # (tokens,) see `ProjectedTokens`

    @cached_property
    def word_keys(self) -> UInt64s:
        """The sorted keys of the sample's words."""
        return np.unique(keys_of(self.folding.words(self.forms.unique())))

    @cached_property
    def word_of_token(self) -> Int64s:
        """Each token's place in `word_keys`."""
        return rows_of_forms(self.word_keys, self.forms, self.folding)

    @property
    def word_counts(self) -> Int64s:
        """For each token, how often its word is in the sample."""
        return np.bincount(self.word_of_token)[self.word_of_token]

    @cached_property
    def word_means(self) -> Float32s:
        """(words, reduced)"""
        return sums_by_group(self.vectors, self.word_of_token, 1 / self.word_counts)

    def smoothed(
        self, forms: pl.Series, vectors: Float32s, shares: tuple[float, float] = _SMOOTHING
    ) -> Float32s:
        """Any tokens' reduced vectors, each drawn towards the mean of its word's in the sample.

        `shares` says how far for a rare word and for a frequent one. A negative share pushes a
        token away from the mean, and so brings out what its context adds.
        """
        rows = rows_of_forms(self.word_keys, forms, self.folding)
        return towards_word_means(vectors, rows, self.word_means, self._word_shares(shares))

    def vector_weights(self, matrix: Float32s, bias: Float32s) -> VectorWeights:
        """What a tagger needs to give a token the scores `smoothed @ matrix + bias`."""
        return VectorWeights(
            self.space.projection.then(matrix),
            bias,
            self.word_keys,
            (self.word_means @ matrix).astype(np.float16),
            self._word_shares(_SMOOTHING),
        )

    def _word_shares(self, shares: tuple[float, float]) -> Float32s:
        counts = np.bincount(self.word_of_token)
        return np.interp(np.log(counts), np.log(_RARE_AND_FREQUENT), shares).astype(np.float32)


def trial_forms(forms: pl.Series) -> pl.Series:
    """Of the forms that a tagger's file may show, the most frequent and a spread of the rest."""
    counted = forms.alias("form").value_counts().sort("count", "form", descending=True)
    ranked = counted["form"].filter(is_public(counted["form"], counted["count"].to_numpy()))
    if ranked.is_empty():
        return pl.Series(["A", "few", "plain", "words", "."])
    rest = ranked.slice(_N_TRIAL_FORMS // 2)
    spread = rest.gather_every(2 * len(rest) // _N_TRIAL_FORMS + 1)
    return pl.concat([ranked.head(_N_TRIAL_FORMS // 2), spread])


def sums_by_group(
    vectors: Float32s, group_of_row: Int64s, weights: NDArray[Any] | float = 1.0
) -> Float32s:
    """(groups, dimensions) the weighted sum of each group's vectors."""
    entries = np.broadcast_to(weights, len(vectors)).astype(np.float32)
    sums: Float32s = sparse.csr_array((entries, (group_of_row, np.arange(len(vectors))))) @ vectors
    return sums
