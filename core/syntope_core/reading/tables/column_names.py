"""The usual names of columns, and matching a name with the columns of a table."""

import re
from collections.abc import Sequence

from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.reading.options import ReadingOptions

# In order of preference. Case, spaces, hyphens and underscores do not count.
TEXT_COLUMNS = ("tokens", "words", "text", "sentence", "content", "body")
WORD_COLUMNS = ("word", "token", "form")
_HEADWORD_COLUMNS = ("headword", "lexeme", "lexeme form", "entry", "lemma")  # of a dictionary
TAG_COLUMNS = ("upos", "pos", "pos_tags", "pos_tag", "part_of_speech", "tags", "tag", "label")
ANALYSIS_COLUMNS = {
    "lemma": ("lemma", "lemmas", "lemmata"),
    "features": ("features", "feats", "morph", "morphology"),
}
CLASS_COLUMNS = ("class", "cluster", "class_id", "cluster_id")
COUNT_COLUMNS = ("count", "freq", "frequency")
SENTENCE_ID_COLUMNS = ("sent_id", "sentence_id")
SENTENCE_COLUMNS = (*SENTENCE_ID_COLUMNS, "sentence #", "sentence", "sent")
DOCUMENT_COLUMNS = ("doc_id", "document_id", "document", "doc", "text_id")
ID_COLUMNS = ("id", "doc_id")  # of a record that is a document
_MOST_COLUMNS_LISTED = 12  # in an error message


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column with exactly this name, or else the first that differs only in case or padding."""
    if name in columns:
        return name
    wanted = name.strip().lower()
    return next((column for column in columns if column.strip().lower() == wanted), None)


def usual_columns(names: Sequence[str], columns: Sequence[str], ending: str = "") -> list[str]:
    """The columns that have one of the usual `names`, and then the pattern `ending`, best first."""
    plain = {column: re.sub(r"[\s_-]", "", column.lower()) for column in columns}
    patterns = (re.sub("[ _]", "", name) + ending for name in names)
    return [column for name in patterns for column in plain if re.fullmatch(name, plain[column])]


def usual_column(names: Sequence[str], columns: Sequence[str]) -> str | None:
    return next(iter(usual_columns(names, columns)), None)


def given_column(given: str, columns: Sequence[str], origin: str) -> str:
    """The column that an option means, by its name or by its number from 1."""
    if found := find_column(given, columns):
        return found
    if given.isdecimal() and 1 <= int(given) <= len(columns):
        return columns[int(given) - 1]
    raise missing_column_error(given, columns, origin)


def find_tag_columns(
    columns: Sequence[str], options: ReadingOptions, origin: str
) -> dict[str, str]:
    """The column for "upos" and for "xpos": the one that the user named, or else the usual one."""
    if options.tag_column:
        return dict.fromkeys(["upos", "xpos"], given_column(options.tag_column, columns, origin))
    names = (*TAG_COLUMNS, *CLASS_COLUMNS)
    if options.expects == "classes":
        names = (*CLASS_COLUMNS, *TAG_COLUMNS)
    upos = next(iter(usual_columns(names, columns, ending="1?")), None)
    found = {"upos": upos, "xpos": usual_column(["xpos"], columns)}
    return {kind: column for kind, column in found.items() if column}


def word_columns(options: ReadingOptions) -> tuple[str, ...]:
    return WORD_COLUMNS + _HEADWORD_COLUMNS * (options.expects == "dictionary")


def find_analysis_columns(columns: Sequence[str], options: ReadingOptions) -> dict[str, str]:
    found = {kind: usual_column(ANALYSIS_COLUMNS[kind], columns) for kind in options.analyses}
    return {kind: column for kind, column in found.items() if column}


def is_header(row: Sequence[str], options: ReadingOptions) -> bool:
    """Whether a row names a column of words or of texts, and another that goes with it."""
    given = [name for name in (options.text_column, options.tag_column) if name]
    n_given = sum(bool(find_column(name, row)) for name in given)
    words = [*word_columns(options), *TEXT_COLUMNS]
    has_words = bool(usual_columns(words, row))
    others = [*TAG_COLUMNS, "xpos", "id", *CLASS_COLUMNS, *COUNT_COLUMNS, *SENTENCE_COLUMNS]
    others += [name for kind in options.analyses for name in ANALYSIS_COLUMNS[kind]]
    n_usual = len({*usual_columns([*words, *others], row, ending="1?")})
    return (has_words or n_given > 0) and n_usual + n_given > 1 and not any(map(str.isdecimal, row))


def missing_column_error(name: str, columns: Sequence[str], origin: str) -> InputError:
    """The error for a column that the file `origin` lacks. It lists the columns that there are."""
    listed = ", ".join(columns[:_MOST_COLUMNS_LISTED])
    if len(columns) > _MOST_COLUMNS_LISTED:
        listed += ", …"
    return InputError(
        f"{origin} has no column {excerpt(name)}, only {listed}{suggestion(name, columns)}"
    )
