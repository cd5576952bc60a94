"""Regrouping a corpus's windows by word, into the shards that a search works through.

It is a shuffle in two steps. `spread` copies the selected windows of a part of the corpus to the
shard of each word in them, and `gather` sorts the windows that reach one shard by block and word.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Int32s, Int64s, UInt64s, offsets_of
from syntope_core.compiled import inlined, kernel
from syntope_core.io import buckets
from syntope_core.wordclasses.search.contexts import Contexts, ContextShard
from syntope_core.wordclasses.search.selection import Selection
from syntope_core.wordclasses.search.sharding import Sharding
from syntope_core.wordclasses.windows import Windows, as_lists, as_rows

_LARGEST_COUNT = np.iinfo(np.int32).max  # of one row


def spread(
    parts: Iterable[Windows], selections: Sequence[Selection[Any]]
) -> Iterator[pa.RecordBatch]:
    """For each shard of each selection, its words' windows: `word`, and `row` as in `Contexts`."""
    selected = [[selection.rows(windows) for selection in selections] for windows in parts]
    for selection, pieces in zip(selections, zip(*selected, strict=True), strict=True):
        rows, words = map(np.concatenate, zip(*pieces, strict=True))
        sharding = selection.sharding
        for own in buckets.group(sharding.shard_of(words), sharding.n_shards):
            yield pa.record_batch({"word": words[own], "row": as_lists(rows.take(own, axis=0))})


def gather(batches: Sequence[pa.RecordBatch], shard: int, sharding: Sharding) -> list[ContextShard]:
    """One shard's contexts in each block, from the batches that `spread` made for it."""
    words_of_block = [sharding.words_in(shard, block) for block in range(sharding.n_blocks)]
    block_starts = offsets_of(np.array([len(words) for words in words_of_block]))
    layout = block_starts, (sharding.n_blocks * sharding.n_shards).bit_length() - 1
    pieces = [(as_rows(batch["row"]), batch["word"].to_numpy()) for batch in batches]
    width = pieces[0][0].shape[1]
    rows_per_word = np.zeros(block_starts[-1], np.int64)
    for piece in pieces:
        _sort_by_word(*piece, *layout, rows_per_word, np.empty((0, width), np.int32))

    offsets = offsets_of(rows_per_word)
    rows = np.empty((offsets[-1], width), np.int32)
    next_row = offsets[:-1].copy()
    for piece in pieces:
        _sort_by_word(*piece, *layout, next_row, rows)

    blocks = []
    for words, start in zip(words_of_block, block_starts, strict=False):
        own = offsets[start : start + len(words) + 1]
        windows = Contexts.from_offsets(words, own - own[0], rows[own[0] : own[-1]])
        blocks.append(ContextShard(_pairs_within(windows, sharding.n_words), windows))
    return blocks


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
def _sort_by_word(
    piece: Int32s,
    words: Int32s,
    block_starts: Int64s,
    stride_bits: int,
    next_row: Int64s,
    rows: Int32s,
) -> None:
    """One pass of a counting sort by block and word. If `rows` is empty, it only counts.

    piece          (n, N + 1)      some rows of one shard, and `words` (n,) whose they are
    block_starts   (blocks + 1,)   where each block's words start among those of the shard
    next_row       (words,)        where each word of the shard writes next; is advanced
    rows           (rows, N + 1)   written

    In one shard and block, the ids of the words are 2 to the power `stride_bits` apart.
    """
    block_mask = len(block_starts) - 2  # since the number of blocks is a power of two
    for i in range(len(piece)):
        index = np.uint64(block_starts[words[i] & block_mask] + (words[i] >> stride_bits))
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
