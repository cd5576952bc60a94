"""A query's rows as a frame, or as a file in one of the `FORMATS`."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import polars as pl
import pyarrow as pa

from syntope_core.errors import InputError, excerpt
from syntope_core.store import export

FORMATS = ("csv", "tsv", "jsonl", "parquet")
_ESCAPES = {byte: rf"\x{byte:02X}" for byte in (*range(0x20), ord("\\"), *range(0x7F, 0x100))}


def write(batches: Iterator[pa.Table], format: str, out: BinaryIO, excel: bool = False) -> None:
    """Write the batches as they come."""
    if format == "parquet":
        export.export(in_row_groups(map(_with_distinct_names, batches)), format, out)
    elif format == "jsonl":
        for rows in map(as_printable_frame, batches):
            out.write(rows.write_ndjson().encode())
    else:
        frames = (_with_cells_for_csv(as_printable_frame(batch)).to_arrow() for batch in batches)
        export.export(frames, format, out, excel)


def as_frame(table: pa.Table) -> pl.DataFrame:
    """DuckDB's sums of integers arrive as decimals. Those become Int64 if they fit."""
    table = _with_distinct_names(table)
    _check_dates(table)
    rows = pl.DataFrame({name: pl.Series(table[name]) for name in table.column_names})
    narrowed = []
    for column in rows:
        if column.dtype == pl.Decimal(38, 0):
            as_integers = column.cast(pl.Int64, strict=False)  # null where a value is too large
            if as_integers.null_count() == column.null_count():
                narrowed.append(as_integers)
    return rows.with_columns(narrowed)


def _check_dates(table: pa.Table) -> None:
    """Polars panics when it prints a date that is far beyond Python's, at any depth of lists."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            if re.search(r"(date32|timestamp)\[", str(column.type)):
                column.to_pylist()
        except OverflowError:
            raise InputError(
                f"the column {excerpt(name)} has a date outside the years 1 to 9999, such as "
                "infinity; cast the column to varchar"
            ) from None


def as_printable_frame(table: pa.Table) -> pl.DataFrame:
    """Like `as_frame`, with bytes as the text that SQL would cast back to them."""
    rows = as_frame(table)
    return rows.with_columns(
        pl.Series(column.name, [_escaped(value) for value in column], pl.String)
        for column in rows
        if column.dtype == pl.Binary
    )


def _escaped(value: bytes | None) -> str | None:
    return None if value is None else value.decode("latin-1").translate(_ESCAPES)


def _with_distinct_names(table: pa.Table) -> pa.Table:
    """A repeated name gets its column's number."""
    names: dict[str, None] = {}
    for number, name in enumerate(table.column_names):
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return table.rename_columns(list(names))


def _with_cells_for_csv(rows: pl.DataFrame) -> pl.DataFrame:
    """Any nested value becomes JSON, and any other that has no plain form becomes text."""
    cells = []
    for column in rows:
        if column.dtype.is_nested():
            texts = [
                v if v is None else json.dumps(v, default=str, ensure_ascii=False)
                for v in column.to_list()
            ]
            cells.append(pl.Series(column.name, texts, pl.String))
        elif isinstance(column.dtype, pl.Categorical | pl.Enum) or column.dtype.is_extension():
            cells.append(pl.Series(column.name, column.to_list(), pl.String, strict=False))
    return rows.with_columns(cells)


def in_row_groups(batches: Iterable[pa.Table], n_bytes: int = 1 << 23) -> Iterator[pa.Table]:
    """Join small batches, since a file of many row groups is slow to read."""
    held: list[pa.Table] = []
    for batch in batches:
        if sum(each.nbytes for each in held) > n_bytes:
            yield pa.concat_tables(held)
            held = []
        held.append(batch)
    yield pa.concat_tables(held)
