"""What the driver of a search and its workers send each other.

The whole state of a search is each word's class, and a version. A worker's tables are only a cache
of that: every worker keeps a copy, and applies the same integer changes to it.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.wordclasses.search.schedule import Stage
from syntope_core.wordclasses.search.sharding import N_BLOCKS
from syntope_core.wordclasses.search.tallies import PatternCounts


class Version(NamedTuple):
    """Names a state of the search, by the block of words that is to move next."""

    stage: int
    sweep: int
    block: int

    def following(self) -> "Version":
        """The version after this block has moved, in the same stage."""
        sweep, block = divmod(self.sweep * N_BLOCKS + self.block + 1, N_BLOCKS)
        return Version(self.stage, sweep, block)


@dataclass(frozen=True)
class Moves:
    """Some words, and the class that each of them moves to."""

    words: Int64s
    targets: Int32s


@dataclass(frozen=True)
class Update:
    """What takes a worker's tables from one version to the next."""

    before: Version
    moves: Moves
    changes: PatternCounts  # empty if no word moves


@dataclass(frozen=True)
class SearchState:
    """The state of a search as its driver knows it, just before a block moves."""

    stage: Stage
    version: Version
    class_of_word: Int32s  # (V,), with K for a word that waits
    last_update: Update | None = None  # from the version before this one, if there is one


@dataclass(frozen=True)
class Snapshot:
    """A state with the counts of its patterns, from which a worker can build its tables."""

    state: SearchState
    patterns: PatternCounts


@dataclass(frozen=True)
class Choices:
    """For each of some words: its best class, its second best, and the margin in nats."""

    words: Int64s
    best: Int32s
    runner_up: Int32s
    margin: Floats

    @classmethod
    def from_scores(cls, words: Int64s, candidates: Int32s, scores: Floats) -> Self:
        """From each word's candidates (words, C), ascending, and their scores (words, C).

        Ties go to the lowest class.
        """
        rows = np.arange(len(words))
        first = scores.argmax(axis=1)
        others = scores.copy()
        others[rows, first] = -np.inf
        second = others.argmax(axis=1)
        margin = scores[rows, first] - others[rows, second]
        return cls(words, candidates[rows, first], candidates[rows, second], margin)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """The choices of all the parts, of which there may be none."""
        return cls(
            np.concatenate([np.empty(0, np.int64), *(part.words for part in parts)]),
            np.concatenate([np.empty(0, np.int32), *(part.best for part in parts)]),
            np.concatenate([np.empty(0, np.int32), *(part.runner_up for part in parts)]),
            np.concatenate([np.empty(0), *(part.margin for part in parts)]),
        )


class TraceScores(NamedTuple):
    """How good the current classes are, for the trace of the search."""

    bigram_information: float  # between the classes of neighbours, in nats
    x: float | None  # x and y are unknown in a stage that only counts bigrams
    y: float | None
