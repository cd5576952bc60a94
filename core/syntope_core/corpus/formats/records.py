"""Records with a text or a list of tokens: JSON Lines, Parquet, CSV and TSV."""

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
from syntope_core.corpus.pieces import AS_SPACES, LINE, Piece, cleaned
from syntope_core.errors import InputError
from syntope_core.io import decoding, parquet

_BREAKS = r"[\x00-\x1f\x7f\x85\u2028\u2029]"  # what would break an exported line
_SURROGATE = re.compile("[\ud800-\udfff]")
_EMPTY = "record(s) had no text"


def read(piece: Piece, changes: Counter[str]) -> Tokens:
    form, table = piece.form, piece.records
    if table is None:
        with parquet.opened(piece.source.uri) as file:
            columns = list({form.text, *form.tags.values()})
            table = file.read_row_group(piece.start, columns, use_threads=False)
    try:
        table.validate(full=True)
    except pa.ArrowInvalid as error:
        raise InputError(f"{piece.name}: the Parquet file is damaged ({error})") from None
    records = pl.DataFrame(table)
    if LINE not in records.columns:
        records = records.with_row_index(LINE)
    tags = {kind: pl.col(column) for kind, column in form.tags.items()}
    return _tokens(records.select(LINE, text=pl.col(form.text), **tags), piece, changes)


def read_json_lines(piece: Piece, changes: Counter[str]) -> Tokens:
    return _tokens(pl.DataFrame(_json_records(piece, changes)), piece, changes)


def _json_records(piece: Piece, changes: Counter[str]) -> pa.Table:
    """LINE, text and any tags. Arrow builds the table, since Polars aborts if memory runs out."""
    form, rows = piece.form, list[dict[str, Any]]()
    fields = {"text": form.text, **form.tags}
    for number, line in enumerate(piece.read(changes).split(b"\n")):
        try:
            if line.strip():
                record = json.loads(line, strict=False)
                rows.append({LINE: number} | {k: _value(record, c) for k, c in fields.items()})
        except json.JSONDecodeError as error:
            piece.reject(number, f"this is not JSON ({error.msg})", changes)
        except (ValueError, RecursionError) as error:
            piece.reject(number, str(error), changes)
    listed = {name for row in rows for name, value in row.items() if isinstance(value, list)}
    for row in rows:  # one record's text among the others' lists is tokenised text
        row |= {name: row[name].split() for name in listed if isinstance(row[name], str)}
    string = pa.large_string()
    types = {name: pa.large_list(string) if name in listed else string for name in fields}
    return pa.Table.from_pylist(rows, pa.schema({LINE: pa.int64()} | types))


def _value(record: Any, column: str | None) -> str | list[str]:
    """A record's text or list of tokens. Its strings are checked, and not copied."""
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


def _tokens(records: pl.DataFrame, piece: Piece, changes: Counter[str]) -> Tokens:
    """From the columns LINE, text, and any of upos and xpos."""
    if piece.form.literals:
        records = records.with_columns(_parsed(records[name]) for name in records.columns[1:])
    if piece.form.passages and records["text"].dtype == pl.List(pl.String):
        records = records.with_columns(pl.col("text").list.join("\n\n"))
    kind = records["text"].dtype
    if (kind.inner if isinstance(kind, pl.List) else kind) not in (
        pl.String,
        pl.Categorical,
        pl.Null,
    ):
        raise InputError(f"{piece.name}: the column {piece.form.text} holds {kind}, and not text")
    if not isinstance(kind, pl.List) and not piece.form.tags:
        texts = records["text"].cast(pl.String).fill_null("")
        changes[_EMPTY] += int((~texts.str.contains(r"\S")).sum())
        data = cleaned(decoding.tidied("\n\n".join(texts.to_list()).encode()), changes)
        return running_text.of_text(data, piece, changes)

    records = records.with_columns(_as_lists(records[name]) for name in records.columns[1:])
    length = pl.col("text").list.len()
    for name in piece.form.tags:
        # A column of a document's own tags, such as topics, is no cause to refuse its text.
        unaligned = pl.col(name).list.len() != length
        changes[f"record(s) have not a {name.upper()} tag for each token"] += (
            records.filter(unaligned).height if piece.options.tag_column else 0
        )
        blanks = pl.lit("_").repeat_by(length)
        records = records.with_columns(pl.when(unaligned).then(blanks).otherwise(name).alias(name))
    changes[_EMPTY] += records.filter(length == 0).height
    tokens = records.filter(length > 0).explode(records.columns[1:])
    changes[AS_SPACES] += int(tokens["text"].str.count_matches(_BREAKS).sum())
    tokens = tokens.with_columns(pl.col("text").str.replace_all(_BREAKS, " ").str.strip_chars())
    kept = tokens.filter(pl.col("text") != "")
    changes["empty token(s) were left out"] += len(tokens) - len(kept)
    lengths = kept[LINE].rle().struct["len"].to_numpy().astype(np.int64)
    return Tokens(
        kept["text"].to_arrow(),
        lengths,
        changes,
        {k: kept[k].fill_null("_") for k in piece.form.tags},
    )


def _parsed(column: pl.Series) -> pl.Series:
    """Lists as pandas writes them into a CSV file. Any other text is split at its spaces."""

    def items(text: str | None) -> list[str]:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(value := ast.literal_eval(text or ""), list):
                return [str(item).encode().decode() for item in value]
        return (text or "").split()

    if column.dtype != pl.String:
        return column
    return pl.Series(column.name, list(map(items, column)), pl.List(pl.String))


def _as_lists(column: pl.Series) -> pl.Series:
    if not isinstance(column.dtype, pl.List):
        column = column.cast(pl.String, strict=False).str.extract_all(r"\S+")
    return column.cast(pl.List(pl.String), strict=False).fill_null([])
