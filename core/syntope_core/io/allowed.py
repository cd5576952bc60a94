"""Which files a job may read when it was submitted to a server."""

from collections.abc import Sequence

from syntope_core.io import files


def is_allowed(uri: str, folders: Sequence[str]) -> bool:
    """Whether a URI lies within one of the folders, and is hidden neither as named nor as resolved.

    A folder that is itself hidden can be allowed. Only the names below it count.
    """
    return any(
        files.is_under(uri, [folder])
        and not _is_hidden_below(files.resolved(uri), files.resolved(folder))
        and not _is_hidden_below(files.absolute(uri), files.absolute(folder))
        for folder in folders
    )


def _is_hidden_below(uri: str, folder: str) -> bool:
    folder = folder.rstrip("/")
    return uri.startswith(f"{folder}/") and "/." in uri.removeprefix(folder)
