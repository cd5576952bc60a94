"""Specs: the options that each kind of job takes.

A command, a Python call and a job file all build one of these specs, so an option is declared,
validated and documented here alone. A job's class docstring is its text in `--help`. This
package is imported for `--help`, so it must not import any heavy library.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from syntope_core.errors import InputError, excerpt, suggestion
from syntope_jobs.specs.base import Options, Spec
from syntope_jobs.specs.decompose import Decompose, Emergence
from syntope_jobs.specs.embeddings import Embed, Independence, Intervene
from syntope_jobs.specs.find import Find
from syntope_jobs.specs.probe import Probe
from syntope_jobs.specs.tagging import Ask, Evaluate, Tag, Train
from syntope_jobs.specs.wordclasses import Count, Criteria, Grammar, Induce, Score, Space

T = TypeVar("T", bound=Options)
_MOST_PROBLEMS = 5  # in one message, which is to stay a few lines long

# The spec of each kind of job, in the order that `syntope --help` lists them.
KINDS: dict[str, type[Spec]] = {
    spec.kind: spec
    for spec in (
        Ask,
        Train,
        Tag,
        Find,
        Evaluate,
        Induce,
        Count,
        Score,
        Space,
        Criteria,
        Grammar,
        Embed,
        Decompose,
        Independence,
        Intervene,
        Emergence,
        Probe,
    )
}


def build(kind: object, options: Mapping[str, Any]) -> Spec:
    """Build the spec of a job, or raise one InputError that says what is wrong with its options."""
    if not isinstance(kind, str) or kind not in KINDS:
        given = excerpt(kind) if isinstance(kind, str) else "missing"
        raise InputError(
            f"the job's kind is {given}, and not one of {', '.join(KINDS)}"
            f"{suggestion(str(kind), KINDS)}"
        )
    return validated(KINDS[kind], options)


def validated(spec: type[T], options: Mapping[str, Any]) -> T:
    """Check the options against a class of options. Pydantic's errors become an InputError."""
    try:
        return spec.model_validate(options)
    except ValidationError as error:
        problems = [
            _explain(spec, problem)
            for problem in error.errors()[:_MOST_PROBLEMS]
            if not _only_says_not_a_list(problem)
        ]
        raise InputError("; ".join(dict.fromkeys(problems))) from None


def _only_says_not_a_list(problem: Mapping[str, Any]) -> bool:
    """Whether this is pydantic's second, needless complaint about a bad `int | list[int]`."""
    return "list[int]" in problem["loc"] and problem["type"] == "list_type"


def _explain(spec: type[Options], problem: Mapping[str, Any]) -> str:
    """Word one of pydantic's errors for a user, naming the option as it is typed in a command."""
    message = str(problem["msg"]).removeprefix("Value error, ")
    if not problem["loc"]:
        return message
    field = str(problem["loc"][0])
    if problem["type"] in ("extra_forbidden", "invalid_key"):
        return f"{spec.kind} has no option {excerpt(field)}{suggestion(field, spec.model_fields)}"
    is_positional = field in (spec.positional, spec.last_positional)
    shown = field if is_positional else "--" + field.replace("_", "-")
    if (
        isinstance(problem["input"], str)
        and not problem["input"]
        and "too_short" in problem["type"]
    ):
        return f"{shown}: a name cannot be empty"
    if problem["type"] in ("missing", "too_short"):
        needed = f"a {shown}" if is_positional else shown
        return f"{spec.kind} needs {'a run' if field == 'runs' else needed}"
    if problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        message = f"{message[0].lower()}{message[1:]}, not {excerpt(str(problem['input']))}"
    return f"{shown}: {message}"
