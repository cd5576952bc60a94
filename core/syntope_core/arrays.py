"""Names for array types, and the few array operations that every kernel shares."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
UInt64s = NDArray[np.uint64]
Float32s = NDArray[np.float32]
Floats = NDArray[np.float64]

_LARGE = 1 << 12  # `histogram` sorts only the values from here on


def frozen(values: Any, dtype: Any) -> NDArray[Any]:
    """A read-only, contiguous view of `values`, which are copied only if they have to be.

    Arrays from Ray and from mapped files are read-only, and Numba compiles a kernel anew for each
    mix of writable and read-only arguments. With every input frozen, it compiles once.
    """
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view


def offsets_of(sizes: NDArray[Any]) -> Int64s:
    """Where each of some consecutive runs starts, and where the last ends: [2, 3] -> [0, 2, 5]."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def ranges_of(count: int, most: int) -> list[range]:
    """Split the numbers below `count` into consecutive ranges of at most `most` numbers."""
    return [range(start, min(start + most, count)) for start in range(0, count, most)]


def runs_of(starts: Int64s, lengths: Int64s) -> Int64s:
    """The numbers of some ranges, end to end: [4, 0] and [2, 3] -> [4, 5, 0, 1, 2]."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def histogram(values: Int64s) -> Counter[int]:
    """How many times each value occurs. None is negative, and most are small."""
    of_small = np.bincount(values.clip(max=_LARGE))[:_LARGE]
    small = np.flatnonzero(of_small)
    large, of_large = np.unique(values[values >= _LARGE], return_counts=True)
    distinct, times = np.append(small, large), np.append(of_small[small], of_large)
    return Counter(dict(zip(distinct.tolist(), times.tolist(), strict=True)))


def squared(rows: NDArray[Any]) -> Floats:
    """(rows,): each row's sum of squares."""
    squares: Floats = np.einsum("ij,ij->i", rows, rows)
    return squares
