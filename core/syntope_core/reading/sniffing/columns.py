"""Recognising tags, and in a file of one token a line, the columns of its words and tags."""

import re
from collections import Counter
from statistics import median

from syntope_core.errors import InputError
from syntope_core.reading.layout import CONLLU_COLUMNS, CONLLU_PLUS_HEADER, MARKUP_LINE, FileLayout
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.sniffing.record_fields import TAG_COLUMNS, WORD_COLUMNS, find_tag_columns
from syntope_core.reading.tables.column_names import (
    find_any_column,
    find_column,
    missing_column_error,
)
from syntope_core.reading.tables.dialect import Dialect

# What a part-of-speech tag looks like: NOUN, PRP$, -LRB-, or a punctuation mark as its own tag.
TAG = re.compile(r"-?[A-Z][A-Z0-9$+*|_:-]*|[^\w\s]{1,3}")
_NOT_A_ROW = re.compile(r"#|-DOCSTART-|\s*<[^\t]*>\s*$")
CONLL_2012_START = "#begin document"


def _split_rows(lines: list[str]) -> tuple[str, list[list[str]]]:
    """The separator (a tab, or "" for spaces), and each line's fields. Comments are left out."""
    lines = [line for line in lines if not _NOT_A_ROW.match(line)] or lines
    separator = "\t" if 2 * sum("\t" in line.strip() for line in lines) > len(lines) else ""
    return separator, [line.strip().split(separator or None) for line in lines]


def is_one_token_a_line(suffix: str, head: str, lines: list[str], is_xml: bool) -> bool:
    """Whether a sample, as text and as non-blank lines, has one token on each line.

    Nearly all lines must have the same number of short fields. Beyond that, the file needs a column
    of tags, blank lines between sentences, or a suffix such as `.conll`.
    """
    separator, rows = _split_rows(lines)
    if is_xml and (not separator or any(row[0].startswith("<") and row[0] != "<" for row in rows)):
        return False
    if not rows or 4 * sum(any(" " in field for field in row[:2]) for row in rows) > len(rows):
        return False
    width, n_rows_of_width = Counter(map(len, rows)).most_common(1)[0]
    if n_rows_of_width < 0.9 * len(rows) or max(max(map(len, row)) for row in rows) >= 200:
        return False
    n_blocks = len(re.findall(r"\n\s*\n", head.strip())) + 1
    in_sentences = n_blocks >= 3 and len(lines) >= 3 * n_blocks
    if width == 1:
        return in_sentences and median(len(row[0]) for row in rows) < 12
    has_tags = bool(_tag_positions(rows, int(_is_numbered(rows)), width, in_capitals=True))
    # A few short sentences of one length, with a word in capitals, are still sentences.
    has_tags &= not head.isupper() and (bool(separator) or len(rows) >= (4 if n_blocks > 1 else 10))
    return has_tags or (bool(separator) and in_sentences) or suffix.startswith("conll")


def _tag_positions(
    rows: list[list[str]], word_position: int, width: int, in_capitals: bool
) -> list[int]:
    """The columns after the word that could hold parts of speech, and not lemmas or chunks.

    With `in_capitals`, most of a column's values must look like tags. Without, it is enough that
    the column has few distinct values.
    """

    def could_be_tags(values: list[str]) -> bool:
        if any(re.match("[BI]-[A-Z]", value) for value in values) or set(values) <= {"O", "_"}:
            return False
        if in_capitals:
            return 2 * sum(bool(TAG.fullmatch(v)) and v[0].isalpha() for v in values) > len(values)
        return len(set(values)) <= max(len(values) / 10, 20)

    full_rows = [row for row in rows if len(row) == width]
    return [
        at
        for at in range(word_position + 1, width)
        if could_be_tags([row[at] for row in full_rows])
    ]


def _is_numbered(rows: list[list[str]]) -> bool:
    """Whether the first column numbers the tokens, so that the word is in the second."""
    return len(rows[0]) > 1 and sum(row[0].isdigit() for row in rows) >= 0.9 * len(rows)


def layout_of_conllu(name: str, head: str) -> FileLayout:
    """The layout of CoNLL-U, or of CoNLL-U Plus, whose first line names its columns."""
    header = re.match(f"{CONLLU_PLUS_HEADER}(.*)", head.lstrip())
    declared = tuple(header[1].split()) if header else CONLLU_COLUMNS
    if "FORM" not in declared:
        raise InputError(f"{name}, line 1: global.columns has no FORM, so the file has no words")
    if "ID" in declared:
        other = () if declared == CONLLU_COLUMNS else declared
        return FileLayout("conllu", tag_columns={"upos": 3, "xpos": 4}, conllu_columns=other)
    return FileLayout(
        "columns",
        text_column=declared.index("FORM"),
        tag_columns={n.lower(): declared.index(n) for n in ("UPOS", "XPOS") if n in declared},
        separator="\t",
        n_columns=len(declared),
    )


def layout_of_columns(
    name: str, lines: list[str], options: ReadingOptions, is_vertical: bool
) -> FileLayout:
    """The layout of a file of one token a line.

    The user's options choose the columns of the word and the tags. Failing those, a header does,
    and failing that, the columns' values.
    """
    separator, rows = _split_rows(lines)
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if lines[0].startswith(CONLL_2012_START) and width > 4:  # each predicate adds a column there
        positions = [options.text_column or "4", options.tag_column or "5"]
        if all(map(str.isdecimal, positions)):
            word, tag = (int(position) - 1 for position in positions)
            return FileLayout("columns", text_column=word, tag_columns={"upos": tag, "xpos": tag})
    word_header = find_any_column(WORD_COLUMNS, rows[0])
    tag_header = find_any_column([*TAG_COLUMNS["upos"], "xpos"], rows[0])
    header = rows[0] if word_header and tag_header else []

    def position_of(given: str) -> int:
        """The position, from 0, of a column that is given by name or by its number from 1."""
        if given.isdigit() and 1 <= int(given) <= width:
            return int(given) - 1
        found = find_column(given, header)
        if found:
            return header.index(found)
        raise missing_column_error(given, header or [str(n + 1) for n in range(width)], name)

    word_column = options.text_column or (word_header if header else None)
    word_position = position_of(word_column) if word_column else int(_is_numbered(rows))
    candidates = _tag_positions(rows, word_position, width, in_capitals=True)
    if not candidates:
        candidates = _tag_positions(rows, word_position, width, in_capitals=False)
    tags = {}
    if candidates:  # a single column of tags serves as both kinds
        tags = {"upos": candidates[0], "xpos": candidates[1 if len(candidates) > 1 else 0]}
    if header or options.tag_column:
        tags = {
            kind: position_of(column) for kind, column in find_tag_columns(header, options).items()
        }
    joined_by = tag_separator("\n".join(lines)) if width == 1 else None
    if joined_by:
        tags = {"upos": 0, "xpos": 0}
    closed = {line.strip()[2:-1].lower() for line in lines if re.fullmatch(r"\s*</\w+>\s*", line)}
    markup = min(closed & {"s", "sentence"}, default="any" if closed or is_vertical else "")
    dialect = Dialect(separator, tuple(header), 0) if header else None
    return FileLayout(
        "columns",
        text_column=word_position,
        tag_columns=tags,
        separator=separator,
        tag_separator=joined_by or "",
        n_columns=width,
        sentence_element=markup,
        has_entities=is_vertical,
        dialect=dialect,
    )


def tag_separator(head: str) -> str | None:
    """The character between word and tag, if nearly every token of the sample has a tag."""
    head = re.sub(MARKUP_LINE, "", head, flags=re.MULTILINE)
    tokens = head.split(maxsplit=5000)[:5000]
    tokens = tokens[:-1] if len(tokens) > 100 else tokens  # the last may be cut short
    for separator in "/_|#\\":
        if head.count(separator) < 0.95 * len(tokens):
            continue
        parts = [token.rpartition(separator) for token in tokens]
        tags = [tag for word, _, tag in parts if word and 0 < len(tag) < 24]
        if not tags or len(tags) < 0.95 * len(tokens):
            continue
        look_like_tags = sum(bool(TAG.fullmatch(tag)) for tag in tags) > len(tags) / 2
        tags_repeat = len(tags) >= 8 and len(set(tags)) < 0.8 * len(tags)
        if look_like_tags or (tags_repeat and separator == "/"):
            return separator
    return None
