"""Choosing the frames with which `probe` asks whether a model is more additive over good syntax.

A frame is a frequent pattern of classes with some words for each slot. Filling the slots in every
way gives a grid of grammatical phrases. Reordering the slots gives a grid of ungrammatical ones.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations, product

Pattern = tuple[int, ...]
_MOST_CANDIDATES = 2000  # frames to choose among; this bounds the time on a corpus of many patterns


@dataclass(frozen=True)
class Frame:
    """A pattern, the words that fill its slots, and the order that scrambles it."""

    pattern: Pattern
    scrambled_order: tuple[int, ...]  # the permutation of the slots that the corpus uses least
    fillers: list[Sequence[str]]  # the words for each slot

    @property
    def scrambled(self) -> Pattern:
        """The pattern with its slots in the scrambled order."""
        return tuple(self.pattern[slot] for slot in self.scrambled_order)

    def texts(self) -> list[str]:
        """The phrase in every cell of the frame's grid, and then each phrase again, scrambled."""
        cells = list(product(*self.fillers))
        in_order = [" ".join(cell) for cell in cells]
        scrambled = [" ".join(cell[slot] for slot in self.scrambled_order) for cell in cells]
        return in_order + scrambled


def choose(
    counts: Mapping[Pattern, int],
    members: Mapping[int, Sequence[str]],
    n_frames: int,
    words_per_slot: int,
) -> list[Frame]:
    """Choose the frames whose scrambled order is rarest beside their own order.

    So the most frequent patterns with an order that never occurs come first. `counts` is the tally
    of the corpus's patterns. `members` has the words of each class, the most frequent first.
    """
    candidates = []
    for pattern in sorted(counts, key=lambda pattern: (-counts[pattern], pattern)):
        fillers = _fillers(pattern, members, words_per_slot)
        if len(set(pattern)) < 2 or min(map(len, fillers)) < 2:
            continue
        options = (Frame(pattern, order, fillers) for order in permutations(range(len(pattern))))
        frame = min(options, key=lambda option: counts.get(option.scrambled, 0))
        if counts.get(frame.scrambled, 0) < counts[pattern]:
            candidates.append(frame)
        if len(candidates) == _MOST_CANDIDATES:
            break
    candidates.sort(key=lambda frame: counts.get(frame.scrambled, 0) / counts[frame.pattern])
    return candidates[:n_frames]


def _fillers(
    pattern: Pattern, members: Mapping[int, Sequence[str]], words_per_slot: int
) -> list[Sequence[str]]:
    """The words for each slot. Slots of the same class take its words in turn, and share none."""
    n_slots_of_class = Counter(pattern)
    fillers = []
    for slot, k in enumerate(pattern):
        turn = pattern[:slot].count(k)
        fillers.append(members.get(k, [])[turn :: n_slots_of_class[k]][:words_per_slot])
    return fillers
