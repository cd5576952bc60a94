"""Counting a view of some patterns, such as their bags or their single classes."""

import numpy as np

from syntope_core.arrays import Int64s
from syntope_core.compiled import kernel
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.cpu.fields import sorted_fields
from syntope_core.wordclasses.search.criteria import View
from syntope_core.wordclasses.search.hash_table import ScratchTable, add_count, drain, mask_for
from syntope_core.wordclasses.search.tallies import Tallies


def count_view(view: View, patterns: Tallies, alphabet: Alphabet, scratch: ScratchTable) -> Tallies:
    """What the view counts in each group of patterns. The patterns may be frames, with holes."""
    n_possible_keys = (alphabet.size + 1) ** view.width
    most_keys = np.minimum(np.diff(patterns.offsets) * len(view.runs), n_possible_keys)
    slots, found = scratch.arrays(int(most_keys.max(initial=0)), int(most_keys.sum()))
    offsets = np.zeros(len(patterns.offsets), np.int64)
    _count_runs(
        patterns.offsets,
        patterns.keys,
        patterns.counts,
        np.array([run[0] for run in view.runs]),
        view.width,
        view.unordered,
        alphabet.bits,
        most_keys,
        slots,
        found,
        offsets,
    )
    return Tallies.from_drained(offsets, found)


@kernel
def _count_runs(
    offsets: Int64s,
    keys: Int64s,
    counts: Int64s,
    run_starts: Int64s,
    width: int,
    unordered: bool,
    bits: int,
    most_keys: Int64s,
    slots: Int64s,
    found: Int64s,
    found_offsets: Int64s,
) -> None:
    """Cut runs of `width` fields out of each key, and add up their counts within each group.

    offsets, keys, counts           the patterns, as in `Tallies`
    run_starts      (runs,)         the first position of each run
    most_keys       (groups,)       a bound on the distinct runs of each group
    slots, found                    as in `hash_table`
    found_offsets   (groups + 1,)   written: where each group starts in `found`
    """
    for group in range(len(offsets) - 1):
        mask = mask_for(most_keys[group])
        end = found_offsets[group]
        for run in range(len(run_starts)):
            for i in range(np.uint64(offsets[group]), np.uint64(offsets[group + 1])):
                key = (keys[i] >> bits * run_starts[run]) & ((1 << bits * width) - 1)
                if unordered:
                    key = sorted_fields(key, width, bits)
                end = add_count(slots, mask, found, end, key, counts[i])
        found_offsets[group + 1] = drain(slots, found, found_offsets[group], end)
