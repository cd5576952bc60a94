"""A corpus's vocabulary, which is kept in files, and looking up a word's id in it.

Ids go by falling count. The words are stored in *pages* of consecutive ids, each a frame with the
columns "word" and the `TALLIES`. The first page is the *head*: the most frequent words, which are
all that a driver holds. The other pages are the *tail*, which only workers read. `ranking` makes
the pages.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s, Int64s
from syntope_core.corpus import word_hashing
from syntope_core.errors import InputError
from syntope_core.io import buckets, files, sealed

UNKNOWN = "<unk>"  # stands for all the words that are left out of the vocabulary
_INDEX_BYTES_PER_WORD = 20  # beside its text: an offset, an id and two slots


@dataclass(frozen=True)
class Page:
    """The words with some consecutive ids."""

    uri: str
    ids: range

    def read(self) -> pl.DataFrame:
        return pl.DataFrame(buckets.read(self.uri))


@dataclass(frozen=True)
class Layout:
    """The sizes of a vocabulary and of its files."""

    spectrum: Counter[int]  # for each n, the number of words that occur n times
    page_starts: tuple[int, ...]  # each page's first id, and last the number of words
    n_buckets: int  # of the tail's index, by the words' hashes
    text_bytes: int  # of all the words, once each

    @property
    def n_words(self) -> int:
        return self.page_starts[-1]

    @property
    def n_tail_words(self) -> int:
        return self.n_words - self.page_starts[1]

    @property
    def n_tokens(self) -> int:
        return sum(count * n_words for count, n_words in self.spectrum.items())

    @property
    def index_bytes(self) -> int:
        """The size of the tail's index."""
        return self.n_tail_words * (_INDEX_BYTES_PER_WORD + self.text_bytes // self.n_words + 1)

    def n_over(self, count: int) -> int:
        """How many words occur more than `count` times."""
        return sum(n_words for own, n_words in self.spectrum.items() if own > count)

    def counts_of(self, ids: Int32s) -> Int64s:
        counts, n_words = np.array(sorted(self.spectrum.items(), reverse=True)).T
        return np.take(counts, np.searchsorted(np.cumsum(n_words), ids, side="right"))

    def pages(self, folder: str) -> list[Page]:
        return [
            Page(f"{folder}/page-{number}.arrow", range(start, stop))
            for number, (start, stop) in enumerate(pairwise(self.page_starts))
        ]

    def index_uris(self, folder: str) -> list[str]:
        return [f"{folder}/index-{bucket}.arrow" for bucket in range(self.n_buckets)]

    def write(self, folder: str) -> None:
        sealed.write_value(f"{folder}/layout.record", self, Layout)

    @staticmethod
    def read(folder: str) -> "Layout":
        layout: Layout = sealed.read_value(f"{folder}/layout.record", Layout)
        return layout


@dataclass(frozen=True)
class WordTable:
    """Some words with their ids, and a hash table in which to find them."""

    words: pa.LargeStringArray
    ids: Int32s
    slots: Int32s  # see `word_hashing.table_of`

    @classmethod
    def of(cls, words: pa.LargeStringArray, ids: Int32s) -> Self:
        return cls(words, ids, word_hashing.table_of(words))

    def write(self, uri: str) -> None:
        """The file is not compressed, so that a machine's workers can share it."""
        words = pa.record_batch({"word": self.words, "id": self.ids})
        buckets.write(uri, [words, pa.record_batch({"slot": self.slots})])

    @classmethod
    def read(cls, uri: str) -> Self:
        words, slots = buckets.read_each(uri)
        return cls(words["word"], words["id"].to_numpy(), slots["slot"].to_numpy())

    def find(self, wanted: pa.LargeStringArray) -> Int32s:
        """The id of each wanted word, or -1."""
        found = word_hashing.find(wanted, self.words, self.slots)
        is_found = found >= 0
        found[is_found] = self.ids[found[is_found]]
        return found


@dataclass(frozen=True)
class Index:
    """The tables in which a task looks its words up."""

    head: WordTable
    tail: list[WordTable]  # for each bucket of hashes

    @staticmethod
    @lru_cache(maxsize=1)
    def load(folder: str) -> "Index":
        """The index of the vocabulary in a folder. A process keeps it for its next task."""
        layout = Layout.read(folder)
        head = buckets.read(layout.pages(folder)[0].uri)["word"]
        return Index(
            WordTable.of(head, np.arange(len(head), dtype=np.int32)),
            files.side_by_side(WordTable.read, layout.index_uris(folder), folder),
        )

    def __len__(self) -> int:
        return sum(len(table.ids) for table in [self.head, *self.tail])

    def find(self, words: pa.LargeStringArray) -> Int32s:
        """The id of each word, or -1 for one that the vocabulary lacks."""
        ids = self.head.find(words)
        if self.tail:
            others = np.flatnonzero(ids < 0)
            bucket = word_hashing.buckets_of(words.take(others), len(self.tail))
            for table, rows in zip(self.tail, buckets.group(bucket, len(self.tail)), strict=True):
                ids[others[rows]] = table.find(words.take(others[rows]))
        return ids

    def ids(self, words: pa.LargeStringArray) -> Int32s:
        """The id of each word of the corpus. One that was left out gets the id of UNKNOWN."""
        ids = self.find(words)
        lacking = ids < 0
        if lacking.any():
            ids[lacking] = self.find(pa.array([UNKNOWN]))[0]
        if (ids < 0).any():
            raise InputError("a worker folds words unlike the others; give them the same Polars")
        return ids


@lru_cache(maxsize=1)
def symbol_names(folder: str) -> pa.LargeStringArray:
    """Every word by id, and then null for the boundary. A process keeps them for its next task."""

    def pieces() -> Iterator[pa.LargeStringArray]:
        yield from (buckets.read(page.uri)["word"] for page in Layout.read(folder).pages(folder))
        yield pa.nulls(1, pa.large_string())

    return pa.concat_arrays(pieces())
