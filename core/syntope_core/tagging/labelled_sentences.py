"""What a tagger remembers of the sentences among its labels: hashes, and the corrected tags."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from syntope_core.arrays import Int64s, UInt64s, offsets_of
from syntope_core.tagging.spelling import scramble


def _no_keys() -> UInt64s:
    return np.zeros(0, np.uint64)


@dataclass(frozen=True)
class LabelledSentences:
    """The keys are those of `keys_in_sentences`."""

    labelled_keys: UInt64s = field(default_factory=_no_keys)  # sorted; of each one's first token
    corrected_keys: UInt64s = field(default_factory=_no_keys)  # sorted; of each corrected token
    corrected_tags: Int64s = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Files of formats 1 and 2 have none of these arrays."""
        return cls(**{name: arrays[name] for name in vars(cls()) if name in arrays})


def keys_in_sentences(word_keys: UInt64s, lengths: Int64s) -> UInt64s:
    """(tokens,) a key for each token's whole sentence together with its position there."""
    lengths = lengths[lengths > 0]
    starts = offsets_of(lengths)[:-1]
    positions = (np.arange(len(word_keys)) - np.repeat(starts, lengths)).astype(np.uint64)
    sentences = np.add.reduceat(scramble(word_keys + positions), starts)
    return scramble(np.repeat(sentences, lengths) + positions)
