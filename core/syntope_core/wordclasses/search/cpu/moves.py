"""The move kernel: exactly how a table changes when one word moves to each of a few classes."""

import math

import numpy as np

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.compiled import inlined, kernel, table_size
from syntope_core.wordclasses.search.cpu.count_table import Table, locate
from syntope_core.wordclasses.search.criteria import Criterion, Totals
from syntope_core.wordclasses.search.entropy import xlogx
from syntope_core.wordclasses.search.hash_table import Scratch
from syntope_core.wordclasses.search.keys import Alphabet, Tallies, field, slot_of, sorted_fields

_LOG_FACTORIAL = np.array([math.lgamma(n + 1) for n in range(5)])


class Terms:
    """The tables of a criterion's views, and its terms as they are and as moves would make them."""

    def __init__(self, criterion: Criterion, alphabet: Alphabet, scratch: Scratch) -> None:
        self._criterion, self._alphabet, self._scratch = criterion, alphabet, scratch
        self.tables = {name: Table(alphabet.bits * v.width) for name, v in criterion.views.items()}
        self._repeats = np.zeros(criterion.window + 1, np.int64)  # as in Statistics

    @property
    def totals(self) -> Totals:
        log_mu = math.fsum(n * math.log(r) for r, n in enumerate(self._repeats.tolist()) if r)
        return Totals(self.tables["patterns"].sum_xlogx, self.tables["bags"].sum_xlogx, log_mu)

    def add(self, changes: Tallies) -> None:
        for name, table in self.tables.items():
            table.add(seen := self._seen(name, changes))
            if name == "bags":
                _count_repeats(seen.keys, seen.counts, self._alphabet.bits, self._repeats)

    def after(self, frames: Tallies, current: Int32s, candidates: Int32s) -> dict[str, Floats]:
        """Each term with each word in each of its candidates (words, C), up to a constant."""
        terms = {}
        for name in self.tables.keys() & self._criterion.terms:
            table, view, seen = (
                self.tables[name],
                self._criterion.views[name],
                self._seen(name, frames),
            )
            terms[name], mu = _gains(
                table.keys,
                table.counts,
                view.width,
                view.unordered,
                seen.offsets,
                seen.keys,
                seen.counts,
                current,
                candidates,
                self._alphabet.bits,
            )
            if name == "bags":
                terms["mu"] = mu
        return terms

    def _seen(self, view: str, patterns: Tallies) -> Tallies:
        if view == "patterns":
            return patterns
        return self._criterion.views[view].of(patterns, self._alphabet, self._scratch)


@kernel
def _count_repeats(bags: Int64s, counts: Int64s, bits: int, repeats: Int64s) -> None:
    for i in range(len(bags)):
        use = 1
        for at in range(len(repeats) - 2):
            use = use + 1 if field(bags[i], at, bits) == field(bags[i], at + 1, bits) else 1
            repeats[use] += counts[i]


@inlined
def _uses(key: int, symbol: int, width: int, bits: int) -> int:
    uses = 0
    for at in range(4):  # a fixed count unrolls
        uses += (field(key, at, bits) == symbol) & (at < width)
    return uses


@inlined
def _fill(rest: int, holes: int, k: int, width: int, unordered: bool, bits: int) -> int:
    key = rest + holes * k
    return sorted_fields(key, width, bits) if unordered else key


@kernel
def _gains(
    table_keys: Int64s,
    table: Int64s,
    width: int,
    unordered: bool,
    offsets: Int64s,
    keys: Int64s,
    counts: Int64s,
    current: Int32s,
    candidates: Int32s,
    bits: int,
) -> tuple[Floats, Floats]:
    """Each word is taken out of the table, tried in each candidate class, and put back."""
    hole, longest = (1 << bits) - 1, 0
    for word in range(len(current)):
        longest = max(longest, offsets[word + 1] - offsets[word])
    # A frame filled with class k is rest + holes·k, where `holes` has a 1 in each hole's field.
    rest, holes = np.empty(longest, np.int64), np.empty(longest, np.int64)
    times, home = np.empty(longest, np.int64), np.empty(longest, np.uint64)
    # For one candidate: each frame's key, the count there before the word arrives, and its gain.
    filled, before, terms = np.empty(longest, np.int64), np.empty(longest), np.empty(longest)
    # How often the candidate occurs in each key, and the frames where that is more than once.
    uses, crowded = np.empty(longest, np.int64), np.empty(longest, np.uint64)
    slots = np.empty(2 * table_size(longest), np.int64)
    added = np.empty(len(slots), np.int64)
    entropy, symmetry = np.zeros(candidates.shape), np.zeros(candidates.shape)

    for word in range(len(current)):
        frames = 0
        for i in range(offsets[word], offsets[word + 1]):
            holes[frames] = 0
            for at in range(width):
                holes[frames] |= (field(keys[i], at, bits) == hole) << (bits * at)
            if holes[frames]:
                rest[frames], times[frames] = keys[i] - holes[frames] * hole, counts[i]
                own = _fill(rest[frames], holes[frames], current[word], width, unordered, bits)
                home[frames] = locate(table_keys, own)
                table[home[frames]] -= counts[i]
                frames += 1

        # One short loop for each step, so that the arithmetic vectorises.
        for c in range(candidates.shape[1]):
            k, crowd = candidates[word, c], 0
            for i in range(frames):
                filled[i] = _fill(rest[i], holes[i], k, width, unordered, bits)
                uses[i] = _uses(filled[i], k, width, bits)
            for i in range(frames):
                before[i] = table[locate(table_keys, filled[i])]
                crowded[np.uint64(crowd)] = i
                crowd += uses[i] > 1

            # Only where k occurs twice can two frames land on one key, as (_ k c) and (k _ c) do.
            # The later frame then builds on what the earlier one added.
            mask = 2 * table_size(crowd) - 1
            for j in range(mask + 1):
                slots[j], added[j] = -1, 0
            for j in range(crowd):
                i = crowded[j]
                slot = slot_of(slots, mask, filled[i])
                slots[slot] = filled[i]
                before[i] += added[slot]
                added[slot] += times[i]
                others = uses[i] - _uses(holes[i], 1, width, bits)
                symmetry[word, c] += times[i] * (_LOG_FACTORIAL[uses[i]] - _LOG_FACTORIAL[others])

            for i in range(frames):
                terms[i] = xlogx(before[i] + times[i]) - xlogx(before[i])
            gain = 0.0
            for i in range(frames):
                gain += terms[i]
            entropy[word, c] = gain

        for i in range(frames):
            table[home[i]] += times[i]
    return entropy, symmetry
