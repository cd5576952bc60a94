"""How a search's words are divided into blocks, which move in turn, and shards, one to a call."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from syntope_core.arrays import Int32s, Int64s

# A sweep of the exchange search has so many blocks. The words of a block move at once.
N_BLOCKS = 16
# A shard has at most so many rows of context, of about 25 bytes each. A shard with blocks is
# larger, since a call then takes only one block of it.
_ROWS_PER_SHARD = 800_000
_ROWS_PER_SHARD_WITH_BLOCKS = 2_500_000


@dataclass(frozen=True)
class Paging:
    """The words of a vocabulary's tail, with a shard for each page."""

    starts: tuple[int, ...]  # each page's first id, and last the number of words

    @property
    def n_words(self) -> int:
        return self.starts[-1]

    @property
    def n_shards(self) -> int:
        return len(self.starts) - 1

    def shard_of(self, words: Int32s) -> Int64s:
        return np.searchsorted(np.array(self.starts[1:], np.int32), words, side="right")


@dataclass(frozen=True)
class Sharding:
    """Word w is in block w mod `n_blocks`, and each block's words are dealt out to the shards.

    So every shard has words of every block. Ids go by frequency, which gives all shards a like mix
    of frequent and rare words. Each block begins its deal at another shard, so that the most
    frequent words do not all fall to the first.
    """

    n_words: int
    n_shards: int  # a power of two, and the most workers that can share the words
    n_blocks: int  # a power of two

    @classmethod
    def for_rows(cls, n_words: int, n_rows: float, n_blocks: int) -> Self:
        """Enough shards for about so many rows of context. No class depends on their number."""
        most_rows = _ROWS_PER_SHARD if n_blocks == 1 else _ROWS_PER_SHARD_WITH_BLOCKS
        n_shards = 2
        while n_shards * most_rows < n_rows:
            n_shards *= 2
        return cls(n_words, n_shards, n_blocks)

    def shard_of(self, words: Int32s) -> Int32s:
        place_in_block, block = words // self.n_blocks, words & (self.n_blocks - 1)
        return (place_in_block + block) & (self.n_shards - 1)

    def words_in(self, shard: int, block: int) -> Int64s:
        first = (shard - block) % self.n_shards * self.n_blocks + block
        return np.arange(first, self.n_words, self.n_shards * self.n_blocks)
