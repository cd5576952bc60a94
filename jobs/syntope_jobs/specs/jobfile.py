"""Job files: a spec in YAML or JSON."""

import glob
import os
import re
from functools import cache
from typing import Any

from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_core.reading import documents
from syntope_jobs.specs import KINDS


def options(document: Any, origin: str) -> dict[str, Any]:
    """The options of a parsed job, without the empty ones. `origin` names the job in an error."""
    if not isinstance(document, dict):
        raise InputError(f"{origin}: a job maps options to values, starting with `kind: induce`")
    return {key: value for key, value in document.items() if not isinstance(value, documents.Null)}


def read(uri: str) -> dict[str, Any]:
    """Read a job file's kind and options. A relative path is looked for beside the file first."""
    job = options(documents.read(uri), uri)
    kind = job.get("kind")
    if not isinstance(kind, str) or kind not in KINDS or not files.is_local(uri):
        return job

    folder = os.path.dirname(files.absolute(uri))
    look_in_folder = cache(_look_in_folder)  # a list can repeat a name a million times

    def resolve(name: Any) -> Any:
        return look_in_folder(folder, name) if name and isinstance(name, str) else name

    for key in job.keys() & KINDS[kind].paths:
        names = job[key]
        job[key] = list(map(resolve, names)) if isinstance(names, list) else resolve(names)
    return job


def _look_in_folder(folder: str, name: str) -> str:
    """Return the name as a path in the folder if a file there matches it, and else unchanged."""
    gold_prefix = re.match(r"gold:[ux]pos:", name)  # as in gold:upos:FILE
    prefix = gold_prefix[0] if gold_prefix else ""
    path = os.path.join(folder, name.removeprefix(prefix))
    found = os.path.lexists(path)
    if not found and glob.has_magic(name):
        pattern = os.path.join(glob.escape(folder), name.removeprefix(prefix))
        found = any(glob.iglob(pattern, recursive=True))
    return prefix + path if found else name
