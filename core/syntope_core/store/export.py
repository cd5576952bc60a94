"""Any table as CSV, TSV, Parquet, .npz or JSON. Tables are written part by part."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from syntope_core.errors import InputError, excerpt
from syntope_core.io import spreadsheets
from syntope_core.store import arrays_file
from syntope_core.store.parts import ENCODING


def check_format(format: str, known: Sequence[str], excel: bool) -> None:
    if format not in known:
        raise InputError(f"{excerpt(format)} is not a format; use {', '.join(known)}")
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
        arrays_file.write(parts, schema, out)
    else:
        _write_delimited(parts, "," if format == "csv" else "\t", out, excel)


def json_in_pieces(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    """All the frames' rows as one JSON list."""
    yield "["
    for number, rows in enumerate(rows for rows in frames if len(rows)):
        yield "," * (number > 0) + rows.write_json()[1:-1]
    yield "]"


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
        return arrays_file.lists_as_json(column)
    return spreadsheets.guard(column) if column.dtype == pl.String else column
