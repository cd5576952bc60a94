"""Keeping compiled kernels on disk, under a stamp of all the code that went into them.

Numba stamps a kernel by its own file alone. But a kernel also holds the functions that it calls,
the values of the constants that it reads, and the order of the fields of its named tuples,
wherever those are defined. After an upgrade that changed only those, it would run as before.

Numba has no public way to change the stamp, so this builds on `numba.core.caching`.
`tests/core/test_compiled.py` fails if a version of Numba does not work with it.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba.cpython.hashing  # it defines the secrets for hashing
import numpy as np
from numba.core.caching import (
    FunctionCache,
    IndexDataCacheFile,
    NullCache,
    UserProvidedCacheLocator,
)
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from syntope_core import compilation

INLINED_FUNCTIONS: set[Callable[..., Any]] = set()  # all that `compiled.inlined` has decorated


def enable(dispatcher: Dispatcher) -> None:
    """Cache a kernel if there is a folder to write to. Otherwise each process compiles it."""
    cache: _StampedCache | _NoCache
    try:
        cache = _StampedCache(dispatcher)
    except RuntimeError:  # Numba has found no such folder
        cache = _NoCache()
    dispatcher._cache = cache  # type: ignore[attr-defined]


class _NoCache(NullCache):  # type: ignore[misc]
    """Stands in for the cache where no folder can be written, and announces each compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> None:
        compilation.announce(is_kept=False)


class _StampedCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache of one kernel, with the stamp in its files' names.

    So two versions of syntope never open each other's files, even when both run at once.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher.py_func)
        module_stamp = stamp(dispatcher.py_func.__module__)
        file_name = f"{self._impl.filename_base}.{module_stamp}"
        # Within NUMBA_CACHE_DIR, Numba keeps a folder for each path of the source. Then the code
        # that comes with a job would not find what the same code has compiled in a node's image.
        is_shared = isinstance(self._impl.locator, UserProvidedCacheLocator)
        folder = numba.config.CACHE_DIR if is_shared else self.cache_path
        self._cache_file = IndexDataCacheFile(folder, file_name, module_stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The kernel for these types of arguments, or None if Numba has to compile it.

        Numba's own method first loads all that its compiler knows, which would delay each process
        by 0.4 s. Compiled code needs only the runtime and the secrets for hashing.
        """
        rtsys.initialize(target_context)
        compiled = self._load_overload(sig, target_context)
        if compiled is None:
            compilation.announce(is_kept=True)
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # on a full disk, the kernel still runs
            super().save_overload(sig, data)


def stamp(own_module: str) -> str:
    """A hash of a kernel's module, of what it imports, and of the compiler's options.

    A module that gives a compiled function or a named tuple is hashed in the same way. A constant
    counts by its value, so that no other edit to its file costs a compilation.
    """
    digest = hashlib.sha256()
    modules = [own_module, "syntope_core.compiled"]
    for name in modules:  # the list grows as more are found
        module = sys.modules[name]
        source = Path(str(module.__file__)).read_text(encoding="utf-8")
        digest.update(f"{name}\n{source}".encode())  # a stored kernel imports its module by name
        for value in _values_in_reach(module, source):
            if not _is_compiled_in(value):
                digest.update(_as_constant(value))
            elif value.__module__ not in modules and _package(value.__module__) == _package(name):
                modules.append(value.__module__)
    return digest.hexdigest()[:16]


def _values_in_reach(module: ModuleType, source: str) -> Iterator[Any]:
    """A module's globals, and whatever it names as `other.name` in a module of its package."""
    for name, value in vars(module).items():
        if isinstance(value, ModuleType):
            if _package(value.__name__) == _package(module.__name__):
                for attribute in re.findall(rf"\b{name}\.(\w+)", source):
                    yield getattr(value, attribute, None)
        elif not name.startswith("__"):
            yield value


def _package(module: str) -> str:
    return module.partition(".")[0]


def _is_compiled_in(value: Any) -> bool:
    """Whether the value is a kernel, an inlined function, or a class of named tuples."""
    if isinstance(value, FunctionType):
        return value in INLINED_FUNCTIONS
    return isinstance(value, Dispatcher) or (isinstance(value, type) and issubclass(value, tuple))


def _as_constant(value: Any) -> bytes:
    """The value as bytes if Numba can freeze it into a kernel, and else nothing."""
    if isinstance(value, np.ndarray):
        return repr((value.dtype, value.shape)).encode() + value.tobytes()
    if isinstance(value, tuple):
        return b"(" + b"".join(map(_as_constant, value)) + b")"
    if isinstance(value, int | float | complex | str | bytes | np.generic):
        return f"{value!r},".encode()
    return b""
