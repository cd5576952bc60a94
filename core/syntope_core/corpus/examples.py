"""Choosing sentences that show how words are used."""

import re

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s, offsets_of

BEST_LENGTH = 12  # tokens: enough to show a word's use, and short enough for a spreadsheet's cell
_REACH = 12  # tokens that are shown on either side of the word
_MOST_CANDIDATES = 200  # tokens of one word
_BETWEEN = " | "


def find_examples(
    wanted: pl.Series, forms: pl.Series, words: pl.Series, lengths: Int64s, most: int
) -> dict[str, list[str]]:
    """Up to `most` sentences for each wanted word that some text has.

    `forms` and `words` give each token as it is written and as it is folded. The examples of a word
    have different neighbours where they can, so that they show its different uses.
    """
    starts = offsets_of(lengths)
    tokens = words.is_in(wanted.implode()).arg_true().to_numpy().astype(np.int64)
    sentences = np.searchsorted(starts, tokens, side="right") - 1
    candidates = pl.DataFrame(
        {
            "word": words.gather(tokens),
            "before": words.gather(np.maximum(tokens - 1, 0)),
            "token": tokens,
            "sentence": sentences,
            "misfit": np.abs(lengths[sentences] - BEST_LENGTH),
        }
    )
    chosen = (
        candidates.filter(pl.int_range(pl.len()).over("word") < _MOST_CANDIDATES)
        .unique(["word", "sentence"], keep="first", maintain_order=True)
        .sort("misfit", "token")
        .sort(pl.int_range(pl.len()).over("word", "before"), maintain_order=True)
        .filter(pl.int_range(pl.len()).over("word") < most)
    )
    shown = chosen.with_columns(text=passages_around(chosen["token"].to_numpy(), forms, lengths))
    examples = shown.group_by("word").agg(pl.col("text").unique(maintain_order=True))
    return dict(examples.iter_rows())


def examples_as_cell(examples: list[str]) -> str:
    """With a bar between them. A token that is a bar gets a backslash, as in a Markdown table."""
    return _BETWEEN.join(re.sub(r"(?<![^ ])(?=\\*\|(?![^ ]))", r"\\", it) for it in examples)


def examples_in_cell(cell: str) -> list[str]:
    """The examples as they were before `examples_as_cell`."""
    return [re.sub(r"(?<![^ ])\\(?=\\*\|(?![^ ]))", "", it) for it in cell.split(_BETWEEN) if it]


def passages_around(
    tokens: Int64s, forms: pl.Series, lengths: Int64s, marked: bool = False
) -> pl.Series:
    """The sentence of each of some tokens, with … in the place of what lies far from the token.

    If `marked`, the token is in square brackets.
    """
    starts = offsets_of(lengths)
    sentences = np.searchsorted(starts, tokens, side="right") - 1
    start, end = starts[sentences], starts[sentences + 1]
    first, last = np.maximum(start, tokens - _REACH), np.minimum(end, tokens + _REACH + 1)
    offsets = offsets_of(last - first)
    places = np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], last - first)
    shown = forms.gather(places)
    if marked:
        is_other = pl.Series(places != np.repeat(tokens, last - first))
        shown = shown.zip_with(is_other, "[" + shown + "]")
    passages = pl.Series(pa.LargeListArray.from_arrays(offsets, shown.rechunk().to_arrow()))
    before, after = np.where(first > start, "… ", ""), np.where(last < end, " …", "")
    return pl.Series(before) + passages.list.join(" ") + pl.Series(after)
