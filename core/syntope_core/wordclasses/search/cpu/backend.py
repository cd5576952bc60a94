"""`SearchBackend` on a CPU. That protocol documents the public methods."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from syntope_core.arrays import Float32s, Floats, Int32s
from syntope_core.wordclasses.search import noise
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.bigrams import mutual_information
from syntope_core.wordclasses.search.contexts import ContextShard
from syntope_core.wordclasses.search.cpu import choice, patterns
from syntope_core.wordclasses.search.cpu.kind_likelihood import KindLikelihood
from syntope_core.wordclasses.search.cpu.moves import Terms
from syntope_core.wordclasses.search.cpu.screen import Screen, padded
from syntope_core.wordclasses.search.cpu.spelling_prior import SpellingPrior
from syntope_core.wordclasses.search.criteria import ScreenWeights
from syntope_core.wordclasses.search.evidence import Evidence, EvidenceScores
from syntope_core.wordclasses.search.hash_table import ScratchTable
from syntope_core.wordclasses.search.messages import Choices, Moves, Snapshot, TraceScores, Update
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.tallies import PatternCounts, add_up

_CELLS_AT_ONCE = 1 << 20  # of scores and rows of context together: a few MB


class CpuBackend:
    """One worker's tables as NumPy arrays, and the scoring of moves by Numba kernels."""

    def __init__(self, problem: Problem, snapshot: Snapshot, device: str = "cpu") -> None:
        self.problem = problem
        self.stage = stage = snapshot.state.stage
        self.version = snapshot.state.version
        self.alphabet = Alphabet(stage.n_classes)
        self._window_sizes = problem.window_sizes(stage)
        self._window = self._window_sizes[-1]  # that of the criterion
        class_of_word = snapshot.state.class_of_word
        self._class_of_symbol = self.alphabet.class_of_symbol(class_of_word)
        # A second copy, in which `count_changes` tries out moves without copying V classes.
        self._class_after_moves = self._class_of_symbol.copy()
        self._scratch = ScratchTable()

        self._priors = []
        if problem.features:
            self._priors.append(
                SpellingPrior(
                    problem.features, class_of_word, stage.n_classes, stage.spelling_weight
                )
            )
        self._likelihoods = [
            KindLikelihood(kinds, problem.counts, class_of_word, stage.n_classes)
            for kinds in problem.kinds
        ]

        self._criterion = problem.criterion(stage)
        self.screen = Screen(self.alphabet)
        self.terms = Terms(self._criterion, self.alphabet, self._scratch)
        self._add_to_tables(snapshot.patterns)

    @property
    def _evidence(self) -> list[Evidence[NDArray[Any]]]:
        return [*self._priors, *self._likelihoods]

    @property
    def class_of_word(self) -> Int32s:
        return self._class_of_symbol[:-2]

    def for_page(self, page: Problem) -> Self:
        """The same tables, to choose classes for a page of the tail, in the symbols of `tail`."""
        backend = copy(self)
        waiting = self.alphabet.waiting
        classes = np.append(np.full(len(page.counts), waiting), np.arange(waiting + 1))
        backend._class_of_symbol = self.alphabet.class_of_symbol(classes.astype(np.int32))
        if page.features:
            backend._priors = [prior.for_outsiders(page.features.rows) for prior in self._priors]
        backend._likelihoods = [
            likelihood.for_outsiders(kinds.kind_of_word, page.counts)
            for likelihood, kinds in zip(self._likelihoods, page.kinds, strict=True)
        ]
        return backend

    @staticmethod
    def upload(shard: ContextShard, device: str) -> ContextShard:
        return shard

    @staticmethod
    def count_patterns(
        shards: Iterable[ContextShard],
        class_of_word: Int32s,
        alphabet: Alphabet,
        window_sizes: list[int],
        device: str = "cpu",
    ) -> PatternCounts:
        class_of_symbol = alphabet.class_of_symbol(class_of_word)
        scratch = ScratchTable()
        parts: list[PatternCounts] = []
        for shard in shards:
            parts.append(_changes(shard, None, class_of_symbol, alphabet, window_sizes, scratch))
            # To bound memory, add the parts up whenever the new ones outweigh the sum so far.
            keys_in_sum, *keys_in_new = (len(part[window_sizes[-1]].keys) for part in parts)
            if sum(keys_in_new) > max(2 * keys_in_sum, _CELLS_AT_ONCE):
                parts = [add_up(parts, alphabet, scratch)]
        return add_up(parts, alphabet, scratch)

    def choose(self, shard: ContextShard) -> Choices:
        choices = []
        for batch in shard.batches(self.stage.n_classes, self._window, _CELLS_AT_ONCE):
            if self.stage.anneals:
                choices.append(self._draw(batch))
            else:
                choices.append(Choices.from_scores(batch.words, *self.scores(batch)))
        return Choices.concatenate(choices)

    def scores(self, shard: ContextShard) -> tuple[Int32s, Floats]:
        stage = self.stage
        totals = self.terms.totals
        current = self._class_of_symbol[shard.words]
        evidence = [table.score(shard.words, current) for table in self._evidence]
        if stage.n_offered:
            candidates = np.tile(np.arange(stage.n_offered, dtype=np.int32), (len(current), 1))
        else:
            estimates = self.estimates(shard, self._criterion.screen_weights(totals), evidence)
            length = min(stage.shortlist, stage.n_classes)
            candidates = choice.shortlist(estimates, stage.n_classes, current, length)

        frames = patterns.count_frames(
            shard.contexts(self._window), self._class_of_symbol, self.alphabet, self._scratch
        )
        terms = self.terms.after_moves(frames, current, candidates)
        scores = self._criterion.gains(totals, terms, current, candidates)
        for evidence_scores in evidence:
            scores += evidence_scores.exact(candidates)
        return candidates, scores

    def estimates(
        self,
        shard: ContextShard,
        weights: ScreenWeights,
        evidence: Sequence[EvidenceScores[NDArray[Any]]] = (),
    ) -> Float32s:
        """(words, padded K): the screen's estimate of every class, with that of the evidence.

        The sum starts from the prior. In single precision another order rounds differently, which
        would change the classes that a seed gives.
        """
        scores = np.zeros((len(shard.words), padded(self.stage.n_classes)), np.float32)
        for prior in evidence[: len(self._priors)]:
            prior.add_estimates(scores)
        self.screen.add_estimates(shard.pairs, self._class_of_symbol, weights, scores)
        for likelihood in evidence[len(self._priors) :]:
            likelihood.add_estimates(scores)
        return scores

    def count_changes(self, shards: Iterable[ContextShard], moves: Moves) -> PatternCounts:
        before, after = self._class_of_symbol, self._class_after_moves
        parts = []
        after[moves.words] = moves.targets
        try:
            for shard in shards:
                movers = shard[before[shard.words] != after[shard.words]]
                parts.append(
                    _changes(
                        movers, before, after, self.alphabet, self._window_sizes, self._scratch
                    )
                )
        finally:
            after[moves.words] = before[moves.words]
        return add_up(parts, self.alphabet, self._scratch)

    def apply(self, update: Update) -> None:
        words, targets = update.moves.words, update.moves.targets
        for table in self._evidence:
            table.move(words, self._class_of_symbol[words], targets)
        self._class_of_symbol[words] = targets
        self._class_after_moves[words] = targets
        if update.changes:
            self._add_to_tables(update.changes)
        self.version = update.before.following()

    def trace_scores(self) -> TraceScores:
        information = mutual_information(self.screen.pairs)
        if self.stage.objective == "brown":
            return TraceScores(information, None, None)
        return TraceScores(information, *self._criterion.position(self.terms.totals))

    def _draw(self, shard: ContextShard) -> Choices:
        """Draw each word's class from the softmax of its estimates, at the sweep's temperature."""
        current = self._class_of_symbol[shard.words]
        evidence = [table.score(shard.words, current) for table in self._evidence]
        scores = self.estimates(shard, ScreenWeights(), evidence)
        key = self.problem.seed, self.version.stage, self.version.sweep
        temperature = self.stage.temperatures[self.version.sweep]
        choice.add_noise(scores, noise.noise_starts(shard.words, key), temperature, noise.GUMBEL)
        return Choices(shard.words, *choice.best_two(scores, self.stage.n_classes))

    def _add_to_tables(self, changes: PatternCounts) -> None:
        self.screen.add(changes[2])
        if not self.stage.anneals:  # annealing uses the screen alone
            self.terms.add(changes[self._window])


def _changes(
    movers: ContextShard,
    before: Int32s | None,
    after: Int32s,
    alphabet: Alphabet,
    window_sizes: list[int],
    scratch: ScratchTable,
) -> PatternCounts:
    """`patterns.count_changes` for each size of window."""
    return {
        window: patterns.count_changes(movers.contexts(window), before, after, alphabet, scratch)
        for window in window_sizes
    }
