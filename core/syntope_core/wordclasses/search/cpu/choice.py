"""Picking classes from their scores. Ties go to the lowest class."""

import numpy as np

from syntope_core.arrays import Float32s, Floats, Int32s, Int64s
from syntope_core.compiled import kernel, mix
from syntope_core.limits import MOST_CLASSES

_DRAWS = 1 << 16


def _gumbel_table() -> Float32s:
    """The Gumbel distribution's quantiles, shuffled, and then a stretch of them again."""
    quantiles = -np.log(-np.log((np.arange(_DRAWS) + 0.5) / _DRAWS))
    order = np.argsort(mix.py_func(np.arange(_DRAWS)))  # type: ignore[attr-defined]
    return np.resize(quantiles[order].round(4), _DRAWS + MOST_CLASSES).astype(np.float32)


GUMBEL = _gumbel_table()


def noise_starts(words: Int64s, key: tuple[int, ...]) -> Int64s:
    """Where each word's noise starts in GUMBEL, which has it for class after class.

    This is a hash of the key and the word, and so the same on any worker.
    """
    scatter, state = mix.py_func, np.zeros(1, np.uint64)  # type: ignore[attr-defined]
    for part in key:
        state = scatter(state + np.uint64(part))
    return (scatter(state + words.astype(np.uint64)) % _DRAWS).astype(np.int64)


@kernel
def shortlist(scores: Float32s, classes: int, current: Int32s, length: int) -> Int32s:
    """(words, length), ascending: each word's own class and its best others."""
    lists = np.empty((len(scores), length), np.int32)
    kept, names = np.empty(length + 1, np.float32), np.empty(length + 1, np.int32)  # best first
    for word in range(len(scores)):
        filled = 0
        if current[word] < classes:
            kept[0], names[0], filled = np.inf, current[word], 1
        for k in range(classes):
            score = scores[word, k]
            if (filled < length or score > kept[length - 1]) and k != current[word]:
                at, filled = filled, min(filled + 1, length)
                while at and kept[at - 1] < score:
                    kept[at], names[at] = kept[at - 1], names[at - 1]
                    at -= 1
                kept[at], names[at] = score, k
        for i in range(length):
            rank = 0
            for j in range(length):
                rank += names[j] < names[i]
            lists[word, rank] = names[i]
    return lists


@kernel
def add_noise(scores: Float32s, starts: Int64s, temperature: float, gumbel: Float32s) -> None:
    """The best class is then drawn from the softmax of scores / temperature."""
    for word in range(len(scores)):
        for k in range(np.uint64(scores.shape[1])):
            scores[word, k] += np.float32(temperature) * gumbel[np.uint64(starts[word]) + k]


@kernel
def best_two(scores: Floats | Float32s, classes: int) -> tuple[Int32s, Int32s, Floats]:
    """Among the first so many columns: each row's best, the runner-up, and the margin."""
    best, runner_up = np.empty(len(scores), np.int32), np.empty(len(scores), np.int32)
    margin = np.empty(len(scores))
    for word in range(len(scores)):
        first = second = 0
        top = next_best = -np.inf
        for c in range(classes):
            score = scores[word, c]
            if score > next_best:
                if score > top:
                    first, second, top, next_best = c, first, score, top
                else:
                    second, next_best = c, score
        best[word], runner_up[word], margin[word] = first, second, top - next_best
    return best, runner_up, margin
