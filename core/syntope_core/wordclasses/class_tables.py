"""The rows of the tables `classes` and `moves`, for some words of a vocabulary."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Bools, Int32s, Int64s


def with_capitals(words: pl.DataFrame) -> pl.DataFrame:
    """The tallies of capitals as the table `classes` has them: a share of the inside tokens."""
    share = (pl.col("capitalised") / pl.col("inside")).fill_nan(None)
    return words.with_columns(capitalised=share).drop("inside")


def classes_table(
    words: pl.DataFrame, found: pa.RecordBatch, number_of_class: Int32s
) -> pl.DataFrame:
    """From a search's (class, runner_up, margin). A class gets the number that the user sees."""
    return with_capitals(words).with_columns(
        pl.Series("class", number_of_class[found["class"].to_numpy()]),
        runner_up=number_of_class[found["runner_up"].to_numpy()],
        margin=found["margin"].to_numpy(),
    )


@dataclass(frozen=True)
class Succession:
    """How the classes that a search found follow from those of its start."""

    labels: list[str]  # of the start
    continued: Int64s  # for each class that was found, the class of the start that it continues

    def moves_table(
        self, classes: pl.DataFrame, before: Int32s, after: Int32s, is_pinned: Bools
    ) -> pl.DataFrame:
        """The rows of `classes` whose words left the class that the start gave them."""
        moved = np.flatnonzero((before < len(self.labels)) & (self.continued[after] != before))
        return classes[moved].select(
            "word",
            "count",
            "class",
            previous=pl.Series(self.labels).gather(before[moved]),
            pinned=pl.Series(is_pinned[moved]),
        )
