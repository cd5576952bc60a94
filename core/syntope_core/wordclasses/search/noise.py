"""The noise of annealing.

To add Gumbel noise to scores and take the best is to draw from their softmax. The noise is read
from a fixed table, at a place that a hash chooses, so a word gets the same noise on any worker.
"""

import numpy as np

from syntope_core.arrays import Float32s, Int64s
from syntope_core.compiled import mix
from syntope_core.limits import MOST_CLASSES

_N_QUANTILES = 1 << 16  # 256 KB, which stays in the cache


def _gumbel_table() -> Float32s:
    """The Gumbel distribution's quantiles, shuffled.

    The first MOST_CLASSES are repeated at the end, so that no word's noise has to wrap round.
    Rounding hides the last digits of the logarithm, which differ between machines.
    """
    quantiles = -np.log(-np.log((np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES))
    order = np.argsort(mix(np.arange(_N_QUANTILES)))
    return np.resize(quantiles[order].round(4), _N_QUANTILES + MOST_CLASSES).astype(np.float32)


GUMBEL = _gumbel_table()


def noise_starts(words: Int64s, key: tuple[int, ...]) -> Int64s:
    """Where each word's noise starts: that for class k is `GUMBEL[start + k]`.

    The start is a hash of the word and the key, which is the seed, the stage and the sweep.
    """
    state = np.zeros(1, np.uint64)
    for part in key:
        state = mix(state + np.uint64(part))
    return (mix(state + words.astype(np.uint64)) % _N_QUANTILES).astype(np.int64)
