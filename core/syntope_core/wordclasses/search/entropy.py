"""n·log n, the term that every criterion sums, in a form that the compiler can vectorise."""

import math

import numpy as np

from syntope_core.compiled import inlined

# Sums of n·log n are kept as integers, in units of 2⁻²⁰ nats. An integer sum does not depend on the
# order of its terms, so a table that was rebuilt equals one that was kept up to date.
QUANTA_PER_NAT = float(1 << 20)

_LOG_2 = math.log(2)
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


@inlined
def xlogx(n: float) -> float:
    """n·log n for a count n, and 0 for 0, to 13 digits.

    A call to the C library's `log` would keep a loop scalar, and its last digit differs between
    machines. Here n = m·2^e with m within a factor √2 of 1, and log m = 2·atanh((m − 1)/(m + 1))
    comes from its series.
    """
    # A float64 has its exponent above its 52 bits of fraction. Subtracting the bits of √½ leaves e
    # there, and taking e out of the bits of n leaves m.
    bits = np.float64(n).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> 52
    m = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (m - 1) / (m + 1)
    s2 = s * s
    s4 = s2 * s2
    low_terms = (2 + 2 / 3 * s2) + s4 * (2 / 5 + 2 / 7 * s2)
    high_terms = (2 / 9 + 2 / 11 * s2) + s4 * (2 / 13 + 2 / 15 * s2)
    return float(n * (np.int32(exponent) * _LOG_2 + s * (low_terms + s4 * s4 * high_terms)))
