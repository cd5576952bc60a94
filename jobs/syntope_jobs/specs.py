"""What each kind of job takes.

A command, a Python call and a job file all build one of these specs, so an option is declared,
validated and documented here alone. This module is imported for `--help`, so it stays light.
"""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.fields import FieldInfo

from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.limits import MOST_CLASSES, WIDEST_SEARCH_WINDOW
from syntope_core.units import Unit


def _as_name(value: Any) -> Any:
    """A path is its text, and a run its id."""
    return os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "id", value)


def _as_list(value: Any) -> Any:
    value = _as_name(value)
    return [value] if isinstance(value, str) else value


def _as_bytes(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", value.strip().lower())
    if not match:
        raise InputError(f"{excerpt(value)} is not a size such as 512MB, 4GB or 4GiB")
    power = " kmgt".index(match[2] or " ")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def _check_name(name: str) -> str:
    if name == "last" or not re.fullmatch(r"\w[\w.@-]*", name) or len(name.encode()) > 80:
        raise InputError(
            f"{excerpt(name)} cannot name a run: use up to 80 bytes of letters, digits and "
            ". @ - _, and not the word last"
        )
    return name


def _check_ray(ray: str) -> str:
    if ray not in ("auto", "local", "off") and not re.fullmatch(r"\S+:\d+/?", ray):
        raise InputError(f"{excerpt(ray)} is not auto, local, off or an address like HOST:PORT")
    return ray


Name = Annotated[str, BeforeValidator(_as_name), Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]


def option(default: Any = ..., *, metavar: str | None = None, about: str, **checks: Any) -> Any:
    extra = {"metavar": metavar} if metavar else None
    return Field(default, description=about, json_schema_extra=extra, **checks)  # type: ignore[arg-type]


class Spec(BaseModel):
    """The options of every job."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: ClassVar[str]
    driver: ClassVar[str]  # module:function, imported only when the job runs
    main_table: ClassVar[str]
    positional: ClassVar[str | None] = None
    paths: ClassVar[tuple[str, ...]] = ()  # the options that may name files

    name: Annotated[str, AfterValidator(_check_name)] | None = option(
        None, metavar="NAME", about="A name for the run, unique in its store."
    )
    ray: Annotated[str, AfterValidator(_check_ray)] = option(
        "auto",
        metavar="auto|local|off|ADDRESS",
        about="Where to run. local starts an embedded Ray, off runs in this process, and HOST:PORT "
        "joins a cluster. auto takes RAY_ADDRESS if set, else off for a small input, else local.",
    )
    workers: int | None = option(
        None,
        metavar="N",
        ge=1,
        le=100_000,
        about="The size of the pool, and the most tasks at once. By default, one for each CPU.",
    )
    seed: int = option(0, metavar="N", ge=0, lt=2**63, about="The seed of all randomness.")
    device: Literal["auto", "cpu", "cuda"] = option(
        "auto", about="Where patterns are counted. auto takes the GPUs if there are any."
    )
    resource_timeout: float = option(
        300,
        metavar="S",
        ge=0,
        allow_inf_nan=False,
        about="Seconds to wait for a cluster's autoscaler to bring a missing CPU or GPU.",
    )
    memory: Annotated[int, BeforeValidator(_as_bytes)] | None = option(
        None,
        metavar="SIZE",
        gt=0,
        about="Memory for the job on each machine, such as 4GB. Limits workers and their caches.",
    )

    @classmethod
    def options(cls) -> dict[str, FieldInfo]:
        """In the order to show them: what is required, the kind's own, and every job's."""

        def rank(name: str) -> tuple[bool, ...]:
            optional = not cls.model_fields[name].is_required()
            return name != cls.positional, optional, name in Spec.model_fields

        return {name: cls.model_fields[name] for name in sorted(cls.model_fields, key=rank)}


class TextSpec(Spec):
    case: Literal["fold", "keep"] = option(
        "fold", about="Whether words are lower-cased. A run used as a partition brings its own."
    )


class CorpusSpec(TextSpec):
    positional = "corpus"

    corpus: Names = option(
        metavar="CORPUS",
        min_length=1,
        about="Files, folders or globs of tokenised text or CoNLL-U, plain or gz, xz, zst or bz2.",
    )
    unit: Annotated[str, AfterValidator(lambda text: str(Unit.parse(text)))] = option(
        "window:3",
        metavar="sentence|window:N",
        about="What a sequence is: a sentence, or every run of N symbols in a padded sentence.",
    )
    tokenize: Literal["spaces"] = option(
        "spaces", about="How text is split: one sentence a line, white space between words."
    )


_PARTITION = "a run, a word⇥class or Brown paths file, gold:upos, gold:xpos or gold:upos:FILE"
GoldColumn = Annotated[
    Literal["upos", "xpos"], Field(description="The CoNLL-U column that holds the gold tags.")
]


class Count(CorpusSpec):
    """Count a corpus's words, sequences and bags of words."""

    kind = "count"
    driver = "syntope_jobs.count:run"
    main_table = "vocabulary"
    paths = ("corpus",)


class Induce(CorpusSpec):
    """Find word classes in a corpus."""

    kind = "induce"
    driver = "syntope_jobs.induce:run"
    main_table = "classes"
    paths = ("corpus", "start", "gold")

    classes: int = option(metavar="K", about=f"How many classes to find: 2 to {MOST_CLASSES:,}.")
    objective: Literal["abstraction", "ci", "brown", "mk", "plain"] = option(
        "abstraction",
        about="The criterion of the last stage. abstraction gives broad parts of speech; ci keeps "
        "finer distinctions.",
    )
    start: Name | None = option(
        None, metavar="P", about=f"Skip the first stages and start from a partition: {_PARTITION}."
    )
    min_count: int = option(
        1,
        metavar="N",
        ge=1,
        lt=2**63,
        about="Rarer words sit out the search, and are placed in its classes afterwards.",
    )
    spelling: bool = option(
        True, about="Use spelling as evidence. Without it the criterion is purely distributional."
    )
    gold: Names = option(
        [], metavar="FILE", about="CoNLL-U files to evaluate against. Never affects the classes."
    )
    gold_column: GoldColumn = "upos"

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if not 2 <= self.classes <= MOST_CLASSES:
            raise InputError(
                f"--classes: induce finds 2 to {MOST_CLASSES:,} classes, not {self.classes:,}; "
                "score takes a partition with any number"
            )
        if (Unit.parse(self.unit).window or 0) > WIDEST_SEARCH_WINDOW:
            raise InputError(
                f"--unit: induce searches windows of 2 to {WIDEST_SEARCH_WINDOW}; "
                f"induce with one of those, then score the run with --unit {self.unit}"
            )
        return self


class Score(CorpusSpec):
    """Place partitions of a corpus's words in the information space."""

    kind = "score"
    driver = "syntope_jobs.score:run"
    main_table = "scores"
    paths = ("corpus", "partition")

    partition: Names = option(metavar="P", min_length=1, about=f"Each is {_PARTITION}.")


class Evaluate(TextSpec):
    """Compare a partition's classes with gold tags, token by token."""

    kind = "evaluate"
    driver = "syntope_jobs.evaluate:run"
    main_table = "confusion"
    paths = ("partition", "gold")

    partition: Name = option(metavar="P", about=f"The classes: {_PARTITION}.")
    gold: Names = option(metavar="FILE", min_length=1, about="CoNLL-U files with the gold tags.")
    gold_column: GoldColumn = "upos"


KINDS: dict[str, type[Spec]] = {spec.kind: spec for spec in (Induce, Count, Score, Evaluate)}


def build(kind: object, options: Mapping[str, Any]) -> Spec:
    """The spec for a job, or one plain message about all that is wrong with its options."""
    if not isinstance(kind, str) or kind not in KINDS:
        given = excerpt(kind) if isinstance(kind, str) else "missing"
        raise InputError(f"the job's kind is {given}; it must be one of {', '.join(KINDS)}")
    try:
        return KINDS[kind].model_validate(options)
    except ValidationError as error:
        problems = [_explain(KINDS[kind], problem) for problem in error.errors()[:5]]
        raise InputError("; ".join(problems)) from None


def _explain(spec: type[Spec], problem: Mapping[str, Any]) -> str:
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
