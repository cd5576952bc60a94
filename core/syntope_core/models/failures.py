"""Telling a model that cannot be read from a machine that failed.

The difference matters to the user. An InputError ends a run for good, with exit status 2. Any
other error ends it with exit status 1, and keeps its checkpoints so that it can be resumed.
"""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from syntope_core.errors import InputError, Unavailable

_MACHINE_ERRNOS = (
    errno.EIO,
    errno.ESTALE,
    errno.ENOSPC,
    errno.EDQUOT,
    errno.ENOMEM,
    errno.EMFILE,
    errno.ENFILE,
)
# torch raises a plain RuntimeError for most failures of a GPU, so only the text tells them apart.
_GPU_FAILURE = re.compile(
    r"CUDA (error|driver|out of memory|unknown error)|No CUDA GPUs"
    r"|(cuBLAS|cuDNN) error|CU(BLAS|DNN)_STATUS_"
)
# Only torch's own allocator on a GPU raises OutOfMemoryError. These are the words of its allocator
# on a CPU, of the CUDA runtime, and of cuBLAS and cuDNN, which allocate for themselves.
_NO_MEMORY = re.compile(r"allocate memory|CUDA error: out of memory|CU(BLAS|DNN)_STATUS_\w*ALLOC")


class UnreadableModel(InputError):
    """A model cannot give what is asked of it, and would not on another attempt either."""


class ModelRunFailed(Unavailable):
    """A model raised an error that nothing in its input accounts for."""


class MachineFailed(Unavailable):
    """A disk, the memory or a GPU failed while a model was being loaded or run."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether a smaller batch might have succeeded."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))
    )


def is_machine_failure(error: BaseException) -> bool:
    """Whether a disk, the memory, a GPU or a service failed, here or in an error behind this."""
    link: BaseException | None = error
    while link is not None:
        if _names_machine_failure(link):
            return True
        link = link.__cause__ or link.__context__
    return False


def _names_machine_failure(error: BaseException) -> bool:
    if is_out_of_memory(error) or isinstance(error, torch.AcceleratorError | Unavailable):
        return True
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno in _MACHINE_ERRNOS
    if isinstance(error, RuntimeError) and _GPU_FAILURE.search(str(error)):
        return True
    # safetensors, tokenizers and torch read files in Rust or C++. Their errors have no errno, and
    # only quote the system's description of it.
    return any(os.strerror(number) in str(error) for number in _MACHINE_ERRNOS)


def first_line(error: BaseException) -> str:
    """The first line of an error's message, or else the name of its type."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def running_model() -> Iterator[None]:
    """Surrounds a call into a model, and sorts whatever error the model's own code raises."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | Unavailable) or is_out_of_memory(error):
            raise
        if is_machine_failure(error):
            raise MachineFailed(
                f"the machine failed while running the model: {first_line(error)}"
            ) from error
        if isinstance(error, IndexError):  # a token or a position that the model has no row for
            raise _unreadable(error) from error
        raise ModelRunFailed(
            f"running the model raised {type(error).__name__}: {first_line(error)}"
        ) from error


@contextmanager
def probing_model() -> Iterator[None]:
    """Surrounds a model's first calls, on a trial text. A model that fails these is refused."""
    try:
        with running_model():
            yield
    except ModelRunFailed as failed:
        raise _unreadable(failed.__cause__ or failed) from failed.__cause__


def _unreadable(error: BaseException) -> UnreadableModel:
    return UnreadableModel(
        f"this model cannot be read: running it raised {type(error).__name__}: {first_line(error)}"
    )
