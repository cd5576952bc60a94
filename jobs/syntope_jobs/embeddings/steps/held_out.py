"""`decompose --holdout` and `--folds`: predicting cells that a fit has not seen."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.cells.statistics import StatisticsSource
from syntope_core.embeddings.interactions import folds
from syntope_core.embeddings.interactions.folds import Holdout
from syntope_core.embeddings.interactions.ragged.design import Design
from syntope_core.errors import InputError
from syntope_jobs.embeddings.steps import memory
from syntope_jobs.embeddings.steps.controls import with_controls
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.decompose import Decompose
from syntope_workers.embeddings import holdout as holdout_tasks
from syntope_workers.embeddings.holdout import CellTexts
from syntope_workers.runtime.calls import ActorCall

_NAMES_OF_WORDS = ("lemma", "word", "form")


def texts_of_cells(
    cell_of_row: Int64s, texts: Sequence[str | None], are_embedded: bool = True
) -> CellTexts:
    """From each row's cell and text. Rows may have no texts."""
    n_cells = int(cell_of_row.max()) + 1
    first, twin = pl.repeat(None, n_cells, dtype=pl.String, eager=True), np.arange(n_cells)
    if len(texts):
        rows = pl.DataFrame({"cell": cell_of_row, "text": texts}, strict=False).drop_nulls()
        by_cell = rows.group_by("cell").agg("text").sort("cell")
        first = first.scatter(by_cell["cell"], by_cell["text"].list.first())
        texts_of_cell = pl.col("text").list.unique().list.sort().list.join("\n")
        firsts = by_cell.select(pl.col("cell").first().over(texts_of_cell))
        twin[by_cell["cell"].to_numpy()] = firsts["cell"].to_numpy()
    return CellTexts(first, twin, are_embedded)


def unit_of(cells: Design) -> int:
    """The axis whose values are held out whole: the items, the words, or else the most values."""
    if cells.item is not None:
        return cells.item

    def preference(axis: int) -> tuple[bool, bool, int]:
        is_word = cells.grid.factors[axis].rpartition(".")[2].lower() in _NAMES_OF_WORDS
        return is_word, axis in cells.nuisance, cells.grid.shape[axis]

    return max(cells.axes, key=preference)


def choose(
    spec: Decompose,
    cells: Design,
    terms: Sequence[Subset],
    of_items: bool,
    texts: CellTexts,
    job: Job,
) -> Holdout:
    """Folds of whole items, or else a share of the cells, for predictions from the `terms`.

    A model gives one text one vector, so a cell's twin would give its vector away. It therefore
    has no part in the cell's prediction, unless their vectors came in a table.
    """
    group = texts.twin if texts.are_embedded else np.arange(len(texts.twin))
    if of_items:
        return _items(spec, cells, terms, group)
    wanted = max(round((spec.holdout or 0) * len(group)), 1)
    holdout = Holdout(cells, terms, None, group)
    holdout = folds.of_cells(holdout, min(wanted, folds.MOST_RANKED), spec.seed)
    if not holdout.folds:
        raise InputError(
            f"--holdout: the fit up to order {max(map(len, terms))} needs every cell; add cells"
        )
    if (n_chosen := len(holdout.predicted)) < wanted:
        is_most = n_chosen >= folds.MOST_RANKED
        reason = "that is the limit" if is_most else "the fit needs the others"
        job.report.say(f"{n_chosen:,} cells were held out, and not {wanted:,}: {reason}")
    return holdout


def _items(spec: Decompose, cells: Design, terms: Sequence[Subset], group: Int64s) -> Holdout:
    unit = unit_of(cells)
    name = "item" if unit == cells.item else cells.grid.factors[unit]
    option = "--folds" if spec.folds else "--holdout"
    if not (shared := [term for term in terms if unit not in term]):
        raise InputError(
            f"{option} predicts each {name}'s cells from the terms without {name}, and there are "
            "none; add a factor"
        )
    n_folds = spec.folds or max(round(1 / (spec.holdout or 1)), 2)
    holdout = folds.of_items(Holdout(cells, shared, unit, group), n_folds, spec.seed)
    if not holdout.folds:
        raise InputError(
            f"{option} predicts each cell of one {name} with the help of its other cells, and no "
            f"{name} has two that differ and that the others have too"
        )
    return holdout


def _metrics(holdout: Holdout) -> Metrics:
    found: Metrics = {"holdout_cells": len(holdout.predicted)}
    if holdout.unit is not None:
        found |= {
            "holdout_items": int(holdout.units.max()) + 1,
            "holdout_folds": len(holdout.folds),
        }
    return found


def judge(
    holdout: Holdout,
    texts: CellTexts,
    sources: Sequence[tuple[StatisticsSource, int | None]],
    n_layers: int,
    job: Job,
) -> tuple[list[Metrics], Metrics]:
    """Each layer's columns of `additivity`, and the run's metrics of what was held out.

    Among the `sources`, the model's layers come first, and then a control's.
    """
    calls = [
        ActorCall(
            holdout_tasks.judge,
            source,
            layer,
            holdout,
            texts,
            job.tables.new_part("predictions") if number < n_layers else None,
        )
        for number, (source, layer) in enumerate(sources)
    ]
    plan = memory.plan_cells(job.executor.memory, [source for source, _ in sources])
    with job.executor.pool(job.device, plan, len(calls)) as pool:
        scores = job.report.collect("Holding out", pool.map(calls), len(calls))
    pairs = with_controls(scores, n_layers)
    return [{**own.columns(control)} for own, control in pairs], _metrics(holdout)
