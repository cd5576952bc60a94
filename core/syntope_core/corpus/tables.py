"""Cutting CSV and Parquet files into pieces."""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from syntope_core import decoding, parquet, tabular
from syntope_core.corpus import sniffing, streams
from syntope_core.corpus.options import Options
from syntope_core.corpus.pieces import LINE, Piece
from syntope_core.corpus.sources import Source
from syntope_core.corpus.streams import Chunks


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

    def piece(rows: list[list[str]], numbers: list[int], filled: int) -> Piece:
        nonlocal start
        columns = {
            name: pa.array([row[at] for row in rows], pa.large_string())
            for name, at in zip(names, places, strict=True)
        }
        records = pa.table(columns).append_column(LINE, pa.array(numbers, pa.int64()))
        made = replace(whole, start=start, size=filled, records=records, changes=+changes)
        start += filled
        changes.clear()
        return made

    rows: list[list[str]] = []
    numbers: list[int] = []
    for line, row in dialect.rows(
        lines(), lambda line, cause: whole.reject(line - 1, cause, changes)
    ):
        rows.append(row)
        numbers.append(line - 1)
        filled += sum(map(len, row)) + len(row)
        if filled >= size:
            yield piece(rows, numbers, filled)
            rows, numbers, filled = [], [], 0
    yield piece(rows, numbers, filled)


def of_parquet(source: Source, options: Options, size: int) -> Iterator[Piece]:
    """Workers read their own row groups. One that is too large for that is cut up here."""
    table = tabular.ParquetTable(source.uri)
    form = sniffing.of_columns("parquet", source.uri, table.columns, options)
    sample = [
        frame[form.text].head(200).to_list() for frame in islice(table.frames([form.text]), 1)
    ]
    form = sniffing.with_text(form, sample[0] if sample else [], options)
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
                    records, first = pa.table(batch), row + number * step
                    yield replace(
                        piece, start=group + number, size=size, records=records, first_line=first
                    )
            row += about.num_rows
