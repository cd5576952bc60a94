"""k-means over a layer's word vectors."""

import torch
from torch import Tensor

_STARTS, _MOST_STEPS = 5, 30


def standardised(vectors: Tensor) -> Tensor:
    """Standard coordinates, then unit length. Else a transformer's few huge ones decide alone."""
    spread = vectors.std(0, correction=0).clamp(min=1e-12)
    return torch.nn.functional.normalize((vectors - vectors.mean(0)) / spread)


def cluster(vectors: Tensor, classes: int, seed: int) -> Tensor:
    """Each vector's cluster, by Lloyd's algorithm from the best of a few k-means++ starts."""
    points = standardised(vectors)
    generator = torch.Generator().manual_seed(seed)
    tries = (_lloyd(points, _start(points, classes, generator)) for _ in range(_STARTS))
    return min(tries, key=lambda found: found[0])[1]


def _start(points: Tensor, classes: int, generator: torch.Generator) -> Tensor:
    chosen, weights = list[int](), torch.ones(len(points), dtype=torch.float64)
    for _ in range(classes):
        at = torch.rand(1, generator=generator) * weights.sum()
        chosen.append(min(int(torch.searchsorted(weights.cumsum(0), at)), len(points) - 1))
        to_new = (2 - 2 * points @ points[chosen[-1]]).clamp(min=0).double().cpu()
        weights = to_new if len(chosen) == 1 else torch.minimum(weights, to_new)
    return points[chosen]


def _lloyd(points: Tensor, centres: Tensor) -> tuple[float, Tensor]:
    """The sum of squared distances, and each point's cluster."""
    nearest = torch.empty(0)
    for _ in range(_MOST_STEPS):
        previous, half_norms = nearest, centres.square().sum(1) / 2
        nearest = torch.cat([(p @ centres.T - half_norms).argmax(1) for p in points.split(1 << 14)])
        sizes = torch.bincount(nearest, minlength=len(centres))[:, None]
        sums = torch.zeros_like(centres).index_add_(0, nearest, points)
        centres = torch.where(sizes > 0, sums / sizes, centres)
        if len(previous) and torch.equal(previous, nearest):
            break
    return float(points.square().sum() - (sizes * centres.square()).sum()), nearest
