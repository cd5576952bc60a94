"""The actor call that predicts one layer's held-out cells, and looks for the nearest real ones."""

from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells.statistics import StatisticsSource
from syntope_core.embeddings.interactions import holdout
from syntope_core.embeddings.interactions.folds import Holdout
from syntope_core.embeddings.interactions.holdout import Scores
from syntope_core.store.parts import Part
from syntope_workers.embeddings import vector_tables
from syntope_workers.runtime.calls import ActorCache


@dataclass(frozen=True)
class CellTexts:
    """The texts of the observed cells."""

    first: pl.Series  # of each cell, or null
    twin: Int64s  # for each cell, the first with the same texts
    are_embedded: bool  # whether a model made the vectors from them, so that twins are alike


def judge(
    actor: ActorCache,
    source: StatisticsSource,
    layer: int | None,
    held_out: Holdout,
    texts: CellTexts,
    part: Part | None,
) -> Scores:
    """Score one layer's predictions. Those that are ranked go to any `part` of `predictions`."""
    from syntope_core.embeddings.interactions.nearest import nearest_and_ranks

    cells = source.read(layer)
    errors, predicted = holdout.predict(cells, held_out)
    own = held_out.predicted[held_out.is_ranked]
    nearest, ranks = nearest_and_ranks(predicted, own, cells.means, texts.twin, actor.device)
    if part:
        axes, unit = held_out.cells.axes, held_out.unit
        grid = cells.grid.subgrid(axes)
        positions = grid.positions(cells.codes[:, axes])
        original = predicted if cells.basis is None else predicted @ cells.basis
        columns = vector_tables.columns(grid, layer, positions[own], original) | {
            "held_out": pa.repeat(True, len(own)),
            "text": texts.first.gather(own),
            "nearest_cell": grid.cells(positions[nearest]),
            "nearest_text": texts.first.gather(nearest),
            "rank": ranks,
        }
        if unit is not None:
            items = pl.Series(cells.grid.levels[unit]).gather(cells.codes[:, unit])
            columns |= {"item": items.gather(own), "nearest_item": items.gather(nearest)}
        part.write(columns)
    return Scores.of(errors, ranks, held_out)
