"""Writing a table's files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from syntope_core.io import files


@dataclass(frozen=True)
class Part:
    """A file of a table. Its name is fixed, so a task that is retried rewrites its own part."""

    uri: str
    schema: pa.Schema

    def write(self, columns: Mapping[str, Any] | pa.Table) -> None:
        """A column that is left out is null, and one that the table does not have is dropped.

        Both at once are what a misspelt name looks like, and are an error.
        """
        if isinstance(columns, Mapping):
            columns = {
                k: v.to_arrow() if isinstance(v, pl.Series) else v for k, v in columns.items()
            }
        given = pa.table(columns)
        unknown = [name for name in given.column_names if name not in self.schema.names]
        missing = [name for name in self.schema.names if name not in given.column_names]
        if unknown and missing:
            raise ValueError(
                f"{self.uri}: the table has no column {', '.join(unknown)}, and nothing was given "
                f"for {', '.join(missing)}"
            )
        filled = [
            given[name] if name in given.column_names else pa.nulls(len(given))
            for name in self.schema.names
        ]
        table = pa.table(filled, self.schema.names).cast(self.schema)
        # The numbers in vectors never repeat, so a dictionary would only cost time.
        repeats = "vector" not in table.column_names
        with files.writer(self.uri) as stream:
            pq.write_table(table, stream, 1 << 17, compression="zstd", use_dictionary=repeats)
