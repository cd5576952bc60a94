"""Each word's class at the start of a search.

No class is empty. A word without a class waits, and is placed when it is first visited. The
*leader* of a class is its most frequent word.
"""

import numpy as np
import scipy

from syntope_core.arrays import Int32s, Int64s
from syntope_core.wordclasses.partition import Assignment
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.numbering import NEW
from syntope_core.wordclasses.search.schedule import MOST_BEFORE_MERGING


def cold(n_words: int, n_classes: int) -> Int32s:
    """A start in which each class has one of the most frequent words, and all others wait."""
    class_of_word = np.full(n_words, Alphabet(n_classes).waiting, np.int32)
    class_of_word[:n_classes] = np.arange(n_classes)
    return class_of_word


def warm(
    given: Assignment,
    counts: Int64s,
    n_classes: int,
    n_frequent: int,
    most_classes: int,
    pins: Assignment,
    pin_targets: Int64s,
) -> tuple[Int32s, Int64s]:
    """A user's partition as a start with at least `n_classes`, and the origin of each class.

    An origin is a class of `given`, or NEW. The first classes hold the pinned words, and their
    origins are `pin_targets`. If `given` has too many other classes, the largest are kept, to be
    merged. If it has too few, the most frequent words that lead no class each found one. Only
    pinned words and the first `n_frequent` words get a class.
    """
    n_given = len(given.labels)
    is_pinned = pins.class_of_word < len(pins.labels)
    free_words = np.flatnonzero(~is_pinned[:n_frequent])
    tokens = np.bincount(given.class_of_word[free_words], counts[free_words], n_given + 1)[:n_given]
    by_size = np.argsort(-tokens, kind="stable")[: np.count_nonzero(tokens)]
    candidates = np.concatenate([pin_targets, by_size[~np.isin(by_size, pin_targets)]])
    n_start_classes = max(n_classes, min(len(candidates), MOST_BEFORE_MERGING, most_classes))
    n_kept = min(n_start_classes, len(candidates))
    origins = np.full(n_start_classes, NEW)
    origins[:n_kept] = candidates[:n_kept]

    waiting = Alphabet(n_start_classes).waiting
    class_of_origin = np.full(n_given + 1, waiting, np.int32)
    class_of_origin[origins[origins != NEW]] = np.flatnonzero(origins != NEW)
    class_of_word = class_of_origin[given.class_of_word]
    class_of_word[n_frequent:] = waiting
    class_of_word[is_pinned] = pins.class_of_word[is_pinned]

    # A pinned class cannot become empty, so its leader may found a class if no other word is left.
    leaders = np.unique(class_of_word, return_index=True)[1][:n_kept]
    last_resort = np.intersect1d(free_words, leaders[: len(pin_targets)])
    founders = np.concatenate([np.setdiff1d(free_words, leaders), last_resort])
    class_of_word[founders[: n_start_classes - n_kept]] = np.arange(n_kept, n_start_classes)
    return class_of_word, origins


def with_pins(cold_start: Int32s, n_classes: int, pins: Assignment) -> Int32s:
    """A cold start whose first classes hold the pinned words, a class for each of their labels.

    Each label takes over the class that has most of its words. A class that this leaves empty gets
    the most frequent word that can be spared.
    """
    n_pinned = len(pins.labels)
    is_pinned = pins.class_of_word < n_pinned
    overlap = np.zeros((n_pinned, n_classes + 1))
    np.add.at(overlap, (pins.class_of_word[is_pinned], cold_start[is_pinned]), 1)
    taken_over = scipy.optimize.linear_sum_assignment(overlap[:, :n_classes], maximize=True)[1]
    others = np.setdiff1d(np.arange(n_classes), taken_over)
    new_class = np.argsort(np.concatenate([taken_over, others, [Alphabet(n_classes).waiting]]))
    class_of_word = np.where(is_pinned, pins.class_of_word, new_class[cold_start]).astype(np.int32)

    present, leaders = np.unique(class_of_word, return_index=True)
    empty = np.setdiff1d(np.arange(n_classes), present)
    leaders_of_unpinned = leaders[(n_pinned <= present) & (present < n_classes)]
    spare_words = np.setdiff1d(np.flatnonzero(~is_pinned), leaders_of_unpinned)
    class_of_word[spare_words[: len(empty)]] = empty
    return class_of_word
