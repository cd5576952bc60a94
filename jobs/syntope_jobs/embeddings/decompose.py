"""The `decompose` job: Proposition 1."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Layout, Subset
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions import items, spectra
from syntope_core.embeddings.interactions.plan import DecompositionPlan
from syntope_core.embeddings.interactions.shares import Shares
from syntope_core.errors import InputError
from syntope_jobs.embeddings import embed_tokens
from syntope_jobs.embeddings.steps import cell_sources, held_out, missing_cells
from syntope_jobs.embeddings.steps.bags import bag_vectors
from syntope_jobs.embeddings.steps.cell_sources import Cells
from syntope_jobs.embeddings.steps.decompose_layer import decompose_layer
from syntope_jobs.embeddings.steps.decomposition_tables import write_cells, write_energies
from syntope_jobs.embeddings.steps.embedder import Embedder, check_model
from syntope_jobs.embeddings.steps.slabs import cut_into_slabs
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.decompose import Decompose
from syntope_workers.embeddings import decompose as decompose_tasks
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import call_on_pool

_SMALL_GRID = 2_000_000  # so many numbers take a second or two to permute
_PERMUTATIONS = 199  # with the grid itself, p-values come in steps of 1/200


@dataclass(frozen=True)
class _Source:
    """The vectors of the model or of its control, and any outputs to project them onto."""

    vectors: Vectors
    onto: Vectors | None = None


@dataclass(frozen=True)
class _Layer:
    """What was found at one layer."""

    shares: Shares
    singular_values: dict[Subset, Floats]
    dimension: int
    additivity: Metrics  # its row of that table


def run(spec: Decompose, job: Job) -> Metrics:
    """Decompose a grid at each layer. The metrics are those of the last layer."""
    if len(spec.source) > 1:
        raise InputError("decompose takes one grid at a time, or with --factors a treebank's files")
    embed_tokens.refuse_options(spec)
    cells = cell_sources.find(spec, spec.source[0], "input", "f", job)
    outputs = [cell_sources.find(spec, spec.project, "output", "y", job)] if spec.project else []
    check_model(spec, job, cells, *outputs)
    cell_sources.require_item(spec, cells)
    plan = _plan(spec, cells.layout)
    _check_control(spec, cells, outputs)
    if isinstance(cells, Vectors):
        cell_sources.layers_of(cells, spec.layers)

    workload = cell_sources.workload(
        cells, *outputs, resamples=spec.resamples, permutations=spec.permutations or 0
    )
    with job.start(spec, workload).pool(job.device) as pool:
        if len(plan.layout.missing()):
            call = ActorCall(decompose_tasks.with_design, plan, spec.max_order is not None)
            plan = call_on_pool(pool, call)
            missing_cells.log_predictions(plan, job)
        holdout = held_out.choose(spec, cells, plan.nuisance, job, pool) if spec.holdout else None
        embedder = Embedder(spec, job, pool)
        source = _embedded(cells, outputs, spec, embedder)
        control = _control(cells, outputs, spec, embedder, job)
        layers = list(source.vectors.layers)
        if cells is source.vectors:
            layers = list(cell_sources.layers_of(source.vectors, spec.layers))
        plan = replace(plan, permutations=_permutations(spec, plan, source.vectors.dimension))

        def analyse(
            of: _Source, layer: int | None, how: DecompositionPlan, stored: Collection[str]
        ) -> _Layer:
            basis = _basis(of.vectors, of.onto, layer) if of.onto else None
            with cut_into_slabs(of.vectors, layer, basis, how, job, pool) as slabs:
                totals, singular_values = decompose_layer(slabs, how, stored, job, pool)
                shares = Shares(totals, how)
                row: Metrics = shares.additivity()
                if holdout:
                    row |= held_out.judge_layer(*holdout, slabs, bool(stored), job, pool)
            return _Layer(shares, singular_values, sum(slabs.widths), row)

        @cache
        def analyse_control(layer: int | None) -> _Layer | None:
            plain = replace(plan, resamples=0, permutations=0)
            return analyse(control, layer, plain, stored=()) if control else None

        stored = ["predictions", "vectors", *(["components"] if spec.components else [])]
        for layer in layers:
            found = analyse(source, layer, plan, stored)
            other = analyse_control(layer if spec.control == "random-weights" else None)
            row = _write_layer(found, other, layer, plan, job)

    cell_sources.write_factors(plan.layout.grid, "input", job)
    metrics = _metrics(found, plan) | row
    metrics["layers"] = [layer for layer in layers if layer is not None]
    return metrics | (held_out.metrics(holdout[0]) if holdout else {}) | embedder.metrics


def _embedded(cells: Cells, outputs: list[Cells], spec: Decompose, embedder: Embedder) -> _Source:
    reads_first = spec.pooling == "first" and cell_sources.are_texts(cells)
    if reads_first and embedder.description().family == "causal":
        raise InputError(
            "--pooling first: a causal model's first token sees none of the rest, so any grid "
            "would look additive; use last or mean"
        )
    onto = [embedder.outputs(v, spec.first_token, cells)[0] for v in outputs]
    return _Source(embedder.inputs(cells, spec.pooling, bool(onto), spec.site), *onto)


def _check_control(spec: Decompose, cells: Cells, outputs: list[Cells]) -> None:
    if spec.control == "random-weights":
        if any(isinstance(side, Vectors) for side in (cells, *outputs)):
            raise InputError("--control random-weights runs a model; give the grid and --model")
    elif spec.control:
        if outputs:
            raise InputError(f"--project: the control {spec.control} has no output vectors")
        if spec.control == "subwords" and not cell_sources.are_texts(cells):
            raise InputError("--control subwords needs a tokenizer; give the texts and --model")
        if not (texts := cell_sources.texts_of(cells)) or not all(texts):
            raise InputError("--control trigrams needs a text in every row")


def _control(
    cells: Cells, outputs: list[Cells], spec: Decompose, embedder: Embedder, job: Job
) -> _Source | None:
    """The vectors that --control asks for. A bag holds only the span, if that is what is pooled."""
    if not spec.control:
        return None
    if spec.control == "random-weights":
        return _embedded(cells, outputs, spec, embedder.with_random_weights())
    texts = [text or "" for text in cell_sources.texts_of(cells)]
    if cell_sources.are_texts(cells) and (factor := spec.pooling.partition(":")[2]):
        spans = cells.batch(range(len(texts)), cells.layout.grid.axis(factor)).spans or ()
        texts = [text[start:end] for text, (start, end) in zip(texts, spans, strict=True)]
    request = embedder.request if spec.control == "subwords" else None
    return _Source(bag_vectors(texts, cells.layout, request, job, embedder.pool))


def _write_layer(
    found: _Layer, control: _Layer | None, layer: int | None, plan: DecompositionPlan, job: Job
) -> Metrics:
    """Write one layer's rows of each table, and return its row of `additivity`."""
    of_control = control.shares if control else None
    write_energies(found.shares, found.singular_values, of_control, found.dimension, layer, job)
    write_cells(found.shares, layer, job)
    beside = control.additivity if control else {}
    row = found.additivity | {f"control_{name}": value for name, value in beside.items()}
    if plan.design:
        row["estimate_of"] = missing_cells.estimate_of(plan)
    job.tables.new_part("additivity").write(pa.Table.from_pylist([{"layer": layer} | row]))
    return row


def _metrics(found: _Layer, plan: DecompositionPlan) -> Metrics:
    grid, totals = plan.layout.grid, found.shares.totals
    total = totals.energies[plan.is_counted].clip(0).sum()
    shares = zip(plan.subsets, found.shares.columns["share"], strict=True)
    metrics: Metrics = {
        "shares": {grid.name(s): share for s, share in compress(shares, plan.is_counted)},
        "factors": list(grid.factors),
        "cells": grid.size,
        "missing_cells": len(plan.layout.missing()),
        "dimension": found.dimension,
    }
    if reasons := dict.fromkeys(found.shares.withheld.values()):
        metrics["withheld"] = "; ".join(reasons)
    if plan.design:
        metrics["max_order"] = plan.max_order
    if plan.layout.replicated:
        metrics["noise_share"] = min(float(totals.noise[plan.is_counted].sum() / (total or 1)), 1.0)
    return metrics


def _plan(spec: Decompose, layout: Layout) -> DecompositionPlan:
    """Check the options against the grid, and plan the decomposition.

    With missing cells and no --max-order, the order is the least that the options need.
    """
    grid = layout.grid
    k = len(grid.factors)
    if spec.missing == "error":
        layout.require_whole("add it, or predict it with --missing fit")
    chosen = tuple(
        dict.fromkeys(grid.subset(name) for name in spec.reconstruct if name != "(mean)")
    )
    default = max(map(len, chosen), default=1) if len(layout.missing()) else k
    order = min(spec.max_order or default, k)
    subsets = grid.subsets(order)
    above = [subset for subset in chosen if subset not in subsets]
    if above:
        raise InputError(f"--reconstruct: {grid.name(above[0])} is above --max-order {order}")
    resamples = spec.resamples if layout.replicated else 0
    nuisance = tuple(sorted({*map(grid.axis, spec.nuisance)}))
    if len(nuisance) == k:
        raise InputError("--nuisance names every factor, which leaves nothing to measure")
    if spec.holdout:
        held_out.check(spec, layout)
    if layout.items and len(layout.items.names) > 1 and not layout.replicated:
        raise InputError(
            "each cell has only one item, so the factors' effects cannot be told from the "
            "differences among the items; add items, or name no column as the items"
        )
    freedom = items.sampling_freedom(layout) if layout.replicated else 0
    return DecompositionPlan(
        layout, order, chosen, resamples, 0, spec.seed, nuisance=nuisance, sampling_freedom=freedom
    )


def _permutations(spec: Decompose, plan: DecompositionPlan, dimension: int) -> int:
    """How many shuffles to measure chance by. By default, only a small grid gets any."""
    if spec.permutations is not None:
        return spec.permutations
    sizes = plan.vector_sets()
    # A component's calls cost as much as thousands of numbers, and a fit takes many passes.
    work = (sum(sizes.values()) * dimension + 10_000 * len(sizes)) * (10 if plan.design else 1)
    return _PERMUTATIONS if work <= _SMALL_GRID else 0


def _basis(source: Vectors, outputs: Vectors, layer: int | None) -> Floats:
    """For --project: an orthonormal basis of the span of the outputs' differences."""
    vectors.require_one_space(source, outputs)
    v = vectors.read(outputs.at(layer), outputs.layout, outputs.origin)
    means = items.cell_means(v.astype(np.float64), outputs.layout)
    basis = spectra.span_of_differences(means[outputs.layout.counts() > 0])
    if not len(basis):
        raise InputError(f"--project: the outputs in {outputs.origin} are all the same")
    return basis
