"""Reasons to hold a word back from the class that it has chosen.

In every function, `current` has the class of each word of `choices`. `class_sizes` (K + 1,) has the
number of words in each class, and last the number of words that wait.
"""

import numpy as np

from syntope_core.arrays import Bools, Int32s, Int64s
from syntope_core.wordclasses.search import schedule
from syntope_core.wordclasses.search.messages import Choices
from syntope_core.wordclasses.search.problem import Pins


def allowed(
    choices: Choices, current: Int32s, class_sizes: Int64s, pins: Pins | None, limits_growth: bool
) -> Choices:
    """The choices after every reason to hold a word back has had its say."""
    if pins:
        choices = hold(choices, pins.is_pinned[choices.words], current)
    if limits_growth:
        choices = limit_growth(choices, current, class_sizes)
    return keep_classes_alive(choices, current, class_sizes)


def hold(choices: Choices, is_held: Bools, current: Int32s) -> Choices:
    """Keep some words in their classes.

    A word that wanted to leave has the class that it wanted as its runner-up, at a margin of 0.
    """
    is_held = is_held & (choices.best != current)
    return Choices(
        choices.words,
        np.where(is_held, current, choices.best),
        np.where(is_held, choices.best, choices.runner_up),
        np.where(is_held, 0.0, choices.margin),
    )


def limit_growth(choices: Choices, current: Int32s, class_sizes: Int64s) -> Choices:
    """Let a class take in only its most frequent joiners: MOST_GROWTH of its size, and one more.

    Words that wait are exempt, since they must go somewhere.
    """
    is_waiting = current >= len(class_sizes) - 1
    movers = np.flatnonzero((choices.best != current) & ~is_waiting)
    # By target, and within a target by id, which puts the most frequent word first.
    movers = movers[np.lexsort((choices.words[movers], choices.best[movers]))]
    targets = choices.best[movers]
    place_in_queue = np.arange(len(movers)) - np.searchsorted(targets, targets)
    is_held = np.zeros(len(current), bool)
    is_held[movers] = place_in_queue > schedule.MOST_GROWTH * class_sizes[targets]
    return hold(choices, is_held, current)


def keep_classes_alive(choices: Choices, current: Int32s, class_sizes: Int64s) -> Choices:
    """Hold back the most frequent leaver of any class that the moves would empty.

    Abstraction can prefer fewer classes than were asked for. Holding a word back can empty the
    class that it was to join, so this repeats until no class is emptied. In the search of a sample,
    a class can be empty already, if its words are all too rare to be in it.
    """
    while True:
        is_emptied = (sizes_after(choices, current, class_sizes) == 0) & (class_sizes > 0)
        emptied = np.flatnonzero(is_emptied[:-1])
        if len(emptied) == 0:
            return choices
        most_frequent = [choices.words[current == k].min() for k in emptied]
        choices = hold(choices, np.isin(choices.words, most_frequent), current)


def sizes_after(choices: Choices, current: Int32s, class_sizes: Int64s) -> Int64s:
    """`class_sizes` after each word has moved to its best class."""
    joining = np.bincount(choices.best, minlength=len(class_sizes))
    leaving = np.bincount(current, minlength=len(class_sizes))
    return class_sizes + joining - leaving
