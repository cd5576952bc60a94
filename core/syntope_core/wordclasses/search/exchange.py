"""The exchange algorithm, a block of words at a time, through the stages of a schedule."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Bools, Floats, Int32s, Int64s
from syntope_core.wordclasses.search import schedule
from syntope_core.wordclasses.search.bigrams import pairs_of
from syntope_core.wordclasses.search.indexing import BLOCKS
from syntope_core.wordclasses.search.keys import Alphabet
from syntope_core.wordclasses.search.merging import merge_down
from syntope_core.wordclasses.search.problem import (
    Changes,
    Choices,
    Moves,
    Pins,
    Place,
    Problem,
    Turn,
    Update,
    Version,
)
from syntope_core.wordclasses.search.schedule import Stage

# A stage without noise ends once a sweep moves no more than this share of its words.
SETTLED = 0.002


class Crew(Protocol):
    """Whoever holds the contexts. Each answer covers all the shards concerned."""

    def count(self, classes: Int32s, alphabet: Alphabet, windows: list[int]) -> Changes:
        """The tables of an assignment."""

    def choose(self, turn: Turn, awake: Bools) -> Choices:
        """The choices of the block's words. `awake` says, for each of them, whether to ask it."""

    def recount(self, turn: Turn, moves: Moves) -> Changes:
        """What moves in the turn's block do to the tables."""

    def place(self, turn: Turn) -> Place: ...


@dataclass(frozen=True)
class Sweep:
    """A row of the search's trace."""

    stage: int
    objective: str
    classes: int
    sweep: int
    temperature: float
    moved: int
    bigram_information: float  # between the classes of neighbours, in nats
    x: float | None  # unknown in a stage that only counts bigrams
    y: float | None


@dataclass
class Standing:
    """Where a search stands between two sweeps. It can go on from here as if it had not stopped."""

    stage: int
    sweep: int
    classes: Int32s
    # As they were when the word was last visited. The margin is in nats.
    runner_up: Int32s
    margin: Floats
    trace: list[Sweep]
    homes: Int32s  # for each class of the first stage, the class that it is now a part of

    @classmethod
    def at_start(cls, classes: Int32s, size: int) -> "Standing":
        """`classes` has the first stage's `size` classes, none of them empty."""
        runner_up, margin = np.zeros_like(classes), np.zeros(len(classes))
        return cls(0, 0, classes, runner_up, margin, [], np.arange(size, dtype=np.int32))

    def to_arrow(self) -> pa.RecordBatch:
        rest = [self.stage, self.sweep, [astuple(sweep) for sweep in self.trace]]
        columns = {"class": self.classes, "runner_up": self.runner_up, "margin": self.margin}
        metadata = {"standing": json.dumps(rest), "homes": json.dumps(self.homes.tolist())}
        return pa.record_batch(columns, metadata=metadata)

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> "Standing":
        stage, sweep, trace = json.loads(batch.schema.metadata[b"standing"])
        classes, runner_up, margin = (column.to_numpy().copy() for column in batch.columns)
        # A checkpoint of version 0.1.0 has no homes.
        homes = np.array(json.loads(batch.schema.metadata.get(b"homes", "[]")), np.int32)
        return cls(stage, sweep, classes, runner_up, margin, [Sweep(*row) for row in trace], homes)


class Search:
    def __init__(
        self,
        problem: Problem,
        stages: Sequence[Stage],
        standing: Standing,
        crew: Crew,
        pins: Pins | None = None,
    ) -> None:
        self._problem, self._stages, self._crew, self._now = problem, stages, crew, standing
        self._pins = pins

    def sweeps(self, on_block: Callable[[], None] = lambda: None) -> Iterator[Standing]:
        """The rest of the current stage: sweep until the words settle, then merge classes."""
        now = self._now
        stage, following = self._stages[now.stage], self._stages[now.stage + 1 :]
        turn = Turn(stage, Version(now.stage, now.sweep, block=0), now.classes)
        sizes = np.bincount(now.classes, minlength=stage.classes + 1)

        for temperature in stage.temperatures[now.sweep :]:
            moved, awake = 0, self._awake(stage)
            for block in range(BLOCKS):
                update = self._move_block(turn, awake[block::BLOCKS], sizes)
                turn = Turn(stage, turn.version.following(), now.classes, update)
                moved += len(update.moves.words)
                on_block()
            now.sweep += 1
            step = now.stage + 1, stage.objective, stage.classes, now.sweep, temperature, moved
            now.trace.append(Sweep(*step, *self._crew.place(turn)))
            if not temperature and moved <= SETTLED * len(stage.words):
                break
            yield now

        if following and (fewer := following[0].classes) < stage.classes:
            pinned = self._pins.classes if self._pins else 0
            home = merge_down(self._pairs(stage), stage.classes, fewer, pinned)
            now.classes = np.append(home, np.int32(Alphabet(fewer).waiting))[now.classes]
            now.homes = home[now.homes]
        now.stage, now.sweep = now.stage + 1, 0
        yield now

    def _awake(self, stage: Stage) -> Bools:
        """A word that won its class by a wide margin sits out the next sweeps."""
        now, awake = self._now, _among(stage.words, len(self._now.classes))
        if not stage.anneals and now.sweep % schedule.WAKE_EVERY:
            wide = schedule.RESTING_MARGIN + schedule.RESTING_MARGIN_A_TOKEN * self._problem.counts
            awake &= now.margin <= wide
        return awake

    def _move_block(self, turn: Turn, awake: Bools, sizes: Int64s) -> Update:
        """`sizes` has the number of words in each class, and is kept up to date."""
        now, choices = self._now, self._crew.choose(turn, awake)
        current = now.classes[choices.words]
        if self._pins:
            choices = hold(choices, self._pins.words[choices.words], current)
        if turn.stage.classes > schedule.MANY_CLASSES:
            choices = limit_growth(choices, current, sizes)
        choices = keep_classes_alive(choices, current, sizes)
        now.runner_up[choices.words], now.margin[choices.words] = choices.runner_up, choices.margin
        moving = choices.best != current
        moves = Moves(choices.words[moving], choices.best[moving])
        changes = self._crew.recount(turn, moves) if moving.any() else {}
        sizes += _net(choices.best, current, len(sizes))
        now.classes[moves.words] = moves.targets
        return Update(turn.version, moves, changes)

    def _pairs(self, stage: Stage) -> Floats:
        """The pairs of classes, with each kind of token as one more symbol before them."""
        problem, classes, alphabet = self._problem, self._now.classes, Alphabet(stage.classes)
        pairs = pairs_of(self._crew.count(classes, alphabet, [2])[2], alphabet)
        for kinds in problem.kinds:
            table = kinds.weight * kinds.table(problem.counts, classes, stage.classes + 1)
            pairs = np.pad(pairs, (0, len(table)))
            pairs[-len(table) :, : stage.classes] = table[:, :-1]
        return pairs


def local_choices(stage: Stage, number: int, classes: Int32s, crew: Crew) -> Choices:
    """Each word's best class while all the others stay put: the test of the paper's section 5.2."""
    turn, awake = Turn(stage, Version(number, 0, 0), classes), _among(stage.words, len(classes))
    choices, nobody = [], Moves(np.empty(0, np.int64), np.empty(0, np.int32))
    for block in range(BLOCKS):
        choices.append(crew.choose(turn, awake[block::BLOCKS]))
        turn = Turn(stage, turn.version.following(), classes, Update(turn.version, nobody, {}))
    return Choices.joined(choices)


def _among(some: range, words: int) -> Bools:
    chosen = np.zeros(words, bool)
    chosen[some.start : some.stop] = True
    return chosen


def _net(joined: Int32s, left: Int32s, classes: int) -> Int64s:
    return np.bincount(joined, minlength=classes) - np.bincount(left, minlength=classes)


def hold(choices: Choices, held: Bools, current: Int32s) -> Choices:
    """A word that is held back has the class it wanted as its runner-up, at a margin of 0."""
    held = held & (choices.best != current)
    return Choices(
        choices.words,
        np.where(held, current, choices.best),
        np.where(held, choices.best, choices.runner_up),
        np.where(held, 0.0, choices.margin),
    )


def limit_growth(choices: Choices, current: Int32s, sizes: Int64s) -> Choices:
    """Let only the most frequent of a class's joiners in. Words that wait must go somewhere."""
    movers = np.flatnonzero((choices.best != current) & (current < len(sizes) - 1))
    movers = movers[np.lexsort((choices.words[movers], choices.best[movers]))]
    targets, held = choices.best[movers], np.zeros(len(current), bool)
    place_in_queue = np.arange(len(movers)) - np.searchsorted(targets, targets)
    held[movers] = place_in_queue > schedule.MOST_GROWTH * sizes[targets]
    return hold(choices, held, current)


def keep_classes_alive(choices: Choices, current: Int32s, sizes: Int64s) -> Choices:
    """Hold back the most frequent leaver of any class that the moves would empty.

    Abstraction can prefer fewer classes than were asked for. The last of `sizes` is that of the
    words that wait.
    """
    while len(
        emptied := np.flatnonzero((sizes + _net(choices.best, current, len(sizes)))[:-1] == 0)
    ):
        heads = [choices.words[current == k].min() for k in emptied]
        choices = hold(choices, np.isin(choices.words, heads), current)
    return choices
