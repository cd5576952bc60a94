"""Telling the kinds of label files apart, where their format leaves a doubt."""

import re
from itertools import groupby

import polars as pl

from syntope_core.corpus.sniffing.record_fields import WORD_COLUMNS
from syntope_core.tagging.tagsets import UNIVERSAL_TAGS

TAG_COLUMNS = ("tag", "tags", "upos", "pos", "xpos", "label", "class")
TOKEN_WITH_TAG = r"^(.+)/([A-Z][A-Z0-9$+_-]*)$"  # in text where only some tokens have a tag
_HEADER_WITHIN_LINES = 12  # a title may stand above it
_SHORT_SENTENCE = 15  # tokens


def find_header(lines: list[str]) -> int | None:
    """The index of the line that names a column of words and one of tags, if there is one."""
    for index, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        names = {name.strip() for name in re.split(r'[\t;,|"]+', line.lower())}
        if names & {*WORD_COLUMNS} and names & {*TAG_COLUMNS}:
            return index
    return None


def has_tokens_with_tags(text: str) -> bool:
    return bool(re.search(TOKEN_WITH_TAG, "\n".join(text.split()), re.MULTILINE))


def number_blocks(lines: list[str]) -> list[int]:
    """For each line that is not blank, the number of its stretch between blank lines."""
    stretches = groupby(lines, lambda line: bool(line.strip()))
    return [n for n, (is_filled, rows) in enumerate(stretches) if is_filled for _ in rows]


def blocks_are_sentences(rows: pl.DataFrame) -> bool:
    """Whether (sentence, word, tag) is running text, and not a list that is divided into groups.

    A list may be grouped by tag, by letter or by the round of questions. It has each word once,
    where sentences repeat their stops and their commonest words.
    """
    blocks = rows.group_by("sentence").agg(
        pl.len(), tags=pl.n_unique("tag"), initials=pl.col("word").str.head(1).n_unique()
    )
    n_mixed = len(blocks.filter(pl.col("tags") > 1, pl.col("initials") > 1))
    if len(blocks) < 2 or 2 * n_mixed <= len(blocks) or _has_several_tags_in_a_cell(rows["tag"]):
        return False
    n_repeats = len(rows) - rows.n_unique(["word", "tag"])
    return 2 * n_repeats >= len(blocks) or bool((blocks["len"] <= _SHORT_SENTENCE).all())


def _has_several_tags_in_a_cell(tags: pl.Series) -> bool:
    cells = set(tags.drop_nulls())
    known = cells | UNIVERSAL_TAGS
    parts_of_cells = (re.split(r"[,;]?\s+|[,;]", cell) for cell in cells)
    return any(len(parts) > 1 and known.issuperset(parts) for parts in parts_of_cells)


def column_numbers_sentences(values: pl.Series) -> bool:
    """Whether a column called `sentence` groups tokens, and does not give each word an example."""
    filled = values.drop_nulls()
    are_ids = not filled.is_empty() and not filled.str.contains(" .* ").any()
    return are_ids and len(values) >= 2 * len(values.forward_fill().rle())
