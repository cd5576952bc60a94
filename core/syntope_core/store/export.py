"""Any table as CSV, TSV, Parquet, .npz or JSON. Tables are written part by part."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from syntope_core.errors import InputError
from syntope_core.io import spreadsheets
from syntope_core.store import arrays_file
from syntope_core.store.parts import ENCODING


def check_excel(format: str, excel: bool) -> None:
    if excel and format not in ("csv", "tsv"):
        raise InputError(f"--excel is for the formats csv and tsv, and not for {format}")


def export(parts: Iterator[pa.Table], format: str, out: BinaryIO, excel: bool = False) -> None:
    """Write a table, given as one or more parts, to a stream as csv, tsv, parquet or npz.

    With `excel`, CSV and TSV begin with the byte-order mark that spreadsheets need.
    """
    first = next(parts)
    schema, parts = first.schema, chain(iter([first]), parts)
    del first  # a part can be large, and only one is held at a time
    if pa.binary() in schema.types and format != "parquet":
        raise InputError("this table holds a file; export it with --format tagger or parquet")
    if format == "parquet":
        with pq.ParquetWriter(out, schema, **ENCODING) as writer:
            for part in parts:
                writer.write_table(part)
                del part
    elif format == "npz":
        arrays_file.write(parts, schema, out, _lists_as_json)
    else:
        _write_delimited(parts, "," if format == "csv" else "\t", out, excel)


def as_json(rows: pl.DataFrame) -> str:
    """The rows as a JSON list of objects. Polars cannot write bytes, so Python writes those."""
    if any(map(_holds_bytes, rows.dtypes)):
        return json.dumps(rows.to_dicts(), default=str)
    return rows.write_json()


def as_json_lines(rows: pl.DataFrame) -> str:
    if any(map(_holds_bytes, rows.dtypes)):
        return "".join(json.dumps(row, default=str) + "\n" for row in rows.to_dicts())
    return rows.write_ndjson()


def json_in_pieces(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    """All the frames' rows as one JSON list."""
    yield "["
    for number, rows in enumerate(rows for rows in frames if len(rows)):
        yield "," * (number > 0) + as_json(rows)[1:-1]
    yield "]"


def write_json(frames: Iterable[pl.DataFrame], out: BinaryIO) -> None:
    out.writelines(map(str.encode, json_in_pieces(frames)))


def _holds_bytes(dtype: Any) -> bool:
    """Whether a type is Binary, at any depth of lists and structs."""
    if isinstance(dtype, pl.Struct):
        return any(_holds_bytes(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List | pl.Array):
        return _holds_bytes(dtype.inner)
    return dtype == pl.Binary


def _write_delimited(parts: Iterable[pa.Table], separator: str, out: BinaryIO, excel: bool) -> None:
    """Write CSV or TSV, with one header for all the parts."""
    if excel:
        out.write(spreadsheets.BYTE_ORDER_MARK)
    for index, part in enumerate(parts):
        cells = pl.DataFrame([_as_cells(column) for column in pl.DataFrame(part)])
        # A query's columns can be named by a user's words, as after a PIVOT.
        cells.columns = spreadsheets.guard(pl.Series(cells.columns, dtype=pl.String)).to_list()
        out.write(cells.write_csv(separator=separator, include_header=index == 0).encode())


def _as_cells(column: pl.Series) -> pl.Series:
    if column.dtype == pl.List:
        return _lists_as_json(column)
    return spreadsheets.guard(column) if column.dtype == pl.String else column


def _lists_as_json(column: pl.Series) -> pl.Series:
    """Polars encodes only structs as JSON, so each list is wrapped in one and unwrapped again."""
    wrapped = column.to_frame("v").to_struct(column.name).struct.json_encode()
    return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
