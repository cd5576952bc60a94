"""Rows of a word and its tags, which are either a list of words or the tokens of sentences.

Only a person can always tell which, so an option may declare it. Without one, a list that has the
marks of running text is read as a list, and doubted.
"""

import re
from collections.abc import Iterable
from itertools import groupby

import polars as pl

from syntope_core.errors import InputError, excerpt
from syntope_core.tagging.label_reading.label_file import WORD_ROWS, LabelFile, LabelForm
from syntope_core.tagging.tagsets import NO_TAG, UNIVERSAL_TAGS

_SHORT_SENTENCE = 15  # tokens
_REPEATS_IN_TEXT = 0.05  # a list has each word once, and even a short text repeats more than this


def number_blocks(are_filled: Iterable[bool]) -> list[int]:
    """For each filled line, the number of its stretch between blank lines."""
    stretches = enumerate(groupby(are_filled))
    return [number for number, (is_filled, lines) in stretches if is_filled for _ in lines]


def as_label_file(name: str, rows: pl.DataFrame, form: LabelForm) -> LabelFile:
    """From (sentence, word, cells, fixed), where `sentence` numbers the blocks of rows."""
    filled_cells = pl.col("cells").list.filter(~pl.element().is_in(NO_TAG))
    rows = rows.with_columns(cells=filled_cells)
    rows = rows.with_columns(tag=pl.col("cells").list.join(", ").replace("", None))
    if form == "sentences" or (form == "auto" and _blocks_are_sentences(rows)):
        _check_tokens(name, rows)
        return LabelFile(name, tokens=rows.select("sentence", form="word", upos="tag", xpos="tag"))
    warnings = []
    if form == "auto" and _may_be_text(rows):
        warnings.append(
            f"{name} was read as a list of words, but looks like running text; give it with "
            "--sentence-labels if it is, or else with --word-labels"
        )
    return LabelFile(name, words=rows.select(WORD_ROWS.names()), warnings=tuple(warnings))


def _check_tokens(name: str, rows: pl.DataFrame) -> None:
    if rows["fixed"].any():
        raise InputError(f"{name} holds sentences, and only the words of a list can be fixed")
    ambiguous = rows.filter(pl.col("cells").list.len() > 1)
    if len(ambiguous):
        raise InputError(
            f"{name}: a token of a sentence takes one tag, but {excerpt(ambiguous['word'][0])} has "
            f"{excerpt(ambiguous['tag'][0])}; if only one column holds tags, add --tag-column"
        )


def _blocks_are_sentences(rows: pl.DataFrame) -> bool:
    """Whether the rows are running text, and not a list that is divided into groups.

    A list may be grouped by tag, by letter or by the round of questions. It has each word once,
    where sentences repeat their stops and their commonest words.
    """
    blocks = rows.group_by("sentence").agg(
        pl.len(),
        tags=pl.n_unique("tag"),
        is_tagged=pl.count("tag") > 0,
        initials=pl.col("word").str.head(1).n_unique(),
    )
    n_mixed = len(blocks.filter(pl.col("tags") > 1, pl.col("initials") > 1))
    if len(blocks) < 2 or 2 * n_mixed <= blocks["is_tagged"].sum():
        return False
    if rows["fixed"].any() or _has_several_tags_in_a_row(rows["tag"]):
        return False
    return 2 * _n_repeats(rows) >= len(blocks) or bool((blocks["len"] <= _SHORT_SENTENCE).all())


def _has_several_tags_in_a_row(tags: pl.Series) -> bool:
    cells = set(tags.drop_nulls())
    known = cells | UNIVERSAL_TAGS
    parts_of_cells = (re.split(r"[,;]?\s+|[,;]", cell) for cell in cells)
    return any(len(parts) > 1 and known.issuperset(parts) for parts in parts_of_cells)


def _may_be_text(rows: pl.DataFrame) -> bool:
    """Whether rows repeat, or have gaps in their tags and end as sentences do."""
    if _n_repeats(rows) > max(1, _REPEATS_IN_TEXT * len(rows)):
        return True
    last_words = rows.group_by("sentence").agg(pl.last("word"))["word"]
    n_stops = last_words.str.contains(r"^\p{Sentence_Terminal}+$").sum()
    return rows["tag"].has_nulls() and 2 * n_stops > len(last_words)


def _n_repeats(rows: pl.DataFrame) -> int:
    return len(rows) - len(rows.unique(["word", "tag"]))
