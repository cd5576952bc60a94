"""Checking the options of `intervene` against its grid, and planning the edit."""

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells.grid import Grid, Subset
from syntope_core.embeddings.cells.stimuli import Stimuli
from syntope_core.embeddings.interactions.edits import EditPlan
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_jobs.specs.embeddings import Intervene

_DEFAULT_FOLDS = 5


def plan_edit(spec: Intervene, prompts: Stimuli) -> EditPlan:
    layout = prompts.layout
    component = layout.grid.subset(spec.component)
    swapped = _swapped_values(spec, layout.grid, component) if spec.edit == "swap" else None
    layout.require_whole("a component needs every cell")
    fitting_rows, fold_of_row = _folds(spec, prompts)
    for rows in fitting_rows:
        layout.select(rows).require_whole(
            "a component needs every cell among the items that it is fitted to; choose those "
            "with --fit-items, or fit it to all with --folds 1"
        )
    if swapped:  # prompts with any other value are not edited, and so not tested
        values = np.unravel_index(layout.positions(), layout.grid.shape)[component[0]]
        fold_of_row = np.where(np.isin(values, swapped), fold_of_row, -1)
    return EditPlan(layout, component, swapped, fitting_rows, fold_of_row, spec.random_directions)


def _swapped_values(spec: Intervene, grid: Grid, component: Subset) -> tuple[int, int]:
    if len(component) > 1:
        raise InputError("--edit swap exchanges two values of one factor, so name just one")
    values = list(grid.levels[component[0]])
    named = spec.values or values
    if len({*named}) != 2 or len(named) != 2:
        shown = ", ".join(values[:10])
        raise InputError(f"--edit swap needs --values with two of {spec.component}'s: {shown}")
    for value in named:
        if value not in values:
            raise InputError(
                f"--values: {spec.component} has no value {excerpt(value)}, only "
                f"{', '.join(values[:10])}{suggestion(value, values)}"
            )
    return values.index(named[0]), values.index(named[1])


def _folds(spec: Intervene, prompts: Stimuli) -> tuple[list[Int64s], Int64s]:
    """The rows that each fold's component is fitted to, and the fold of each row, or -1."""
    layout = prompts.layout
    rows = np.arange(layout.rows)
    if not spec.fit_items:
        item_of_row = _items_or_replicates(prompts)
        n_items = int(item_of_row.max()) + 1
        n_folds = spec.folds or min(_DEFAULT_FOLDS, n_items)
        if n_folds > n_items:
            raise InputError(f"--folds: there are only {n_items:,} items, templates or replicates")
        if n_folds == 1:
            return [rows], np.zeros_like(rows)
        fold_of_row = np.random.default_rng(spec.seed).permutation(n_items)[item_of_row] % n_folds
        return [rows[fold_of_row != fold] for fold in range(n_folds)], fold_of_row
    items = layout.groups()
    if items is None:
        raise InputError("--fit-items needs items: several templates, or --item")
    for name in spec.fit_items:
        if name not in items.names:
            raise InputError(
                f"--fit-items: there is no item {excerpt(name)}{suggestion(name, items.names)}"
            )
    is_fitted = items.values(rows).is_in(spec.fit_items).to_numpy()
    if is_fitted.all():
        raise InputError("--fit-items names every item, which leaves none to test")
    return [rows[is_fitted]], np.where(is_fitted, -1, 0)


def _items_or_replicates(prompts: Stimuli) -> Int64s:
    """Each row's item or template, or with neither, its text's place among those of its cell.

    Texts are sorted, and not hashed, so that those of a minimal pair tend to share a fold.
    """
    layout = prompts.layout
    if items := layout.groups():
        return items.of_row_by_name
    texts = prompts.batch(range(layout.rows)).items
    rows = pl.DataFrame({"cell": layout.positions(), "text": texts})
    n_folds = rows.group_by("cell").n_unique()["text"].min()  # so that every fold has every cell
    places = rows.select((pl.col("text").rank("dense").over("cell") - 1) % n_folds)
    return places.to_series().to_numpy().astype(np.int64)
