"""From a shard's vectors to its cells' statistics, on the device that has the vectors."""

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells.stored_statistics import ShardStatistics
from syntope_core.tensors import add_rows, upload


@torch.inference_mode()
def by_cell(vectors: Tensor, position_of_row: Int64s, with_pooled: bool) -> ShardStatistics:
    """Of `vectors` (rows, d). They are centred before they are squared, to keep their precision."""
    positions, cell_of_row, counts = np.unique(
        position_of_row, return_inverse=True, return_counts=True
    )
    cell, sizes = upload([cell_of_row, counts], vectors.device)
    exact = vectors.double()
    means = add_rows(exact.new_zeros(len(counts), exact.shape[1]), cell, exact) / sizes[:, None]
    distances = exact.sub_(means[cell]).square_().sum(1)
    scatter = add_rows(exact.new_zeros(len(counts)), cell, distances)
    pooled = None
    if with_pooled:
        centred = vectors - (sizes.double() @ means / len(vectors)).float()
        pooled = (centred.T @ centred).cpu().numpy()
    return ShardStatistics(
        positions, counts, means.float().cpu().numpy(), scatter.cpu().numpy(), pooled
    )
