"""Counting patterns of classes in torch, for a GPU. The tests run the same code on a CPU."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from syntope_core.arrays import Int32s, offsets_of
from syntope_core.wordclasses.information import Measures
from syntope_core.wordclasses.sequences import Sequences

_PAST_THE_END = -1  # fills up a row. As an index it reads the last class, which is again this
_CELLS_PER_ROW = 4  # a histogram up to this size is quicker than sorting, and no larger
_WORKING_ROOM = 16  # what scoring one partition takes, as a multiple of the sequences' own size


class _Rows(NamedTuple):
    """The patterns or the bags of several partitions."""

    partitions: Tensor  # (R,) the number of each row's partition
    classes: Tensor  # (R, longest)
    counts: Tensor  # (R,)


@dataclass(frozen=True)
class DeviceSequences:
    """Sequences of words that stay on a device while many partitions are scored against them.

    Those whose lengths are within a factor of two share a matrix, so that sentences of all lengths
    take few operations.
    """

    groups: dict[int, tuple[Tensor, Tensor]]  # symbols (rows, longest), and counts (rows,)
    lengths: Counter[int]  # n → how many sequences have length n
    device: str

    @classmethod
    def upload(cls, sequences: Sequences, device: str) -> Self:
        """Copy sequences to a device."""
        groups = {}
        octaves = np.ceil(np.log2(sequences.lengths))
        for octave in np.unique(octaves):
            group = sequences.take(np.flatnonzero(octaves == octave))
            is_symbol = np.arange(group.lengths.max()) < group.lengths[:, None]
            symbols = np.full(is_symbol.shape, _PAST_THE_END, np.int32)
            symbols[is_symbol] = group.flat()[0]
            counts = torch.tensor(group.counts, device=device)
            groups[int(octave)] = torch.from_numpy(symbols).to(device), counts
        totals = np.bincount(sequences.lengths, sequences.counts)
        lengths = Counter({n: int(totals[n]) for n in np.flatnonzero(totals).tolist()})
        return cls(groups, lengths, device)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All the parts' sequences."""
        groups = {}
        for octave in sorted({octave for part in parts for octave in part.groups}):
            found = [part.groups[octave] for part in parts if octave in part.groups]
            longest = max(symbols.shape[1] for symbols, _ in found)
            filled = [pad(s, (0, longest - s.shape[1]), value=_PAST_THE_END) for s, _ in found]
            groups[octave] = torch.cat(filled), torch.cat([counts for _, counts in found])
        return cls(groups, sum((part.lengths for part in parts), Counter()), parts[0].device)

    @property
    def n_bytes(self) -> int:
        """The room that they take on the device."""
        return sum(symbols.nbytes + counts.nbytes for symbols, counts in self.groups.values())

    @property
    def bytes_to_measure(self) -> int:
        """The room that `measure` may take for each partition."""
        return _WORKING_ROOM * self.n_bytes

    def patterns(self, class_of_symbol: Int32s) -> Sequences:
        """The tally of the sequences' patterns under a partition, back on the host."""
        # Each list starts with an empty array, so that there is always something to concatenate.
        symbols = [np.empty(0, np.int32)]
        lengths = [np.empty(0, np.int64)]
        totals = [np.empty(0, np.int64)]
        for patterns in self._patterns(class_of_symbol[None]):
            rows = patterns.classes.cpu().numpy()
            is_symbol = rows != _PAST_THE_END
            symbols.append(rows[is_symbol])
            lengths.append(is_symbol.sum(1))
            totals.append(patterns.counts.cpu().numpy())
        return Sequences.consecutive(
            np.concatenate(symbols), offsets_of(np.concatenate(lengths)), np.concatenate(totals)
        )

    def measure(self, partitions: Int32s) -> list[Measures]:
        """Score partitions (P, symbols) side by side. Only four sums for each leave the device."""
        shape = len(partitions), int(partitions.max()) + 1
        sums = torch.zeros(len(partitions), 4, dtype=torch.float64, device=self.device)
        for patterns in self._patterns(partitions):
            bags = _tally(patterns._replace(classes=patterns.classes.sort(1).values), *shape)
            often, bags_often = patterns.counts.double(), bags.counts.double()
            of_patterns = [often.xlogy(often), (often == 1).double()]
            of_bags = [bags_often.xlogy(bags_often), bags_often * _log_mu(bags.classes)]
            sums[:, :2] += _sums_by_partition(of_patterns, patterns.partitions, len(partitions))
            sums[:, 2:] += _sums_by_partition(of_bags, bags.partitions, len(partitions))
        return [Measures.from_sums(self.lengths, *row) for row in sums.tolist()]

    def _patterns(self, partitions: Int32s) -> list[_Rows]:
        """For each group, the tally of its patterns under each of the partitions (P, symbols)."""
        n_partitions, n_classes = len(partitions), int(partitions.max()) + 1
        uploaded = torch.tensor(partitions, device=self.device)
        mapping = pad(uploaded, (0, 1), value=_PAST_THE_END).T.contiguous()
        numbers = torch.arange(n_partitions, device=self.device)
        # A sequence's patterns are neighbours, so that neighbours seldom add to the same cell.
        every = (
            _Rows(
                numbers.repeat(len(words)),
                mapping[words].transpose(1, 2).flatten(0, 1),
                counts.repeat_interleave(n_partitions),
            )
            for words, counts in self.groups.values()
        )
        return [_tally(rows, n_partitions, n_classes) for rows in every]


def _tally(rows: _Rows, n_partitions: int, n_classes: int) -> _Rows:
    """Each partition's distinct rows with the sums of their counts, in the order of the partitions.

    As many columns as fit are packed into one integer, which is then replaced by its rank, and so
    on until one column is left. So the result is exact for any number of classes and any length.
    With few classes, the first integer is a cell of a histogram, and nothing is sorted.
    """
    device = rows.counts.device
    keys, n_keys = rows.classes + 1, n_classes + 1
    while True:
        width = keys.shape[1]
        per_key = min(int(math.log(2**62 / n_partitions, n_keys + 1)), width)
        fields = pad(keys, (0, -width % per_key)).unflatten(1, (-1, per_key))
        keys = (fields * n_keys ** torch.arange(per_key, device=device)).sum(2)
        n_keys **= per_key
        if per_key == width:
            break
        distinct, keys = torch.unique(keys, return_inverse=True)
        n_keys = len(distinct)

    cells, n_cells = keys[:, 0] + n_keys * rows.partitions, n_keys * n_partitions
    if n_cells > _CELLS_PER_ROW * len(cells):
        distinct, cells = torch.unique(cells, return_inverse=True)
        n_cells = len(distinct)
    histogram = rows.counts.new_zeros(n_cells).index_add_(0, cells, rows.counts)
    # The rows of one cell are equal, so it does not matter which of them is written last.
    row_of_cell = torch.empty_like(histogram)
    row_of_cell[cells] = torch.arange(len(cells), device=device)
    filled = histogram.nonzero()[:, 0]
    chosen = row_of_cell[filled]
    return _Rows(rows.partitions[chosen], rows.classes[chosen], histogram[filled])


def _log_mu(bags: Tensor) -> Tensor:
    """(R,) log μ of sorted rows (R, n): the sum of log r over each r-th use of a class."""
    places = torch.arange(1, bags.shape[1] + 1, device=bags.device)
    uses = places - torch.searchsorted(bags, bags)
    return (uses.double().log() * (bags != _PAST_THE_END)).sum(1)


def _sums_by_partition(columns: list[Tensor], partitions: Tensor, n_partitions: int) -> Tensor:
    """(partitions, columns) from rows in the order of their partitions, added in a fixed order."""
    starts = torch.searchsorted(partitions, torch.arange(1, n_partitions, device=partitions.device))
    return torch.stack(
        [part.sum(1) for part in torch.stack(columns).tensor_split(starts.tolist(), 1)]
    )
