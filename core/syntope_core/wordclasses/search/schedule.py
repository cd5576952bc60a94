"""The stages of a search. docs/search.md explains them.

The weights and lengths were chosen on the benchmarks' corpora, and are the same for every language.
"""

from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Int64s
from syntope_core.wordclasses.search.criteria import Objective

# For few classes, the first stages have this many times as many, up to a limit. That lets a small
# class form before a large one swallows it. Past the limit, there are small classes anyway.
OVERSHOOT, MOST_BY_OVERSHOOT = 2.4, 40
MOST_BEFORE_MERGING = 320  # in a warm start. Merging them costs the cube of their number
COOLING = tuple(np.geomspace(4.0, 0.3, 12).round(6).tolist())  # nats
# Annealing helps words whose evidence is thin. From so many tokens on, half its sweeps do as well.
MUCH_EVIDENCE = 4_000_000
LAST_SPELLING = 0.8
# Past so many classes, a sweep of `ci` and the last sweeps no longer earn their time. Many classes
# are then small, and a block's rare words would flood the same one, so it may grow only so much.
MANY_CLASSES, MOST_GROWTH = 100, 0.1
# Without noise, a word whose margin is over so many nats, plus so many for each of its tokens,
# rests until the next sweep that wakes all. That halves the last stage's time, at little cost.
RESTING_MARGIN, RESTING_MARGIN_A_TOKEN, WAKE_EVERY = 2.0, 0.03, 4


@dataclass(frozen=True)
class Stage:
    objective: Objective
    classes: int
    words: range  # the ids of the words that may move
    temperatures: tuple[float, ...]  # one for each sweep that it may take
    spelling: float  # the weight of the spelling prior
    shortlist: int = 3  # a word tries only so many classes exactly: its own, and the screen's best
    offered: int | None = None  # in place of that, every word tries the first so many classes

    @property
    def anneals(self) -> bool:
        """Such a stage draws classes from the screen's estimates, and scores no move exactly."""
        return any(self.temperatures)


def plan(
    classes: int, objective: Objective, counts: Int64s, frequent: int, start: int | None, room: int
) -> list[Stage]:
    """Search the `frequent` first of the words, and place the others at the end.

    `start` is the number of classes in a warm start, which replaces the likelihood stages.
    `room` is the most classes that the words can fill.
    """
    words, searched = len(counts), range(frequent)
    stages = []
    if start is None:
        many = max(classes, min(round(OVERSHOOT * classes), MOST_BY_OVERSHOOT, room))
        cooling = COOLING if counts.sum() < MUCH_EVIDENCE else COOLING[::2]
        stages.append(Stage("brown", many, searched, cooling, spelling=0.7))
        if objective != "brown" and classes <= MANY_CLASSES:
            stages.append(Stage("ci", many, searched, (0.0,), spelling=1.2))
    elif start > classes:
        stages.append(Stage("brown", start, searched, (), spelling=0.7))  # there to be merged
    spelling = LAST_SPELLING / (2 if objective == "abstraction" else 1)
    sweeps = 12 if classes <= MANY_CLASSES else 8
    stages.append(Stage(objective, classes, searched, (0.0,) * sweeps, spelling))
    if frequent < words:
        stages.append(
            Stage(objective, classes, range(frequent, words), (0.0,) * 2, spelling=LAST_SPELLING)
        )
    return stages
