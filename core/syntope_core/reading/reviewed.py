"""Sentences that a tagger has tagged and a person was to correct, as `ask --sentences` writes them.

The column `suggested` keeps the tagger's tags, so the table shows how far the person got. Sentences
that needed no change must count too, or the labels would be the hard sentences alone.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from syntope_core.errors import InputError
from syntope_core.reading.layout import FileLayout
from syntope_core.reading.pieces import Piece
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tables.column_names import find_column

# A change or a mark vouches for so many sentences above it. A tagger that gets every other sentence
# wholly right seldom leaves a longer run with nothing to change, so that run was probably skipped.
_SENTENCES_VOUCHED_FOR = 5
# A spreadsheet saves an empty tick box in its own language.
_MEANS_NO = ["", "no", "n", "0", "false", "faux", "falsch", "falso", "onwaar", "fałsz", "ложь"]
UNCHECKED = (
    "token(s) keep the suggested tag with no sign that it was checked, and teach nothing; put an x "
    "in the column checked of a sentence that is right as it is"
)


def is_to_correct(columns: Sequence[str]) -> bool:
    """Whether a table's rows are tokens, whatever has become of their order."""
    return all(find_column(name, columns) for name in ("sentence", "position", "suggested"))


def with_its_columns(layout: FileLayout, columns: Sequence[str]) -> FileLayout:
    """The layout of a table of tokens, which may be one to correct."""
    suggested, checked, position = (
        find_column(name, columns) for name in ("suggested", "checked", "position")
    )
    if not suggested or suggested in layout.tag_columns.values() or not layout.tag_columns:
        return layout
    analyses = {kind: find_column(f"suggested_{kind}", columns) for kind in layout.analysis_columns}
    return replace(
        layout,
        suggested_column=suggested,
        suggested_analyses={kind: column for kind, column in analyses.items() if column},
        checked_column=checked,
        position_column=position,
    )


def require_order(rows: pl.DataFrame, sentences: pl.Series, piece: Piece) -> None:
    """Refuse a table that was sorted by another column. A row that was added has no position."""
    if not (column := piece.layout.position_column):
        return
    position = pl.col(column).cast(pl.String).cast(pl.Float64, strict=False)
    tokens = rows.select(position=position, sentence=sentences).drop_nulls()
    runs = tokens.group_by("sentence").agg(
        falls=(pl.col("position").diff() < 0).any(), is_cut=pl.min("position") > 1
    )
    if runs["falls"].any() or 2 * runs["is_cut"].sum() > len(runs):
        raise InputError(
            f"the rows of {piece.name} no longer form sentences; undo any filter, and sort the "
            "table by the columns sentence and position"
        )


def without_unchecked_tags(
    rows: pl.DataFrame, sentences: pl.Series, layout: FileLayout, report: ReadingReport
) -> pl.DataFrame:
    """The rows, with tags only where a person has looked. `sentences` numbers each row's sentence.

    That is down to a changed tag, or to the end of a sentence with a mark in the column `checked`.
    A changed lemma or features count as a changed tag does. Features that were left as suggested
    for another tag are dropped.
    """

    def cells(column: str | None) -> pl.Expr:
        values = pl.col(column) if column else pl.lit(None)
        return values.cast(pl.String).fill_null("").str.strip_chars()

    tag = next(iter(layout.tag_columns.values()))
    changed = {"tag": cells(tag) != cells(layout.suggested_column)}
    for kind, suggested in layout.suggested_analyses.items():
        changed[kind] = cells(layout.analysis_columns[kind]) != cells(suggested)
    signs = rows.select(
        sentence=sentences.cast(pl.Int64),
        is_changed=pl.any_horizontal(changed.values()),
        is_marked=~cells(layout.checked_column).str.to_lowercase().is_in(_MEANS_NO),
        has_tag=cells(tag) != "",
    )
    is_sign = pl.col("is_changed") & pl.col("has_tag") | pl.col("is_marked").any().over("sentence")
    next_sign = pl.when(is_sign).then("sentence").backward_fill()
    is_near = next_sign - pl.col("sentence") <= _SENTENCES_VOUCHED_FOR
    is_checked = signs.select(is_near.fill_null(False)).to_series()
    report.notes[UNCHECKED] += int((signs["has_tag"] & ~is_checked).sum())
    if "features" in changed:
        is_stale = changed["tag"] & ~changed["features"]
        features = layout.analysis_columns["features"]
        rows = rows.with_columns(
            pl.when(is_stale).then(pl.lit("?")).otherwise(features).alias(features)
        )
    return rows.with_columns(
        pl.when(is_checked).then(pl.col(tag, *layout.analysis_columns.values()))
    )
