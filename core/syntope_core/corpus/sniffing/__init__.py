"""Working out a file's `FileLayout` from its name, its first lines and the user's options.

This module chooses the format. The others find what a reader of that format needs to know:

    prose            whether a text is raw prose, and whether its lines are wrapped
    columns          the word's and the tags' positions, in a file of one token a line
    record_fields    the text's and the tags' names, in JSON Lines, CSV and Parquet
"""

import re

from syntope_core.corpus.layout import FileLayout
from syntope_core.corpus.options import ReadingOptions
from syntope_core.corpus.sniffing import columns, prose, record_fields
from syntope_core.io.column_names import find_any_column

_CONLLU_START = re.compile(r"# (sent_id|newdoc id|global\.columns) =|1(-\d+)?(\t[^\t]+){9}$")
_ID_OR_LABEL = re.compile(r"[0-9A-Z_-]{2,}|[0-9]")


def sniff(name: str, head: str, options: ReadingOptions) -> FileLayout:
    """The layout of a text file. `head` is its start, in whole lines unless it has only one."""
    lines = [line for line in head.split("\n") if line.strip()]
    format = format_of(name, head, options) if options.format == "auto" else options.format
    if format == "conllu":
        return FileLayout(format, tag_columns={"upos": 3, "xpos": 4})
    if not lines:
        return FileLayout("text")
    if format == "columns":
        return columns.layout_of_columns(name, lines, options)
    if format == "tagged":
        separator = _tag_separator(head) or "/"
        return FileLayout(format, tag_columns={"upos": 1, "xpos": 1}, separator=separator)
    if format == "jsonl":
        return record_fields.layout_of_json_lines(name, lines, options)
    if format in ("csv", "tsv"):
        quoted = options.format != "tsv"  # only the option itself says that quotes mean nothing
        return record_fields.layout_of_delimited(name, head, options, quoted)
    return prose.with_prose_settings(FileLayout("text"), [head], options)


def format_of(name: str, head: str, options: ReadingOptions) -> str:
    """The --input-format that a file's name and start suggest."""
    lines = [line for line in head.split("\n") if line.strip()]
    suffix = re.sub(r"\.(gz|xz|zst|bz2)$", "", name.lower()).rpartition(".")[2]
    # The first line that is not a comment, or that is one of CoNLL-U's own comments.
    first = next(
        (line for line in lines if not line.startswith("#") or _CONLLU_START.match(line)), ""
    )
    if suffix == "conllu" or _CONLLU_START.match(first.rstrip()):
        return "conllu"
    if suffix in ("jsonl", "ndjson", "json") or re.match(r'\{\s*"[^"\s]+"\s*:', first):
        return "jsonl"
    if suffix == "csv":
        return "csv"
    if _is_tabbed_table(lines, options):
        return "tsv"
    if columns.is_one_token_a_line(suffix, head, lines):
        return "columns"
    if suffix == "tsv":
        return "tsv"
    return "tagged" if _tag_separator(head) and options.tokenize != "unicode" else "text"


def _is_tabbed_table(lines: list[str], options: ReadingOptions) -> bool:
    """Whether lines with tabs are a TSV table, and not text whose tabs are only white space.

    They are a table if a header names a column of words and one of sentences. They are also one if
    most rows hold running text, and either its column is named or an outer column holds ids or
    labels.
    """
    rows = [line.split("\t") for line in lines]
    if len(rows) < 2 or min(map(len, rows[:2])) < 2:
        return False
    header = rows[0]
    word_column = find_any_column(record_fields.WORD_COLUMNS, header)
    sentence_column = find_any_column(record_fields.SENTENCE_COLUMNS, header)
    if word_column and sentence_column:
        return True
    n_rows_with_text = sum(any(" " in field.strip() for field in row) for row in rows[1:])
    if 2 * n_rows_with_text < len(rows) - 1:
        return False
    if options.text_column or find_any_column(record_fields.TEXT_COLUMNS, header):
        return True
    full_rows = [row for row in rows if len(row) == len(header)]
    n_ids_or_labels = (
        sum(bool(_ID_OR_LABEL.fullmatch(row[at])) for row in full_rows) for at in (0, -1)
    )
    return max(n_ids_or_labels) >= max(0.9 * len(rows), 3)


def _tag_separator(head: str) -> str | None:
    """The character between word and tag, if nearly every token of the sample has a tag."""
    tokens = head.split(maxsplit=5000)[:5000]
    tokens = tokens[:-1] if len(tokens) > 100 else tokens  # the last may be cut short
    for separator in "/_|":
        if head.count(separator) < 0.95 * len(tokens):
            continue
        parts = [token.rpartition(separator) for token in tokens]
        tags = [tag for word, _, tag in parts if word and 0 < len(tag) < 24]
        if not tags or len(tags) < 0.95 * len(tokens):
            continue
        look_like_tags = sum(bool(columns.TAG.fullmatch(tag)) for tag in tags) > len(tags) / 2
        tags_repeat = len(tags) >= 8 and len(set(tags)) < 0.8 * len(tags)
        if look_like_tags or (tags_repeat and separator == "/"):
            return separator
    return None
