"""Letting a job know that a kernel is being compiled, so that it can explain the wait.

This module does not import Numba, so a job that uses no kernel can listen at no cost.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_say: ContextVar[Callable[[str], None] | None] = ContextVar("say", default=None)


@contextmanager
def announced_to(say: Callable[[str], None]) -> Iterator[None]:
    """Within this block, the first kernel that this thread has to compile makes it `say` so."""
    token = _say.set(say)
    try:
        yield
    finally:
        _say.reset(token)


def announce(is_kept: bool) -> None:
    """Tell of a kernel that was not found on disk, and whether it will be kept there."""
    if is_kept:
        outlook = "The code is kept, so later jobs will not compile it again"
    else:
        outlook = "To keep the code for later jobs, set NUMBA_CACHE_DIR to a writable folder"
    if say := _say.get():
        _say.set(None)
        say(f"Compiling code for this machine, which takes some seconds. {outlook}")
