"""Reading records that each hold a text or a list of tokens: JSON Lines, Parquet, CSV and TSV."""

import ast
import json
import re
from collections import Counter
from contextlib import suppress
from itertools import filterfalse
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.corpus.formats import running_text
from syntope_core.corpus.formats.tokens import Tokens
from syntope_core.corpus.pieces import LINE_COLUMN, READ_AS_SPACES, Piece, controls_to_spaces
from syntope_core.errors import InputError
from syntope_core.io import decoding, parquet

_LINE_BREAKERS = r"[\x00-\x1f\x7f\x85\u2028\u2029]"  # would break a line of an export
_SURROGATE = re.compile("[\ud800-\udfff]")
_HAD_NO_TEXT = "record(s) had no text"


def read_table(piece: Piece, changes: Counter[str]) -> Tokens:
    """Read a piece of a CSV or Parquet file: the rows that it carries, or else its row group."""
    layout = piece.layout
    table = piece.records
    if table is None:
        with parquet.opened(piece.source.uri) as file:
            columns = list({layout.text_column, *layout.tag_columns.values()})
            table = file.read_row_group(piece.start, columns, use_threads=False)
    try:
        table.validate(full=True)
    except pa.ArrowInvalid as error:
        raise InputError(f"{piece.name}: the Parquet file is damaged ({error})") from None
    records = pl.DataFrame(table)
    if LINE_COLUMN not in records.columns:
        records = records.with_row_index(LINE_COLUMN)
    tags = {kind: pl.col(column) for kind, column in layout.tag_columns.items()}
    return _tokens_of_records(
        records.select(LINE_COLUMN, text=pl.col(layout.text_column), **tags), piece, changes
    )


def read_json_lines(piece: Piece, changes: Counter[str]) -> Tokens:
    """Read a piece of a file with one JSON value on each line."""
    return _tokens_of_records(pl.DataFrame(_json_records(piece, changes)), piece, changes)


def _json_records(piece: Piece, changes: Counter[str]) -> pa.Table:
    """Parse JSON Lines into a table of LINE_COLUMN, "text", and any of "upos" and "xpos".

    Arrow builds the table, because Polars aborts the process if memory runs out.
    """
    layout = piece.layout
    rows: list[dict[str, Any]] = []
    fields = {"text": layout.text_column, **layout.tag_columns}
    for number, line in enumerate(piece.read(changes).split(b"\n")):
        try:
            if line.strip():
                record = json.loads(line, strict=False)
                rows.append(
                    {LINE_COLUMN: number}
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
    return pa.Table.from_pylist(rows, pa.schema({LINE_COLUMN: pa.int64()} | types))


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
    """The tokens of a frame with the columns LINE_COLUMN, "text", and any of "upos" and "xpos"."""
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
        data = controls_to_spaces(decoding.tidied("\n\n".join(texts.to_list()).encode()), changes)
        return running_text.tokens_of_text(data, piece, changes)
    return _tokens_of_lists(records, piece, changes)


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
    lengths = kept[LINE_COLUMN].rle().struct["len"].to_numpy().astype(np.int64)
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
