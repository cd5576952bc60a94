"""The tables that a driver writes. They stay in scratch until the run has succeeded."""

from collections.abc import Collection

import polars as pl
import pyarrow as pa

from syntope_core.io import buckets
from syntope_core.store.attempts import Attempt
from syntope_core.store.parts import Part
from syntope_core.store.schemas import SCHEMAS
from syntope_jobs.runs.nearby import Nearby
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.executor import Executor

_ROWS_PER_PART = 1 << 19


class Tables:
    """Hands out the files of an attempt's tables, and remembers them for the manifest."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._nearby = Nearby(attempt.store, attempt.store)
        self.parts: dict[str, list[str]] = {}  # the names of each table's files

    def keep(self, nearby: Nearby) -> None:
        """Have all the tables written `nearby`. They must be small beside the job's text."""
        self._nearby = nearby

    def new_part(self, table: str, without: Collection[str] = ()) -> Part:
        """The table's next file, for the driver or a worker to write, `without` some columns."""
        names = self.parts.setdefault(table, [])
        names.append(f"part-{len(names):05}.parquet")
        schema = pa.schema(column for column in SCHEMAS[table] if column.name not in without)
        return Part(self._uri(table, names[-1]), schema)

    def write_long(self, table: str, rows: pl.DataFrame, executor: Executor) -> None:
        """Write a table that the driver holds. Workers encode a long one, a part each."""
        if len(rows) <= _ROWS_PER_PART:
            self.new_part(table).write(rows.to_arrow())
            return
        batches = map(buckets.from_frame, rows.iter_slices(_ROWS_PER_PART))
        list(executor.run(Task(self.new_part(table).write, pa.table(batch)) for batch in batches))

    def uris(self, table: str) -> list[str]:
        """The table's files so far, for a driver that reads back what it has written."""
        return [self._uri(table, name) for name in self.parts[table]]

    def finish(self) -> None:
        """Send the files that were written nearby to the attempt's scratch."""
        for table in self.parts:
            self._nearby.upload(self.uris(table))

    def _uri(self, table: str, name: str) -> str:
        return self._nearby(self._attempt.unpublished_uri(table, name))
