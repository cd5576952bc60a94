"""Job files: a spec in YAML or JSON."""

import glob
import os
import re
from functools import cache
from typing import Any

from syntope_core.errors import InputError
from syntope_core.io import documents, files
from syntope_jobs.specs import KINDS


def options(document: Any, origin: str) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise InputError(f"{origin}: a job maps options to values, starting with `kind: induce`")
    return {key: value for key, value in document.items() if not isinstance(value, documents.Null)}


def read(uri: str) -> dict[str, Any]:
    """The file's kind and options. Relative paths are looked for beside the file first."""
    job = options(documents.read(uri), uri)
    if isinstance(kind := job.get("kind"), str) and kind in KINDS and files.is_local(uri):
        folder = os.path.dirname(files.absolute(uri))
        look_up = cache(_beside)  # a list can repeat a name a million times

        def placed(name: Any) -> Any:
            return look_up(folder, name) if name and isinstance(name, str) else name

        for key in job.keys() & KINDS[kind].paths:
            names = job[key]
            job[key] = list(map(placed, names)) if isinstance(names, list) else placed(names)
    return job


def _beside(folder: str, name: str) -> str:
    """The name as a path in the folder, if anything there has it, and else as it was."""
    prefix = match[0] if (match := re.match(r"gold:[ux]pos:", name)) else ""
    path = os.path.join(folder, name.removeprefix(prefix))
    found = os.path.lexists(path)
    if not found and glob.has_magic(name):
        pattern = os.path.join(glob.escape(folder), name.removeprefix(prefix))
        found = any(glob.iglob(pattern, recursive=True))
    return prefix + path if found else name
