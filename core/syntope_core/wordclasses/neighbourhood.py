"""The partitions that fill the information space of the Syntax paper's Figures 1 and 2."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Int32s

MOST_CLASSES = 2000  # as in Figure 2


@dataclass(frozen=True)
class Recipe:
    """How a partition is made from the given one. A worker makes it for itself."""

    family: str
    classes: int = 0
    noise: float | None = None  # the share of words that get a random class
    listed: tuple[int, ...] = ()  # each word's class, where the vocabulary is tiny

    def make(self, given: Int32s, rng: np.random.Generator) -> Int32s:
        words, size = len(given), int(given.max()) + 1
        made: np.ndarray = given
        match self.family:
            case "all":
                made = np.array(self.listed)
            case "noisy":
                made = np.where(
                    rng.random(words) < (self.noise or 0), rng.integers(size, size=words), given
                )
            case "merged":
                made = _onto(size, self.classes, rng)[given]
            case "split":
                extra = given[
                    rng.integers(words, size=self.classes - size)
                ]  # large ones split more
                parts = 1 + np.bincount(extra, minlength=size)
                made = (np.cumsum(parts) - parts)[given] + rng.integers(parts[given])
            case "random":
                made = _onto(words, self.classes, rng)
        return made.astype(np.int32)


def _onto(items: int, classes: int, rng: np.random.Generator) -> np.ndarray:
    """A random class for each item, with none left empty."""
    return rng.permutation(np.r_[:classes, rng.integers(classes, size=items - classes)])


def around(classes: int | None, words: int, points: int) -> list[Recipe]:
    """The given partition, of so many classes, and like numbers of each family. Or random ones."""
    most = min(words, MOST_CLASSES)
    sizes = {"random": (2, most)}
    if classes:
        sizes = {"noisy": (1, 1), "merged": (2, classes - 1), "split": (classes + 1, most)} | sizes
    sizes = {family: (low, high) for family, (low, high) in sizes.items() if low <= high}
    recipes = [Recipe("partition")] if classes else []
    shares = np.array_split(np.arange(points - len(recipes)), len(sizes) or 1)
    for (family, (low, high)), share in zip(sizes.items(), shares, strict=False):
        if family == "noisy":
            recipes += [
                Recipe(family, noise=n) for n in np.geomspace(0.005, 1, len(share)).tolist()
            ]
        else:
            recipes += [Recipe(family, round(k)) for k in np.geomspace(low, high, len(share))]
    return recipes


def every(words: int) -> Iterator[Recipe]:
    """Each partition once: a word joins a class of the words before it, or starts the next."""

    def grown(start: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        if len(start) == words:
            yield start
        else:
            for k in range(max(start) + 2):
                yield from grown((*start, k))

    return (Recipe("all", listed=classes) for classes in grown((0,)))
