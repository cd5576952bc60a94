"""Which of a corpus's windows a search looks at: all of them, or a share chosen by their content.

To *thin* a window to a share s is to multiply its count by s, and round up or down by a hash of the
window and the seed. So a frequent window keeps its proportion, and a window that occurs once stays
with probability s. Neither the order of the sentences nor their split into files has any say.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, Self, TypeVar

import numpy as np

from syntope_core.arrays import Int32s, Int64s
from syntope_core.compiled import inlined, kernel, mix
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.sharding import N_BLOCKS, Paging, Sharding
from syntope_core.wordclasses.windows import PADDING, Windows, hash_of_row

Division = TypeVar("Division", Sharding, Paging)
_LARGEST_COUNT = np.iinfo(np.int32).max  # of one row
_SHARE_BITS = 20  # kernels take a share as a whole number of 2⁻²⁰ths, so no machine rounds it


@dataclass(frozen=True)
class Bands:
    """Runs of word ids, each with the share of its words' windows that is kept."""

    edges: tuple[int, ...]  # band i is `edges[i]:edges[i + 1]`. Other words get no windows
    shares: tuple[float, ...]

    @classmethod
    def even(cls, words: range, share: float = 1.0) -> Self:
        return cls((words.start, words.stop), (share,))

    @classmethod
    def bounded(cls, words: range, n_over: Callable[[int], int], most_tokens: int) -> Self:
        """Halve each word's windows until they are those of at most so many tokens.

        `n_over` says how many words have more than some number of tokens.
        """
        edges = [words.stop]
        while edges[0] > words.start:
            n_more_frequent = n_over(most_tokens * 2 ** (len(edges) - 1))
            edges.insert(0, min(max(n_more_frequent, words.start), words.stop))
        return cls(tuple(edges), tuple(0.5**i for i in reversed(range(len(edges) - 1))))

    @property
    def words(self) -> slice:
        return slice(self.edges[0], self.edges[-1])

    def thinned(self, counts: Int64s, first: int = 0) -> Int64s:
        """The `counts` of the words from `first` on, times their shares and rounded up.

        Words outside the bands keep theirs.
        """
        thinned = counts.copy()
        edges = [max(edge - first, 0) for edge in self.edges]
        for (start, end), share in zip(pairwise(edges), self.shares, strict=True):
            thinned[start:end] = np.ceil(counts[start:end] * share)
        return thinned


@dataclass(frozen=True)
class Selection(Generic[Division]):
    """The contexts that one part of a search needs, and how they are divided among workers.

    If the sharding has fewer words than the corpus, its last word stands for all the rest.
    """

    n_corpus_words: int
    bands: Bands
    sharding: Division
    seed: int

    @staticmethod
    def of(
        problem: Problem, bands: Bands, n_words: int, n_blocks: int, n_corpus_words: int
    ) -> "Selection[Sharding]":
        """These bands of a corpus's problem, in as many shards as their rows call for."""
        n_windows = min(
            bands.thinned(problem.counts)[bands.words].sum(), problem.identity.patterns.total()
        )
        sharding = Sharding.for_rows(n_words, problem.window * n_windows, n_blocks)
        return Selection(n_corpus_words, bands, sharding, problem.seed)

    @staticmethod
    def whole(problem: Problem, words: range, n_blocks: int = N_BLOCKS) -> "Selection[Sharding]":
        """All the windows of some words, in a problem that has all the corpus's words."""
        n_words = len(problem.counts)
        return Selection.of(problem, Bands.even(words), n_words, n_blocks, n_words)

    def rows(self, windows: Windows) -> tuple[Int32s, Int32s]:
        """A row, as in `Contexts`, for each word of each window that it keeps; and those words."""
        n_windows, window = windows.symbols.shape
        most_rows = window * (n_windows + int(windows.counts.sum()) // _LARGEST_COUNT)
        rows = np.empty((most_rows, window + 1), np.int32)
        words = np.empty(most_rows, np.int32)
        shares = np.ceil(np.array(self.bands.shares) * 2**_SHARE_BITS).astype(np.int64)
        n_rows = _select_rows(
            windows.symbols,
            windows.counts,
            self.n_corpus_words,
            self.sharding.n_words,
            np.array(self.bands.edges, np.int64),
            shares,
            shares.max(initial=0),
            np.uint64(self.seed),
            rows,
            words,
        )
        return rows[:n_rows], words[:n_rows]


@inlined
def _renumbered(symbol: int, n_corpus_words: int, n_words: int) -> int:
    """A symbol of the corpus, in a search that has `n_words` words."""
    if symbol == PADDING:
        return n_words + 1
    return n_words if symbol == n_corpus_words else min(symbol, n_words - 1)


@kernel
def _select_rows(
    symbols: Int32s,
    counts: Int64s,
    n_corpus_words: int,
    n_words: int,
    edges: Int64s,
    shares: Int64s,
    largest_share: int,
    seed: np.uint64,
    rows: Int32s,
    words: Int32s,
) -> int:
    """Write the rows that `Selection.rows` returns, and return how many there are.

    symbols         (windows, N)      the windows, and `counts` (windows,) how often each occurs
    edges, shares                     as in `Bands`, with the shares in 2⁻²⁰ths
    rows            (enough, N + 1)   written: a window and its thinned count
    words           (enough,)         written: the word that each row is for
    """
    window = symbols.shape[1]
    renumbered = np.empty(window, np.int32)
    n_rows = 0
    for i in range(len(counts)):
        rounding = np.int64(mix(hash_of_row(symbols, i) ^ seed) >> np.uint64(64 - _SHARE_BITS))
        if (counts[i] * largest_share + rounding) >> _SHARE_BITS == 0:
            continue
        for at in range(window):
            renumbered[at] = _renumbered(symbols[i, at], n_corpus_words, n_words)
        for at in range(window):
            word = renumbered[at]
            is_wanted = (edges[0] <= word) & (word < edges[len(edges) - 1])
            for earlier in range(at):  # a word that occurs twice in a window gets one copy
                is_wanted &= renumbered[earlier] != word
            if not is_wanted:
                continue
            band = 0
            for edge in range(1, len(shares)):
                band += edges[edge] <= word
            remaining = (counts[i] * shares[band] + rounding) >> _SHARE_BITS
            while remaining > 0:
                row = np.uint64(n_rows)
                words[row] = word
                rows[row, window] = min(remaining, _LARGEST_COUNT)
                for j in range(window):
                    rows[row, j] = renumbered[j]
                n_rows += 1
                remaining -= _LARGEST_COUNT
    return n_rows
