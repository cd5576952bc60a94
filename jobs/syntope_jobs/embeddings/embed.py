"""The `embed` job: a model's vectors for the cells of a grid, or for a corpus's words."""

from collections.abc import Callable, Mapping
from typing import Any

from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.stimuli import Stimuli
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.errors import InputError
from syntope_core.reading.tables import tabular
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import all_words, read_text
from syntope_jobs.embeddings import embed_tokens
from syntope_jobs.embeddings.steps import cell_sources, mean_vectors, token_options
from syntope_jobs.embeddings.steps.cell_sources import GRID_FILE, TABLE_FILE, Side
from syntope_jobs.embeddings.steps.embedder import Embedder
from syntope_jobs.models.model import JobModel, find_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import Embed
from syntope_workers.embeddings import vector_tables
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool
from syntope_workers.runtime.placement import Workload

Labels = Callable[[range], Mapping[str, Any]]  # further columns for some rows


def run(spec: Embed, job: Job) -> Metrics:
    if token_options.is_asked_for(spec, job):
        return embed_tokens.embed(spec, job)
    find_model(spec, job)
    if spec.grid_format != "auto" or any(_is_cells(name, spec, job) for name in spec.source):
        return _embed_cells(spec, job)
    return _embed_words(spec, job)


def _embed_words(spec: Embed, job: Job) -> Metrics:
    """Give each word of a corpus its mean vector in context."""
    if spec.site != "residual" or spec.item:
        raise InputError("--site and --item need a grid, and this is a corpus")
    if spec.outputs or spec.pooling != "model":
        raise InputError(
            "a word's vector is the mean of its tokens; --outputs and --pooling need a grid"
        )
    corpus = corpora.find(spec.source, spec, job)
    executor = job.start(spec, Workload(model_text_bytes=corpus.size))
    text = read_text(corpus, spec, job, all_words)
    n_words = int((text.vocabulary["count"] >= spec.min_count).sum())
    if not n_words:
        raise InputError(f"no word occurs {spec.min_count:,} times; lower --min-count")
    with executor.pool(job.device) as pool:
        model = JobModel(spec, job, pool)
        found = mean_vectors.mean_word_vectors(corpus, text, n_words, model, job)
        [words] = found.layout.grid.levels
        written = _write_vectors(
            found, "input", lambda rows: {"text": words[rows.start : rows.stop]}, job, pool
        )
        return text.metrics | written | model.metrics


def _is_cells(name: str, spec: Embed, job: Job) -> bool:
    """Whether a source is a grid file or a table of cells, and not a corpus.

    A table is a corpus if an option says so, or if it has no column that could be a factor.
    """
    if spec.text_column or spec.input_format != "auto" or not TABLE_FILE.fullmatch(name):
        return bool(GRID_FILE.fullmatch(name)) and spec.input_format == "auto"
    return len(tabular.open_table(job.inputs.file(name), spec.encoding).columns) > 1


def _embed_cells(spec: Embed, job: Job) -> Metrics:
    """Embed a grid's texts or images, and its outputs if it has any."""
    if len(spec.source) > 1:
        raise InputError("embed takes one grid or table at a time")
    token_options.refuse_options(spec)
    inputs = _stimuli(spec.source[0], "input", spec, job)
    outputs = _stimuli(spec.outputs, "output", spec, job) if spec.outputs else None
    cell_sources.require_item(spec, inputs, *filter(None, [outputs]))
    with job.start(spec, cell_sources.workload(inputs)).pool(job.device) as pool:
        embedder = Embedder(spec, job, pool)
        if outputs:
            v, tokens = embedder.outputs(outputs, spec.first_token, inputs)
            _write_vectors(v, "output", _labels(outputs, tokens), job, pool)
        u = embedder.inputs(inputs, spec.pooling, softmax=bool(outputs), site=spec.site)
        return _write_vectors(u, "input", _labels(inputs, {}), job, pool) | embedder.metrics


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


def _write_vectors(found: Vectors, side: Side, labels: Labels, job: Job, pool: Pool) -> Metrics:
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
        "cells": layout.n_observed,
        "vectors": layout.rows,
        "dimension": found.dimension,
        "layers": list(found.layers),
    }
