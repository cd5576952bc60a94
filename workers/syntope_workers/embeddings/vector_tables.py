"""Writing vectors as parts of a run's tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.store.parts import Part
from syntope_workers.runtime.calls import ActorCache


def columns(
    grid: Grid, layer: int | None, positions: Int64s, matrix: vectors.Matrix
) -> dict[str, Any]:
    """The columns that every table of vectors has."""
    return {
        "layer": pa.repeat(pa.scalar(layer, pa.int32()), len(positions)),
        "position": positions,
        "cell": grid.cells(positions),
        "vector": vectors.as_lists(matrix),
    }


def write_blocks(
    actor: ActorCache,
    blocks: Sequence[vectors.VectorBlock],
    layout: Layout,
    layer: int | None,
    labels: Mapping[str, Any],
    part: Part,
) -> None:
    """Copy some blocks of vectors into a part of a table, with `labels` as further columns."""
    rows = vectors.extent(blocks)
    matrix = vectors.read(blocks, layout, "the model")
    template = {"template": np.array(rows) // layout.grid.size} if layout.templates else {}
    item = {"item": layout.items.values(rows)} if layout.items else {}
    part.write(
        columns(layout.grid, layer, layout.positions(rows), matrix) | template | item | dict(labels)
    )
