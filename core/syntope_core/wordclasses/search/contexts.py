"""Windows grouped by word, so that one worker sees everything that a word's move would change."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Int32s, Int64s, frozen, offsets_of
from syntope_core.wordclasses.windows import as_lists, as_rows


@dataclass(frozen=True)
class Contexts:
    """The windows around some words. Those of `words[i]` are `rows[starts[i]:ends[i]]`.

    A row is N symbols and a count. Symbol V is the boundary and V + 1 is padding. A count too
    large for 32 bits is spread over several rows.
    """

    words: Int64s
    starts: Int64s
    ends: Int64s
    rows: Any  # (rows, N + 1) of int32: a NumPy array, or a tensor on a device

    def __post_init__(self) -> None:
        for name in ("words", "starts", "ends"):
            object.__setattr__(self, name, frozen(getattr(self, name), np.int64))

    @classmethod
    def from_offsets(cls, words: Int64s, offsets: Int64s, rows: Int32s) -> Self:
        """For words whose rows lie end to end."""
        return cls(words, offsets[:-1], offsets[1:], rows)

    @classmethod
    def from_lists(cls, words: Int64s, lists: pa.LargeListArray) -> Self:
        """From an Arrow column with a list of rows for each word."""
        return cls.from_offsets(words, lists.offsets.to_numpy(), as_rows(lists.values))

    def to_lists(self) -> pa.LargeListArray:
        """The inverse of `from_lists`. The words' rows must lie end to end."""
        return pa.LargeListArray.from_arrays(np.append(0, self.ends), as_lists(self.rows))

    @property
    def window(self) -> int:
        """N, the number of symbols in a window."""
        return int(self.rows.shape[1]) - 1

    @property
    def rows_per_word(self) -> Int64s:
        return self.ends - self.starts

    @property
    def n_rows(self) -> int:
        return int(self.rows_per_word.sum())

    def __getitem__(self, selection: Any) -> Self:
        """The contexts of the words that a NumPy index selects. No row is read or copied."""
        return type(self)(
            self.words[selection], self.starts[selection], self.ends[selection], self.rows
        )


@dataclass(frozen=True)
class ContextShard:
    """Some words' windows of two, and the same words' windows of the search's own size."""

    pairs: Contexts
    windows: Contexts

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        words = batch["word"].to_numpy()
        return cls(
            Contexts.from_lists(words, batch["pairs"]), Contexts.from_lists(words, batch["windows"])
        )

    def to_arrow(self) -> pa.RecordBatch:
        return pa.record_batch(
            {"word": self.words, "pairs": self.pairs.to_lists(), "windows": self.windows.to_lists()}
        )

    @property
    def words(self) -> Int64s:
        return self.pairs.words

    def contexts(self, window: int) -> Contexts:
        """The windows of this size, which is 2 or the search's own."""
        return self.pairs if window == 2 else self.windows

    def batches(self, n_classes: int, window: int, cells_at_once: int) -> list[Self]:
        """The shard in runs of words with about so many cells: rows of context, and scores.

        A word is never split, so a run with a frequent word can have more.
        """
        cells_of_word = self.contexts(window).rows_per_word + n_classes
        batch_of_word = offsets_of(cells_of_word)[:-1] // cells_at_once
        cuts = [*np.flatnonzero(np.diff(batch_of_word, prepend=-1)), len(batch_of_word)]
        return [self[start:end] for start, end in pairwise(cuts)]

    def __getitem__(self, selection: Any) -> Self:
        """The shard of the words that a NumPy index selects."""
        return type(self)(self.pairs[selection], self.windows[selection])
