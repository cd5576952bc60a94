"""`decompose --holdout`: predicting cells that the fit has not seen, and looking them up."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Floats, Int64s, ranges_of
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.interactions.plan import DecompositionPlan
from syntope_core.errors import InputError
from syntope_jobs.embeddings.steps import cell_sources
from syntope_jobs.embeddings.steps.slabs import Slabs
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import Decompose
from syntope_workers.embeddings import holdout as holdout_tasks
from syntope_workers.embeddings import vector_tables
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, call_on_pool, map_on_pool

_MOST_HELD_OUT = 20_000  # each is compared with every cell; so many give top-1 to within 1%
_DISTANCES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Holdout:
    """The cells that are held out, which are the same for every layer and for the control."""

    positions: Int64s
    order: int  # of the fit
    texts: pl.Series  # [cells]: the first text of each, if it has any
    like_cell: Int64s  # [cells]: the first cell with the same texts, or -1 for a missing one


def order_of_fit(spec: Decompose, n_factors: int) -> int:
    """By default the fit is additive. With every component, it could predict nothing."""
    order = spec.max_order or 1
    if order >= n_factors:
        raise InputError(
            f"--holdout needs more factors than --max-order, since a fit up to order {order} gives "
            f"each cell of {n_factors} factor(s) a parameter of its own"
        )
    return order


def choose(spec: Decompose, cells: cell_sources.Cells, job: Job, pool: Pool) -> Holdout:
    """Hold out a share of the observed cells, at random."""
    layout = cells.layout
    order = order_of_fit(spec, len(layout.grid.factors))
    is_observed = layout.counts() > 0
    wanted = max(round((spec.holdout or 0) * int(is_observed.sum())), 1)
    call = ActorCall(
        holdout_tasks.choose_cells, layout, min(wanted, _MOST_HELD_OUT), order, spec.seed
    )
    positions = call_on_pool(pool, call)
    if not len(positions):
        raise InputError(f"--holdout: the fit up to order {order} needs every cell; add cells")
    if len(positions) < wanted:
        reason = "is the limit" if len(positions) == _MOST_HELD_OUT else "the others determine"
        job.report.warn(
            f"{len(positions):,} cells were held out, and not {wanted:,}: that {reason}"
        )

    texts = pl.repeat(None, layout.grid.size, dtype=pl.String, eager=True)
    like_cell = np.where(is_observed, np.arange(layout.grid.size), -1)
    if given := cell_sources.texts_of(cells):
        rows = pl.DataFrame({"cell": layout.positions(), "text": given}, strict=False).drop_nulls()
        by_cell = rows.group_by("cell").agg("text").sort("cell")
        texts = texts.scatter(by_cell["cell"], by_cell["text"].list.first())
        firsts = by_cell.select(pl.col("cell").first().over(pl.col("text").list.join("\n")))
        like_cell[by_cell["cell"].to_numpy()] = firsts["cell"].to_numpy()
    return Holdout(positions, order, texts, like_cell)


def test_layer(
    holdout: Holdout, slabs: Slabs, plan: DecompositionPlan, is_stored: bool, job: Job, pool: Pool
) -> Metrics:
    """Judge one layer's predictions. If they are `is_stored`, they go in `predictions`."""
    grid, positions = plan.layout.grid, holdout.positions
    fitted = [(f"{slabs.folder}/fit-{n}.arrow", width) for n, width in enumerate(slabs.widths)]
    fit = plan.layout, positions, holdout.order, plan.nuisance
    fits = (
        ActorCall(holdout_tasks.predict, slabs.uris, n, width, *fit, uri)
        for n, (uri, width) in enumerate(fitted)
    )
    most = min(_DISTANCES_AT_ONCE // grid.size, vectors.NUMBERS_AT_ONCE // sum(slabs.widths))
    pages = ranges_of(len(positions), max(most, 1))
    searches = (
        ActorCall(holdout_tasks.retrieve, fitted, page, positions[page], holdout.like_cell)
        for page in pages
    )
    all_ranks = []
    with job.report.step(f"Holding out{slabs.label}", len(pages), "shards") as advance:
        error, total = np.sum(list(map_on_pool(pool, fits)), axis=0).tolist()
        for page, (predicted, nearest, ranks) in zip(
            pages, map_on_pool(pool, searches), strict=True
        ):
            all_ranks.append(ranks)
            if is_stored:
                _write(predicted, positions[page], nearest, ranks, holdout, slabs, plan, job)
            advance(1)
    ranks = np.concatenate(all_ranks)
    return {
        "holdout_r2": 1 - error / total if total else None,
        "holdout_top1": float((ranks == 1).mean()),
        "holdout_median_rank": float(np.median(ranks)),
    }


def _write(
    predicted: Floats,
    positions: Int64s,
    nearest: Int64s,
    ranks: Int64s,
    holdout: Holdout,
    slabs: Slabs,
    plan: DecompositionPlan,
    job: Job,
) -> None:
    grid = plan.layout.grid
    original = predicted if slabs.basis is None else predicted @ slabs.basis
    job.tables.new_part("predictions").write(
        vector_tables.columns(grid, slabs.layer, positions, original)
        | {
            "held_out": pa.repeat(True, len(positions)),
            "text": holdout.texts.gather(positions),
            "nearest_cell": grid.cells(nearest),
            "nearest_text": holdout.texts.gather(nearest),
            "rank": ranks,
        }
    )
