"""Wide passes, which place the words that the sample of a large corpus had too few of.

A pass is a sweep with only one block. The patterns of the whole corpus are counted, the words are
scored against those frozen tables, and then all move at once. So a pass waits for the workers just
three times, and any number of them can share it. Only rare words take part, and their moves
hardly change the tables.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.wordclasses.information import Information
from syntope_core.wordclasses.partition import Assignment
from syntope_core.wordclasses.search import constraints
from syntope_core.wordclasses.search.bigrams import mutual_information
from syntope_core.wordclasses.search.checkpoint import Checkpoint
from syntope_core.wordclasses.search.messages import TraceScores
from syntope_core.wordclasses.search.problem import Pins
from syntope_core.wordclasses.search.schedule import FINAL_SPELLING_WEIGHT, Stage
from syntope_core.wordclasses.search.spelling import FeatureValues
from syntope_core.wordclasses.search.tail import Tail
from syntope_core.wordclasses.stored_classes import PagedClasses
from syntope_jobs.wordclasses.steps.contexts import TailContexts
from syntope_jobs.wordclasses.steps.frozen_tables import FrozenTables, WideWorkers


@dataclass
class WidePasses:
    """Passes in progress. They advance the checkpoint that they are given, in place."""

    workers: WideWorkers  # whose problem counts the tokens that judge each word
    checkpoint: Checkpoint
    last: Stage  # of the search
    pins: Pins | None
    tail: PagedClasses | None = None  # once it has been placed

    @cached_property
    def tables(self) -> FrozenTables:
        """The tables of the current classes."""
        return self.workers.freeze(self.checkpoint.class_of_word, self.tail)

    def finish_stage(self, stage: Stage) -> Iterator[Checkpoint]:
        """Make the stage's passes, or fewer if the words settle. Yields each pass's checkpoint."""
        checkpoint = self.checkpoint
        while checkpoint.sweep < len(stage.temperatures):
            n_moved = self._move_words(stage)
            has_settled = checkpoint.end_sweep(stage, n_moved, self._trace_scores(stage))
            if has_settled or checkpoint.sweep == len(stage.temperatures):
                break
            yield checkpoint
        checkpoint.end_stage()
        yield checkpoint

    def place_tail(
        self, contexts: TailContexts, spelling: FeatureValues | None, pins: Assignment
    ) -> tuple[PagedClasses, Floats]:
        """A last stage of one pass. Returns what `WideWorkers.place_tail` does."""
        words = range(contexts.bands.edges[0], contexts.bands.edges[-1])
        stage = Stage(
            self.last.objective, self.last.n_classes, words, (0.0,), FINAL_SPELLING_WEIGHT
        )
        tail = Tail(contexts.bands, spelling)
        self.tail, sizes = self.workers.place_tail(self.tables, stage, tail, contexts.inboxes, pins)
        del self.tables
        self.checkpoint.end_sweep(stage, len(words), self._trace_scores(stage))
        return self.tail, sizes

    def _move_words(self, stage: Stage) -> int:
        """Move all the words that are due a visit, and return how many changed their class."""
        checkpoint = self.checkpoint
        is_visited = checkpoint.words_to_visit(stage, self.workers.problem.counts[:-1])
        choices = self.workers.choose(self.tables, stage, is_visited)
        current = checkpoint.class_of_word[choices.words]
        class_sizes = np.bincount(checkpoint.class_of_word, minlength=stage.n_classes + 1)
        # There are too few passes for a word that was held back to get another chance.
        choices = constraints.allowed(choices, current, class_sizes, self.pins, limits_growth=False)
        checkpoint.accept(choices)
        n_moved = int(np.count_nonzero(choices.best != current))
        if n_moved:
            del self.tables
        return n_moved

    def _trace_scores(self, stage: Stage) -> TraceScores:
        of_pairs = mutual_information(self.tables.pairs)
        if stage.objective == "brown":
            return TraceScores(of_pairs, None, None)
        exact = Information.from_statistics(self.tables.statistics, self.workers.problem.identity)
        return TraceScores(of_pairs, exact.x, exact.y)
