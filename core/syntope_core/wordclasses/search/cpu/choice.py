"""Picking classes from the screen's estimates. Ties go to the lowest class.

In every kernel, `scores` is (words, padded K), and only its first `n_classes` columns are classes.
"""

import numpy as np

from syntope_core.arrays import Float32s, Floats, Int32s, Int64s
from syntope_core.compiled import kernel


@kernel
def shortlist(scores: Float32s, n_classes: int, current: Int32s, length: int) -> Int32s:
    """(words, length), ascending: each word's `current` (words,) class, and its best others."""
    shortlists = np.empty((len(scores), length), np.int32)
    # One word's best so far, the best first. The further place takes what drops off the end.
    top_scores = np.empty(length + 1, np.float32)
    top_classes = np.empty(length + 1, np.int32)
    for word in range(len(scores)):
        n_filled = 0
        if current[word] < n_classes:  # else the word waits, and has no class to keep
            top_scores[0] = np.inf
            top_classes[0] = current[word]
            n_filled = 1
        for k in range(n_classes):
            score = scores[word, k]
            if (n_filled < length or score > top_scores[length - 1]) and k != current[word]:
                at = n_filled
                n_filled = min(n_filled + 1, length)
                while at and top_scores[at - 1] < score:
                    top_scores[at] = top_scores[at - 1]
                    top_classes[at] = top_classes[at - 1]
                    at -= 1
                top_scores[at] = score
                top_classes[at] = k
        for i in range(length):  # sort by class, without branches
            rank = 0
            for j in range(length):
                rank += top_classes[j] < top_classes[i]
            shortlists[word, rank] = top_classes[i]
    return shortlists


@kernel
def add_noise(scores: Float32s, starts: Int64s, temperature: float, gumbel: Float32s) -> None:
    """Add Gumbel noise, so that the best class is a draw from softmax(scores / temperature).

    `starts` (words,) says where each word's noise starts in the table `gumbel`.
    """
    for word in range(len(scores)):
        for k in range(np.uint64(scores.shape[1])):
            scores[word, k] += np.float32(temperature) * gumbel[np.uint64(starts[word]) + k]


@kernel
def best_two(scores: Float32s, n_classes: int) -> tuple[Int32s, Int32s, Floats]:
    """Each word's best class, its runner-up, and the margin between them: all (words,)."""
    best = np.empty(len(scores), np.int32)
    runner_up = np.empty(len(scores), np.int32)
    margin = np.empty(len(scores))
    for word in range(len(scores)):
        first = second = 0
        first_score = second_score = -np.inf
        for k in range(n_classes):
            score = scores[word, k]
            if score > second_score:
                if score > first_score:
                    second, second_score = first, first_score
                    first, first_score = k, score
                else:
                    second, second_score = k, score
        best[word] = first
        runner_up[word] = second
        margin[word] = first_score - second_score
    return best, runner_up, margin
