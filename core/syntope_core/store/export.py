"""A run's table in the formats that other programs read. Tables are written part by part."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from syntope_core.errors import InputError, excerpt
from syntope_core.io import spreadsheets
from syntope_core.store import arrays_file
from syntope_core.store.parts import ENCODING

FORMATS = ("mkcls", "paths", "csv", "tsv", "parquet", "conllu", "npz", "tagger")
# The formats that can hold only one table, and that table. The other formats can hold any.
TABLES = {"mkcls": "classes", "paths": "classes", "conllu": "tokens", "tagger": "tagger"}


def check_format(format: str, excel: bool) -> None:
    if format not in FORMATS:
        raise InputError(f"{excerpt(format)} is not a format; use {', '.join(FORMATS)}")
    check_excel(format, excel)


def check_excel(format: str, excel: bool) -> None:
    if excel and format not in ("csv", "tsv"):
        raise InputError(f"--excel is for the formats csv and tsv, and not for {format}")


def export(parts: Iterator[pa.Table], format: str, out: BinaryIO, excel: bool = False) -> None:
    """Write a table, given as one or more parts, to a stream in one of the `FORMATS`.

    With `excel`, CSV and TSV begin with the byte-order mark that spreadsheets need.
    """
    check_format(format, excel)
    first = next(parts)
    schema, parts = first.schema, chain(iter([first]), parts)
    del first  # a part can be large, and only one is held at a time
    if pa.binary() in schema.types and format not in ("tagger", "parquet"):
        raise InputError("the table tagger holds a file; export it with --format tagger")
    if format == "tagger":
        out.write(b"".join(file for part in parts for file in part["file"].to_pylist()))
    elif format == "parquet":
        with pq.ParquetWriter(out, schema, **ENCODING) as writer:
            for part in parts:
                writer.write_table(part)
                del part
    elif format == "npz":
        arrays_file.write(parts, schema, out, _lists_as_json)
    elif format in TABLES:
        frames = map(pl.DataFrame, parts)
        for rows in _in_whole_sentences(frames) if format == "conllu" else frames:
            out.write(_format_lines(rows, format).str.join("").item().encode())
    else:
        _write_delimited(parts, "," if format == "csv" else "\t", out, excel)


def _in_whole_sentences(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same tokens, with each frame's last sentence moved on to the next."""
    held = next(frames)
    for rows in frames:
        is_last = pl.col("sentence") == pl.col("sentence").last()
        yield held.filter(~is_last)
        held = pl.concat([held.filter(is_last), rows])
    yield held


def _format_lines(rows: pl.DataFrame, format: str) -> pl.Series:
    """The text of each row in mkcls, paths or conllu. These formats never quote a word."""
    if format == "mkcls":
        return rows.select(pl.format("{}\t{}\n", "word", "class")).to_series()
    if format == "paths":
        return rows.select(pl.format("{}\t{}\t{}\n", "path", "word", "count")).to_series()
    # A token that was read from CoNLL-U keeps its own lines. Any other gets the columns ID, FORM
    # and MISC, with the seven between them empty, and a blank line if it ends its sentence.
    ends_sentence = pl.col("sentence").ne_missing(pl.col("sentence").shift(-1))
    row = pl.format(
        "{}\t{}\t_\t_\t_\t_\t_\t_\t_\t{}\n", "position", "form", pl.lit(as_misc(rows["class"]))
    )
    made = pl.when(ends_sentence).then(row + "\n").otherwise(row)
    return rows.select(pl.coalesce("conllu", made)).to_series()


def as_misc(classes: pl.Series) -> pl.Series:
    """Each class as an attribute of CoNLL-U's MISC column, where a value has no space or bar."""
    return "Class=" + classes.str.replace_all(r"[\s|]", "_")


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
