"""Actor calls for `probe`: clustering a layer's words, and decomposing grids."""

import math
from collections.abc import Sequence

import numpy as np

from syntope_core.arrays import Int32s
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_workers.runtime.calls import ActorCache


def cluster(
    actor: ActorCache, words: Vectors, layer: int | None, n_clusters: int, seed: int
) -> Int32s:
    """Each word's cluster among one layer's word vectors."""
    import torch

    from syntope_core.wordclasses.vectors import clustering

    matrix = torch.from_numpy(vectors.read(words.at(layer), words.layout, words.origin))
    cluster_of_word = clustering.cluster(matrix.to(actor.device), n_clusters, seed)
    return cluster_of_word.cpu().numpy().astype(np.int32)


def additive_shares(
    actor: ActorCache, cells: Vectors, layer: int | None, shapes: Sequence[tuple[int, ...]]
) -> list[float]:
    """For each grid, the share of its variation that its first-order components hold.

    The grids have these shapes, and their cells lie end to end among the layer's vectors.
    """
    import torch

    from syntope_core.embeddings.interactions.components import energies

    matrix = torch.from_numpy(vectors.read(cells.at(layer), cells.layout, cells.origin))
    grids = matrix.to(actor.device).double().split([math.prod(shape) for shape in shapes])
    shares = []
    for grid, shape in zip(grids, shapes, strict=True):
        energy_of = energies(grid.reshape(*shape, -1), max_order=1)
        first_order = sum(float(energy_of[(axis,)]) for axis in range(len(shape)))
        without_mean = sum(float(energy) for factors, energy in energy_of.items() if factors)
        shares.append(first_order / (without_mean or 1))
    return shares
