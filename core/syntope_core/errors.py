"""The errors that a user can act on."""

import errno
import os
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

OF_A_FULL_DISK = (errno.ENOSPC, errno.EDQUOT)
# The environment variables whose values must never appear in a message or a log.
_SECRETS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "HF_TOKEN",
    "RAY_AUTH_TOKEN",
    "SYNTOPE_TOKEN",
)
SECRET_NAMES = "SYNTOPE_SECRETS"  # the variable that names further ones, with spaces between
_SHORTEST_SECRET = 8  # characters; a shorter value could be part of any ordinary word
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")
_SIGNATURE_IN_URL = re.compile(r"([?&][\w-]*(?:sig|signature|token)=)[\w%+/=.~-]+", re.IGNORECASE)


class InputError(ValueError):
    """Bad input or options. The message names the cause; the command line exits with 2."""


class NotFound(InputError):
    """No run, table or model goes by that name."""


class Deleted(NotFound):
    """What went by that name has been deleted for good."""


class EmptyCorpus(InputError):
    """The files have no words."""


class UnfitIds(InputError):
    """The documents' own ids cannot stand for them, as when two are alike."""


class Conflict(InputError):
    """The request does not fit the state of the store, as when a run's name is already taken."""


class Forbidden(InputError):
    """A submitted job asks for something that the server does not permit."""


class Unavailable(OSError):
    """A service failed, and retrying did not help. The user's input is not at fault.

    `--skip-errors` never skips such a failure, and no result that rests on one is cached. The
    command line exits with 1, and the run can be resumed.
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


class MissingFile(DamagedFile):
    """The `DamagedFile` is not there at all, as a cache's is not before it has been built."""


class HubError(Unavailable):
    """The model hub failed."""


class Ended(Exception):
    """A run did not succeed, through no fault of its input. The message gives the reason."""


def redacted(text: str, environment: Mapping[str, str] = os.environ) -> str:
    """Replace the secrets of an environment and of URLs, which a library's message may hold."""
    for name in (*_SECRETS, *environment.get(SECRET_NAMES, "").split()):
        secret = environment.get(name, "")
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, f"<{name}>")
    return _SIGNATURE_IN_URL.sub(r"\1<secret>", _LOGIN_IN_URL.sub("<secret>", text))


def explain(error: BaseException) -> str:
    """The message that is shown and recorded for an error. An unexpected error names its type."""
    is_expected = isinstance(error, InputError | OSError | Ended)
    text = str(error) if is_expected else f"{type(error).__name__}: {error}"
    return redacted(text).encode(errors="backslashreplace").decode()


def suggestion(given: str, known: Iterable[str]) -> str:
    """A clause for the end of a message that offers the nearest known name, or "" if none is."""
    nearest = get_close_matches(given, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def excerpt(text: str, limit: int = 60) -> str:
    """The start of a user's text, quoted so that it is safe to print."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in OF_A_FULL_DISK
