"""Regrouping a corpus's windows by word, into the shards that a search works through."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Int32s, Int64s, offsets_of
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.search.contexts import Contexts, Shard
from syntope_core.wordclasses.windows import PADDING, Windows, as_lists, as_rows

# The words of a block move at once, against frozen tables.
BLOCKS = 16
_MOST = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Sharding:
    """Word w belongs to shard w mod `shards`, and shard s to block s mod BLOCKS.

    Ids go by frequency, so every shard gets a like mix of frequent and rare words.
    """

    words: int
    lanes: int  # the shards of one block, and so the most actors that can share it; a power of two

    @classmethod
    def of(cls, words: int, tokens: int) -> Self:
        """Lanes grow with the root of the corpus: 4 at 14 million tokens, 32 at a billion."""
        lanes = 2
        while lanes * lanes * 1_000_000 < tokens:
            lanes *= 2
        return cls(words, lanes)

    @property
    def shards(self) -> int:
        return BLOCKS * self.lanes

    def shards_of(self, block: int) -> list[int]:
        """In an order that turns with the block, since the first shard is always the heaviest."""
        return [block + BLOCKS * ((lane + block) % self.lanes) for lane in range(self.lanes)]

    def words_of(self, shard: int) -> Int64s:
        return np.arange(shard, self.words, self.shards)


def spread(windows: Windows, sharding: Sharding, shards: range) -> list[pa.RecordBatch]:
    """For each of some shards, a copy of a window for each of its words that is in the window."""
    route = (windows.symbols, windows.counts, sharding.words, sharding.shards - 1)
    sizes, width = np.zeros(len(shards), np.int64), windows.symbols.shape[1] + 1
    _spread(*route, shards.start, sizes, np.empty(0, np.uint8), np.empty((0, width), np.int32))
    cuts = offsets_of(sizes)
    places, rows = np.empty(cuts[-1], np.uint8), np.empty((cuts[-1], width), np.int32)
    _spread(*route, shards.start, cuts[:-1].copy(), places, rows)
    batch = pa.record_batch({"place": places, "row": as_lists(rows)})
    return [batch[start:end] for start, end in pairwise(cuts)]


def gather(batches: Sequence[pa.RecordBatch], shard: int, sharding: Sharding) -> Shard:
    """One shard, from what `spread` gave it."""
    words, shift = sharding.words_of(shard), sharding.shards.bit_length() - 1
    pieces = [(as_rows(batch["row"]), batch["place"].to_numpy()) for batch in batches]
    sizes, width = np.zeros(len(words), np.int64), pieces[0][0].shape[1]
    for piece in pieces:
        _gather(*piece, shift, sizes, np.empty((0, width), np.int32))
    offsets = offsets_of(sizes)
    rows, free = np.empty((offsets[-1], width), np.int32), offsets[:-1].copy()
    for piece in pieces:
        _gather(*piece, shift, free, rows)

    pairs = np.empty(((width - 2) * len(rows), 3), np.int32)  # the most there can be
    counts = np.zeros(2 * sharding.words + 2, np.int64)
    ends = _pairs(words, offsets, rows, sharding.words, counts, pairs)
    return Shard(
        Contexts.consecutive(words, ends, pairs[: ends[-1]]),
        Contexts.consecutive(words, offsets, rows),
    )


@kernel
def _spread(
    symbols: Int32s,
    counts: Int64s,
    words: int,
    mask: int,
    first: int,
    free: Int64s,
    places: NDArray[np.uint8],
    rows: Int32s,
) -> None:
    """One pass of a counting sort by shard. With no rows to write, it only counts into `free`."""
    window = symbols.shape[1]
    for i in range(len(counts)):
        for at in range(window):
            word = symbols[i, at]
            shard = np.uint64((word & mask) - first)
            wanted = (shard < np.uint64(len(free))) & (np.uint32(word) < words)
            for earlier in range(at):
                wanted &= symbols[i, earlier] != word
            left = counts[i] * wanted
            while left > 0:
                if len(rows):
                    to = np.uint64(free[shard])
                    places[to], rows[to, window] = at, min(left, _MOST)
                    for j in range(window):
                        rows[to, j] = words + 1 if symbols[i, j] == PADDING else symbols[i, j]
                free[shard] += 1
                left -= _MOST


@kernel
def _gather(
    piece: Int32s, places: NDArray[np.uint8], shift: int, free: Int64s, rows: Int32s
) -> None:
    """The same by word."""
    for i in range(len(piece)):
        word = np.uint64(piece[i, places[i]] >> shift)
        if len(rows):
            to = np.uint64(free[word])
            for j in range(piece.shape[1]):
                rows[to, j] = piece[i, j]
        free[word] += 1


@inlined
def _counted_pairs(rows: Int32s, row: int, boundary: int) -> int:
    """Each pair in the corpus starts one window, unless it is in the last of its sentence."""
    window = rows.shape[1] - 1
    return window - 1 if rows[row, window - 1] >= boundary else 1


@kernel
def _pairs(
    words: Int64s, offsets: Int64s, rows: Int32s, boundary: int, counts: Int64s, pairs: Int32s
) -> Int64s:
    """The words' windows of two, from their wider ones. `counts` is zeroed scratch."""
    ends, found, longest = np.zeros(len(offsets), np.int64), 0, 0
    for i in range(len(words)):
        longest = max(longest, offsets[i + 1] - offsets[i])
    met = np.empty(min(3 * longest, len(counts)) + 1, np.uint64)  # 2·neighbour + side
    for i, word in enumerate(words):
        distinct = np.uint64(0)
        for row in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            for at in range(_counted_pairs(rows, row, boundary)):
                a, b = rows[row, at], rows[row, at + 1]
                if (a == word) | (b == word):
                    code = met[distinct] = np.uint64(2 * (a + b - word) + (a == word))
                    distinct += np.uint64(counts[code] == 0)
                    counts[code] += rows[row, rows.shape[1] - 1]
        for code in met[:distinct]:
            side, left, counts[code] = np.int64(code) & 1, counts[code], 0
            while left > 0:
                pairs[found, side], pairs[found, 1 - side] = np.int64(code) >> 1, word
                pairs[found, 2] = min(left, _MOST)
                found, left = found + 1, left - _MOST
        ends[i + 1] = found
    return ends
