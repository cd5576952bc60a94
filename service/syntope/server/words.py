"""Looking a word up in a run's classes."""

from typing import Any

import polars as pl

from syntope.store import Run
from syntope_core.corpus.words import Folding
from syntope_core.errors import NotFound, excerpt


def look_up(run: Run, form: str, classmates: int) -> dict[str, Any]:
    classes = run.scan("classes")
    word = Folding.from_options(run.spec).words(pl.Series([form])).item()
    for row in classes.filter(word=word).collect().to_dicts():
        others = classes.filter(pl.col("class") == row["class"], pl.col("word") != word)
        return row | {"classmates": others.head(classmates).collect()["word"].to_list()}
    raise NotFound(f"run {run.id} has no word {excerpt(word)}")
