"""Looking a word up in a run's classes."""

import re
from typing import Any

import polars as pl

from syntope.results import RunResults
from syntope_core.corpus.words import Folding
from syntope_core.errors import NotFound, excerpt


def look_up(run: RunResults, form: str, n_classmates: int) -> dict[str, Any]:
    """A word's row of the `classes` table, with the most frequent other words of its class.

    The form is first folded as the run's corpus was, so that `The` can find `the`. Failing
    that, any apostrophe stands for any other.
    """
    classes = run.scan("classes")
    word = Folding.from_options(run.spec).words(pl.Series([form])).item()
    spellings = [word, *(re.sub("['’ʼ]", apostrophe, word) for apostrophe in "'’ʼ")]
    found = classes.filter(pl.col("word").is_in(spellings)).collect()
    found = found.sort(pl.col("word") != word, maintain_order=True)
    if found.is_empty():
        raise NotFound(f"run {run.id} has no word {excerpt(word)}")
    row = found.row(0, named=True)
    classmates = classes.filter(pl.col("class") == row["class"], pl.col("word") != row["word"])
    return row | {"classmates": classmates.head(n_classmates).collect()["word"].to_list()}
