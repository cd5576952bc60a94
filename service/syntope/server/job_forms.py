"""The form for each kind of job, made from its spec, and the files that it can suggest."""

import os
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from syntope.pages import wording
from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_core.io.allowed import is_allowed
from syntope_core.store.manifest import Manifest
from syntope_jobs.specs import KINDS
from syntope_jobs.specs.base import Spec

DECIDED_BY_THE_SERVER = ("ray", "runtime_env", "trust_remote_code")
# Shown at once, beside the required options.
_USUAL = ("classes", "labels", "tagger", "partition", "gold", "model", "language", "name")
_NEVER_ONE_FILE = ("model", "teacher")
_MOST_SUGGESTIONS = 200


@dataclass(frozen=True)
class Field:
    """One option of a job, as a form shows it."""

    name: str
    label: str
    about: str
    default: str
    choices: tuple[str, ...]
    is_list: bool
    is_file: bool
    is_required: bool
    is_usual: bool


def purpose_of(spec: type[Spec]) -> str:
    return wording.for_page((spec.__doc__ or "").partition("\n\n")[0])


def fields_of(spec: type[Spec]) -> dict[str, Field]:
    """By name, with the required ones first."""
    fields = [
        Field(
            name=name,
            label=wording.label_of(name),
            about=wording.help_for_page(option.description or ""),
            default="" if option.is_required() else _as_typed(option.default),
            choices=_choices(option.annotation),
            is_list=get_origin(option.annotation) is list,
            is_file=name in spec.paths and name not in _NEVER_ONE_FILE,
            is_required=option.is_required(),
            is_usual=option.is_required() or name in _USUAL,
        )
        for name, option in spec.options().items()
        if name not in DECIDED_BY_THE_SERVER
    ]
    return {field.name: field for field in sorted(fields, key=lambda it: not it.is_required)}


def _choices(annotation: Any) -> tuple[str, ...]:
    if annotation is bool:
        return ("yes", "no")
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    is_optional = type(None) in get_args(annotation)
    return _choices(get_args(annotation)[0]) if is_optional else ()


def _as_typed(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "" if value is None else str(value)


def values_of(run: Manifest) -> dict[str, str | list[str]]:
    """What fills a form so that it starts a run's job again, on the same files and runs."""
    values: dict[str, str | list[str]] = {}
    for name, field in fields_of(KINDS[run.kind]).items():
        value = run.spec.get(name)
        if name not in run.spec or _as_typed(value) == field.default:
            continue
        if field.is_file:
            names = value if isinstance(value, list) else [value]
            values[name] = [_as_resolved(given, run) for given in names]
        else:
            values[name] = list(map(str, value or [])) if field.is_list else _as_typed(value)
    if not run.bad_input:  # the run keeps its name
        values.pop("name", None)
    return values


def _as_resolved(given: Any, run: Manifest) -> str:
    """A run from the command line may have begun in any folder. A server's has its own names."""
    return str(run.resolved.get(given, given) if run.allow is None else given)


def schema_of(spec: type[Spec]) -> dict[str, Any]:
    """The JSON schema of a request, without the options that a submitted job may not set."""
    schema = spec.model_json_schema()
    options = {
        name: {key: value for key, value in option.items() if key != "metavar"}
        for name, option in schema["properties"].items()
        if name not in DECIDED_BY_THE_SERVER
    }
    return schema | {"properties": options}


def suggest_files(typed: str, allowed: list[str]) -> list[str]:
    """The names that go on from what was typed, within the folders that a job may read."""
    folder, slash, start = typed.rpartition("/")
    suggestions = [f"{it.rstrip('/')}/" for it in allowed if typed and it.startswith(typed)]
    try:
        places = files.places_for(folder + slash or ".", [".", *allowed])
        paths = {
            name: f"{place}/{name}"
            for place in places
            if is_allowed(place, allowed)
            for name in files.names_in(place)
            if name.startswith(start) and name.isprintable() and name[0] != "."
        }
    except (InputError, OSError, ValueError):
        paths = {}
    for name in sorted(paths)[:_MOST_SUGGESTIONS]:
        suggestions.append(f"{folder}{slash}{name}{'/' if os.path.isdir(paths[name]) else ''}")
    return suggestions
