"""What each kind of job takes.

A command, a Python call and a job file all build one of these specs, so an option is declared,
validated and documented here alone. This package is imported for `--help`, so it stays light.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from syntope_core.errors import InputError, excerpt, suggestion
from syntope_jobs.specs.base import Options, Spec
from syntope_jobs.specs.embeddings import Decompose, Embed, Emergence, Independence
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.specs.wordclasses import Count, Criteria, Evaluate, Grammar, Induce, Score, Space
from syntope_jobs.specs.wordvectors import Probe

T = TypeVar("T", bound=Options)
KINDS: dict[str, type[Spec]] = {
    spec.kind: spec
    for spec in (
        *(Induce, Count, Score, Evaluate, Tag, Space, Criteria, Grammar),
        *(Embed, Decompose, Independence, Emergence, Probe),
    )
}


def build(kind: object, options: Mapping[str, Any]) -> Spec:
    """The spec for a job, or one plain message about all that is wrong with its options."""
    if not isinstance(kind, str) or kind not in KINDS:
        given = excerpt(kind) if isinstance(kind, str) else "missing"
        raise InputError(
            f"the job's kind is {given}, and not one of {', '.join(KINDS)}"
            f"{suggestion(str(kind), KINDS)}"
        )
    return validated(KINDS[kind], options)


def validated(spec: type[T], options: Mapping[str, Any]) -> T:
    try:
        return spec.model_validate(options)
    except ValidationError as error:
        problems = [
            _explain(spec, problem)
            for problem in error.errors()[:5]
            if "list[int]" not in problem["loc"] or problem["type"] != "list_type"
        ]
        raise InputError("; ".join(dict.fromkeys(problems))) from None


def _explain(spec: type[Options], problem: Mapping[str, Any]) -> str:
    message = str(problem["msg"]).removeprefix("Value error, ")
    if not problem["loc"]:
        return message
    field = str(problem["loc"][0])
    if problem["type"] in ("extra_forbidden", "invalid_key"):
        return f"{spec.kind} has no option {excerpt(field)}{suggestion(field, spec.model_fields)}"
    shown = field if field == spec.positional else "--" + field.replace("_", "-")
    if problem["type"] in ("missing", "too_short"):
        return f"{spec.kind} needs {'a ' * (field == spec.positional)}{shown}"
    if problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        message = f"{message[0].lower()}{message[1:]}, not {excerpt(str(problem['input']))}"
    return f"{shown}: {message}"
