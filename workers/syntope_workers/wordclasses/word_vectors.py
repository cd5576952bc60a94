"""The actor calls that group words by their vectors, for `induce --vectors`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from syntope_core.arrays import Int32s, Int64s
from syntope_core.errors import InputError, excerpt
from syntope_core.io import parquet
from syntope_workers.runtime.calls import ActorCache


@dataclass(frozen=True)
class StoredVectors:
    """The parts of a run's table `vectors` that hold one layer, with a row for each word."""

    origin: str  # the run, as messages name it
    parts: list[str]
    dimension: int

    def read(self) -> NDArray[np.float32]:
        """(words, dimension)"""
        matrices = []
        for uri in self.parts:
            part = parquet.read(uri, ["cell", "vector"])
            matrix = part["vector"].combine_chunks().flatten().to_numpy().reshape(len(part), -1)
            if not (is_finite := np.isfinite(matrix).all(axis=1)).all():
                word = excerpt(part["cell"][int(is_finite.argmin())].as_py()[0])
                raise InputError(f"{self.origin}: the vector of {word} has a NaN or an infinity")
            matrices.append(matrix)
        return np.concatenate(matrices)


def cluster(actor: ActorCache, vectors: StoredVectors, n_clusters: int, seed: int) -> Int32s:
    """Each vector's cluster."""
    import torch

    from syntope_core.wordclasses.vectors import clustering

    matrix = torch.tensor(vectors.read(), device=actor.device)
    return clustering.cluster(matrix, n_clusters, seed).int().cpu().numpy()


def group_by_discriminants(
    actor: ActorCache,
    vectors: StoredVectors,
    rows: Int64s,
    class_of_word: Int32s,
    counts: Int64s,
    group_counts: list[int],
    seed: int,
) -> list[Int32s]:
    """For each number of groups, each word's group along the directions that tell classes apart.

    `rows`, `class_of_word` and `counts` have one entry for each word: its row among the layer's
    vectors, its class, and its number of tokens.
    """
    import torch

    from syntope_core.wordclasses.vectors import discriminants

    matrix = vectors.read()[rows]
    tokens = torch.tensor(counts, device=actor.device)
    points = discriminants.project(
        torch.tensor(matrix, device=actor.device),
        torch.tensor(class_of_word, device=actor.device),
        tokens,
    )
    generator = torch.Generator().manual_seed(seed)
    return [
        discriminants.group(points, tokens, n_groups, generator).int().cpu().numpy()
        for n_groups in group_counts
    ]
