"""The `decompose` job: Proposition 1."""

from dataclasses import replace

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Layout
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.plan import (
    DecompositionPlan,
    shares,
)
from syntope_core.errors import InputError
from syntope_jobs.embeddings.steps import cell_sources, missing_cells
from syntope_jobs.embeddings.steps.decompose_layer import decompose_layer
from syntope_jobs.embeddings.steps.decomposition_tables import (
    share_column,
    write_cells,
    write_energies,
)
from syntope_jobs.embeddings.steps.embedder import Embedder, check_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import Decompose

_SMALL_GRID = 2_000_000  # so many numbers take a second or two to permute
_PERMUTATIONS = 199  # with the grid itself, p-values come in steps of 1/200


def run(spec: Decompose, job: Job) -> Metrics:
    """Decompose a grid at each layer. The metrics are those of the last layer."""
    cells = cell_sources.find(spec, spec.source, "input", "f", job)
    outputs = [cell_sources.find(spec, spec.project, "output", "y", job)] if spec.project else []
    check_model(spec, job, cells, *outputs)
    plan = _plan(spec, cells.layout)
    if isinstance(cells, Vectors):
        cell_sources.layers_of(cells, spec.layers)

    workload = cell_sources.workload(
        cells, *outputs, resamples=spec.resamples, permutations=spec.permutations or 0
    )
    with job.start(spec, workload).pool(job.device) as pool:
        if len(plan.layout.missing()):
            plan = missing_cells.with_design(plan, spec.max_order is not None, job, pool)
        embedder = Embedder(spec, job, pool)
        onto = [embedder.outputs(v, spec.first_token)[0] for v in outputs]
        source = embedder.inputs(cells, spec.pooling, softmax=bool(onto))
        layers = (
            cell_sources.layers_of(cells, spec.layers) if cells is source else list(source.layers)
        )
        plan = replace(plan, permutations=_permutations(spec, plan, source.dimension))
        for layer in layers:
            basis = _basis(source, onto[0], layer) if onto else None
            totals, singular = decompose_layer(
                source, layer, basis, plan, spec.components, job, pool
            )
            dimension = source.dimension if basis is None else len(basis)
            write_energies(totals, singular, dimension, layer, plan, job)
            write_cells(totals, layer, plan, job)

    grid = plan.layout.grid
    cell_sources.write_factors(grid, "input", job)
    total = totals.energies[1:].clip(0).sum()
    if not total:
        job.report.warn("every cell has the same vector, so all the shares are 0")
    names = map(grid.name, plan.subsets[1:])
    metrics = {
        "shares": dict(zip(names, share_column(shares(totals.energies), plan)[1:], strict=True)),
        "factors": list(grid.factors),
        "cells": grid.size,
        "missing_cells": len(plan.layout.missing()),
        "dimension": dimension,
        "layers": [layer for layer in layers if layer is not None],
    }
    if plan.design:
        metrics["max_order"] = plan.max_order
    if plan.layout.replicated:
        metrics["noise_share"] = float(totals.noise[1:].sum() / (total or 1))
    return metrics | embedder.metrics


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
    return DecompositionPlan(layout, order, chosen, resamples, 0, spec.seed)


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
    means = np.zeros((outputs.layout.grid.size, v.shape[1]))
    np.add.at(means, outputs.layout.positions(), v)
    seen = outputs.layout.counts()
    basis = spectra.span_of_differences(means[seen > 0] / seen[seen > 0, None])
    if not len(basis):
        raise InputError(f"--project: the outputs in {outputs.origin} are all the same")
    return basis
