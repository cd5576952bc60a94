"""Counting category patterns in torch, for a GPU. The same code runs on a CPU, for tests."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Int32s, offsets_of
from syntope_core.wordclasses.sequences import Sequences


@dataclass(frozen=True)
class DeviceSequences:
    """Sequences that stay on a device while many partitions are scored against them."""

    groups: list[tuple[Tensor, Tensor]]  # for each length n: symbols (rows, n) and counts (rows,)

    @classmethod
    def upload(cls, sequences: Sequences, device: str) -> Self:
        groups = []
        lengths = sequences.lengths
        for length in np.unique(lengths).tolist():
            group = sequences.take(np.flatnonzero(lengths == length))
            symbols = torch.from_numpy(group.flat()[0]).view(-1, length)
            groups.append((symbols.to(device), torch.tensor(group.counts, device=device)))
        return cls(groups)

    def patterns(self, classes: Int32s) -> Sequences:
        """The tally of the category patterns under `classes[symbol]`."""
        symbols, lengths = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
        totals = [np.empty(0, np.int64)]
        if self.groups:
            mapping = torch.tensor(classes, device=self.groups[0][0].device)
        for words, counts in self.groups:
            rows, sums = _tally(mapping[words], counts, alphabet=int(classes.max()) + 1)
            symbols.append(rows.cpu().numpy().ravel())
            lengths.append(np.full(len(rows), rows.shape[1]))
            totals.append(sums.cpu().numpy())
        return Sequences.consecutive(
            np.concatenate(symbols), offsets_of(np.concatenate(lengths)), np.concatenate(totals)
        )


def _tally(rows: Tensor, counts: Tensor, alphabet: int) -> tuple[Tensor, Tensor]:
    """The distinct rows and their summed counts.

    Columns are packed into one key. Before a key would overflow it is replaced by its rank among
    the keys, so the result is exact for any alphabet and length.
    """
    keys, bound = torch.zeros_like(counts), 1
    for column in rows.T:
        if bound * alphabet >= 2**63:
            distinct, keys = torch.unique(keys, return_inverse=True)
            bound = len(distinct)
        keys, bound = keys * alphabet + column, bound * alphabet
    distinct, ranks = torch.unique(keys, return_inverse=True)
    examples = torch.empty_like(distinct)
    examples[ranks] = torch.arange(len(rows), device=rows.device)  # any row of a key will do
    return rows[examples], torch.zeros_like(distinct).index_add_(0, ranks, counts)
