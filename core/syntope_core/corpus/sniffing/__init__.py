"""Telling a file's format from its name and its first lines."""

import re

from syntope_core.corpus.layout import Form
from syntope_core.corpus.options import Options
from syntope_core.corpus.sniffing import columns, prose, record_fields

_CONLLU_START = re.compile(r"# (sent_id|newdoc id|global\.columns) =|1(-\d+)?(\t[^\t]+){9}$")
_MARK = re.compile(r"[0-9A-Z_-]{2,}|[0-9]")  # an id or a label


def sniff(name: str, head: str, options: Options) -> Form:
    """`head` is the start of the file, in whole lines unless it has only one."""
    lines = [line for line in head.split("\n") if line.strip()]
    format = format_of(name, head, options) if options.format == "auto" else options.format
    if format == "conllu":
        return Form(format, tags={"upos": 3, "xpos": 4})
    if not lines:
        return Form("text")
    if format == "columns":
        return columns.of_columns(name, lines, options)
    if format == "tagged":
        separator = _tag_separator(head) or "/"
        return Form(format, tags={"upos": 1, "xpos": 1}, separator=separator)
    if format == "jsonl":
        return record_fields.of_json_lines(name, lines, options)
    if format in ("csv", "tsv"):
        return record_fields.of_table(name, head, options, quoted=options.format != "tsv")
    return prose.with_text(Form("text"), [head], options)


def format_of(name: str, head: str, options: Options) -> str:
    """The --input-format that a file's name and start suggest."""
    lines = [line for line in head.split("\n") if line.strip()]
    ending = re.sub(r"\.(gz|xz|zst|bz2)$", "", name.lower()).rpartition(".")[2]
    first = next(
        (line for line in lines if not line.startswith("#") or _CONLLU_START.match(line)), ""
    )
    if ending == "conllu" or _CONLLU_START.match(first.rstrip()):
        return "conllu"
    if ending in ("jsonl", "ndjson", "json") or re.match(r'\{\s*"[^"\s]+"\s*:', first):
        return "jsonl"
    if ending == "csv":
        return "csv"
    if _is_tabbed_table(lines, options):
        return "tsv"
    if columns.has_columns(ending, head, lines):
        return "columns"
    if ending == "tsv":
        return "tsv"
    return "tagged" if _tag_separator(head) and options.tokenize != "unicode" else "text"


def _is_tabbed_table(lines: list[str], options: Options) -> bool:
    """Tabs in a text are spaces, unless they set off a header's columns, an id or a label."""
    rows = [line.split("\t") for line in lines]
    if len(rows) < 2 or min(map(len, rows[:2])) < 2:
        return False
    header, pick = rows[0], record_fields.pick
    if pick(record_fields.WORD_COLUMNS, header) and pick(record_fields.SENTENCE_COLUMNS, header):
        return True
    if 2 * sum(any(" " in field.strip() for field in row) for row in rows[1:]) < len(rows) - 1:
        return False
    if options.text_column or pick(record_fields.TEXT_COLUMNS, header):
        return True
    regular = [row for row in rows if len(row) == len(header)]
    marks = (sum(bool(_MARK.fullmatch(row[at])) for row in regular) for at in (0, -1))
    return max(marks) >= max(0.9 * len(rows), 3)


def _tag_separator(head: str) -> str | None:
    tokens = head.split()[:5000]
    tokens = tokens[:-1] if len(tokens) > 100 else tokens  # the last may be cut short
    for separator in "/_|":
        parts = [token.rpartition(separator) for token in tokens]
        tags = [tag for word, _, tag in parts if word and 0 < len(tag) < 24]
        capitals = sum(bool(columns.TAG.fullmatch(tag)) for tag in tags) > len(tags) / 2
        few = len(tags) >= 8 and len(set(tags)) < 0.8 * len(tags)
        if tags and len(tags) >= 0.95 * len(tokens) and (capitals or (few and separator == "/")):
            return separator
    return None
