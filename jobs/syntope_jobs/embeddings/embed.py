"""The `embed` job."""

from collections.abc import Callable, Mapping
from typing import Any

from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.stimuli import Stimuli
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.errors import InputError
from syntope_core.io import tabular
from syntope_jobs.corpus import corpora
from syntope_jobs.embeddings.steps import cell_sources
from syntope_jobs.embeddings.steps.cell_sources import GRID_FILE, TABLE_FILE, Side
from syntope_jobs.embeddings.steps.embedder import Embedder, check_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import Embed
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_workers.embeddings import vector_tables
from syntope_workers.runtime.executor import Pool, deal

Labels = Callable[[range], Mapping[str, Any]]  # further columns for some rows
MUCH_TEXT = 1 << 20  # bytes: minutes of a small model on one core


def run(spec: Embed, job: Job) -> Metrics:
    check_model(spec, job)
    if not any(_is_cells(name, spec, job) for name in spec.source):
        return _of_corpus(spec, job)
    if len(spec.source) > 1:
        raise InputError("embed takes one grid or table at a time")
    inputs = _stimuli(spec.source[0], "input", spec, job)
    outputs = _stimuli(spec.outputs, "output", spec, job) if spec.outputs else None
    with job.start(spec, cell_sources.are_large(inputs)).pool(spec.device) as pool:
        embedder = Embedder(spec, job, pool)
        if outputs:
            v, tokens = embedder.outputs(outputs, spec.first_token)
            _write(v, "output", _labels(outputs, tokens), job, pool)
        u = embedder.inputs(inputs, spec.pooling, softmax=bool(outputs))
        return _write(u, "input", _labels(inputs, {}), job, pool) | embedder.metrics


def _is_cells(name: str, spec: Embed, job: Job) -> bool:
    """A table is a corpus if it is read as one, or has no column that could be a factor."""
    if spec.text_column or spec.input_format != "auto" or not TABLE_FILE.fullmatch(name):
        return bool(GRID_FILE.fullmatch(name)) and spec.input_format == "auto"
    return len(tabular.open_table(job.inputs.file(name), spec.encoding).columns) > 1


def _of_corpus(spec: Embed, job: Job) -> Metrics:
    if spec.outputs or spec.pooling != "model":
        raise InputError(
            "a word's vector is the mean of its tokens; --outputs and --pooling need a grid"
        )
    corpus = corpora.find(spec.source, spec, job)
    executor = job.start(spec, corpus.size >= MUCH_TEXT)
    counts = Counts(corpus, spec, job)
    if not (frequent := int((counts.vocabulary["count"] >= spec.min_count).sum())):
        raise InputError(f"no word occurs {spec.min_count:,} times; lower --min-count")
    with executor.pool(spec.device) as pool:
        embedder = Embedder(spec, job, pool)
        found = embedder.words(corpus, counts, frequent)
        [words] = found.layout.grid.levels
        written = _write(
            found, "input", lambda rows: {"text": words[rows.start : rows.stop]}, job, pool
        )
        return counts.metrics | written | embedder.metrics


def _stimuli(name: str, side: Side, spec: Embed, job: Job) -> Stimuli:
    cells = cell_sources.find(spec, name, side, "f", job)
    if isinstance(cells, Vectors):
        raise InputError(f"{cells.origin} has vectors already; embed needs texts or images")
    return cells


def _labels(cells: Stimuli, tokens: Mapping[str, list[Any]]) -> Labels:
    def labels(rows: range) -> Mapping[str, Any]:
        texts = [item if isinstance(item, str) else None for item in cells.batch(rows).items]
        return {"text": texts} | {k: values[rows.start : rows.stop] for k, values in tokens.items()}

    return labels


def _write(found: Vectors, side: Side, labels: Labels, job: Job, pool: Pool) -> Metrics:
    layout, table = found.layout, "vectors" if side == "input" else "output_vectors"
    cell_sources.write_factors(layout.grid, side, job)
    groups = [
        (layer, group)
        for layer, blocks in found.layers.items()
        for group in vectors.grouped(blocks, found.dimension)
    ]
    calls = (
        (group, layout, layer, labels(vectors.extent(group)), job.part(table))
        for layer, group in groups
    )
    job.gather(
        "Writing vectors", deal(pool, vector_tables.write_blocks, enumerate(calls)), len(groups)
    )
    return {
        "factors": list(layout.grid.factors),
        "cells": layout.grid.size - len(layout.missing()),
        "vectors": layout.rows,
        "dimension": found.dimension,
        "layers": list(found.layers),
    }
