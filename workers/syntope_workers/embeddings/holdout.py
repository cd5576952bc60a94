"""Actor calls that predict held-out cells, and look for the real cells nearest to them.

slabs of rows ─ predict ─▶ slabs of predictions and of blocks of cells ─ search ─▶ ranks
"""

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import Layout
from syntope_core.embeddings.interactions.plan import HeldOutErrors, Holdout
from syntope_core.io import buckets
from syntope_workers.embeddings.decompose import as_bucket, joined, observed_cells, read_slab
from syntope_workers.runtime.calls import ActorCache

PREDICTIONS_BUCKET = 0  # in a slab's file; each block of cells follows


def choose_cells(
    actor: ActorCache, layout: Layout, group: Int64s, n_cells: int, order: int, seed: int
) -> Int64s:
    from syntope_core.embeddings.interactions import holdout

    return holdout.choose_cells(observed_cells(actor, layout), group, n_cells, order, seed)


def predict(
    actor: ActorCache,
    inputs: list[str],
    slab: int,
    width: int,
    held_out: Holdout,
    blocks: list[range],
    uri: str,
) -> HeldOutErrors:
    """Fit one slab without the held-out cells. Each of the `blocks` of cells gets a bucket."""
    from syntope_core.embeddings.interactions import holdout

    w, predicted, errors = holdout.predict(read_slab(actor, inputs, slab, width), held_out)
    parts = [predicted, *(w[block.start : block.stop] for block in blocks)]
    buckets.write(uri, (as_bucket(part.cpu().numpy()) for part in parts))
    return errors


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

    predicted = torch.from_numpy(joined(slabs, PREDICTIONS_BUCKET)).to(actor.device)
    cells = torch.from_numpy(joined(slabs, 1 + block)[rivals]).to(actor.device)
    return holdout.search(predicted, cells, bounds, own)
