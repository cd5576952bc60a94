"""CoNLL-U, and CoNLL-U Plus, whose first line names its columns."""

import re

import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.errors import InputError
from syntope_core.reading import tracing
from syntope_core.reading.formats.columns import LINE, field, numbered_lines, without_broken_rows
from syntope_core.reading.layout import FileLayout, Sample
from syntope_core.reading.pieces import Piece
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tables.column_names import given_column
from syntope_core.reading.tokens import Tokens, sentence_lengths

_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_ANALYSES = {"lemma": "LEMMA", "features": "FEATS"}
_PLUS_HEADER = r"^# *global\.columns *="
_FEWEST_ROWS_KEPT = 0.75  # a share that a treebank without its punctuation still has
_START = re.compile(rf"# (sent_id|newdoc id) =|{_PLUS_HEADER}|1(-\d+)?(\t[^\t]+){{9}}$")


def _recognises(sample: Sample) -> bool:
    """By its first line that is not a comment, or that is one of CoNLL-U's own comments."""
    first = next((line for line in sample.lines if line[0] != "#" or _START.match(line)), "")
    return sample.suffix in ("conllu", "conllup", "cupt") or bool(_START.match(first.rstrip()))


def _layout(sample: Sample) -> FileLayout:
    header = re.match(f"{_PLUS_HEADER}(.*)", sample.lines[0].lstrip())
    declared = tuple(header[1].split()) if header else _COLUMNS
    if "FORM" not in declared:
        raise InputError(f"{sample.name}, line 1: global.columns has no FORM, so it has no words")
    names = {"upos": "UPOS", "xpos": "XPOS"}
    if given := sample.options.tag_column:
        names = dict.fromkeys(names, given_column(given, declared, sample.name))
        if names["upos"] in ("ID", "FORM") or names["upos"] not in _COLUMNS:
            raise InputError(f"{sample.name}: --tag-column cannot be CoNLL-U's {names['upos']}")
    analysed = {kind: _ANALYSES[kind] for kind in sample.options.analyses}
    if "ID" in declared:
        return FileLayout(
            "conllu",
            has_token_lines=True,
            tag_columns={kind: _COLUMNS.index(name) for kind, name in names.items()},
            analysis_columns={kind: _COLUMNS.index(name) for kind, name in analysed.items()},
            conllu_columns=() if declared == _COLUMNS else declared,
        )
    return FileLayout(
        "columns",
        has_token_lines=True,
        text_column=declared.index("FORM"),
        tag_columns={kind: declared.index(n) for kind, n in names.items() if n in declared},
        analysis_columns={kind: declared.index(n) for kind, n in analysed.items() if n in declared},
        separator="\t",
        n_columns=len(declared),
    )


def _read(piece: Piece, report: ReadingReport) -> Tokens:
    """Read a treebank's syntactic words, or with the option `surface` its surface tokens.

    Empty nodes (ID 5.1) are never tokens. Multiword ranges (ID 1-2) are tokens only on the surface.
    """
    lines = numbered_lines(piece.read(report))
    if piece.layout.conllu_columns:
        lines = _with_usual_columns(lines, piece, report)
    blank = LINE.str.strip_chars() == ""
    tags = {kind: field(position) for kind, position in piece.layout.label_columns.items()}
    # `block` numbers the stretches between blank lines.
    rows = (
        lines.with_columns(block=blank.cum_sum())
        .filter(~blank & ~LINE.str.starts_with("#"))
        .with_columns(fields=LINE.str.strip_chars_end().str.split("\t"))
        .with_columns(id=field(0), form=field(1), **tags)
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
    rows = without_broken_rows(rows, cause, piece, report)
    rows = rows.filter(~pl.col("id").str.contains(".", literal=True))
    if piece.options.surface:
        words = _surface_tokens(rows)
    else:
        words = rows.filter(~pl.col("id").str.contains("-"))
    # An ID of 1 starts a sentence too: `cat` leaves no blank line after a file that ends in none.
    lengths = sentence_lengths(words["block"] + (words["id"] == "1").cum_sum())
    if piece.options.expects in ("labels", "sentences"):
        _refuse_excerpts(words["id"].cast(pl.Int64), lengths, piece)
    marked_lines = lines.select("line", is_token=pl.col("number").is_in(words["number"].implode()))
    options = piece.options.tracing
    return Tokens(
        words["form"].to_arrow(),
        lengths,
        report,
        {kind: words[kind] for kind in tags},
        marked_lines,
        trace=tracing.of_lines(lines, words["number"], options) if options else None,
    )


def _refuse_excerpts(ids: pl.Series, lengths: Int64s, piece: Piece) -> None:
    """A tagger would take rows that were picked from their sentences for whole sentences."""
    n_words = int(ids.gather(lengths.cumsum() - 1).sum())
    if len(ids) < _FEWEST_ROWS_KEPT * n_words:
        raise InputError(
            f"{piece.name}: by its IDs, it has only {len(ids):,} of its sentences' {n_words:,} "
            "rows; keep every row, and write _ for the tags that you do not give"
        )


def _with_usual_columns(lines: pl.DataFrame, piece: Piece, report: ReadingReport) -> pl.DataFrame:
    """The lines of CoNLL-U Plus as plain CoNLL-U. Any further columns are left out."""
    declared = piece.layout.conllu_columns
    is_row = (LINE.str.strip_chars() != "") & ~LINE.str.starts_with("#")
    names = LINE.str.extract(f"{_PLUS_HEADER}(.*)").str.extract_all(r"\S+").list.join(" ")
    if (lines.select(names).to_series() != " ".join(declared)).any():
        raise InputError(f"{piece.name} declares its global.columns in two ways; split it there")
    width = pl.col("fields").list.len()
    cause = pl.format(f"global.columns names {len(declared)} fields, but this row has {{}}", width)
    lines = lines.filter(names.is_null()).with_columns(
        fields=LINE.str.strip_chars_end().str.split("\t")
    )
    cause = pl.when(is_row & (width != len(declared))).then(cause)
    usual = [field(declared.index(n)) if n in declared else pl.lit("_") for n in _COLUMNS]
    line = pl.when(is_row).then(pl.concat_str(usual, separator="\t")).otherwise(LINE)
    return without_broken_rows(lines, cause, piece, report).select("number", line=line)


def _surface_tokens(rows: pl.DataFrame) -> pl.DataFrame:
    """Replace the words of each multiword range by the range, with their tags joined: ADP+DET.

    A range has no lemma and no features.
    """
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
            *(pl.col(kind).filter(pl.len() == 1).first() for kind in _ANALYSES if kind in rows),
        )
    )


CONLLU = Reader(_recognises, _layout, _read)
