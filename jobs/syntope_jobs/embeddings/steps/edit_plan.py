"""Checking the options of `intervene` against its grid, and planning the edit."""

import numpy as np

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells.grid import Grid, Layout, Subset
from syntope_core.embeddings.interactions.edits import EditPlan
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_jobs.specs.embeddings import Intervene


def plan_edit(spec: Intervene, layout: Layout) -> EditPlan:
    component = layout.grid.subset(spec.component)
    swapped = _swapped_values(spec, layout.grid, component) if spec.edit == "swap" else None
    fitting_rows, fold_of_row = _folds(spec, layout)
    for rows in fitting_rows:
        among = "" if len(rows) == layout.rows else " among the items that it is fitted to"
        layout.select(rows).require_whole(f"a component needs every cell{among}")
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


def _folds(spec: Intervene, layout: Layout) -> tuple[list[Int64s], Int64s]:
    """The rows that each fold's component is fitted to, and the fold of each row, or -1."""
    rows = np.arange(layout.rows)
    if not spec.folds and not spec.fit_items:
        return [rows], np.zeros_like(rows)
    items = layout.groups()
    if items is None:
        raise InputError("--folds and --fit-items need items: several templates, or --item")
    if spec.folds:
        if spec.folds > len(items.names):
            raise InputError(f"--folds: there are only {len(items.names):,} items")
        fold_of_item = np.random.default_rng(spec.seed).permutation(len(items.names)) % spec.folds
        fold_of_row = fold_of_item[items.of_row]
        return [rows[fold_of_row != fold] for fold in range(spec.folds)], fold_of_row
    for name in spec.fit_items:
        if name not in items.names:
            raise InputError(
                f"--fit-items: there is no item {excerpt(name)}{suggestion(name, items.names)}"
            )
    is_fitted = items.values(rows).is_in(spec.fit_items).to_numpy()
    if is_fitted.all():
        raise InputError("--fit-items names every item, which leaves none to test")
    return [rows[is_fitted]], np.where(is_fitted, -1, 0)
