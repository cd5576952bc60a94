"""Where a piece's tokens come from: its documents, with their ids, their metadata and their text.

A piece is divided into *passages*. Each lies within one document, and has at most one sentence
with an id of its own, which is its first. `corpus.documents` joins the passages of all pieces.
"""

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.errors import InputError, UnfitIds
from syntope_core.reading.layout import FileLayout
from syntope_core.reading.options import Tracing
from syntope_core.reading.tables import column_names as names

NO_IDS = "none"  # as --id-column
# A passage has `begun` 1 if it begins a document, 0 if not, and null if only a new id would tell.
PASSAGE = {"begun": pl.Int64, "id": pl.String, "metadata": pl.String, "sent_id": pl.String}
METADATA = "(metadata)"  # in a table of records: the kept columns, if they are JSON already
CHARACTER_OF_ENTITY = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}
DOC_TAG = r"(?i)^\ufeff?\s*<doc(?:\s.*)?>\s*$"
_ATTRIBUTE = r"""([\w:.-]+) ?= ?(?:"(.*?)"|'(.*?)'|([^\s>]+))(?:\s|/?>\s*$)"""
_NEW_DOCUMENT = r"^# *newdoc(?: +id *= *(.*\S))? *$"
_SENTENCE_ID = r"""^(?:# *sent_id *= *(.*\S)|\s*<(?:s|sentence) (?:.* )?id=["']([^"']+))"""
_READ_AS_SPACE = r"[[\p{Cc}\u2028\u2029]--\t]"
_LINE = pl.col("line")


@dataclass(frozen=True)
class Trace:
    """A piece's passages in order."""

    # The columns of PASSAGE, and each one's `text` as it was given, or else its number of `tokens`.
    passages: pl.DataFrame
    endings: pl.Series | None = None  # [tokens]: what follows each form in the text, such as /NOUN


def of_text(text: str) -> Trace:
    """For running text that marks no documents."""
    passage = dict.fromkeys(PASSAGE) | {"begun": 0, "text": text}
    return Trace(pl.DataFrame([passage], PASSAGE | {"text": pl.String}))


def of_marked_text(text: str, markup: str, tracing: Tracing) -> Trace:
    """For running text between lines of `markup`, which become spaces.

    A document's text begins on the line after its <doc>.
    """
    lines = pl.Series("line", [text]).str.extract_all(r"[^\r\n]*(?:\r\n?|\n|$)").explode()
    as_read = _LINE.str.replace_all(r"[\ufeff\r\n]", "").str.replace_all(_READ_AS_SPACE, " ")
    is_markup = pl.col("is_markup")
    frame = lines.to_frame().with_columns(is_markup=as_read.str.contains(markup))
    frame = frame.with_columns(begun=is_markup & _LINE.str.contains(DOC_TAG))
    blank = pl.when(is_markup).then(_LINE).str.replace_all(r"[^\r\n]", " ")
    shown = pl.when("begun").then(pl.lit("")).otherwise(pl.coalesce(blank, _LINE))
    passages = (
        frame.with_columns(text=shown, line=pl.when("begun").then(_LINE))
        .group_by(number=pl.col("begun").cum_sum(), maintain_order=True)
        .agg(pl.first("line"), pl.col("text").str.join(""))
    )
    return Trace(_of_markers(passages["line"], tracing).with_columns(passages["text"]))


def of_lines(lines: pl.DataFrame, token_lines: pl.Series, tracing: Tracing) -> Trace:
    """For one token a line. `lines` has every `line` and its `number`, as `token_lines` are."""
    others = lines.filter(~pl.col("number").is_in(token_lines.implode()))
    markers = others.filter(_LINE.str.contains(f"{_NEW_DOCUMENT}|{_SENTENCE_ID}|{DOC_TAG}"))
    tokens_before = np.searchsorted(token_lines.to_numpy(), markers["number"].to_numpy())
    passages = _of_markers(pl.concat([markers["line"].clear(1), markers["line"]]), tracing)
    n_tokens = np.diff(tokens_before, prepend=0, append=len(token_lines))
    return Trace(passages.with_columns(tokens=n_tokens))


def _of_markers(lines: pl.Series, tracing: Tracing) -> pl.DataFrame:
    """The passage that each line begins: a <doc>, a `# newdoc`, a sentence's id, or null."""
    is_tag = lines.str.contains(DOC_TAG).fill_null(False)
    attributes = _attributes(lines.zip_with(is_tag, pl.Series([None], dtype=pl.String)))
    is_id = pl.col("name") == (tracing.id_column or "id")
    member = _quoted(pl.col("name")) + ":" + _quoted(pl.col("value"))
    described = (
        attributes.with_columns(
            id=pl.when(is_id).then("value"), metadata=pl.when(~is_id).then(member)
        )
        .group_by("index", maintain_order=True)
        .agg(pl.max("id"), pl.col("metadata").str.join(","))
    )
    newdoc_id = None if tracing.id_column == NO_IDS else lines.str.extract(_NEW_DOCUMENT)
    return described.select(
        begun=(is_tag | lines.str.contains(_NEW_DOCUMENT).fill_null(False)).cast(pl.Int64),
        id=pl.coalesce("id", pl.lit(newdoc_id)),
        metadata="{" + pl.col("metadata") + "}",
        sent_id=lines.str.extract(_SENTENCE_ID).fill_null(lines.str.extract(_SENTENCE_ID, 2)),
    )


def _attributes(tags: pl.Series) -> pl.DataFrame:
    """(index, name, value) for each attribute of each tag. A tag with none has a row of nulls."""
    found = tags.str.extract_all(_ATTRIBUTE).to_frame("found").with_row_index()
    found = found.explode("found", empty_as_null=True)
    name, *quotings = found["found"].str.extract_groups(_ATTRIBUTE).struct.unnest()
    typed = pl.select(pl.coalesce(quotings)).to_series()
    numeric = typed.str.contains("&#").arg_true()
    values = typed.str.replace_many(CHARACTER_OF_ENTITY)
    values.scatter(numeric, pl.Series(map(html.unescape, typed.gather(numeric)), dtype=pl.String))
    return found.select("index", name=name, value=values)


def _quoted(text: pl.Expr) -> pl.Expr:
    """As a string of JSON."""
    encoded = pl.struct(v=text).struct.json_encode().str.strip_prefix('{"v":').str.head(-1)
    return pl.when(text.is_not_null()).then(encoded)


def unused_options(trace: Trace, tracing: Tracing) -> Iterator[str]:
    """A warning for each option that finds nothing at the start of a file without records."""
    if tracing.id_column not in (None, NO_IDS) and trace.passages["id"].is_null().all():
        yield f"file(s) have no {tracing.id_column} for --id-column, so their ids are made up"
    if tracing.kept_columns and (trace.passages["metadata"].fill_null("{}") == "{}").all():
        yield "file(s) have no columns, and no <doc> with attributes, for --keep-columns"


def with_document_columns(
    layout: FileLayout, name: str, values: Mapping[str, list[Any]], tracing: Tracing
) -> FileLayout:
    """The layout of a file of records, with the columns that describe its documents."""
    columns = list(values)
    plain = [
        it for it in columns if not any(isinstance(value, list | dict) for value in values[it])
    ]
    # In a table of tokens, `id` numbers the tokens.
    usual = names.DOCUMENT_COLUMNS if layout.sentence_columns else names.ID_COLUMNS
    id_column = None if tracing.id_column else names.usual_column(usual, plain)
    if tracing.id_column and tracing.id_column != NO_IDS:
        id_column = names.given_column(tracing.id_column, columns, name)
        if id_column not in plain:
            raise _no_id(id_column, name)
    if layout.sentence_columns and id_column and id_column not in layout.sentence_columns:
        layout = replace(layout, sentence_columns=(id_column, *layout.sentence_columns))
    kept = (names.given_column(column, columns, name) for column in tracing.kept_columns)
    return replace(
        layout,
        id_column=id_column,
        kept_columns=tuple(dict.fromkeys(kept)),
        sent_id_column=names.usual_column(names.SENTENCE_ID_COLUMNS, plain),
    )


def _no_id(column: str, name: str) -> UnfitIds:
    return UnfitIds(f"{name}: the column {column} cannot be an id; choose another with --id-column")


def of_records(table: pa.Table, layout: FileLayout, name: str) -> pl.DataFrame:
    """The passage that each record is, as yet without its text or its number of tokens."""
    records = pl.DataFrame(table)

    def value(column: str) -> pl.Expr:
        """Bytes, such as a hash, become hexadecimal, and a UUID is written as usual."""
        kind = records[column].dtype
        if kind.is_nested() and "Binary" in str(kind):
            raise InputError(f"{name}: the column {column} holds bytes, which JSON cannot")
        found = pl.col(column).bin.encode("hex") if kind == pl.Binary else pl.col(column)
        is_uuid = table[column].type == pa.uuid()
        return found.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-") if is_uuid else found

    def as_text(column: str | None) -> pl.Expr:
        if column is None:
            return pl.lit(None, pl.String)
        if records[column].dtype.is_nested() or records[column].dtype == pl.Duration:
            raise _no_id(column, name)
        return value(column).cast(pl.String).replace("", None)

    metadata = pl.lit(None, pl.String)
    if METADATA in records.columns:
        metadata = pl.col(METADATA)
    elif layout.kept_columns:
        metadata = pl.struct(*map(value, layout.kept_columns)).struct.json_encode()
    document, sent_id = as_text(layout.id_column), as_text(layout.sent_id_column)
    if layout.sentence_columns:  # an empty id means that of the row above
        document = document.forward_fill()
    if layout.id_column:  # such numbers start again in each document
        is_number = sent_id.str.contains(r"^\d+$") & bool(layout.sentence_columns)
        sent_id = pl.when(is_number).then(document + "-" + sent_id).otherwise(sent_id)
    begun = pl.lit(None if layout.sentence_columns else 1, pl.Int64)
    passages = records.with_columns(begun=begun, id=document, metadata=metadata, sent_id=sent_id)
    return passages.select(*PASSAGE)
