"""The twin of `cpu.moves`: exactly how the terms of a criterion change when one word moves."""

import math

import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.criteria import Criterion, TermTotals, View
from syntope_core.wordclasses.search.entropy import QUANTA_PER_NAT
from syntope_core.wordclasses.search.torch.counting import (
    SortedCounts,
    growth,
    in_quanta,
    pack,
    sum_by_key,
    unpack,
)
from syntope_core.wordclasses.search.torch.patterns import WordFrames


class TorchTerms:
    """The tables of a criterion's views, and its terms as they are and as moves would make them."""

    def __init__(self, criterion: Criterion, alphabet: Alphabet, device: str) -> None:
        self._criterion = criterion
        self._bits = alphabet.bits
        nothing = torch.zeros(0, dtype=torch.int64, device=device)
        self._tables = dict.fromkeys(criterion.views, SortedCounts.from_counts(nothing, nothing))
        self.totals = TermTotals(0, 0, 0)

    def add(self, patterns: Tensor, counts: Tensor) -> None:
        """Bring every table up to date with changes (n,) to the counts of patterns (n, N)."""
        for name, view in self._criterion.views.items():
            keys = self._keys(view, patterns[:, view.runs].flatten(0, 1))
            run_counts = counts.repeat_interleave(len(view.runs))
            self._tables[name] = self._tables[name].plus(keys, run_counts)
        bags = self._tables["bags"]
        self.totals = TermTotals(
            patterns=_sum_xlogx(self._tables["patterns"].counts),
            bags=_sum_xlogx(bags.counts),
            mu=_exact_sum(bags.counts * self._log_mu(bags.keys)),
        )

    def after_moves(
        self, frames: WordFrames, current: Tensor, candidates: Tensor
    ) -> dict[str, Floats]:
        """Each term (words, C) with each word in each of its candidates, up to a constant.

        A move is a word with one of its candidates. To keep the keys of different words or moves
        apart, the index of the word or move goes into the bits above each key.
        """
        hole = (1 << self._bits) - 1
        n_candidates = candidates.shape[1]
        terms = {}
        for name in self._tables.keys() & self._criterion.signs:
            view = self._criterion.views[name]
            key_bits = self._bits * view.width
            # Only the runs of positions that hold the word can change.
            runs = frames.fields[:, view.runs]
            frame_index, run_index = (runs == hole).any(-1).nonzero(as_tuple=True)
            runs = runs[frame_index, run_index]
            words = frames.owners[frame_index]
            counts = frames.counts[frame_index]

            # What each word takes out of the table when it leaves its class.
            own_keys = self._keys(view, torch.where(runs == hole, current[words, None], runs))
            taken_out = SortedCounts.from_counts(words << key_bits | own_keys, counts)

            # What each move puts in.
            filled = torch.where(runs[:, None] == hole, candidates[words, :, None], runs[:, None])
            moves = words[:, None] * n_candidates + torch.arange(n_candidates, device=words.device)
            moves_and_keys, added = sum_by_key(
                (moves << key_bits | self._keys(view, filled)).flatten(),
                counts.repeat_interleave(n_candidates),
            )
            moves = moves_and_keys >> key_bits
            keys = moves_and_keys & ((1 << key_bits) - 1)
            before = self._tables[name][keys] - taken_out[moves // n_candidates << key_bits | keys]

            terms[name] = _sum_by_move(growth(before, added), moves, candidates)
            if name == "bags":
                terms["mu"] = _sum_by_move(added * self._log_mu(keys), moves, candidates)
        return terms

    def _keys(self, view: View, runs: Tensor) -> Tensor:
        """The key under which the view counts each run of fields."""
        return pack(runs.sort(-1).values if view.unordered else runs, self._bits)

    def _log_mu(self, bags: Tensor) -> Tensor:
        """log μ of each bag's key. A field that is the r-th use of its class adds log r."""
        fields = unpack(bags, self._criterion.window, self._bits)
        uses = (fields[:, :, None] == fields[:, None]).tril().sum(-1)
        logs = [math.log(max(r, 1)) for r in range(self._criterion.window + 1)]
        return bags.new_tensor(logs, dtype=torch.float64)[uses].sum(-1)


def _exact_sum(nats: Tensor) -> float:
    return int(in_quanta(nats).sum()) / QUANTA_PER_NAT


def _sum_xlogx(counts: Tensor) -> float:
    return _exact_sum(growth(torch.zeros_like(counts), counts))


def _sum_by_move(gains: Tensor, moves: Tensor, candidates: Tensor) -> Floats:
    """(words, C) on the host: the sum of each move's gains. `moves` index the flat `candidates`."""
    quanta = torch.zeros_like(candidates).flatten().index_add_(0, moves, in_quanta(gains))
    return quanta.view(candidates.shape).cpu().numpy() / QUANTA_PER_NAT
