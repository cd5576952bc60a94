"""Labels in a file that names its columns: delimited text with a header, Parquet or JSON Lines.

Each reader returns None if a row is a whole sentence, since the readers of corpora take those.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from syntope_core.errors import InputError, excerpt
from syntope_core.io import spreadsheets
from syntope_core.io.sources import Source
from syntope_core.reading.sniffing.record_fields import SENTENCE_COLUMNS, TEXT_COLUMNS, WORD_COLUMNS
from syntope_core.reading.tables import tabular
from syntope_core.reading.tables.column_names import (
    find_any_column,
    find_column,
    missing_column_error,
)
from syntope_core.tagging.label_reading.label_file import LabelFile, LabelForm
from syntope_core.tagging.label_reading.rows import as_label_file, number_blocks

_TAG_COLUMNS = ("tag", "tags", "upos", "pos", "xpos", "label", "class", "partofspeech", "postag")
_COLUMNS_OF_SENTENCES = ("tokens", "words", *TEXT_COLUMNS)
_HEADER_WITHIN_LINES = 12  # a title may stand above it
_DELIMITER = r"[\t;,|]"
# What the column `fixed` may hold.
_MEANS_YES = ("1", "yes", "y", "true", "x", "fixed")
_MEANS_NO = ("", "0", "no", "n", "false", "-")


@dataclass(frozen=True)
class _Columns:
    """The columns of a table that matter, by their own names."""

    word: str
    tags: list[str]  # such as tag and tag2
    fixed: str | None
    sentence: str | None

    def names(self) -> list[str]:
        return [*dict.fromkeys(filter(None, [self.word, *self.tags, self.fixed, self.sentence]))]


def find_header(lines: list[str], tag_name: str | None) -> int | None:
    """The index of the line that names a column of words and one of tags, if there is one."""
    for index, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        names = [name.strip(' "') for name in re.split(_DELIMITER, line)]
        has_tags = _usual_tag_columns(names) or (tag_name and find_column(tag_name, names))
        if has_tags and find_any_column([*WORD_COLUMNS, "tokens"], names):
            return index
    return None


def read_delimited(
    source: Source, encoding: str, lines: list[str], tag_name: str | None, form: LabelForm
) -> LabelFile | None:
    table = tabular.open_table(source, encoding)
    columns = _find_columns(source.uri, table.columns, tag_name)
    if not columns:
        return None
    frame = _whole_table(table, columns)
    frame = frame.with_columns(map(spreadsheets.unguard, frame))

    # A spreadsheet saves a blank row as a line of delimiters.
    header, *below = lines[find_header(lines, tag_name) :]
    blank = re.findall(_DELIMITER, header)[0] + " \t"
    blocks = number_blocks(bool(line.strip(blank)) for line in below)
    are_questions = form == "auto" and table.find("suggested")
    if are_questions or len(blocks) != len(frame):
        blocks = []
    return _read_rows(source.uri, frame, columns, form, table.place, blocks)


def read_parquet(source: Source, tag_name: str | None, form: LabelForm) -> LabelFile | None:
    table = tabular.open_table(source)
    columns = _find_columns(source.uri, table.columns, tag_name)
    if not columns:
        return None
    frame = _whole_table(table, columns)
    for column in frame:
        holds_tags = column.name in columns.tags
        kind = column.dtype
        if holds_tags and isinstance(kind, pl.List | pl.Array):
            kind = kind.inner  # type: ignore[assignment]
        if kind.is_nested() or kind == pl.Binary:
            raise InputError(
                f"{source.uri}: the column {column.name} holds {column.dtype}, and not text; a row "
                "is one word with its tags, or a sentence in the columns tokens and tags"
            )
    return _read_rows(source.uri, frame, columns, form, table.place)


def read_json_lines(
    name: str, lines: list[str], tag_name: str | None, form: LabelForm
) -> LabelFile | None:
    records = {}  # by line
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                records[number] = json.loads(line, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            return None  # the reader of corpora says what is wrong
    if not all(isinstance(record, dict) for record in records.values()):
        return None
    keys = [*dict.fromkeys(key for record in records.values() for key in record)]
    columns = _find_columns(name, keys, tag_name)
    if not columns:
        return None

    def text_of(value: Any, key: str, number: int) -> str | None:
        if isinstance(value, list | dict) or re.search("[\ud800-\udfff]", str(value)):
            raise InputError(f"{name}, line {number}: {key} must be text, and is {value!a:.60}")
        return None if value is None else str(value)

    def column_of(key: str) -> pl.Series:
        values = [(record.get(key), number) for number, record in records.items()]
        if key not in columns.tags:
            return pl.Series(key, [text_of(value, key, n) for value, n in values], pl.String)
        lists = [(value if isinstance(value, list) else [value], n) for value, n in values]
        cells = [[text_of(item, key, n) for item in items] for items, n in lists]
        return pl.Series(key, cells, pl.List(pl.String))

    frame = pl.DataFrame([column_of(key) for key in columns.names()])
    return _read_rows(name, frame, columns, form, lambda row: f"{name}, line {[*records][row]}")


def _usual_tag_columns(names: Sequence[str]) -> list[str]:
    """The columns of the first usual name, such as `Part of speech`, or `tag` and `tag 2`."""
    for usual in _TAG_COLUMNS:
        numbered = rf"{usual}\d*"
        found = [
            name for name in names if re.fullmatch(numbered, re.sub(r"[\s_-]", "", name.lower()))
        ]
        if found:
            return found
    return []


def _find_columns(origin: str, names: list[str], tag_name: str | None) -> _Columns | None:
    """None if the table has a sentence in each row."""
    word = find_any_column(WORD_COLUMNS, names)
    if not word and find_any_column(_COLUMNS_OF_SENTENCES, names):
        return None
    if not word:
        raise InputError(
            f"{missing_column_error('word', names, origin)}; labels need the columns word and tag, "
            "or for sentences tokens and tags"
        )
    tags = _usual_tag_columns(names)
    if tag_name:
        tags = list(filter(None, [find_column(tag_name, names)]))
    if not tags:
        error = missing_column_error(tag_name or "tag", names, origin)
        raise InputError(f"{error}; --tag-column names the column of tags")
    sentence = find_any_column(SENTENCE_COLUMNS, names)
    if sentence:  # a `tokens` table has both the form and the word, and the form keeps its case
        word = find_column("form", names) or word
    return _Columns(word, tags, find_column("fixed", names), sentence)


def _whole_table(table: tabular.Table, columns: _Columns) -> pl.DataFrame:
    no_rows = pl.DataFrame(schema=dict.fromkeys(columns.names(), pl.String))
    return pl.concat([*table.frames(columns.names())] or [no_rows])


def _read_rows(
    name: str,
    frame: pl.DataFrame,
    columns: _Columns,
    form: LabelForm,
    place: Callable[[int], str],
    blocks: Sequence[int] = (),
) -> LabelFile:
    """`place` says where a row is, and `blocks` numbers the stretches between blank lines."""

    def text(column: str | None) -> pl.Expr:
        return (pl.col(column) if column else pl.lit(None)).cast(pl.String)

    cells = (
        pl.concat_list(column).cast(pl.List(pl.String)).fill_null([]) for column in columns.tags
    )
    rows = frame.select(
        word=text(columns.word).str.strip_chars().replace("", None),
        cells=pl.concat_list(cells).list.eval(pl.element().str.strip_chars().drop_nulls()),
        fixed=text(columns.fixed).fill_null("").str.to_lowercase(),
        sentence=text(columns.sentence),
    )
    _check_rows(rows, place)

    if form != "words" and _numbers_sentences(rows["sentence"], form):
        form = "sentences"
        sentences = rows["sentence"].forward_fill().rle_id()
    elif blocks:
        sentences = pl.Series(blocks)
    else:
        form = "words" if form == "auto" else form
        sentences = pl.zeros(len(rows), eager=True)
    rows = rows.with_columns(pl.col("fixed").is_in(_MEANS_YES), sentence=sentences.cast(pl.Int64))
    return as_label_file(name, rows.drop_nulls("word"), form)


def _check_rows(rows: pl.DataFrame, place: Callable[[int], str]) -> None:
    lacks_word = rows["word"].is_null() & (rows["cells"].list.join("") != "")
    if lacks_word.any():
        raise InputError(f"{place(lacks_word.arg_true()[0])}: this tag has no word")
    is_unclear = ~rows["fixed"].is_in([*_MEANS_YES, *_MEANS_NO])
    if is_unclear.any():
        row = is_unclear.arg_true()[0]
        raise InputError(
            f"{place(row)}: the column fixed takes yes or no, not {excerpt(rows['fixed'][row])}"
        )


def _numbers_sentences(values: pl.Series, form: LabelForm) -> bool:
    """Whether a column called `sentence` groups tokens, and does not give each word an example."""
    filled = values.drop_nulls()
    if filled.is_empty() or form == "sentences":
        return not filled.is_empty()
    are_ids = not filled.str.contains(" .* ").any()
    return are_ids and len(values) >= 2 * len(values.forward_fill().rle())
