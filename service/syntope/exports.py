"""The formats of `export`: those that hold any table, and those of word classes and taggers."""

from collections.abc import Iterator
from typing import BinaryIO

import polars as pl
import pyarrow as pa

from syntope_core.store import export, query_results
from syntope_core.tagging.writing import conllu, tagged_text, vertical
from syntope_core.wordclasses import class_lists

FORMATS = (
    *("mkcls", "paths", "csv", "tsv", "parquet", "jsonl", "conllu", "vertical", "npz", "tagger"),
)
# The formats that have each token with its document's attributes.
WITH_DOCUMENTS = ("vertical", "parquet", "jsonl")


def write(parts: Iterator[pa.Table], format: str, out: BinaryIO, excel: bool = False) -> None:
    """Write a table, given as one or more parts, to a stream in one of the `FORMATS`."""
    if format != "vertical":
        parts = tagged_text.only_tokens(parts)
    frames = map(pl.DataFrame, parts)
    match format:
        case "mkcls":
            _write_lines(map(class_lists.as_mkcls, frames), out)
        case "paths":
            _write_lines(map(class_lists.as_paths, frames), out)
        case "conllu":
            _write_lines(conllu.from_table(frames), out)
        case "vertical":
            out.writelines(map(str.encode, vertical.from_rows(frames)))
        case "jsonl":
            _write_lines(map(_as_json_lines, parts), out)
        case "tagger":
            out.writelines(file for rows in frames for file in rows["file"])
        case "parquet":
            export.export(query_results.in_row_groups(parts), format, out)
        case _:
            export.export(parts, format, out, excel)


def _as_json_lines(part: pa.Table) -> pl.Series:
    """An object for each row. Its `metadata` is JSON already, and goes in as an object too."""
    rows = query_results.as_printable_frame(part)
    line = pl.struct(pl.exclude("metadata")).struct.json_encode()
    if "metadata" in rows:
        metadata = pl.col("metadata").fill_null("{}")
        line = pl.concat_str(line.str.strip_suffix("}"), pl.lit(',"metadata":'), metadata) + "}"
    return rows.select(line + "\n").to_series()


def _write_lines(batches: Iterator[pl.Series], out: BinaryIO) -> None:
    for lines in batches:
        out.write(lines.str.join("").item().encode())
