"""Telling a file's format from its name and its first lines."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

from syntope_core import tabular
from syntope_core.corpus.options import Options
from syntope_core.errors import InputError
from syntope_core.tabular import Dialect

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Han
_TEXT_COLUMNS = ("tokens", "words", "text", "sentence", "content", "body")
_TAG_COLUMNS = {"upos": ("upos", "pos", "pos_tags", "tags", "tag"), "xpos": ("xpos",)}
_CONLLU_START = re.compile(r"# (sent_id|newdoc id|global\.columns) =|1(-\d+)?(\t[^\t]+){9}$")
_TAG = re.compile(r"-?[A-Z][A-Z0-9$+*|_:-]*|[^\w\s]{1,3}")
_NAMES = {
    "text": "tokenised text",
    "tagged": "word/TAG text",
    "conllu": "CoNLL-U",
    "columns": "one token a line",
    "jsonl": "JSON Lines",
    "csv": "a table",
    "parquet": "Parquet",
}


@dataclass(frozen=True)
class Form:
    format: str
    raw: bool = False  # whether its text still has to be split into sentences and words
    wrapped: bool = False  # whether the lines of its paragraphs were broken to fit a page
    text: Any = None  # the column of the words, by name or by place
    tags: dict[str, Any] = field(default_factory=dict)  # the same for upos and xpos
    separator: str = ""  # between a word and its tag, or between columns; "" for any white space
    width: int = 0  # columns
    dialect: Dialect | None = None

    def __str__(self) -> str:
        if self.raw:
            return "raw prose" if self.format == "text" else f"raw prose in {_NAMES[self.format]}"
        return _NAMES[self.format]


def sniff(name: str, head: str, options: Options) -> Form:
    """`head` is the start of the file, in whole lines unless it has only one."""
    lines = [line for line in head.split("\n") if line.strip()]
    ending = re.sub(r"\.(gz|xz|zst|bz2)$", "", name.lower()).rpartition(".")[2]
    format = _format(ending, head, lines, options) if options.format == "auto" else options.format
    if format == "conllu":
        return Form(format, tags={"upos": 3, "xpos": 4})
    if not lines:
        return Form("text")
    if format == "columns":
        return _columns(name, lines, options)
    if format == "tagged":
        separator = _tag_separator(head) or "/"
        return Form(format, tags={"upos": 1, "xpos": 1}, separator=separator)
    if format == "jsonl":
        return _json_lines(name, lines, options)
    if format in ("csv", "tsv"):
        return _table(name, head, options, quoted=options.format != "tsv")
    return with_text(Form("text"), [head], options)


def _format(ending: str, head: str, lines: list[str], options: Options) -> str:
    first = next(
        (line for line in lines if not line.startswith("#") or _CONLLU_START.match(line)), ""
    )
    if ending == "conllu" or _CONLLU_START.match(first.rstrip()):
        return "conllu"
    if ending in ("jsonl", "ndjson", "json") or re.match(r'\{\s*"[^"\s]+"\s*:', first):
        return "jsonl"
    if ending == "csv":
        return "csv"
    if _has_columns(ending, head, lines):
        return "columns"
    if ending == "tsv":
        return "tsv"
    return "tagged" if _tag_separator(head) and options.tokenize != "unicode" else "text"


def _tag_separator(head: str) -> str | None:
    tokens = head.split()[:5000]
    tokens = tokens[:-1] if len(tokens) > 100 else tokens  # the last may be cut short
    for separator in "/_|":
        parts = [token.rpartition(separator) for token in tokens]
        tags = [tag for word, _, tag in parts if word and 0 < len(tag) < 24]
        capitals = sum(bool(_TAG.fullmatch(tag)) for tag in tags) > len(tags) / 2
        few = len(tags) >= 8 and len(set(tags)) < 0.8 * len(tags)
        if tags and len(tags) >= 0.95 * len(tokens) and (capitals or (few and separator == "/")):
            return separator
    return None


def _rows(lines: list[str]) -> tuple[str, list[list[str]]]:
    """The separator, and the lines' fields, less what could be comments or markup."""
    lines = [line for line in lines if not re.match(r"#|-DOCSTART-|<[^\t]*>$", line)] or lines
    separator = "\t" if 2 * sum("\t" in line.strip() for line in lines) > len(lines) else ""
    return separator, [line.strip().split(separator or None) for line in lines]


def _has_columns(ending: str, head: str, lines: list[str]) -> bool:
    separator, rows = _rows(lines)
    if not rows or (ending == "tsv" and _pick(_TEXT_COLUMNS[2:], rows[0])):
        return False
    width, times = Counter(map(len, rows)).most_common(1)[0]
    short = max(len(field) for row in rows for field in row) < 200
    if times < 0.9 * len(rows) or not short:
        return False
    blocks = len(re.findall(r"\n\s*\n", head.strip())) + 1
    in_sentences = blocks >= 3 and len(lines) >= 3 * blocks
    if width == 1:
        return in_sentences and median(len(row[0]) for row in rows) < 12
    tags = [row[min(_is_numbered(rows) + 1, width - 1)] for row in rows if len(row) == width]
    capitals = sum(bool(_TAG.fullmatch(tag)) and tag[0].isalpha() and len(tag) > 1 for tag in tags)
    return (
        2 * capitals > len(tags) or (bool(separator) and in_sentences) or ending.startswith("conll")
    )


def _is_numbered(rows: list[list[str]]) -> bool:
    return len(rows[0]) > 1 and sum(row[0].isdigit() for row in rows) >= 0.9 * len(rows)


def _columns(name: str, lines: list[str], options: Options) -> Form:
    separator, rows = _rows(lines)
    width = Counter(map(len, rows)).most_common(1)[0][0]
    named = _pick(("word", "token", "form"), rows[0])
    header = rows[0] if named and _pick([*_TAG_COLUMNS["upos"], "xpos"], rows[0]) else []

    def place(given: str) -> int:
        if given.isdigit() and 1 <= int(given) <= width:
            return int(given) - 1
        if found := tabular.named(given, header):
            return header.index(found)
        raise tabular.no_column(given, header or [str(n + 1) for n in range(width)], name)

    chosen = options.text_column or (named if header else None)
    word = place(chosen) if chosen else int(_is_numbered(rows))
    tags = {"upos": word + 1, "xpos": min(word + 2, width - 1)} if word + 1 < width else {}
    if header or options.tag_column:
        tags = {kind: place(column) for kind, column in _tag_columns(header, options).items()}
    dialect = Dialect(separator, tuple(header), 0) if header else None
    return Form("columns", text=word, tags=tags, separator=separator, width=width, dialect=dialect)


def _pick(names: Sequence[str], columns: Sequence[str]) -> str | None:
    return next(filter(None, (tabular.named(name, columns) for name in names)), None)


def _tag_columns(columns: Sequence[str], options: Options) -> dict[str, str]:
    if options.tag_column:
        return dict.fromkeys(
            _TAG_COLUMNS, tabular.named(options.tag_column, columns) or options.tag_column
        )
    found = {kind: _pick(names, columns) for kind, names in _TAG_COLUMNS.items()}
    return {kind: column for kind, column in found.items() if column}


def of_columns(format: str, name: str, columns: Sequence[str], options: Options) -> Form:
    """For records with named columns."""
    if not (
        text := _pick([options.text_column] if options.text_column else _TEXT_COLUMNS, columns)
    ):
        error = tabular.no_column(options.text_column or "text", columns, name)
        raise error if options.text_column else InputError(f"{error}; name one with --text-column")
    tags = _tag_columns(columns, options)
    for column in set(tags.values()) - set(columns):
        raise tabular.no_column(column, columns, name)
    return Form(format, text=text, tags=tags)


def with_text(form: Form, texts: Sequence[Any], options: Options) -> Form:
    """Settle, from a sample, whether the text is raw prose, and whether it is hard-wrapped."""
    sample = "\n\n".join(text for text in texts if isinstance(text, str))
    raw = options.tokenize == "unicode" or (options.tokenize == "auto" and _is_raw(sample))
    if raw and sample:  # tags line up only with words that are given
        return replace(form, raw=True, wrapped=_is_wrapped(sample), tags={})
    return form


def _is_raw(text: str) -> bool:
    """Tokenised text sets its punctuation apart, and puts spaces between words in every script."""
    stuck = len(re.findall(r"(?:\w\w[,;?!،؟।]|[^\W\d]{4}\.)[\"'”’)]*(?!\S)|\w[。，、！？]", text))
    free = len(re.findall(r"(?<!\S)[,.;?!،؟।。，、！？](?!\S)", text))
    runs = [len(run) for run in re.findall(f"[{UNSPACED}]+", text)]
    return stuck > free or (sum(runs) > len(text) / 4 and sum(runs) > 9 * len(runs))


def _is_wrapped(text: str) -> bool:
    """Most lines that another follows stop in mid-sentence, and near one margin."""
    followed = re.findall(r"^(.*\S)[ \t]*\n(?=[ \t]*\S)", text, re.MULTILINE)
    broken = [len(line) for line in followed if not re.search(r"[.?!:。！？…\"”»)]$", line)]
    if 2 * len(broken) < len(followed) or not broken:
        return False
    margin = sorted(map(len, followed))[len(followed) * 19 // 20]
    return (
        margin <= 160 and median(broken) >= 0.75 * margin and bool(re.search(r"[.?!。！？]", text))
    )


def _json_lines(name: str, lines: list[str], options: Options) -> Form:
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
    form = of_columns("jsonl", name, keys, options)
    return with_text(form, [r.get(form.text) for r in records if isinstance(r, dict)], options)


def _table(name: str, head: str, options: Options, quoted: bool) -> Form:
    dialect = Dialect.sniff(head, name) if quoted else Dialect.plain(head)
    if (
        options.text_column
        and options.text_column.isdigit()
        and options.text_column not in dialect.header
    ):
        numbers = tuple(str(n + 1) for n in range(len(dialect.header)))
        dialect = replace(dialect, header=numbers, lines=0)  # a column by number: no header
    form = replace(of_columns("csv", name, dialect.header, options), dialect=dialect)
    at = dialect.header.index(form.text)
    rows = tabular.records(head.split("\n"), dialect.delimiter, dialect.quoted, strict=False)
    texts = [row[at] for line, row in rows if line > dialect.lines and at < len(row)]
    return with_text(form, texts, options)
