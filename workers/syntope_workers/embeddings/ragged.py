"""The actor call that holds one layer of a ragged grid's observed cells, and decomposes it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.cells.statistics import CellStatistics, StatisticsSource
from syntope_core.embeddings.interactions.plan import PREDICTIONS, PageSection
from syntope_core.embeddings.interactions.ragged.design import Design
from syntope_core.embeddings.interactions.ragged.layer import LayerFit
from syntope_core.embeddings.interactions.ragged.least_squares import Components, summed
from syntope_core.embeddings.interactions.shares import LayerResults
from syntope_core.store.parts import Part
from syntope_workers.embeddings import vector_tables
from syntope_workers.runtime.calls import ActorCache


@dataclass(frozen=True)
class RaggedPlan:
    """The settings of one decomposition, which all its layers share."""

    design: Design
    reconstruct: Sequence[Subset]
    predicted: Int64s  # the missing cells to predict, on the design's grid
    resamples: int
    permutations: int
    seed: int


def analyse(
    actor: ActorCache,
    source: StatisticsSource,
    layer: int | None,
    plan: RaggedPlan,
    pages: Sequence[tuple[list[PageSection], Part]] | None,
) -> LayerResults:
    """Decompose one layer, and write its `pages`. A control has none, and gets only its shares."""
    cells = source.read(layer)
    fit = LayerFit(cells, plan.design, plan.seed)
    shares, dimension = fit.shares(plan.resamples, plan.permutations), cells.means.shape[1]
    if pages is None:
        return LayerResults(shares, dimension, {}, {})
    for page, part in pages:
        tables = [_table(section, fit.components, cells, layer, plan) for section in page]
        part.write(pa.concat_tables(tables))
    return LayerResults(shares, dimension, fit.singular_values(), fit.of_cells(plan.reconstruct))


def _table(
    section: PageSection,
    parts: Components,
    cells: CellStatistics,
    layer: int | None,
    plan: RaggedPlan,
) -> pa.Table:
    """Some rows of a component, of the predictions or of the reconstruction."""
    design, (vector_set, rows, _) = plan.design, section
    axes, positions, labels = design.axes, np.array(rows), {}
    chosen = [(), *plan.reconstruct]
    if isinstance(vector_set, tuple):
        axes, chosen = vector_set, [vector_set]
        labels = {"component": pa.repeat(cells.grid.name(vector_set), len(rows))}
    elif vector_set == PREDICTIONS:
        positions, chosen = (
            plan.predicted[positions],
            [s for s in design.reported if s in design.separate],
        )
        labels = {"held_out": pa.repeat(False, len(rows))}
    matrix: Floats = summed(parts, chosen, design.codes_at(axes, positions))
    grid = cells.grid.subgrid(axes)
    positions = grid.positions(design.in_source(axes, positions)[:, axes])
    original = matrix if cells.basis is None else matrix @ cells.basis
    return pa.table(vector_tables.columns(grid, layer, positions, original) | labels)
