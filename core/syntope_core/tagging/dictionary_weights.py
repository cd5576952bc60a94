"""What a dictionary's entry says of a word's tag, by naive Bayes.

A dictionary lists a word's rare tags beside its usual one, may lack some, and may draw the line
between two tags elsewhere than the labels do. The labelled words show how far it can be trusted
with each tag.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from syntope_core.arrays import Bools, Float32s

# What is assumed until the labels show otherwise, and the number of words that this is worth.
LISTS_RIGHT_TAG, LISTS_OTHER_TAG = 0.9, 0.1
ASSUMED_WORDS = 5
WEIGHT = 1.0


@dataclass(frozen=True)
class DictionaryWeights:
    """For each tag, the log-odds that an entry gives it by listing it, and by leaving it out."""

    if_listed: Float32s
    if_left_out: Float32s

    @classmethod
    def fit(cls, allowed: Bools, shares: Float32s, is_used: Bools) -> Self:
        """From the (words, tags) entries of labelled words, and the shares of their labels.

        `is_used` says of each tag whether the dictionary has it at all.
        """

        def chance_of_listing(words: Float32s, assumed: float) -> Float32s:
            listed = (words * allowed).sum(axis=0) + ASSUMED_WORDS * assumed
            return listed / (words.sum(axis=0) + ASSUMED_WORDS)

        if_right = chance_of_listing(shares, LISTS_RIGHT_TAG)
        if_other = np.minimum(chance_of_listing(1 - shares, LISTS_OTHER_TAG), if_right)
        odds = WEIGHT * np.log([if_right / if_other, (1 - if_right) / (1 - if_other)]) * is_used
        return cls(*odds.astype(np.float32))

    def logits(self, allowed: Bools) -> Float32s:
        """(words, tags) which are 0 for a word with no entry."""
        return np.where(allowed, self.if_listed, self.if_left_out) * allowed.any(axis=1)[:, None]
