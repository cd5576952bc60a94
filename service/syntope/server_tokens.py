"""The private file in which a server on loopback leaves its token for its user's own clients."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def _file(address: str, port: int) -> Path:
    """The name has the machine's in it, since several machines may share a home folder."""
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return state / "syntope" / "tokens" / f"{socket.gethostname()}-{address}-{port}"


@contextmanager
def published(token: str, address: str, port: int) -> Iterator[None]:
    """Keep the file for as long as the block lasts."""
    file = _file(address, port)
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    file.unlink(missing_ok=True)  # a server that was killed has left its own
    file.touch(0o600, exist_ok=False)
    file.write_text(token)
    try:
        yield
    finally:
        file.unlink(missing_ok=True)


def find(address: str, port: int) -> str | None:
    """The token of this user's server at an address, if there is one."""
    file = _file(address, port)
    return file.read_text() if os.path.isfile(file) else None
