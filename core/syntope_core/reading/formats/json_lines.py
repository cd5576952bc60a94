"""JSON Lines: one record on each line."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json
from pydantic_core import to_json

from syntope_core.errors import InputError
from syntope_core.reading import cutting, decoding, tracing
from syntope_core.reading.formats import record_layout, records
from syntope_core.reading.layout import FileLayout, Sample
from syntope_core.reading.pieces import Piece, controls_to_spaces
from syntope_core.reading.prose import with_prose_settings
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tables.column_names import find_column, missing_column_error
from syntope_core.reading.tokens import Tokens

_SURROGATE = re.compile("[\ud800-\udfff]")


def _recognises(sample: Sample) -> bool:
    first = next((line for line in sample.lines if not line.startswith("#")), "")
    return sample.suffix in ("jsonl", "ndjson", "json") or bool(
        re.match(r'\{\s*"[^"\s]+"\s*:', first)
    )


def _layout(sample: Sample) -> FileLayout:
    name, lines, options = sample.name, sample.lines, sample.options
    if re.match(r"\s*(\[\s*\{|[\[{]\s*$)", lines[0]):
        raise InputError(
            f"{name}, line 1: this is one JSON value, and JSON Lines has a record on each line; "
            "convert it, as with `jq -c '.[]'`"
        )
    first = []
    for line in lines[:200]:
        with suppress(ValueError, RecursionError):
            first.append(json.loads(line))
    keys = [*dict.fromkeys(key for record in first if isinstance(record, dict) for key in record)]
    if not first:  # the first record is longer than the sample, so only its keys can be seen
        keys = re.findall(r'"([^"\\]+)"\s*:', lines[0])
        first = [dict.fromkeys(keys, lines[0])]
    if not keys:  # each line is a bare string or list
        return with_prose_settings(FileLayout("jsonl", has_records=True), first, options)
    objects = [record for record in first if isinstance(record, dict)]
    values = {key: [record.get(key) for record in objects] for key in keys}
    if sample.long_line:  # any field may come after a long text
        with suppress(ValueError, RecursionError, AttributeError):
            others = json.loads(sample.long_line).items()
            values |= {key: [value] for key, value in others if key not in values}
    for key in options.tracing.kept_columns if options.tracing else ():
        if not find_column(key, list(values)) and not key.isdecimal():
            if not options.skip_errors:
                raise InputError(
                    f"{missing_column_error(key, list(values), name)}, in its first records; if "
                    "few records have it, --skip-errors keeps null for the others"
                )
            values[key] = [None] * len(objects)
    layout = record_layout.from_values("jsonl", name, values, options)
    if options.tracing and not (options.tracing.id_column or layout.id_column or "id" in values):
        layout = replace(layout, id_column="id")  # which later records may have
    if layout.sentence_columns and options.expects == "text":
        raise InputError(
            f"{name} has one token on each line; save it as CSV or Parquet, or give each "
            "sentence a line with a list of tokens"
        )
    return replace(layout, is_read_whole=bool(layout.sentence_columns))


def _read(piece: Piece, report: ReadingReport) -> Tokens:
    tidy = _tidied_around_records if piece.options.tracing else decoding.tidied
    data = piece.valid_text(piece.stored(), report, tidy)
    table = _regular_json_records(data, piece.layout)
    if table is None:
        table = _json_records(controls_to_spaces(data, report), piece, report)
    return records.tokens_of_table(table, piece, report)


def _tidied_around_records(data: bytes) -> bytes:
    """A byte-order mark within a text is one of its characters, which offsets count."""
    mark = decoding.BYTE_ORDER_MARK
    if decoding.occurrences(data, mark):
        data = re.sub(b"(?<=[^\r\n])" + mark, rb"\\ufeff", data)
    return decoding.tidied(data)


def _regular_json_records(data: bytes, layout: FileLayout) -> pa.Table | None:
    """What `_json_records` gives, by Arrow's faster reader, or None where that could differ.

    It is the same if each line is one object, and each field has a text in all of them, or a list
    of texts in all. A field that describes the document may also have a number in all. Arrow cannot
    name a broken line, and would let an object span lines.
    """
    fields = layout.columns
    if None in fields or not 0 < len(data) <= 2 * cutting.LONGEST_SENTENCE:
        return None
    text = np.frombuffer(data, np.uint8)
    line_ends = np.append(np.flatnonzero(text == ord("\n")), len(text))
    starts = np.append(0, line_ends[:-1] + 1)
    starts, ends = starts[line_ends > starts], line_ends[line_ends > starts]
    if not len(starts) or (text[starts] != ord("{")).any() or (text[ends - 1] != ord("}")).any():
        return None
    try:
        first = json.loads(data[starts[0] : ends[0]])
        schema = pa.schema((name, _type_of(name, first.get(name), layout)) for name in fields)
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(schema, unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)  # an escape may be half a character
    except (ValueError, RecursionError):  # which covers Arrow's errors
        return None
    has_nulls = any(
        pc.list_flatten(column).null_count for column in table if pa.types.is_list(column.type)
    )
    return None if len(table) != len(starts) or has_nulls else table


def _type_of(field: str, value: Any, layout: FileLayout) -> pa.DataType:
    types: dict[type, pa.DataType] = {list: pa.list_(pa.large_string())}
    if field in (layout.id_column, layout.sent_id_column, *layout.kept_columns):
        types[int] = pa.int64()
    if field in layout.kept_columns and field != layout.id_column:
        types |= {float: pa.float64(), bool: pa.bool_()}
    return types.get(type(value), pa.large_string())


def _json_records(data: bytes, piece: Piece, report: ReadingReport) -> pa.Table:
    """Parse JSON Lines into a table of the layout's columns. Bare values are the column "text".

    Arrow builds the table, because Polars aborts the process if memory runs out.
    """
    rows: list[dict[str, Any]] = []
    kept = piece.layout.kept_columns
    fields = {name or "text": name for name in replace(piece.layout, kept_columns=()).columns}
    for number, line in enumerate(data.split(b"\n")):
        try:
            if line.strip():
                record = json.loads(line, strict=False)
                read = {kind: _text_or_tokens(record, name) for kind, name in fields.items()}
                rows.append(read | {tracing.METADATA: _metadata(record, kept)} if kept else read)
        except json.JSONDecodeError as error:
            piece.reject(number, f"this is not JSON ({error.msg})", report)
        except (ValueError, RecursionError) as error:
            piece.reject(number, str(error), report)
    list_fields = {name for row in rows for name, value in row.items() if isinstance(value, list)}
    separator = "\n" if piece.layout.is_list else None  # a listed word's tag may have a space
    for row in rows:  # where other records have a list, a string is split at its spaces
        row |= {n: row[n].split(separator) for n in list_fields if isinstance(row[n], str)}
    string = pa.large_string()
    types = {name: pa.large_list(string) if name in list_fields else string for name in fields}
    metadata = {tracing.METADATA: string} if kept else {}
    return pa.Table.from_pylist(rows, pa.schema(types | metadata))


def _metadata(record: dict[str, Any], kept: tuple[str, ...]) -> str:
    """The kept fields, as Polars writes JSON: with no spaces, and null for NaN."""
    return to_json({name: record.get(name) for name in kept}, inf_nan_mode="null").decode()


def _text_or_tokens(record: Any, column: str | None) -> str | list[str]:
    """The text or list of tokens in a record's field. With no `column`, the record is the value.

    Raises `ValueError` for any other value. Strings may be huge, so they are checked without being
    copied.
    """
    if column is not None and not isinstance(record, dict):
        raise ValueError("this is not a JSON object, as the other lines are")
    value = record if column is None else record.get(column)
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise ValueError(f"{column or 'this line'} is not a text, or a list of tokens")
    texts = ["" if item is None else str(item) for item in items]
    if any(map(_SURROGATE.search, filterfalse(str.isascii, texts))):
        raise ValueError("an escape here is only half a character")
    return texts if isinstance(value, list) else texts[0]


JSON_LINES = Reader(_recognises, _layout, _read)
