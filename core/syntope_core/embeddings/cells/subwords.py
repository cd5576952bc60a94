"""Bags of subwords: vectors that know how a text is spelt, and nothing else."""

from collections.abc import Mapping, Sequence

import numpy as np

from syntope_core.arrays import Float32s

MOST_COORDINATES = 8192  # further subwords share coordinates with the first ones

Subword = str | int  # some characters, or a token's id


def trigrams(text: str) -> list[Subword]:
    """Each run of three characters, where the text's edges count as spaces."""
    padded = f" {text} "
    return [padded[start : start + 3] for start in range(len(text))]


def counts(bags: Sequence[Sequence[Subword]], number_of: Mapping[Subword, int]) -> Float32s:
    """(texts, coordinates): how often each subword is in each text."""
    matrix = np.zeros((len(bags), min(len(number_of), MOST_COORDINATES)), np.float32)
    rows = np.repeat(np.arange(len(bags)), list(map(len, bags)))
    columns = np.array([number_of[subword] for bag in bags for subword in bag], np.int64)
    np.add.at(matrix, (rows, columns % MOST_COORDINATES), 1)
    return matrix
