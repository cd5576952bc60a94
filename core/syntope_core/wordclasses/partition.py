"""A partition of words into labelled classes.

A `Partition` holds words and labels as text. Laid over a corpus's vocabulary it becomes an
`Assignment`, which holds a class number for each word id.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError, excerpt
from syntope_core.io import parquet
from syntope_core.wordclasses.stored_classes import NO_TAIL, PagedClasses

UNCLASSED = "(no class)"  # the label of the extra class, for the words that a partition lacks


@dataclass(frozen=True)
class Assignment:
    """A partition laid over a vocabulary: its first V words, and any others as the `tail`."""

    class_of_word: Int32s  # (V,) indices into `labels`; len(labels) for a word without a class
    labels: list[str]  # of the classes that hold a word of the vocabulary
    tail: PagedClasses = NO_TAIL
    n_unclassed_in_tail: int = 0

    @property
    def n_unclassed(self) -> int:
        """How many words of the vocabulary the partition lacks."""
        n_in_head = int(np.count_nonzero(self.class_of_word == len(self.labels)))
        return n_in_head + self.n_unclassed_in_tail

    def with_boundary(self) -> tuple[Int32s, list[str | None]]:
        """The class of every symbol, and the label of every class.

        The symbols are the V words and then the sentence boundary. After the partition's own
        classes come that of the words it lacks, and the boundary's, whose label is None.
        """
        boundary = np.int32(len(self.labels) + 1)
        return np.append(self.class_of_word, boundary), [*self.labels, UNCLASSED, None]


@dataclass(frozen=True)
class Partition:
    """Words with the labels of their classes, from a run, a file or gold tags."""

    name: str
    table: pl.DataFrame  # (word, class), both text, with each word once
    notes: tuple[str, ...] = ()  # lines for the log, on how a file was read
    # For a run's classes: (word, count, capitalised, inside) in the corpus that they came from.
    usage: pl.DataFrame | None = None
    # The files of a run's rarer words, if `table` has only the first part of its classes.
    further_parts: tuple[str, ...] = ()

    @cached_property
    def labels(self) -> list[str]:
        """The classes' labels, sorted."""
        further = (parquet.read(uri, ["class"])["class"].unique() for uri in self.further_parts)
        labels = [self.table["class"], *(pl.Series(some).cast(pl.String) for some in further)]
        return pl.concat(labels).drop_nulls().unique().sort().to_list()

    @classmethod
    def from_rows(cls, name: str, rows: pl.DataFrame, folding: Folding) -> Self:
        """The partition in (word, class) rows as a user wrote them.

        A word can have rows with different classes, above all once its case is folded. If one of
        its rows is repeated, the rows were taken from running text, and the word gets its commonest
        class. Otherwise, and in a tie, it gets the class of its first row that was already written
        in the folded form, or else that of its first row.
        """
        distinct = rows.group_by("word", "class", maintain_order=True).agg(times=pl.len())
        distinct = distinct.rename({"word": "form"})
        distinct = distinct.with_columns(word=folding.words(distinct["form"]))

        has_repeated_row = pl.col("times").max().over("word") > 1
        times_in_class = pl.col("times").sum().over("word", "class")
        votes = pl.when(has_repeated_row).then(times_in_class).otherwise(0)
        is_folded_form = pl.col("word") == pl.col("form")
        ranked = distinct.with_columns(votes=votes).sort(
            "votes", is_folded_form, descending=True, maintain_order=True
        )
        classes = ranked.unique("word", keep="first", maintain_order=True).select("word", "class")
        return cls(name, classes, _notes_on_several_classes(name, ranked))

    @classmethod
    def from_classes_table(cls, name: str, classes: pl.DataFrame) -> Self:
        """The partition in a run's `classes` table."""
        usage = None
        if "capitalised" in classes.columns:
            # The table has a share of the tokens inside a sentence, so their number is given as 1.
            inside = pl.col("capitalised").is_not_null().cast(pl.Int64)
            usage = classes.select("word", "count", "capitalised", inside=inside)
        return cls(name, classes.select("word", pl.col("class").cast(pl.String)), usage=usage)

    @classmethod
    def from_tags(cls, name: str, tags: pl.DataFrame) -> Self:
        """Give each word its most frequent tag in (word, tag, count), or the first of equals."""
        best = tags.sort("count", "tag", descending=[True, False]).unique("word", keep="first")
        return cls(name, best.select("word", pl.col("tag").alias("class")))

    @cached_property
    def class_of_unlisted(self) -> str | None:
        """The class of UNKNOWN, if it has one. That word stands for all that are not listed."""
        tables = chain([self.table], map(read_part, self.further_parts))
        return next(
            (label for rows in tables for label in rows.filter(word=UNKNOWN)["class"]), None
        )

    def classes_of(self, words: pl.Series) -> pl.Series:
        """The label of each word's class, or null."""
        return self._listed_classes(words).fill_null(pl.lit(self.class_of_unlisted, pl.String))

    def over(self, words: pl.Series) -> Assignment:
        """Lay the partition over a vocabulary, numbering the classes in the order of the labels."""
        label_of_word = self.classes_of(words)
        labels = label_of_word.drop_nulls().unique().sort().to_list()
        if not labels:
            raise InputError(f"the partition {self.name} has none of the corpus's words")
        ranks_from_one = label_of_word.rank("dense").fill_null(len(labels) + 1)
        return Assignment(ranks_from_one.to_numpy().astype(np.int32) - 1, labels)

    def indices_of(self, words: pl.Series) -> Int32s:
        """Each word's class as an index into `labels`, or their number if it is not listed."""
        n_labels = len(self.labels)
        indices = self._listed_classes(words).replace_strict(
            self.labels, range(n_labels), default=n_labels, return_dtype=pl.Int32
        )
        return indices.to_numpy()

    def _listed_classes(self, words: pl.Series) -> pl.Series:
        frame = words.to_frame("word")
        return frame.join(self.table, on="word", how="left", maintain_order="left")["class"]


def read_part(uri: str) -> pl.DataFrame:
    """The (word, class) in one file of a run's `classes` table, as a `Partition` has them."""
    return pl.DataFrame(parquet.read(uri, ["word", "class"])).cast(pl.String)


def _notes_on_several_classes(name: str, rows: pl.DataFrame) -> tuple[str, ...]:
    """From each distinct (word, class) of a file, with the class that is taken first."""
    ambiguous = rows.filter(pl.col("class").n_unique().over("word") > 1)
    if ambiguous.is_empty():
        return ()
    word, taken = ambiguous.select("word", "class").row(0)
    n_words = ambiguous["word"].n_unique()
    return (f"{name}: {n_words:,} word(s) have several classes; {excerpt(word)} takes {taken}",)
