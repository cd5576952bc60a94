"""Recognising one token a line, and finding the word and the tags in it."""

import re
from collections import Counter
from statistics import median

from syntope_core.corpus.layout import Form
from syntope_core.corpus.options import Options
from syntope_core.corpus.sniffing.record_fields import TAG_COLUMNS, WORD_COLUMNS, pick, tag_columns
from syntope_core.io import tabular
from syntope_core.io.tabular import Dialect

TAG = re.compile(r"-?[A-Z][A-Z0-9$+*|_:-]*|[^\w\s]{1,3}")


def _rows(lines: list[str]) -> tuple[str, list[list[str]]]:
    """The separator, and the lines' fields, less what could be comments or markup."""
    lines = [line for line in lines if not re.match(r"#|-DOCSTART-|<[^\t]*>$", line)] or lines
    separator = "\t" if 2 * sum("\t" in line.strip() for line in lines) > len(lines) else ""
    return separator, [line.strip().split(separator or None) for line in lines]


def has_columns(ending: str, head: str, lines: list[str]) -> bool:
    separator, rows = _rows(lines)
    if not rows or 4 * sum(any(" " in field for field in row[:2]) for row in rows) > len(rows):
        return False
    width, times = Counter(map(len, rows)).most_common(1)[0]
    short = max(len(field) for row in rows for field in row) < 200
    if times < 0.9 * len(rows) or not short:
        return False
    blocks = len(re.findall(r"\n\s*\n", head.strip())) + 1
    in_sentences = blocks >= 3 and len(lines) >= 3 * blocks
    if width == 1:
        return in_sentences and median(len(row[0]) for row in rows) < 12
    tagged = bool(_tag_places(rows, int(_is_numbered(rows)), width, in_capitals=True))
    # A few short sentences of one length, with a word in capitals, are still sentences.
    tagged &= not head.isupper() and (bool(separator) or len(rows) >= (4 if blocks > 1 else 10))
    return tagged or (bool(separator) and in_sentences) or ending.startswith("conll")


def _tag_places(rows: list[list[str]], word: int, width: int, in_capitals: bool) -> list[int]:
    """The columns after the word that could be parts of speech: no lemmas, numbers or chunks."""

    def could_be(values: list[str]) -> bool:
        if any(re.match("[BI]-[A-Z]", value) for value in values) or set(values) <= {"O", "_"}:
            return False
        if in_capitals:
            return 2 * sum(bool(TAG.fullmatch(v)) and v[0].isalpha() for v in values) > len(values)
        return len(set(values)) <= max(len(values) / 10, 20)

    whole = [row for row in rows if len(row) == width]
    return [at for at in range(word + 1, width) if could_be([row[at] for row in whole])]


def _is_numbered(rows: list[list[str]]) -> bool:
    return len(rows[0]) > 1 and sum(row[0].isdigit() for row in rows) >= 0.9 * len(rows)


def of_columns(name: str, lines: list[str], options: Options) -> Form:
    separator, rows = _rows(lines)
    width = Counter(map(len, rows)).most_common(1)[0][0]
    named = pick(WORD_COLUMNS, rows[0])
    header = rows[0] if named and pick([*TAG_COLUMNS["upos"], "xpos"], rows[0]) else []

    def place(given: str) -> int:
        if given.isdigit() and 1 <= int(given) <= width:
            return int(given) - 1
        if found := tabular.named(given, header):
            return header.index(found)
        raise tabular.no_column(given, header or [str(n + 1) for n in range(width)], name)

    chosen = options.text_column or (named if header else None)
    word = place(chosen) if chosen else int(_is_numbered(rows))
    found = _tag_places(rows, word, width, True) or _tag_places(rows, word, width, False)
    tags = {"upos": found[0], "xpos": found[:2][-1]} if found else {}
    if header or options.tag_column:
        tags = {kind: place(column) for kind, column in tag_columns(header, options).items()}
    dialect = Dialect(separator, tuple(header), 0) if header else None
    return Form("columns", text=word, tags=tags, separator=separator, width=width, dialect=dialect)
