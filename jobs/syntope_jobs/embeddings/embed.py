"""The `embed` job on a grid or a table of cells. `wordvectors.embed` has it on a corpus."""

from collections.abc import Callable, Mapping
from typing import Any

from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.stimuli import Stimuli
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.errors import InputError
from syntope_jobs.embeddings.steps import cell_sources
from syntope_jobs.embeddings.steps.cell_sources import Side
from syntope_jobs.embeddings.steps.embedder import Embedder
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import Embed
from syntope_workers.embeddings import vector_tables
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool

Labels = Callable[[range], Mapping[str, Any]]  # further columns for some rows


def run(spec: Embed, job: Job) -> Metrics:
    """Embed a grid's texts or images, and its outputs if it has any."""
    if len(spec.source) > 1:
        raise InputError("embed takes one grid or table at a time")
    inputs = _stimuli(spec.source[0], "input", spec, job)
    outputs = _stimuli(spec.outputs, "output", spec, job) if spec.outputs else None
    cell_sources.require_item(spec, inputs, *filter(None, [outputs]))
    with job.start(spec, cell_sources.workload(inputs)).pool(job.device) as pool:
        embedder = Embedder(spec, job, pool)
        if outputs:
            v, tokens = embedder.outputs(outputs, spec.first_token, inputs)
            write_vectors(v, "output", _labels(outputs, tokens), job, pool)
        u = embedder.inputs(inputs, spec.pooling, softmax=bool(outputs), site=spec.site)
        return write_vectors(u, "input", _labels(inputs, {}), job, pool) | embedder.metrics


def _stimuli(name: str, side: Side, spec: Embed, job: Job) -> Stimuli:
    """The texts or images that a SOURCE names."""
    cells = cell_sources.find(spec, name, side, "f", job)
    if isinstance(cells, Vectors):
        raise InputError(f"{cells.origin} has vectors already; embed needs texts or images")
    return cells


def _labels(cells: Stimuli, tokens: Mapping[str, list[Any]]) -> Labels:
    """The columns that go beside the vectors: each row's text, and any token for it."""

    def labels(rows: range) -> Mapping[str, Any]:
        texts = [item if isinstance(item, str) else None for item in cells.batch(rows).items]
        return {"text": texts} | {k: values[rows.start : rows.stop] for k, values in tokens.items()}

    return labels


def write_vectors(found: Vectors, side: Side, labels: Labels, job: Job, pool: Pool) -> Metrics:
    """Write vectors as the run's `vectors` or `output_vectors`, and return their metrics."""
    layout, table = found.layout, "vectors" if side == "input" else "output_vectors"
    cell_sources.write_factors(layout.grid, side, job)
    groups = [
        (layer, group)
        for layer, blocks in found.layers.items()
        for group in vectors.grouped(blocks, found.dimension)
    ]
    calls = (
        ActorCall(
            vector_tables.write_blocks,
            group,
            layout,
            layer,
            labels(vectors.extent(group)),
            job.tables.new_part(table),
        )
        for layer, group in groups
    )
    job.report.collect("Writing vectors", pool.map(calls), len(groups))
    return {
        "factors": list(layout.grid.factors),
        "cells": layout.grid.size - len(layout.missing()),
        "vectors": layout.rows,
        "dimension": found.dimension,
        "layers": list(found.layers),
    }
