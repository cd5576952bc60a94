"""Windows grouped by word, so that one actor sees everything that a word's move would change."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Bools, Int32s, Int64s, frozen, offsets_of
from syntope_core.compiled import kernel
from syntope_core.search.keys import Alphabet, Tallies
from syntope_core.sequences import Sequences

# The words of a block move at once, against frozen tables.
BLOCKS = 16
_MOST = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Sharding:
    """Word w belongs to shard w mod `shards`, and shard s to block s mod BLOCKS.

    Ids go by frequency, so every shard gets a like mix of frequent and rare words.
    """

    words: int
    lanes: int  # the shards of one block: the most actors that can share it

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


def spread(sequences: Sequences, window: int, sharding: Sharding) -> list[pa.RecordBatch]:
    """For each shard, a copy of a window for each of its words that is in the window."""
    symbols, offsets = sequences.flat()
    owners, rows, cuts = _spread(
        symbols, offsets, sequences.counts, window, sharding.words, sharding.shards
    )
    batch = pa.record_batch({"owner": owners, "row": _as_lists(rows)})
    return [batch[start:end] for start, end in pairwise(cuts)]


@dataclass(frozen=True)
class Contexts:
    """The windows around some words. Those of `words[i]` are `rows[offsets[i]:offsets[i + 1]]`.

    A row is N symbols and a count. Symbol V is the boundary and V + 1 is padding. A count too
    large for 32 bits is spread over several rows.
    """

    words: Int64s
    offsets: Int64s
    rows: Int32s

    def __post_init__(self) -> None:
        object.__setattr__(self, "words", frozen(self.words, np.int64))
        object.__setattr__(self, "offsets", frozen(self.offsets, np.int64))
        object.__setattr__(self, "rows", frozen(self.rows, np.int32))

    @classmethod
    def gather(cls, batches: Sequence[pa.RecordBatch], shard: int, sharding: Sharding) -> Self:
        """One shard, from what `spread` gave it."""
        batch = pa.concat_batches(batches)
        words = sharding.words_of(shard)
        place = batch["owner"].to_numpy() // sharding.shards
        offsets = offsets_of(np.bincount(place, minlength=len(words)))
        return cls(words, offsets, _grouped(_as_rows(batch["row"]), place, offsets))

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        rows = batch["rows"]
        return cls(batch["word"].to_numpy(), rows.offsets.to_numpy(), _as_rows(rows.values))

    def to_arrow(self) -> pa.RecordBatch:
        rows = pa.LargeListArray.from_arrays(self.offsets, _as_lists(self.rows))
        return pa.record_batch({"word": self.words, "rows": rows})

    @property
    def window(self) -> int:
        return int(self.rows.shape[1]) - 1

    def between(self, first: int, end: int) -> Self:
        """Those of the words with ids from `first` up to `end`."""
        start, stop = np.searchsorted(self.words, [first, end])
        return type(self)(self.words[start:stop], self.offsets[start : stop + 1], self.rows)

    def only(self, chosen: Bools) -> Self:
        """Those of some of its words."""
        if chosen.all():
            return self
        sizes = np.diff(self.offsets)
        offsets = offsets_of(sizes[chosen])
        rows = _picked(self.rows, frozen(self.offsets[:-1][chosen], np.int64), offsets)
        return type(self)(self.words[chosen], offsets, rows)

    def frames(self, classes: Int32s, alphabet: Alphabet) -> Tallies:
        """For each word, the category patterns around it, with holes where it stands."""
        keys, counts = _frames(self.words, self.offsets, self.rows, classes, alphabet.bits)
        distinct = self.window * (alphabet.size + 1) ** (self.window - 1)
        return Tallies(self.offsets - self.offsets[0], keys, counts).summed(distinct)

    def patterns(self, movers: Bools, classes: Int32s, alphabet: Alphabet) -> Tallies:
        """The category patterns of the windows whose lowest-numbered mover is in this shard.

        Words that move together share windows. Over all shards, this takes each just once.
        """
        keys, counts = _patterns(
            self.words, self.offsets, self.rows, movers, classes, alphabet.bits
        )
        return Tallies.single(keys, counts).summed(alphabet.size**self.window)


def _as_lists(rows: Int32s) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


def _as_rows(lists: pa.FixedSizeListArray) -> Int32s:
    return frozen(lists.flatten().to_numpy().reshape(-1, lists.type.list_size), np.int32)


@kernel
def _spread(
    symbols: Int32s, offsets: Int64s, counts: Int64s, window: int, words: int, shards: int
) -> tuple[Int32s, Int32s, Int64s]:
    """A counting sort by shard: the first pass measures, the second writes."""
    cuts = np.zeros(shards + 1, np.int64)
    free = np.zeros(shards, np.int64)
    owners, rows = np.empty(0, np.int32), np.empty((0, window + 1), np.int32)
    for writing in range(2):
        for i in range(len(counts)):
            start, length = offsets[i], offsets[i + 1] - offsets[i]
            for at in range(length):
                word = symbols[start + at]
                first_use = word < words
                for earlier in range(at):
                    first_use &= symbols[start + earlier] != word
                shard, left = word % shards, counts[i] if first_use else 0
                while left > 0:
                    if writing:
                        owners[free[shard]] = word
                        for j in range(window):
                            rows[free[shard], j] = symbols[start + j] if j < length else words + 1
                        rows[free[shard], window] = min(left, _MOST)
                    free[shard] += 1
                    left -= _MOST
        if not writing:
            for shard in range(shards):
                cuts[shard + 1] = cuts[shard] + free[shard]
                free[shard] = cuts[shard]
            owners, rows = np.empty(cuts[-1], np.int32), np.empty((cuts[-1], window + 1), np.int32)
    return owners, rows, cuts


@kernel
def _grouped(rows: Int32s, place: Int32s, offsets: Int64s) -> Int32s:
    grouped, free = np.empty(rows.shape, np.int32), offsets.copy()
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            grouped[free[place[i]], j] = rows[i, j]
        free[place[i]] += 1
    return grouped


@kernel
def _picked(rows: Int32s, starts: Int64s, offsets: Int64s) -> Int32s:
    width = rows.shape[1]
    flat, picked = rows.reshape(-1), np.empty(offsets[-1] * width, np.int32)
    for i in range(len(starts)):
        to, start = np.uint64(offsets[i] * width), np.uint64(starts[i] * width)
        for j in range(np.uint64((offsets[i + 1] - offsets[i]) * width)):
            picked[to + j] = flat[start + j]
    return picked.reshape(-1, width)


@kernel
def _frames(
    words: Int64s, offsets: Int64s, rows: Int32s, classes: Int32s, bits: int
) -> tuple[Int64s, Int64s]:
    window, hole, first = rows.shape[1] - 1, (1 << bits) - 1, offsets[0]
    keys, counts = np.empty(offsets[-1] - first, np.int64), np.empty(offsets[-1] - first, np.int64)
    for i in range(len(words)):
        for row in range(offsets[i], offsets[i + 1]):
            key = 0
            for at in range(window):
                symbol = rows[row, at]
                key |= (classes[np.uint32(symbol)] | hole * (symbol == words[i])) << (bits * at)
            keys[row - first], counts[row - first] = key, rows[row, window]
    return keys, counts


@kernel
def _patterns(
    words: Int64s, offsets: Int64s, rows: Int32s, movers: Bools, classes: Int32s, bits: int
) -> tuple[Int64s, Int64s]:
    window, found = rows.shape[1] - 1, 0
    keys, counts = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    for i in range(len(words)):
        if not movers[words[i]]:
            continue
        for row in range(offsets[i], offsets[i + 1]):
            key, lowest = np.int64(0), True
            for at in range(window):
                symbol = np.uint32(rows[row, at])
                key |= np.int64(classes[symbol]) << (bits * at)
                lowest &= ~(movers[symbol] & (symbol < words[i]))
            keys[found], counts[found] = key, rows[row, window]
            found += lowest
    return keys[:found], counts[:found]
