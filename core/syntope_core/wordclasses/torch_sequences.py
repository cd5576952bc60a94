"""Counting patterns of classes in torch, for a GPU. The tests run the same code on a CPU."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Int32s, offsets_of
from syntope_core.wordclasses.sequences import Sequences


@dataclass(frozen=True)
class DeviceSequences:
    """Sequences of words that stay on a device while many partitions are scored against them."""

    by_length: list[tuple[Tensor, Tensor]]  # for each length n: symbols (rows, n), counts (rows,)

    @classmethod
    def upload(cls, sequences: Sequences, device: str) -> Self:
        """Copy sequences to a device, as one matrix for each length."""
        by_length = []
        lengths = sequences.lengths
        for length in np.unique(lengths).tolist():
            group = sequences.take(np.flatnonzero(lengths == length))
            symbols = torch.from_numpy(group.flat()[0]).view(-1, length)
            by_length.append((symbols.to(device), torch.tensor(group.counts, device=device)))
        return cls(by_length)

    def patterns(self, class_of_symbol: Int32s) -> Sequences:
        """The tally of the sequences' patterns under a partition, back on the host."""
        # Each list starts with an empty array, so that there is always something to concatenate.
        symbols = [np.empty(0, np.int32)]
        lengths = [np.empty(0, np.int64)]
        totals = [np.empty(0, np.int64)]
        if self.by_length:
            mapping = torch.tensor(class_of_symbol, device=self.by_length[0][0].device)
        for words, counts in self.by_length:
            rows, sums = _tally(mapping[words], counts, n_symbols=int(class_of_symbol.max()) + 1)
            symbols.append(rows.cpu().numpy().ravel())
            lengths.append(np.full(len(rows), rows.shape[1]))
            totals.append(sums.cpu().numpy())
        return Sequences.consecutive(
            np.concatenate(symbols), offsets_of(np.concatenate(lengths)), np.concatenate(totals)
        )


def _tally(rows: Tensor, counts: Tensor, n_symbols: int) -> tuple[Tensor, Tensor]:
    """The distinct rows of `rows` (R, n), and for each the sum of its `counts` (R,).

    A row is packed into one integer key, as the digits of a number in base `n_symbols`. Before the
    keys would overflow, each is replaced by its rank among them. So the result is exact for any
    number of symbols and any length.
    """
    keys = torch.zeros_like(counts)
    bound = 1  # every key is below this
    for column in rows.T:
        if bound * n_symbols >= 2**63:
            distinct, keys = torch.unique(keys, return_inverse=True)
            bound = len(distinct)
        keys = keys * n_symbols + column
        bound *= n_symbols
    distinct, ranks = torch.unique(keys, return_inverse=True)
    row_of_key = torch.empty_like(distinct)
    # The rows of one key are equal, so it does not matter which of them is written last.
    row_of_key[ranks] = torch.arange(len(rows), device=rows.device)
    return rows[row_of_key], torch.zeros_like(distinct).index_add_(0, ranks, counts)
