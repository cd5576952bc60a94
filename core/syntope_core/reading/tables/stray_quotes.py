"""Quotation marks in TSV, which some programs write around fields and others only within text."""

import re

# A quote that opens a field, unless that field is plainly quoted: on one line, and with no tab.
_UNCLEAR_OPENING = re.compile(rb'[\t\n] *"(?!(?:[^"\t\n]|"")*+"[\t\r\n])')
_QUOTED_FIELD = re.compile(rb'"(?:[^"]++|"")*+(?:"(?P<separator>[\t\r\n])?|(?P<open>\Z))')
_UNQUOTED_FIELD = re.compile(rb"[^\t\r\n]*")
_NEXT_LINE = re.compile(rb"[\r\n]+([^\t\r\n][^\n]*)")


def escaped(rows: bytes, n_columns: int, is_whole: bool) -> bytes:
    """The rows, with proper quotes around each field that only happens to start with a quote.

    Such a field is never closed, or goes on after its closing quote, or would swallow the cells of
    rows that are complete as they stand. Unless the rows are the `is_whole` rest of their file, a
    field that is still open at their end is left for a later call.
    """
    if b'"' not in rows:
        return rows
    text = b"\n" + rows.removesuffix(b"\n") + b"\n"
    parts = []
    copied, position = 1, 0
    while opening := _UNCLEAR_OPENING.search(text, position):
        quote = opening.end() - 1
        field = _QUOTED_FIELD.match(text, quote)
        cell = _UNQUOTED_FIELD.match(text, quote)
        assert field and cell
        if not _swallows_cells(text, field, n_columns):
            if field["separator"]:
                position = field.end() - 1
                continue
            if field["open"] is not None and not is_whole:
                break
        parts += [text[copied:quote], b'"', cell[0].replace(b'"', b'""'), b'"']
        copied = position = cell.end()
    return b"".join([*parts, text[copied:]]) if parts else rows


def _swallows_cells(text: bytes, field: re.Match[bytes], n_columns: int) -> bool:
    """Whether a field's line is a full row, and so is the next line if the field reaches it."""
    start, end = field.span()
    line_end = text.index(b"\n", start)
    n_tabs = text.count(b"\t", text.rindex(b"\n", 0, start), line_end)
    if n_columns == 1 or n_tabs != n_columns - 1:
        return False
    if end <= line_end + 1 and field["open"] is None:
        return True
    next_line = _NEXT_LINE.match(text, line_end)
    return next_line is not None and next_line[1].count(b"\t") == n_tabs
