"""The form for each kind of job, made from its spec, and the files that it can suggest."""

import os
from dataclasses import dataclass
from typing import Literal, get_args, get_origin

from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_core.io.allowed import is_allowed
from syntope_jobs.specs.base import Spec

DECIDED_BY_THE_SERVER = ("ray", "runtime_env", "trust_remote_code")
# Shown at once, beside the required options.
_USUAL = ("classes", "labels", "tagger", "partition", "gold", "model", "language", "name")
_MOST_SUGGESTIONS = 200


@dataclass(frozen=True)
class Field:
    """One option of a job, as a form shows it."""

    name: str
    about: str
    default: str
    choices: tuple[str, ...]
    is_list: bool
    is_path: bool
    is_required: bool
    is_usual: bool


def fields_of(spec: type[Spec]) -> list[Field]:
    fields = []
    for name, option in spec.options().items():
        annotation = option.annotation
        is_flag = annotation is bool
        choices = get_args(annotation) if get_origin(annotation) is Literal else ()
        has_default = not option.is_required() and option.default not in (None, [])
        default = option.default if has_default else ""
        fields.append(
            Field(
                name=name,
                about=option.description or "",
                default=",".join(default) if isinstance(default, list) else str(default).lower(),
                choices=("true", "false") if is_flag else choices,
                is_list=get_origin(annotation) is list,
                is_path=name in spec.paths,
                is_required=option.is_required(),
                is_usual=option.is_required() or name in _USUAL,
            )
        )
    shown = [field for field in fields if field.name not in DECIDED_BY_THE_SERVER]
    return sorted(shown, key=lambda field: not field.is_required)


def suggest_files(typed: str, allowed: list[str]) -> list[str]:
    """The names that go on from what was typed, within the folders that a job may read."""
    folder, slash, start = typed.rpartition("/")
    suggestions = [f"{prefix.rstrip('/')}/" for prefix in allowed if prefix.startswith(typed)]
    try:
        listed = files.absolute(folder + slash or ".")
        names = files.names_in(listed) if is_allowed(listed, allowed) else []
    except (InputError, OSError, ValueError):
        names = []
    visible = [
        name for name in names if name.startswith(start) and name.isprintable() and name[0] != "."
    ]
    for name in visible[:_MOST_SUGGESTIONS]:
        is_folder = os.path.isdir(f"{listed}/{name}")
        suggestions.append(f"{folder}{slash}{name}{'/' if is_folder else ''}")
    return suggestions
