"""What a worker must be able to do for a search. `cpu` and `torch` each implement it."""

from collections.abc import Iterable
from typing import Protocol

from syntope_core.arrays import Floats, Int32s
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.contexts import ContextShard
from syntope_core.wordclasses.search.messages import (
    Choices,
    Moves,
    Snapshot,
    TraceScores,
    Update,
    Version,
)
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.tallies import PatternCounts


class SearchBackend(Protocol):
    """One worker's copy of the tables of one stage, and what it computes from them.

    The static methods are for what a worker does before it has tables. Every shard that a backend
    is given must have gone through its `upload`. Only `apply` changes the tables.
    """

    version: Version  # of the state that the tables describe

    def __init__(self, problem: Problem, snapshot: Snapshot, device: str) -> None:
        """Build the tables on a device, which is named as torch names it."""

    @staticmethod
    def upload(shard: ContextShard, device: str) -> ContextShard:
        """The shard, with its rows where this backend can read them."""

    @staticmethod
    def count_patterns(
        shards: Iterable[ContextShard],
        class_of_word: Int32s,
        alphabet: Alphabet,
        window_sizes: list[int],
        device: str,
    ) -> PatternCounts:
        """Some shards' share of the counts of patterns. The shares of all shards add up to them."""

    def scores(self, shard: ContextShard) -> tuple[Int32s, Floats]:
        """The classes that each word tries (words, C), ascending, and their scores in nats."""

    def choose(self, shard: ContextShard) -> Choices:
        """The best class for each of a shard's words, while all other words stay put."""

    def count_changes(self, shards: Iterable[ContextShard], moves: Moves) -> PatternCounts:
        """Some shards' share of what a block's moves, made all at once, do to the counts."""

    def apply(self, update: Update) -> None:
        """Take the tables to the next version."""

    def trace_scores(self) -> TraceScores:
        """How good the current classes are."""


def backend_for(device: str) -> type[SearchBackend]:
    """The backend for a device. Only a device other than "cpu" makes a worker import torch."""
    if device == "cpu":
        from syntope_core.wordclasses.search.cpu.backend import CpuBackend

        return CpuBackend
    from syntope_core.wordclasses.search.torch.backend import TorchBackend

    return TorchBackend
