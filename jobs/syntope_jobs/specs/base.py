"""The options of every job, and the types that options share."""

import os
import re
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic.fields import FieldInfo

from syntope_core.errors import InputError, excerpt

T = TypeVar("T")


def _as_name(value: Any) -> Any:
    """Turn a path object into its text, and a `Run` into its id. Other values pass unchanged."""
    return os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "id", value)


def _as_list(value: Any) -> Any:
    """Let a single name stand for a list of one name."""
    value = _as_name(value)
    return [value] if isinstance(value, str) else value


def as_items(value: Any) -> Any:
    """Split one value or several at their commas, into one flat list of strings."""
    values = value if isinstance(value, list | tuple | range) else [value]
    return [item.strip() for value in values for item in str(value).split(",")]


class _ByteSize(ByteSize):
    """pydantic's sizes, which would take 1,5GB for one byte and lack Kubernetes' 4Gi."""

    byte_string_re = re.compile(ByteSize.byte_string_pattern + r"\s*$")
    byte_sizes = ByteSize.byte_sizes | {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


def _as_bytes(value: Any) -> Any:
    """Read a size such as 4GB (powers of 1000) or 4GiB (powers of 1024) as a number of bytes."""
    try:
        return (
            int(TypeAdapter(_ByteSize).validate_python(value)) if isinstance(value, str) else value
        )
    except ValidationError:
        raise InputError(f"{excerpt(value)} is not a size such as 512MB, 4GB or 4GiB") from None


def _check_text(text: str) -> str:
    """Refuse a NUL, and the lone surrogates that Python makes of bytes that are not UTF-8."""
    if re.search("[\0\ud800-\udfff]", text):
        raise InputError(f"{excerpt(text)} has a NUL, or is not valid UTF-8")
    return text


def _check_run_name(name: str) -> str:
    if name == "last" or not re.fullmatch(r"\w[\w.@-]*", name) or len(name.encode()) > 80:
        raise InputError(
            f"{excerpt(name)} cannot name a run: use up to 80 bytes of letters, digits and "
            ". @ - _, and not the word last"
        )
    return name


def _absolute(uri: str) -> str:
    from syntope_core.io import files  # which `--help` does not need

    return files.absolute(uri)


def check_ray(ray: str) -> str:
    """Return the value of `--ray`, or raise InputError if it is none of the accepted forms."""
    if not re.fullmatch(r"auto|local|off|https?://[^\s@]+|[^\s/@]+:\d+", ray):
        raise InputError(f"{excerpt(ray)} is not auto, local, off, HOST:PORT or http://HOST:PORT")
    return ray


# The name of a file, a run, a model or a column. 4096 is the longest path that Linux takes.
Name = Annotated[
    str,
    BeforeValidator(_as_name),
    Field(min_length=1, max_length=4096),
    AfterValidator(_check_text),
]
Names = Annotated[list[Name], BeforeValidator(_as_list)]  # one name or several
Size = Annotated[int, BeforeValidator(_as_bytes)]  # in bytes
Items = Annotated[list[T], BeforeValidator(as_items)]  # short values, which commas may separate


def option(default: Any = ..., *, metavar: str | None = None, about: str, **checks: Any) -> Any:
    """Declare an option. Without a default, the option is required.

    `about` is its text in `--help`, `metavar` stands for its value there, and `checks` are
    pydantic's constraints, such as `ge=1`.
    """
    extra = {"metavar": metavar} if metavar else None
    return Field(default, description=about, json_schema_extra=extra, **checks)  # type: ignore[arg-type]


class Options(BaseModel):
    """The validated options of a command. An option that is not declared is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: ClassVar[str]  # the name of the command
    positional: ClassVar[str | None] = None  # the option that is given without a flag
    last_positional: ClassVar[str | None] = None  # and another that follows it


class Spec(Options):
    """The options of every job."""

    driver: ClassVar[str]  # module:function, imported only when the job runs
    drivers_with: ClassVar[Mapping[str, str]] = {}  # by option: the driver if that one is given
    main_table: ClassVar[str]  # the table that `export` writes by default
    paths: ClassVar[tuple[str, ...]] = ()  # the options that may name files
    can_use_a_gpu: ClassVar[bool] = True  # even when it runs no model

    name: Annotated[str, AfterValidator(_check_run_name)] | None = option(
        None,
        metavar="NAME",
        about="A name for the run, to use in place of its id. No other run in the store may "
        "have it.",
    )
    ray: Annotated[str, AfterValidator(check_ray)] = option(
        "auto",
        metavar="auto|local|off|ADDRESS",
        about="Where the job runs. off runs it in this process. local starts Ray on this "
        "machine, to use all its cores. HOST:PORT joins a Ray cluster, and "
        "http://HOST:PORT sends the job to a cluster's Jobs API. auto uses RAY_ADDRESS if "
        "that is set, and otherwise off for a small input and local for a large one.",
    )
    runtime_env: Annotated[Name, AfterValidator(_absolute)] | None = option(
        None,
        metavar="FILE",
        about="A YAML or JSON file with Ray's runtime_env, such as env_vars or pip, for a job that "
        "is sent to a Jobs API. The run records the file's name, and nothing that it holds.",
    )
    workers: int | None = option(
        None,
        metavar="N",
        ge=1,
        le=100_000,
        about="How many worker processes may work at once. This never changes counts or "
        "classes. By default there is one for each CPU.",
    )
    seed: int = option(
        0,
        metavar="N",
        ge=0,
        lt=2**63,
        about="The seed of every random choice. Change it to see how much a result owes to chance.",
    )
    device: Literal["auto", "cpu", "cuda"] = option(
        "auto",
        about="Whether scores, models and decompositions are computed on CPUs or on GPUs "
        "(cuda). auto uses GPUs, where there are any, for models and for large inputs. The "
        "search for classes uses them only when told cuda. count never does, and tag "
        "and evaluate only for a tagger with a model.",
    )
    resource_timeout: float = option(
        300,
        metavar="S",
        ge=0,
        allow_inf_nan=False,
        about="How many seconds to wait for a cluster to add a CPU or GPU that the job needs.",
    )
    memory: Size | None = option(
        None,
        metavar="SIZE",
        gt=0,
        about="How much memory all the job's processes may use together, such as 4GB. To stay "
        "within it, the job uses fewer workers and smaller caches. Its result is the same, "
        "and a job that cannot fit is refused.",
    )
    memory_per_node: Size | None = option(
        None,
        metavar="SIZE",
        gt=0,
        about="How much memory the job's processes may use on each machine of a cluster. "
        "--memory stays their total.",
    )

    @model_validator(mode="before")
    @classmethod
    def _accept_negated_flags(cls, given: Any) -> Any:
        """Read `no_spelling: true` as `spelling: false`, as the flag --no-spelling suggests."""
        given = dict(given)
        for name, field in cls.model_fields.items():
            if field.annotation is bool and f"no_{name}" in given:
                given[name] = not TypeAdapter(bool).validate_python(given.pop(f"no_{name}"))
        return given

    def load_driver(self) -> Callable[[Any, Any], dict[str, Any]]:
        """Import the function that carries out the job. It takes this spec and a `Job`."""
        chosen = (driver for name, driver in self.drivers_with.items() if getattr(self, name))
        return resolve_name(next(chosen, self.driver))

    def explain_device(self, runs_a_model: bool, say: Callable[[str], None]) -> None:
        """Tell a user who asks for a GPU if the job has no use for one."""
        if self.device == "cuda" and not self.can_use_a_gpu and not runs_a_model:
            say(f"--device cuda has no effect: {self.kind} has no work for a GPU, and runs on CPUs")

    def names(self) -> list[str]:
        """Every file, run or model that the options in `paths` name."""
        names = []
        for option_name in self.paths:
            value = getattr(self, option_name, None)
            if value:
                names += _as_list(value)
        return names

    @classmethod
    def options(cls) -> dict[str, FieldInfo]:
        """The options in the order of `--help`.

        The positional option comes first, then the required ones, then those particular to this
        kind of job, and last those that it shares with the most other kinds.
        """

        def rank(name: str) -> tuple[int, ...]:
            is_optional = not cls.model_fields[name].is_required()
            ancestors = [base for base in cls.__mro__ if issubclass(base, Options)]
            n_sharing = sum(name in base.model_fields for base in ancestors)
            return name != cls.positional, is_optional, n_sharing

        return {name: cls.model_fields[name] for name in sorted(cls.model_fields, key=rank)}
