"""Finding the fields that hold the text and the tags, in records of JSON Lines, CSV or Parquet."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from syntope_core.errors import InputError
from syntope_core.reading.layout import FileLayout
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.sniffing.prose import with_prose_settings
from syntope_core.reading.tables.column_names import (
    find_any_column,
    find_column,
    missing_column_error,
)
from syntope_core.reading.tables.dialect import Dialect

# The usual names of columns, in order of preference.
TEXT_COLUMNS = ("text", "sentence", "content", "body")
WORD_COLUMNS = ("word", "token", "form")
TAG_COLUMNS = {"upos": ("upos", "pos", "pos_tags", "tags", "tag"), "xpos": ("xpos",)}
SENTENCE_COLUMNS = ("sent_id", "sentence_id", "sentence #", "sentence", "sent")
_DOCUMENT_COLUMNS = ("doc_id", "document_id", "doc", "text_id")
_LIST_LITERAL = re.compile(r"""\[(\s*['"].*)?\]""", re.DOTALL)


def find_tag_columns(columns: Sequence[str], options: ReadingOptions) -> dict[str, str]:
    """The column for "upos" and for "xpos": the one that the user named, or else the usual one."""
    if options.tag_column:
        column = find_column(options.tag_column, columns) or options.tag_column
        return dict.fromkeys(TAG_COLUMNS, column)
    found = {kind: find_any_column(names, columns) for kind, names in TAG_COLUMNS.items()}
    return {kind: column for kind, column in found.items() if column}


def layout_from_sample(
    format: str, name: str, sample: Mapping[str, list[Any]], options: ReadingOptions
) -> FileLayout:
    """The layout of the file `name`, from a sample that gives the first values of each column."""
    columns = list(sample)
    tags = find_tag_columns(columns, options)
    missing = [column for column in tags.values() if column not in columns]
    if missing:
        raise missing_column_error(missing[0], columns, name)

    # A column of counts is never the text, though it may be called `tokens`.
    not_numeric = [column for column in columns if not _are_numbers(sample[column])]
    word = find_any_column(WORD_COLUMNS, not_numeric)
    sentence = find_any_column(SENTENCE_COLUMNS, columns)
    wants_words = word and find_column(options.text_column or word, [word])
    if wants_words and word and sentence and (format == "csv" or _rows_are_tokens(sample, word)):
        if format == "jsonl":
            raise InputError(
                f"{name} has one token on each line; save it as CSV or Parquet, or give each "
                "sentence a line with a list of tokens"
            )
        ids = tuple(filter(None, [find_any_column(_DOCUMENT_COLUMNS, columns), sentence]))
        return FileLayout(format, text_column=word, tag_columns=tags, sentence_columns=ids)

    if options.text_column:
        text = find_column(options.text_column, columns)
        if not text:
            raise missing_column_error(options.text_column, columns, name)
    else:
        text = find_any_column(["tokens", "words", *TEXT_COLUMNS], not_numeric)
        if not text:
            advice = "name one with --text-column, by its number if there is no header"
            if format == "csv":
                advice += "; for one token a line, add --input-format columns"
            raise InputError(f"{missing_column_error('text', columns, name)}; {advice}")

    values = [value for value in sample[text] if value]
    has_list_literals = bool(values) and all(
        isinstance(value, str) and _LIST_LITERAL.fullmatch(value) for value in values
    )
    items = [str(item) for value in values if isinstance(value, list) for item in value]
    lists_hold_passages = 2 * sum(item.count(" ") > 1 for item in items) > len(items)
    if not options.tag_column and not has_list_literals:
        # A column called `tags` may hold a document's topics, and not a tag for each word.
        tags = {
            kind: column
            for kind, column in tags.items()
            if _tags_line_up(sample[text], sample[column])
        }
    layout = FileLayout(
        format,
        text_column=text,
        tag_columns=tags,
        has_list_literals=has_list_literals,
        lists_hold_passages=lists_hold_passages,
    )
    if has_list_literals:
        return layout
    return with_prose_settings(layout, items if lists_hold_passages else values, options)


def _rows_are_tokens(sample: Mapping[str, list[Any]], word_column: str) -> bool:
    """Whether rows with a word are the tokens of sentences, and not texts that are about a word."""
    words = sample[word_column]
    if not words or not all(isinstance(word, str | None) for word in words):
        return False
    text_column = find_any_column(["tokens", "words", *TEXT_COLUMNS], list(sample))
    if not text_column or _are_numbers(sample[text_column]):
        return True
    first_text = "".join(str(sample[text_column][0]).split())
    return first_text != words[0] and "".join(filter(None, words)).startswith(first_text[:40])


def _are_numbers(values: list[Any]) -> bool:
    given = [str(value) for value in values if value not in (None, "")]
    return bool(given) and all(re.fullmatch(r"[0-9.]+", value) for value in given)


def _tags_line_up(texts: list[Any], tags: list[Any]) -> bool:
    """Whether nine in ten records have exactly as many tags as tokens."""

    def length(value: Any) -> int:
        return len(value if isinstance(value, list) else str(value or "").split())

    return sum(length(a) == length(b) for a, b in zip(texts, tags, strict=True)) >= 0.9 * len(texts)


def layout_of_json_lines(name: str, lines: list[str], options: ReadingOptions) -> FileLayout:
    """The layout of a JSON Lines file, from its first lines that are not blank."""
    if re.match(r"\s*(\[\s*\{|[\[{]\s*$)", lines[0]):
        raise InputError(
            f"{name}, line 1: this is one JSON value, and JSON Lines has a record on each line; "
            "convert it, as with `jq -c '.[]'`"
        )
    records = []
    for line in lines[:200]:
        with suppress(ValueError, RecursionError):
            records.append(json.loads(line))
    keys = [*dict.fromkeys(key for record in records if isinstance(record, dict) for key in record)]
    if not records:  # the first record is longer than the sample, so only its keys can be seen
        keys = re.findall(r'"([^"\\]+)"\s*:', lines[0])
        records = [dict.fromkeys(keys, lines[0])]
    if not keys:  # each line is a bare string or list
        return with_prose_settings(FileLayout("jsonl"), records, options)
    sample = {
        key: [record.get(key) for record in records if isinstance(record, dict)] for key in keys
    }
    return layout_from_sample("jsonl", name, sample, options)


def layout_of_delimited(name: str, head: str, options: ReadingOptions, quoted: bool) -> FileLayout:
    """The layout of a CSV or TSV file, from its start. Without `quoted`, it is plain TSV."""
    dialect = Dialect.sniff(head, name) if quoted else Dialect.unquoted_tsv(head)
    if _has_one_text_among_numbers(dialect.header) and not options.text_column:
        text = next(at for at, cell in enumerate(dialect.header) if not _are_numbers([cell]))
        options = replace(options, text_column=str(text + 1))
        is_numbered = True
    else:
        given = options.text_column or ""
        is_name = given in dialect.header and not _has_one_text_among_numbers(dialect.header)
        is_numbered = given.isdigit() and not is_name
    if is_numbered:  # a column that goes by its number means that the file has no header
        numbers = tuple(str(n + 1) for n in range(len(dialect.header)))
        dialect = replace(dialect, header=numbers, header_line=0)
    rows = [row for _, row in dialect.rows(head.split("\n"), lambda *_: None)]
    sample = {column: [row[at] for row in rows] for at, column in enumerate(dialect.header)}
    return replace(layout_from_sample("csv", name, sample, options), dialect=dialect)


def _has_one_text_among_numbers(first_row: Sequence[str]) -> bool:
    """Whether a first row is no header, but a text with its id or its score."""
    texts = [cell for cell in first_row if not _are_numbers([cell])]
    return len(first_row) > 1 and len(texts) == 1 and not re.fullmatch(r"[\w-]*", texts[0])
