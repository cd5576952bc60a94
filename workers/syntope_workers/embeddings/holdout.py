"""Actor calls that predict held-out cells, and look for the real cells nearest to them.

slabs of rows ─ predict ─▶ slabs of predictions and of blocks of cells ─ search ─▶ ranks
"""

from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import Layout, Subset
from syntope_core.embeddings.interactions.plan import HeldOutErrors
from syntope_core.io import buckets
from syntope_workers.embeddings.decompose import as_bucket, observed_cells, read_matrix
from syntope_workers.runtime.calls import ActorCache

_PREDICTIONS = 0  # the bucket of a slab's file that holds them; each block of cells follows


@dataclass(frozen=True)
class HeldOutFit:
    """What every slab of a fit needs."""

    layout: Layout
    of_items: bool  # whether items are held out; cells are then those of `layout.by_item()`
    held_out: Int64s
    group: Int64s  # [cells]: those with one number would give each other's vectors away
    order: int
    nuisance: Subset
    twin: Int64s  # [cells]: the first cell with the same texts
    blocks: list[range]  # of cells, each of which one actor searches


def choose_cells(
    actor: ActorCache, layout: Layout, group: Int64s, n_cells: int, order: int, seed: int
) -> Int64s:
    from syntope_core.embeddings.interactions import holdout

    return holdout.choose_cells(observed_cells(actor, layout), group, n_cells, order, seed)


def predict(
    actor: ActorCache, inputs: list[str], slab: int, width: int, fit: HeldOutFit, uri: str
) -> HeldOutErrors:
    """Fit one slab without the held-out cells."""
    import torch

    from syntope_core.embeddings.interactions import holdout
    from syntope_core.embeddings.interactions.replicates import Replicates

    rows = np.concatenate([read_matrix(source, slab, width) for source in inputs], dtype=np.float64)
    vectors = torch.from_numpy(rows).to(actor.device)
    replicates = Replicates(vectors, fit.layout.by_item() if fit.of_items else fit.layout)
    w, observed = replicates.mean(), replicates.observed
    predicted, baseline = (
        holdout.predict_items(vectors, fit.layout, fit.held_out, fit.group, fit.order, fit.nuisance)
        if fit.of_items
        else holdout.predict_cells(w, observed, fit.held_out, fit.order, fit.nuisance)
    )
    errors = holdout.errors(w, observed, fit.held_out, fit.twin, predicted, baseline)
    parts = [predicted, *(w.flatten(0, -2)[block.start : block.stop] for block in fit.blocks)]
    buckets.write(uri, (as_bucket(part.cpu().numpy()) for part in parts))
    return errors


def predictions(actor: ActorCache, slabs: list[tuple[str, int]]) -> Floats:
    return _joined(slabs, _PREDICTIONS)


def search(
    actor: ActorCache,
    slabs: list[tuple[str, int]],
    block: int,
    rivals: Int64s,
    bounds: Floats,
    own: Int64s,
) -> tuple[Int64s, Int64s, Floats]:
    """Compare all predictions with the `rivals` of one block. `own` counts among those."""
    import torch

    from syntope_core.embeddings.interactions import holdout

    predicted = torch.from_numpy(_joined(slabs, _PREDICTIONS)).to(actor.device)
    cells = torch.from_numpy(_joined(slabs, 1 + block)[rivals]).to(actor.device)
    return holdout.search(predicted, cells, bounds, own)


def _joined(slabs: list[tuple[str, int]], bucket: int) -> Floats:
    parts = [read_matrix(uri, bucket, width) for uri, width in slabs]
    return np.concatenate(parts, axis=1, dtype=np.float64)
