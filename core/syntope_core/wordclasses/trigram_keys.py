"""A window of three, packed into one 64-bit key.

A key holds the window's bag, and then the order of its words. From the highest bits down:

    the largest value, scrambled | the middle value | the smallest value | three comparisons

The boundary's value is 0, and a word's is its id plus 1. A key is no hash: the window can be read
back from it. Frequent words have small ids, which lets the two smaller values do with narrow
fields. A window with several very rare words does not fit, nor does any other order of its bag.
"""

from typing import NamedTuple, Self

import numpy as np

from syntope_core.arrays import Int32s, Int64s
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.windows import PADDING

ORDER_BITS = 3
_BAG_BITS = 63 - ORDER_BITS  # keys are signed, so that no sum with an id becomes a float
# The largest id decides a window's part, with these bits of the middle one. They spread a frequent
# word's windows over eight parts.
_SPREAD = 7
_GOLDEN = (5**0.5 - 1) / 2


class Fields(NamedTuple):
    """How the keys of one vocabulary are laid out."""

    boundary: int  # the symbol, which is the number of words
    small_bits: int
    middle_bits: int
    large_bits: int
    scrambler: int  # an odd number, so multiplying by it can be undone
    unscrambler: int

    @classmethod
    def for_words(cls, n_words: int) -> Self:
        large = n_words.bit_length()
        small = min(large, (_BAG_BITS - large) * 4 // 9)
        middle = min(large, _BAG_BITS - large - small)
        scrambler = int(_GOLDEN * 2**large) | 1
        return cls(n_words, small, middle, large, scrambler, pow(scrambler, -1, 2**large))

    def first_keys(self, parts: int) -> Int64s:
        """Where each of so many even runs of keys starts. No bag is in two."""
        shift = self.middle_bits + self.small_bits + ORDER_BITS
        return (np.arange(parts) << self.large_bits) // parts << shift


@kernel
def pack(
    tokens: Int32s, lengths: Int64s, fields: Fields, keys: Int64s, wide: Int32s
) -> tuple[int, int]:
    """Write each window's key, or else its symbols. Returns how many `keys` and `wide` rows.

    tokens    (tokens,)     the sentences, end to end
    lengths   (sentences,)  how many tokens each sentence has
    keys      (enough,)     written
    wide      (enough, 3)   written
    """
    boundary, small_bits, middle_bits, large_bits, scrambler, _ = fields
    n_keys = n_wide = start = 0
    for length in lengths:
        if not length:
            wide[n_wide, 0], wide[n_wide, 1], wide[n_wide, 2] = boundary, boundary, PADDING
            n_wide += 1
            continue
        x, y = 0, tokens[start] + 1
        for at in range(start + 1, start + length + 1):
            z = tokens[np.uint64(at)] + 1 if at < start + length else 0
            small, large = min(x, y, z), max(x, y, z)
            middle = x + y + z - small - large
            if small >> small_bits | middle >> middle_bits:
                for place, value in enumerate((x, y, z)):
                    wide[n_wide, place] = _symbol(value, fields)
                n_wide += 1
            else:
                scrambled = _spread(large, middle, fields, 1) * scrambler & (1 << large_bits) - 1
                bag = (scrambled << middle_bits | middle) << small_bits | small
                order = (x > y) + 2 * (y > z) + 4 * (x > z)
                keys[np.uint64(n_keys)] = bag << ORDER_BITS | order
                n_keys += 1
            x, y = y, z
        start += length
    return n_keys, n_wide


@inlined
def _spread(large: int, middle: int, fields: Fields, sign: int) -> int:
    """Move the largest id by some eighths of its range, or with a `sign` of -1 move it back."""
    return large + sign * ((middle & _SPREAD) << fields.large_bits >> 3)


@inlined
def bag_of(key: int, fields: Fields) -> tuple[int, int, int]:
    """A key's smallest, middle and largest value."""
    small = key >> ORDER_BITS & (1 << fields.small_bits) - 1
    rest = key >> ORDER_BITS + fields.small_bits
    middle = rest & (1 << fields.middle_bits) - 1
    large = _spread((rest >> fields.middle_bits) * fields.unscrambler, middle, fields, -1)
    return small, middle, large & (1 << fields.large_bits) - 1


@inlined
def window_of(key: int, fields: Fields) -> tuple[np.uint32, np.uint32, np.uint32]:
    """A key's symbols, in their order."""
    small, middle, large = bag_of(key, fields)
    xy, yz, xz = key & 1, key >> 1 & 1, key >> 2 & 1
    # Two comparisons tell whether a place has the smallest, the middle or the largest value.
    x = small + (xy | xz) * (middle - small) + (xy & xz) * (large - middle)
    z = large - (yz | xz) * (large - middle) - (yz & xz) * (middle - small)
    return _symbol(x, fields), _symbol(small + middle + large - x - z, fields), _symbol(z, fields)


@inlined
def _symbol(value: int, fields: Fields) -> np.uint32:
    """The symbol that a field of a key holds: one less than its value, or the boundary for 0."""
    return min(np.uint32(value - 1), np.uint32(fields.boundary))  # unsigned, -1 is the largest
