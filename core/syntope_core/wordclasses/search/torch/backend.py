"""`SearchBackend` on a device. That protocol documents the public methods."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats, Int32s
from syntope_core.wordclasses.search import noise
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.bigrams import mutual_information
from syntope_core.wordclasses.search.contexts import Contexts, ContextShard
from syntope_core.wordclasses.search.criteria import ScreenWeights
from syntope_core.wordclasses.search.entropy import QUANTA_PER_NAT
from syntope_core.wordclasses.search.messages import Choices, Moves, Snapshot, TraceScores, Update
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.tallies import PatternCounts
from syntope_core.wordclasses.search.torch import patterns
from syntope_core.wordclasses.search.torch.counting import KeyPacking, as_long, upload_together
from syntope_core.wordclasses.search.torch.evidence_tables import (
    TorchKindLikelihood,
    TorchSpellingPrior,
)
from syntope_core.wordclasses.search.torch.moves import TorchTerms
from syntope_core.wordclasses.search.torch.screen import TorchScreen

# Of scores and rows of context together. This bound also keeps the index of a word and a pattern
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
        self._packing = KeyPacking(self.alphabet.bits, self._window, device)
        class_of_symbol = self.alphabet.class_of_symbol(snapshot.state.class_of_word)
        self._class_of_symbol = as_long(class_of_symbol, device)
        n_symbols = self.alphabet.size
        self._one_hot = torch.eye(n_symbols, dtype=torch.float64, device=device)
        # Row i is the noise of all classes for a word whose noise starts at i. It is a view.
        self._noise_rows = torch.tensor(noise.GUMBEL, device=device).unfold(0, stage.n_classes, 1)

        class_of_word = self._class_of_symbol[:-2]
        self._evidence: list[TorchSpellingPrior | TorchKindLikelihood] = []
        if problem.features:
            self._evidence.append(
                TorchSpellingPrior(
                    problem.features, class_of_word, n_symbols, stage.spelling_weight
                )
            )
        if problem.kinds:
            self._evidence.append(
                TorchKindLikelihood(problem.kinds, problem.counts, class_of_word, n_symbols)
            )

        self._criterion = problem.criterion(stage)
        self._screen = TorchScreen(self.alphabet, device)
        self._terms = TorchTerms(self._criterion, self._packing, device)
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
        packing = KeyPacking(alphabet.bits, max(window_sizes), device)
        return patterns.count_changes(shards, None, class_of_symbol, packing, window_sizes)

    def choose(self, shard: ContextShard) -> Choices:
        batches = shard.batches(self.stage.n_classes, self._window, _CELLS_AT_ONCE)
        return Choices.concatenate(
            [Choices.from_scores(batch.words, *self.scores(batch)) for batch in batches]
        )

    def scores(self, shard: ContextShard) -> tuple[Int32s, Floats]:
        """In a stage that anneals, these are the two best classes after noise has been added."""
        return self._draw(shard) if self.stage.anneals else self._try_candidates(shard)

    def count_changes(self, shards: Iterable[ContextShard], moves: Moves) -> PatternCounts:
        words, targets = upload_together([moves.words, moves.targets], self._device)
        before = self._class_of_symbol
        after = before.index_put((words,), targets)
        movers = (shard[np.isin(shard.words, moves.words)] for shard in shards)
        return patterns.count_changes(movers, before, after, self._packing, self._window_sizes)

    def apply(self, update: Update) -> None:
        if len(update.moves.words):
            moves = [update.moves.words, update.moves.targets]
            words, targets = upload_together(moves, self._device)
            sources = self._class_of_symbol[words]
            for evidence in self._evidence:
                evidence.counts.move(words, sources, targets)
            self._class_of_symbol[words] = targets
        if update.changes:
            self._add_to_tables(update.changes)
        self.version = update.before.following()

    def trace_scores(self) -> TraceScores:
        information = mutual_information(self._screen.pairs.cpu().numpy())
        if self.stage.objective == "brown":
            return TraceScores(information, None, None)
        return TraceScores(information, *self._criterion.position(self._terms.totals))

    def _draw(self, shard: ContextShard) -> tuple[Int32s, Floats]:
        """Each word's two best classes by the screen, with the same noise as on a CPU."""
        key = self.problem.seed, self.version.stage, self.version.sweep
        on_host = [*patterns.row_spans(shard.pairs), noise.noise_starts(shard.words, key)]
        on_device = upload_together(on_host, self._device)
        spans, noise_starts = on_device[:-1], on_device[-1]
        words = spans[0]
        is_own = self._one_hot[self._class_of_symbol[words]]

        estimates = self._estimates(shard.pairs, spans, is_own, ScreenWeights())
        estimates += self._evidence_scores(words, is_own)
        temperature = self.stage.temperatures[self.version.sweep]
        estimates.add_(self._noise_rows[noise_starts], alpha=temperature)
        best_two = _best_columns(estimates, 2)
        classes, scores = torch.stack([best_two, estimates.gather(1, best_two)]).cpu().numpy()
        return classes.astype(np.int32), scores

    def _try_candidates(self, shard: ContextShard) -> tuple[Int32s, Floats]:
        """The exact score of each word in a few classes: those offered, or else its shortlist."""
        stage = self.stage
        totals = self._terms.totals
        windows = shard.contexts(self._window)
        on_host = [patterns.row_spans(shard.pairs), patterns.row_spans(windows)]
        pair_spans, window_spans = upload_together(on_host, self._device)
        words = pair_spans[0]
        current = self._class_of_symbol[words]
        is_own = self._one_hot[current]

        evidence = self._evidence_scores(words, is_own)
        if stage.n_offered:
            candidates = torch.arange(stage.n_offered, device=self._device).expand(len(words), -1)
        else:
            weights = self._criterion.screen_weights(totals)
            estimates = self._estimates(shard.pairs, pair_spans, is_own, weights).add_(evidence)
            estimates.masked_fill_(is_own[:, : stage.n_classes] > 0, torch.inf)
            candidates = _best_columns(estimates, stage.shortlist)

        rows = patterns.copy_rows(windows, window_spans)
        frames = patterns.count_frames(rows, self._class_of_symbol, self._packing)
        quanta = self._terms.after_moves(frames, current, candidates)

        # All goes back in one copy. `Criterion` has the few numbers that are left on the host.
        results = [
            current[:, None].expand_as(candidates),
            candidates,
            evidence.gather(1, candidates),
        ]
        found = torch.stack([*results, *quanta.unbind(2)]).cpu().numpy()
        own, tried = found[:2].astype(np.int32)
        terms = dict(zip(self._terms.names, found[3:] / QUANTA_PER_NAT, strict=True))
        return tried, self._criterion.gains(totals, terms, own[:, 0], tried) + found[2]

    def _estimates(
        self, pairs: Contexts, spans: Tensor, is_own: Tensor, weights: ScreenWeights
    ) -> Tensor:
        """(words, K): the screen's estimate of every class."""
        rows = patterns.copy_rows(pairs, spans)
        estimates = self._screen.estimates(rows, self._class_of_symbol, is_own, weights)
        return estimates[:, : self.stage.n_classes]

    def _evidence_scores(self, words: Tensor, is_own: Tensor) -> Tensor:
        """(words, K): what spelling and kinds say of every class."""
        scores = torch.zeros_like(is_own)
        for evidence in self._evidence:
            scores += evidence.scores(words, is_own)
        return scores[:, : self.stage.n_classes]

    def _add_to_tables(self, changes: PatternCounts) -> None:
        def on_device(window: int) -> tuple[Tensor, Tensor]:
            tallies = changes[window]
            keys, counts = upload_together([tallies.keys, tallies.counts], self._device)
            return self._packing.unpack(keys, window), counts

        self._screen.add(*on_device(2))
        if not self.stage.anneals:  # annealing uses the screen alone
            self._terms.add(*on_device(self._window))


def _best_columns(scores: Tensor, length: int) -> Tensor:
    """Each row's best `length` columns, ascending. Ties go to the lowest."""
    return scores.argsort(dim=1, descending=True, stable=True)[:, :length].sort(1).values
