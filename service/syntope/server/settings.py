"""The options of `serve`. This module is imported for `--help`, so it stays light."""

from typing import Annotated

from pydantic import AfterValidator

from syntope_jobs.specs.base import Names, Options, Size, check_ray, option


class Settings(Options):
    kind = "serve"

    host: str = option("127.0.0.1", metavar="H", about="Any but loopback needs SYNTOPE_TOKEN.")
    port: int = option(8000, metavar="N", ge=0, le=65535, about="0 takes a free one.")
    ray: Annotated[str, AfterValidator(check_ray)] = option(
        "auto",
        metavar="auto|local|off|ADDRESS",
        about="Where jobs run. auto takes RAY_ADDRESS if set, else local, an embedded Ray head.",
    )
    read_only: bool = option(False, about="Take no jobs, and start no Ray.")
    allow: Names = option(
        ["."], metavar="PREFIX", about="The folders and S3 prefixes that jobs may read."
    )
    allowed_host: Names = option(
        [], metavar="H", about="Names that clients may reach the server by, beside --host."
    )
    query_seconds: float = option(10, metavar="S", gt=0, le=86400, about="A query's most time.")
    query_rows: int = option(10_000, metavar="N", ge=1, le=10**9, about="A query's most rows.")
    query_memory: Size = option(10**9, metavar="SIZE", ge=10**7, about="A query's most bytes.")
