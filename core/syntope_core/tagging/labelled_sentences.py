"""What a tagger remembers of the sentences among its labels: hashes, and the corrected tags."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Int64s, UInt64s, offsets_of
from syntope_core.tagging.spelling import scramble

# So many words in a row show that text was among the labels, even where its sentences are cut
# otherwise. They are also too many to guess from their hash.
_PASSAGE = 8


def _no_keys() -> UInt64s:
    return np.zeros(0, np.uint64)


@dataclass(frozen=True)
class LabelledSentences:
    """The keys of tokens are those of `keys_in_sentences`."""

    labelled_keys: UInt64s = field(default_factory=_no_keys)  # sorted; see `keys_to_remember`
    corrected_keys: UInt64s = field(default_factory=_no_keys)  # sorted; of each corrected token
    corrected_tags: Int64s = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Files of formats 1 and 2 have none of these arrays."""
        return cls(**{name: arrays[name] for name in vars(cls()) if name in arrays})

    def are_labelled(self, word_keys: UInt64s, lengths: Int64s) -> Bools:
        """(tokens,) whether each token's sentence, or a passage of it, was among the labels."""
        is_found = np.isin(keys_in_sentences(word_keys, lengths), self.labelled_keys)
        is_found |= np.isin(_keys_of_passages(word_keys), self.labelled_keys)
        sentences = np.repeat(np.arange(len(lengths)), lengths)
        return np.isin(sentences, sentences[is_found])


def keys_to_remember(word_keys: UInt64s, lengths: Int64s, has_tag: Bools) -> UInt64s:
    """For the sentences with any tag, the keys of their first tokens and of their passages.

    The passages do not overlap. If they did, each would give the next away, word by word.
    """
    sentences = np.repeat(np.arange(len(lengths)), lengths)
    positions = positions_in(lengths)
    is_labelled = np.isin(sentences, sentences[has_tag])
    begins_passage = (positions % _PASSAGE == 0) & (positions + _PASSAGE <= lengths[sentences])
    return np.union1d(
        keys_in_sentences(word_keys, lengths)[is_labelled & (positions == 0)],
        _keys_of_passages(word_keys)[is_labelled & begins_passage],
    )


def positions_in(lengths: Int64s) -> Int64s:
    """(tokens,) each token's position in its sentence, from 0."""
    return np.arange(lengths.sum()) - np.repeat(offsets_of(lengths)[:-1], lengths)


def _keys_of_passages(word_keys: UInt64s) -> UInt64s:
    """(tokens,) a key for the passage that begins at each token."""
    padded = np.pad(word_keys, (0, _PASSAGE))
    keys = np.zeros_like(word_keys)
    for step in range(_PASSAGE):
        keys = scramble(keys + padded[step : step + len(keys)])
    return keys


def keys_in_sentences(word_keys: UInt64s, lengths: Int64s) -> UInt64s:
    """(tokens,) a key for each token's whole sentence together with its position there."""
    lengths = lengths[lengths > 0]
    positions = positions_in(lengths).astype(np.uint64)
    sentences = np.add.reduceat(scramble(word_keys + positions), offsets_of(lengths)[:-1])
    return scramble(np.repeat(sentences, lengths) + positions)
