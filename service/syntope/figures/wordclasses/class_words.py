"""The words that label a class in a figure, and the order of classes by size."""

from typing import Any

import polars as pl

from syntope.figures.labels import phrase
from syntope.results import RunResults

_WORDS_OF_A_CLASS = 12  # more than a label has room for
_NAME = 150  # pixels for the words in a class's name
ROWS_SEARCHED = 1_000_000  # among which a class's words are sought, out of perhaps many millions


def class_rows(run: RunResults, n_words: int) -> pl.DataFrame:
    """Each class, in order, with its numbers of tokens and types, and its most frequent words."""
    rows = run.words_by_class()
    sizes = rows.group_by("class").agg(tokens=pl.sum("count"), types=pl.len())
    words = rows.head(ROWS_SEARCHED).group_by("class").agg(words=pl.col("word").head(n_words))
    table = sizes.collect(engine="streaming").join(words.collect(), on="class", how="left")
    return table.with_columns(pl.col("words").fill_null([])).sort("class")


def frequent_words(run: RunResults) -> dict[int, list[str]]:
    """The most frequent words of each class."""
    return dict(class_rows(run, _WORDS_OF_A_CLASS).select("class", "words").iter_rows())


def class_name(number: int | str, words: list[str]) -> str:
    """Such as "3 · the a his". The number comes first, since a label may lose its end."""
    return f"{number} · {phrase(words, _NAME)}" if words else str(number)


def by_total_count(counts: pl.DataFrame, column: str) -> list[Any]:
    """The distinct values of a column, the one with the largest sum of `count` first."""
    totals = counts.group_by(column).agg(pl.sum("count"))
    return totals.sort("count", column, descending=[True, False])[column].to_list()
