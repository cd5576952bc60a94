"""`SearchBackend` on a device. That protocol documents the public methods."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.wordclasses.search import noise
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.bigrams import mutual_information
from syntope_core.wordclasses.search.contexts import Contexts, ContextShard
from syntope_core.wordclasses.search.criteria import ScreenWeights
from syntope_core.wordclasses.search.evidence import Evidence
from syntope_core.wordclasses.search.messages import Choices, Moves, Snapshot, TraceScores, Update
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.tallies import PatternCounts
from syntope_core.wordclasses.search.torch import patterns
from syntope_core.wordclasses.search.torch.counting import as_long, unpack
from syntope_core.wordclasses.search.torch.evidence_tables import (
    TorchKindLikelihood,
    TorchSpellingPrior,
)
from syntope_core.wordclasses.search.torch.moves import TorchTerms
from syntope_core.wordclasses.search.torch.screen import TorchScreen

# Of scores and rows of context together. This bound also keeps the index of a move and a pattern
# within one 64-bit key, for any K and window.
_CELLS_AT_ONCE = 1 << 22


class TorchBackend:
    """One worker's tables as tensors, and the scoring of a whole batch of moves at once."""

    def __init__(self, problem: Problem, snapshot: Snapshot, device: str) -> None:
        self.problem = problem
        self.stage = stage = snapshot.state.stage
        self.version = snapshot.state.version
        self.alphabet = Alphabet(stage.n_classes)
        self._window_sizes = problem.window_sizes(stage)
        self._window = self._window_sizes[-1]  # that of the criterion
        self._device = device
        class_of_symbol = self.alphabet.class_of_symbol(snapshot.state.class_of_word)
        self._class_of_symbol = as_long(class_of_symbol, device)
        self._gumbel = torch.tensor(noise.GUMBEL, device=device)

        class_of_word = self._class_of_symbol[:-2]
        counts = as_long(problem.counts, device)
        self._evidence: list[Evidence[Tensor]] = []
        if problem.features:
            self._evidence.append(
                TorchSpellingPrior(
                    problem.features, class_of_word, stage.n_classes, stage.spelling_weight
                )
            )
        for kinds in problem.kinds:
            self._evidence.append(
                TorchKindLikelihood(kinds, counts, class_of_word, stage.n_classes)
            )

        self._criterion = problem.criterion(stage)
        self._screen = TorchScreen(self.alphabet, device)
        self._terms = TorchTerms(self._criterion, self.alphabet, device)
        self._add_to_tables(snapshot.patterns)

    @staticmethod
    def upload(shard: ContextShard, device: str) -> ContextShard:
        def on_device(contexts: Contexts) -> Contexts:
            return replace(contexts, rows=torch.tensor(contexts.rows, device=device))

        return ContextShard(on_device(shard.pairs), on_device(shard.windows))

    @staticmethod
    def count_patterns(
        shards: Iterable[ContextShard],
        class_of_word: Int32s,
        alphabet: Alphabet,
        window_sizes: list[int],
        device: str,
    ) -> PatternCounts:
        class_of_symbol = as_long(alphabet.class_of_symbol(class_of_word), device)
        return patterns.count_changes(shards, None, class_of_symbol, alphabet, window_sizes)

    def choose(self, shard: ContextShard) -> Choices:
        batches = shard.batches(self.stage.n_classes, self._window, _CELLS_AT_ONCE)
        return Choices.concatenate(
            [Choices.from_scores(batch.words, *self.scores(batch)) for batch in batches]
        )

    def scores(self, shard: ContextShard) -> tuple[Int32s, Floats]:
        """In a stage that anneals, these are the two best classes after noise has been added."""
        stage = self.stage
        totals = self._terms.totals
        words = as_long(shard.words, self._device)
        current = self._class_of_symbol[words]
        evidence = [table.score(words, current) for table in self._evidence]
        estimates = words.new_zeros((len(words), stage.n_classes), dtype=torch.float64)
        for evidence_scores in evidence:
            evidence_scores.add_estimates(estimates)
        weights = ScreenWeights() if stage.anneals else self._criterion.screen_weights(totals)
        estimates += self._screen.estimates(self._frames(shard.pairs), current, weights)

        if stage.anneals:
            estimates += stage.temperatures[self.version.sweep] * self._noise(shard.words)
            best_two = _best_columns(estimates, 2)
            return best_two.int().cpu().numpy(), estimates.gather(1, best_two).cpu().numpy()

        if stage.n_offered:
            raise NotImplementedError("only the CPU backend tries a fixed list of classes")
        is_own = torch.arange(stage.n_classes, device=self._device) == current[:, None]
        shortlists = _best_columns(estimates.masked_fill(is_own, torch.inf), stage.shortlist)
        frames = self._frames(shard.contexts(self._window))
        terms = self._terms.after_moves(frames, current, shortlists)
        candidates = shortlists.int().cpu().numpy()
        gains = self._criterion.gains(totals, terms, current.cpu().numpy(), candidates)
        from_evidence = torch.zeros_like(shortlists, dtype=torch.float64)
        for evidence_scores in evidence:
            from_evidence += evidence_scores.exact(shortlists)
        return candidates, gains + from_evidence.cpu().numpy()

    def count_changes(self, shards: Iterable[ContextShard], moves: Moves) -> PatternCounts:
        before = self._class_of_symbol
        after = before.clone()
        after[as_long(moves.words, self._device)] = as_long(moves.targets, self._device)
        movers = (shard[np.isin(shard.words, moves.words)] for shard in shards)
        return patterns.count_changes(movers, before, after, self.alphabet, self._window_sizes)

    def apply(self, update: Update) -> None:
        words = as_long(update.moves.words, self._device)
        targets = as_long(update.moves.targets, self._device)
        for table in self._evidence:
            table.move(words, self._class_of_symbol[words], targets)
        self._class_of_symbol[words] = targets
        if update.changes:
            self._add_to_tables(update.changes)
        self.version = update.before.following()

    def trace_scores(self) -> TraceScores:
        information = mutual_information(self._screen.pairs.double().cpu().numpy())
        if self.stage.objective == "brown":
            return TraceScores(information, None, None)
        return TraceScores(information, *self._criterion.position(self._terms.totals))

    def _frames(self, contexts: Contexts) -> patterns.WordFrames:
        return patterns.count_frames(contexts, self._class_of_symbol, self.alphabet)

    def _noise(self, words: Int64s) -> Tensor:
        """(words, K): the Gumbel noise of this sweep, which is the same as on a CPU."""
        key = self.problem.seed, self.version.stage, self.version.sweep
        starts = as_long(noise.noise_starts(words, key), self._device)
        all_classes = torch.arange(self.stage.n_classes, device=self._device)
        return self._gumbel[starts[:, None] + all_classes]

    def _add_to_tables(self, changes: PatternCounts) -> None:
        def on_device(window: int) -> tuple[Tensor, Tensor]:
            keys = as_long(changes[window].keys, self._device)
            counts = as_long(changes[window].counts, self._device)
            return unpack(keys, window, self.alphabet.bits), counts

        self._screen.add(*on_device(2))
        if not self.stage.anneals:  # annealing uses the screen alone
            self._terms.add(*on_device(self._window))


def _best_columns(scores: Tensor, length: int) -> Tensor:
    """Each row's best `length` columns, ascending. Ties go to the lowest."""
    return scores.argsort(dim=1, descending=True, stable=True)[:, :length].sort(1).values
