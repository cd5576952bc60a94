"""The exchange algorithm, a block of words at a time, through the stages of a schedule.

This is the driver's side. For each block it asks the workers for the words' best classes, holds
some words back, asks what the remaining moves do to the counts, and makes them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from syntope_core.arrays import Bools, Floats, Int32s, Int64s
from syntope_core.wordclasses.search import constraints
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.bigrams import pair_matrix
from syntope_core.wordclasses.search.checkpoint import Checkpoint
from syntope_core.wordclasses.search.merging import merge_down
from syntope_core.wordclasses.search.messages import (
    Choices,
    Moves,
    SearchState,
    TraceScores,
    Update,
    Version,
)
from syntope_core.wordclasses.search.problem import Pins, Problem
from syntope_core.wordclasses.search.schedule import MANY_CLASSES, Stage
from syntope_core.wordclasses.search.sharding import N_BLOCKS
from syntope_core.wordclasses.search.tallies import PatternCounts


class SearchWorkers(Protocol):
    """All the workers of a search as one. Each answer covers every shard that it concerns."""

    def count_patterns(
        self, class_of_word: Int32s, alphabet: Alphabet, window_sizes: list[int]
    ) -> PatternCounts:
        """How often each pattern occurs in the corpus under these classes."""

    def choose(self, state: SearchState, is_visited: Bools) -> Choices:
        """The choices of the next block's words. `is_visited` says which of them to score."""

    def count_changes(self, state: SearchState, moves: Moves) -> PatternCounts:
        """What moves of the next block's words do to the counts of patterns."""

    def trace_scores(self, state: SearchState) -> TraceScores:
        """How good the state's classes are."""


@dataclass(frozen=True)
class ExchangeSearch:
    """A search in progress. It advances the checkpoint that it is given, in place."""

    problem: Problem
    stages: Sequence[Stage]
    checkpoint: Checkpoint
    workers: SearchWorkers
    pins: Pins | None

    def finish_stage(self, on_block: Callable[[], None]) -> Iterator[Checkpoint]:
        """Sweep until the words settle, and then merge classes down to those of the next stage.

        Yields the checkpoint after each sweep, and calls `on_block` after each block.
        """
        checkpoint = self.checkpoint
        stage = self.stages[checkpoint.stage]
        state = SearchState(
            stage, Version(checkpoint.stage, checkpoint.sweep, block=0), checkpoint.class_of_word
        )
        class_sizes = np.bincount(checkpoint.class_of_word, minlength=stage.n_classes + 1)

        while checkpoint.sweep < len(stage.temperatures):
            n_moved = 0
            is_visited = checkpoint.words_to_visit(stage, self.problem.counts)
            for block in range(N_BLOCKS):
                update = self._move_block(state, is_visited[block::N_BLOCKS], class_sizes)
                state = SearchState(
                    stage, state.version.following(), checkpoint.class_of_word, update
                )
                n_moved += len(update.moves.words)
                on_block()
            if checkpoint.end_sweep(stage, n_moved, self.workers.trace_scores(state)):
                break
            yield checkpoint

        if checkpoint.stage + 1 < len(self.stages):
            self._merge_classes(stage.n_classes, self.stages[checkpoint.stage + 1].n_classes)
        checkpoint.end_stage()
        yield checkpoint

    def _move_block(self, state: SearchState, is_visited: Bools, class_sizes: Int64s) -> Update:
        """Move the next block's words, and keep `class_sizes` (K + 1,) up to date."""
        choices = self.workers.choose(state, is_visited)
        current = self.checkpoint.class_of_word[choices.words]
        has_many_classes = state.stage.n_classes > MANY_CLASSES
        choices = constraints.allowed(choices, current, class_sizes, self.pins, has_many_classes)

        is_moving = choices.best != current
        moves = Moves(choices.words[is_moving], choices.best[is_moving])
        changes = self.workers.count_changes(state, moves) if is_moving.any() else {}
        class_sizes[:] = constraints.sizes_after(choices, current, class_sizes)
        self.checkpoint.accept(choices)
        return Update(state.version, moves, changes)

    def _merge_classes(self, n_classes: int, n_left: int) -> None:
        """Merge the current classes until only so many are left, if there are more."""
        if n_left >= n_classes:
            return
        checkpoint = self.checkpoint
        n_pinned = self.pins.n_pinned_classes if self.pins else 0
        new_class = merge_down(self._pairs_with_kinds(n_classes), n_classes, n_left, n_pinned)
        with_waiting = np.append(new_class, np.int32(Alphabet(n_left).waiting))
        checkpoint.class_of_word = with_waiting[checkpoint.class_of_word]
        checkpoint.merged_into = new_class[checkpoint.merged_into]

    def _pairs_with_kinds(self, n_classes: int) -> Floats:
        """The matrix of pairs of classes, with a further symbol for each kind of token.

        A kind counts as standing before each of its tokens, so merges avoid mixing kinds.
        """
        class_of_word = self.checkpoint.class_of_word
        alphabet = Alphabet(n_classes)
        pairs = pair_matrix(self.workers.count_patterns(class_of_word, alphabet, [2])[2], alphabet)
        for kinds in self.problem.kinds:
            tokens = kinds.tokens_by_class(self.problem.counts, class_of_word, n_classes + 1)
            pairs = np.pad(pairs, (0, len(tokens)))
            pairs[-len(tokens) :, :n_classes] = kinds.weight * tokens[:, :n_classes]
        return pairs
