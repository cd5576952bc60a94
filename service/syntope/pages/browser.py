"""The class browser of a run's page: every class, and a bounded number of words to search."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from syntope.figures.wordclasses.class_words import ROWS_SEARCHED, class_rows
from syntope.results import RunResults

MOST_WORDS = 20_000  # about 600 kB of a page
_WORDS_IN_A_ROW = 12  # these can be searched for too, however rare they are


@dataclass(frozen=True)
class Browser:
    """What the template browser.html is filled with."""

    classes: list[dict[str, Any]]  # class, tokens, types, words, tag, endings, examples
    words: list[tuple[str, int, int, int | None]]  # word, class, count, runner-up
    types: int  # how many words the run has, of which `words` may hold only some


def build_browser(run: RunResults) -> Browser:
    """Gather every class, the most frequent words, and the words that each class's row lists."""
    table = run.scan("classes").select("word", "class", "count", "runner_up")
    classes = class_rows(run, _WORDS_IN_A_ROW)
    tags = _commonest_tags(run) if "confusion" in run.tables else {}
    rows = [row | {"tag": tags.get(str(row["class"]))} for row in classes.to_dicts()]
    if "class_descriptions" in run.tables:
        described = run.table("class_descriptions").sort("class").select("endings", "examples")
        rows = [row | more for row, more in zip(rows, described.to_dicts(), strict=True)]
    rank = pl.int_range(pl.len())  # the table is in order of frequency
    is_shown = (rank < MOST_WORDS) | (rank.over("class") < _WORDS_IN_A_ROW)
    words = table.head(ROWS_SEARCHED).collect().filter(is_shown)
    return Browser(rows, words.rows(), table.select(pl.len()).collect().item())


def _commonest_tags(run: RunResults) -> dict[str, tuple[str, float]]:
    """Each class's commonest gold tag, with the share of the class's tokens that have it."""
    count = pl.col("count")
    tags = (
        run.table("confusion")
        .group_by("class")
        .agg(pl.col("tag").get(count.arg_max()), count.max() / count.sum())
    )
    return {name: (tag, share) for name, tag, share in tags.iter_rows()}
