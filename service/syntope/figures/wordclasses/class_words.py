"""The words that label a class in a figure, and the order of classes by size."""

from typing import Any

import polars as pl

from syntope.results import RunResults

_WORDS_OF_A_CLASS = 12  # more than a label has room for


def frequent_words(run: RunResults) -> dict[int, list[str]]:
    """The most frequent words of each class."""
    words = run.words_by_class().group_by("class").agg(pl.col("word").head(_WORDS_OF_A_CLASS))
    return dict(words.collect().iter_rows())


def by_total_count(counts: pl.DataFrame, column: str) -> list[Any]:
    """The distinct values of a column, the one with the largest sum of `count` first."""
    totals = counts.group_by(column).agg(pl.sum("count"))
    return totals.sort("count", column, descending=[True, False])[column].to_list()
