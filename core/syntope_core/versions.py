"""The versions of the packages that this process runs."""

from functools import cache
from importlib import metadata


@cache
def version_of(package: str) -> str:
    """Read only once: an upgrade on disk does not change the code that a process has loaded."""
    return metadata.version(package)
