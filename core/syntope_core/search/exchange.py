"""The exchange algorithm, a block of words at a time, through the stages of a schedule."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Bools, Floats, Int32s, Int64s
from syntope_core.search import schedule
from syntope_core.search.contexts import BLOCKS
from syntope_core.search.keys import Alphabet
from syntope_core.search.merging import merge_down
from syntope_core.search.schedule import Stage
from syntope_core.search.state import (
    Changes,
    Choices,
    Moves,
    Problem,
    Snapshot,
    State,
    Update,
    Version,
)

# A stage without noise ends once a sweep moves no more than this share of its words.
SETTLED = 0.002


class Crew(Protocol):
    """Whoever holds the contexts. Each answer covers all the shards concerned."""

    def count(self, classes: Int32s, alphabet: Alphabet, windows: list[int]) -> Changes:
        """The tables of an assignment."""

    def choose(self, state: State, update: Update | None, awake: Bools) -> Choices:
        """The choices of the block's words that are awake. `update` is what led to the state."""

    def recount(self, state: State, moves: Moves) -> Changes:
        """What moves in the state's block do to the tables."""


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

    @classmethod
    def at_start(cls, classes: Int32s) -> "Standing":
        """`classes` has the first stage's number of classes, none of them empty."""
        return cls(0, 0, classes, np.zeros_like(classes), np.zeros(len(classes)), [])

    def to_arrow(self) -> pa.RecordBatch:
        rest = [self.stage, self.sweep, [astuple(sweep) for sweep in self.trace]]
        columns = {"class": self.classes, "runner_up": self.runner_up, "margin": self.margin}
        return pa.record_batch(columns, metadata={"standing": json.dumps(rest)})

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> "Standing":
        stage, sweep, trace = json.loads(batch.schema.metadata[b"standing"])
        classes, runner_up, margin = (column.to_numpy().copy() for column in batch.columns)
        return cls(stage, sweep, classes, runner_up, margin, [Sweep(*row) for row in trace])


class Search:
    def __init__(
        self, problem: Problem, stages: Sequence[Stage], standing: Standing, crew: Crew
    ) -> None:
        self._problem, self._stages, self._crew, self._now = problem, stages, crew, standing

    def sweeps(self, on_block: Callable[[], None] = lambda: None) -> Iterator[Standing]:
        """The rest of the current stage: sweep until the words settle, then merge classes."""
        now = self._now
        stage, following = self._stages[now.stage], self._stages[now.stage + 1 :]
        windows = self._problem.windows(stage)
        patterns = self._crew.count(now.classes, Alphabet(stage.classes), windows)
        version = Version(now.stage, now.sweep, block=0)
        state = State(Snapshot(self._problem, stage, version, now.classes, patterns))
        now.classes = state.classes

        update = None
        for temperature in stage.temperatures[now.sweep :]:
            moved, awake = 0, self._awake(temperature)
            for _ in range(BLOCKS):
                update = self._move_block(state, update, awake)
                moved += len(update.moves.words)
                on_block()
            now.trace.append(_trace(state, now.sweep, moved))
            now.sweep += 1
            if not temperature and moved <= SETTLED * len(stage.words):
                break
            yield now

        if following and (fewer := following[0].classes) < stage.classes:
            home = merge_down(
                _with_kinds(state), stage.classes, fewer, self._problem.pinned_classes
            )
            merged = np.append(home, Alphabet(fewer).waiting)
            now.classes = merged[now.classes].astype(np.int32)
        now.stage, now.sweep = now.stage + 1, 0
        yield now

    def _awake(self, temperature: float) -> Bools:
        """A word that won its class by a wide margin sits out the next sweeps."""
        now = self._now
        if temperature or now.sweep % schedule.WAKE_EVERY == 0:
            return np.ones(len(now.classes), bool)
        return (
            now.margin
            <= schedule.RESTING_MARGIN + schedule.RESTING_MARGIN_A_TOKEN * self._problem.counts
        )

    def _move_block(self, state: State, previous: Update | None, awake: Bools) -> Update:
        choices = self._crew.choose(state, previous, awake)
        if (pinned := self._problem.pinned) is not None:
            choices = hold(choices, pinned[choices.words], state.classes[choices.words])
        choices = keep_classes_alive(choices, state.classes, state.alphabet)
        self._now.runner_up[choices.words] = choices.runner_up
        self._now.margin[choices.words] = choices.margin
        moving = choices.best != state.classes[choices.words]
        moves = Moves(choices.words[moving], choices.best[moving])
        changes = self._crew.recount(state, moves) if moving.any() else {}
        update = Update(state.version, state.version.following(), moves, changes)
        state.apply(update)
        return update


def local_choices(
    problem: Problem, stage: Stage, number: int, classes: Int32s, crew: Crew
) -> Choices:
    """Each word's best class while all the others stay put: the test of the paper's section 5.2."""
    patterns = crew.count(classes, Alphabet(stage.classes), problem.windows(stage))
    state = State(Snapshot(problem, stage, Version(number, 0, 0), classes, patterns))
    choices, update, nobody = [], None, Moves(np.empty(0, np.int64), np.empty(0, np.int32))
    for _ in range(BLOCKS):
        choices.append(crew.choose(state, update, np.ones(len(classes), bool)))
        update = Update(state.version, state.version.following(), nobody, {})
        state.apply(update)
    return Choices.joined(choices)


def hold(choices: Choices, held: Bools, current: Int32s) -> Choices:
    """A word that is held back has the class it wanted as its runner-up, at a margin of 0."""
    held = held & (choices.best != current)
    return Choices(
        choices.words,
        np.where(held, current, choices.best),
        np.where(held, choices.best, choices.runner_up),
        np.where(held, 0.0, choices.margin),
    )


def keep_classes_alive(choices: Choices, classes: Int32s, alphabet: Alphabet) -> Choices:
    """Hold back the most frequent leaver of any class that the moves would empty.

    Abstraction can prefer fewer classes than were asked for.
    """
    current = classes[choices.words]

    def sizes(of: Int32s) -> Int64s:
        return np.bincount(of, minlength=alphabet.size)[: alphabet.classes]

    outside_block = sizes(classes) - sizes(current)
    while len(emptied := np.flatnonzero(outside_block + sizes(choices.best) == 0)):
        heads = [choices.words[current == k].min() for k in emptied]
        choices = hold(choices, np.isin(choices.words, heads), current)
    return choices


def _with_kinds(state: State) -> Floats:
    """The pairs of classes, with each kind of token as one more symbol that stands before them."""
    if not state.kinds:
        return state.bigrams.pairs
    table = state.kinds.table
    pairs = np.pad(state.bigrams.pairs, (0, len(table)))
    pairs[-len(table) :, : table.shape[1]] = table
    return pairs


def _trace(state: State, sweep: int, moved: int) -> Sweep:
    stage = state.stage
    x, y = state.criterion.position() if state.criterion else (None, None)
    return Sweep(
        state.version.stage + 1,
        stage.objective,
        stage.classes,
        sweep + 1,
        stage.temperatures[sweep],
        moved,
        state.bigrams.mutual_information(),
        x,
        y,
    )
