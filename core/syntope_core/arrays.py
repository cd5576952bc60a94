"""Names for array types, and the few array operations that every kernel shares."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
UInt64s = NDArray[np.uint64]
Float32s = NDArray[np.float32]
Floats = NDArray[np.float64]


def frozen(values: Any, dtype: Any) -> NDArray[Any]:
    """A read-only, contiguous view.

    Arrays from Ray and from mapped files are read-only, and Numba compiles a kernel anew for
    each mix of writable and read-only arguments. Freezing all inputs leaves one mix.
    """
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view


def offsets_of(sizes: NDArray[Any]) -> Int64s:
    """Where each of some consecutive runs starts, and where the last ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def ranges_of(count: int, most: int) -> list[range]:
    """The numbers below `count`, in consecutive runs of at most so many."""
    return [range(start, min(start + most, count)) for start in range(0, count, most)]


def histogram(values: Int64s) -> Counter[int]:
    distinct, times = np.unique(values, return_counts=True)
    return Counter(dict(zip(distinct.tolist(), times.tolist(), strict=True)))
