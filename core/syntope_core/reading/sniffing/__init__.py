"""Working out a file's `FileLayout` from its name, its first lines and the user's options.

This module chooses the format. The others find what a reader of that format needs to know:

    prose            whether a text is raw prose
    columns          the word's and the tags' positions, in a file of one token a line
    record_fields    the text's and the tags' names, in JSON Lines, CSV and Parquet
"""

import re
from dataclasses import replace

from syntope_core.reading.layout import CONLLU_PLUS_HEADER, FileLayout
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.sniffing import columns, prose, record_fields
from syntope_core.reading.tables.column_names import find_any_column

_CONLLU_START = re.compile(
    rf"# (sent_id|newdoc id) =|{CONLLU_PLUS_HEADER}|1(-\d+)?(\t[^\t]+){{9}}$"
)
_WIKIEXTRACTOR_START = re.compile(r'<doc id="[^"]*" (?:\w+="[^"]*" )*url="[^"]*" title=".*">\n')
_ID_OR_LABEL = re.compile(r"[0-9A-Z_-]{2,}|[0-9]")
_VERTICAL_SUFFIXES = ("vrt", "vert")


def sniff(name: str, head: str, options: ReadingOptions) -> FileLayout:
    """The layout of a text file. `head` is its start, in whole lines unless it has only one."""
    lines = [line for line in head.split("\n") if line.strip()]
    format = format_of(name, head, options) if options.format == "auto" else options.format
    if format == "conllu":
        return columns.layout_of_conllu(name, head)
    if not lines:
        return FileLayout("text")
    if format in ("columns", "vertical"):
        is_vertical = format == "vertical" or _suffix(name) in _VERTICAL_SUFFIXES
        return columns.layout_of_columns(name, lines, options, is_vertical)
    if format == "tagged":
        return FileLayout(
            format,
            wrapped=options.sentence_ends == "stops",
            tag_columns={"upos": 1, "xpos": 1},
            tag_separator=columns.tag_separator(head) or "/",
        )
    if format == "jsonl":
        return record_fields.layout_of_json_lines(name, lines, options)
    if format in ("csv", "tsv"):
        quoted = options.format != "tsv"  # only the option itself says that quotes mean nothing
        return record_fields.layout_of_delimited(name, head, options, quoted)
    if format == "wikiextractor" or (format == "xml" and _WIKIEXTRACTOR_START.match(head)):
        return layout_of_text_within(FileLayout("wikiextractor"), head, options)
    if format in ("xml", "html", "subtitles"):
        return FileLayout(format)  # the rest is settled once its text has been taken out
    return prose.with_prose_settings(FileLayout("text"), [head], options)


def layout_of_text_within(layout: FileLayout, head: str, options: ReadingOptions) -> FileLayout:
    """The layout of markup or subtitles, given the start of their text."""
    layout = prose.with_prose_settings(layout, [head], replace(options, leans_to_raw=True))
    if options.sentence_ends != "auto":
        return layout
    # A sentence often runs through several subtitles, and a paragraph of markup is on one line.
    return replace(layout, wrapped=layout.raw and layout.format == "subtitles")


def format_of(name: str, head: str, options: ReadingOptions) -> str:
    """The --input-format that a file's name and start suggest."""
    lines = [line for line in head.split("\n") if line.strip()]
    suffix = _suffix(name)
    # The first line that is not a comment, or that is one of CoNLL-U's own comments.
    first = next(
        (line for line in lines if not line.startswith("#") or _CONLLU_START.match(line)), ""
    )
    if suffix in ("conllu", "conllup", "cupt") or _CONLLU_START.match(first.rstrip()):
        return "conllu"
    if suffix in ("jsonl", "ndjson", "json") or re.match(r'\{\s*"[^"\s]+"\s*:', first):
        return "jsonl"
    if suffix == "csv":
        return "csv"
    if suffix in _VERTICAL_SUFFIXES or head.startswith(columns.CONLL_2012_START):
        return "columns"
    if (suffix in ("srt", "vtt") and "-->" in head) or head.startswith("WEBVTT"):
        return "subtitles"
    if _WIKIEXTRACTOR_START.match(head):
        return "wikiextractor"
    markup = _markup_declared(suffix, head.lstrip())
    if not markup and _is_tabbed_table(lines, options):
        return "tsv"
    if markup != "html" and columns.is_one_token_a_line(suffix, head, lines, bool(markup)):
        return "columns"
    if suffix == "tsv":
        return "tsv"
    if options.tokenize != "unicode" and columns.tag_separator(head):
        return "tagged"
    return markup or "text"


def _suffix(name: str) -> str:
    return re.sub(r"\.(gz|xz|zst|bz2)$", "", name.lower()).rpartition(".")[2]


def _markup_declared(suffix: str, head: str) -> str | None:
    """ "html" or "xml", if a file's suffix or its own first tag says so."""
    if re.match(r"(<\?xml[^>]*>\s*)?<(!doctype html|html\b)", head, re.IGNORECASE):
        return "html"
    if suffix in ("html", "htm", "xhtml") and "<" in head:
        return "html"
    is_xml = head.startswith("<?xml") or (suffix in ("xml", "tei") and head.startswith("<"))
    return "xml" if is_xml else None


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
