"""Keeping imports and the loading of kernels out of the meter's work.

A process pays for them once, whichever call happens to come first, and however many follow.
"""

import importlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar
from unittest.mock import patch

from numba.core.dispatcher import Dispatcher

from .meter import METER, is_main_thread

T = TypeVar("T")
_LOADERS: list[tuple[object, str]] = [
    (importlib._bootstrap, "_find_and_load"),  # behind every first import of a module
    (Dispatcher, "compile"),  # which loads a kernel, or else compiles it
]


@dataclass
class Loading:
    """The time that the main thread has spent on loading code."""

    seconds: float = 0
    _is_under_way: bool = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            for owner, name in _LOADERS:
                stack.enter_context(patch.object(owner, name, self._timed(getattr(owner, name))))
            yield

    def _timed(self, load: Callable[..., T]) -> Callable[..., T]:
        def timed(*arguments: Any) -> T:
            if self._is_under_way or not is_main_thread():
                return load(*arguments)
            self._is_under_way = True
            try:
                with METER.apart() as within:
                    return load(*arguments)
            finally:
                self._is_under_way = False
                self.seconds += within[0].cpu + within[0].blocked

        return timed
