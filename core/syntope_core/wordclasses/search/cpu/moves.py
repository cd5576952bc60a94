"""Exactly how the terms of a criterion change when one word moves to each of a few classes."""

import math

import numpy as np

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.compiled import inlined, kernel, table_size
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.cpu.count_table import CountTable, locate, probe
from syntope_core.wordclasses.search.cpu.fields import field, sorted_fields
from syntope_core.wordclasses.search.cpu.views import count_view
from syntope_core.wordclasses.search.criteria import Criterion, TermTotals
from syntope_core.wordclasses.search.entropy import xlogx
from syntope_core.wordclasses.search.hash_table import ScratchTable
from syntope_core.wordclasses.search.tallies import Tallies

_LOG_FACTORIAL = np.array([math.lgamma(n + 1) for n in range(5)])  # a window has at most 4 symbols


class Terms:
    """The tables of a criterion's views, and its terms as they are and as moves would make them."""

    def __init__(self, criterion: Criterion, alphabet: Alphabet, scratch: ScratchTable) -> None:
        self._criterion = criterion
        self._alphabet = alphabet
        self._scratch = scratch
        self.tables = {
            name: CountTable(alphabet.bits * view.width) for name, view in criterion.views.items()
        }
        # [r] is how often some class occurs for the r-th time in a window, for r ≥ 2. As μ is a
        # product of factorials, Σ log μ is the sum of these counts times log r.
        self._repeats = np.zeros(criterion.window + 1, np.int64)

    @property
    def totals(self) -> TermTotals:
        log_mu = math.fsum(n * math.log(r) for r, n in enumerate(self._repeats.tolist()) if r)
        return TermTotals(self.tables["patterns"].sum_xlogx, self.tables["bags"].sum_xlogx, log_mu)

    def add(self, changes: Tallies) -> None:
        """Bring every table up to date with changes to the counts of patterns."""
        for name, table in self.tables.items():
            viewed = self._viewed(name, changes)
            table.add(viewed)
            if name == "bags":
                _count_repeats(viewed.keys, viewed.counts, self._alphabet.bits, self._repeats)

    def after_moves(
        self, frames: Tallies, current: Int32s, candidates: Int32s
    ) -> dict[str, Floats]:
        """Each term (words, C) with each word in each of its candidates, up to a constant."""
        terms = {}
        for name in self.tables.keys() & self._criterion.signs:
            table = self.tables[name]
            view = self._criterion.views[name]
            viewed = self._viewed(name, frames)
            terms[name] = np.zeros(candidates.shape)
            log_mu = np.zeros(candidates.shape)
            _score_moves(
                table.keys,
                table.counts,
                view.width,
                view.unordered,
                self._alphabet.bits,
                viewed.offsets,
                viewed.keys,
                viewed.counts,
                current,
                candidates,
                terms[name],
                log_mu,
            )
            if name == "bags":
                terms["mu"] = log_mu
        return terms

    def _viewed(self, name: str, patterns: Tallies) -> Tallies:
        """What the view of this name counts in the patterns."""
        if name == "patterns":
            return patterns
        return count_view(self._criterion.views[name], patterns, self._alphabet, self._scratch)


@kernel
def _count_repeats(bags: Int64s, counts: Int64s, bits: int, repeats: Int64s) -> None:
    """Add the `counts` (n,) of `bags` (n,) to `repeats` (N + 1,), for each repeat of a class.

    A bag's fields are sorted, so the uses of one class are neighbours.
    """
    for i in range(len(bags)):
        use = 1
        for at in range(len(repeats) - 2):
            use = use + 1 if field(bags[i], at, bits) == field(bags[i], at + 1, bits) else 1
            repeats[use] += counts[i]


@inlined
def _count_fields(key: int, value: int, width: int, bits: int) -> int:
    """How many of a key's `width` fields have the value."""
    n_fields = 0
    for at in range(4):  # the compiler unrolls a loop of fixed length
        n_fields += (field(key, at, bits) == value) & (at < width)
    return n_fields


@inlined
def _filled_key(rest: int, holes: int, k: int, width: int, unordered: bool, bits: int) -> int:
    """A frame's key with class k in its holes.

    `rest` is the frame with 0 in each hole, and `holes` has 1 in each hole and 0 elsewhere. So one
    multiplication writes k into every hole.
    """
    key = rest + holes * k
    return sorted_fields(key, width, bits) if unordered else key


@kernel
def _score_moves(
    table_keys: Int64s,
    table_counts: Int64s,
    width: int,
    unordered: bool,
    bits: int,
    offsets: Int64s,
    keys: Int64s,
    counts: Int64s,
    current: Int32s,
    candidates: Int32s,
    xlogx_gains: Floats,
    log_mu_gains: Floats,
) -> None:
    """Take each word out of one view's table, try it in each candidate class, and put it back.

    table_keys, table_counts    the view's `CountTable`, which ends as it began
    offsets, keys, counts       the `Tallies` of the view of the frames, with a group for each word
    current        (words,)     each word's class
    candidates     (words, C)   the classes to try
    xlogx_gains    (words, C)   written: what the word adds to Σ n·log n in that class
    log_mu_gains   (words, C)   added to: what it adds to Σ n·log μ, if the view is that of bags
    """
    hole = (1 << bits) - 1
    most_frames = 0
    for word in range(len(current)):
        most_frames = max(most_frames, offsets[word + 1] - offsets[word])
    # For each frame of one word:
    rest = np.empty(most_frames, np.int64)  # these two as in `_filled_key`
    holes = np.empty(most_frames, np.int64)
    frame_counts = np.empty(most_frames, np.int64)
    own_slots = np.empty(most_frames, np.uint64)  # its place in the table with the current class
    # For each frame of one word, with one candidate in its holes:
    filled = np.empty(most_frames, np.int64)  # its key
    uses = np.empty(most_frames, np.int64)  # how often the candidate occurs in that key
    before = np.empty(most_frames)  # the count of that key before the frame arrives
    gains = np.empty(most_frames)
    # The frames in which the candidate occurs more than once, and a hash table of their keys.
    repeating = np.empty(most_frames, np.uint64)
    arrived_keys = np.empty(2 * table_size(most_frames), np.int64)
    arrived_counts = np.empty(len(arrived_keys), np.int64)

    for word in range(len(current)):
        n_frames = 0
        for i in range(offsets[word], offsets[word + 1]):
            holes[n_frames] = 0
            for at in range(width):
                holes[n_frames] |= (field(keys[i], at, bits) == hole) << (bits * at)
            if holes[n_frames]:  # else this run of positions misses the word, and cannot change
                rest[n_frames] = keys[i] - holes[n_frames] * hole
                frame_counts[n_frames] = counts[i]
                own_key = _filled_key(
                    rest[n_frames], holes[n_frames], current[word], width, unordered, bits
                )
                own_slots[n_frames] = locate(table_keys, own_key)
                table_counts[own_slots[n_frames]] -= counts[i]
                n_frames += 1

        # There is one short loop for each step, so that the arithmetic vectorises.
        for c in range(candidates.shape[1]):
            k = candidates[word, c]
            for i in range(n_frames):
                filled[i] = _filled_key(rest[i], holes[i], k, width, unordered, bits)
                uses[i] = _count_fields(filled[i], k, width, bits)
            n_repeating = 0
            for i in range(n_frames):
                before[i] = table_counts[locate(table_keys, filled[i])]
                repeating[np.uint64(n_repeating)] = i  # the list grows without a branch
                n_repeating += uses[i] > 1

            # Only where k occurs twice can two frames land on one key, as (_ k c) and (k _ c) do.
            # The later frame then builds on what the earlier one added.
            mask = 2 * table_size(n_repeating) - 1
            for j in range(mask + 1):
                arrived_keys[j] = -1
                arrived_counts[j] = 0
            for j in range(n_repeating):
                i = repeating[j]
                slot = probe(arrived_keys, mask, filled[i])
                arrived_keys[slot] = filled[i]
                before[i] += arrived_counts[slot]
                arrived_counts[slot] += frame_counts[i]
                other_uses = uses[i] - _count_fields(holes[i], 1, width, bits)
                log_factor = _LOG_FACTORIAL[uses[i]] - _LOG_FACTORIAL[other_uses]
                log_mu_gains[word, c] += frame_counts[i] * log_factor

            for i in range(n_frames):
                gains[i] = xlogx(before[i] + frame_counts[i]) - xlogx(before[i])
            total = 0.0
            for i in range(n_frames):
                total += gains[i]
            xlogx_gains[word, c] = total

        for i in range(n_frames):
            table_counts[own_slots[i]] += frame_counts[i]
