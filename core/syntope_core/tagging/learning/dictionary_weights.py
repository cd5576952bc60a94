"""What a dictionary's entry says of a word's tag, by naive Bayes.

A dictionary lists a word's rare tags beside its usual one, may lack some, and may draw the line
between two tags elsewhere than the labels do. The labelled words show how far it can be trusted
with each tag.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from syntope_core.arrays import Bools, Float32s, Floats, Int64s

# These were chosen on Portuguese with Wiktionary, and on simulated dictionaries of other languages.
LISTS_RIGHT_TAG = 0.9  # the chance of that, until the labels show otherwise
OTHER_TAGS = 0.5  # that an entry lists beside the right one, likewise
ASSUMED_WORDS = 5  # the labelled words that those assumptions are worth
WEIGHT = 0.6  # below 1, since an entry's tags depend on each other and on the word's spelling


@dataclass(frozen=True)
class DictionaryWeights:
    """For each tag, the log-odds that an entry gives it by listing it, and by leaving it out."""

    if_listed: Float32s
    if_left_out: Float32s

    @classmethod
    def fit(cls, allowed: Bools, shares: Float32s, counts: Int64s, is_used: Bools) -> Self:
        """From the (words, tags) entries, the shares of the words' labels, and the words' counts.

        `is_used` says of each tag whether the dictionary has it at all. If not, it gets no say.
        """
        has_entry = allowed.any(axis=1)
        is_judged = has_entry & shares.any(axis=1)

        def chance_of_listing(words: Float32s, assumed: Floats | float) -> Floats:
            listed = (words * allowed[is_judged]).sum(axis=0) + ASSUMED_WORDS * assumed
            return listed / (words.sum(axis=0) + ASSUMED_WORDS)

        # A tag that few entries have, such as DET, says more than one that most have.
        weights = np.sqrt(counts[has_entry])
        prevalence = (weights @ allowed[has_entry] + 1) / (weights.sum() + 2)
        if_right = chance_of_listing(shares[is_judged], LISTS_RIGHT_TAG)
        if_other = chance_of_listing(1 - shares[is_judged], OTHER_TAGS * prevalence)
        if_other = np.minimum(if_other, if_right)
        odds = np.log([if_right / if_other, (1 - if_right) / (1 - if_other)])
        return cls(*(WEIGHT * odds * is_used).astype(np.float32))

    def times(self, factor: float) -> "DictionaryWeights":
        scale = np.float32(factor)
        return DictionaryWeights(scale * self.if_listed, scale * self.if_left_out)

    def logits(self, allowed: Bools) -> Float32s:
        """(words, tags) which are 0 for a word with no entry."""
        logits = np.where(allowed, self.if_listed, self.if_left_out)
        logits[~allowed.any(axis=1)] = 0
        return logits
