"""What the class browser holds: every class, and a bounded number of words to search."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from syntope.store import Run

MOST_WORDS = 20_000  # about 600 kB of a page
_LISTED = 12  # words in a class's row, which are searched however rare they are


@dataclass(frozen=True)
class Browser:
    classes: list[dict[str, Any]]
    words: list[tuple[str, int, int, int | None]]  # word, class, count, runner-up
    types: int


def of(run: Run) -> Browser:
    table = run.scan("classes").select("word", "class", "count", "runner_up").collect()
    classes = table.group_by("class").agg(
        tokens=pl.sum("count"), types=pl.len(), words=pl.col("word").head(_LISTED)
    )
    tags = _main_tags(run) if "confusion" in run.tables else {}
    rows = [row | {"tag": tags.get(str(row["class"]))} for row in classes.sort("class").to_dicts()]
    rank = pl.int_range(pl.len())  # the table is in order of frequency
    words = table.filter((rank < MOST_WORDS) | (rank.over("class") < _LISTED))
    return Browser(rows, words.rows(), len(table))


def _main_tags(run: Run) -> dict[str, tuple[str, float]]:
    count = pl.col("count")
    tags = (
        run.table("confusion")
        .group_by("class")
        .agg(pl.col("tag").get(count.arg_max()), count.max() / count.sum())
    )
    return {name: (tag, share) for name, tag, share in tags.iter_rows()}
