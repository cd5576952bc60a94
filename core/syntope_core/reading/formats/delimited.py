"""Cutting CSV, TSV and Parquet files into pieces. `formats.records` then reads those pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl
import pyarrow as pa

from syntope_core.io import parquet
from syntope_core.io.sources import DownloadedSource, Source
from syntope_core.io.streams import Chunks
from syntope_core.reading import cutting, decoding
from syntope_core.reading.formats import records
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.pieces import Piece
from syntope_core.reading.sniffing import record_fields
from syntope_core.reading.tables import blocks, tabular
from syntope_core.reading.tables.dialect import Dialect

_FIRST_LOOK_BACK = 4096  # bytes; a sentence of one token a row is seldom longer
_TOKENS_AT_ONCE = 1 << 16  # rows of Parquet, if each is a token


def delimited_pieces(
    template: Piece, dialect: Dialect, chunks: Chunks, size: int
) -> Iterator[Piece]:
    """Cut a CSV or TSV file into pieces that carry whole rows, of about `size` bytes each.

    A quoted field can hold line ends, so the ends of rows can be found only by going through the
    file from the top. `template` is an empty piece with the file's name, layout and options.
    """
    layout = template.layout
    report = template.report
    buffer = cutting.StreamBuffer(chunks)
    start = 0
    first_line = 1  # of the next piece
    uncut = b""
    least_worth_trying = 0  # it doubles while no cut is found, so that the search stays linear
    for _, end_of_lines, _ in cutting.cuts(buffer, layout, template.options, size):
        lines = replace(template, first_line=first_line + uncut.count(b"\n"))
        uncut += lines.valid_text(buffer.take(end_of_lines), report)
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


def parquet_pieces(source: Source, options: ReadingOptions, size: int) -> Iterator[Piece]:
    """A piece for each row group of a Parquet file, which a worker reads by itself.

    Pieces carry their rows if the file has been downloaded, has a token in each row, or has a row
    group of over twice `size` bytes.
    """
    table = tabular.ParquetTable.open(source)
    head = next(table.frames(table.columns, rows=200), None)
    sample = {name: [] if head is None else head[name].to_list() for name in table.columns}
    layout = record_fields.layout_from_sample("parquet", source.uri, sample, options)
    columns = list({layout.text_column, *layout.tag_columns.values(), *layout.sentence_columns})
    row = 1
    with parquet.opened(source) as file:
        if layout.sentence_columns:
            batches = file.iter_batches(_TOKENS_AT_ONCE, columns=columns, use_threads=False)
            for rows in _in_whole_sentences(batches, layout.sentence_columns):
                content = _as_stream(rows)
                yield Piece(
                    source.uri, source, layout, options, row - 1, len(content), content, row
                )
                row += len(rows)
            return
        for group in range(file.num_row_groups):
            metadata = file.metadata.row_group(group)
            piece = Piece(
                source.uri, source, layout, options, group, metadata.total_byte_size, first_line=row
            )
            if piece.size <= 2 * size and not isinstance(source, DownloadedSource):
                yield piece
            else:
                rows_per_piece = max(metadata.num_rows * size // max(piece.size, 1), 1)
                batches = file.iter_batches(rows_per_piece, [group], columns, use_threads=False)
                for number, batch in enumerate(batches):
                    yield replace(
                        piece,
                        start=group + number,
                        size=piece.size * len(batch) // metadata.num_rows,
                        content=_as_stream(batch),
                        first_line=row + number * rows_per_piece,
                    )
            row += metadata.num_rows


def _in_whole_sentences(
    batches: Iterator[pa.RecordBatch], id_columns: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    """Rows of one token each, in batches that do not end within a sentence."""
    held = next(batches)
    for batch in batches:
        sentences = records.sentence_numbers(pl.DataFrame(held.select(list(id_columns))))
        start_of_last = sentences.search_sorted(sentences[-1], "left")
        if start_of_last:
            yield held[:start_of_last]
        held = pa.concat_batches([held[start_of_last:], batch])
    yield held


def _as_stream(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return sink.getvalue().to_pybytes()
