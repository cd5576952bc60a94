"""A run's table in the formats that other programs read. Tables are written part by part."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from syntope_core.errors import InputError, excerpt

FORMATS = ("mkcls", "paths", "csv", "tsv", "parquet", "conllu", "npz")
TABLES = {"mkcls": "classes", "paths": "classes", "conllu": "tokens"}  # the one that each holds


def export(parts: Iterator[pa.Table], format: str, out: BinaryIO) -> None:
    if format not in FORMATS:
        raise InputError(f"{excerpt(format)} is not a format; use {', '.join(FORMATS)}")
    first = next(parts)
    parts = chain([first], parts)
    if format == "parquet":
        with pq.ParquetWriter(out, first.schema, compression="zstd") as writer:
            for part in parts:
                writer.write_table(part)
    elif format == "npz":
        table = pl.DataFrame(pa.concat_tables(parts))
        np.savez(out, allow_pickle=False, **{column.name: _as_array(column) for column in table})
    elif format in TABLES:
        for part in parts:
            out.write(_lines(pl.DataFrame(part), format).str.join("").item().encode())
    else:
        _delimited(parts, "," if format == "csv" else "\t", out)


def _lines(rows: pl.DataFrame, format: str) -> pl.Series:
    """These formats are exact: no word is quoted or guarded."""
    if format == "mkcls":
        return rows.select(pl.format("{}\t{}\n", "word", "class")).to_series()
    if format == "paths":
        return rows.select(pl.format("{}\t{}\t{}\n", "path", "word", "count")).to_series()
    ends = pl.col("sentence").ne_missing(pl.col("sentence").shift(-1))
    row = pl.format(
        "{}\t{}" + "\t_" * 7 + "\t{}\n", "position", "form", pl.lit(as_misc(rows["class"]))
    )
    made = pl.when(ends).then(row + "\n").otherwise(row)
    return rows.select(pl.coalesce("conllu", made)).to_series()


def as_misc(classes: pl.Series) -> pl.Series:
    """A CoNLL-U attribute, whose value can have no space or bar."""
    return "Class=" + classes.str.replace_all(r"[\s|]", "_")


def as_json(rows: pl.DataFrame) -> str:
    """A list of row objects. Polars cannot write bytes, so those take the slow way."""
    if "Binary" in str(rows.schema):
        return json.dumps(rows.to_dicts(), default=str)
    return rows.write_json()


def _delimited(parts: Iterable[pa.Table], separator: str, out: BinaryIO) -> None:
    for index, part in enumerate(parts):
        cells = pl.DataFrame([_as_cells(column) for column in pl.DataFrame(part)])
        out.write(cells.write_csv(separator=separator, include_header=index == 0).encode())


def _as_array(column: pl.Series) -> Any:
    """Lists of one length are a matrix, and others JSON. A missing text is empty."""
    if column.dtype == pl.List:
        if column.list.len().n_unique() == 1 and column.list.len()[0]:
            return _as_array(column.explode()).reshape(len(column), -1)
        column = _as_cells(column)
    if column.dtype == pl.String:
        return column.fill_null("").to_numpy().astype(str)
    return (column.cast(pl.Float64) if column.has_nulls() else column).to_numpy()


def _as_cells(column: pl.Series) -> pl.Series:
    """Lists become JSON. Text that a spreadsheet would run as a formula gets an apostrophe."""
    if column.dtype == pl.List:
        wrapped = column.to_frame("v").to_struct(column.name).struct.json_encode()
        return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
    if column.dtype == pl.String:
        return column.str.replace(r"^([=+\-@].)", "'$1")
    return column
