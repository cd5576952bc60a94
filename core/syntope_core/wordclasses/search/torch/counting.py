"""Keys and their counts as tensors, and sums that do not depend on the order of their terms.

A GPU adds in no fixed order. So whatever is added into a table is a whole number: an integer, or a
count in float64, which is exact below 2⁵³.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from syntope_core.wordclasses.search.entropy import QUANTA_PER_NAT


def as_long(values: Any, device: str | torch.device) -> Tensor:
    """A copy of an array of integers, on a device."""
    return torch.tensor(values, dtype=torch.int64, device=device)


def upload_together(arrays: Sequence[Any], device: str | torch.device) -> Tensor:
    """(arrays, n): arrays of n integers each, in one copy to a device."""
    return as_long(np.stack(arrays), device)


def growth(count: Tensor, n: Tensor) -> Tensor:
    """What n more add to count·log count. `count` is float64."""
    after = count + n
    return torch.xlogy(after, after).sub_(torch.xlogy(count, count))


def in_quanta(nats: Tensor) -> Tensor:
    """Terms as integers, which can be added in any order."""
    return (nats * QUANTA_PER_NAT).round_().long()


def sum_by_index(index: Tensor, amounts: Tensor, length: int) -> Tensor:
    """(length, …): the sum of the whole numbers `amounts` (n, …) for each value of `index` (n,)."""
    return amounts.new_zeros(length, *amounts.shape[1:]).index_add_(0, index, amounts)


def sum_by_key(keys: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct keys in order, and the sum of each one's counts. The host waits for this."""
    distinct, ranks = torch.unique(keys, return_inverse=True)
    return distinct, sum_by_index(ranks, counts, len(distinct))


def look_up(keys: Tensor, counts: Tensor, wanted: Tensor) -> Tensor:
    """The count of each wanted key among sorted `keys`, or 0. None is above the last key."""
    places = torch.searchsorted(keys, wanted)
    return counts[places] * (keys[places] == wanted)


class KeyPacking:
    """Between patterns and their keys, which `search.alphabet` describes."""

    def __init__(self, bits: int, widest: int, device: str | torch.device) -> None:
        self.bits = bits
        self.hole = (1 << bits) - 1
        self._shifts = as_long(bits * np.arange(widest), device)

    def pack(self, fields: Tensor) -> Tensor:
        """The keys (…) of patterns (…, width)."""
        return (fields << self._shifts[: fields.shape[-1]]).sum(-1)

    def unpack(self, keys: Tensor, width: int) -> Tensor:
        """The lowest fields (n, width) of keys (n,)."""
        return (keys[:, None] >> self._shifts[:width]) & self.hole


class SortedCounts:
    """Counts by key, looked up by binary search.

    The last key is larger than any real one and has the count 0, so every search ends on a key.
    """

    def __init__(self, device: str) -> None:
        self.keys = as_long([torch.iinfo(torch.int64).max], device)
        self.counts = torch.zeros(1, dtype=torch.float64, device=device)
        self._size_when_pruned = 0

    def __getitem__(self, keys: Tensor) -> Tensor:
        """The count of each key, which is 0 for an absent one."""
        return look_up(self.keys, self.counts, keys)

    def add(self, keys: Tensor, counts: Tensor) -> None:
        """Add changes to the counts. The keys are in any order, and may repeat."""
        self.keys, self.counts = sum_by_key(
            torch.cat([keys, self.keys]), torch.cat([counts, self.counts])
        )
        # Keys whose counts have fallen to 0 are dropped whenever the table has grown by half.
        if len(self.keys) > 1.5 * self._size_when_pruned:
            is_kept = self.counts != 0
            is_kept[-1] = True
            kept = is_kept.nonzero()[:, 0]
            self.keys = self.keys[kept]
            self.counts = self.counts[kept]
            self._size_when_pruned = len(kept)
