"""`decompose --holdout`: predicting cells or items that a fit has not seen, and finding them."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s, ranges_of
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Layout, Subset
from syntope_core.embeddings.interactions.plan import HeldOutErrors, Holdout
from syntope_core.errors import InputError
from syntope_jobs.embeddings.steps import cell_sources
from syntope_jobs.embeddings.steps.slabs import Slabs
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.decompose import Decompose
from syntope_workers.embeddings import holdout as holdout_tasks
from syntope_workers.embeddings import vector_tables
from syntope_workers.embeddings.decompose import joined
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, call_on_pool

_MOST_HELD_OUT = 20_000  # each is compared with every cell; so many give top-1 to within 1%
# Two squared distances tie if they differ by this share, and two vectors are the same if theirs is
# its square times the grid's variance. That covers a model's rounding.
_TIE = 1e-4


def metrics(holdout: Holdout) -> Metrics:
    n_items = (
        {"holdout_items": _items(holdout, holdout.positions).n_unique()} if holdout.of_items else {}
    )
    return {"holdout_cells": len(holdout.positions)} | n_items


def _items(holdout: Holdout, positions: Int64s) -> pl.Series:
    """The item of each of some cells, if items are held out."""
    return pl.Series(holdout.layout.grid.levels[0]).gather(positions // holdout.rows.grid.size)


def check(spec: Decompose, layout: Layout) -> None:
    """By default the fit is additive. With every component, it could predict no other cell."""
    n_factors = len(layout.grid.factors)
    if (spec.max_order or 1) >= n_factors and not _has_items(layout):
        raise InputError(
            "--holdout needs more factors than --max-order, since such a fit gives each cell a "
            f"parameter of its own, and this grid has {n_factors}"
        )


def choose(
    spec: Decompose, cells: cell_sources.Cells, nuisance: Subset, job: Job, pool: Pool
) -> tuple[Holdout, pl.Series]:
    """Hold out a share of the items, or if there are none, of the observed cells, at random.

    A model gives one text one vector, so a cell's twin would give its vector away. It therefore
    has no part in the cell's prediction, unless their vectors came in a table. Also returns each
    cell's first text, if it has any.
    """
    of_items, order = _has_items(cells.layout), spec.max_order or 1
    layout = cells.layout.by_item() if of_items else cells.layout
    texts, twin = _texts_and_twins(layout, cell_sources.texts_of(cells))
    is_from_table = isinstance(cells, vectors.Vectors) and cells.texts
    group = np.arange(len(twin)) if is_from_table else twin

    n_units = layout.grid.shape[0] if of_items else np.count_nonzero(layout.counts())
    wanted = max(round((spec.holdout or 0) * n_units), 1)
    if of_items:
        group = group + len(group) * (np.arange(len(group)) // cells.layout.grid.size)
        positions = _cells_of_some_items(layout, group, wanted, spec.seed)
    else:
        n_cells = min(wanted, _MOST_HELD_OUT)
        call = ActorCall(holdout_tasks.choose_cells, layout, group, n_cells, order, spec.seed)
        positions = call_on_pool(pool, call)
        if not len(positions):
            raise InputError(f"--holdout: the fit up to order {order} needs every cell; add cells")
    holdout = Holdout(cells.layout, of_items, positions, order, nuisance, twin, group)
    unit = "items" if of_items else "cells"
    if (n_chosen := metrics(holdout)[f"holdout_{unit}"]) < wanted:
        reason = (
            "that is the limit" if len(positions) >= _MOST_HELD_OUT else "the fit needs the others"
        )
        job.report.say(f"{n_chosen:,} {unit} were held out, and not {wanted:,}: {reason}")
    return holdout, texts


def _has_items(layout: Layout) -> bool:
    return layout.items is not None and layout.replicated


def _texts_and_twins(layout: Layout, given: Sequence[str | None]) -> tuple[pl.Series, Int64s]:
    """For each cell, its first text and the first cell with the same texts."""
    texts = pl.repeat(None, layout.grid.size, dtype=pl.String, eager=True)
    twin = np.arange(layout.grid.size)
    if given:
        rows = pl.DataFrame({"cell": layout.positions(), "text": given}, strict=False).drop_nulls()
        by_cell = rows.group_by("cell").agg("text").sort("cell")
        texts = texts.scatter(by_cell["cell"], by_cell["text"].list.first())
        firsts = by_cell.select(pl.col("cell").first().over(pl.col("text").list.join("\n")))
        twin[by_cell["cell"].to_numpy()] = firsts["cell"].to_numpy()
    return texts, twin


def _cells_of_some_items(by_item: Layout, group: Int64s, n_items: int, seed: int) -> Int64s:
    """The cells of random items. Each item has two that differ, and leaves no cell empty."""
    has_cell = by_item.counts().reshape(by_item.grid.shape[0], -1) > 0
    in_the_fit = has_cell.sum(axis=0)
    chosen: list[Int64s] = []
    n_cells = 0
    for item in np.random.default_rng([seed, 2]).permutation(len(has_cell)):
        cells = np.flatnonzero(has_cell[item])
        positions = item * has_cell.shape[1] + cells
        if len(np.unique(group[positions])) > 1 and (in_the_fit[cells] > 1).all():
            in_the_fit[cells] -= 1
            chosen.append(positions)
            n_cells += len(cells)
        if len(chosen) == n_items or n_cells >= _MOST_HELD_OUT:
            break
    if not chosen:
        raise InputError(
            "--holdout predicts each cell of an item with the help of its other cells, and no "
            "item has two that differ; leave out --item"
        )
    return np.sort(np.concatenate(chosen))


def judge_layer(
    holdout: Holdout, texts: pl.Series, slabs: Slabs, is_stored: bool, job: Job, pool: Pool
) -> Metrics:
    """Judge one layer's predictions. If they are `is_stored`, they go in `predictions`."""
    grid, positions = holdout.rows.grid, holdout.positions
    cells_at_once = max(vectors.NUMBERS_AT_ONCE // sum(slabs.widths), 1)
    blocks = ranges_of(holdout.layout.grid.size, cells_at_once)
    fitted = [(f"{slabs.folder}/fit-{n}.arrow", width) for n, width in enumerate(slabs.widths)]
    calls = (
        ActorCall(holdout_tasks.predict, slabs.uris, n, width, holdout, blocks, uri)
        for n, (uri, width) in enumerate(fitted)
    )
    found = job.report.collect(f"Holding out{slabs.label}", pool.map(calls), len(fitted))
    errors = HeldOutErrors(*(np.sum(each, axis=0) for each in zip(*found, strict=True)))
    with job.report.timed("searching"):
        nearest, ranks = _nearest_and_ranks(holdout, blocks, fitted, errors, pool)
    if is_stored:
        predicted = joined(fitted, holdout_tasks.PREDICTIONS_BUCKET)
        original = predicted if slabs.basis is None else predicted @ slabs.basis
        with_items = {"item": positions, "nearest_item": nearest} if holdout.of_items else {}
        job.tables.new_part("predictions").write(
            vector_tables.columns(grid, slabs.layer, positions % grid.size, original)
            | {name: _items(holdout, cells) for name, cells in with_items.items()}
            | {
                "held_out": pa.repeat(True, len(positions)),
                "text": texts.gather(positions),
                "nearest_cell": grid.cells(nearest % grid.size),
                "nearest_text": texts.gather(nearest),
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
    holdout: Holdout,
    blocks: list[range],
    fitted: list[tuple[str, int]],
    errors: HeldOutErrors,
    pool: Pool,
) -> tuple[Int64s, Int64s]:
    """The cell that is nearest to each prediction, and the rank of its own, from 1.

    Cells with the same text and the same vector count once. Any other tie counts against the true
    cell, so that vectors which cannot tell texts apart get no credit.
    """
    positions = np.arange(len(holdout.twin))
    stands_for = np.where(errors.to_twin <= _TIE**2 * errors.scale, holdout.twin, positions)
    is_rival = (stands_for == positions) & (holdout.layout.counts() > 0)
    bounds = (1 + _TIE) * errors.of_prediction + _TIE**2 * errors.scale
    own = stands_for[holdout.positions]
    calls, rivals_of_call = [], []
    for number, block in enumerate(blocks):
        if len(rivals := np.flatnonzero(is_rival[block])):
            rivals_of_call.append(block.start + rivals)
            place = np.where(
                np.isin(own, rivals_of_call[-1]), rivals.searchsorted(own - block.start), -1
            )
            calls.append(ActorCall(holdout_tasks.search, fitted, number, rivals, bounds, place))
    ranks, nearest, least = np.ones_like(own), own.copy(), np.full(len(own), np.inf)
    for rivals, (n_within, best, squares) in zip(rivals_of_call, pool.map(calls), strict=True):
        ranks += n_within
        nearest = np.where(squares < least, rivals[best], nearest)
        least = np.minimum(least, squares)
    return np.where(ranks == 1, holdout.positions, nearest), ranks
