"""Tasks that write one layer's parts of `value_means` and `principal_axes`."""

import numpy as np

from syntope_core.embeddings.applying import moments, tables
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.embeddings.cells.stored_statistics import StoredStatistics
from syntope_core.store.parts import Part


def write_of_rows(
    groups: list[list[vectors.VectorBlock]],
    layout: Layout,
    origin: str,
    layer: int | None,
    parts: tuple[Part, Part],
) -> None:
    grid = layout.grid
    codes = np.stack(np.unravel_index(layout.positions(), grid.shape), axis=1)
    blocks = (vectors.read(group, layout, origin) for group in groups)
    _write(moments.of_rows(grid.shape, codes, blocks), grid, layer, parts)


def write_of_tokens(source: StoredStatistics, layer: int | None, parts: tuple[Part, Part]) -> None:
    cells = source.read(layer)
    axes = moments.PrincipalAxes.of_covariance(source.covariance(layer))
    found = moments.of_cells(cells.grid.shape, cells.codes, cells.counts, cells.means, axes)
    _write(found, cells.grid, layer, parts)


def _write(found: moments.Moments, grid: Grid, layer: int | None, parts: tuple[Part, Part]) -> None:
    parts[0].write(tables.of_means(found, grid, layer))
    parts[1].write(tables.of_axes(found.axes, layer))
