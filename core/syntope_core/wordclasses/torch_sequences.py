"""Counting patterns of classes in torch, for a GPU. The tests run the same code on a CPU."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Int32s, offsets_of
from syntope_core.wordclasses.sequences import Sequences

_PAST_THE_END = -1  # fills up a row. As an index it reads the last class, which is again this


@dataclass(frozen=True)
class DeviceSequences:
    """Sequences of words that stay on a device while many partitions are scored against them.

    Those whose lengths are within a factor of two share a matrix, so that sentences of all lengths
    take few operations.
    """

    groups: list[tuple[Tensor, Tensor]]  # symbols (rows, longest), and counts (rows,)
    device: str

    @classmethod
    def upload(cls, sequences: Sequences, device: str) -> Self:
        """Copy sequences to a device."""
        groups = []
        octaves = np.ceil(np.log2(sequences.lengths))
        for octave in np.unique(octaves):
            group = sequences.take(np.flatnonzero(octaves == octave))
            is_symbol = np.arange(group.lengths.max()) < group.lengths[:, None]
            symbols = np.full(is_symbol.shape, _PAST_THE_END, np.int32)
            symbols[is_symbol] = group.flat()[0]
            counts = torch.tensor(group.counts, device=device)
            groups.append((torch.from_numpy(symbols).to(device), counts))
        return cls(groups, device)

    @property
    def n_bytes(self) -> int:
        """The room that they take on the device."""
        return sum(symbols.nbytes + counts.nbytes for symbols, counts in self.groups)

    def patterns(self, class_of_symbol: Int32s) -> Sequences:
        """The tally of the sequences' patterns under a partition, back on the host."""
        classes = np.append(class_of_symbol, np.int32(_PAST_THE_END))
        mapping = torch.from_numpy(classes).to(self.device)
        n_values = int(class_of_symbol.max()) + 2
        # Each list starts with an empty array, so that there is always something to concatenate.
        symbols = [np.empty(0, np.int32)]
        lengths = [np.empty(0, np.int64)]
        totals = [np.empty(0, np.int64)]
        for words, counts in self.groups:
            rows, sums = (found.cpu().numpy() for found in _tally(mapping[words], counts, n_values))
            is_symbol = rows != _PAST_THE_END
            symbols.append(rows[is_symbol])
            lengths.append(is_symbol.sum(1))
            totals.append(sums)
        return Sequences.consecutive(
            np.concatenate(symbols), offsets_of(np.concatenate(lengths)), np.concatenate(totals)
        )


def _tally(rows: Tensor, counts: Tensor, n_values: int) -> tuple[Tensor, Tensor]:
    """The distinct rows of `rows` (R, n), and for each the sum of its `counts` (R,).

    The rows hold `n_values` values, from −1 on. As many columns as fit are packed into one integer,
    which is then replaced by its rank, and so on until one column is left. So the result is exact
    for any number of classes and any length.
    """
    ranks = rows.long() + 1
    while True:
        bits = n_values.bit_length()
        width = ranks.shape[1]
        per_key = min(63 // bits, width)
        fields = torch.nn.functional.pad(ranks, (0, -width % per_key)).unflatten(1, (-1, per_key))
        keys = (fields << torch.arange(0, bits * per_key, bits, device=rows.device)).sum(2)
        distinct, ranks = torch.unique(keys, return_inverse=True)
        n_values = len(distinct)
        if ranks.shape[1] == 1:
            break
    row_of_key = torch.empty_like(distinct)
    # The rows of one key are equal, so it does not matter which of them is written last.
    row_of_key[ranks[:, 0]] = torch.arange(len(rows), device=rows.device)
    return rows[row_of_key], torch.zeros_like(distinct).index_add_(0, ranks[:, 0], counts)
