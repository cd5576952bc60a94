"""Windows grouped by word, so that one actor sees everything that a word's move would change."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Int32s, Int64s, frozen
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.search.hash_table import Scratch, add, drain, mask_for
from syntope_core.wordclasses.search.keys import Alphabet, Tallies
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
    rows: Any  # int32, as an array or on a device

    def __post_init__(self) -> None:
        for name in ("words", "starts", "ends"):
            object.__setattr__(self, name, frozen(getattr(self, name), np.int64))

    @classmethod
    def consecutive(cls, words: Int64s, offsets: Int64s, rows: Int32s) -> Self:
        return cls(words, offsets[:-1], offsets[1:], rows)

    @property
    def window(self) -> int:
        return int(self.rows.shape[1]) - 1

    @property
    def size(self) -> int:
        return int((self.ends - self.starts).sum())

    def __getitem__(self, some: Any) -> Self:
        """Those of some of its words. The rows of the others are never read."""
        return type(self)(self.words[some], self.starts[some], self.ends[some], self.rows)

    def frames(self, classes: Int32s, alphabet: Alphabet, scratch: Scratch) -> Tallies:
        """For each word, the category patterns around it, with holes where it stands."""
        most = self.window * (alphabet.size + 1) ** (self.window - 1)
        sizes = np.minimum(self.ends - self.starts, most)
        room = scratch.room(int(sizes.max(initial=0)), int(sizes.sum()))
        spans = self.words, self.starts, self.ends, self.rows
        return Tallies.of(*_frames(*spans, classes, alphabet.bits, most, *room))

    def changes(
        self, before: Int32s | None, after: Int32s, alphabet: Alphabet, scratch: Scratch
    ) -> Tallies:
        """What a change of classes does to the patterns of windows whose first mover is here.

        Words that move together share windows. Over all movers, this takes each window just once.
        Without `before`, every word is new, and the result is a count.
        """
        most = min(self.size * (1 if before is None else 2), alphabet.size**self.window)
        old = np.empty(0, np.int32) if before is None else before
        spans = self.words, self.starts, self.ends, self.rows
        return Tallies.of(
            *_changes(*spans, old, after, alphabet.bits, *scratch.room(most, most), most)
        )


@dataclass(frozen=True)
class Shard:
    """Some words' windows of two, and their windows of the search's own size."""

    pairs: Contexts
    windows: Contexts

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        words, columns = batch["word"].to_numpy(), (batch["pairs"], batch["windows"])
        return cls(
            *(Contexts.consecutive(words, c.offsets.to_numpy(), as_rows(c.values)) for c in columns)
        )

    def to_arrow(self) -> pa.RecordBatch:
        columns = {
            name: pa.LargeListArray.from_arrays(np.append(0, c.ends), as_lists(c.rows))
            for name, c in vars(self).items()
        }
        return pa.record_batch({"word": self.words} | columns)

    @property
    def words(self) -> Int64s:
        return self.pairs.words

    def of(self, window: int) -> Contexts:
        return self.pairs if window == 2 else self.windows

    def __getitem__(self, some: Any) -> Self:
        return type(self)(self.pairs[some], self.windows[some])


@inlined
def _symbols(rows: Int32s, row: int) -> tuple[np.uint32, np.uint32, np.uint32, np.uint32]:
    """A row as four symbols, with the last repeated in a narrower one. A loop is slower."""
    last = rows.shape[1] - 2
    return (
        np.uint32(rows[row, 0]),
        np.uint32(rows[row, 1]),
        np.uint32(rows[row, np.uint64(min(last, 2))]),
        np.uint32(rows[row, np.uint64(last)]),
    )


@kernel
def _frames(
    words: Int64s,
    starts: Int64s,
    ends: Int64s,
    rows: Int32s,
    classes: Int32s,
    bits: int,
    most: int,
    slots: Int64s,
    found: Int64s,
) -> tuple[Int64s, Int64s]:
    window, hole = np.uint64(rows.shape[1] - 1), (1 << bits) - 1
    fields = (1 << bits * (rows.shape[1] - 1)) - 1
    offsets = np.zeros(len(words) + 1, np.int64)
    for i, word in enumerate(words):
        own, classes[word] = classes[word], hole
        mask, end = mask_for(min(ends[i] - starts[i], most)), offsets[i]
        for row in range(np.uint64(starts[i]), np.uint64(ends[i])):
            a, b, c, d = _symbols(rows, row)
            key = classes[a] | classes[b] << bits | classes[c] << 2 * bits | classes[d] << 3 * bits
            end = add(slots, mask, found, end, key & fields, rows[row, window])
        offsets[i + 1], classes[word] = drain(slots, found, offsets[i], end), own
    return offsets, found


@kernel
def _changes(
    words: Int64s,
    starts: Int64s,
    ends: Int64s,
    rows: Int32s,
    old: Int32s,
    new: Int32s,
    bits: int,
    slots: Int64s,
    found: Int64s,
    most: int,
) -> tuple[Int64s, Int64s]:
    window, mask, end = np.uint64(rows.shape[1] - 1), mask_for(most), 0
    fields = (1 << bits * (rows.shape[1] - 1)) - 1
    for i, word in enumerate(words):
        for row in range(np.uint64(starts[i]), np.uint64(ends[i])):
            a, b, c, d = symbols = _symbols(rows, row)
            if len(old):
                is_first = True
                for symbol in symbols:
                    is_first &= (symbol >= word) | (old[symbol] == new[symbol])
                if not is_first:
                    continue
                key = old[a] | old[b] << bits | old[c] << 2 * bits | old[d] << 3 * bits
                end = add(slots, mask, found, end, key & fields, -rows[row, window])
            elif min(a, b, c, d) < word:
                continue
            key = new[a] | new[b] << bits | new[c] << 2 * bits | new[d] << 3 * bits
            end = add(slots, mask, found, end, key & fields, rows[row, window])
    return np.array([0, drain(slots, found, 0, end)]), found
