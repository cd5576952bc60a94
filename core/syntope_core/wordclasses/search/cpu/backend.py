"""An actor's copy of a search's state, and the two things that it computes for a shard of words."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from syntope_core.arrays import Float32s, Floats, Int32s, Int64s, offsets_of
from syntope_core.wordclasses.search.bigrams import mutual_information
from syntope_core.wordclasses.search.contexts import Shard
from syntope_core.wordclasses.search.cpu import choice
from syntope_core.wordclasses.search.cpu.moves import Terms
from syntope_core.wordclasses.search.cpu.screen import Screen, Weights, padded
from syntope_core.wordclasses.search.criteria import Criterion
from syntope_core.wordclasses.search.hash_table import Scratch
from syntope_core.wordclasses.search.keys import Alphabet
from syntope_core.wordclasses.search.kinds import KindsByClass
from syntope_core.wordclasses.search.problem import (
    Changes,
    Choices,
    Moves,
    Place,
    Problem,
    Snapshot,
    Update,
    add_up,
    with_specials,
)
from syntope_core.wordclasses.search.spelling import Spelling

# Of scores and rows of context together. A word is never split, so one may have more.
_CELLS_AT_ONCE = 1 << 20


def batches(shard: Shard, width: int, window: int, cells: int) -> list[Shard]:
    """A shard in runs of words, given so many scores for each."""
    around = shard.of(window)
    batch = offsets_of(around.ends - around.starts + width)[:-1] // cells
    cuts = [*np.flatnonzero(np.diff(batch, prepend=-1)), len(batch)]
    return [shard[start:end] for start, end in pairwise(cuts)]


def count_patterns(
    shards: Iterable[Shard], classes: Int32s, alphabet: Alphabet, windows: list[int]
) -> Changes:
    """Some shards' share of the tables of an assignment."""
    symbols, scratch, parts = with_specials(classes, alphabet), Scratch(), list[Changes]()
    for shard in shards:
        parts.append({n: shard.of(n).changes(None, symbols, alphabet, scratch) for n in windows})
        total, *rest = (len(part[windows[-1]].keys) for part in parts)
        if sum(rest) > max(2 * total, _CELLS_AT_ONCE):
            parts = [add_up(parts, alphabet, scratch)]
    return add_up(parts, alphabet, scratch)


class State:
    def __init__(self, problem: Problem, snapshot: Snapshot) -> None:
        self.problem, self.stage, self.version = problem, snapshot.turn.stage, snapshot.turn.version
        self.alphabet, self._windows = Alphabet(self.stage.classes), problem.windows(self.stage)
        self._symbols = with_specials(snapshot.turn.classes, self.alphabet)
        self._moved = self._symbols.copy()  # the same, but for a moment within `recount`
        self._scratch = Scratch()

        self._criterion = Criterion(self.stage.objective, self._windows[-1], problem.identity)
        self.screen, self.terms = (
            Screen(self.alphabet),
            Terms(self._criterion, self.alphabet, self._scratch),
        )
        assigned = self._symbols[:-2], self.stage.classes
        self._spelling = Spelling(problem.features, *assigned) if problem.features else None
        self._kinds = [KindsByClass(kinds, problem.counts, *assigned) for kinds in problem.kinds]
        self._add(snapshot.patterns)

    def apply(self, update: Update) -> None:
        words, targets = update.moves.words, update.moves.targets
        for evidence in filter(None, [self._spelling, *self._kinds]):
            evidence.move(words, self._symbols[words], targets)
        self._symbols[words] = self._moved[words] = targets
        if update.changes:
            self._add(update.changes)
        self.version = update.before.following()

    def place(self) -> Place:
        information = mutual_information(self.screen.pairs)
        if self.stage.objective == "brown":
            return Place(information, None, None)
        return Place(information, *self._criterion.position(self.terms.totals))

    def choose(self, shard: Shard) -> Choices:
        """The best class for each of a shard's words, while all other words stay put."""
        runs = batches(shard, self.stage.classes, self._windows[-1], _CELLS_AT_ONCE)
        if self.stage.anneals:
            return Choices.joined([self._draw(run) for run in runs])
        return Choices.joined([Choices.among(run.words, *self.scores(run)) for run in runs])

    def recount(self, shards: Iterable[Shard], moves: Moves) -> Changes:
        """Some shards' share of what a block's moves, made all at once, do to the tables."""
        before, after, parts = self._symbols, self._moved, []
        after[moves.words] = moves.targets
        try:
            for shard in shards:
                movers = shard[before[shard.words] != after[shard.words]]
                change = before, after, self.alphabet, self._scratch
                parts.append({n: movers.of(n).changes(*change) for n in self._windows})
        finally:
            after[moves.words] = before[moves.words]
        return add_up(parts, self.alphabet, self._scratch)

    def scores(self, shard: Shard) -> tuple[Int32s, Floats]:
        """The classes that each word tries, and exactly how good each is, in nats."""
        words, stage, totals = shard.words, self.stage, self.terms.totals
        current, prior = self._symbols[words], self._log_prior(words)
        if stage.offered:
            candidates = np.tile(np.arange(stage.offered, dtype=np.int32), (len(words), 1))
        else:
            estimates = self.estimates(shard, self._criterion.weights(totals), prior.copy())
            length = min(stage.shortlist, stage.classes)
            candidates = choice.shortlist(estimates, stage.classes, current, length)

        frames = shard.of(self._windows[-1]).frames(self._symbols, self.alphabet, self._scratch)
        terms = self.terms.after(frames, current, candidates)
        scores = self._criterion.gains(totals, terms, current, candidates)
        scores += np.take_along_axis(prior, candidates, axis=1)
        for kinds in self._kinds:
            scores += kinds.gains(words, current, candidates)
        return candidates, scores

    def estimates(self, shard: Shard, weights: Weights, scores: Float32s) -> Float32s:
        """Add the screen's view of every class to the scores."""
        self.screen.add_gains(shard.pairs, self._symbols, weights, scores)
        for kinds in self._kinds:
            kinds.add_estimates(shard.words, self._symbols[shard.words], scores)
        return scores

    def _draw(self, shard: Shard) -> Choices:
        scores = self.estimates(shard, Weights(), self._log_prior(shard.words))
        starts = choice.noise_starts(shard.words, (self.problem.seed, *self.version[:2]))
        choice.add_noise(scores, starts, self.stage.temperatures[self.version.sweep], choice.GUMBEL)
        return Choices(shard.words, *choice.best_two(scores, self.stage.classes))

    def _add(self, changes: Changes) -> None:
        self.screen.add(changes[2])
        if not self.stage.anneals:
            self.terms.add(changes[self._windows[-1]])

    def _log_prior(self, words: Int64s) -> Float32s:
        if self._spelling:
            return self._spelling.log_prior(words, self._symbols[words], self.stage.spelling)
        return np.zeros((len(words), padded(self.stage.classes)), np.float32)
