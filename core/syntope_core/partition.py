"""A partition of words into labelled classes, and the files that hold one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s
from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError, excerpt

UNCLASSED = "(no class)"


@dataclass(frozen=True)
class Assignment:
    """A partition laid over a vocabulary of V words."""

    classes: Int32s  # (V,) indices into `labels`; len(labels) for a word that it lacks
    labels: list[str]  # of the classes that hold a word of the vocabulary

    @property
    def unclassed(self) -> int:
        return int(np.count_nonzero(self.classes == len(self.labels)))

    def with_boundary(self) -> tuple[Int32s, list[str | None]]:
        """The class of every symbol and the label of every class. The boundary's is None."""
        boundary = np.int32(len(self.labels) + 1)
        return np.append(self.classes, boundary), [*self.labels, UNCLASSED, None]


@dataclass(frozen=True)
class Partition:
    name: str
    classes: pl.DataFrame  # (word, class), both text, each word once
    notes: tuple[str, ...] = ()
    usage: pl.DataFrame | None = None  # the words' tallies in the corpus that they came from

    @classmethod
    def of_rows(cls, name: str, rows: pl.DataFrame, folding: Folding) -> Self:
        """From (word, class) rows as a user wrote them. Of a word's rows, the first that is
        spelt as the word itself decides its class, or else the first.
        """
        words = folding.words(rows["word"])
        rows = rows.with_columns(words).sort(words != rows["word"], maintain_order=True)
        distinct = rows.unique(maintain_order=True)
        torn = distinct.filter(pl.col("word").is_duplicated())["word"].unique(maintain_order=True)
        notes = []
        if len(torn):
            notes.append(
                f"{name}: {len(torn):,} word(s), such as {excerpt(torn[0])}, have several classes"
                f"{' once lower-cased' if folding.case == 'fold' else ''}; each keeps that of its "
                "first row in that form"
            )
        return cls(name, distinct.unique("word", keep="first", maintain_order=True), tuple(notes))

    @classmethod
    def of_classes(cls, name: str, classes: pl.DataFrame) -> Self:
        """From a run's `classes` table."""
        usage = None
        if "capitalised" in classes.columns:
            inside = pl.col("capitalised").is_not_null().cast(pl.Int64)
            usage = classes.select("word", "count", "capitalised", inside=inside)
        return cls(name, classes.select("word", pl.col("class").cast(pl.String)), usage=usage)

    @classmethod
    def of_tags(cls, name: str, tags: pl.DataFrame) -> Self:
        """Each word in its most frequent tag. Ties go to the alphabetically first."""
        best = tags.sort("count", "tag", descending=[True, False]).unique("word", keep="first")
        return cls(name, best.select("word", pl.col("tag").alias("class")))

    def over(self, words: pl.Series) -> Assignment:
        joined = words.to_frame("word").join(
            self.classes, on="word", how="left", maintain_order="left"
        )["class"]
        labels = joined.drop_nulls().unique().sort().to_list()
        if not labels:
            raise InputError(f"the partition {self.name} has none of the corpus's words")
        classes = joined.rank("dense").fill_null(len(labels) + 1).to_numpy().astype(np.int32) - 1
        return Assignment(classes, labels)
