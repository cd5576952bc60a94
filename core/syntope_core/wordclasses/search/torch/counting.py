"""Keys and their counts as tensors, and sums that do not depend on the order of their terms."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from syntope_core.wordclasses.search.entropy import QUANTA_PER_NAT


def as_long(values: Any, device: str | torch.device) -> Tensor:
    """A copy of an array of integers, on a device."""
    return torch.tensor(values, dtype=torch.int64, device=device)


def growth(count: Tensor, n: Tensor) -> Tensor:
    """What n more add to count·log count."""
    before, after = count.double(), (count + n).double()
    return torch.xlogy(after, after) - torch.xlogy(before, before)


def in_quanta(nats: Tensor) -> Tensor:
    """Terms as integers. A GPU adds in no fixed order, which would change a sum of floats."""
    return (nats * QUANTA_PER_NAT).round().long()


def add_to_cells(table: Tensor, rows: Tensor, columns: Tensor, amounts: Tensor) -> None:
    """Add each amount to its cell of a matrix. A cell may be named several times."""
    table.index_put_((rows, columns), amounts, accumulate=True)


def sum_by_key(keys: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct keys in order, and the sum of each one's counts."""
    distinct, ranks = torch.unique(keys, return_inverse=True)
    return distinct, torch.zeros_like(distinct).index_add_(0, ranks, counts)


def pack(fields: Tensor, bits: int) -> Tensor:
    """The keys (...) of patterns (..., width). `search.alphabet` describes a key."""
    return (fields << bits * torch.arange(fields.shape[-1], device=fields.device)).sum(-1)


def unpack(keys: Tensor, width: int, bits: int) -> Tensor:
    """The lowest fields (n, width) of keys (n,)."""
    return (keys[:, None] >> bits * torch.arange(width, device=keys.device)) & ((1 << bits) - 1)


@dataclass(frozen=True)
class SortedCounts:
    """Counts by key, looked up by binary search.

    The last key is larger than any real one and has the count 0, so every search ends on a key.
    """

    keys: Tensor
    counts: Tensor

    @classmethod
    def from_counts(cls, keys: Tensor, counts: Tensor) -> Self:
        """From keys in any order, which may repeat."""
        last = keys.new_tensor([torch.iinfo(torch.int64).max])
        all_keys = torch.cat([keys, last])
        return cls(*sum_by_key(all_keys, torch.cat([counts, torch.zeros_like(last)])))

    def __getitem__(self, keys: Tensor) -> Tensor:
        """The count of each key, which is 0 for an absent one."""
        places = torch.searchsorted(self.keys, keys)
        return self.counts[places] * (self.keys[places] == keys)

    def plus(self, keys: Tensor, counts: Tensor) -> Self:
        """A new table with these counts added."""
        is_live = self.counts != 0
        return self.from_counts(
            torch.cat([self.keys[is_live], keys]), torch.cat([self.counts[is_live], counts])
        )
