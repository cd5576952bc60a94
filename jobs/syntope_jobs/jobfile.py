"""Job files: a spec in YAML or JSON."""

import glob
import json
import os
import re
from typing import Any

import yaml

from syntope_core import files
from syntope_core.errors import InputError
from syntope_core.limits import LARGEST_JOB_FILE
from syntope_jobs.specs import KINDS


class _Loader(yaml.SafeLoader):
    """Scalars stay text until the spec gives them a type, so `ray: off` is not False."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            twice = next(key for key in keys if keys.count(key) > 1)
            raise yaml.MarkedYAMLError(
                problem=f"{twice} is set twice", problem_mark=node.start_mark
            )
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {}
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|)$"), ["~", "n", ""])


def read(uri: str) -> dict[str, Any]:
    """The file's kind and options. Relative paths are looked for beside the file first."""
    try:
        with files.reader(uri) as stream:
            content = stream.read(LARGEST_JOB_FILE + 1)
    except OSError as error:
        raise InputError(f"{uri}: cannot be read ({error.strerror or 'no such file'})") from None
    if len(content) > LARGEST_JOB_FILE:
        raise InputError(f"{uri}: a job file holds at most 10 MB; name folders or globs, not files")
    job = _parse(uri, content)
    if not isinstance(job, dict):
        raise InputError(f"{uri}: a job file maps options to values, starting with `kind: induce`")
    job = {key: value for key, value in job.items() if value is not None}
    if isinstance(kind := job.get("kind"), str) and kind in KINDS and files.is_local(uri):
        folder = os.path.dirname(files.absolute(uri))
        for key in job.keys() & KINDS[kind].paths:
            names = job[key]
            many = isinstance(names, list)
            job[key] = [_beside(folder, name) for name in names] if many else _beside(folder, names)
    return job


def _parse(uri: str, content: bytes) -> Any:
    try:
        if uri.lower().endswith(".json"):
            return json.loads(content)
        return yaml.load(content, _Loader)
    except json.JSONDecodeError as error:
        raise InputError(f"{uri}, line {error.lineno}: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{uri}, line {line}: {error.problem}") from None
    except (yaml.reader.ReaderError, UnicodeDecodeError):
        raise InputError(f"{uri}: this is not UTF-8 text") from None
    except RecursionError:
        raise InputError(f"{uri}: the values are nested too deeply") from None


def _beside(folder: str, name: Any) -> Any:
    if not isinstance(name, str) or not name:
        return name
    prefix = match[0] if (match := re.match(r"gold:[ux]pos:", name)) else ""
    path = os.path.join(folder, name.removeprefix(prefix))
    pattern = os.path.join(glob.escape(folder), name.removeprefix(prefix))
    found = os.path.exists(path) or any(glob.iglob(pattern, recursive=True))
    return prefix + path if found else name
