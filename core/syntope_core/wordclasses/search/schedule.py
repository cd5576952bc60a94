"""The stages of a search. docs/search.md explains them.

The weights and lengths were chosen on the benchmarks' corpora, and are the same for every language.
"""

from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Int64s
from syntope_core.wordclasses.search.criteria import Objective

# For a small K, the first stages have OVERSHOOT times as many classes, up to a limit. That lets a
# small class form before a large one swallows it. Past the limit, there are small classes anyway.
OVERSHOOT = 2.4
MOST_BY_OVERSHOOT = 40
# A warm start keeps at most so many classes. Merging them costs the cube of their number.
MOST_BEFORE_MERGING = 320
# The temperature of each sweep of annealing, in nats.
COOLING = tuple(np.geomspace(4.0, 0.3, 12).round(6).tolist())
# Annealing helps words whose evidence is thin. From so many tokens on, half its sweeps do as well.
LARGE_CORPUS = 4_000_000
# The weight of the spelling prior in the last stages. Under abstraction it is halved.
FINAL_SPELLING_WEIGHT = 0.8
# Past so many classes, the sweep of `ci` and the last sweeps gain too little for their time.
MANY_CLASSES = 100
# Many classes are then small, and a block's rare words would flood the same one. So in each block,
# a class may grow by only this share of its words.
MOST_GROWTH = 0.1
# A stage without noise ends once a sweep moves no more than this share of its words.
SETTLED_SHARE = 0.002
# Without noise, a word whose margin is over so many nats, plus so many for each of its tokens,
# rests until the next sweep that visits all. That halves the last stage's time, at little cost.
RESTING_MARGIN = 2.0
RESTING_MARGIN_PER_TOKEN = 0.03
VISIT_ALL_EVERY = 4  # sweeps

# The exchange search of a large corpus sees a sample of so many tokens, or so many for each class
# if that is more. A corpus is large if it has over twice as many.
SEARCHED_TOKENS = 3_000_000
SEARCHED_TOKENS_PER_CLASS = 25_000
# A word takes part in that search if it has so many tokens in the sample, on average.
TOKENS_TO_TAKE_PART = 1
# With so many tokens in the sample, a word keeps the class that it got there. The others are placed
# in wide passes, each by the contexts of at most so many of its tokens.
TOKENS_TO_SETTLE = 32
WIDE_PASSES = 2


@dataclass(frozen=True)
class Stage:
    """A series of sweeps with one criterion and one number of classes."""

    objective: Objective
    n_classes: int
    words: range  # the ids of the words that may move
    temperatures: tuple[float, ...]  # one for each sweep that the stage may take
    spelling_weight: float
    shortlist: int = 3  # a word tries only so many classes exactly: its own, and the screen's best
    n_offered: int | None = None  # if given, every word tries the first so many classes instead
    lets_words_rest: bool = True

    @property
    def anneals(self) -> bool:
        """Whether the stage has noise. It then draws from the screen's estimates alone."""
        return any(self.temperatures)


def plan_stages(
    n_classes: int,
    objective: Objective,
    counts: Int64s,
    n_frequent: int,
    n_start_classes: int | None,
    most_classes: int,
) -> list[Stage]:
    """The stages that search the first `n_frequent` words, and then place the others.

    `n_start_classes` is given for a warm start, which replaces the stages of likelihood.
    `most_classes` is the most that the words can fill.
    """
    frequent = range(n_frequent)
    stages = []
    if n_start_classes is None:
        overshoot = min(round(OVERSHOOT * n_classes), MOST_BY_OVERSHOOT, most_classes)
        n_first = max(n_classes, overshoot)
        cooling = COOLING if counts.sum() < LARGE_CORPUS else COOLING[::2]
        stages.append(Stage("brown", n_first, frequent, cooling, spelling_weight=0.7))
        if objective != "brown" and n_classes <= MANY_CLASSES:
            stages.append(Stage("ci", n_first, frequent, (0.0,), spelling_weight=1.2))
    elif n_start_classes > n_classes:
        # This stage has no sweeps. It is there for the merges at its end.
        stages.append(Stage("brown", n_start_classes, frequent, (), spelling_weight=0.7))

    spelling_weight = FINAL_SPELLING_WEIGHT / (2 if objective == "abstraction" else 1)
    n_sweeps = 12 if n_classes <= MANY_CLASSES else 8
    stages.append(Stage(objective, n_classes, frequent, (0.0,) * n_sweeps, spelling_weight))
    if n_frequent < len(counts):
        rare = range(n_frequent, len(counts))
        stages.append(Stage(objective, n_classes, rare, (0.0, 0.0), FINAL_SPELLING_WEIGHT))
    return stages
