"""The tokens of records, which each hold a text, a list of tokens, a token or a listed word."""

import ast
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.errors import InputError
from syntope_core.reading import decoding, reviewed, tracing
from syntope_core.reading.formats import text, word_list
from syntope_core.reading.pieces import LINE_BREAKERS, READ_AS_SPACES, Piece, controls_to_spaces
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens, sentence_lengths
from syntope_core.reading.tracing import Trace

_STRING_LITERAL = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")\s*,?""")
RECORD = "(record)"  # in a table of records: a column with a distinct number for each
_Read = tuple[Tokens, pa.Array]  # with each record's running text, or else its number of tokens
_HAD_NO_TEXT = "record(s) had no text"


def sentence_numbers(ids: pl.DataFrame) -> pl.Series:
    """Number the runs of rows that have the same ids. An empty id means that of the row above."""
    filled = pl.all().cast(pl.String).replace("", None).forward_fill().fill_null("")
    return ids.select(pl.struct(filled).rle_id().alias(RECORD)).to_series()


def tokens_of_table(table: pa.Table, piece: Piece, report: ReadingReport) -> Tokens:
    """From a table that has the layout's columns."""
    layout = piece.layout
    if layout.is_list:
        rows = pl.DataFrame(table).with_row_index(word_list.LINE)
        return word_list.tokens_of_rows(rows.with_columns(**{word_list.BLOCK: 0}), piece, report)
    if layout.suggested_column:
        rows = pl.DataFrame(table)
        numbers = sentence_numbers(rows.select(layout.sentence_columns))
        reviewed.require_order(rows, numbers, piece)
        table = reviewed.without_unchecked_tags(rows, numbers, layout, report).to_arrow()
    columns = {"text": layout.text_column or "text", **layout.label_columns}
    records = pa.table({kind: table[name] for kind, name in columns.items()})
    passages = None
    if piece.options.tracing:
        passages = tracing.of_records(table, layout, piece.name)
    if layout.sentence_columns:
        numbers = sentence_numbers(pl.DataFrame(table.select(list(layout.sentence_columns))))
        sentences = pl.DataFrame(records).group_by(numbers, maintain_order=True).all()
        records = sentences.drop(RECORD).to_arrow()
        passages = None if passages is None else passages.filter(numbers.is_first_distinct())
    tokens, extents = _tokens_of_records(records, piece, report)
    if passages is None:
        return tokens
    name = "text" if extents.type == pa.large_string() else "tokens"
    return replace(tokens, trace=Trace(passages.with_columns(pl.Series(name, extents))))


def _tokens_of_records(table: pa.Table, piece: Piece, report: ReadingReport) -> _Read:
    """The tokens of a table with the columns "text", and any of `label_columns`."""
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


def _tokens_of_texts(column: pa.ChunkedArray, piece: Piece, report: ReadingReport) -> _Read:
    """Read texts as paragraphs. Arrow joins them, since Polars would abort if memory ran out."""
    texts = column.cast(pa.large_string()).fill_null("")
    texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    is_blank = pc.or_(pc.equal(pc.binary_length(texts), 0), pc.utf8_is_space(texts))
    report.losses[_HAD_NO_TEXT] += is_blank.true_count
    one_list = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    joined = pc.binary_join(one_list, pa.scalar("\n\n", pa.large_string()))
    data = decoding.tidied(joined[0].as_buffer().to_pybytes())
    return text.tokens_of_text(controls_to_spaces(data, report), piece, report), texts


def _tokens_of_lists(records: pl.DataFrame, piece: Piece, report: ReadingReport) -> _Read:
    """The tokens of records that are one sentence each, with their tags where those line up."""
    records = records.with_columns(_as_lists(records[name]) for name in records.columns[1:])
    length = pl.col("text").list.len()
    for name in piece.layout.label_columns:
        # Tags that do not match the tokens one to one may be a document's topics. They become "_".
        unaligned = pl.col(name).list.len() != length
        is_reported = piece.options.tag_column or name in piece.layout.analysis_columns
        n_reported = records.filter(unaligned).height if is_reported else 0
        what = f"{name.upper()} tag" if name in piece.layout.tag_columns else f"value of {name}"
        report.losses[f"record(s) have not a {what} for each token"] += n_reported
        blanks = pl.lit("_").repeat_by(length)
        records = records.with_columns(pl.when(unaligned).then(blanks).otherwise(name).alias(name))
    report.losses[_HAD_NO_TEXT] += records.filter(length == 0).height
    tokens = records.filter(length > 0).explode(records.columns[1:])
    report.notes[READ_AS_SPACES] += int(tokens["text"].str.count_matches(LINE_BREAKERS).sum())
    tokens = tokens.with_columns(
        pl.col("text").str.replace_all(LINE_BREAKERS, " ").str.strip_chars()
    )
    kept = tokens.filter(pl.col("text") != "")
    report.notes["empty token(s) were left out"] += len(tokens) - len(kept)
    tags = {name: kept[name].fill_null("_").replace("", "_") for name in piece.layout.label_columns}
    found = Tokens(kept["text"].to_arrow(), sentence_lengths(kept[RECORD]), report, tags)
    return found, pa.array(np.bincount(kept[RECORD].to_numpy(), minlength=len(records)))


def _parse_list_literals(column: pl.Series) -> pl.Series:
    """Parse lists such as "['a', 'b']", or NumPy's "['a' 'b']". Other text is split at spaces."""

    def items(cell: str | None) -> list[str]:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = ast.literal_eval(_STRING_LITERAL.sub(r"\1,", cell or ""))
            if isinstance(value, list):  # encoding fails on half of a surrogate pair
                return [str(item).encode().decode() for item in value]
        return (cell or "").split()

    if column.dtype != pl.String:
        return column
    return pl.Series(column.name, list(map(items, column)), pl.List(pl.String))


def _as_lists(column: pl.Series) -> pl.Series:
    """A column as lists of strings. A text is split at its spaces, and null is an empty list."""
    if not isinstance(column.dtype, pl.List):
        column = column.cast(pl.String, strict=False).str.extract_all(r"\S+")
    return column.cast(pl.List(pl.String), strict=False).fill_null([])
