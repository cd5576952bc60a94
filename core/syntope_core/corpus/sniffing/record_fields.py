"""Finding the text and the tags among named columns."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from syntope_core.corpus.layout import Form
from syntope_core.corpus.options import Options
from syntope_core.corpus.sniffing.prose import with_text
from syntope_core.errors import InputError
from syntope_core.io import tabular
from syntope_core.io.tabular import Dialect

TEXT_COLUMNS = ("text", "sentence", "content", "body")
WORD_COLUMNS = ("word", "token", "form")
TAG_COLUMNS = {"upos": ("upos", "pos", "pos_tags", "tags", "tag"), "xpos": ("xpos",)}
SENTENCE_COLUMNS = ("sent_id", "sentence_id", "sentence #", "sentence", "sent")
_LITERAL = re.compile(r"""\[(\s*['"].*)?\]""", re.DOTALL)


def pick(names: Sequence[str], columns: Sequence[str]) -> str | None:
    return next(filter(None, (tabular.named(name, columns) for name in names)), None)


def tag_columns(columns: Sequence[str], options: Options) -> dict[str, str]:
    if given := options.tag_column:
        return dict.fromkeys(TAG_COLUMNS, tabular.named(given, columns) or given)
    found = {kind: pick(names, columns) for kind, names in TAG_COLUMNS.items()}
    return {kind: column for kind, column in found.items() if column}


def of_sample(format: str, name: str, sample: Mapping[str, list[Any]], options: Options) -> Form:
    """From each column's first values. A column of counts, such as `tokens`, is never the text."""
    columns, tags = list(sample), tag_columns(list(sample), options)
    for column in set(tags.values()) - set(columns):
        raise tabular.no_column(column, columns, name)
    wordy = [column for column in columns if not _are_numbers(sample[column])]
    word, sentence = pick(WORD_COLUMNS, wordy), pick(SENTENCE_COLUMNS, columns)
    if format == "csv" and word and sentence and pick([options.text_column or word], [word]):
        return Form(format, text=word, tags=tags, sentence=sentence)
    if given := options.text_column:
        if not (text := pick([given], columns)):
            raise tabular.no_column(given, columns, name)
    elif not (text := pick(["tokens", "words", *TEXT_COLUMNS], wordy)):
        raise InputError(
            f"{tabular.no_column('text', columns, name)}; name one with --text-column, by its "
            "number if there is no header"
            + "; for one token a line, add --input-format columns"
            * (format == "csv")
        )

    values = [value for value in sample[text] if value]
    literals = bool(values) and all(isinstance(v, str) and _LITERAL.fullmatch(v) for v in values)
    items = [str(item) for value in values if isinstance(value, list) for item in value]
    passages = 2 * sum(item.count(" ") > 1 for item in items) > len(items)
    if not options.tag_column:  # a document's own tags, such as its topics, are not its words'
        tags = {k: c for k, c in tags.items() if literals or _line_up(sample[text], sample[c])}
    form = Form(format, text=text, tags=tags, literals=literals, passages=passages)
    return form if literals else with_text(form, items if passages else values, options)


def _are_numbers(values: list[Any]) -> bool:
    given = [str(value) for value in values if value not in (None, "")]
    return bool(given) and all(re.fullmatch(r"[0-9.]+", value) for value in given)


def _line_up(texts: list[Any], tags: list[Any]) -> bool:
    def length(value: Any) -> int:
        return len(value if isinstance(value, list) else str(value or "").split())

    return sum(length(a) == length(b) for a, b in zip(texts, tags, strict=True)) >= 0.9 * len(texts)


def of_json_lines(name: str, lines: list[str], options: Options) -> Form:
    if re.match(r"\s*(\[\s*\{|[\[{]\s*$)", lines[0]):
        raise InputError(
            f"{name}, line 1: this is one JSON value, and JSON Lines has a record on each line; "
            "convert it, as with `jq -c '.[]'`"
        )
    records = []
    for line in lines[:200]:
        with suppress(ValueError, RecursionError):
            records.append(json.loads(line))
    keys = [*dict.fromkeys(key for r in records if isinstance(r, dict) for key in r)]
    if not records:  # the first is longer than the sample
        keys = re.findall(r'"([^"\\]+)"\s*:', lines[0])
        records = [dict.fromkeys(keys, lines[0])]
    if not keys:
        return with_text(Form("jsonl"), records, options)
    sample = {key: [r.get(key) for r in records if isinstance(r, dict)] for key in keys}
    return of_sample("jsonl", name, sample, options)


def of_table(name: str, head: str, options: Options, quoted: bool) -> Form:
    dialect = Dialect.sniff(head, name) if quoted else Dialect.plain(head)
    if (options.text_column or "").isdigit() and options.text_column not in dialect.header:
        numbers = tuple(str(n + 1) for n in range(len(dialect.header)))
        dialect = replace(dialect, header=numbers, lines=0)  # a column by number: no header
    rows = [row for _, row in dialect.rows(head.split("\n"), lambda line, cause: None)]
    sample = {column: [row[at] for row in rows] for at, column in enumerate(dialect.header)}
    return replace(of_sample("csv", name, sample, options), dialect=dialect)
