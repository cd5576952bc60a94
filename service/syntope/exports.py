"""The formats of `export`: those that hold any table, and those of word classes and taggers."""

from collections.abc import Iterator
from typing import BinaryIO

import polars as pl
import pyarrow as pa

from syntope_core.store import export
from syntope_core.tagging import conllu
from syntope_core.wordclasses import class_lists

FORMATS = ("mkcls", "paths", "csv", "tsv", "parquet", "conllu", "npz", "tagger")


def write(parts: Iterator[pa.Table], format: str, out: BinaryIO, excel: bool = False) -> None:
    """Write a table, given as one or more parts, to a stream in one of the `FORMATS`."""
    frames = map(pl.DataFrame, parts)
    match format:
        case "mkcls":
            _write_lines(map(class_lists.as_mkcls, frames), out)
        case "paths":
            _write_lines(map(class_lists.as_paths, frames), out)
        case "conllu":
            _write_lines(conllu.from_table(frames), out)
        case "tagger":
            out.writelines(file for rows in frames for file in rows["file"])
        case _:
            export.export(parts, format, out, excel)


def _write_lines(batches: Iterator[pl.Series], out: BinaryIO) -> None:
    for lines in batches:
        out.write(lines.str.join("").item().encode())
