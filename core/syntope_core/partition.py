"""A partition of words into labelled classes, and the files that hold one."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s
from syntope_core.corpus.shards import Piece
from syntope_core.corpus.sources import Source
from syntope_core.corpus.words import Case, normalise
from syntope_core.errors import InputError, excerpt

UNCLASSED = "(no class)"
_CUT_CHARACTER = re.compile(
    rb"(?<=[^\n]{40})([\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})(?=\t)"
)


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

    @classmethod
    def of_rows(cls, name: str, rows: pl.DataFrame, case: Case) -> Self:
        """From (word, class) rows as a user wrote them. A word's first row decides its class."""
        rows = rows.select(word=normalise(pl.col("word"), case), **{"class": "class"})
        distinct = rows.unique(maintain_order=True)
        torn = distinct.filter(pl.col("word").is_duplicated())["word"].unique(maintain_order=True)
        notes = []
        if len(torn):
            notes.append(
                f"{name}: {len(torn):,} word(s), such as {excerpt(torn[0])}, have several classes"
                f"{' once lower-cased' if case == 'fold' else ''}; each keeps its first"
            )
        return cls(name, distinct.unique("word", keep="first", maintain_order=True), tuple(notes))

    @classmethod
    def of_classes(cls, name: str, classes: pl.DataFrame) -> Self:
        """From a run's `classes` table."""
        return cls(name, classes.select("word", pl.col("class").cast(pl.String)))

    @classmethod
    def of_tags(cls, name: str, tags: pl.DataFrame) -> Self:
        """Each word in its most frequent tag. Ties go to the alphabetically first."""
        best = tags.sort("count", "tag", descending=[True, False]).unique("word", keep="first")
        return cls(name, best.select("word", pl.col("tag").alias("class")))

    @classmethod
    def read(cls, name: str, source: Source, case: Case) -> Self:
        """A `word⇥class` file, or Brown's `bits⇥word⇥count` paths."""
        content = b"".join(source.chunks())
        # ClusterCat cuts a long word short, even inside a character. That word then matches none.
        content = _CUT_CHARACTER.sub("…".encode(), content)
        piece = Piece(source, "text", 0, len(content), content)
        rows = (
            pl.DataFrame({"line": piece.read().decode().split("\n")})
            .with_row_index("number")
            .filter(pl.col("line").str.strip_chars() != "")
            .with_columns(
                fields=pl.col("line")
                .str.strip_chars_end()
                .str.split("\t")
                .list.eval(pl.element().str.strip_chars())
            )
        )
        if rows.is_empty():
            raise InputError(f"{source.uri}: the file is empty")
        is_path = rows["line"].str.contains(r"^[01]*\t[^\t]+\t[0-9]+\s*$")
        is_pair = rows["line"].str.contains(r"^[^\t]*\S[^\t]*\t[^\t]*\S\s*$")
        fits, word, label = (is_path, 1, 0) if is_path[0] else (is_pair, 0, 1)
        if not fits.all():
            number, line, _ = rows.filter(~fits).row(0)
            expected = "bits⇥word⇥count" if is_path[0] else "word⇥class"
            raise piece.error(number, f"expected {expected}, but found {excerpt(line)}")
        fields = rows["fields"].list
        pairs = pl.DataFrame({"word": fields.get(word), "class": fields.get(label)})
        return cls.of_rows(name, pairs, case)

    def over(self, words: pl.Series) -> Assignment:
        joined = words.to_frame("word").join(
            self.classes, on="word", how="left", maintain_order="left"
        )["class"]
        labels = joined.drop_nulls().unique().sort().to_list()
        if not labels:
            raise InputError(f"the partition {self.name} has none of the corpus's words")
        classes = joined.rank("dense").fill_null(len(labels) + 1).to_numpy().astype(np.int32) - 1
        return Assignment(classes, labels)
