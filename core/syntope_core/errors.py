"""The errors that a user can act on."""

import os
from collections.abc import Iterable
from difflib import get_close_matches

_SECRETS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "HF_TOKEN",
    "RAY_AUTH_TOKEN",
    "SYNTOPE_TOKEN",
)


class InputError(ValueError):
    """Bad input or options. The message names the cause; the command line exits with 2."""


class NotFound(InputError):
    """No run, table or model goes by that name."""


class Conflict(InputError):
    """The store's state does not allow it."""


class Forbidden(InputError):
    """A server does not let submitted jobs do that."""


class Unavailable(OSError):
    """A service failed, also when it was asked again. That says nothing about the user's input.

    It is never skipped, and nothing that rests on it is cached. The command line exits with 1,
    and the run can be resumed.
    """


class StorageError(Unavailable):
    """S3 or a disk failed."""


class DamagedFile(StorageError):
    """A file that syntope wrote for itself is missing, or is not as it was written."""

    def __init__(self, uri: str) -> None:
        super().__init__(uri)
        self.uri = uri

    def __str__(self) -> str:
        return f"{self.uri} is damaged or missing"


class HubError(Unavailable):
    """The model hub failed."""


class Ended(Exception):
    """A run did not succeed, and this says why."""


def redacted(text: str) -> str:
    """Without the keys that this process was given, which a library's message might repeat."""
    for name in _SECRETS:
        if len(secret := os.environ.get(name, "")) >= 8:
            text = text.replace(secret, f"<{name}>")
    return text


def explain(error: BaseException) -> str:
    """An error as it is shown and recorded."""
    plain = isinstance(error, InputError | OSError | Ended)
    text = str(error) if plain else f"{type(error).__name__}: {error}"
    return redacted(text).encode(errors="backslashreplace").decode()


def suggestion(given: str, known: Iterable[str]) -> str:
    """A clause that offers the nearest known name, to end a message with, or nothing."""
    nearest = get_close_matches(given, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def excerpt(text: str, limit: int = 60) -> str:
    """The start of a user's text, quoted so that it is safe to print."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
