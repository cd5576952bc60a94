"""The exchange algorithm, a block of words at a time, through the stages of a schedule.

This is the driver's side. For each block it asks the workers for the words' best classes, holds
some words back, asks what the remaining moves do to the counts, and makes them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from syntope_core.arrays import Bools, Floats, Int32s, Int64s
from syntope_core.wordclasses.search import constraints, schedule
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.bigrams import pair_matrix
from syntope_core.wordclasses.search.checkpoint import Checkpoint, TraceRow
from syntope_core.wordclasses.search.indexing import N_BLOCKS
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
from syntope_core.wordclasses.search.schedule import Stage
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


class ExchangeSearch:
    """A search in progress. It advances the checkpoint that it is given, in place."""

    def __init__(
        self,
        problem: Problem,
        stages: Sequence[Stage],
        checkpoint: Checkpoint,
        workers: SearchWorkers,
        pins: Pins | None = None,
    ) -> None:
        self._problem = problem
        self._stages = stages
        self._checkpoint = checkpoint
        self._workers = workers
        self._pins = pins

    def finish_stage(self, on_block: Callable[[], None]) -> Iterator[Checkpoint]:
        """Sweep until the words settle, and then merge classes down to those of the next stage.

        Yields the checkpoint after each sweep, and calls `on_block` after each block.
        """
        checkpoint = self._checkpoint
        stage = self._stages[checkpoint.stage]
        state = SearchState(
            stage, Version(checkpoint.stage, checkpoint.sweep, block=0), checkpoint.class_of_word
        )
        class_sizes = np.bincount(checkpoint.class_of_word, minlength=stage.n_classes + 1)

        for temperature in stage.temperatures[checkpoint.sweep :]:
            n_moved = 0
            is_visited = self._words_to_visit(stage)
            for block in range(N_BLOCKS):
                update = self._move_block(state, is_visited[block::N_BLOCKS], class_sizes)
                state = SearchState(
                    stage, state.version.following(), checkpoint.class_of_word, update
                )
                n_moved += len(update.moves.words)
                on_block()
            checkpoint.sweep += 1
            self._record_sweep(state, temperature, n_moved)
            if temperature == 0 and n_moved <= schedule.SETTLED_SHARE * len(stage.words):
                break
            yield checkpoint

        if checkpoint.stage + 1 < len(self._stages):
            self._merge_classes(stage.n_classes, self._stages[checkpoint.stage + 1].n_classes)
        checkpoint.stage += 1
        checkpoint.sweep = 0
        yield checkpoint

    def _words_to_visit(self, stage: Stage) -> Bools:
        """(V,): the stage's words, less those that rest because they won by a wide margin."""
        checkpoint = self._checkpoint
        is_visited = _mask(stage.words, len(checkpoint.class_of_word))
        if not stage.anneals and checkpoint.sweep % schedule.VISIT_ALL_EVERY != 0:
            for_tokens = schedule.RESTING_MARGIN_PER_TOKEN * self._problem.counts
            is_visited &= checkpoint.margin <= schedule.RESTING_MARGIN + for_tokens
        return is_visited

    def _move_block(self, state: SearchState, is_visited: Bools, class_sizes: Int64s) -> Update:
        """Move the next block's words, and keep `class_sizes` (K + 1,) up to date."""
        checkpoint = self._checkpoint
        choices = self._workers.choose(state, is_visited)
        current = checkpoint.class_of_word[choices.words]
        if self._pins:
            choices = constraints.hold(choices, self._pins.is_pinned[choices.words], current)
        if state.stage.n_classes > schedule.MANY_CLASSES:
            choices = constraints.limit_growth(choices, current, class_sizes)
        choices = constraints.keep_classes_alive(choices, current, class_sizes)
        checkpoint.runner_up[choices.words] = choices.runner_up
        checkpoint.margin[choices.words] = choices.margin

        is_moving = choices.best != current
        moves = Moves(choices.words[is_moving], choices.best[is_moving])
        changes = self._workers.count_changes(state, moves) if is_moving.any() else {}
        class_sizes[:] = constraints.sizes_after(choices, current, class_sizes)
        checkpoint.class_of_word[moves.words] = moves.targets
        return Update(state.version, moves, changes)

    def _record_sweep(self, state: SearchState, temperature: float, n_moved: int) -> None:
        checkpoint = self._checkpoint
        row = TraceRow(
            stage=checkpoint.stage + 1,
            objective=state.stage.objective,
            classes=state.stage.n_classes,
            sweep=checkpoint.sweep,
            temperature=temperature,
            moved=n_moved,
            **self._workers.trace_scores(state)._asdict(),
        )
        checkpoint.trace.append(row)

    def _merge_classes(self, n_classes: int, n_left: int) -> None:
        """Merge the current classes until only so many are left, if there are more."""
        if n_left >= n_classes:
            return
        checkpoint = self._checkpoint
        n_pinned = self._pins.n_pinned_classes if self._pins else 0
        new_class = merge_down(self._pairs_with_kinds(n_classes), n_classes, n_left, n_pinned)
        with_waiting = np.append(new_class, np.int32(Alphabet(n_left).waiting))
        checkpoint.class_of_word = with_waiting[checkpoint.class_of_word]
        checkpoint.merged_into = new_class[checkpoint.merged_into]

    def _pairs_with_kinds(self, n_classes: int) -> Floats:
        """The matrix of pairs of classes, with a further symbol for each kind of token.

        A kind counts as standing before each of its tokens, so merges avoid mixing kinds.
        """
        class_of_word = self._checkpoint.class_of_word
        alphabet = Alphabet(n_classes)
        pairs = pair_matrix(self._workers.count_patterns(class_of_word, alphabet, [2])[2], alphabet)
        for kinds in self._problem.kinds:
            tokens = kinds.tokens_by_class(self._problem.counts, class_of_word, n_classes + 1)
            pairs = np.pad(pairs, (0, len(tokens)))
            pairs[-len(tokens) :, :n_classes] = kinds.weight * tokens[:, :n_classes]
        return pairs


def local_choices(
    stage: Stage, stage_number: int, class_of_word: Int32s, workers: SearchWorkers
) -> Choices:
    """Each word's best class while all the others stay put: the test of the paper's section 5.2.

    Workers tell stages apart by their numbers, so each call needs a number of its own.
    """
    state = SearchState(stage, Version(stage_number, 0, 0), class_of_word)
    is_visited = _mask(stage.words, len(class_of_word))
    no_moves = Moves(np.empty(0, np.int64), np.empty(0, np.int32))
    choices = []
    for block in range(N_BLOCKS):
        choices.append(workers.choose(state, is_visited[block::N_BLOCKS]))
        update = Update(state.version, no_moves, {})
        state = SearchState(stage, state.version.following(), class_of_word, update)
    return Choices.concatenate(choices)


def _mask(words: range, n_words: int) -> Bools:
    """For each word of the vocabulary, whether it is in the range."""
    mask = np.zeros(n_words, bool)
    mask[words.start : words.stop] = True
    return mask
