"""`decompose`, where each of a corpus's tokens is a replicate of its cell."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from syntope_core.embeddings.cells.stored_statistics import StoredStatistics
from syntope_core.errors import InputError
from syntope_core.io import parquet
from syntope_core.store.manifest import Manifest
from syntope_jobs.embeddings.steps import (
    cell_sources,
    decompose_options,
    held_out,
    moments,
    phrases,
    ragged,
    token_sample,
    token_sources,
    token_statistics,
)
from syntope_jobs.embeddings.steps.embedder import Embedder
from syntope_jobs.embeddings.steps.token_options import (
    FOR_GRIDS,
    find_tokens,
    given_options,
    table_of_last,
    workload_of,
)
from syntope_jobs.embeddings.steps.token_sample import TokenSample
from syntope_jobs.embeddings.steps.token_statistics import Pooling
from syntope_jobs.models.model import chosen_layers
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.decompose import Decompose
from syntope_workers.runtime.placement import Workload

# What an `embed` run has settled, so that `decompose` of that run cannot choose it again.
_SETTLED = ("model", "match", "max_per_cell", "min_count", "pooling", "site")


def decompose(spec: Decompose, job: Job) -> Metrics:
    """Read the tokens, and decompose their cells."""
    source, pooling = find_tokens(spec, job)
    decompose_options.check(spec, [factor.name for factor in source.selection.factors])
    executor = job.start(spec, workload_of(source))
    sample = token_sample.sample(source, spec, job)
    with executor.pool(job.device) as pool:
        model = Embedder(spec, job, pool)
        layers = model.chosen_layers(model.description(), spec.site)
        found = token_statistics.of_model(sample, model, layers, pooling, job)
        control = _control(spec, sample, layers, model, pooling, job)
    return _analyse(spec, sample, found, control, layers, job) | model.metrics


def earlier_run(spec: Decompose, job: Job) -> Manifest | None:
    """The source, if it is an `embed` run of tokens."""
    run = token_sources.run_named(spec.source[0], job.store, job.inputs, table_of_last(spec))
    return run if run and "covariances" in run.tables and not spec.source[1:] else None


def decompose_run(spec: Decompose, run: Manifest, job: Job) -> Metrics:
    """Decompose the cells of an `embed` run. A control reads that run's own sentences."""
    name = run.name or run.run
    job.inputs.file_or_run(spec.source[0], "covariances", "source")
    for option in given_options(spec, (*_SETTLED, *FOR_GRIDS)):
        raise InputError(f"{option}: run {name} has its cells' vectors already, so leave it out")
    sample, found = _stored(run, job)
    factors = sample.grid.factors
    spec = spec.model_copy(update={"item": spec.item or run.spec["item"]})
    if not {*spec.factors, *filter(None, [spec.item])} <= set(factors) or (
        spec.factors and set(factors) - {*spec.factors, spec.item}
    ):
        raise InputError(
            f"--factors and --item: the factors of run {name} are {', '.join(factors)}"
        )
    decompose_options.check(spec, factors)
    layers = chosen_layers(spec.layers, run.metrics["layers"], f"run {name}")

    as_embedded = {option: run.spec[option] for option in ("dtype", "start_token")}
    if runs_model := spec.control in ("random-weights", "subwords"):
        model_name = run.resolved.get(run.spec["model"], run.spec["model"])
        as_embedded |= {"model": job.inputs.model(model_name), "revision": run.metrics["revision"]}
    workload = Workload(
        model_inputs=run.metrics["sentences"] if runs_model else 0,
        vector_numbers=len(found.counts) * found.dimension,
        passes=len(layers),
    )
    executor, control = job.start(spec, workload), None
    if spec.control:
        pooling = Pooling.of(run.spec["pooling"], run.spec["site"], factors)
        with executor.pool(job.device) as pool:
            model = Embedder(spec.model_copy(update=as_embedded), job, pool)
            control = _control(spec, sample, layers, model, pooling, job)
    return _analyse(spec, sample, found, control, layers, job)


def _control(
    spec: Decompose,
    sample: TokenSample,
    layers: Sequence[int],
    model: Embedder,
    pooling: Pooling,
    job: Job,
) -> StoredStatistics | None:
    if spec.control == "random-weights":
        return token_statistics.of_model(sample, model.with_random_weights(), layers, pooling, job)
    if spec.control:
        request = model.request if spec.control == "subwords" else None
        return token_statistics.of_bags(sample, request, pooling, job, model.pool)
    return None


def _analyse(
    spec: Decompose,
    sample: TokenSample,
    found: StoredStatistics,
    control: StoredStatistics | None,
    layers: Sequence[int],
    job: Job,
) -> Metrics:
    if spec.components:
        moments.write_of_tokens(found, layers, job)
    texts = None
    if spec.holdout or spec.folds:
        forms = [example.lower() for example in sample.examples]
        texts = held_out.texts_of_cells(np.arange(len(forms)), forms)
    metrics = sample.metrics | ragged.decompose(
        spec, found, control, layers, job, texts, sample.tokens()
    )
    cell_sources.write_factors(sample.grid, "input", job)
    return metrics | phrases.rank(found, layers, job)


def _stored(run: Manifest, job: Job) -> tuple[TokenSample, StoredStatistics]:
    """What `embed` wrote. Each layer has as many parts of `vectors`, with the same cells."""
    layers, parts = run.metrics["layers"], job.store.parts(run, "vectors")
    n_parts = len(parts) // len(layers)
    cells = pl.concat(
        pl.DataFrame(parquet.read(uri, ["position", "count", "text"])) for uri in parts[:n_parts]
    )
    grid = cell_sources.grid_of_run(run, "input", job)
    positions, counts = cells["position"].to_numpy(), cells["count"].to_numpy()
    found = StoredStatistics(
        grid,
        positions,
        counts,
        run.metrics["dimension"],
        {layer: parts[n * n_parts : (n + 1) * n_parts] for n, layer in enumerate(layers)},
        dict(zip(layers, job.store.parts(run, "covariances"), strict=True)),
    )
    kept = ("factors", "cells", "matches", "tokens", "left_out", "sentences", "sample")
    sample = TokenSample(
        grid,
        positions,
        counts,
        cells["text"].to_list(),
        job.store.parts(run, "replicates"),
        {name: run.metrics[name] for name in kept},
    )
    return sample, found
