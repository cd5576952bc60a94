"""Reading the formats with one token a line: CoNLL-U, and plain columns."""

import numpy as np
import polars as pl

from syntope_core.errors import InputError, excerpt
from syntope_core.reading.formats.text import lines_of, with_tags_split_off
from syntope_core.reading.layout import CONLLU_COLUMNS, CONLLU_PLUS_HEADER, MARKUP_LINE
from syntope_core.reading.pieces import Piece
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens

_LINE = pl.col("line")
_CHARACTER_OF_ENTITY = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}


def _field(position: int) -> pl.Expr:
    """The trimmed field at a position of the column "fields", or null if the row is too short."""
    return pl.col("fields").list.get(position, null_on_oob=True).str.strip_chars()


def _numbered_lines(data: bytes) -> pl.DataFrame:
    """A frame of the piece's lines: each one's `number`, from 0, and the `line` itself."""
    return pl.DataFrame({"line": pl.Series(lines_of(data))}).with_row_index("number")


def _without_broken_rows(
    rows: pl.DataFrame, cause: pl.Expr, piece: Piece, report: ReadingReport
) -> pl.DataFrame:
    """Reject the rows for which `cause` gives a reason, and return those for which it is null."""
    rows = rows.with_columns(cause=cause)
    broken = rows.drop_nulls("cause")
    if len(broken):
        number, line, reason = broken.select("number", "line", "cause").row(0)
        piece.reject(number, f"{reason}: {excerpt(line)}", report, times=len(broken))
    return rows.filter(pl.col("cause").is_null())


def _sentence_lengths(starts: pl.Series) -> np.ndarray:
    """The length of each sentence, given for each token whether it starts one."""
    return np.diff(np.flatnonzero(starts.to_numpy()), append=len(starts))


def read_conllu(piece: Piece, report: ReadingReport) -> Tokens:
    """Read a treebank's syntactic words, or with the option `surface` its surface tokens.

    Empty nodes (ID 5.1) are never tokens. Multiword ranges (ID 1-2) are tokens only on the surface.
    """
    lines = _numbered_lines(piece.read(report))
    if piece.layout.conllu_columns:
        lines = _with_usual_columns(lines, piece, report)
    blank = _LINE.str.strip_chars() == ""
    # `block` numbers the stretches between blank lines.
    rows = (
        lines.with_columns(block=blank.cum_sum())
        .filter(~blank & ~_LINE.str.starts_with("#"))
        .with_columns(fields=_LINE.str.strip_chars_end().str.split("\t"))
        .with_columns(id=_field(0), form=_field(1), upos=_field(3), xpos=_field(4))
    )
    width = pl.col("fields").list.len()
    cause: pl.Expr = (
        pl.when(width != 10)
        .then(pl.format("a CoNLL-U row has 10 tab-separated fields, but this has {}", width))
        .when(~pl.col("id").str.contains(r"^[0-9]{1,9}([-.][0-9]{1,9})?$"))
        .then(pl.lit("a CoNLL-U row starts with an ID such as 3, 3-4 or 3.1"))
        .when(pl.col("form") == "")
        .then(pl.lit("the FORM field of this CoNLL-U row is empty"))
    )
    if len(rows) > 1 and rows.select((width != 10).all()).item():
        cause += " (for other columns, add --input-format columns)"
    rows = _without_broken_rows(rows, cause, piece, report)
    rows = rows.filter(~pl.col("id").str.contains(".", literal=True))
    if piece.options.surface:
        words = _surface_tokens(rows)
    else:
        words = rows.filter(~pl.col("id").str.contains("-"))
    # An ID of 1 starts a sentence too: `cat` leaves no blank line after a file that ends in none.
    starts_sentence = (words["block"].diff().fill_null(1) != 0) | (words["id"] == "1")
    marked_lines = lines.select("line", is_token=pl.col("number").is_in(words["number"].implode()))
    tags = {column: words[column] for column in ("upos", "xpos")}
    return Tokens(
        words["form"].to_arrow(), _sentence_lengths(starts_sentence), report, tags, marked_lines
    )


def _with_usual_columns(lines: pl.DataFrame, piece: Piece, report: ReadingReport) -> pl.DataFrame:
    """The lines of CoNLL-U Plus as plain CoNLL-U. Any further columns are left out."""
    declared = piece.layout.conllu_columns
    is_row = (_LINE.str.strip_chars() != "") & ~_LINE.str.starts_with("#")
    names = _LINE.str.extract(f"{CONLLU_PLUS_HEADER}(.*)").str.extract_all(r"\S+").list.join(" ")
    if (lines.select(names).to_series() != " ".join(declared)).any():
        raise InputError(f"{piece.name} declares its global.columns in two ways; split it there")
    width = pl.col("fields").list.len()
    cause = pl.format(f"global.columns names {len(declared)} fields, but this row has {{}}", width)
    lines = lines.filter(names.is_null()).with_columns(
        fields=_LINE.str.strip_chars_end().str.split("\t")
    )
    cause = pl.when(is_row & (width != len(declared))).then(cause)
    usual = [_field(declared.index(n)) if n in declared else pl.lit("_") for n in CONLLU_COLUMNS]
    line = pl.when(is_row).then(pl.concat_str(usual, separator="\t")).otherwise(_LINE)
    return _without_broken_rows(lines, cause, piece, report).select("number", line=line)


def _surface_tokens(rows: pl.DataFrame) -> pl.DataFrame:
    """Replace the words of each multiword range by the range, with their tags joined: ADP+DET."""
    ends = pl.col("id").str.split("-").cast(pl.List(pl.Int64))
    row = pl.int_range(pl.len())
    is_range = ends.list.len() > 1
    # `reach` is the row of the last word of the latest range.
    reach = pl.when(is_range).then(row + ends.list.last() - ends.list.first() + 1).forward_fill()
    is_in_range = ~is_range & (row <= reach).fill_null(False)
    return (
        rows.with_columns(
            token=(~is_in_range).cum_sum(), is_range=is_range, id=ends.list.first().cast(pl.String)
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


def read_columns(piece: Piece, report: ReadingReport) -> Tokens:
    """Read one token a line, with its word and tags in the columns that the layout gives.

    A blank line or a repeated header ends a sentence, and so does markup other than that of words
    and phrases. A line that starts with # is a comment, unless it has as many columns as a token.
    """
    layout = piece.layout
    line = _LINE.str.strip_chars()
    fields = line.str.split("\t") if layout.separator else line.str.extract_all(r"\S+")
    width = pl.col("fields").list.len()
    is_ragged = width != layout.n_columns
    is_comment = _LINE.str.starts_with("#") & (
        is_ragged | _LINE.str.contains(r"^# (?:[\w. ]+ =|id \S)")
    )
    is_markup = line.str.contains(r"^<[^\t]*>$") & is_ragged
    breaks_text = ~line.str.ends_with("/>")
    if layout.sentence_element:
        is_markup |= line.str.contains(MARKUP_LINE)
    if layout.sentence_element not in ("", "any"):
        breaks_text = line.str.contains(rf"(?i)^</?(?:{layout.sentence_element}|p|doc|text)[ >]")
    starts_document = line.str.starts_with("-DOCSTART-")
    header = layout.separator.join(layout.dialect.header) if layout.dialect else ""
    is_header = pl.col("fields").list.join(layout.separator) == header
    data = piece.read(report)
    rows = _numbered_lines(data).with_columns(fields=fields)
    n_markup_lines = rows.filter(is_markup | starts_document).height
    report.notes["line(s) of markup, such as -DOCSTART- or <s>, were left out"] += n_markup_lines
    ends_sentence = (line == "") | (is_markup & breaks_text) | starts_document | is_header
    rows = rows.with_columns(block=ends_sentence.cum_sum())
    rows = rows.filter(~ends_sentence & ~is_markup & ~is_comment)
    cause = (
        pl.when(is_ragged & (layout.n_columns > 0))
        .then(pl.format(f"this row has {{}} column(s), and the others {layout.n_columns}", width))
        .when(_field(layout.text_column).fill_null("") == "")
        .then(pl.lit("this row's word is empty"))
    )
    rows = _without_broken_rows(rows, cause, piece, report)
    tags = {
        kind: rows.select(_field(position).fill_null("_")).to_series()
        for kind, position in layout.tag_columns.items()
    }
    forms = rows.select(_field(layout.text_column)).to_series()
    if layout.separator:  # as a spreadsheet saves these marks
        forms = forms.replace({'""""': '"', '","': ",", '";"': ";"})
    if layout.has_entities:
        forms = forms.str.replace_many(_CHARACTER_OF_ENTITY)
    lengths = _sentence_lengths(rows["block"].diff().fill_null(1) != 0)
    tokens = Tokens(forms.to_arrow(), lengths, report, tags)
    return with_tags_split_off(tokens, data, piece) if layout.tag_separator else tokens
