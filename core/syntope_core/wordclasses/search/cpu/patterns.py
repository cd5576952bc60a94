"""From windows of words to patterns of classes: a word's frames, counts, and changes of counts."""

import numpy as np

from syntope_core.arrays import Int32s, Int64s
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.contexts import Contexts
from syntope_core.wordclasses.search.hash_table import ScratchTable, add_count, drain, mask_for
from syntope_core.wordclasses.search.tallies import Tallies

_Symbols = tuple[np.uint32, np.uint32, np.uint32, np.uint32]


def count_frames(
    contexts: Contexts, class_of_symbol: Int32s, alphabet: Alphabet, scratch: ScratchTable
) -> Tallies:
    """A group for each word: the patterns around the word, with holes where it stands."""
    n_possible_frames = contexts.window * (alphabet.size + 1) ** (contexts.window - 1)
    most_frames = np.minimum(contexts.rows_per_word, n_possible_frames)
    slots, found = scratch.arrays(int(most_frames.max(initial=0)), int(most_frames.sum()))
    offsets = np.zeros(len(contexts.words) + 1, np.int64)
    spans = contexts.words, contexts.starts, contexts.ends, contexts.rows
    _count_frames(*spans, class_of_symbol, alphabet.bits, most_frames, slots, found, offsets)
    return Tallies.from_drained(offsets, found)


def count_changes(
    movers: Contexts,
    before: Int32s | None,
    after: Int32s,
    alphabet: Alphabet,
    scratch: ScratchTable,
) -> Tallies:
    """These words' share of what a change of classes does to the counts of patterns.

    `before` and `after` have the class of each symbol. Words that move together share windows, so a
    window is left to the mover in it with the lowest id. Over all movers, that takes each window
    just once. Without `before`, every word is new, and the result is a share of the counts.
    """
    keys_per_row = 1 if before is None else 2
    most_keys = min(movers.n_rows * keys_per_row, alphabet.size**movers.window)
    slots, found = scratch.arrays(most_keys, most_keys)
    old = np.empty(0, np.int32) if before is None else before
    spans = movers.words, movers.starts, movers.ends, movers.rows
    n_keys = _count_changes(*spans, old, after, alphabet.bits, mask_for(most_keys), slots, found)
    return Tallies.from_drained(np.array([0, n_keys]), found)


@inlined
def _four_symbols(rows: Int32s, row: int) -> _Symbols:
    """A window as four symbols, with the last repeated in a narrower one. A loop is slower."""
    last = rows.shape[1] - 2
    return (
        np.uint32(rows[row, 0]),
        np.uint32(rows[row, 1]),
        np.uint32(rows[row, np.uint64(min(last, 2))]),
        np.uint32(rows[row, np.uint64(last)]),
    )


@inlined
def _key(a: int, b: int, c: int, d: int, bits: int) -> int:
    """The key of four classes. The caller masks off the fields beyond its window."""
    return a | b << bits | c << 2 * bits | d << 3 * bits


@kernel
def _count_frames(
    words: Int64s,
    starts: Int64s,
    ends: Int64s,
    rows: Int32s,
    classes: Int32s,
    bits: int,
    most_frames: Int64s,
    slots: Int64s,
    found: Int64s,
    offsets: Int64s,
) -> None:
    """Add up each word's frames. The first four arrays are those of `Contexts`.

    classes        (V + 2,)       each symbol's class. A word's is the hole while it has its turn
    most_frames    (words,)       a bound on each word's distinct frames
    slots, found                  as in `hash_table`
    offsets        (words + 1,)   written: where each word's frames start in `found`
    """
    count_column = np.uint64(rows.shape[1] - 1)
    hole = (1 << bits) - 1
    window_bits = (1 << bits * (rows.shape[1] - 1)) - 1
    for i in range(len(words)):
        own_class = classes[words[i]]
        classes[words[i]] = hole
        mask = mask_for(most_frames[i])
        end = offsets[i]
        for row in range(np.uint64(starts[i]), np.uint64(ends[i])):
            a, b, c, d = _four_symbols(rows, row)
            key = _key(classes[a], classes[b], classes[c], classes[d], bits) & window_bits
            end = add_count(slots, mask, found, end, key, rows[row, count_column])
        offsets[i + 1] = drain(slots, found, offsets[i], end)
        classes[words[i]] = own_class


@kernel
def _count_changes(
    words: Int64s,
    starts: Int64s,
    ends: Int64s,
    rows: Int32s,
    old: Int32s,
    new: Int32s,
    bits: int,
    mask: int,
    slots: Int64s,
    found: Int64s,
) -> int:
    """Subtract each window's old pattern and add its new one. Returns how many keys are in `found`.

    words, starts, ends, rows   as in `Contexts`, for words that all move
    old, new   (V + 2,)         each symbol's class. If `old` is empty, nothing is subtracted
    mask, slots, found          as in `hash_table`
    """
    count_column = np.uint64(rows.shape[1] - 1)
    window_bits = (1 << bits * (rows.shape[1] - 1)) - 1
    end = 0
    for i in range(len(words)):
        word = words[i]
        for row in range(np.uint64(starts[i]), np.uint64(ends[i])):
            symbols = _four_symbols(rows, row)
            a, b, c, d = symbols
            count = rows[row, count_column]
            if len(old):
                is_first_mover = True
                for symbol in symbols:
                    is_first_mover &= (symbol >= word) | (old[symbol] == new[symbol])
                if not is_first_mover:
                    continue
                key = _key(old[a], old[b], old[c], old[d], bits) & window_bits
                end = add_count(slots, mask, found, end, key, -count)
            elif min(a, b, c, d) < word:
                continue
            key = _key(new[a], new[b], new[c], new[d], bits) & window_bits
            end = add_count(slots, mask, found, end, key, count)
    return drain(slots, found, 0, end)
