"""Where a search starts. No class is empty, and a word without a class waits for its turn."""

import numpy as np
import scipy

from syntope_core.arrays import Int32s, Int64s
from syntope_core.wordclasses.partition import Assignment
from syntope_core.wordclasses.search.keys import Alphabet
from syntope_core.wordclasses.search.numbering import NEW
from syntope_core.wordclasses.search.schedule import MOST_BEFORE_MERGING


def cold(words: int, classes: int) -> Int32s:
    """Each class gets one of the most frequent words."""
    start = np.full(words, Alphabet(classes).waiting, np.int32)
    start[:classes] = np.arange(classes)
    return start


def warm(
    given: Assignment,
    counts: Int64s,
    classes: int,
    frequent: int,
    room: int,
    pins: Assignment,
    targets: Int64s,
) -> tuple[Int32s, Int64s]:
    """A user's partition as a start with at least `classes` classes, and the origin of each class.

    An origin is a class of `given`, or NEW. The first classes hold the pinned words, and their
    origins are `targets`. Of too many other classes, the largest are kept, to be merged. Too few
    are made up with the most frequent words that are not the head of a class. Only pinned words
    and the `frequent` first words get a class.
    """
    labelled, is_pinned = len(given.labels), pins.class_of_word < len(pins.labels)
    free = np.flatnonzero(~is_pinned[:frequent])
    tokens = np.bincount(given.class_of_word[free], counts[free], labelled + 1)[:labelled]
    present = np.argsort(-tokens, kind="stable")[: np.count_nonzero(tokens)]
    candidates = np.concatenate([targets, present[~np.isin(present, targets)]])
    size = max(classes, min(len(candidates), MOST_BEFORE_MERGING, room))
    origins = np.full(size, NEW)
    kept = min(size, len(candidates))
    origins[:kept] = candidates[:kept]

    waiting = Alphabet(size).waiting
    index_of_origin = np.full(labelled + 1, waiting, np.int32)
    index_of_origin[origins[origins != NEW]] = np.flatnonzero(origins != NEW)
    start = index_of_origin[given.class_of_word]
    start[frequent:] = waiting
    start[is_pinned] = pins.class_of_word[is_pinned]

    # A pinned class cannot become empty, so its head may found a class if no other word is left.
    heads = np.unique(start, return_index=True)[1][:kept]
    last_resort = np.intersect1d(free, heads[: len(targets)])
    founders = np.concatenate([np.setdiff1d(free, heads), last_resort])[: size - kept]
    start[founders] = np.arange(kept, size)
    return start, origins


def with_pins(start: Int32s, size: int, pins: Assignment) -> Int32s:
    """A cold start whose first classes hold the pinned words, a class for each of their labels.

    Each label takes over the class that has most of its words. A class that this leaves empty gets
    the most frequent word that can be spared.
    """
    labelled, waiting = len(pins.labels), Alphabet(size).waiting
    is_pinned = pins.class_of_word < labelled
    overlap = np.zeros((labelled, size + 1))
    np.add.at(overlap, (pins.class_of_word[is_pinned], start[is_pinned]), 1)
    taken = scipy.optimize.linear_sum_assignment(overlap[:, :size], maximize=True)[1]
    order = np.concatenate([taken, np.setdiff1d(np.arange(size), taken), [waiting]])
    start = np.where(is_pinned, pins.class_of_word, np.argsort(order)[start]).astype(np.int32)

    present, heads = np.unique(start, return_index=True)
    empty = np.setdiff1d(np.arange(size), present)
    needed = heads[(labelled <= present) & (present < size)]
    start[np.setdiff1d(np.flatnonzero(~is_pinned), needed)[: len(empty)]] = empty
    return start
