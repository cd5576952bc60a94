"""Sentences that a tagger has tagged and a person was to correct, as `ask --sentences` writes them.

The column `suggested` keeps the tagger's tags, so the table shows how far the person got. Sentences
that needed no change must count too, or the labels would be the hard sentences alone.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from syntope_core.reading.layout import FileLayout
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tables.column_names import find_column

# A change or a mark vouches for so many sentences above it. A tagger that gets every other sentence
# wholly right seldom leaves a longer run with nothing to change, so that run was probably skipped.
_SENTENCES_VOUCHED_FOR = 5
_MEANS_NO = ["", "no", "n", "false", "0"]
_UNCHECKED = (
    "token(s) keep the suggested tag with no sign that it was checked, and teach nothing; put an x "
    "in the column checked of a sentence that is right as it is"
)


def with_its_columns(layout: FileLayout, columns: Sequence[str]) -> FileLayout:
    """The layout of a table of tokens, which may be one to correct."""
    suggested, checked = (find_column(name, columns) for name in ("suggested", "checked"))
    if not suggested or suggested in layout.tag_columns.values() or not layout.tag_columns:
        return layout
    return replace(layout, suggested_column=suggested, checked_column=checked)


def without_unchecked_tags(
    rows: pl.DataFrame, sentences: pl.Series, layout: FileLayout, report: ReadingReport
) -> pl.DataFrame:
    """The rows, with tags only where a person has looked. `sentences` numbers each row's sentence.

    That is down to a changed tag, or to the end of a sentence with a mark in the column `checked`.
    """

    def cells(column: str | None) -> pl.Expr:
        values = pl.col(column) if column else pl.lit(None)
        return values.cast(pl.String).fill_null("").str.strip_chars()

    tag = next(iter(layout.tag_columns.values()))
    signs = rows.select(
        sentence=sentences.cast(pl.Int64),
        is_changed=cells(tag) != cells(layout.suggested_column),
        is_marked=~cells(layout.checked_column).str.to_lowercase().is_in(_MEANS_NO),
        has_tag=cells(tag) != "",
    )
    is_sign = pl.col("is_changed") & pl.col("has_tag") | pl.col("is_marked").any().over("sentence")
    next_sign = pl.when(is_sign).then("sentence").backward_fill()
    is_near = next_sign - pl.col("sentence") <= _SENTENCES_VOUCHED_FOR
    is_checked = signs.select(is_near.fill_null(False)).to_series()
    report.notes[_UNCHECKED] += int((signs["has_tag"] & ~is_checked).sum())
    return rows.with_columns(pl.when(is_checked).then(tag))
