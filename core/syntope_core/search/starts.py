"""Where a search starts. No class is empty, and a word without a class waits for its turn."""

import numpy as np

from syntope_core.arrays import Int32s, Int64s
from syntope_core.partition import Assignment
from syntope_core.search.keys import Alphabet
from syntope_core.search.schedule import MOST_BEFORE_MERGING


def cold(words: int, classes: int) -> Int32s:
    """Each class gets one of the most frequent words."""
    start = np.full(words, Alphabet(classes).waiting, np.int32)
    start[:classes] = np.arange(classes)
    return start


def warm(given: Assignment, counts: Int64s, classes: int, frequent: int) -> tuple[Int32s, int]:
    """A user's partition as a start with at least `classes` classes, and how many it has.

    Of too many classes, the largest are kept, to be merged. Too few are made up with the most
    frequent words that are not the head of a class. Only the `frequent` first words get a class.
    """
    labelled = len(given.labels)
    tokens = np.bincount(given.classes[:frequent], counts[:frequent], labelled + 1)[:labelled]
    present = int(np.count_nonzero(tokens))
    size = max(classes, min(present, MOST_BEFORE_MERGING))
    kept = np.argsort(-tokens, kind="stable")[: min(size, present)]
    number = np.full(labelled + 1, Alphabet(size).waiting, np.int32)
    number[kept] = np.arange(len(kept))
    start = number[given.classes]
    start[frequent:] = Alphabet(size).waiting

    heads = np.unique(start, return_index=True)[1][: len(kept)]
    founders = np.setdiff1d(np.arange(size), heads)[: size - len(kept)]
    start[founders] = np.arange(len(kept), size)
    return start, size
