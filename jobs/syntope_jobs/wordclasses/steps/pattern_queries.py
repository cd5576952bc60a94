"""Asking the pool about a corpus's counted sequences."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.units import Unit
from syntope_core.wordclasses.information import Information
from syntope_core.wordclasses.neighbourhood import Recipe
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.scoring import write_classes_for_actors
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, call_on_pool, map_on_pool
from syntope_workers.wordclasses import grammar as grammar_tasks
from syntope_workers.wordclasses import space as space_tasks

T = TypeVar("T")
SENTENCE = Unit(None)


def named(rows: pl.Series, names: pl.Series) -> pl.Series:
    """Lists of numbers as lists of their names."""
    lists = rows.rechunk().to_arrow()
    offsets = lists.offsets.to_numpy()
    return pl.Series(
        pa.LargeListArray.from_arrays(offsets - offsets[0], names.to_arrow().take(lists.flatten()))
    )


@dataclass(frozen=True)
class Survey:
    counts: Counts
    job: Job
    pool: Pool

    @property
    def words(self) -> pl.Series:
        return self.counts.vocabulary["word"]

    def each_part(self, unit: Unit, call_for: Callable[[str], ActorCall[T]]) -> list[T]:
        """The results of one call for the file of each part of a unit's sequences."""
        return list(map_on_pool(self.pool, map(call_for, self.counts.parts(unit))))

    def information(self, classes: Int32s) -> Information:
        """On sentences, for a partition with few patterns."""
        call = ActorCall(
            space_tasks.measure,
            self.counts.parts(SENTENCE),
            write_classes_for_actors(classes, self.job),
            [Recipe("partition")],
            [0],
        )
        [(_, statistics)] = call_on_pool(self.pool, call)
        return Information.from_statistics(statistics, self.counts.identity(SENTENCE))

    def tally(self, unit: Unit, classes_uri: str) -> pl.DataFrame:
        """(pattern, count)."""
        return (
            pl.concat(
                self.each_part(unit, lambda part: ActorCall(grammar_tasks.tally, part, classes_uri))
            )
            .group_by("pattern")
            .sum()
        )

    def look_up(self, unit: Unit, wanted: pl.Series, classes_uri: str | None) -> pl.DataFrame:
        """(pattern, count, example) for each wanted pattern. Without classes, they are of words."""
        distinct = wanted.unique()
        parts = self.each_part(
            unit, lambda part: ActorCall(grammar_tasks.look_up, part, classes_uri, distinct)
        )
        ranked = pl.concat(parts).sort("count", "example", descending=[True, False])
        found = ranked.group_by("pattern").agg(pl.sum("count"), pl.first("example"))
        rows = wanted.to_frame("pattern").join(
            found, on="pattern", how="left", maintain_order="left"
        )
        return rows.with_columns(pl.col("count").fill_null(0))
