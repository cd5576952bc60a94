"""The options of every job, and the types that options share."""

import os
import re
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    model_validator,
)
from pydantic.fields import FieldInfo

from syntope_core.errors import InputError, excerpt

T = TypeVar("T")


def _as_name(value: Any) -> Any:
    """A path is its text, and a run its id."""
    return os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "id", value)


def _as_list(value: Any) -> Any:
    value = _as_name(value)
    return [value] if isinstance(value, str) else value


def as_items(value: Any) -> Any:
    """One value or several, each of which may be a list with commas."""
    values = value if isinstance(value, list | tuple | range) else [value]
    return [item.strip() for value in values for item in str(value).split(",")]


def _as_bytes(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", value.strip().lower())
    if not match:
        raise InputError(f"{excerpt(value)} is not a size such as 512MB, 4GB or 4GiB")
    power = " kmgt".index(match[2] or " ")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def _check_text(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise InputError(f"{excerpt(text)} has a NUL, or is not valid UTF-8")
    return text


def _check_name(name: str) -> str:
    if name == "last" or not re.fullmatch(r"\w[\w.@-]*", name) or len(name.encode()) > 80:
        raise InputError(
            f"{excerpt(name)} cannot name a run: use up to 80 bytes of letters, digits and "
            ". @ - _, and not the word last"
        )
    return name


def check_ray(ray: str) -> str:
    if not re.fullmatch(r"auto|local|off|https?://[^\s@]+|[^\s/@]+:\d+", ray):
        raise InputError(f"{excerpt(ray)} is not auto, local, off, HOST:PORT or http://HOST:PORT")
    return ray


Name = Annotated[
    str,
    BeforeValidator(_as_name),
    Field(min_length=1, max_length=4096),
    AfterValidator(_check_text),
]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
Size = Annotated[int, BeforeValidator(_as_bytes)]
Items = Annotated[list[T], BeforeValidator(as_items)]


def option(default: Any = ..., *, metavar: str | None = None, about: str, **checks: Any) -> Any:
    extra = {"metavar": metavar} if metavar else None
    return Field(default, description=about, json_schema_extra=extra, **checks)  # type: ignore[arg-type]


class Options(BaseModel):
    """What a command takes."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: ClassVar[str]
    positional: ClassVar[str | None] = None


class Spec(Options):
    """The options of every job."""

    driver: ClassVar[str]  # module:function, imported only when the job runs
    main_table: ClassVar[str]
    paths: ClassVar[tuple[str, ...]] = ()  # the options that may name files

    name: Annotated[str, AfterValidator(_check_name)] | None = option(
        None, metavar="NAME", about="A name for the run, unique in its store."
    )
    ray: Annotated[str, AfterValidator(check_ray)] = option(
        "auto",
        metavar="auto|local|off|ADDRESS",
        about="Where to run. local starts an embedded Ray, off runs in this process, HOST:PORT "
        "joins a cluster, and http://HOST:PORT submits to its Jobs API. auto takes RAY_ADDRESS if "
        "set, else off for a small input, else local.",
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
        "auto",
        about="Where scores, models and decompositions run. auto takes the GPUs if there are any, "
        "but induce takes them only with cuda.",
    )
    resource_timeout: float = option(
        300,
        metavar="S",
        ge=0,
        allow_inf_nan=False,
        about="Seconds to wait for a cluster's autoscaler to bring a missing CPU or GPU.",
    )
    memory: Size | None = option(
        None,
        metavar="SIZE",
        gt=0,
        about="Memory for all the job's processes, such as 4GB. Limits workers, caches and words.",
    )

    @model_validator(mode="before")
    @classmethod
    def _negations(cls, given: Any) -> Any:
        """`no_spelling: true` is `spelling: false`, as the flag's name would suggest."""
        given = dict(given)
        for name, field in cls.model_fields.items():
            if field.annotation is bool and f"no_{name}" in given:
                given[name] = not TypeAdapter(bool).validate_python(given.pop(f"no_{name}"))
        return given

    def load_driver(self) -> Callable[[Any, Any], dict[str, Any]]:
        """The function that carries out the job: it takes this spec and a `Job`."""
        return resolve_name(self.driver)

    def names(self) -> list[str]:
        """All that its options name, some of it files."""
        values = (getattr(self, option, None) for option in self.paths)
        return [name for value in values if value for name in _as_list(value)]

    @classmethod
    def options(cls) -> dict[str, FieldInfo]:
        """In the order to show them: what is required, the kind's own, and every job's."""

        def rank(name: str) -> tuple[int, ...]:
            optional = not cls.model_fields[name].is_required()
            shared = sum(name in getattr(base, "model_fields", ()) for base in cls.__mro__[:-2])
            return name != cls.positional, optional, shared

        return {name: cls.model_fields[name] for name in sorted(cls.model_fields, key=rank)}
