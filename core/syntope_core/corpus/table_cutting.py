"""Cutting CSV and Parquet files into pieces."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import pyarrow as pa

from syntope_core.corpus.options import Options
from syntope_core.corpus.pieces import LINE, Piece
from syntope_core.corpus.sniffing import record_fields
from syntope_core.io import decoding, parquet, streams, tabular
from syntope_core.io.sources import Source
from syntope_core.io.streams import Chunks


def of_delimited(
    blank: Piece, dialect: tabular.Dialect, chunks: Chunks, size: int
) -> Iterator[Piece]:
    """A quoted field can hold line ends, so only a reading from the top can tell rows apart."""
    form, changes = blank.form, blank.changes
    names = [form.text, *set(form.tags.values()) - {form.text}]
    places = [dialect.header.index(name) for name in names]
    whole = replace(blank, first_line=1)
    start = filled = 0

    def lines() -> Iterator[str]:
        text = io.TextIOWrapper(streams.as_stream(chunks), "utf-8", "surrogateescape")
        for number, line in enumerate(text):
            data = line.encode(errors="surrogateescape").replace(decoding.BYTE_ORDER_MARK, b"")
            yield whole.sound(number, data.replace(b"\0", b"\1"), changes).decode()

    def piece(rows: list[list[Any]], filled: int) -> Piece:
        nonlocal start
        columns = {name: [row[at] for row in rows] for at, name in enumerate([LINE, *names])}
        table = pa.table(columns) if rows else pa.table({name: pa.nulls(0) for name in columns})
        made = replace(whole, start=start, size=filled, records=table, changes=+changes)
        start += filled
        changes.clear()
        return made

    def reject(line: int, cause: str) -> None:
        whole.reject(line - 1, cause, changes)

    numbered: Iterable[tuple[int, Sequence[Any]]] = dialect.rows(lines(), reject)
    if form.sentence:
        numbered = _sentences(numbered, dialect.header.index(form.sentence))
    rows: list[list[Any]] = []
    for line, row in numbered:
        rows.append([line - 1, *(row[at] for at in places)])
        filled += sum(map(len, row)) + len(row)
        if filled >= size:
            yield piece(rows, filled)
            rows, filled = [], 0
    yield piece(rows, filled)


def _sentences(
    rows: Iterable[tuple[int, Sequence[str]]], at: int
) -> Iterator[tuple[int, list[Any]]]:
    """Rows of tokens as rows of lists. An empty id is that of the row above."""
    current = ""

    def sentence(row: tuple[int, Sequence[str]]) -> str:
        nonlocal current
        return (current := row[1][at] or current)

    for _, group in groupby(rows, sentence):
        lines, fields = zip(*group, strict=True)
        yield lines[0], list(map(list, zip(*fields, strict=True)))


def of_parquet(source: Source, options: Options, size: int) -> Iterator[Piece]:
    """Workers read their own row groups. One that is too large for that is cut up here."""
    table = tabular.ParquetTable(source.uri)
    head = next(table.frames(table.columns, rows=200), None)
    sample = {name: [] if head is None else head[name].to_list() for name in table.columns}
    form = record_fields.of_sample("parquet", source.uri, sample, options)
    columns, row = list({form.text, *form.tags.values()}), 1
    with parquet.opened(source.uri) as file:
        for group in range(file.num_row_groups):
            about = file.metadata.row_group(group)
            piece = Piece(
                source.uri, source, form, options, group, about.total_byte_size, first_line=row
            )
            if piece.size <= 2 * size:
                yield piece
            else:
                step = max(about.num_rows * size // piece.size, 1)
                batches = file.iter_batches(step, [group], columns, use_threads=False)
                for number, batch in enumerate(batches):
                    some, first = pa.table(batch), row + number * step
                    yield replace(
                        piece, start=group + number, size=size, records=some, first_line=first
                    )
            row += about.num_rows
