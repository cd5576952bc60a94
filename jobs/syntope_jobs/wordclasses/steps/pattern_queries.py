"""Questions about the patterns in a counted corpus, answered by the actors of a pool."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s
from syntope_core.units import Unit
from syntope_core.wordclasses.grammar import minimal
from syntope_core.wordclasses.information import Information
from syntope_core.wordclasses.neighbourhood import PartitionVariant
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.scoring import write_classes_for_actors
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, call_on_pool
from syntope_workers.wordclasses import grammar as grammar_tasks
from syntope_workers.wordclasses import space as space_tasks

T = TypeVar("T")
SENTENCE = Unit(None)


@dataclass(frozen=True)
class PatternQueries:
    """Queries that the actors answer from a corpus's sequences. A query's unit must be counted.

    A `classes_uri` is a partition's file, from `write_classes_for_actors`.
    """

    counts: Counts
    job: Job
    pool: Pool

    @property
    def words(self) -> pl.Series:
        """The corpus's words, in the order of their ids."""
        return self.counts.text.vocabulary["word"]

    def tally(self, unit: Unit, classes_uri: str) -> pl.DataFrame:
        """The (pattern, count) of every pattern in the corpus."""
        parts = self._each_part(unit, lambda uri: ActorCall(grammar_tasks.tally, uri, classes_uri))
        return pl.concat(parts).group_by("pattern").sum()

    def look_up(self, unit: Unit, wanted: pl.Series, classes_uri: str | None) -> pl.DataFrame:
        """The (pattern, count, example) of each wanted pattern, in the order of `wanted`.

        A pattern that the corpus lacks has a count of 0. Without `classes_uri`, the wanted patterns
        are sequences of words.
        """
        distinct = wanted.unique()
        parts = self._each_part(
            unit, lambda uri: ActorCall(grammar_tasks.look_up, uri, classes_uri, distinct)
        )
        ranked = pl.concat(parts).sort("count", "example", descending=[True, False])
        found = ranked.group_by("pattern").agg(pl.sum("count"), pl.first("example"))
        rows = wanted.to_frame("pattern").join(
            found, on="pattern", how="left", maintain_order="left"
        )
        return rows.with_columns(pl.col("count").fill_null(0))

    def canonical_partition(self) -> Int32s:
        """Each word's class in the finest partition with one pattern for each sentence length."""
        n_words = len(self.words)
        edges = self._each_part(
            SENTENCE, lambda uri: ActorCall(grammar_tasks.word_slot_edges, uri, n_words)
        )
        return minimal.canonical_partition(np.hstack(edges), n_words)

    def information(self, class_of_word: Int32s) -> Information:
        """A partition's scores on whole sentences. Its patterns must fit in one actor's memory."""
        call = ActorCall(
            space_tasks.measure_variants,
            self.counts.parts(SENTENCE),
            write_classes_for_actors(class_of_word, self.job),
            [PartitionVariant("partition")],
            seeds=[0],
        )
        [(_, statistics)] = call_on_pool(self.pool, call)
        return Information.from_statistics(statistics, self.counts.identity(SENTENCE))

    def _each_part(self, unit: Unit, call_for: Callable[[str], ActorCall[T]]) -> list[T]:
        """Make one call for the file of each part of a unit's sequences, and list the results."""
        return list(self.pool.map(map(call_for, self.counts.parts(unit))))
