"""Parquet, which is read by its row groups and never as text."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl
import pyarrow as pa

from syntope_core.errors import InputError
from syntope_core.io import parquet
from syntope_core.io.sources import DownloadedSource, Source
from syntope_core.reading.formats import record_layout, records
from syntope_core.reading.layout import FileLayout
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.pieces import Piece
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens

_TOKENS_AT_ONCE = 1 << 16  # rows of Parquet, if each is a token


def _layout(source: Source, options: ReadingOptions) -> FileLayout:
    with parquet.opened(source) as file:
        head = next(file.iter_batches(200, use_threads=False), file.schema_arrow.empty_table())
        head.validate(full=True)
        values = pl.DataFrame(head).to_dict(as_series=False)
        metadata = file.schema_arrow.metadata or {}
    layout = record_layout.from_values("parquet", source.uri, values, options)
    # Hugging Face's datasets store a tag as its number, and the tags' names in the metadata.
    tag_names = {}
    for kind, column in layout.tag_columns.items():
        with suppress(KeyError, ValueError, TypeError):
            feature = json.loads(metadata[b"huggingface"])["info"]["features"][column]
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            tag_names[kind] = {str(n): str(name) for n, name in enumerate(feature["names"])}
            tag_names[kind]["-1"] = "_"
    return replace(layout, tag_names=tag_names)


def parquet_pieces(source: Source, options: ReadingOptions, size: int) -> Iterator[Piece]:
    """A piece for each row group of a Parquet file, which a worker reads by itself.

    Pieces carry their rows if the file has been downloaded, has a token in each row, or has a row
    group of over twice `size` bytes.
    """
    layout = _layout(source, options)
    columns = layout.columns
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


def _read(piece: Piece, report: ReadingReport) -> Tokens:
    """Read a piece of a Parquet file: the rows that it carries, or else its row group."""
    if piece.content is None:
        with parquet.opened(piece.source) as file:
            table = file.read_row_group(piece.start, piece.layout.columns, use_threads=False)
    else:
        table = pa.ipc.open_stream(piece.content).read_all()
    try:
        table.validate(full=True)
    except pa.ArrowInvalid as error:
        raise InputError(f"{piece.name}: the Parquet file is damaged ({error})") from None
    return records.tokens_of_table(table, piece, report)


# `opening` knows Parquet by its first bytes, before there is any sample of text.
PARQUET = Reader(lambda sample: False, lambda sample: FileLayout("parquet"), _read)
