"""Reading records that each hold a text or a list of tokens: JSON Lines, Parquet, CSV and TSV."""

import ast
import json
import re
from contextlib import suppress
from itertools import filterfalse
from typing import Any, cast

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from syntope_core.errors import InputError
from syntope_core.io import parquet
from syntope_core.reading import cutting, decoding
from syntope_core.reading.formats import text as running_text
from syntope_core.reading.pieces import READ_AS_SPACES, Piece, controls_to_spaces
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tables import blocks
from syntope_core.reading.tables.dialect import Dialect
from syntope_core.reading.tokens import Tokens

_LINE_BREAKERS = r"[\p{Cc}\u2028\u2029]"  # would break a line of an export
_SURROGATE = re.compile("[\ud800-\udfff]")
_STRING_LITERAL = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")\s*,?""")
RECORD = "(record)"  # in a table of records: a column with a distinct number for each
_HAD_NO_TEXT = "record(s) had no text"


def read_delimited(piece: Piece, report: ReadingReport) -> Tokens:
    """Read a piece of a CSV or TSV file, which carries its rows as valid UTF-8."""
    layout = piece.layout
    dialect = cast(Dialect, layout.dialect)

    def reject(line: int, cause: str, n_lines: int) -> None:
        piece.reject(line - 1, cause, report, n_lines)

    fields = blocks.columns(piece.content or b"", dialect, piece.first_line or 1, reject)
    table = pa.table({name: fields[dialect.header.index(name)] for name in _wanted_columns(piece)})
    return _tokens_of_table(table, piece, report)


def read_parquet(piece: Piece, report: ReadingReport) -> Tokens:
    """Read a piece of a Parquet file: the rows that it carries, or else its row group."""
    if piece.content is None:
        with parquet.opened(piece.source) as file:
            table = file.read_row_group(piece.start, _wanted_columns(piece), use_threads=False)
    else:
        table = pa.ipc.open_stream(piece.content).read_all()
    try:
        table.validate(full=True)
    except pa.ArrowInvalid as error:
        raise InputError(f"{piece.name}: the Parquet file is damaged ({error})") from None
    return _tokens_of_table(table, piece, report)


def sentence_numbers(ids: pl.DataFrame) -> pl.Series:
    """Number the runs of rows that have the same ids. An empty id means that of the row above."""
    filled = pl.all().cast(pl.String).replace("", None).forward_fill().fill_null("")
    return ids.select(pl.struct(filled).rle_id().alias(RECORD)).to_series()


def _tokens_of_table(table: pa.Table, piece: Piece, report: ReadingReport) -> Tokens:
    """The tokens of rows that each hold a text, a list of tokens, or one token of a sentence."""
    records = pa.table({kind: table[name] for kind, name in _wanted_fields(piece).items()})
    if piece.layout.sentence_columns:
        numbers = sentence_numbers(pl.DataFrame(table.select(list(piece.layout.sentence_columns))))
        sentences = pl.DataFrame(records).group_by(numbers, maintain_order=True).all()
        records = sentences.drop(RECORD).to_arrow()
    return _tokens_of_records(records, piece, report)


def read_json_lines(piece: Piece, report: ReadingReport) -> Tokens:
    """Read a piece of a file with one JSON value on each line."""
    data = piece.valid_text(piece.stored(), report)
    table = _regular_json_records(data, _wanted_fields(piece))
    if table is None:
        table = _json_records(controls_to_spaces(data, report), piece, report)
    return _tokens_of_records(table, piece, report)


def _wanted_fields(piece: Piece) -> dict[str, Any]:
    """The file's names for "text", and for any of "upos" and "xpos"."""
    return {"text": piece.layout.text_column, **piece.layout.tag_columns}


def _wanted_columns(piece: Piece) -> list[str]:
    return list({*_wanted_fields(piece).values(), *piece.layout.sentence_columns})


def _regular_json_records(data: bytes, fields: dict[str, Any]) -> pa.Table | None:
    """What `_json_records` gives, by Arrow's faster reader, or None where that could differ.

    It is the same if each line is one object, and each field has a text in all of them, or a list
    of texts in all. Arrow cannot name a broken line, and would let an object span lines.
    """
    if None in fields.values() or not 0 < len(data) <= 2 * cutting.LONGEST_SENTENCE:
        return None
    text = np.frombuffer(data, np.uint8)
    line_ends = np.append(np.flatnonzero(text == ord("\n")), len(text))
    starts = np.append(0, line_ends[:-1] + 1)
    starts, ends = starts[line_ends > starts], line_ends[line_ends > starts]
    if not len(starts) or (text[starts] != ord("{")).any() or (text[ends - 1] != ord("}")).any():
        return None
    string = pa.large_string()
    try:
        first = json.loads(data[starts[0] : ends[0]])
        schema = pa.schema(
            (name, pa.list_(string) if isinstance(first.get(name), list) else string)
            for name in {*fields.values()}
        )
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
    if len(table) != len(starts) or has_nulls:
        return None
    return pa.table({kind: table[name] for kind, name in fields.items()})


def _json_records(data: bytes, piece: Piece, report: ReadingReport) -> pa.Table:
    """Parse JSON Lines into a table of "text", and any of "upos" and "xpos".

    Arrow builds the table, because Polars aborts the process if memory runs out.
    """
    rows: list[dict[str, Any]] = []
    fields = _wanted_fields(piece)
    for number, line in enumerate(data.split(b"\n")):
        try:
            if line.strip():
                record = json.loads(line, strict=False)
                rows.append({kind: _text_or_tokens(record, name) for kind, name in fields.items()})
        except json.JSONDecodeError as error:
            piece.reject(number, f"this is not JSON ({error.msg})", report)
        except (ValueError, RecursionError) as error:
            piece.reject(number, str(error), report)
    list_fields = {name for row in rows for name, value in row.items() if isinstance(value, list)}
    for row in rows:  # where other records have a list, a string is split at its spaces
        row |= {name: row[name].split() for name in list_fields if isinstance(row[name], str)}
    string = pa.large_string()
    types = {name: pa.large_list(string) if name in list_fields else string for name in fields}
    return pa.Table.from_pylist(rows, pa.schema(types))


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


def _tokens_of_records(table: pa.Table, piece: Piece, report: ReadingReport) -> Tokens:
    """The tokens of a table with the columns "text", and any of "upos" and "xpos"."""
    layout = piece.layout
    is_text = table["text"].type in (pa.string(), pa.large_string())
    if is_text and not layout.tag_columns and not layout.has_list_literals:
        return _tokens_of_texts(table["text"], piece, report)
    records = pl.DataFrame(table)
    if layout.has_list_literals:
        records = records.with_columns(map(_parse_list_literals, records))
    if layout.lists_hold_passages and records["text"].dtype == pl.List(pl.String):
        records = records.with_columns(pl.col("text").list.join("\n\n"))
    kind = records["text"].dtype
    item_kind = kind.inner if isinstance(kind, pl.List) else kind
    if item_kind not in (pl.String, pl.Categorical, pl.Null):
        raise InputError(
            f"{piece.name}: the column {layout.text_column} holds {kind}, and not text"
        )
    if isinstance(kind, pl.List) or layout.tag_columns:
        return _tokens_of_lists(records.with_row_index(RECORD), piece, report)
    texts = pa.chunked_array([records["text"].cast(pl.String).to_arrow()])
    return _tokens_of_texts(texts, piece, report)


def _tokens_of_texts(column: pa.ChunkedArray, piece: Piece, report: ReadingReport) -> Tokens:
    """Read texts as paragraphs. Arrow joins them, since Polars would abort if memory ran out."""
    texts = column.cast(pa.large_string()).fill_null("")
    texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    is_blank = pc.or_(pc.equal(pc.binary_length(texts), 0), pc.utf8_is_space(texts))
    report.losses[_HAD_NO_TEXT] += is_blank.true_count
    one_list = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    joined = pc.binary_join(one_list, pa.scalar("\n\n", pa.large_string()))
    data = decoding.tidied(joined[0].as_buffer().to_pybytes())
    return running_text.tokens_of_text(controls_to_spaces(data, report), piece, report)


def _tokens_of_lists(records: pl.DataFrame, piece: Piece, report: ReadingReport) -> Tokens:
    """The tokens of records that are one sentence each, with their tags where those line up."""
    records = records.with_columns(_as_lists(records[name]) for name in records.columns[1:])
    length = pl.col("text").list.len()
    for name in piece.layout.tag_columns:
        # Tags that do not match the tokens one to one may be a document's topics. They become "_".
        unaligned = pl.col(name).list.len() != length
        n_reported = records.filter(unaligned).height if piece.options.tag_column else 0
        report.losses[f"record(s) have not a {name.upper()} tag for each token"] += n_reported
        blanks = pl.lit("_").repeat_by(length)
        records = records.with_columns(pl.when(unaligned).then(blanks).otherwise(name).alias(name))
    report.losses[_HAD_NO_TEXT] += records.filter(length == 0).height
    tokens = records.filter(length > 0).explode(records.columns[1:])
    report.notes[READ_AS_SPACES] += int(tokens["text"].str.count_matches(_LINE_BREAKERS).sum())
    tokens = tokens.with_columns(
        pl.col("text").str.replace_all(_LINE_BREAKERS, " ").str.strip_chars()
    )
    kept = tokens.filter(pl.col("text") != "")
    report.notes["empty token(s) were left out"] += len(tokens) - len(kept)
    lengths = kept[RECORD].rle().struct["len"].to_numpy().astype(np.int64)
    return Tokens(
        kept["text"].to_arrow(),
        lengths,
        report,
        {name: kept[name].fill_null("_") for name in piece.layout.tag_columns},
    )


def _parse_list_literals(column: pl.Series) -> pl.Series:
    """Parse lists such as "['a', 'b']", or NumPy's "['a' 'b']". Other text is split at spaces."""

    def items(text: str | None) -> list[str]:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = ast.literal_eval(_STRING_LITERAL.sub(r"\1,", text or ""))
            if isinstance(value, list):  # encoding fails on half of a surrogate pair
                return [str(item).encode().decode() for item in value]
        return (text or "").split()

    if column.dtype != pl.String:
        return column
    return pl.Series(column.name, list(map(items, column)), pl.List(pl.String))


def _as_lists(column: pl.Series) -> pl.Series:
    """A column as lists of strings. A text is split at its spaces, and null is an empty list."""
    if not isinstance(column.dtype, pl.List):
        column = column.cast(pl.String, strict=False).str.extract_all(r"\S+")
    return column.cast(pl.List(pl.String), strict=False).fill_null([])
