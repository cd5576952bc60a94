"""A run's classes as the lists that other clustering programs write. They never quote a word."""

import polars as pl


def as_mkcls(words: pl.DataFrame) -> pl.Series:
    """A line for each (word, class)."""
    return words.select(pl.format("{}\t{}\n", "word", "class")).to_series()


def as_paths(words: pl.DataFrame) -> pl.Series:
    """A line of Brown clustering's output for each (path, word, count)."""
    return words.select(pl.format("{}\t{}\t{}\n", "path", "word", "count")).to_series()
