"""Where a search stands between two sweeps, in a form that can be saved and resumed."""

import json
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Bools, Floats, Int32s, Int64s
from syntope_core.wordclasses.search import schedule
from syntope_core.wordclasses.search.messages import Choices, TraceScores
from syntope_core.wordclasses.search.schedule import Stage


@dataclass(frozen=True)
class TraceRow:
    """The record of one sweep. The fields are the columns of the table `search_trace`."""

    stage: int  # from 1
    objective: str
    classes: int  # how many the stage has
    sweep: int  # from 1 in each stage
    temperature: float
    moved: int  # words
    bigram_information: float  # between the classes of neighbours, in nats
    x: float | None  # x and y are unknown in a stage that only counts bigrams
    y: float | None


@dataclass
class Checkpoint:
    """A search between two sweeps. It can go on from here as if it had never stopped.

    The checkpoint after the last stage is the search's result.
    """

    stage: int  # the stage and the sweep that come next, from 0
    sweep: int
    class_of_word: Int32s  # (V,), with K for a word that waits
    runner_up: Int32s  # (V,): the second best class when the word was last visited
    margin: Floats  # (V,): by how many nats the word's class was then better
    trace: list[TraceRow]
    merged_into: Int32s  # for each class of the first stage, the class that it is now a part of

    @classmethod
    def at_start(cls, class_of_word: Int32s, n_classes: int) -> Self:
        """Before the first sweep. None of the first stage's `n_classes` may be empty."""
        return cls(
            stage=0,
            sweep=0,
            class_of_word=class_of_word,
            runner_up=np.zeros_like(class_of_word),
            margin=np.zeros(len(class_of_word)),
            trace=[],
            merged_into=np.arange(n_classes, dtype=np.int32),
        )

    def words_to_visit(self, stage: Stage, counts: Int64s) -> Bools:
        """(V,): the stage's words, less those that rest because they won by a wide margin."""
        is_visited = np.zeros(len(counts), bool)
        is_visited[stage.words.start : stage.words.stop] = True
        visits_all = stage.anneals or self.sweep % schedule.VISIT_ALL_EVERY == 0
        if stage.lets_words_rest and not visits_all:
            for_tokens = schedule.RESTING_MARGIN_PER_TOKEN * counts
            is_visited &= self.margin <= schedule.RESTING_MARGIN + for_tokens
        return is_visited

    def accept(self, choices: Choices) -> None:
        """Put each word in its best class."""
        self.class_of_word[choices.words] = choices.best
        self.runner_up[choices.words] = choices.runner_up
        self.margin[choices.words] = choices.margin

    def end_sweep(self, stage: Stage, n_moved: int, scores: TraceScores) -> bool:
        """Record a sweep in the trace, and say whether the words have settled."""
        temperature = stage.temperatures[self.sweep]
        self.sweep += 1
        where = self.stage + 1, stage.objective, stage.n_classes, self.sweep
        self.trace.append(TraceRow(*where, temperature, n_moved, *scores))
        return temperature == 0 and n_moved <= schedule.SETTLED_SHARE * len(stage.words)

    def end_stage(self) -> None:
        self.stage += 1
        self.sweep = 0

    def to_arrow(self) -> pa.RecordBatch:
        """A row for each word."""
        columns = {"class": self.class_of_word, "runner_up": self.runner_up, "margin": self.margin}
        progress = [self.stage, self.sweep, [astuple(row) for row in self.trace]]
        metadata = {
            "progress": json.dumps(progress),
            "merged_into": json.dumps(self.merged_into.tolist()),
        }
        return pa.record_batch(columns, metadata=metadata)

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        stage, sweep, rows = json.loads(batch.schema.metadata[b"progress"])
        class_of_word, runner_up, margin = (column.to_numpy().copy() for column in batch.columns)
        merged_into = np.array(json.loads(batch.schema.metadata[b"merged_into"]), np.int32)
        trace = [TraceRow(*row) for row in rows]
        return cls(stage, sweep, class_of_word, runner_up, margin, trace, merged_into)
