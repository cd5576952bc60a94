"""A query's rows as a frame, or as a file in one of the `FORMATS`."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import polars as pl
import pyarrow as pa

from syntope_core.errors import InputError, excerpt
from syntope_core.store import export

FORMATS = ("csv", "tsv", "jsonl", "parquet")


def check_format(format: str, excel: bool) -> None:
    if format not in FORMATS:
        raise InputError(f"{excerpt(format)} is not a query's format; use {', '.join(FORMATS)}")
    export.check_excel(format, excel)


def write(batches: Iterator[pa.Table], format: str, out: BinaryIO, excel: bool = False) -> None:
    """Write the batches as they come."""
    if format == "parquet":
        export.export(_in_row_groups(map(_with_plain_columns, batches)), format, out)
    elif format == "jsonl":
        for rows in map(as_frame, batches):
            out.write(export.as_json_lines(rows).encode())
    else:
        frames = (as_frame(batch).pipe(_with_cells_for_csv).to_arrow() for batch in batches)
        export.export(frames, format, out, excel)


def write_cells(batches: Iterable[pa.Table], out: BinaryIO) -> None:
    """Write JSON with the columns in order and every value as text, which no browser can round."""
    rows = as_frame(pa.concat_tables(batches))

    def as_text(value: Any) -> str | None:
        if isinstance(value, list | dict):
            return json.dumps(value, default=str, ensure_ascii=False)
        return (
            None if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        )

    content = {
        "columns": [{"name": c.name, "is_numeric": c.dtype.is_numeric()} for c in rows],
        "rows": [list(map(as_text, row)) for row in rows.iter_rows()],
    }
    out.write(json.dumps(content).encode())


def as_frame(table: pa.Table) -> pl.DataFrame:
    """DuckDB's sums of integers arrive as decimals. Those become Int64 if they fit."""
    rows = pl.DataFrame({name: pl.Series(column) for name, column in _plain_columns(table).items()})
    narrowed = []
    for column in rows:
        if column.dtype == pl.Decimal(38, 0):
            as_integers = column.cast(pl.Int64, strict=False)  # null where a value is too large
            if as_integers.null_count() == column.null_count():
                narrowed.append(as_integers)
    return rows.with_columns(narrowed)


def _with_plain_columns(table: pa.Table) -> pa.Table:
    return pa.table(_plain_columns(table))


def _plain_columns(table: pa.Table) -> dict[str, Any]:
    """A repeated name gets a number, and a type that Polars or Parquet lacks becomes text."""
    columns: dict[str, Any] = {}
    for number, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if _is_rare(column.type):
            column = pa.array(
                [None if v is None else str(v) for v in column.to_pylist()], pa.string()
            )
        while name in columns:
            name = f"{name}_{number}"
        columns[name] = column
    return columns


def _is_rare(data_type: pa.DataType) -> bool:
    """Whether a type is an interval or a union, or has one within a list, struct or map."""
    if pa.types.is_interval(data_type) or pa.types.is_union(data_type):
        return True
    return any(_is_rare(data_type.field(n).type) for n in range(data_type.num_fields))


def _with_cells_for_csv(rows: pl.DataFrame) -> pl.DataFrame:
    """Any nested value becomes JSON, and any other that has no plain form becomes text."""
    cells = []
    for column in rows:
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            texts = [
                v if v is None else json.dumps(v, default=str, ensure_ascii=False)
                for v in column.to_list()
            ]
            cells.append(pl.Series(column.name, texts, pl.String))
        elif isinstance(column.dtype, pl.Categorical | pl.Enum) or column.dtype.is_extension():
            cells.append(pl.Series(column.name, column.to_list(), pl.String, strict=False))
    return rows.with_columns(cells)


def _in_row_groups(batches: Iterable[pa.Table], n_bytes: int = 1 << 23) -> Iterator[pa.Table]:
    """Join small batches, since a file of many row groups is slow to read."""
    held: list[pa.Table] = []
    for batch in batches:
        if sum(each.nbytes for each in held) > n_bytes:
            yield pa.concat_tables(held)
            held = []
        held.append(batch)
    yield pa.concat_tables(held)
