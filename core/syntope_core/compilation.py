"""Letting a job know that a kernel is being compiled, so that it can explain the wait.

This module does not import Numba, so a job that uses no kernel can listen at no cost.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# It is told whether the compiled kernel will be kept on disk.
Listener = Callable[[bool], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Within this block, call the listener whenever this thread announces a compilation."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def announce(is_kept: bool) -> None:
    """Tell the listener, if there is one, that a kernel was not found on disk."""
    listener = _listener.get()
    if listener is not None:
        listener(is_kept)
