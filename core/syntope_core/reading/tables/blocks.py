"""Delimited text in bulk: where a block's last row ends, and a block's rows as columns.

A block is valid UTF-8 with LF or CRLF line ends, and starts where a row does. `Dialect.rows`
defines what its rows are. Nearly all blocks are *regular*: each quote opens a field, closes one, or
is doubled within one. Only for those does Arrow's reader give the same rows, and far faster.
"""

import re
from contextlib import suppress
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from syntope_core.arrays import Int64s
from syntope_core.reading.tables.dialect import Dialect, Reject, parse_rows

_QUOTE = ord('"')


def end_of_rows(block: bytes, dialect: Dialect) -> int:
    """The offset after the last line end that is not within a quoted field, or 0."""
    block = block[: block.rfind(b"\n") + 1]
    quotes = _regular_quotes(block, dialect)
    if quotes is None:
        return _rows_pattern(dialect.delimiter).match(block).end()  # type: ignore[union-attr]
    end = len(block)
    while (n_before := int(np.searchsorted(quotes, end))) % 2:
        end = block.rfind(b"\n", 0, quotes[n_before - 1]) + 1
    return end


def columns(
    block: bytes, dialect: Dialect, first_line: int, reject: Reject, untrimmed: int | None = None
) -> list[pa.Array]:
    """The rows that `dialect.rows` gives for a block, as an array of strings for each column.

    The column at `untrimmed` keeps the spaces around its cells. If it is the only one, a cell
    that is written "" stays too.
    """
    quotes = _regular_quotes(block, dialect)
    if quotes is not None and len(quotes) % 2 == 0:
        n_lines_above = max(dialect.header_line - first_line + 1, 0)
        *above, below_header = block.split(b"\n", n_lines_above)
        with suppress(pa.ArrowInvalid):  # some row is shorter or longer than the header
            below_header = below_header if len(above) == n_lines_above else b""
            return _columns_by_arrow(below_header, dialect, untrimmed)
    lines = block.decode().removesuffix("\n").split("\n")
    rows = dict(dialect.rows(lines, reject, first_line))
    if untrimmed is not None:
        for line, cells in parse_rows(lines, dialect.delimiter, dialect.quoted, as_typed=True):
            cell = "".join(cells[untrimmed : untrimmed + 1])
            if line in rows and cell.strip() == rows[line][untrimmed]:
                rows[line][untrimmed] = cell
            elif cells == [""] and len(dialect.header) == 1:
                rows[line] = cells
    return [
        pa.array([row[at] for _, row in sorted(rows.items())], pa.large_string())
        for at in range(len(dialect.header))
    ]


def _regular_quotes(block: bytes, dialect: Dialect) -> Int64s | None:
    """The offsets of the quotes that have a meaning, or None if the block is not regular."""
    if not dialect.quoted or _QUOTE not in block:
        return np.zeros(0, np.int64)
    text = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(text == _QUOTE)
    # A quote at the block's edge stands in for its own neighbour.
    outer = text.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
    return quotes if np.isin(outer, list(f'"\r\n{dialect.delimiter}'.encode())).all() else None


def _rows_pattern(delimiter: str) -> re.Pattern[bytes]:
    """Any number of whole rows. A row with text after a closing quote ends with that line."""
    mark = re.escape(delimiter)
    field = rf""" *+(?:"(?:[^"]++|"")*+"|(?!")[^{mark}\n]*+)"""
    return re.compile(rf"(?:{field}(?:{mark}{field})*+(?!{mark})[^\n]*+\n)*+".encode())


def _columns_by_arrow(block: bytes, dialect: Dialect, untrimmed: int | None) -> list[pa.Array]:
    names = [str(at) for at in range(len(dialect.header))]
    table = csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
        csv.ParseOptions(
            delimiter=dialect.delimiter, quote_char=dialect.quoted and '"', newlines_in_values=True
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    fields = [pc.utf8_trim_whitespace(column) for column in table]

    def rows_equal_to(values: tuple[str, ...]) -> pa.Array:
        return reduce(pc.and_, map(pc.equal, fields, values))

    left_out = rows_equal_to(("",) * len(names))
    if untrimmed is not None and len(names) == 1:
        left_out = pc.and_(left_out, pc.not_equal(table[0], ""))
    if dialect.header_line:
        left_out = pc.or_(left_out, rows_equal_to(dialect.header))
    if untrimmed is not None:
        fields[untrimmed] = table[untrimmed]
    if not pc.any(left_out).as_py():
        return fields
    return [column.filter(pc.invert(left_out)) for column in fields]
