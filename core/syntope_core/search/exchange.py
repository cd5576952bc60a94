"""The exchange algorithm, a block of words at a time, through the stages of a schedule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from syntope_core.arrays import Int32s, Int64s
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

    def choose(self, state: State, update: Update | None) -> Choices:
        """The choices of the state's block. `update` is what led to the state."""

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


class Search:
    """Improves `start`, which has the first stage's number of classes, none of them empty."""

    def __init__(
        self, problem: Problem, stages: Sequence[Stage], start: Int32s, crew: Crew
    ) -> None:
        self._problem, self._stages, self._crew = problem, stages, crew
        self._next = 0
        self.classes = start
        # As they were when the word was last visited. The margin is in nats.
        self.runner_up, self.margin = np.zeros_like(start), np.zeros(len(start))
        self.trace: list[Sweep] = []

    def run_next_stage(self, on_block: Callable[[], None] = lambda: None) -> None:
        """Sweep until the words settle, then merge down to the following stage's classes."""
        stage, following = self._stages[self._next], self._stages[self._next + 1 :]
        windows = self._problem.windows(stage)
        patterns = self._crew.count(self.classes, Alphabet(stage.classes), windows)
        version = Version(self._next, sweep=0, block=0)
        state = State(Snapshot(self._problem, stage, version, self.classes, patterns))

        update = None
        for sweep, temperature in enumerate(stage.temperatures):
            moved = 0
            for _ in range(BLOCKS):
                update = self._move_block(state, update)
                moved += len(update.moves.words)
                on_block()
            self.trace.append(_trace(state, sweep, moved))
            if not temperature and moved <= SETTLED * len(stage.words):
                break

        self.classes = state.classes
        if following and (fewer := following[0].classes) < stage.classes:
            merged = np.append(merge_down(state.bigrams, fewer), Alphabet(fewer).waiting)
            self.classes = merged[self.classes].astype(np.int32)
        self._next += 1

    def _move_block(self, state: State, previous: Update | None) -> Update:
        choices = self._crew.choose(state, previous)
        choices = keep_classes_alive(choices, state.classes, state.alphabet)
        self.runner_up[choices.words] = choices.runner_up
        self.margin[choices.words] = choices.margin
        moving = choices.best != state.classes[choices.words]
        moves = Moves(choices.words[moving], choices.best[moving])
        changes = self._crew.recount(state, moves) if moving.any() else {}
        update = Update(state.version, state.version.following(), moves, changes)
        state.apply(update)
        return update


def keep_classes_alive(choices: Choices, classes: Int32s, alphabet: Alphabet) -> Choices:
    """Hold back the most frequent leaver of any class that the moves would empty.

    Abstraction can prefer fewer classes than were asked for. A word that is held back has the
    class it wanted as its runner-up, at a margin of 0.
    """
    current = classes[choices.words]
    best, runner_up, margin = choices.best.copy(), choices.runner_up.copy(), choices.margin.copy()

    def sizes(of: Int32s) -> Int64s:
        return np.bincount(of, minlength=alphabet.size)[: alphabet.classes]

    outside_block = sizes(classes) - sizes(current)
    while True:
        emptied = np.flatnonzero(outside_block + sizes(best) == 0)
        if not len(emptied):
            return Choices(choices.words, best, runner_up, margin)
        for k in emptied:
            leavers = np.flatnonzero(current == k)
            held = leavers[choices.words[leavers].argmin()]
            best[held], runner_up[held], margin[held] = k, best[held], 0.0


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
