"""Counts by key on a device, and the exact terms of moves."""

import math

import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.wordclasses.search.cpu.count_table import QUANTA
from syntope_core.wordclasses.search.criteria import Criterion, Totals
from syntope_core.wordclasses.search.keys import Alphabet, View


def growth(count: Tensor, n: Tensor) -> Tensor:
    """What n more add to count·log count."""
    before, after = count.double(), (count + n).double()
    return torch.xlogy(after, after) - torch.xlogy(before, before)


def add_by(totals: Tensor, groups: Tensor, terms: Tensor) -> None:
    """Add to integer totals, in quanta. A GPU would add floats in no fixed order."""
    totals.index_add_(0, groups, (terms * QUANTA).round().long())


def tally(keys: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct keys in order, and their sums."""
    distinct, ranks = torch.unique(keys, return_inverse=True)
    return distinct, torch.zeros_like(distinct).index_add_(0, ranks, counts)


def packed(fields: Tensor, bits: int) -> Tensor:
    return (fields << bits * torch.arange(fields.shape[-1], device=fields.device)).sum(-1)


def unpacked(keys: Tensor, width: int, bits: int) -> Tensor:
    return (keys[:, None] >> bits * torch.arange(width, device=keys.device)) & ((1 << bits) - 1)


class Table:
    """Keys in order with their counts, and after them a key that is larger than any."""

    def __init__(self, keys: Tensor, counts: Tensor) -> None:
        last = keys.new_tensor([torch.iinfo(torch.int64).max])
        self.keys, self.counts = tally(torch.cat([keys, last]), torch.cat([counts, 0 * last]))

    def __getitem__(self, keys: Tensor) -> Tensor:
        places = torch.searchsorted(self.keys, keys)
        return self.counts[places] * (self.keys[places] == keys)

    def plus(self, keys: Tensor, counts: Tensor) -> "Table":
        live = self.counts != 0
        return Table(torch.cat([self.keys[live], keys]), torch.cat([self.counts[live], counts]))


class Terms:
    """The twin of `moves.Terms`. Patterns and frames come as rows of fields."""

    def __init__(self, criterion: Criterion, alphabet: Alphabet, device: str) -> None:
        self._criterion, self._bits = criterion, alphabet.bits
        nothing = torch.zeros(0, dtype=torch.int64, device=device)
        self._tables = {name: Table(nothing, nothing) for name in criterion.views}
        self.totals = Totals(0, 0, 0)

    def add(self, patterns: Tensor, counts: Tensor) -> None:
        for name, view in self._criterion.views.items():
            seen = patterns[:, view.positions].flatten(0, 1)
            times = counts.repeat_interleave(len(view.positions))
            self._tables[name] = self._tables[name].plus(self._keys(view, seen), times)
        whole, bags = self._tables["patterns"], self._tables["bags"]
        mu = bags.counts * self._log_mu(bags.keys)
        terms = growth(0 * whole.counts, whole.counts), growth(0 * bags.counts, bags.counts), mu
        self.totals = Totals(*(int((t * QUANTA).round().long().sum()) / QUANTA for t in terms))

    def after(
        self, owners: Tensor, frames: Tensor, counts: Tensor, current: Tensor, candidates: Tensor
    ) -> dict[str, Floats]:
        """`owners` has each frame's row in `current` (words,) and `candidates` (words, C)."""
        hole, length, terms = (1 << self._bits) - 1, candidates.shape[1], {}
        for name in self._tables.keys() & self._criterion.terms:
            view = self._criterion.views[name]
            seen, shift = frames[:, view.positions], self._bits * view.width
            rows, runs = (seen == hole).any(-1).nonzero(as_tuple=True)
            seen, words, times = seen[rows, runs], owners[rows], counts[rows]

            # Each word is taken out of the table, and tried in each of its candidates.
            own = self._keys(view, torch.where(seen == hole, current[words, None], seen))
            taken = Table(words << shift | own, times)
            tried = torch.where(seen[:, None] == hole, candidates[words, :, None], seen[:, None])
            moves = words[:, None] * length + torch.arange(length, device=words.device)
            both, added = tally(
                (moves << shift | self._keys(view, tried)).flatten(),
                times.repeat_interleave(length),
            )
            moves, keys = both >> shift, both & ((1 << shift) - 1)
            before = self._tables[name][keys] - taken[moves // length << shift | keys]

            found = {name: growth(before, added)}
            if name == "bags":
                found["mu"] = added * self._log_mu(keys)
            for term, gains in found.items():
                add_by(totals := torch.zeros_like(candidates).flatten(), moves, gains)
                terms[term] = totals.view(-1, length).cpu().numpy() / QUANTA
        return terms

    def _keys(self, view: View, fields: Tensor) -> Tensor:
        return packed(fields.sort(-1).values if view.unordered else fields, self._bits)

    def _log_mu(self, bags: Tensor) -> Tensor:
        fields = unpacked(bags, self._criterion.window, self._bits)
        uses = (fields[:, :, None] == fields[:, None]).tril().sum(-1)  # the r-th use of a class
        logs = [math.log(max(r, 1)) for r in range(self._criterion.window + 1)]
        return bags.new_tensor(logs, dtype=torch.float64)[uses].sum(-1)
