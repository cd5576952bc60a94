"""The twin of `search.state` on a device."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats, Int32s
from syntope_core.wordclasses.search.bigrams import mutual_information
from syntope_core.wordclasses.search.contexts import Contexts, Shard
from syntope_core.wordclasses.search.cpu import choice
from syntope_core.wordclasses.search.cpu.backend import batches
from syntope_core.wordclasses.search.cpu.screen import Weights
from syntope_core.wordclasses.search.criteria import Criterion
from syntope_core.wordclasses.search.keys import Alphabet, Tallies
from syntope_core.wordclasses.search.problem import (
    Changes,
    Choices,
    Moves,
    Place,
    Problem,
    Snapshot,
    Update,
    with_specials,
)
from syntope_core.wordclasses.search.torch.moves import Terms, packed, tally, unpacked
from syntope_core.wordclasses.search.torch.screen import KindsByClass, Screen, Spelling

# It also keeps a move's number and a pattern within one 64-bit key, for any K and window.
_CELLS_AT_ONCE = 1 << 22


def upload(shard: Shard, device: str) -> Shard:
    both = shard.pairs, shard.windows
    return Shard(*(replace(c, rows=torch.tensor(c.rows, device=device)) for c in both))


def count_patterns(
    shards: Iterable[Shard], classes: Int32s, alphabet: Alphabet, windows: list[int], device: str
) -> Changes:
    symbols = _long(with_specials(classes, alphabet), device)
    return _changes(shards, None, symbols, alphabet, windows)


def _long(values: Any, device: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.int64, device=device)


def _rows(contexts: Contexts) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For each row: its word's place among the words, that word, its symbols and its count."""
    sizes, device = contexts.ends - contexts.starts, contexts.rows.device
    owners = torch.repeat_interleave(_long(sizes, device), output_size=contexts.size)
    firsts = _long(contexts.ends - sizes.cumsum(), device)
    rows = contexts.rows[firsts[owners] + torch.arange(len(owners), device=device)].long()
    return owners, _long(contexts.words, device)[owners, None], rows[:, :-1], rows[:, -1]


def _changes(
    shards: Iterable[Shard], old: Tensor | None, new: Tensor, alphabet: Alphabet, windows: list[int]
) -> Changes:
    """As `Contexts.changes`, over shards of words that all move."""
    totals = dict.fromkeys(windows, (new[:0], new[:0]))
    for shard in shards:
        for n, (keys, counts) in totals.items():
            _, words, symbols, times = _rows(shard.of(n))
            earlier = symbols < words
            if old is not None:
                earlier &= old[symbols] != new[symbols]
            symbols, times = symbols[~earlier.any(1)], times[~earlier.any(1)]
            for classes, sign in [(new, 1)] if old is None else [(new, 1), (old, -1)]:
                keys = torch.cat([keys, packed(classes[symbols], alphabet.bits)])
                counts = torch.cat([counts, sign * times])
            totals[n] = tally(keys, counts)
    return {
        n: Tallies.single(keys[counts != 0].cpu().numpy(), counts[counts != 0].cpu().numpy())
        for n, (keys, counts) in totals.items()
    }


class DeviceState:
    def __init__(self, problem: Problem, snapshot: Snapshot, device: str) -> None:
        self.problem, self.stage, self.version = problem, snapshot.turn.stage, snapshot.turn.version
        self.alphabet, self._windows = Alphabet(self.stage.classes), problem.windows(self.stage)
        self._device = device
        self._symbols = _long(with_specials(snapshot.turn.classes, self.alphabet), device)
        self._gumbel = torch.tensor(choice.GUMBEL, device=device)

        self._criterion = Criterion(self.stage.objective, self._windows[-1], problem.identity)
        self._screen = Screen(self.alphabet, device)
        self._terms = Terms(self._criterion, self.alphabet, device)
        counts, assigned = _long(problem.counts, device), (self._symbols[:-2], self.stage.classes)
        self._spelling = Spelling(problem.features, *assigned) if problem.features else None
        self._kinds = [KindsByClass(kinds, counts, *assigned) for kinds in problem.kinds]
        self._add(snapshot.patterns)

    def apply(self, update: Update) -> None:
        words = _long(update.moves.words, self._device)
        targets = _long(update.moves.targets, self._device)
        for evidence in filter(None, [self._spelling, *self._kinds]):
            evidence.move(words, self._symbols[words], targets)
        self._symbols[words] = targets
        if update.changes:
            self._add(update.changes)
        self.version = update.before.following()

    def place(self) -> Place:
        information = mutual_information(self._screen.pairs.double().cpu().numpy())
        if self.stage.objective == "brown":
            return Place(information, None, None)
        return Place(information, *self._criterion.position(self._terms.totals))

    def choose(self, shard: Shard) -> Choices:
        runs = batches(shard, self.stage.classes, self._windows[-1], _CELLS_AT_ONCE)
        return Choices.joined([Choices.among(run.words, *self.scores(run)) for run in runs])

    def recount(self, shards: Iterable[Shard], moves: Moves) -> Changes:
        after = self._symbols.clone()
        after[_long(moves.words, self._device)] = _long(moves.targets, self._device)
        movers = (shard[np.isin(shard.words, moves.words)] for shard in shards)
        return _changes(movers, self._symbols, after, self.alphabet, self._windows)

    def scores(self, shard: Shard) -> tuple[Int32s, Floats]:
        """The classes that each word tries, and how good each is, in nats."""
        stage, totals, words = self.stage, self._terms.totals, _long(shard.words, self._device)
        current, every = self._symbols[words], torch.arange(stage.classes, device=self._device)
        prior = torch.zeros(len(words), len(every), dtype=torch.float64, device=self._device)
        if self._spelling:
            prior += stage.spelling * self._spelling.log_prior(words, current)
        for kinds in self._kinds:
            prior += kinds.gains(words, current)
        weights = Weights() if stage.anneals else self._criterion.weights(totals)
        estimates = prior + self._screen.gains(*self._frames(shard.pairs), current, weights)

        if stage.anneals:
            starts = choice.noise_starts(shard.words, (self.problem.seed, *self.version[:2]))
            noise = self._gumbel[_long(starts, self._device)[:, None] + every]
            estimates += stage.temperatures[self.version.sweep] * noise
            best = _best(estimates, 2)
            return best.int().cpu().numpy(), estimates.gather(1, best).cpu().numpy()

        assert not stage.offered, "only the kernels try a fixed list of classes"
        best = _best(estimates.masked_fill(every == current[:, None], torch.inf), stage.shortlist)
        terms = self._terms.after(*self._frames(shard.of(self._windows[-1])), current, best)
        candidates = best.int().cpu().numpy()
        gains = self._criterion.gains(totals, terms, current.cpu().numpy(), candidates)
        return candidates, gains + prior.gather(1, best).cpu().numpy()

    def _frames(self, contexts: Contexts) -> tuple[Tensor, Tensor, Tensor]:
        """For each distinct frame: its word's place among the words, its fields and its count."""
        owners, words, symbols, counts = _rows(contexts)
        bits, shift = self.alphabet.bits, self.alphabet.bits * contexts.window
        fields = self._symbols[symbols].masked_fill(symbols == words, (1 << bits) - 1)
        both, counts = tally(owners << shift | packed(fields, bits), counts)
        return both >> shift, unpacked(both, contexts.window, bits), counts

    def _add(self, changes: Changes) -> None:
        def patterns(n: int) -> tuple[Tensor, Tensor]:
            keys, counts = (_long(a, self._device) for a in (changes[n].keys, changes[n].counts))
            return unpacked(keys, n, self.alphabet.bits), counts

        self._screen.add(*patterns(2))
        if not self.stage.anneals:
            self._terms.add(*patterns(self._windows[-1]))


def _best(scores: Tensor, length: int) -> Tensor:
    """Each row's best columns, ascending. Ties go to the lowest."""
    return scores.argsort(dim=1, descending=True, stable=True)[:, :length].sort(1).values
