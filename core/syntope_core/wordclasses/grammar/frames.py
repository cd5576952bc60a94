"""Frames: a frequent pattern filled with words of its classes, and the same words out of order."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations, product

Pattern = tuple[int, ...]
_CANDIDATES = 2000


@dataclass(frozen=True)
class Frame:
    pattern: Pattern
    order: tuple[int, ...]  # of its slots, such that the corpus uses it least
    fillers: list[Sequence[str]]  # for each slot

    @property
    def scrambled(self) -> Pattern:
        return tuple(self.pattern[slot] for slot in self.order)

    def texts(self) -> list[str]:
        """Every cell of its grid, and then every cell again, scrambled."""
        cells = list(product(*self.fillers))
        return [" ".join(c) for c in cells] + [" ".join(c[i] for i in self.order) for c in cells]


def choose(
    counts: Mapping[Pattern, int], members: Mapping[int, Sequence[str]], frames: int, words: int
) -> list[Frame]:
    """The most frequent patterns with an order that never occurs, then those that come closest.

    `members` lists the words that may fill a slot of each class, the most frequent first.
    """
    found = []
    for pattern in sorted(counts, key=lambda pattern: (-counts[pattern], pattern)):
        uses = Counter(pattern)
        # A class that comes twice gives each slot other words.
        fillers = [
            members.get(k, [])[pattern[:slot].count(k) :: uses[k]][:words]
            for slot, k in enumerate(pattern)
        ]
        if len(uses) > 1 and min(map(len, fillers)) >= 2:
            options = (
                Frame(pattern, order, fillers) for order in permutations(range(len(pattern)))
            )
            frame = min(options, key=lambda option: counts.get(option.scrambled, 0))
            found += [frame] * (counts.get(frame.scrambled, 0) < counts[pattern])
        if len(found) == _CANDIDATES:
            break
    return sorted(found, key=lambda frame: counts.get(frame.scrambled, 0) / counts[frame.pattern])[
        :frames
    ]
