"""The state of a search, and the two things that a shard of words computes from it.

The whole state is the assignment and its version. Tables are a cache of the assignment: the
driver and every actor keep a copy, and apply the same integer changes to it.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from syntope_core.arrays import Bools, Floats, Int32s, Int64s
from syntope_core.information import Statistics
from syntope_core.search import choice
from syntope_core.search.bigrams import Bigrams
from syntope_core.search.contexts import BLOCKS, Contexts
from syntope_core.search.criteria import Criterion
from syntope_core.search.keys import Alphabet, Tallies
from syntope_core.search.kinds import Kinds
from syntope_core.search.schedule import Stage
from syntope_core.search.spelling import Features, Spelling

Surroundings = dict[int, Contexts]  # the same words' contexts, by window size
Changes = dict[int, Tallies]  # to the counts of category patterns, by window size

_SCORES_AT_ONCE = 1 << 20  # words × classes; bounds an actor's memory at any K


@dataclass(frozen=True)
class Problem:
    """What stays the same throughout a search."""

    window: int
    counts: Int64s  # of each word
    identity: Statistics  # of the corpus's windows
    features: Features | None
    seed: int
    pinned: Bools | None = None  # the words that never move
    pinned_classes: int = 0  # they are in the first so many classes, which are never merged
    kinds: Int32s | None = None  # of each word

    def windows(self, stage: Stage) -> list[int]:
        """Bigrams serve every stage: the later ones shortlist classes with them."""
        return [2] if stage.objective == "brown" else sorted({2, self.window})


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
    """What takes the state from one version to the next."""

    before: Version
    after: Version
    moves: Moves
    changes: Changes


@dataclass(frozen=True)
class Snapshot:
    """Enough to rebuild a state."""

    problem: Problem
    stage: Stage
    version: Version
    classes: Int32s  # (V,), with K for a word that waits
    patterns: Changes


@dataclass(frozen=True)
class Choices:
    words: Int64s
    best: Int32s
    runner_up: Int32s
    margin: Floats

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            np.concatenate([np.empty(0, np.int64), *(part.words for part in parts)]),
            np.concatenate([np.empty(0, np.int32), *(part.best for part in parts)]),
            np.concatenate([np.empty(0, np.int32), *(part.runner_up for part in parts)]),
            np.concatenate([np.empty(0), *(part.margin for part in parts)]),
        )


def with_specials(classes: Int32s, alphabet: Alphabet) -> Int32s:
    """The class of every symbol: the words, the boundary and the padding."""
    return np.append(classes, np.array([alphabet.boundary, alphabet.padding], np.int32))


def count_patterns(shard: Surroundings, classes: Int32s, alphabet: Alphabet) -> Changes:
    """A shard's share of the tables of an assignment."""
    symbols = with_specials(classes, alphabet)
    everyone = np.ones(len(symbols), bool)
    return {n: contexts.patterns(everyone, symbols, alphabet) for n, contexts in shard.items()}


def add_up(parts: list[Changes], alphabet: Alphabet) -> Changes:
    return {n: Tallies.total([part[n] for part in parts], alphabet.size**n) for n in parts[0]}


class State:
    def __init__(self, snapshot: Snapshot) -> None:
        self.problem, self.stage, self.version = snapshot.problem, snapshot.stage, snapshot.version
        self.alphabet = Alphabet(self.stage.classes)
        self._symbols = with_specials(snapshot.classes, self.alphabet)
        self.classes = self._symbols[:-2]
        self.bigrams = Bigrams(self.alphabet)
        self.criterion: Criterion | None = None
        if self.stage.objective != "brown":
            self.criterion = Criterion(
                self.stage.objective, self.problem.window, self.alphabet, self.problem.identity
            )
        self._spelling: Spelling | None = None
        self.kinds: Kinds | None = None
        if (kinds := self.problem.kinds) is not None:
            self.kinds = Kinds(kinds, self.problem.counts, self.classes, self.stage.classes)
        self._add(snapshot.patterns)

    def snapshot(self) -> Snapshot:
        patterns = {2: self.bigrams.entries()}
        if self.criterion:
            patterns[self.problem.window] = self.criterion.tables["patterns"].entries()
        return Snapshot(self.problem, self.stage, self.version, self.classes.copy(), patterns)

    def apply(self, update: Update) -> None:
        words, targets = update.moves.words, update.moves.targets
        if self._spelling:
            self._spelling.move(words, self.classes[words], targets)
        if self.kinds:
            self.kinds.move(words, self.classes[words], targets)
        self.classes[words] = targets
        if update.changes:
            self._add(update.changes)
        self.version = update.after

    def choose(self, shard: Surroundings) -> Choices:
        """The best class for each of a shard's words, while all other words stay put."""
        words = shard[2].between(self.stage.words.start, self.stage.words.stop).words
        step = max(_SCORES_AT_ONCE // self.alphabet.classes, 1)
        batches = [words[start : start + step] for start in range(0, len(words), step)]
        return Choices.joined(
            [
                self._choose({n: c.between(batch[0], batch[-1] + 1) for n, c in shard.items()})
                for batch in batches
            ]
        )

    def recount(self, shard: Surroundings, moves: Moves) -> Changes:
        """A shard's share of what a block's moves, made all at once, do to the tables."""
        movers = np.zeros(len(self._symbols), bool)
        movers[moves.words] = True
        after = self._symbols.copy()
        after[moves.words] = moves.targets
        old, new = {}, {}
        for n, contexts in shard.items():
            gone = contexts.patterns(movers, self._symbols, self.alphabet)
            old[n] = Tallies.single(gone.keys, -gone.counts)
            new[n] = contexts.patterns(movers, after, self.alphabet)
        return add_up([new, old], self.alphabet)

    def _add(self, changes: Changes) -> None:
        self.bigrams.add(changes[2])
        if self.criterion:
            self.criterion.add(changes[self.problem.window])

    def scores(self, shard: Surroundings) -> tuple[Int32s, Floats]:
        """The classes that each word tries, and how good each is, in nats."""
        words, classes = shard[2].words, self.alphabet.classes
        current = self.classes[words]
        prior = self._log_prior(words, current)
        scores = prior.copy()
        self.bigrams.add_gains(shard[2].frames(self._symbols, self.alphabet), current, scores)
        if self.criterion and not self.stage.offered:
            candidates = choice.shortlist(scores, current, min(self.stage.shortlist, classes))
        else:
            scores = np.ascontiguousarray(scores[:, : self.stage.offered])
            candidates = np.tile(np.arange(scores.shape[1], dtype=np.int32), (len(words), 1))
        if self.criterion:
            frames = shard[self.problem.window].frames(self._symbols, self.alphabet)
            scores = self.criterion.gains(frames, current, candidates)
            scores += np.take_along_axis(prior, candidates, axis=1)
        return candidates, scores

    def _choose(self, shard: Surroundings) -> Choices:
        words, (candidates, scores) = shard[2].words, self.scores(shard)
        if temperature := self.stage.temperatures[self.version.sweep]:
            key = np.array([self.problem.seed, self.version.stage, self.version.sweep])
            choice.add_noise(scores, words, candidates, temperature, key)
        return Choices(words, *choice.best_two(scores, candidates))

    def _log_prior(self, words: Int64s, current: Int32s) -> Floats:
        if self.problem.features is None:
            return np.zeros((len(words), self.alphabet.classes))
        if self._spelling is None:  # the driver's copy never needs it
            self._spelling = Spelling(self.problem.features, self.classes, self.alphabet.classes)
        prior = self._spelling.log_prior(words, current)
        prior *= self.stage.spelling
        if self.kinds:
            self.kinds.add_gains(words, current, prior)
        return prior
