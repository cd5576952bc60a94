"""k-means by Lloyd's algorithm, and two ways to choose its first centres."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from syntope_core.tensors import add_rows

_POINTS_AT_ONCE = 1 << 14  # bounds the matrix of similarities between points and centres


def lloyd(
    points: Tensor, centres: Tensor, most_steps: int, spherical_weights: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each point's cluster (points,), and the clusters' centres (clusters, dimensions).

    By default distances are Euclidean, and an empty cluster keeps its centre. Given
    `spherical_weights` (points,), this is spherical k-means: a point joins the centre with the
    largest cosine, and a centre is the direction of its points' weighted sum.
    """
    cluster_of_point = torch.empty(0)
    for step in range(most_steps):
        previous = cluster_of_point
        if spherical_weights is None:
            cluster_of_point = _nearest(points, centres, centres.square().sum(1) / 2)
            sizes = torch.bincount(cluster_of_point, minlength=len(centres))[:, None]
            sums = add_rows(torch.zeros_like(centres), cluster_of_point, points)
            centres = torch.where(sizes > 0, sums / sizes, centres)
        else:
            cluster_of_point = _nearest(points, centres, 0.0)
            weighted = spherical_weights[:, None] * points
            centres = normalize(add_rows(torch.zeros_like(centres), cluster_of_point, weighted))
        if step > 0 and torch.equal(previous, cluster_of_point):
            break
    return cluster_of_point, centres


def _nearest(points: Tensor, centres: Tensor, handicaps: Tensor | float) -> Tensor:
    """For each point, the centre with the largest dot product less that centre's handicap.

    With half of each centre's squared length as its handicap, this is the nearest centre.
    """
    batches = points.split(_POINTS_AT_ONCE)
    return torch.cat([(batch @ centres.T - handicaps).argmax(1) for batch in batches])


def inertia(points: Tensor, cluster_of_point: Tensor, centres: Tensor) -> float:
    """The sum of the points' squared distances from their centres, which must be their means."""
    sizes = torch.bincount(cluster_of_point, minlength=len(centres))[:, None]
    return float(points.square().sum() - (sizes * centres.square()).sum())


def spread_out_centres(points: Tensor, n_clusters: int, generator: torch.Generator) -> Tensor:
    """The start of k-means++, for points of unit length.

    Each centre is a point, drawn in proportion to its squared distance from the nearest so far.
    """
    chosen: list[int] = []
    weights = torch.ones(len(points), dtype=torch.float64)
    for _ in range(n_clusters):
        draw = torch.rand(1, generator=generator) * weights.sum()
        chosen.append(min(int(torch.searchsorted(weights.cumsum(0), draw)), len(points) - 1))
        distances = (2 - 2 * points @ points[chosen[-1]]).clamp(min=0).double().cpu()
        weights = distances if len(chosen) == 1 else torch.minimum(weights, distances)
    return points[chosen]


def frequent_centres(
    points: Tensor, counts: Tensor, n_clusters: int, generator: torch.Generator
) -> Tensor:
    """Distinct points, drawn in proportion to their counts.

    To take the largest values of log(uniform) / count is to sample without replacement.
    """
    priorities = torch.rand(len(points), generator=generator).log() / counts.cpu()
    return points[priorities.topk(n_clusters).indices.to(points.device)]
