"""Where a search starts. No class is empty, and a word without a class waits for its turn."""

import numpy as np
import scipy

from syntope_core.arrays import Int32s, Int64s
from syntope_core.partition import Assignment
from syntope_core.search.keys import Alphabet
from syntope_core.search.schedule import MOST_BEFORE_MERGING


def cold(words: int, classes: int) -> Int32s:
    """Each class gets one of the most frequent words."""
    start = np.full(words, Alphabet(classes).waiting, np.int32)
    start[:classes] = np.arange(classes)
    return start


def warm(
    given: Assignment, counts: Int64s, classes: int, frequent: int, room: int
) -> tuple[Int32s, int]:
    """A user's partition as a start with at least `classes` classes, and how many it has.

    Of too many classes, the largest are kept, to be merged. Too few are made up with the most
    frequent words that are not the head of a class. Only the `frequent` first words get a class.
    """
    labelled = len(given.labels)
    tokens = np.bincount(given.classes[:frequent], counts[:frequent], labelled + 1)[:labelled]
    present = int(np.count_nonzero(tokens))
    size = max(classes, min(present, MOST_BEFORE_MERGING, room))
    kept = np.argsort(-tokens, kind="stable")[: min(size, present)]
    number = np.full(labelled + 1, Alphabet(size).waiting, np.int32)
    number[kept] = np.arange(len(kept))
    start = number[given.classes]
    start[frequent:] = Alphabet(size).waiting

    heads = np.unique(start, return_index=True)[1][: len(kept)]
    founders = np.setdiff1d(np.arange(size), heads)[: size - len(kept)]
    start[founders] = np.arange(len(kept), size)
    return start, size


def with_pins(start: Int32s, size: int, pins: Assignment) -> Int32s:
    """A start whose first classes hold the pinned words, a class for each of their labels.

    Each label takes over the class that has most of its words. A class that this leaves empty gets
    the most frequent word that can be spared.
    """
    labelled, waiting = len(pins.labels), Alphabet(size).waiting
    is_pinned = pins.classes < labelled
    overlap = np.zeros((labelled, size + 1))
    np.add.at(overlap, (pins.classes[is_pinned], start[is_pinned]), 1)
    taken = scipy.optimize.linear_sum_assignment(overlap[:, :size], maximize=True)[1]
    order = np.concatenate([taken, np.setdiff1d(np.arange(size), taken), [waiting]])
    start = np.where(is_pinned, pins.classes, np.argsort(order)[start]).astype(np.int32)

    present, heads = np.unique(start, return_index=True)
    empty = np.setdiff1d(np.arange(size), present)
    needed = heads[(labelled <= present) & (present < size)]
    start[np.setdiff1d(np.flatnonzero(~is_pinned), needed)[: len(empty)]] = empty
    return start
