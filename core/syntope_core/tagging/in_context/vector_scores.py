"""What a pretrained model's vectors say about tags: a linear score for each token."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Float32s, Int64s, UInt64s


@dataclass(frozen=True)
class VectorSource:
    """Which vectors a tagger reads. The model's weights are not part of the tagger."""

    name: str  # on the hub, or a folder
    revision: str  # the hub's commit, or a fingerprint of the folder
    dtype: str
    layer: int
    start_token: bool = True  # whether it was put before each text, if the tokenizer adds none


@dataclass(frozen=True)
class Trial:
    """Some of a corpus's words, and a model's vectors for them as one sentence.

    Another copy of the model must give the same, or it has other weights or another tokenizer.
    """

    forms: pl.Series
    vectors: NDArray[np.float16]  # (forms, d)


@dataclass(frozen=True)
class Projection:
    """A map from a model's vectors to a few numbers: (vector - origin) @ matrix."""

    origin: Float32s  # (d,)
    matrix: Float32s  # (d, numbers)

    def then(self, matrix: Float32s) -> "Projection":
        """This map, followed by a product with a further matrix."""
        return Projection(self.origin, self.matrix @ matrix)


@dataclass(frozen=True)
class ProjectedTokens:
    """Some tokens' vectors after a projection."""

    values: Float32s  # (tokens, numbers); 0 for a token that the model reads as nothing
    is_unread: Bools  # the model reads the token as nothing, or some of it as unknown


@dataclass(frozen=True)
class TokenScores:
    """All that some tokens' scores need beside their vectors, so that a device can add them up.

    A token's scores are `kept[row] * its projected vector + added[row]`.
    """

    projection: Projection
    rows: Int64s  # (tokens,)
    kept: Float32s  # (rows,)
    added: Float32s  # (rows, tags)

    def plus(self, scores: Float32s) -> "TokenScores":
        """With further scores (tokens, tags)."""
        rows = np.arange(len(self.rows))
        return TokenScores(
            self.projection, rows, self.kept[self.rows], self.added[self.rows] + scores
        )


@dataclass(frozen=True)
class VectorWeights:
    """The scores that a token's vector gives to tags, together with its word's mean vector."""

    projection: Projection  # to a score for each tag
    bias: Float32s  # (tags,)
    word_keys: UInt64s  # (words,) sorted; the words of the sample
    word_scores: NDArray[np.float16]  # (words, tags) of their mean vectors
    word_shares: Float32s  # (words,) how much of a token's score is its word's

    def scores(self, projected: Float32s, rows: Int64s) -> Float32s:
        """(tokens, tags), given the place of each token's word in `word_keys`."""
        return towards_word_means(projected, rows, self.word_scores, self.word_shares) + self.bias

    def of_tokens(self, rows: Int64s) -> TokenScores:
        """The same as `scores`, for tokens whose vectors are still to be read."""
        is_used = np.bincount(rows) > 0
        words = np.flatnonzero(is_used)
        shares = np.append(self.word_shares, np.float32(0))[words]
        added = self.scores(np.zeros((len(words), len(self.bias)), np.float32), words)
        return TokenScores(self.projection, (np.cumsum(is_used) - 1)[rows], 1 - shares, added)

    def then(self, matrix: Float32s) -> Self:
        """The weights whose scores are these times a (tags, other tags) matrix."""
        return replace(
            self,
            projection=self.projection.then(matrix),
            bias=self.bias @ matrix,
            word_scores=(self.word_scores @ matrix).astype(np.float16),
        )

    def only_words(self, keys: UInt64s) -> Self:
        is_kept = np.isin(self.word_keys, keys)
        return replace(
            self,
            word_keys=self.word_keys[is_kept],
            word_scores=self.word_scores[is_kept],
            word_shares=self.word_shares[is_kept],
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "vector_origin": self.projection.origin,
            "vector_weights": self.projection.matrix,
            "vector_bias": self.bias,
            "vector_word_keys": self.word_keys,
            "vector_word_scores": self.word_scores,
            "vector_word_shares": self.word_shares,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(
            Projection(arrays["vector_origin"], arrays["vector_weights"]),
            arrays["vector_bias"],
            arrays["vector_word_keys"],
            arrays["vector_word_scores"],
            arrays["vector_word_shares"],
        )


def towards_word_means(
    values: Float32s, rows: Int64s, means: NDArray[Any], shares: Float32s
) -> Float32s:
    """Each token's values, moved by its word's share towards its word's row of `means`.

    A token whose row is past the end has no such word, and stays as it is.
    """
    mixed = values.copy()
    has_mean = rows < len(means)
    words = rows[has_mean]
    mixed[has_mean] += shares[words, None] * (means[words] - values[has_mean])
    return mixed
