"""The twin of `cpu.patterns`: a word's frames, the counts of patterns, and their changes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Int64s
from syntope_core.wordclasses.search.contexts import Contexts, ContextShard
from syntope_core.wordclasses.search.tallies import PatternCounts, Tallies
from syntope_core.wordclasses.search.torch.counting import KeyPacking, sum_by_key, upload_together

_KEYS_AT_ONCE = 1 << 23  # that wait to be added up: 128 MB with their counts
_WINDOW_SHIFT = 56  # a window's size goes above its key, which has at most 48 bits


class Rows(NamedTuple):
    """The rows of context of a batch of words, copied out of their shard."""

    owners: Tensor  # (rows,): the index in the batch of each row's word
    words: Tensor  # (rows,): the id of that word
    symbols: Tensor  # (rows, N)
    counts: Tensor  # (rows,)

    def with_holes(self, class_of_symbol: Tensor, hole: int) -> Tensor:
        """(rows, N): each symbol's class, and `hole` wherever the row's own word stands."""
        return class_of_symbol[self.symbols].masked_fill_(self.symbols == self.words[:, None], hole)


class WordFrames(NamedTuple):
    """The distinct frames of a batch of words."""

    owners: Tensor  # (frames,): the index in the batch of each frame's word
    fields: Tensor  # (frames, N): classes, and holes, which are larger than any class
    counts: Tensor  # (frames,)


def row_spans(contexts: Contexts) -> list[Int64s]:
    """What `copy_rows` needs on the device: four numbers for each word.

    They are its id, its index in the batch, how much further on its rows are in the shard than in
    the copy, and its number of rows.
    """
    sizes = contexts.rows_per_word
    return [contexts.words, np.arange(len(sizes)), contexts.ends - sizes.cumsum(), sizes]


def copy_rows(contexts: Contexts, spans: Tensor) -> Rows:
    """The words' rows, given their `row_spans` (4, words) on the device."""
    n_rows = contexts.n_rows
    words, owners, shifts = spans[:3].repeat_interleave(spans[3], dim=1, output_size=n_rows)
    rows = contexts.rows[shifts + torch.arange(n_rows, device=spans.device)].long()
    return Rows(owners, words, rows[:, :-1], rows[:, -1])


def count_frames(rows: Rows, class_of_symbol: Tensor, packing: KeyPacking) -> WordFrames:
    """The patterns around each word, with holes where it stands."""
    window = rows.symbols.shape[1]
    key_bits = packing.bits * window
    frames = packing.pack(rows.with_holes(class_of_symbol, packing.hole))
    # With the word's index in the bits above the frame, one sort adds up the frames of all words.
    keys, counts = sum_by_key(frames.add_(rows.owners, alpha=1 << key_bits), rows.counts)
    return WordFrames(keys >> key_bits, packing.unpack(keys, window), counts)


def count_changes(
    movers: Iterable[ContextShard],
    before: Tensor | None,
    after: Tensor,
    packing: KeyPacking,
    window_sizes: list[int],
) -> PatternCounts:
    """As `cpu.patterns.count_changes`, summed over shards. One sort adds up all their windows."""
    # Each symbol's own id if it moves, and otherwise one above them all.
    id_if_moving = torch.arange(len(after), device=after.device)
    if before is not None:
        id_if_moving.masked_fill_(before == after, len(after))

    keys, counts = [after[:0]], [after[:0]]
    for shard in movers:
        if not len(shard.words):
            continue
        windows = [shard.contexts(window) for window in window_sizes]
        all_spans = upload_together([row_spans(contexts) for contexts in windows], after.device)
        for contexts, spans in zip(windows, all_spans, strict=True):
            rows = copy_rows(contexts, spans)
            is_first_mover = id_if_moving[rows.symbols].amin(1) == rows.words
            tag = contexts.window << _WINDOW_SHIFT
            keys.append(packing.pack(after[rows.symbols]).add_(tag))
            counts.append(rows.counts * is_first_mover)
            if before is not None:
                keys.append(packing.pack(before[rows.symbols]).add_(tag))
                counts.append(-counts[-1])
        # To bound memory, add the parts up whenever the new ones outweigh the sum so far.
        if sum(map(len, keys[1:])) > max(len(keys[0]), _KEYS_AT_ONCE):
            distinct, sums = sum_by_key(torch.cat(keys), torch.cat(counts))
            keys, counts = [distinct], [sums]
    totals = torch.stack(sum_by_key(torch.cat(keys), torch.cat(counts))).cpu().numpy()
    return {window: _tallies_of_window(totals[0], totals[1], window) for window in window_sizes}


def _tallies_of_window(tagged_keys: Int64s, counts: Int64s, window: int) -> Tallies:
    """The patterns of one size whose counts have changed."""
    is_wanted = (tagged_keys >> _WINDOW_SHIFT == window) & (counts != 0)
    return Tallies.one_group(tagged_keys[is_wanted] - (window << _WINDOW_SHIFT), counts[is_wanted])
