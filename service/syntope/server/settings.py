"""The options of `serve`. This module is imported for `--help`, so it imports nothing heavy."""

from typing import Annotated

from pydantic import AfterValidator

from syntope_jobs.specs.base import Name, Names, Options, Size, check_ray, option


class Settings(Options):
    """How the server listens, where it runs jobs, and what it lets its clients do."""

    kind = "serve"

    host: str = option(
        "127.0.0.1",
        metavar="H",
        about="The address to listen on. For an address that other machines can reach, set the "
        "server's token in the variable SYNTOPE_TOKEN.",
    )
    port: int = option(
        8000,
        metavar="N",
        ge=0,
        le=65535,
        about="The port to listen on. 0 takes any port that is free.",
    )
    ray: Annotated[str, AfterValidator(check_ray)] = option(
        "auto",
        metavar="auto|local|off|ADDRESS",
        about="Where submitted jobs run, as in any job's --ray. auto uses RAY_ADDRESS if that "
        "is set, and otherwise starts Ray on this machine.",
    )
    runtime_env: Name | None = option(
        None,
        metavar="FILE",
        about="A YAML or JSON file with Ray's runtime_env, for every job that the server sends to "
        "a Jobs API. It is read once, at the start.",
    )
    read_only: bool = option(
        False,
        about="Only show the runs that are in the store. The server takes no jobs, and starts "
        "no Ray.",
    )
    allow: Names = option(
        ["."],
        metavar="PREFIX",
        about="The folders and S3 prefixes that submitted jobs may read their input from, except "
        "for the hidden files and folders within them.",
    )
    allowed_host: Names = option(
        [],
        metavar="H",
        about="Other names that clients may use for this server, besides --host. A request to "
        "any other name is refused.",
    )
    upload_size: Size = option(
        10**9,
        metavar="SIZE",
        ge=1,
        about="The largest file that a person may upload, in bytes or as a size such as 200MB.",
    )
    query_seconds: float = option(
        60, metavar="S", gt=0, le=86400, about="Stop an SQL query after this many seconds."
    )
    query_rows: int = option(
        10_000,
        metavar="N",
        ge=1,
        le=10**9,
        about="Send at most this many rows of an SQL query as JSON. A file has them all.",
    )
    query_memory: Size = option(
        10**9,
        metavar="SIZE",
        ge=10**7,
        about="How much memory an SQL query may use, in bytes or as a size such as 2GB.",
    )
