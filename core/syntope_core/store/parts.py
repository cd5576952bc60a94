"""Writing a table's files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from syntope_core.io import files

ENCODING = {"compression": "zstd", "write_page_checksum": True}
_RISING = ("sentence", "start", "end")  # in `tokens`; their differences are smaller and quicker
# A page of a table is read a row group at a time, so groups are small. A part of `tokens` is
# usually one group, which `find` reads fastest.
_ROWS_PER_GROUP = 1 << 18


@dataclass(frozen=True)
class Part:
    """One Parquet file of a table. Its name is fixed, so a retried task rewrites its own part."""

    uri: str
    schema: pa.Schema

    def write(self, columns: Mapping[str, Any] | pa.Table) -> None:
        """Write the columns in the schema's order and types.

        A column of the schema that is not given becomes null, and a given column that the schema
        lacks is dropped. If both happen at once, a name was probably misspelt, and that is an
        error.
        """
        if isinstance(columns, Mapping):
            columns = {
                name: values.to_arrow() if isinstance(values, pl.Series) else values
                for name, values in columns.items()
            }
        given = pa.table(columns)
        unknown = [name for name in given.column_names if name not in self.schema.names]
        missing = [name for name in self.schema.names if name not in given.column_names]
        if unknown and missing:
            raise ValueError(
                f"{self.uri}: the table has no column {', '.join(unknown)}, and nothing was given "
                f"for {', '.join(missing)}"
            )
        # The numbers in vectors never repeat, so a dictionary would only cost time.
        schema, options = self.schema, {"use_dictionary": "vector" not in self.schema.names}
        if set(_RISING) <= set(schema.names):
            schema, options = _for_tokens(schema)
        table = in_schema(given, schema)
        with files.writer(self.uri, durable=True) as stream:  # before any record names the part
            pq.write_table(table, stream, _ROWS_PER_GROUP, **options, **ENCODING)


def _for_tokens(schema: pa.Schema) -> tuple[pa.Schema, dict[str, Any]]:
    """The types and the options with which the longest of all tables is quickest to write."""
    # Polars' texts are views. They need no copy, and without a stored schema are read as strings.
    views = (c.with_type(pa.string_view()) if c.type == pa.string() else c for c in schema)
    encodings = dict.fromkeys(_RISING, "DELTA_BINARY_PACKED") | {"probability": "BYTE_STREAM_SPLIT"}
    return pa.schema(views), {
        "store_schema": False,
        "column_encoding": encodings,
        # CoNLL-U's lines repeat too little for a dictionary.
        "use_dictionary": sorted(set(schema.names) - {*encodings, "conllu"}),
        # Any other column has much the same bounds in every part, so no query could skip by them.
        "write_statistics": [*_RISING, "document"],
    }


def in_schema(given: pa.Table, schema: pa.Schema) -> pa.Table:
    """A table with a schema's columns and types. A column that it lacks is null."""
    filled = [
        given[name] if name in given.column_names else pa.nulls(len(given)) for name in schema.names
    ]
    return pa.table(filled, schema.names).cast(schema)
