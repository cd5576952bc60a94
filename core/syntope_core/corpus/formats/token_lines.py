"""One token a line: CoNLL-U, and plain columns."""

from collections import Counter

import numpy as np
import polars as pl

from syntope_core.corpus.formats.running_text import lines_of
from syntope_core.corpus.formats.tokens import Tokens
from syntope_core.corpus.pieces import Piece
from syntope_core.errors import excerpt

_LINE = pl.col("line")


def _field(place: int) -> pl.Expr:
    return pl.col("fields").list.get(place, null_on_oob=True).str.strip_chars()


def _numbered(piece: Piece, changes: Counter[str]) -> pl.DataFrame:
    return pl.DataFrame({"line": pl.Series(lines_of(piece.read(changes)))}).with_row_index("number")


def _sound(rows: pl.DataFrame, cause: pl.Expr, piece: Piece, changes: Counter[str]) -> pl.DataFrame:
    rows = rows.with_columns(cause=cause)
    if len(broken := rows.drop_nulls("cause")):
        number, line, reason = broken.select("number", "line", "cause").row(0)
        piece.reject(number, f"{reason}: {excerpt(line)}", changes, times=len(broken))
    return rows.filter(pl.col("cause").is_null())


def _lengths(starts: pl.Series) -> np.ndarray:
    return np.diff(np.flatnonzero(starts.to_numpy()), append=len(starts))


def read_conllu(piece: Piece, changes: Counter[str]) -> Tokens:
    """The syntactic words. Multiword ranges (1-2) and empty nodes (5.1) are not tokens."""
    lines, blank = _numbered(piece, changes), _LINE.str.strip_chars() == ""
    rows = (
        lines.with_columns(block=blank.cum_sum())
        .filter(~blank & ~_LINE.str.starts_with("#"))
        .with_columns(fields=_LINE.str.strip_chars_end().str.split("\t"))
        .with_columns(id=_field(0), form=_field(1), upos=_field(3), xpos=_field(4))
    )
    width = pl.col("fields").list.len()
    cause = (
        pl.when(width != 10)
        .then(pl.format("a CoNLL-U row has 10 tab-separated fields, but this has {}", width))
        .when(~pl.col("id").str.contains(r"^[0-9]{1,9}([-.][0-9]{1,9})?$"))
        .then(pl.lit("a CoNLL-U row starts with an ID such as 3, 3-4 or 3.1"))
        .when(pl.col("form") == "")
        .then(pl.lit("the FORM field of this CoNLL-U row is empty"))
    )
    rows = _sound(rows, cause, piece, changes).filter(~pl.col("id").str.contains(".", literal=True))
    words = (
        _surface(rows) if piece.options.surface else rows.filter(~pl.col("id").str.contains("-"))
    )
    # An ID of 1 starts a sentence too: `cat` leaves no blank line after a file that ends in none.
    first = (words["block"].diff().fill_null(1) != 0) | (words["id"] == "1")
    marked = lines.select("line", is_token=pl.col("number").is_in(words["number"].implode()))
    tags = {column: words[column] for column in ("upos", "xpos")}
    return Tokens(words["form"].to_arrow(), _lengths(first), changes, tags, marked)


def _surface(rows: pl.DataFrame) -> pl.DataFrame:
    """A range stands for its words, with their tags joined, as in ADP+DET."""
    ends = pl.col("id").str.split("-").cast(pl.List(pl.Int64))
    row, is_range = pl.int_range(pl.len()), ends.list.len() > 1
    reach = pl.when(is_range).then(row + ends.list.last() - ends.list.first() + 1).forward_fill()
    inside = ~is_range & (row <= reach).fill_null(False)
    return (
        rows.with_columns(
            token=(~inside).cum_sum(), is_range=is_range, id=ends.list.first().cast(pl.String)
        )
        .group_by("token", maintain_order=True)
        .agg(
            pl.first("number", "block", "id", "form"),
            pl.col("upos", "xpos")
            .filter(~pl.col("is_range"))
            .str.join("+")
            .str.replace(r"^[_+]*$", "_"),
        )
    )


def read_columns(piece: Piece, changes: Counter[str]) -> Tokens:
    """A line that starts with # is a token if it has a token's columns, and else a comment."""
    form, line = piece.form, _LINE.str.strip_chars()
    fields = line.str.split("\t") if form.separator else line.str.extract_all(r"\S+")
    width = pl.col("fields").list.len()
    is_comment = _LINE.str.starts_with("#") & (
        (width != form.width) | _LINE.str.contains(r"^# [\w. ]+ =")
    )
    is_markup = line.str.starts_with("-DOCSTART-") | (
        line.str.contains(r"^<[^\t]*>$") & (width != form.width)
    )
    header = form.separator.join(form.dialect.header) if form.dialect else ""
    is_header = pl.col("fields").list.join(form.separator) == header
    rows = _numbered(piece, changes).with_columns(fields=fields)
    changes["line(s) of markup, such as -DOCSTART- or <s>, ended a sentence"] += rows.filter(
        is_markup
    ).height
    ends = (line == "") | is_markup | is_header
    rows = rows.with_columns(block=ends.cum_sum()).filter(~ends & ~is_comment)
    cause = (
        pl.when(width != form.width)
        .then(pl.format(f"this row has {{}} column(s), and the others {form.width}", width))
        .when(_field(form.text) == "")
        .then(pl.lit("this row's word is empty"))
    )
    rows = _sound(rows, cause, piece, changes)
    tags = {kind: rows.select(_field(place)).to_series() for kind, place in form.tags.items()}
    forms = rows.select(_field(form.text)).to_series().to_arrow()
    return Tokens(forms, _lengths(rows["block"].diff().fill_null(1) != 0), changes, tags)
