"""Reading records that each hold a text or a list of tokens: JSON Lines, Parquet, CSV and TSV."""

import ast
import json
import re
from collections import Counter
from contextlib import suppress
from itertools import filterfalse
from typing import Any, cast

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from syntope_core.corpus import cutting
from syntope_core.corpus.formats import running_text
from syntope_core.corpus.formats.tokens import Tokens
from syntope_core.corpus.pieces import READ_AS_SPACES, Piece, controls_to_spaces
from syntope_core.errors import InputError
from syntope_core.io import decoding, delimited_blocks, parquet
from syntope_core.io.delimited import Dialect

_LINE_BREAKERS = r"[\x00-\x1f\x7f\x85\u2028\u2029]"  # would break a line of an export
_SURROGATE = re.compile("[\ud800-\udfff]")
RECORD = "(record)"  # in a table of records: a column with a distinct number for each
_HAD_NO_TEXT = "record(s) had no text"


def read_delimited(piece: Piece, changes: Counter[str]) -> Tokens:
    """Read a piece of a CSV or TSV file, which carries its rows as valid UTF-8."""
    layout = piece.layout
    dialect = cast(Dialect, layout.dialect)

    def reject(line: int, cause: str) -> None:
        piece.reject(line - 1, cause, changes)

    fields = delimited_blocks.columns(piece.content or b"", dialect, piece.first_line or 1, reject)

    def field(name: str) -> pl.Series:
        return pl.Series(fields[dialect.header.index(name)])

    records = pl.DataFrame({kind: field(name) for kind, name in _wanted_fields(piece).items()})
    if layout.sentence_column:  # a row is a token, and an empty id means that of the row above
        ids = field(layout.sentence_column).replace("", None).forward_fill().fill_null("")
        sentences = records.group_by(ids.rle_id().alias(RECORD), maintain_order=True)
        return _tokens_of_records(sentences.agg(pl.all()), piece, changes)
    return _tokens_of_records(records.with_row_index(RECORD), piece, changes)


def read_parquet(piece: Piece, changes: Counter[str]) -> Tokens:
    """Read a piece of a Parquet file: the rows that it carries, or else its row group."""
    wanted = _wanted_fields(piece)
    if piece.content is None:
        with parquet.opened(piece.source) as file:
            table = file.read_row_group(piece.start, list({*wanted.values()}), use_threads=False)
    else:
        table = pa.ipc.open_stream(piece.content).read_all()
    try:
        table.validate(full=True)
    except pa.ArrowInvalid as error:
        raise InputError(f"{piece.name}: the Parquet file is damaged ({error})") from None
    records = pl.DataFrame(pa.table({kind: table[name] for kind, name in wanted.items()}))
    return _tokens_of_records(records.with_row_index(RECORD), piece, changes)


def read_json_lines(piece: Piece, changes: Counter[str]) -> Tokens:
    """Read a piece of a file with one JSON value on each line."""
    data = piece.read(changes)
    table = _regular_json_records(data, _wanted_fields(piece))
    if table is None:
        return _tokens_of_records(pl.DataFrame(_json_records(data, piece, changes)), piece, changes)
    return _tokens_of_records(pl.DataFrame(table).with_row_index(RECORD), piece, changes)


def _wanted_fields(piece: Piece) -> dict[str, Any]:
    """The file's names for "text", and for any of "upos" and "xpos"."""
    return {"text": piece.layout.text_column, **piece.layout.tag_columns}


def _regular_json_records(data: bytes, fields: dict[str, Any]) -> pa.Table | None:
    """What `_json_records` gives, by Arrow's faster reader, or None where that could differ.

    It is the same if each line is one object, and each field has a text in all of them, or a list
    of texts in all. Arrow cannot name a broken line, and would let an object span lines.
    """
    if None in fields.values() or not 0 < len(data) <= 2 * cutting.LONGEST_SENTENCE:
        return None
    lines = pc.ascii_trim(running_text.lines_of(data), " \t")
    lines = lines.filter(pc.not_equal(lines, ""))
    if not pc.all(pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}"))).as_py():
        return None
    string = pa.large_string()
    try:
        first = json.loads(lines[0].as_py())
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
    if len(table) != len(lines) or has_nulls:
        return None
    return pa.table({kind: table[name] for kind, name in fields.items()})


def _json_records(data: bytes, piece: Piece, changes: Counter[str]) -> pa.Table:
    """Parse JSON Lines into a table of RECORD, "text", and any of "upos" and "xpos".

    Arrow builds the table, because Polars aborts the process if memory runs out.
    """
    rows: list[dict[str, Any]] = []
    fields = _wanted_fields(piece)
    for number, line in enumerate(data.split(b"\n")):
        try:
            if line.strip():
                record = json.loads(line, strict=False)
                rows.append(
                    {RECORD: number}
                    | {name: _text_or_tokens(record, column) for name, column in fields.items()}
                )
        except json.JSONDecodeError as error:
            piece.reject(number, f"this is not JSON ({error.msg})", changes)
        except (ValueError, RecursionError) as error:
            piece.reject(number, str(error), changes)
    list_fields = {name for row in rows for name, value in row.items() if isinstance(value, list)}
    for row in rows:  # where other records have a list, a string is split at its spaces
        row |= {name: row[name].split() for name in list_fields if isinstance(row[name], str)}
    string = pa.large_string()
    types = {name: pa.large_list(string) if name in list_fields else string for name in fields}
    return pa.Table.from_pylist(rows, pa.schema({RECORD: pa.int64()} | types))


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


def _tokens_of_records(records: pl.DataFrame, piece: Piece, changes: Counter[str]) -> Tokens:
    """The tokens of a frame with the columns RECORD, "text", and any of "upos" and "xpos"."""
    if piece.layout.has_list_literals:
        records = records.with_columns(
            _parse_list_literals(records[name]) for name in records.columns[1:]
        )
    if piece.layout.lists_hold_passages and records["text"].dtype == pl.List(pl.String):
        records = records.with_columns(pl.col("text").list.join("\n\n"))
    kind = records["text"].dtype
    item_kind = kind.inner if isinstance(kind, pl.List) else kind
    if item_kind not in (pl.String, pl.Categorical, pl.Null):
        raise InputError(
            f"{piece.name}: the column {piece.layout.text_column} holds {kind}, and not text"
        )
    if not isinstance(kind, pl.List) and not piece.layout.tag_columns:
        texts = records["text"].cast(pl.String).fill_null("")
        changes[_HAD_NO_TEXT] += int((~texts.str.contains(r"\S")).sum())
        data = controls_to_spaces(decoding.tidied(_as_paragraphs(texts)), changes)
        return running_text.tokens_of_text(data, piece, changes)
    return _tokens_of_lists(records, piece, changes)


def _as_paragraphs(texts: pl.Series) -> bytes:
    """The texts with a blank line between each two. Polars would abort if memory ran out."""
    one_list = pa.LargeListArray.from_arrays([0, len(texts)], texts.to_arrow())
    joined = pc.binary_join(one_list, pa.scalar("\n\n", pa.large_string()))
    return joined.cast(pa.large_binary())[0].as_py()


def _tokens_of_lists(records: pl.DataFrame, piece: Piece, changes: Counter[str]) -> Tokens:
    """The tokens of records that are one sentence each, with their tags where those line up."""
    records = records.with_columns(_as_lists(records[name]) for name in records.columns[1:])
    length = pl.col("text").list.len()
    for name in piece.layout.tag_columns:
        # Tags that do not match the tokens one to one may be a document's topics. They become "_".
        unaligned = pl.col(name).list.len() != length
        n_reported = records.filter(unaligned).height if piece.options.tag_column else 0
        changes[f"record(s) have not a {name.upper()} tag for each token"] += n_reported
        blanks = pl.lit("_").repeat_by(length)
        records = records.with_columns(pl.when(unaligned).then(blanks).otherwise(name).alias(name))
    changes[_HAD_NO_TEXT] += records.filter(length == 0).height
    tokens = records.filter(length > 0).explode(records.columns[1:])
    changes[READ_AS_SPACES] += int(tokens["text"].str.count_matches(_LINE_BREAKERS).sum())
    tokens = tokens.with_columns(
        pl.col("text").str.replace_all(_LINE_BREAKERS, " ").str.strip_chars()
    )
    kept = tokens.filter(pl.col("text") != "")
    changes["empty token(s) were left out"] += len(tokens) - len(kept)
    lengths = kept[RECORD].rle().struct["len"].to_numpy().astype(np.int64)
    return Tokens(
        kept["text"].to_arrow(),
        lengths,
        changes,
        {name: kept[name].fill_null("_") for name in piece.layout.tag_columns},
    )


def _parse_list_literals(column: pl.Series) -> pl.Series:
    """Parse lists such as "['a', 'b']", as pandas writes them. Other text is split at spaces."""

    def items(text: str | None) -> list[str]:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = ast.literal_eval(text or "")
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
