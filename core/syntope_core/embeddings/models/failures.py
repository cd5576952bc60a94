"""Telling a model that cannot be read from a machine that failed."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from syntope_core.errors import InputError, Unavailable


class Unreadable(InputError):
    """A model's own code failed on what it was given."""


def is_out_of_memory(error: BaseException) -> bool:
    # On a CPU, torch raises a plain RuntimeError, which only its text tells apart.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and "allocate memory" in str(error)
    )


def is_of_the_machine(error: BaseException) -> bool:
    return is_out_of_memory(error) or isinstance(error, torch.AcceleratorError | Unavailable)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def running_model() -> Iterator[None]:
    """Around calls into a model. Architectures fail in their own ways, with any type of error."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or is_of_the_machine(error):
            raise
        raise Unreadable(
            f"this model cannot be read: running it raised {type(error).__name__}: "
            + first_line(error)
        ) from error
