"""Picking classes from their scores. Ties go to the lowest class."""

import numpy as np

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.compiled import kernel, mix

_DRAW_BITS = 12
# The Gumbel distribution's quantiles. Looking one up is far cheaper than two logarithms.
_GUMBEL = -np.log(-np.log((np.arange(1 << _DRAW_BITS) + 0.5) / (1 << _DRAW_BITS))).round(9)


@kernel
def shortlist(scores: Floats, current: Int32s, length: int) -> Int32s:
    """(words, length), ascending: each word's own class and its best others."""
    lists = np.empty((len(scores), length), np.int32)
    kept = np.empty(length)
    for word in range(len(scores)):
        filled = weakest = 0
        for k in range(scores.shape[1]):
            score = np.inf if k == current[word] else scores[word, k]
            if filled == length:
                if score <= kept[weakest]:
                    continue
                filled -= 1
                for i in range(weakest, filled):
                    lists[word, i], kept[i] = lists[word, i + 1], kept[i + 1]
            lists[word, filled], kept[filled] = k, score
            filled += 1
            weakest = 0
            for i in range(filled):
                if kept[i] <= kept[weakest]:
                    weakest = i
    return lists


@kernel
def add_noise(
    scores: Floats, words: Int64s, candidates: Int32s, temperature: float, key: Int64s
) -> None:
    """Gumbel noise, so that the best class is drawn from the softmax of scores / temperature.

    The noise is a hash of the key, the word and the class, and so the same on any worker.
    """
    state = np.uint64(0)
    for part in key:
        state = mix(state + np.uint64(part))
    for word in range(len(scores)):
        stream = mix(state + np.uint64(words[word]))
        for c in range(scores.shape[1]):
            draw = mix(stream + np.uint64(candidates[word, c])) >> np.uint64(64 - _DRAW_BITS)
            scores[word, c] += temperature * _GUMBEL[draw]


@kernel
def best_two(scores: Floats, candidates: Int32s) -> tuple[Int32s, Int32s, Floats]:
    """Each word's best candidate, the runner-up, and the margin between them."""
    best, runner_up = np.empty(len(scores), np.int32), np.empty(len(scores), np.int32)
    margin = np.empty(len(scores))
    for word in range(len(scores)):
        first = second = 0
        top = next_best = -np.inf
        for c in range(scores.shape[1]):
            score = scores[word, c]
            if score > top:
                first, second, top, next_best = c, first, score, top
            elif score > next_best:
                second, next_best = c, score
        best[word], runner_up[word] = candidates[word, first], candidates[word, second]
        margin[word] = top - next_best
    return best, runner_up, margin
