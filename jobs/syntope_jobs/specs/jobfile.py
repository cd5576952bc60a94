"""Job files: a spec in YAML or JSON, or the `runtime_env` that Ray is to give it."""

import glob
import json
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
    if not isinstance(kind, str) or kind not in KINDS:
        return job
    return _with_paths_beside(uri, job, [*KINDS[kind].paths, "runtime_env"])


def read_runtime_env(uri: str) -> dict[str, Any]:
    """Read the file of --runtime-env. Its paths are found as a job file's are."""
    try:
        document = documents.read(uri)
    except InputError as error:  # what YAML takes for an alias may be a password
        raise InputError(re.sub("alias '.*", "alias; quote the value", str(error))) from None
    if not isinstance(document, dict):
        raise InputError(f"{uri}: a runtime_env maps keys such as `env_vars` and `pip` to values")
    runtime_env = options(document, uri)
    for key, settings in runtime_env.items():
        # Documents hold text, which suits `env_vars`. Elsewhere Ray wants numbers and flags.
        if isinstance(settings, dict) and key != "env_vars":
            for name, value in settings.items():
                if re.fullmatch(r"true|false|0|-?[1-9][0-9]*", str(value).lower()):
                    settings[name] = json.loads(value.lower())
    # In a list, the names under `pip` and `uv` are those of packages.
    requirements = [key for key in ("pip", "uv", "conda") if isinstance(runtime_env.get(key), str)]
    return _with_paths_beside(uri, runtime_env, ["working_dir", "py_modules", *requirements])


def _with_paths_beside(uri: str, document: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    """The document, with each path under these keys taken from its file's folder if it is there."""
    if not files.is_local(uri):
        return document
    folder = os.path.dirname(files.absolute(uri))
    look_in_folder = cache(_look_in_folder)  # a list can repeat a name a million times

    def resolve(name: Any) -> Any:
        return look_in_folder(folder, name) if name and isinstance(name, str) else name

    for key in document.keys() & keys:
        names = document[key]
        document[key] = list(map(resolve, names)) if isinstance(names, list) else resolve(names)
    return document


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
