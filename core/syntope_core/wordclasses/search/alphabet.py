"""The symbols of a pattern, and how a pattern is packed into a 64-bit key.

A key has a field of `Alphabet.bits` bits for each position, with the first position in the lowest
bits. With 3 bits, the pattern (1, 0, 2) is the key 0b010_000_001.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from syntope_core.arrays import Int32s


@dataclass(frozen=True)
class Alphabet:
    """The values of a field: the K classes that words move between, and then the special ones."""

    n_classes: int

    @property
    def waiting(self) -> int:
        """The class of the words that have not been placed yet."""
        return self.n_classes

    @property
    def boundary(self) -> int:
        """Stands at each end of a sentence."""
        return self.n_classes + 1

    @property
    def padding(self) -> int:
        """Fills up a sentence that is shorter than a window."""
        return self.n_classes + 2

    @property
    def size(self) -> int:
        """How many values a field of a pattern can have."""
        return self.n_classes + 3

    @cached_property
    def bits(self) -> int:
        """A field's width. It leaves the value with all bits set free for the hole of a frame."""
        return self.size.bit_length()

    def class_of_symbol(self, class_of_word: Int32s) -> Int32s:
        """(V + 2,): the class of each word, then that of the boundary, then that of the padding."""
        return np.append(class_of_word, np.array([self.boundary, self.padding], np.int32))
