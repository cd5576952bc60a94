"""Greedy merges of classes, each the one that costs the least bigram likelihood."""

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.search.entropy import xlogx


def merge_down(pairs: Floats, classes: int, target: int, pinned: int = 0) -> Int32s:
    """For each class, its number among the `target` that are left.

    `pairs` counts neighbours, with any special symbols after the classes. No two of the first
    `pinned` classes are merged, and they keep their numbers.
    """
    home = np.arange(classes)
    for kept, gone in _merges(pairs.copy(), classes, target, pinned)[0]:
        home[home == gone] = kept
    return np.unique(home, return_inverse=True)[1].astype(np.int32)


def hierarchy(pairs: Floats, tokens: Int64s) -> pl.DataFrame:
    """The tree of merges down to one class. A node's path leads to it from the root."""
    classes = len(tokens)
    merges, losses = _merges(pairs.copy(), classes, 1, 0)
    sizes, inner = tokens.tolist(), []
    for kept, gone in merges:
        sizes[kept] += sizes[gone]
        inner.append(sizes[kept])
    paths, rows = {0: ""}, list[tuple[object, ...]]()
    for step, (kept, gone) in reversed(list(enumerate(merges.tolist()))):
        loss = max(losses[step] / pairs.sum(), 0.0)
        rows.append((paths[kept], None, inner[step], classes - 1 - step, loss))
        paths[kept], paths[gone] = paths[kept] + "0", paths[kept] + "1"
    rows += [(path, k, int(tokens[k]), None, None) for k, path in paths.items()]
    columns = ["path", "class", "tokens", "classes", "loss"]
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None).sort("path")


@inlined
def _pooled(x: float, y: float) -> float:
    """What making one count of two adds to Σ n·log n."""
    return xlogx(x + y) - xlogx(x) - xlogx(y)


@kernel
def _merges(pairs: Floats, classes: int, target: int, pinned: int) -> tuple[Int64s, Floats]:
    """(kept, gone) and the loss of each merge. The lower number is kept.

    The `left` classes that remain fill the first rows, so that every loop runs over a dense row.
    """
    sides = np.empty((2, len(pairs), len(pairs)))  # [0, a, b] and [1, b, a] count a before b
    sides[0], sides[1] = pairs, pairs.T
    names, gains = np.arange(classes), np.zeros((classes, classes))  # gains[a, b] for b < a
    for a in range(classes):
        _measure(sides, gains, a, a, classes, classes)
    merges, losses = np.empty((classes - target, 2), np.int64), np.empty(classes - target)
    for step, left in enumerate(range(classes, target, -1)):
        a, b, best = 0, 0, -np.inf
        for i in range(left):
            for j in range(i):
                if gains[i, j] > best and max(names[i], names[j]) >= pinned:
                    a, b, best = j, i, gains[i, j]
        merges[step, 0], merges[step, 1] = min(names[a], names[b]), max(names[a], names[b])
        losses[step], names[a], names[b] = -best, merges[step, 0], names[left - 1]

        for side in range(2):
            _regroup(sides[side, a], sides[side, b], gains, left)
        last = left - 1
        for side in range(2):
            _fold(sides[side], a, b, last)
        for i in range(last):
            gains[max(i, b), min(i, b)] = gains[last, i]
        _measure(sides, gains, a, last, last, classes)
    return merges, losses


@kernel
def _fold(table: Floats, a: int, b: int, last: int) -> None:
    """Add class b to class a, and move the last class into its place."""
    for i in range(len(table)):
        table[a, i] += table[b, i]
        table[b, i] = table[last, i]
        table[last, i] = 0
    for i in range(len(table)):
        table[i, a] += table[i, b]
        table[i, b] = table[i, last]
        table[i, last] = 0


@kernel
def _regroup(x: Floats, y: Floats, gains: Floats, left: int) -> None:
    """Two neighbours, with these counts beside each class, become one for every other pair."""
    alone = np.empty(left)
    for i in range(left):
        alone[i] = _pooled(x[i], y[i])
    for i in range(left):
        if x[i] + y[i]:
            for j in range(np.uint64(i)):
                gains[i, j] += _pooled(x[i] + x[j], y[i] + y[j]) - alone[i] - alone[j]


@kernel
def _measure(sides: Floats, gains: Floats, a: int, others: int, left: int, classes: int) -> None:
    """The gain of merging a with each of the first `others` classes."""
    total, places = np.zeros(others), np.zeros(others + 1)
    for side in range(2):
        for beside in range(sides.shape[1]):
            if beside >= left and beside < classes:
                continue
            row, mine = sides[side, beside], sides[side, beside, a]
            places[others] += mine
            for b in range(others):
                places[b] += row[b]
            if mine:
                for b in range(others):
                    total[b] += _pooled(mine, row[b])
    for b in range(others):
        # The four cells among a and b become one, where the loop above took them two by two.
        aa, ab, ba, bb = sides[0, a, a], sides[0, a, b], sides[0, b, a], sides[0, b, b]
        own = _pooled(aa + ba, ab + bb) - _pooled(aa, ab) - _pooled(ba, bb)
        gains[max(a, b), min(a, b)] = total[b] + own - _pooled(places[others], places[b])
