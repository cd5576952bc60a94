"""Actor calls that predict held-out cells, and look for the real cells nearest to them.

slabs of rows ─ predict ─▶ slabs of cells and of predictions ─ retrieve ─▶ ranks
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import Layout, Subset
from syntope_core.io import buckets
from syntope_workers.embeddings.decompose import as_bucket, observed_cells, read_matrix
from syntope_workers.runtime.calls import ActorCache

if TYPE_CHECKING:
    from torch import Tensor

_PREDICTIONS, _CELLS = range(2)  # the buckets of a slab's file


def choose_cells(actor: ActorCache, layout: Layout, n_cells: int, order: int, seed: int) -> Int64s:
    from syntope_core.embeddings.interactions import holdout

    return holdout.choose_cells(observed_cells(actor, layout), n_cells, order, seed)


def predict(
    actor: ActorCache,
    inputs: list[str],
    slab: int,
    width: int,
    layout: Layout,
    held_out: Int64s,
    order: int,
    nuisance: Subset,
    uri: str,
) -> Floats:
    """Fit one slab without the held-out cells. Returns the two sums of squares of R²."""
    import torch

    from syntope_core.embeddings.interactions import holdout
    from syntope_core.embeddings.interactions.replicates import Replicates

    rows = np.concatenate([read_matrix(source, slab, width) for source in inputs], dtype=np.float64)
    replicates = Replicates(torch.from_numpy(rows).to(actor.device), layout)
    w = replicates.mean()
    predicted, squares = holdout.predict(w, replicates.observed, held_out, order, nuisance)
    buckets.write(uri, (as_bucket(part.cpu().numpy()) for part in (predicted, w)))
    return squares


def retrieve(
    actor: ActorCache, slabs: list[tuple[str, int]], page: range, true: Int64s, like_cell: Int64s
) -> tuple[Floats, Int64s, Int64s]:
    """One page of the predictions, the cell nearest to each, and the true cell's rank."""
    import torch

    from syntope_core.embeddings.interactions import holdout

    parts = [
        read_matrix(uri, _PREDICTIONS, width)[page.start : page.stop].copy() for uri, width in slabs
    ]

    def with_cells() -> Iterator[tuple["Tensor", "Tensor"]]:
        for predicted, (uri, width) in zip(parts, slabs, strict=True):
            cells = torch.from_numpy(read_matrix(uri, _CELLS, width))
            yield torch.from_numpy(predicted).to(actor.device), cells.to(actor.device)

    return np.concatenate(parts, axis=1), *holdout.retrieve(with_cells(), true, like_cell)
