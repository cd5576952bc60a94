"""The twin of `cpu.patterns`: a word's frames, the counts of patterns, and their changes."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.contexts import Contexts, ContextShard
from syntope_core.wordclasses.search.tallies import PatternCounts, Tallies
from syntope_core.wordclasses.search.torch.counting import as_long, pack, sum_by_key, unpack


class WordFrames(NamedTuple):
    """The distinct frames of a batch of words."""

    owners: Tensor  # (frames,): the index in the batch of each frame's word
    fields: Tensor  # (frames, N): classes, and holes, which are larger than any class
    counts: Tensor  # (frames,)


class _Rows(NamedTuple):
    """The rows of context of a batch of words, copied out of their shard."""

    owners: Tensor  # (rows,): the index in the batch of each row's word
    words: Tensor  # (rows, 1): the id of that word
    symbols: Tensor  # (rows, N)
    counts: Tensor  # (rows,)


def count_frames(contexts: Contexts, class_of_symbol: Tensor, alphabet: Alphabet) -> WordFrames:
    """The patterns around each word, with holes where it stands."""
    rows = _copy_rows(contexts)
    hole = (1 << alphabet.bits) - 1
    fields = class_of_symbol[rows.symbols].masked_fill(rows.symbols == rows.words, hole)
    # With the word's index in the bits above the frame, one sort adds up the frames of all words.
    key_bits = alphabet.bits * contexts.window
    keys, counts = sum_by_key(rows.owners << key_bits | pack(fields, alphabet.bits), rows.counts)
    return WordFrames(keys >> key_bits, unpack(keys, contexts.window, alphabet.bits), counts)


def count_changes(
    movers: Iterable[ContextShard],
    before: Tensor | None,
    after: Tensor,
    alphabet: Alphabet,
    window_sizes: list[int],
) -> PatternCounts:
    """As `cpu.patterns.count_changes`, summed over shards of words that all move."""
    signed_classes = [(after, 1)] if before is None else [(after, 1), (before, -1)]
    nothing = after[:0]
    totals = dict.fromkeys(window_sizes, (nothing, nothing))
    for shard in movers:
        for window, (keys, counts) in totals.items():
            rows = _copy_rows(shard.contexts(window))
            is_earlier_mover = rows.symbols < rows.words
            if before is not None:
                is_earlier_mover &= before[rows.symbols] != after[rows.symbols]
            is_counted = ~is_earlier_mover.any(1)
            symbols = rows.symbols[is_counted]
            for class_of_symbol, sign in signed_classes:
                keys = torch.cat([keys, pack(class_of_symbol[symbols], alphabet.bits)])
                counts = torch.cat([counts, sign * rows.counts[is_counted]])
            totals[window] = sum_by_key(keys, counts)
    return {window: _to_host(keys, counts) for window, (keys, counts) in totals.items()}


def _to_host(keys: Tensor, counts: Tensor) -> Tallies:
    is_live = counts != 0
    return Tallies.one_group(keys[is_live].cpu().numpy(), counts[is_live].cpu().numpy())


def _copy_rows(contexts: Contexts) -> _Rows:
    device = contexts.rows.device
    sizes = contexts.rows_per_word
    owners = torch.repeat_interleave(as_long(sizes, device), output_size=contexts.n_rows)
    # For each word, how much further on its rows are in the shard than in the copy.
    shifts = as_long(contexts.ends - sizes.cumsum(), device)
    rows = contexts.rows[shifts[owners] + torch.arange(len(owners), device=device)].long()
    return _Rows(owners, as_long(contexts.words, device)[owners, None], rows[:, :-1], rows[:, -1])
