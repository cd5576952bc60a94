"""Numba's decorators with the project's settings, and the hash that the kernels share.

The first job on a machine waits for the compiler, so a kernel keeps to loops over scalars. Inside
a kernel, `sum(axis=...)` or an assignment to a slice takes seconds to compile, most of that for
Numba's error messages. Such steps belong in the NumPy code that calls the kernel.

Numba checks a signed index for being negative, and that keeps a loop from being vectorised. This
is why kernels cast the indices of their inner loops to `np.uint64`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from syntope_core import kernel_cache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function on first use, and keep the result on disk.

    There is no fastmath: it would let the compiler reorder sums of floats, and classes must not
    depend on the compiler's choices.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if not numba.config.DISABLE_JIT:
        kernel_cache.enable(compiled)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it. Called from Python, it is plain Python.

    Unlike `njit`, this compiles no wrapper for Python, and no further copy of the function for
    each constant that is passed to it.
    """
    kernel_cache.INLINED_FUNCTIONS.add(function)
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))


@inlined
def mix(value: Any) -> Any:
    """The SplitMix64 hash (Steele, Lea and Flood, 2014): a bijection that scatters nearby keys.

    It gives a uint64 for an integer, and from Python also an array of them for an array.
    """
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
