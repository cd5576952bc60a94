"""Evidence about a word's class that does not come from its contexts.

There are two sorts, `spelling` and `kinds`. A backend adds the scores of both to those of the
criterion. On a CPU it does so through `Evidence`.
"""

from typing import Protocol, TypeVar

Array = TypeVar("Array")


class EvidenceScores(Protocol[Array]):
    """What one sort of evidence says of a batch of words, in nats, up to a constant for each."""

    def add_estimates(self, scores: Array) -> None:
        """Add to `scores` (words, classes) an estimate for every class, for the screen."""

    def exact(self, candidates: Array) -> Array:
        """The exact score (words, C) of each of the words' candidates (words, C)."""


class Evidence(Protocol[Array]):
    """A table of how some property of words is distributed over the classes."""

    def move(self, words: Array, sources: Array, targets: Array) -> None:
        """Bring the table up to date after the words have moved from `sources` to `targets`."""

    def score(self, words: Array, current: Array) -> EvidenceScores[Array]:
        """Score the words, with each left out of its `current` class. Valid until the next move."""
