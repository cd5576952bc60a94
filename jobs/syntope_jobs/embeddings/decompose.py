"""The `decompose` job: Proposition 1."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Floats, ranges_of
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import HIGHER, Layout, Subset
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.plan import (
    CONFIDENCE,
    Plan,
    Totals,
    interval,
    noiseless,
    shares,
)
from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_jobs.embeddings.steps import cell_sources, missing_cells
from syntope_jobs.embeddings.steps.embedder import Embedder, check_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.runs.progress import ticking
from syntope_jobs.specs.embeddings import Decompose
from syntope_workers.embeddings import decompose as decompose_tasks
from syntope_workers.runtime import memory
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, map_on_pool

_SMALL_GRID, _PERMUTATIONS = 2_000_000, 199  # so many numbers take a second or two to permute
_CELLS_IN_A_PART = 1 << 17


def run(spec: Decompose, job: Job) -> Metrics:
    cells = cell_sources.find(spec, spec.source, "input", "f", job)
    outputs = [cell_sources.find(spec, spec.project, "output", "y", job)] if spec.project else []
    check_model(spec, job, cells, *outputs)
    plan = _plan(spec, cells.layout)
    if isinstance(cells, Vectors):
        cell_sources.layers_of(cells, spec.layers)

    with job.start(spec, cell_sources.workload(cells)).pool(spec.device) as pool:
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
            totals, singular = _analyse(source, layer, basis, plan, spec.components, job, pool)
            dimension = source.dimension if basis is None else len(basis)
            _write_energies(totals, singular, dimension, layer, plan, job)
            _write_cells(totals, layer, plan, job)

    grid = plan.layout.grid
    cell_sources.write_factors(grid, "input", job)
    total = totals.energies[1:].clip(0).sum()
    if not total:
        job.report.warn("every cell has the same vector, so all the shares are 0")
    names = map(grid.name, plan.subsets[1:])
    metrics = {
        "shares": dict(zip(names, _of_shares(shares(totals.energies), plan)[1:], strict=True)),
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


def _plan(spec: Decompose, layout: Layout) -> Plan:
    """With missing cells and no --max-order, the order is the least that the options need."""
    grid, k = layout.grid, len(layout.grid.factors)
    if spec.missing == "error":
        layout.require_whole("add it, or predict it with --missing fit")
    chosen = tuple(
        dict.fromkeys(grid.subset(name) for name in spec.reconstruct if name != "(mean)")
    )
    default = max(map(len, chosen), default=1) if len(layout.missing()) else k
    order = min(spec.max_order or default, k)
    subsets = grid.subsets(order)
    if above := [subset for subset in chosen if subset not in subsets]:
        raise InputError(f"--reconstruct: {grid.name(above[0])} is above --max-order {order}")
    return Plan(layout, order, chosen, spec.resamples * layout.replicated, 0, spec.seed)


def _permutations(spec: Decompose, plan: Plan, dimension: int) -> int:
    sheets = plan.sheets()
    # A component's calls cost as much as thousands of numbers, and a fit takes many passes.
    work = (sum(sheets.values()) * dimension + 10_000 * len(sheets)) * (10 if plan.design else 1)
    return _PERMUTATIONS * (work <= _SMALL_GRID) if spec.permutations is None else spec.permutations


def _basis(source: Vectors, outputs: Vectors, layer: int | None) -> Floats:
    vectors.require_one_space(source, outputs)
    v = vectors.read(outputs.at(layer), outputs.layout, outputs.origin)
    means = np.zeros((outputs.layout.grid.size, v.shape[1]))
    np.add.at(means, outputs.layout.positions(), v)
    seen = outputs.layout.counts()
    basis = spectra.span_of_differences(means[seen > 0] / seen[seen > 0, None])
    if not len(basis):
        raise InputError(f"--project: the outputs in {outputs.origin} are all the same")
    return basis


def _slabs(plan: Plan, dimension: int, job: Job, pool: Pool) -> list[range]:
    """The coordinates in ranges, each of which one actor has room for over the whole grid."""
    rows = max(plan.layout.rows, plan.layout.grid.size, sum(plan.sheets().values()))
    widest = memory.coordinates_per_slab(job.executor.memory, rows)
    width = min(widest, math.ceil(dimension / pool.size))
    return ranges_of(dimension, width)


def _analyse(
    source: Vectors,
    layer: int | None,
    basis: Floats | None,
    plan: Plan,
    keep_components: bool,
    job: Job,
    pool: Pool,
) -> tuple[Totals, dict[Subset, Floats]]:
    """Write one layer's vectors. Returns its totals, and each component's singular values."""
    folder, label = f"{job.scratch}/slabs", "" if layer is None else f" layer {layer}"
    slabs = _slabs(plan, source.dimension if basis is None else len(basis), job, pool)
    pages = plan.pages(max(vectors.NUMBERS_AT_ONCE // source.dimension, 1))
    groups = vectors.grouped(source.at(layer), source.dimension)
    split = [f"{folder}/rows-{i}.arrow" for i in range(len(groups))]
    analysed = [(f"{folder}/slab-{i}.arrow", len(slab)) for i, slab in enumerate(slabs)]
    splits = [
        ActorCall(decompose_tasks.split, g, plan.layout, source.origin, basis, slabs, uri)
        for g, uri in zip(groups, split, strict=True)
    ]
    analyses = [
        ActorCall(decompose_tasks.analyse, split, i, width, plan, pages, uri)
        for i, (uri, width) in enumerate(analysed)
    ]
    tables = [page[0].sheet if isinstance(page[0].sheet, str) else "components" for page in pages]
    parts = [
        job.tables.new_part(t) if keep_components or t != "components" else None for t in tables
    ]
    joins = [
        ActorCall(decompose_tasks.join, analysed, i, pages[i], plan, layer, basis, p)
        for i, p in enumerate(parts)
    ]

    found: dict[Subset, Floats] = {}
    with job.report.step(
        f"Decomposing{label}", len(splits) + len(slabs) + len(pages), "shards"
    ) as advance:
        list(ticking(map_on_pool(pool, splits), advance))
        each = map_on_pool(pool, analyses)
        totals = reduce(Totals.plus, ticking(each, advance))
        for page in ticking(map_on_pool(pool, joins), advance):
            found |= {subset: found.get(subset, 0) + part for subset, part in page.items()}
    files.discard(folder)
    return totals, {s: spectra.singular_values(x) if x.ndim == 2 else x for s, x in found.items()}


def _write_energies(
    totals: Totals,
    singular: dict[Subset, Floats],
    dimension: int,
    layer: int | None,
    plan: Plan,
    job: Job,
) -> None:
    grid, subsets = plan.layout.grid, plan.subsets
    freedom = np.array([grid.freedom(subset, plan.max_order) for subset in subsets])
    energies, share = totals.energies.clip(0), shares(totals.energies)
    of_shares = {"share": share, "chance_share": shares(freedom.astype(np.float64))}
    if plan.resamples:
        plausible = noiseless(totals.energies, totals.resampled, plan.layout.replicates)
        low, high = interval(share, shares(plausible))
        of_shares |= {"share_low": low, "share_high": high.clip(max=1)}
    if plan.permutations:
        chance = shares(totals.permuted)
        of_shares["chance_high"] = np.quantile(chance, CONFIDENCE, axis=0)
        of_shares["p_value"] = (1 + (chance >= share - 1e-12).sum(axis=0)) / (1 + len(chance))
    # A component that is all rounding has no directions.
    scale = math.sqrt(energies[1:].sum() / grid.size)
    values = [singular.get(subset) for subset in subsets]
    values = [v if v is None or v.max() > 1e-6 * scale else 0 * v for v in values]
    if plan.design:
        values = missing_cells.trusted_spectra(values, energies, plan, plan.design)
    job.tables.new_part("energies").write(
        {
            "layer": [layer] * len(subsets),
            "component": list(map(grid.name, subsets)),
            "order": [None if subset == HIGHER else len(subset) for subset in subsets],
            "energy": [
                None if subset in plan.withheld else energy
                for subset, energy in zip(subsets, energies.tolist(), strict=True)
            ],
            "dimension": freedom * dimension,
            "rank": [v if v is None else spectra.rank(v) for v in values],
            "effective_rank": [v if v is None else spectra.effective_rank(v) for v in values],
            "withheld": [None, *map(plan.withheld.get, subsets[1:])],
        }
        | ({"noise": totals.noise} if plan.layout.replicated else {})
        | {name: _of_shares(column, plan) for name, column in of_shares.items()}
    )


def _of_shares(column: Floats, plan: Plan) -> list[float | None]:
    """A value for each component. The mean has none, and nor has one whose share is withheld."""
    values = zip(plan.subsets[1:], column.tolist(), strict=True)
    return [None, *(None if subset in plan.withheld else value for subset, value in values)]


def _norms(squares: Floats) -> pa.Array:
    """Null where the observed cells do not determine one."""
    return pa.array(np.sqrt(squares.clip(0)), mask=np.isnan(squares))


def _write_cells(totals: Totals, layer: int | None, plan: Plan, job: Job) -> None:
    grid, counts = plan.layout.grid, plan.layout.counts()
    for rows in ranges_of(grid.size, _CELLS_IN_A_PART):
        positions = np.arange(rows.start, rows.stop)
        job.tables.new_part("cells").write(
            {
                "layer": pa.repeat(pa.scalar(layer, pa.int32()), len(rows)),
                "position": positions,
                "cell": grid.cells(positions),
                "replicates": counts[positions],
                "interaction_norm": _norms(totals.interaction[positions]),
            }
            | (
                {"reconstruction_error": _norms(totals.error[positions])}
                if plan.reconstruct
                else {}
            )
        )
