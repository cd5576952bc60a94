"""Numba's decorators with the project's settings, and the hash that the kernels share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from syntope_core import kernel_cache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk.

    No fastmath: it would let the compiler reorder float sums, and classes must not depend on
    the compiler's choices.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    if not numba.config.DISABLE_JIT:
        kernel_cache.enable(compiled)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))


@inlined
def mix(value: Any) -> np.uint64:
    """The SplitMix64 hash (Steele, Lea and Flood, 2014): a bijection that scatters nearby keys."""
    z = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def table_size(entries: int) -> int:
    """The power of two that keeps an open-addressing table of so many entries half empty."""
    size = 8
    while size < 2 * entries:
        size *= 2
    return size
