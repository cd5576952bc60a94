"""The errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or options. The message names the cause; the command line exits with 2."""


def suggestion(given: str, known: Iterable[str]) -> str:
    """A clause that offers the nearest known name, to end a message with, or nothing."""
    nearest = get_close_matches(given, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def excerpt(text: str, limit: int = 60) -> str:
    """The start of a user's text, quoted so that it is safe to print."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
