"""The twin of `cpu.moves`: exactly how the terms of a criterion change when one word moves."""

import math

import torch
from torch import Tensor

from syntope_core.wordclasses.search.criteria import Criterion, TermTotals
from syntope_core.wordclasses.search.entropy import QUANTA_PER_NAT
from syntope_core.wordclasses.search.torch.counting import (
    KeyPacking,
    SortedCounts,
    as_long,
    growth,
    in_quanta,
    look_up,
    sum_by_index,
    sum_by_key,
)
from syntope_core.wordclasses.search.torch.patterns import WordFrames
from syntope_core.wordclasses.search.torch.views import (
    ViewKeys,
    count_equal_pairs,
    log_mu_by_equal_pairs,
)

_KEYS_AT_ONCE = 1 << 24  # frames × candidates × runs: 1 GB while they are packed


class TorchTerms:
    """One table for all of a criterion's views, and its terms now and after moves."""

    def __init__(self, criterion: Criterion, packing: KeyPacking, device: str) -> None:
        self._hole = packing.hole
        self._views = list(criterion.views)
        self._scores_mu = "mu" in criterion.signs
        self.names = [*self._views, "mu"] if self._scores_mu else self._views
        self._counted_keys = ViewKeys(criterion, criterion.views, packing.bits, device)
        scored_views = criterion.views.keys() & criterion.signs
        self._scored_keys = ViewKeys(criterion, scored_views, packing.bits, device)
        self._field_bits = self._counted_keys.field_bits
        self._key_bits = self._field_bits + (len(self._views) - 1).bit_length()
        self._table = SortedCounts(device)
        self._totalled_views = as_long(
            [[self._views.index(v)] for v in ("patterns", "bags")], device
        )

        self._log_mu = log_mu_by_equal_pairs(criterion.window)
        self._log_mu_on_device = torch.tensor(self._log_mu, device=device)
        self._windows_by_equal_pairs = as_long([0] * len(self._log_mu), device)
        self.totals = TermTotals(0, 0, 0)

    def add(self, patterns: Tensor, counts: Tensor) -> None:
        """Bring the table and totals up to date with changes (n,) to the patterns (n, N)."""
        table = self._table
        keys = self._counted_keys(patterns)
        table.add(keys.flatten(), counts[:, None].expand_as(keys).flatten())
        self._windows_by_equal_pairs.index_add_(0, count_equal_pairs(patterns), counts)

        is_in_view = table.keys >> self._field_bits == self._totalled_views
        sums = (in_quanta(torch.xlogy(table.counts, table.counts)) * is_in_view).sum(1)
        of_patterns, of_bags, *windows = torch.cat([sums, self._windows_by_equal_pairs]).tolist()
        self.totals = TermTotals(
            patterns=of_patterns / QUANTA_PER_NAT,
            bags=of_bags / QUANTA_PER_NAT,
            mu=math.fsum(windows * self._log_mu),
        )

    def after_moves(self, frames: WordFrames, current: Tensor, candidates: Tensor) -> Tensor:
        """(words, C, terms) in quanta: each term with each word in each of its candidates.

        The terms are those of `names`, each up to a constant for each word. A view that the
        criterion does not score is left at 0.
        """
        # A move's index has to fit in the bits above a key, and the keys in memory.
        fit_in_a_key = (1 << 63 - self._key_bits) // len(current)
        fit_in_memory = _KEYS_AT_ONCE // max(len(frames.counts) * self._scored_keys.n_runs, 1)
        at_once = max(min(fit_in_a_key, fit_in_memory) - 1, 1)
        parts = [
            self._terms_in_classes(frames, torch.cat([current[:, None], some], 1))
            for some in candidates.split(at_once, 1)
        ]
        return torch.cat([part[:, 1:] for part in parts], 1)

    def _terms_in_classes(self, frames: WordFrames, classes: Tensor) -> Tensor:
        """(words, C, terms) for `classes` (words, C), whose first column is each word's own.

        A move is a word with one of its classes. Its index goes into the bits above each key, so
        that one sort adds up what every move puts into every view.
        """
        n_words, n_columns = classes.shape
        fields = frames.fields[:, None]
        filled = torch.where(fields == self._hole, classes[frames.owners, :, None], fields)
        move_step = 1 << self._key_bits
        all_moves = torch.arange(n_words * n_columns, device=classes.device).view_as(classes)
        keys = self._scored_keys(filled)  # (frames, C, runs)
        keys.add_(all_moves[frames.owners, :, None], alpha=move_step)
        moves_and_keys, added = sum_by_key(
            keys.flatten(), frames.counts[:, None, None].expand_as(keys).flatten()
        )
        moves = moves_and_keys >> self._key_bits
        keys = moves_and_keys & move_step - 1

        # What a word puts in with its own class is what it takes out when it leaves.
        own_moves = moves - moves % n_columns
        taken_out = look_up(moves_and_keys, added, torch.add(keys, own_moves, alpha=move_step))
        gains = in_quanta(growth(self._table[keys].sub_(taken_out), added))

        n_terms = len(self.names)
        cells = (keys >> self._field_bits).add_(moves, alpha=n_terms)
        terms = sum_by_index(cells, gains, classes.numel() * n_terms).view(*classes.shape, n_terms)
        if self._scores_mu:
            log_mu = self._log_mu_on_device[count_equal_pairs(filled)].mul_(frames.counts[:, None])
            terms[:, :, -1].index_add_(0, frames.owners, in_quanta(log_mu))
        return terms
