"""Actor calls that measure one layer's moments, and write them as parts of a run's tables."""

import numpy as np

from syntope_core.embeddings.applying import moments, tables
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Layout
from syntope_core.store.parts import Part
from syntope_workers.runtime.calls import ActorCache


def write_of_rows(
    actor: ActorCache,
    groups: list[list[vectors.VectorBlock]],
    layout: Layout,
    origin: str,
    layer: int | None,
    means_part: Part,
    axes_part: Part,
) -> None:
    grid = layout.grid
    codes = np.stack(np.unravel_index(layout.positions(), grid.shape), axis=1)
    blocks = (vectors.read(group, layout, origin) for group in groups)
    found = moments.of_rows(grid.shape, codes, blocks)
    means_part.write(tables.of_means(found, grid, layer))
    axes_part.write(tables.of_axes(found.axes, layer))
