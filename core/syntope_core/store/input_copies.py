"""Where the store keeps copies of a job's inputs, which the job could not make again.

    cache/inputs/<key>/current   the name of the folder that new jobs use
    cache/inputs/<key>/<name>/   the copies

`clean` takes no lock, and yet never removes a copy from under a job. A job first marks itself as a
user, and then reads `current`. `clean` first removes `current`, and then looks for users. So either
`clean` sees the job and stops, or the job finds no `current` and starts a folder of its own.
"""

import re
from contextlib import suppress

from syntope_core.io import files
from syntope_core.store import cache


def folder_for(store: str, key: str, run: str) -> str:
    """The folder for the inputs with this key. Whatever it holds stays while `run` needs it."""
    entry = cache.use(store, "inputs", key, run)
    with suppress(FileNotFoundError):  # `clean` is at work
        if not files.create(f"{entry}/current", run.encode()):
            return f"{entry}/{files.read(f'{entry}/current').decode()}"
    return f"{entry}/{run}"


def withdraw(entry: str) -> int:
    """Send no more jobs to an entry's present folder. Returns the bytes freed."""
    return files.remove(f"{entry}/current")


def original(uri: str) -> str:
    """The path of the user's own file, if this is its staged copy, and else the same URI."""
    return re.sub(r"^s3://.*?/cache/inputs/[0-9a-f]{32}/[^/]+/files(?=/)", "", uri)
