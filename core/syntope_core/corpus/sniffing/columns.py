"""Recognising a file of one token a line, and finding the columns of its words and tags."""

import re
from collections import Counter
from statistics import median

from syntope_core.corpus.layout import FileLayout
from syntope_core.corpus.options import ReadingOptions
from syntope_core.corpus.sniffing.record_fields import TAG_COLUMNS, WORD_COLUMNS, find_tag_columns
from syntope_core.io.column_names import find_any_column, find_column, missing_column_error
from syntope_core.io.delimited import Dialect

# What a part-of-speech tag looks like: NOUN, PRP$, -LRB-, or a punctuation mark as its own tag.
TAG = re.compile(r"-?[A-Z][A-Z0-9$+*|_:-]*|[^\w\s]{1,3}")
_NOT_A_ROW = re.compile(r"#|-DOCSTART-|<[^\t]*>$")


def _split_rows(lines: list[str]) -> tuple[str, list[list[str]]]:
    """The separator (a tab, or "" for spaces), and each line's fields. Comments are left out."""
    lines = [line for line in lines if not _NOT_A_ROW.match(line)] or lines
    separator = "\t" if 2 * sum("\t" in line.strip() for line in lines) > len(lines) else ""
    return separator, [line.strip().split(separator or None) for line in lines]


def is_one_token_a_line(suffix: str, head: str, lines: list[str]) -> bool:
    """Whether a sample, as text and as non-blank lines, has one token on each line.

    Nearly all lines must have the same number of short fields. Beyond that, the file needs a column
    of tags, blank lines between sentences, or a suffix such as `.conll`.
    """
    separator, rows = _split_rows(lines)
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


def layout_of_columns(name: str, lines: list[str], options: ReadingOptions) -> FileLayout:
    """The layout of a file of one token a line.

    The user's options choose the columns of the word and the tags. Failing those, a header does,
    and failing that, the columns' values.
    """
    separator, rows = _split_rows(lines)
    width = Counter(map(len, rows)).most_common(1)[0][0]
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
    dialect = Dialect(separator, tuple(header), 0) if header else None
    return FileLayout(
        "columns",
        text_column=word_position,
        tag_columns=tags,
        separator=separator,
        n_columns=width,
        dialect=dialect,
    )
