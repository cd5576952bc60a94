"""The partitions that `space` places in the information space.

They are those of Figures 1 and 2 of Bailly, Leblond and Gábor (2023).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from syntope_core.arrays import Int32s

_MOST_CLASSES = 2000  # as in Figure 2
_LEAST_NOISE = 0.005  # the noisy copies go from nearly the given partition to a random one

Family = Literal["partition", "noisy", "merged", "split", "random", "all"]


@dataclass(frozen=True)
class PartitionVariant:
    """A description of a partition, from which a worker builds it. Its family is one of these:

    partition   the given partition itself
    noisy       the given one, where a share `noise` of the words get a random class
    merged      the given one, with its classes merged at random down to `n_classes`
    split       the given one, with its classes split at random up to `n_classes`
    random      a random partition into `n_classes`
    all         one of all the partitions of a tiny vocabulary, listed in `class_of_word`
    """

    family: Family
    n_classes: int = 0
    noise: float | None = None
    class_of_word: tuple[int, ...] = ()

    def build(self, given: Int32s, rng: np.random.Generator) -> Int32s:
        """Each word's class in this variant, from each word's class in the `given` partition."""
        n_words = len(given)
        n_given_classes = int(given.max()) + 1
        class_of_word: np.ndarray = given
        match self.family:
            case "all":
                class_of_word = np.array(self.class_of_word)
            case "noisy":
                is_moved = rng.random(n_words) < (self.noise or 0)
                random_class = rng.integers(n_given_classes, size=n_words)
                class_of_word = np.where(is_moved, random_class, given)
            case "merged":
                class_of_word = _random_classes(n_given_classes, self.n_classes, rng)[given]
            case "split":
                # Each further class comes out of a random word's class, so large ones split more.
                to_split = given[rng.integers(n_words, size=self.n_classes - n_given_classes)]
                n_pieces = 1 + np.bincount(to_split, minlength=n_given_classes)
                first_piece = np.cumsum(n_pieces) - n_pieces
                class_of_word = first_piece[given] + rng.integers(n_pieces[given])
            case "random":
                class_of_word = _random_classes(n_words, self.n_classes, rng)
        return class_of_word.astype(np.int32)


def _random_classes(n_items: int, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    """A random class for each item, such that no class is left empty."""
    rest = rng.integers(n_classes, size=n_items - n_classes)
    return rng.permutation(np.concatenate([np.arange(n_classes), rest]))


def variants(n_classes: int | None, n_words: int, n_points: int) -> list[PartitionVariant]:
    """A given partition of `n_classes`, followed by about equally many variants of each family.

    Within a family, the noise or the number of classes rises in geometric steps. If `n_classes` is
    None there is no given partition, and all the variants are random.
    """
    most_classes = min(n_words, _MOST_CLASSES)
    chosen = []
    ranges: dict[Family, tuple[float, float]] = {}
    if n_classes:
        chosen.append(PartitionVariant("partition"))
        ranges["noisy"] = (_LEAST_NOISE, 1)
        ranges["merged"] = (2, n_classes - 1)
        ranges["split"] = (n_classes + 1, most_classes)
    ranges["random"] = (2, most_classes)
    possible = {family: (low, high) for family, (low, high) in ranges.items() if low <= high}

    points_by_family = np.array_split(np.arange(n_points - len(chosen)), len(possible) or 1)
    for (family, (low, high)), points in zip(possible.items(), points_by_family, strict=False):
        for step in np.geomspace(low, high, len(points)).tolist():
            if family == "noisy":
                chosen.append(PartitionVariant(family, noise=step))
            else:
                chosen.append(PartitionVariant(family, n_classes=round(step)))
    return chosen


def all_partitions(n_words: int) -> Iterator[PartitionVariant]:
    """Every partition of a tiny vocabulary, once each."""

    def completions(start: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        """The next word either joins a class of the words before it, or starts a new class."""
        if len(start) == n_words:
            yield start
        else:
            for k in range(max(start) + 2):
                yield from completions((*start, k))

    return (PartitionVariant("all", class_of_word=classes) for classes in completions((0,)))
