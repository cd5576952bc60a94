"""Regrouping a corpus's windows by word, into the shards that a search works through.

It is a shuffle in two steps. `spread` copies each window of a part of the corpus to the shard of
each word in that window, and `gather` sorts the windows that reach one shard by word.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Int32s, Int64s, UInt64s, offsets_of
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.search.contexts import Contexts, ContextShard
from syntope_core.wordclasses.windows import PADDING, Windows, as_lists, as_rows

# A sweep has so many blocks. The words of a block move at once, against frozen tables.
N_BLOCKS = 16
_LARGEST_COUNT = np.iinfo(np.int32).max  # of one row


@dataclass(frozen=True)
class Sharding:
    """Word w belongs to shard w mod `n_shards`, and shard s to block s mod N_BLOCKS.

    Ids go by frequency, so every shard gets a like mix of frequent and rare words.
    """

    n_words: int
    shards_per_block: int  # a power of two, and the most workers that can share a block

    @classmethod
    def for_corpus(cls, n_words: int, n_tokens: int) -> Self:
        """Shards per block grow with the square root: 4 at 14 million tokens, 32 at a billion."""
        shards_per_block = 2
        while shards_per_block**2 * 1_000_000 < n_tokens:
            shards_per_block *= 2
        return cls(n_words, shards_per_block)

    @property
    def n_shards(self) -> int:
        return N_BLOCKS * self.shards_per_block

    def shards_in(self, block: int) -> list[int]:
        """A block's shards, in the order in which workers take them.

        A block's lowest shard has its most frequent word. The order rotates from block to block,
        so that this shard does not always fall to the same worker.
        """
        n = self.shards_per_block
        return [block + N_BLOCKS * ((i + block) % n) for i in range(n)]

    def words_in(self, shard: int) -> Int64s:
        return np.arange(shard, self.n_words, self.n_shards)


def spread(windows: Windows, sharding: Sharding, shards: range) -> list[pa.RecordBatch]:
    """For each of some shards, a copy of each window for each of the shard's words in it.

    A batch has the columns `row`, as in `Contexts`, and `place`, the position of that word.
    """
    width = windows.symbols.shape[1] + 1
    source = windows.symbols, windows.counts, sharding.n_words, sharding.n_shards - 1, shards.start
    rows_per_shard = np.zeros(len(shards), np.int64)
    _sort_by_shard(*source, rows_per_shard, np.empty(0, np.uint8), np.empty((0, width), np.int32))

    offsets = offsets_of(rows_per_shard)
    places = np.empty(offsets[-1], np.uint8)
    rows = np.empty((offsets[-1], width), np.int32)
    _sort_by_shard(*source, offsets[:-1].copy(), places, rows)
    batch = pa.record_batch({"place": places, "row": as_lists(rows)})
    return [batch[start:end] for start, end in pairwise(offsets)]


def gather(batches: Sequence[pa.RecordBatch], shard: int, sharding: Sharding) -> ContextShard:
    """One shard, from the batches that `spread` made for it."""
    words = sharding.words_in(shard)
    shard_bits = sharding.n_shards.bit_length() - 1
    pieces = [(as_rows(batch["row"]), batch["place"].to_numpy()) for batch in batches]
    width = pieces[0][0].shape[1]
    rows_per_word = np.zeros(len(words), np.int64)
    for piece, places in pieces:
        _sort_by_word(piece, places, shard_bits, rows_per_word, np.empty((0, width), np.int32))

    offsets = offsets_of(rows_per_word)
    rows = np.empty((offsets[-1], width), np.int32)
    next_row = offsets[:-1].copy()
    for piece, places in pieces:
        _sort_by_word(piece, places, shard_bits, next_row, rows)
    windows = Contexts.from_offsets(words, offsets, rows)
    return ContextShard(_pairs_within(windows, sharding.n_words), windows)


def _pairs_within(windows: Contexts, n_words: int) -> Contexts:
    """The words' windows of two, from their wider ones."""
    pairs = np.empty(((windows.window - 1) * len(windows.rows), 3), np.int32)  # at most so many
    offsets = np.zeros(len(windows.words) + 1, np.int64)
    counts = np.zeros(2 * n_words + 2, np.int64)
    most_codes = min(3 * int(windows.rows_per_word.max(initial=0)), len(counts))
    codes = np.empty(most_codes + 1, np.uint64)
    spans = windows.words, windows.starts, windows.ends, windows.rows
    _count_pairs(*spans, n_words, counts, codes, pairs, offsets)
    return Contexts.from_offsets(windows.words, offsets, pairs[: offsets[-1]])


@kernel
def _sort_by_shard(
    symbols: Int32s,
    counts: Int64s,
    n_words: int,
    shard_mask: int,
    first_shard: int,
    next_row: Int64s,
    places: NDArray[np.uint8],
    rows: Int32s,
) -> None:
    """One pass of a counting sort by shard. If `rows` is empty, it only counts into `next_row`.

    symbols    (windows, N)    the windows, and `counts` (windows,) how often each occurs
    next_row   (shards,)       where each shard from `first_shard` on writes next; is advanced
    places     (rows,)         written: the position of the word that a row is for
    rows       (rows, N + 1)   written: a window and its count

    The number of shards is a power of two, so `word & shard_mask` is a word's shard.
    """
    window = symbols.shape[1]
    for i in range(len(counts)):
        for at in range(window):
            word = symbols[i, at]
            # Unsigned, a negative number is huge. So one comparison checks both ends of a range.
            shard = np.uint64((word & shard_mask) - first_shard)
            is_wanted = (shard < np.uint64(len(next_row))) & (np.uint32(word) < n_words)
            for earlier in range(at):  # a word that occurs twice in a window gets one copy
                is_wanted &= symbols[i, earlier] != word
            remaining = counts[i] * is_wanted
            while remaining > 0:
                if len(rows):
                    row = np.uint64(next_row[shard])
                    places[row] = at
                    rows[row, window] = min(remaining, _LARGEST_COUNT)
                    for j in range(window):
                        rows[row, j] = n_words + 1 if symbols[i, j] == PADDING else symbols[i, j]
                next_row[shard] += 1
                remaining -= _LARGEST_COUNT


@kernel
def _sort_by_word(
    piece: Int32s, places: NDArray[np.uint8], shard_bits: int, next_row: Int64s, rows: Int32s
) -> None:
    """One pass of a counting sort by word. If `rows` is empty, it only counts into `next_row`.

    piece      (n, N + 1)      some rows of one shard, and `places` (n,) where each has its word
    next_row   (words,)        where each word of the shard writes next; is advanced
    rows       (rows, N + 1)   written

    The low `shard_bits` of a word's id are its shard, and the others its index in that shard.
    """
    for i in range(len(piece)):
        index = np.uint64(piece[i, places[i]] >> shard_bits)
        if len(rows):
            row = np.uint64(next_row[index])
            for j in range(piece.shape[1]):
                rows[row, j] = piece[i, j]
        next_row[index] += 1


@inlined
def _pairs_to_count(rows: Int32s, row: int, boundary: int) -> int:
    """How many of a window's pairs to count, from its start, so that each pair is counted once.

    That is the first pair alone, except in a sentence's last window, where it is all of them.
    """
    window = rows.shape[1] - 1
    return window - 1 if rows[row, window - 1] >= boundary else 1


@kernel
def _count_pairs(
    words: Int64s,
    starts: Int64s,
    ends: Int64s,
    rows: Int32s,
    boundary: int,
    counts: Int64s,
    codes: UInt64s,
    pairs: Int32s,
    offsets: Int64s,
) -> None:
    """Count the pairs that each word is in. The first four arrays are those of `Contexts`.

    counts    (2·V + 2,)     scratch, all 0 before and after: the count of each code
    codes     (enough,)      scratch: the distinct codes of one word's pairs
    pairs     (enough, 3)    written: two symbols and a count
    offsets   (words + 1,)   written: where each word's pairs start

    A pair's code is 2·neighbour + the neighbour's position in the pair.
    """
    n_pairs = 0
    for i in range(len(words)):
        word = words[i]
        n_codes = np.uint64(0)
        for row in range(np.uint64(starts[i]), np.uint64(ends[i])):
            for at in range(_pairs_to_count(rows, row, boundary)):
                first, second = rows[row, at], rows[row, at + 1]
                if (first == word) | (second == word):
                    code = np.uint64(2 * (first + second - word) + (first == word))
                    codes[n_codes] = code  # without a branch: the list grows only if it is new
                    n_codes += np.uint64(counts[code] == 0)
                    counts[code] += rows[row, rows.shape[1] - 1]
        for j in range(n_codes):
            position = np.int64(codes[j]) & 1
            remaining = counts[codes[j]]
            counts[codes[j]] = 0
            while remaining > 0:
                pairs[n_pairs, position] = np.int64(codes[j]) >> 1
                pairs[n_pairs, 1 - position] = word
                pairs[n_pairs, 2] = min(remaining, _LARGEST_COUNT)
                n_pairs += 1
                remaining -= _LARGEST_COUNT
        offsets[i + 1] = n_pairs
