"""Tokens from the bytes of a corpus: tokenised text and CoNLL-U."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Int64s
from syntope_core.corpus.shards import Piece
from syntope_core.errors import excerpt

_CONTROLS = bytes([*range(0x09), *range(0x0E, 0x20), 0x7F])
_CONTROLS_TO_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_FIELDS = {"id": 0, "form": 1, "upos": 3, "xpos": 4}


@dataclass(frozen=True)
class Tokens:
    forms: pa.Array  # as written, sentence after sentence
    lengths: Int64s  # of the sentences, none of them empty
    controls: int  # control characters that were read as spaces
    tags: dict[str, pl.Series] = field(default_factory=dict)  # by column, where the format has any


def read(piece: Piece) -> Tokens:
    data = piece.read()
    controls = len(data) - len(data.translate(None, _CONTROLS))
    if controls:
        data = data.translate(_CONTROLS_TO_SPACES)
    lines = pc.split_pattern(pa.array([data], pa.large_string()), "\n").values
    if piece.format == "conllu":
        return _conllu(lines, controls, piece)
    return _text(lines, controls)


def _text(lines: pa.Array, controls: int) -> Tokens:
    """One sentence a line, with any Unicode white space between its words."""
    lines = pc.utf8_trim_whitespace(lines)
    sentences = pc.utf8_split_whitespace(lines.filter(pc.not_equal(lines, "")))
    return Tokens(
        sentences.values, np.diff(sentences.offsets.to_numpy()).astype(np.int64), controls
    )


def _conllu(lines: pa.Array, controls: int, piece: Piece) -> Tokens:
    """The syntactic words. Multiword ranges (1-2) and empty nodes (5.1) are not tokens."""
    line, fields = pl.col("line"), pl.col("line").str.split("\t")
    blank = line.str.strip_chars() == ""
    rows = (
        pl.DataFrame({"line": pl.Series(lines)})
        .with_row_index("number")
        .with_columns(block=blank.cum_sum())
        .filter(~blank & ~line.str.starts_with("#"))
        .with_columns(fields=fields)
        .with_columns(
            width=pl.col("fields").list.len(),
            **{
                name: pl.col("fields").list.get(index, null_on_oob=True).str.strip_chars()
                for name, index in _FIELDS.items()
            },
        )
    )
    _check(rows, piece)
    words = rows.filter(pl.col("id").str.contains(r"^[0-9]+$"))
    # An ID of 1 starts a sentence too: `cat` leaves no blank line after a file that ends in none.
    first = (words["block"].diff().fill_null(1) != 0) | (words["id"] == "1")
    lengths = np.diff(np.flatnonzero(first.to_numpy()), append=len(words))
    tags = {column: words[column] for column in ("upos", "xpos")}
    return Tokens(words["form"].to_arrow(), lengths, controls, tags)


def _check(rows: pl.DataFrame, piece: Piece) -> None:
    cause = (
        pl.when(pl.col("width") != 10)
        .then(pl.format("a CoNLL-U row has 10 tab-separated fields, but this has {}", "width"))
        .when(~pl.col("id").str.contains(r"^[0-9]+([-.][0-9]+)?$"))
        .then(pl.lit("a CoNLL-U row starts with an ID such as 3, 3-4 or 3.1"))
        .when(pl.col("form") == "")
        .then(pl.lit("the FORM field of this CoNLL-U row is empty"))
    )
    broken = rows.select("number", "line", cause=cause).drop_nulls("cause")
    if len(broken):
        number, line, reason = broken.row(0)
        raise piece.error(number, f"{reason}: {excerpt(line)}")
