"""Cutting CSV, TSV and Parquet files into pieces. `formats.records` then reads those pieces."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import pyarrow as pa

from syntope_core.corpus.options import ReadingOptions
from syntope_core.corpus.pieces import LINE_COLUMN, Piece
from syntope_core.corpus.sniffing import record_fields
from syntope_core.io import decoding, parquet, streams, tabular
from syntope_core.io.delimited import Dialect
from syntope_core.io.sources import Source
from syntope_core.io.streams import Chunks


def delimited_pieces(
    template: Piece, dialect: Dialect, chunks: Chunks, size: int
) -> Iterator[Piece]:
    """Parse a CSV or TSV file into pieces that carry their rows, of about `size` bytes each.

    A quoted field can hold line ends, so rows can be told apart only by parsing from the top.
    `template` is an empty piece with the file's name, layout and options.
    """
    layout = template.layout
    changes = template.changes
    names = [layout.text_column, *set(layout.tag_columns.values()) - {layout.text_column}]
    positions = [dialect.header.index(name) for name in names]
    whole_file = replace(template, first_line=1)
    start = 0
    n_bytes = 0

    def valid_lines() -> Iterator[str]:
        text = io.TextIOWrapper(streams.as_stream(chunks), "utf-8", "surrogateescape")
        for number, line in enumerate(text):
            data = line.encode(errors="surrogateescape").replace(decoding.BYTE_ORDER_MARK, b"")
            # NUL becomes another control character, which is later read as a space all the same.
            yield whole_file.valid_line(number, data.replace(b"\0", b"\1"), changes).decode()

    def next_piece(rows: list[list[Any]], n_bytes: int) -> Piece:
        """A piece of these rows, which takes over the changes counted since the last piece."""
        nonlocal start
        columns = {name: [row[at] for row in rows] for at, name in enumerate([LINE_COLUMN, *names])}
        table = pa.table(columns) if rows else pa.table({name: pa.nulls(0) for name in columns})
        piece = replace(whole_file, start=start, size=n_bytes, records=table, changes=+changes)
        start += n_bytes
        changes.clear()
        return piece

    def reject(line: int, cause: str) -> None:
        whole_file.reject(line - 1, cause, changes)

    numbered: Iterable[tuple[int, Sequence[Any]]] = dialect.rows(valid_lines(), reject)
    if layout.sentence_column:
        numbered = _group_into_sentences(numbered, dialect.header.index(layout.sentence_column))
    rows: list[list[Any]] = []
    for line, row in numbered:
        rows.append([line - 1, *(row[at] for at in positions)])
        n_bytes += sum(map(len, row)) + len(row)
        if n_bytes >= size:
            yield next_piece(rows, n_bytes)
            rows = []
            n_bytes = 0
    yield next_piece(rows, n_bytes)


def _group_into_sentences(
    rows: Iterable[tuple[int, Sequence[str]]], id_position: int
) -> Iterator[tuple[int, list[Any]]]:
    """Join the numbered rows of one token each into a row for each sentence, with lists as fields.

    `id_position` is the column of the sentence's id. An empty id means that of the row above.
    """
    current_id = ""

    def sentence_id(row: tuple[int, Sequence[str]]) -> str:
        nonlocal current_id
        current_id = row[1][id_position] or current_id
        return current_id

    for _, sentence in groupby(rows, sentence_id):
        lines, fields = zip(*sentence, strict=True)
        yield lines[0], [list(column) for column in zip(*fields, strict=True)]


def parquet_pieces(source: Source, options: ReadingOptions, size: int) -> Iterator[Piece]:
    """A piece for each row group of a Parquet file, which a worker reads by itself.

    A row group of over twice `size` bytes is read here, and cut into pieces that carry their rows.
    """
    table = tabular.ParquetTable.open(source.uri)
    head = next(table.frames(table.columns, rows=200), None)
    sample = {name: [] if head is None else head[name].to_list() for name in table.columns}
    layout = record_fields.layout_from_sample("parquet", source.uri, sample, options)
    columns = list({layout.text_column, *layout.tag_columns.values()})
    row = 1
    with parquet.opened(source.uri) as file:
        for group in range(file.num_row_groups):
            metadata = file.metadata.row_group(group)
            piece = Piece(
                source.uri, source, layout, options, group, metadata.total_byte_size, first_line=row
            )
            if piece.size <= 2 * size:
                yield piece
            else:
                rows_per_piece = max(metadata.num_rows * size // piece.size, 1)
                batches = file.iter_batches(rows_per_piece, [group], columns, use_threads=False)
                for number, batch in enumerate(batches):
                    records = pa.table(batch)
                    first = row + number * rows_per_piece
                    yield replace(
                        piece, start=group + number, size=size, records=records, first_line=first
                    )
            row += metadata.num_rows
