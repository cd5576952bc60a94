"""Greedy merges of classes, each the one that costs the least bigram likelihood.

The likelihood is Brown's: Σ n·log n over pairs of classes, less the same sum over single classes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.search.entropy import xlogx


class _Merge(NamedTuple):
    """Two classes become one, which has the lower of their numbers."""

    kept: int
    absorbed: int
    loss: float  # of log-likelihood over the whole corpus, in nats


def merge_down(pairs: Floats, n_classes: int, n_left: int, n_pinned: int = 0) -> Int32s:
    """For each class, its number among the `n_left` classes that remain after merging.

    `pairs` counts neighbours, with any special symbols after the classes. No two of the first
    `n_pinned` classes are merged, and they keep their numbers.
    """
    merged_into = np.arange(n_classes)
    for merge in _greedy_merges(pairs, n_classes, n_left, n_pinned):
        merged_into[merged_into == merge.absorbed] = merge.kept
    return np.unique(merged_into, return_inverse=True)[1].astype(np.int32)


def hierarchy(pairs: Floats, tokens: Int64s) -> pl.DataFrame:
    """The table `hierarchy`: the tree of merges down to one class, given each class's tokens.

    A node's path is the string of bits that leads to it from the root.
    """
    n_classes = len(tokens)
    merges = list(_greedy_merges(pairs, n_classes, n_left=1, n_pinned=0))
    tokens_of_class = tokens.tolist()
    tokens_of_merge = []
    for merge in merges:
        tokens_of_class[merge.kept] += tokens_of_class[merge.absorbed]
        tokens_of_merge.append(tokens_of_class[merge.kept])

    # Undo the merges from the root down. Each one splits a path in two.
    n_pairs = pairs.sum()
    path_of_class = {0: ""}
    rows: list[tuple[object, ...]] = []
    for step, merge in reversed(list(enumerate(merges))):
        path = path_of_class[merge.kept]
        loss_per_pair = max(merge.loss / n_pairs, 0.0)
        rows.append((path, None, tokens_of_merge[step], n_classes - 1 - step, loss_per_pair))
        path_of_class[merge.kept] = path + "0"
        path_of_class[merge.absorbed] = path + "1"
    rows += [(path, k, int(tokens[k]), None, None) for k, path in path_of_class.items()]
    columns = ["path", "class", "tokens", "classes", "loss"]
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None).sort("path")


def _greedy_merges(pairs: Floats, n_classes: int, n_left: int, n_pinned: int) -> Iterator[_Merge]:
    """The merges in order, until `n_left` classes remain.

    The classes that remain always fill the first rows of the tables, so that every loop of the
    kernels runs along a dense row. `class_of_row` says which class each row has.
    """
    sides = np.empty((2, len(pairs), len(pairs)))  # [0, a, b] and [1, b, a] count a before b
    sides[0] = pairs
    sides[1] = pairs.T
    class_of_row = np.arange(n_classes)
    gains = np.zeros((n_classes, n_classes))  # [b, a] for a < b: what merging the two would gain
    for row in range(n_classes):
        _measure_gains(sides, gains, row, row, n_classes, n_classes)

    for n_rows in range(n_classes, n_left, -1):
        a, b = _best_pair(gains, class_of_row, n_rows, n_pinned)
        kept, absorbed = sorted((int(class_of_row[a]), int(class_of_row[b])))
        yield _Merge(kept, absorbed, float(-gains[b, a]))

        # Row a becomes the merged class, and the last row moves to the place of row b.
        last = n_rows - 1
        class_of_row[a] = kept
        class_of_row[b] = class_of_row[last]
        for table in sides:
            _adjust_gains(table[a], table[b], gains, n_rows)
        for table in sides:
            _merge_rows(table, a, b, last)
            _merge_rows(table.T, a, b, last)
        gains[b, :b] = gains[last, :b]
        gains[b:last, b] = gains[last, b:last]
        _measure_gains(sides, gains, a, last, last, n_classes)


def _merge_rows(table: Floats, a: int, b: int, last: int) -> None:
    """Add row b to row a, and move the last row into the place of row b."""
    table[a] += table[b]
    table[b] = table[last]
    table[last] = 0


@inlined
def _pooling_gain(x: float, y: float) -> float:
    """What making one count of two adds to Σ n·log n."""
    return xlogx(x + y) - xlogx(x) - xlogx(y)


@kernel
def _best_pair(gains: Floats, class_of_row: Int64s, n_rows: int, n_pinned: int) -> tuple[int, int]:
    """The rows a < b with the largest `gains[b, a]`, of those that are not both pinned.

    `gains` is (classes, classes) and `class_of_row` (classes,). Only the first `n_rows` count.
    """
    best_a = best_b = 0
    best_gain = -np.inf
    for b in range(n_rows):
        for a in range(b):
            if gains[b, a] > best_gain and max(class_of_row[a], class_of_row[b]) >= n_pinned:
                best_a, best_b = a, b
                best_gain = gains[b, a]
    return best_a, best_b


@kernel
def _adjust_gains(x: Floats, y: Floats, gains: Floats, n_rows: int) -> None:
    """Correct the `gains` (classes, classes) of all other merges, after two classes have merged.

    `x` and `y` (symbols,) count those two classes on one side of each class. As neighbours of any
    other pair of classes, they are one from now on.
    """
    pooled = np.empty(n_rows)
    for i in range(n_rows):
        pooled[i] = _pooling_gain(x[i], y[i])
    for i in range(n_rows):
        if x[i] + y[i]:
            for j in range(np.uint64(i)):
                gains[i, j] += _pooling_gain(x[i] + x[j], y[i] + y[j]) - pooled[i] - pooled[j]


@kernel
def _measure_gains(
    sides: Floats, gains: Floats, a: int, n_others: int, n_rows: int, n_classes: int
) -> None:
    """Compute afresh the gain of merging row a with each of the first `n_others` rows.

    sides   (2, symbols, symbols)   the counts of pairs, and their transpose. The rows from `n_rows`
                                    to `n_classes` are empty, and special symbols follow them
    gains   (classes, classes)      written, below the diagonal
    """
    pair_gains = np.zeros(n_others)
    class_counts = np.zeros(n_others)
    count_of_a = 0.0
    for side in range(2):
        for neighbour in range(sides.shape[1]):
            if n_rows <= neighbour < n_classes:
                continue
            row = sides[side, neighbour]
            beside_a = row[a]
            count_of_a += beside_a
            for b in range(n_others):
                class_counts[b] += row[b]
            if beside_a:
                for b in range(n_others):
                    pair_gains[b] += _pooling_gain(beside_a, row[b])
    for b in range(n_others):
        # The four cells among a and b become one, where the loop above took them two by two.
        aa, ab, ba, bb = sides[0, a, a], sides[0, a, b], sides[0, b, a], sides[0, b, b]
        correction = _pooling_gain(aa + ba, ab + bb) - _pooling_gain(aa, ab) - _pooling_gain(ba, bb)
        class_gain = _pooling_gain(count_of_a, class_counts[b])
        gains[max(a, b), min(a, b)] = pair_gains[b] + correction - class_gain
