"""UniMorph's tables as dictionaries: each line is a lemma, one of its forms, and a bundle."""

from collections.abc import Callable

import numpy as np
import polars as pl

from syntope_core.reading import unimorph_schema as schema
from syntope_core.reading.formats.columns import LINE, field, numbered_lines, without_broken_rows
from syntope_core.reading.layout import FileLayout, Sample
from syntope_core.reading.pieces import Piece
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tables.dialect import parse_rows
from syntope_core.reading.tokens import Tokens

_LINES_SEEN = 500


def layout_of(sample: Sample) -> FileLayout | None:
    """None for any other file, such as a list of words with their lemmas and a plain N or V.

    Some tables have the columns in another order. The lemmas are those that repeat.
    """
    lines = sample.lines[:_LINES_SEEN]
    for separator in "\t,;":
        rows = [[cell.strip() for cell in row] for row in _fields(lines, separator) if row[2:]]
        for bundle in (2, 1, 0):
            found = [row for row in rows if schema.is_bundle(row[bundle])]
            if 2 * sum(";" in row[bundle] for row in found) > len(lines):
                others = [at for at in range(3) if at != bundle]
                lemma, form = sorted(others, key=lambda at: len({r[at] for r in found}))
                columns = {"lemma": lemma, "features": bundle}
                return FileLayout(
                    "unimorph",
                    text_column=form,
                    tag_columns={"upos": bundle},
                    analysis_columns=columns,
                    separator=separator,
                    may_be_list=True,
                    is_list=True,
                )
    return None


def _fields(lines: list[str], separator: str) -> list[list[str]]:
    rows = (next(parse_rows([line], separator, strict=False), (0, [])) for line in lines)
    return [row for _, row in rows]


def _layout(sample: Sample) -> FileLayout:
    layout = layout_of(sample)
    assert layout
    return layout


def _read(piece: Piece, report: ReadingReport) -> Tokens:
    """The part of speech is "upos" as a Universal tag, and "xpos" as it is written."""
    layout = piece.layout
    rows = numbered_lines(piece.read(report))
    rows = rows.filter(LINE.str.contains(r"[^\s,;]") & ~LINE.str.starts_with("# "))
    fields = rows["line"].str.split(layout.separator)
    if rows["line"].str.contains(rf'(?:^|{layout.separator}) *".*"').any():  # from a spreadsheet
        fields = pl.Series(_fields(rows["line"].to_list(), layout.separator), dtype=fields.dtype)
    rows = rows.with_columns(fields=fields).with_columns(
        word=field(layout.text_column),
        lemma=field(layout.analysis_columns["lemma"]),
        bundle=field(layout.analysis_columns["features"]).str.to_uppercase(),
    )
    bundles = rows["bundle"].drop_nulls().unique()

    def each(convert: Callable[[str], str | None]) -> pl.Expr:
        converted = {bundle: convert(bundle) or "_" for bundle in bundles}
        return pl.col("bundle").replace_strict(converted, default="_", return_dtype=pl.String)

    rows = rows.with_columns(upos=each(schema.universal_tag), xpos=each(schema.part_of_speech))
    if piece.start == 0:  # a title or a header
        rows = rows.filter((pl.col("xpos") != "_").cum_max())
    is_short = pl.any_horizontal(pl.col("word", "lemma", "bundle").is_null())
    cause = pl.when(is_short).then(pl.lit("expected lemma⇥form⇥features"))
    rows = without_broken_rows(rows, cause, piece, report)
    rows = rows.filter(~pl.col("word").is_in(schema.NO_FORM))
    if "features" in piece.options.analyses:
        rows = rows.with_columns(features=each(schema.universal_features))
    tags = {kind: rows[kind] for kind in ("upos", "xpos", *piece.options.analyses)}
    return Tokens(rows["word"].to_arrow(), np.ones(len(rows), np.int64), report, tags)


UNIMORPH = Reader(
    lambda sample: sample.options.expects == "dictionary" and bool(layout_of(sample)),
    _layout,
    _read,
)
