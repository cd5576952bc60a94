"""Tables in delimited text: CSV and TSV."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import polars as pl
import pyarrow as pa

from syntope_core.errors import InputError, excerpt
from syntope_core.io import spreadsheets
from syntope_core.io.streams import Chunks
from syntope_core.reading import cutting, decoding
from syntope_core.reading.formats import columns, record_layout, records
from syntope_core.reading.layout import FileLayout, Sample
from syntope_core.reading.pieces import Piece
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tables import blocks
from syntope_core.reading.tables import column_names as names
from syntope_core.reading.tables.dialect import Dialect
from syntope_core.reading.tokens import Tokens

_FIRST_LOOK_BACK = 4096  # bytes; a sentence of one token a row is seldom longer
_ID_OR_LABEL = re.compile(r"[0-9A-Z_-]{2,}|[0-9]")


def _is_csv(sample: Sample) -> bool:
    if sample.suffix == "csv":
        return True
    is_tabbed = sample.options.expects == "text" or sample.dialect.delimiter == "\t"
    return not is_tabbed and not sample.is_xml and sample.has_header


def _is_tsv(sample: Sample) -> bool:
    if sample.options.expects != "text" and sample.has_header:
        return _is_tabbed_table(sample) or not _are_columns_of_text(sample)
    has_suffix = sample.suffix == "tsv" and not columns.has_token_lines(sample)
    return has_suffix or (not sample.is_xml and _is_tabbed_table(sample))


def _are_columns_of_text(sample: Sample) -> bool:
    """Whether the reader of columns takes a file that has a header, which it does far faster."""
    is_plain = sample.options.expects == "gold" and sample.dialect.header_line == 1
    return is_plain and columns.is_tagged_text(sample)


def _n_comments(lines: list[str], delimiter: str) -> int:
    """The number of lines above a table's first row that start with #."""
    are_rows = (delimiter in line or not line.startswith("#") for line in lines)
    return next((number for number, is_row in enumerate(are_rows) if is_row), 0)


def _is_tabbed_table(sample: Sample) -> bool:
    """Whether lines with tabs are a TSV table, and not text whose tabs are only white space.

    They are a table if a header names a column of words and one of sentences. They are also one if
    most rows hold running text, and either its column is named or an outer column holds ids or
    labels.
    """
    rows = [line.split("\t") for line in sample.lines[_n_comments(sample.lines, "\t") :]]
    if len(rows) < 2 or min(map(len, rows[:2])) < 2:
        return False
    header = rows[0]
    word_column = names.usual_column(names.WORD_COLUMNS, header)
    sentence_column = names.usual_column(names.SENTENCE_COLUMNS, header)
    if word_column and sentence_column:
        return True
    n_rows_with_text = sum(any(" " in field.strip() for field in row) for row in rows[1:])
    if 2 * n_rows_with_text < len(rows) - 1:
        return False
    if sample.options.text_column or names.usual_column(names.TEXT_COLUMNS, header):
        return True
    full_rows = [row for row in rows if len(row) == len(header)]
    n_ids_or_labels = (
        sum(bool(_ID_OR_LABEL.fullmatch(row[at])) for row in full_rows) for at in (0, -1)
    )
    return max(n_ids_or_labels) >= max(0.9 * len(rows), 3)


def _layout(sample: Sample, format: str) -> FileLayout:
    options, dialect = sample.options, sample.dialect
    if options.format == "tsv":  # only the option itself says that quotes mean nothing
        dialect = Dialect.unquoted_tsv(sample.text)
    lines, given = sample.text.split("\n"), options.text_column or ""
    # A first row is no header if it is a text with its id, or if a column goes by its number.
    texts = [at for at, cell in enumerate(dialect.header) if not record_layout.are_numbers([cell])]
    is_text = len(dialect.header) > len(texts) == 1
    is_text = is_text and not re.fullmatch(r"[\w-]*", dialect.header[texts[0]])
    if is_text and not given:
        options = replace(options, text_column=str(texts[0] + 1))
    is_numbered = given.isdigit() and given not in dialect.header and not sample.has_header
    if is_numbered or (is_text and (not given or given.isdigit())):
        numbers = tuple(str(n + 1) for n in range(len(dialect.header)))
        dialect = replace(
            dialect, header=numbers, header_line=_n_comments(lines, dialect.delimiter)
        )

    rows = [row for _, row in dialect.rows(lines, lambda *_: None)]
    values = {column: [row[at] for row in rows] for at, column in enumerate(dialect.header)}
    layout = replace(
        record_layout.from_values(format, sample.name, values, options), dialect=dialect
    )
    for column in layout.columns:
        if dialect.header.count(column) > 1:
            raise InputError(f"{sample.name} has two columns named {excerpt(column)}")
    if not layout.is_list or options.expects == "dictionary":  # which may be long
        return layout
    # Blank rows may part the words into sentences, but not in the questions of `ask`.
    is_list = options.may_be_list and "suggested" in dialect.header
    return replace(layout, format="list", is_list=is_list, has_token_lines=True, is_read_whole=True)


def _cut(template: Piece, chunks: Chunks, size: int) -> Iterator[Piece]:
    """Cut a CSV or TSV file into pieces that carry whole rows, of about `size` bytes each.

    A quoted field can hold line ends, so the ends of rows can be found only by going through the
    file from the top. `template` is an empty piece with the file's name, layout and options.
    """
    layout = template.layout
    dialect = cast(Dialect, layout.dialect)
    report = template.report
    tidy = (
        partial(_tidied_around_cells, dialect=dialect) if _is_traced(template) else decoding.tidied
    )
    buffer = cutting.StreamBuffer(chunks)
    start = 0
    first_line = 1  # of the next piece
    uncut = b""
    least_worth_trying = 0  # it doubles while no cut is found, so that the search stays linear
    for _, end_of_lines, _ in cutting.cuts(buffer, layout, template.options, size):
        lines = replace(template, first_line=first_line + uncut.count(b"\n"))
        uncut += lines.valid_text(buffer.take(end_of_lines), report, tidy)
        if buffer.length_within(end_of_lines + 1) == end_of_lines:
            uncut = dialect.with_stray_quotes_escaped(uncut)
            end = len(uncut)
        elif len(uncut) >= least_worth_trying:
            uncut = dialect.with_stray_quotes_escaped(uncut, is_whole=False)
            end = blocks.end_of_rows(uncut, dialect)
            if layout.sentence_columns:
                end = _end_of_sentences(uncut[:end], dialect, layout.sentence_columns, first_line)
            least_worth_trying = 0 if end else 2 * len(uncut)
            if not end:
                continue
        else:
            continue
        rows, uncut = uncut[:end], uncut[end:]
        yield replace(
            template,
            start=start,
            size=end,
            content=rows,
            first_line=first_line,
            report=report.take(),
        )
        start += end
        first_line += decoding.occurrences(rows, b"\n")


def _is_traced(piece: Piece) -> bool:
    """Whether offsets count in the cells of the text, which must then keep all their characters."""
    return bool(piece.options.tracing) and not piece.layout.sentence_columns


def _tidied_around_cells(data: bytes, dialect: Dialect) -> bytes:
    """A CRLF stays, and so does a byte-order mark that does not begin a file."""
    if b"\r" in data:
        data = re.sub(rb"\r(?!\n)", b"\n", data)
    mark = decoding.BYTE_ORDER_MARK
    if not decoding.occurrences(data, mark):
        return data
    header = b'"?' + re.escape(dialect.header[0].encode())
    return re.sub(rb"\A%b|(?<=\n)%b(?=%b)" % (mark, mark, header), b"", data)


def _end_of_sentences(
    block: bytes, dialect: Dialect, id_columns: Sequence[str], first_line: int
) -> int:
    """In rows of one token each, where the last sentence ends that is surely whole, or 0.

    A sentence ends before a row with another id. An empty id means that of the row above.
    """
    positions = list(map(dialect.header.index, id_columns))
    look_back = _FIRST_LOOK_BACK
    while True:
        start = blocks.end_of_rows(block[:-look_back], dialect)
        lines = block[start:].split(b"\n")
        line_at_start = first_line + block.count(b"\n", 0, start)
        current_ids = dict.fromkeys(positions, "")
        line_above = 0
        n_whole_lines = 0
        for line, row in dialect.rows(map(bytes.decode, lines), lambda *_: None, line_at_start):
            for position, current in current_ids.items():
                if current and row[position] not in ("", current):
                    n_whole_lines = line_above
                current_ids[position] = row[position] or current
            line_above = line
        if n_whole_lines or not start:
            return start + sum(map(len, lines[:n_whole_lines])) + n_whole_lines
        look_back *= 4


def _read(piece: Piece, report: ReadingReport) -> Tokens:
    """Read a piece of a CSV or TSV file, which carries its rows as valid UTF-8."""
    layout = piece.layout
    dialect = cast(Dialect, layout.dialect)

    def reject(line: int, cause: str, n_lines: int) -> None:
        piece.reject(line - 1, cause, report, n_lines)

    untrimmed = dialect.header.index(layout.text_column) if _is_traced(piece) else None
    fields = blocks.columns(piece.content or b"", dialect, piece.first_line or 1, reject, untrimmed)
    table = pa.table({name: fields[dialect.header.index(name)] for name in layout.columns})
    if (layout.sentence_columns or layout.is_list) and piece.options.expects != "text":
        table = pl.DataFrame(list(map(spreadsheets.unguard, pl.DataFrame(table)))).to_arrow()
    return records.tokens_of_table(table, piece, report)


CSV = Reader(_is_csv, partial(_layout, format="csv"), _read, cut=_cut)
TSV = Reader(_is_tsv, partial(_layout, format="tsv"), _read, cut=_cut)
