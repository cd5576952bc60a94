"""What a search is about, and the messages between its driver and its actors.

The whole state is the assignment and its version. Tables are a cache of the assignment: every
actor keeps a copy, and applies the same integer changes to it.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from syntope_core.arrays import Bools, Floats, Int32s, Int64s
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.search.cpu.choice import best_two
from syntope_core.wordclasses.search.hash_table import Scratch
from syntope_core.wordclasses.search.indexing import BLOCKS
from syntope_core.wordclasses.search.keys import Alphabet, Tallies
from syntope_core.wordclasses.search.kinds import Kinds
from syntope_core.wordclasses.search.schedule import Stage
from syntope_core.wordclasses.search.spelling import Features
from syntope_core.wordclasses.windows import as_lists, as_rows

Changes = dict[int, Tallies]  # to the counts of category patterns, by window size
_SETTINGS = TypeAdapter(tuple[int, Statistics, int, list[float], list[int], list[float]])


@dataclass(frozen=True)
class Problem:
    """What stays the same throughout a search."""

    window: int
    counts: Int64s  # of each word
    identity: Statistics  # of the corpus's windows
    seed: int
    features: Features | None = None
    kinds: tuple[Kinds, ...] = ()

    def windows(self, stage: Stage) -> list[int]:
        """Pairs serve every stage, through the screen."""
        return [2] if stage.objective == "brown" else sorted({2, self.window})

    def to_arrow(self) -> pa.RecordBatch:
        """So that actors map what grows with the vocabulary, and share one copy of it."""
        columns: dict[str, object] = {f"kind {i}": k.of_word for i, k in enumerate(self.kinds)}
        columns["count"], weights, values = self.counts, [], []
        if features := self.features:
            columns["features"] = as_lists(features.rows)
            weights, values = features.weights.tolist(), features.values.tolist()
        rest = weights, values, [kinds.weight for kinds in self.kinds]
        settings = _SETTINGS.dump_json((self.window, self.identity, self.seed, *rest))
        return pa.record_batch(columns, metadata={"settings": settings})

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        settings = _SETTINGS.validate_json(batch.schema.metadata[b"settings"])
        (window, identity, seed, weights, values, of_kinds), features = settings, None
        if weights:
            features = Features(as_rows(batch["features"]), np.array(weights), np.array(values))
        kinds = tuple(Kinds(batch[f"kind {i}"].to_numpy(), w) for i, w in enumerate(of_kinds))
        return cls(window, batch["count"].to_numpy(), identity, seed, features, kinds)


@dataclass(frozen=True)
class Pins:
    words: Bools  # those that never move
    classes: int  # they are in the first so many classes, which are never merged


class Version(NamedTuple):
    """The block that is to move next."""

    stage: int
    sweep: int
    block: int

    def following(self) -> "Version":
        return Version(self.stage, *divmod(self.sweep * BLOCKS + self.block + 1, BLOCKS))


@dataclass(frozen=True)
class Moves:
    words: Int64s
    targets: Int32s


@dataclass(frozen=True)
class Update:
    """What takes the state from a version to the next."""

    before: Version
    moves: Moves
    changes: Changes


@dataclass(frozen=True)
class Turn:
    """Where the driver stands."""

    stage: Stage
    version: Version
    classes: Int32s  # (V,), with K for a word that waits
    update: Update | None = None  # that led here


@dataclass(frozen=True)
class Snapshot:
    """Enough to rebuild a state."""

    turn: Turn
    patterns: Changes


@dataclass(frozen=True)
class Choices:
    words: Int64s
    best: Int32s
    runner_up: Int32s
    margin: Floats

    @classmethod
    def among(cls, words: Int64s, candidates: Int32s, scores: Floats) -> Self:
        *two, margin = best_two(scores, scores.shape[1])
        best, runner_up = (candidates[np.arange(len(words)), column] for column in two)
        return cls(words, best, runner_up, margin)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            np.concatenate([np.empty(0, np.int64), *(part.words for part in parts)]),
            np.concatenate([np.empty(0, np.int32), *(part.best for part in parts)]),
            np.concatenate([np.empty(0, np.int32), *(part.runner_up for part in parts)]),
            np.concatenate([np.empty(0), *(part.margin for part in parts)]),
        )


class Place(NamedTuple):
    bigram_information: float  # between the classes of neighbours, in nats
    x: float | None  # unknown in a stage that only counts bigrams
    y: float | None


def with_specials(classes: Int32s, alphabet: Alphabet) -> Int32s:
    """The class of every symbol: the words, the boundary and the padding."""
    return np.append(classes, np.array([alphabet.boundary, alphabet.padding], np.int32))


def add_up(parts: list[Changes], alphabet: Alphabet, scratch: Scratch) -> Changes:
    return {
        n: Tallies.total([part[n] for part in parts], alphabet.size**n, scratch) for n in parts[0]
    }
