"""`decompose --holdout`: predicting cells that the fit has not seen, and looking them up."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s, ranges_of
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.interactions.plan import DecompositionPlan, HeldOutErrors
from syntope_core.errors import InputError
from syntope_jobs.embeddings.steps import cell_sources
from syntope_jobs.embeddings.steps.slabs import Slabs
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.decompose import Decompose
from syntope_workers.embeddings import holdout as holdout_tasks
from syntope_workers.embeddings import vector_tables
from syntope_workers.embeddings.holdout import HeldOutFit
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, call_on_pool, map_on_pool

_MOST_HELD_OUT = 20_000  # each is compared with every cell; so many give top-1 to within 1%
# Two squared distances tie if they differ by this share, and two vectors are the same if theirs is
# its square times the grid's variance. That covers a model's rounding.
_TIE = 1e-4


@dataclass(frozen=True)
class Holdout:
    """The cells that are held out, which are the same for every layer and for the control."""

    positions: Int64s
    order: int  # of the fit
    texts: pl.Series  # [cells]: the first text of each, if it has any
    twin: Int64s  # [cells]: the first cell with the same texts


def check_order(spec: Decompose, n_factors: int) -> None:
    """By default the fit is additive. With every component, it could predict nothing."""
    if (spec.max_order or 1) >= n_factors:
        raise InputError(
            "--holdout needs more factors than --max-order, since such a fit gives each cell a "
            f"parameter of its own, and this grid has {n_factors}"
        )


def choose(spec: Decompose, cells: cell_sources.Cells, job: Job, pool: Pool) -> Holdout:
    """Hold out a share of the observed cells, at random.

    A model gives one text one vector, so a cell's twin in the fit would give its vector away. Twins
    are therefore held out together, unless their vectors came in a table.
    """
    layout, order = cells.layout, spec.max_order or 1
    texts = pl.repeat(None, layout.grid.size, dtype=pl.String, eager=True)
    twin = np.arange(layout.grid.size)
    if given := cell_sources.texts_of(cells):
        rows = pl.DataFrame({"cell": layout.positions(), "text": given}, strict=False).drop_nulls()
        by_cell = rows.group_by("cell").agg("text").sort("cell")
        texts = texts.scatter(by_cell["cell"], by_cell["text"].list.first())
        firsts = by_cell.select(pl.col("cell").first().over(pl.col("text").list.join("\n")))
        twin[by_cell["cell"].to_numpy()] = firsts["cell"].to_numpy()
    is_from_table = isinstance(cells, vectors.Vectors) and cells.texts
    group = np.arange(len(twin)) if is_from_table else twin

    wanted = max(round((spec.holdout or 0) * np.count_nonzero(layout.counts())), 1)
    n_cells = min(wanted, _MOST_HELD_OUT)
    call = ActorCall(holdout_tasks.choose_cells, layout, group, n_cells, order, spec.seed)
    positions = call_on_pool(pool, call)
    if not len(positions):
        raise InputError(f"--holdout: the fit up to order {order} needs every cell; add cells")
    if len(positions) < wanted:
        reason = "that is the limit" if len(positions) >= n_cells else "the fit needs the others"
        job.report.warn(f"{len(positions):,} cells were held out, and not {wanted:,}: {reason}")
    return Holdout(positions, order, texts, twin)


def judge_layer(
    holdout: Holdout, slabs: Slabs, plan: DecompositionPlan, is_stored: bool, job: Job, pool: Pool
) -> Metrics:
    """Judge one layer's predictions. If they are `is_stored`, they go in `predictions`."""
    grid, positions = plan.layout.grid, holdout.positions
    blocks = ranges_of(grid.size, max(vectors.NUMBERS_AT_ONCE // sum(slabs.widths), 1))
    fit = HeldOutFit(plan.layout, positions, holdout.order, plan.nuisance, holdout.twin, blocks)
    fitted = [(f"{slabs.folder}/fit-{n}.arrow", width) for n, width in enumerate(slabs.widths)]
    calls = (
        ActorCall(holdout_tasks.predict, slabs.uris, n, width, fit, uri)
        for n, (uri, width) in enumerate(fitted)
    )
    found = job.report.collect(f"Holding out{slabs.label}", map_on_pool(pool, calls), len(fitted))
    errors = HeldOutErrors(*(np.sum(each, axis=0) for each in zip(*found, strict=True)))
    with job.report.timed("searching"):
        nearest, ranks = _nearest_and_ranks(fit, fitted, errors, pool)
    if is_stored:
        predicted = call_on_pool(pool, ActorCall(holdout_tasks.predictions, fitted))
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
    return {
        "holdout_r2": float(1 - errors.of_prediction.sum() / errors.total)
        if errors.total
        else None,
        "holdout_top1": float((ranks == 1).mean()),
        "holdout_median_rank": float(np.median(ranks)),
    }


def _nearest_and_ranks(
    fit: HeldOutFit, fitted: list[tuple[str, int]], errors: HeldOutErrors, pool: Pool
) -> tuple[Int64s, Int64s]:
    """The cell that is nearest to each prediction, and the rank of its own, from 1.

    Cells with the same text and the same vector count once. Any other tie counts against the true
    cell, so that vectors which cannot tell texts apart get no credit.
    """
    positions = np.arange(fit.layout.grid.size)
    stands_for = np.where(errors.to_twin <= _TIE**2 * errors.scale, fit.twin, positions)
    is_rival = (stands_for == positions) & (fit.layout.counts() > 0)
    bounds = (1 + _TIE) * errors.of_prediction + _TIE**2 * errors.scale
    own = stands_for[fit.held_out]
    calls, rivals_of_call = [], []
    for number, block in enumerate(fit.blocks):
        if len(rivals := np.flatnonzero(is_rival[block])):
            rivals_of_call.append(block.start + rivals)
            place = np.where(
                np.isin(own, rivals_of_call[-1]), rivals.searchsorted(own - block.start), -1
            )
            calls.append(ActorCall(holdout_tasks.search, fitted, number, rivals, bounds, place))
    ranks, nearest, least = np.ones_like(own), own.copy(), np.full(len(own), np.inf)
    for rivals, (n_within, best, squares) in zip(
        rivals_of_call, map_on_pool(pool, calls), strict=True
    ):
        ranks += n_within
        nearest = np.where(squares < least, rivals[best], nearest)
        least = np.minimum(least, squares)
    return np.where(ranks == 1, fit.held_out, nearest), ranks
