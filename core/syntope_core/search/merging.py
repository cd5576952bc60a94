"""Greedy merges of classes, each the one that costs the least bigram likelihood."""

import numpy as np
from scipy.special import xlogy

from syntope_core.arrays import Floats, Int32s
from syntope_core.search.bigrams import Bigrams


def merge_down(bigrams: Bigrams, target: int) -> Int32s:
    """For each class, its number among the `target` classes that are left."""
    classes = bigrams.alphabet.classes
    pairs = bigrams.pairs.copy()
    # shared[a, b]: what pooling rows a and b and columns a and b adds to Σ n·log n.
    shared = sum(_pooling(pairs, other, classes) for other in range(len(pairs)))
    allowed = np.triu(np.ones((classes, classes), bool), k=1)
    home = np.arange(classes)
    for _ in range(classes - target):
        gains = np.where(allowed, shared + _own_cells(pairs, classes), -np.inf)
        a, b = divmod(int(gains.argmax()), classes)
        shared -= _pooling(pairs, a, classes) + _pooling(pairs, b, classes)
        pairs[a] += pairs[b]
        pairs[:, a] += pairs[:, b]
        pairs[b] = pairs[:, b] = 0
        shared += _pooling(pairs, a, classes)
        shared[a] = shared[:, a] = sum(
            _pooled(side[a], side[:classes]).sum(axis=1) for side in (pairs, pairs.T)
        )
        allowed[b] = allowed[:, b] = False
        home[home == b] = a
    return np.unique(home, return_inverse=True)[1].astype(np.int32)


def _pooled(x: Floats, y: Floats) -> Floats:
    """What making one count of two adds to Σ n·log n."""
    gain: Floats = xlogy(x + y, x + y) - xlogy(x, x) - xlogy(y, y)
    return gain


def _pooling(pairs: Floats, other: int, classes: int) -> Floats:
    """[a, b]: the gain from pooling a and b where they stand next to the class `other`."""
    after, before = pairs[other, :classes], pairs[:classes, other]
    return _pooled(after[:, None], after) + _pooled(before[:, None], before)


def _own_cells(pairs: Floats, classes: int) -> Floats:
    """[a, b]: the rest of a merge's gain.

    The four cells among a and b become one, where `shared` took them two by two; and the two
    classes' places become one count, which the likelihood subtracts.
    """
    ab, ba = pairs[:classes, :classes], pairs[:classes, :classes].T
    aa, bb = ab.diagonal()[:, None], ab.diagonal()
    places = (pairs.sum(axis=0) + pairs.sum(axis=1))[:classes]
    return (
        _pooled(aa + ba, ab + bb)
        - _pooled(aa, ab)
        - _pooled(ba, bb)
        - _pooled(places[:, None], places)
    )
