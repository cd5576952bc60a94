"""Whether the source of `embed` or `decompose` is a corpus's tokens, and which options fit it."""

import os

from syntope_core.errors import InputError
from syntope_jobs.embeddings.steps import (
    token_sources,
)
from syntope_jobs.embeddings.steps.cell_sources import GRID_FILE, TABLE_FILE
from syntope_jobs.embeddings.steps.token_sources import TokenSource
from syntope_jobs.embeddings.steps.token_statistics import Pooling
from syntope_jobs.models.model import find_model
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.decompose import Decompose
from syntope_jobs.specs.embeddings import Embed
from syntope_workers.runtime.placement import Workload

_BYTES_PER_BYTE_OF_TEXT = 8  # of a treebank
FOR_GRIDS = ("outputs", "project", "output_factors", "coordinates", "first_token")


def is_asked_for(spec: Embed | Decompose, job: Job) -> bool:
    """Whether --factors are those of a corpus's tokens, and not of a grid, table or array.

    A table is a corpus if an option says so.
    """
    name = spec.source[0]
    run = token_sources.run_named(name, job.store, job.inputs, table_of_last(spec))
    if run and run.kind == "tag" and not spec.factors and not os.path.isdir(name):
        raise InputError(f"{name} is a run of tag; name its tokens' --factors, such as word tag")
    if not spec.factors or spec.grid_format != "auto":
        return False
    if run:
        return "vectors" not in run.tables
    if spec.input_format != "auto":
        return True
    if TABLE_FILE.fullmatch(name):
        return bool(spec.match is not None or spec.text_column)
    return not (GRID_FILE.fullmatch(name) or name.lower().endswith(".npy"))


def table_of_last(spec: Embed | Decompose) -> str:
    """The table by which `last` is found. Only tokens need both a model and factors."""
    has_factors = spec.factors or getattr(spec, "terms", None)
    return "tokens" if spec.model and has_factors else "vectors"


def refuse_options(spec: Embed | Decompose) -> None:
    """For a grid whose cells are given."""
    for option in given_options(spec, ("match", "max_per_cell", "min_count")):
        raise InputError(
            f"{option} chooses among a corpus's tokens, and {spec.source[0]} has cells"
        )


def given_options(spec: Embed | Decompose, options: tuple[str, ...]) -> list[str]:
    """Those of the options that differ from their defaults, as they are typed."""
    fields = type(spec).model_fields
    given = (name for name in options if name in fields)
    return [
        f"--{name.replace('_', '-')}"
        for name in given
        if getattr(spec, name) != fields[name].default
    ]


def find_tokens(spec: Embed | Decompose, job: Job) -> tuple[TokenSource, Pooling]:
    for option in given_options(spec, FOR_GRIDS):
        raise InputError(f"{option} is for a grid of texts, and these are a corpus's tokens")
    source = token_sources.find(spec, spec.source, spec.item, job.store, job.inputs)
    if not spec.model:
        raise InputError("these cells are tokens; name a model to embed them with --model")
    find_model(spec, job)
    factors = [factor.name for factor in source.selection.factors]
    return source, Pooling.of(spec.pooling, spec.site, factors)


def workload_of(source: TokenSource) -> Workload:
    return Workload(model_text_bytes=source.size // _BYTES_PER_BYTE_OF_TEXT + 1)
