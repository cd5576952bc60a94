"""A job's own folder in the temporary folder of its machine. Only its user can open it.

A job that is killed cannot remove its folder. So each job holds a lock on its own, which ends with
its process, and first removes the folders whose lock it can get.
"""

import fcntl
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def local_scratch(n_bytes: int) -> Iterator[str | None]:
    """A folder for the length of the block, or None if there is no room for so many bytes."""
    parent = Path(tempfile.gettempdir())
    prefix = f"syntope-on-{socket.gethostname()}@"  # another machine's locks may not show here
    for other in parent.glob(f"{prefix}*"):
        with suppress(OSError):
            if any(other.iterdir()):  # an empty one may be about to get its lock
                with _locked(str(other)):
                    shutil.rmtree(other)
    if shutil.disk_usage(parent).free < n_bytes:
        yield None
        return
    with (
        tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True) as folder,
        _locked(folder),
    ):
        yield folder


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Raises `OSError` if the folder is locked already."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
