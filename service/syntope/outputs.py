"""Opening the file that a user names for a result."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from syntope_core.errors import InputError
from syntope_core.io import files


@contextmanager
def open_output(uri: str, inputs: Iterable[str], store: str) -> Iterator[BinaryIO]:
    """Open a file to write, unless that would overwrite an input or change a stored run."""
    if files.resolved(uri) in map(files.resolved, inputs):
        raise InputError(f"{uri} is an input of this run; export elsewhere")
    if files.is_under(uri, [f"{store}/runs"]):
        raise InputError(f"{uri} is inside a run, and runs never change; export elsewhere")
    if files.is_under(uri, [f"{store}/labels"]):
        raise InputError(f"{uri} is among the store's labels; export elsewhere")
    try:
        with files.writer(uri) as stream:
            yield stream
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"cannot write to {uri}: {error.strerror}") from None
