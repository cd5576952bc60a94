"""Actor calls for `probe` and `--vectors`: grouping a layer's words, and decomposing its frames."""

import math
from collections.abc import Sequence

import numpy as np

from syntope_core.arrays import Int32s
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_workers.runtime.calls import ActorCache


def cluster(
    actor: ActorCache, words: Vectors, layer: int | None, classes: int, seed: int
) -> Int32s:
    import torch

    from syntope_core.wordvectors import clustering

    matrix = torch.from_numpy(vectors.read(words.at(layer), words.layout, words.origin))
    return clustering.cluster(matrix.to(actor.device), classes, seed).cpu().numpy().astype(np.int32)


def additive_shares(
    actor: ActorCache, cells: Vectors, layer: int | None, shapes: Sequence[tuple[int, ...]]
) -> list[float]:
    """For grids that lie end to end, the share of their first-order components."""
    import torch

    from syntope_core.embeddings.interactions.components import energies

    matrix = torch.from_numpy(vectors.read(cells.at(layer), cells.layout, cells.origin))
    grids = matrix.to(actor.device).double().split([math.prod(shape) for shape in shapes])
    shares = []
    for grid, shape in zip(grids, shapes, strict=True):
        found = energies(grid.reshape(*shape, -1), max_order=1)
        first = sum(float(found[(axis,)]) for axis in range(len(shape)))
        shares.append(first / (sum(float(e) for subset, e in found.items() if subset) or 1))
    return shares
