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

    class_of_word: Int32s  # (V,) indices into `labels`; len(labels) for a word that it lacks
    labels: list[str]  # of the classes that hold a word of the vocabulary

    @property
    def unclassed(self) -> int:
        return int(np.count_nonzero(self.class_of_word == len(self.labels)))

    def with_boundary(self) -> tuple[Int32s, list[str | None]]:
        """The class of every symbol and the label of every class. The boundary's is None."""
        boundary = np.int32(len(self.labels) + 1)
        return np.append(self.class_of_word, boundary), [*self.labels, UNCLASSED, None]


@dataclass(frozen=True)
class Partition:
    """Words with the labels of their classes, from a run, a file or gold tags."""

    name: str
    table: pl.DataFrame  # (word, class), both text, each word once
    notes: tuple[str, ...] = ()
    usage: pl.DataFrame | None = None  # the words' tallies in the corpus that they came from

    @property
    def labels(self) -> list[str]:
        return self.table["class"].drop_nulls().unique().sort().to_list()

    @classmethod
    def from_rows(cls, name: str, rows: pl.DataFrame, folding: Folding) -> Self:
        """From (word, class) rows as a user wrote them.

        A word that has the same row twice was taken from running text, and gets its commonest
        class. Otherwise, and in a tie, its first row that is spelt as the word itself decides, or
        else its first row.
        """
        tallied = rows.group_by("word", "class", maintain_order=True).agg(times=pl.len())
        tallied = tallied.rename({"word": "form"})
        tallied = tallied.with_columns(word=folding.words(tallied["form"]))
        is_counted = pl.col("times").max().over("word") > 1
        votes = pl.when(is_counted).then(pl.col("times").sum().over("word", "class")).otherwise(0)
        ranked = tallied.with_columns(votes=votes).sort(
            "votes", pl.col("word") == pl.col("form"), descending=True, maintain_order=True
        )
        classes = ranked.unique("word", keep="first", maintain_order=True).select("word", "class")
        return cls(name, classes, _notes_on_several_classes(name, ranked))

    @classmethod
    def from_classes_table(cls, name: str, classes: pl.DataFrame) -> Self:
        """From a run's `classes` table."""
        usage = None
        if "capitalised" in classes.columns:
            inside = pl.col("capitalised").is_not_null().cast(pl.Int64)
            usage = classes.select("word", "count", "capitalised", inside=inside)
        return cls(name, classes.select("word", pl.col("class").cast(pl.String)), usage=usage)

    @classmethod
    def from_tags(cls, name: str, tags: pl.DataFrame) -> Self:
        """Each word in its most frequent tag. Ties go to the alphabetically first."""
        best = tags.sort("count", "tag", descending=[True, False]).unique("word", keep="first")
        return cls(name, best.select("word", pl.col("tag").alias("class")))

    def over(self, words: pl.Series) -> Assignment:
        joined = words.to_frame("word").join(
            self.table, on="word", how="left", maintain_order="left"
        )["class"]
        labels = joined.drop_nulls().unique().sort().to_list()
        if not labels:
            raise InputError(f"the partition {self.name} has none of the corpus's words")
        classes = joined.rank("dense").fill_null(len(labels) + 1).to_numpy().astype(np.int32) - 1
        return Assignment(classes, labels)


def _notes_on_several_classes(name: str, rows: pl.DataFrame) -> tuple[str, ...]:
    """From each distinct (form, class) of a file, with its word and that class's votes."""
    torn = rows.filter(pl.col("class").n_unique().over("word") > 1)
    is_counted = pl.col("votes") > 0
    has_one_form = pl.col("form").n_unique().over("word") == 1
    differs_in_case = pl.col("form").str.to_lowercase().n_unique().over("word") == 1
    outcomes = {
        "; each takes its commonest": is_counted,
        "; each keeps that of its first row": has_one_form,
        " once lower-cased; each keeps that of its first row in that form": differs_in_case,
        " once folded; each keeps that of its first row in that form": pl.lit(True),
    }
    notes = []
    for outcome, applies in outcomes.items():
        words = torn.filter(applies)["word"].unique(maintain_order=True)
        torn = torn.filter(~pl.col("word").is_in(words.implode()))
        if len(words):
            notes.append(
                f"{name}: {len(words):,} word(s), such as {excerpt(words[0])}, have several "
                f"classes{outcome}"
            )
    return tuple(notes)
