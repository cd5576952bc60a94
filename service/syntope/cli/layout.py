"""Rows of values laid out as a table for the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl
from rich.table import Column, Table

from syntope.terminal import plain

_LONGEST_CELL = 1000  # characters


def from_rows(headers: Sequence[str], rows: Iterable[Sequence[Any]], exact: bool = False) -> Table:
    """Lay out rows, numbers to the right. Unless `exact`, they are rounded and long texts cut."""
    rows = list(rows)
    columns = []
    for position, header in enumerate(headers):
        is_numeric = all(isinstance(row[position], int | float | None) for row in rows)
        columns.append(
            Column(plain(header), justify="right" if is_numeric else "left", overflow="fold")
        )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(plain(_format_value(value, exact)) for value in row))
    return table


def from_frame(frame: pl.DataFrame, exact: bool = False) -> Table:
    return from_rows(frame.columns, frame.iter_rows(), exact)


def from_filled_columns(frame: pl.DataFrame) -> Table:
    """Lay out a frame without the columns that hold only nulls."""
    return from_frame(frame.select(column.name for column in frame if column.count()))


def _format_value(value: Any, exact: bool) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) and not exact:
        return f"{value:,}" if isinstance(value, int) else f"{value:.6f}"
    text = str(value)
    return text if exact or len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
