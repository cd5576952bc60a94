"""Cells' statistics in files: each shard's own, and those of all the shards together.

Shards are merged by their means and scatters, as Chan, Golub and LeVeque (1983) do. Plain sums of
squares would lose a small scatter beside a large mean.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Floats, Int64s, squared
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Grid
from syntope_core.embeddings.cells.statistics import CellStatistics
from syntope_core.embeddings.cells.vectors import Matrix
from syntope_core.io import buckets, parquet


@dataclass(frozen=True)
class StoredStatistics:
    """Where each layer's statistics are. It is small enough to send to a worker."""

    grid: Grid
    positions: Int64s  # of the observed cells, rising
    counts: Int64s
    dimension: int
    # Consecutive cells' `vector` and `scatter`, in the cache or as parts of the table `vectors`.
    layers: dict[int | None, list[str]]
    covariances: dict[int | None, str]  # likewise. A control has none

    @property
    def codes(self) -> Int64s:
        return np.stack(np.unravel_index(self.positions, self.grid.shape), axis=1)

    def read(self, layer: int | None) -> CellStatistics:
        means, scatter = zip(*map(read_cells, self.layers[layer]), strict=True)
        covariance = self.covariance(layer) if layer in self.covariances else None
        return CellStatistics(
            self.grid,
            self.codes,
            self.counts,
            np.concatenate(means),
            np.concatenate(scatter),
            covariance,
        )

    def covariance(self, layer: int | None) -> Floats:
        """(d, d): that of all the tokens about their mean, divided by their number."""
        return read_covariance(self.covariances[layer])


@dataclass(frozen=True)
class ShardStatistics:
    """One layer of the cells that have tokens in a shard."""

    positions: Int64s
    counts: Int64s
    means: Matrix
    scatter: Floats
    pooled_scatter: Matrix | None  # (d, d): of all its tokens about their mean

    def sections(self, first_positions: Sequence[int]) -> Iterable[pa.RecordBatch]:
        """A batch for each range of cells that `merge_cells` takes, and one for `merge_pooled`."""
        cells = pa.record_batch(
            {
                "position": self.positions,
                "count": self.counts,
                "scatter": self.scatter,
                "vector": vectors.as_lists(self.means),
            }
        )
        edges = np.append(np.searchsorted(self.positions, first_positions), len(cells))
        yield from map(cells.slice, edges[:-1], np.diff(edges))
        if self.pooled_scatter is not None:
            total = self.counts.sum()
            yield pa.record_batch(
                {
                    "count": np.full(len(self.pooled_scatter), total),
                    "mean": np.einsum("c,cd->d", self.counts / total, self.means),
                    "vector": vectors.as_lists(self.pooled_scatter),
                }
            )


def merge_cells(
    shards: Iterable[pa.RecordBatch], positions: Int64s, dimension: int, uri: str
) -> None:
    """Write the statistics of some cells. Only one shard's are held at a time."""
    counts, scatter = np.zeros((2, len(positions)))
    means = np.zeros((len(positions), dimension))
    for shard in filter(len, shards):
        at = np.searchsorted(positions, shard["position"].to_numpy())
        before, added = counts[at], shard["count"].to_numpy()
        weights, shift = added / (before + added), _matrix(shard["vector"]) - means[at]
        between = before * weights * squared(shift)
        scatter[at] += shard["scatter"].to_numpy() + between
        means[at] += weights[:, None] * shift
        counts[at] += added
    buckets.write(uri, [pa.record_batch({"scatter": scatter, "vector": vectors.as_lists(means)})])


def merge_pooled(shards: Iterable[pa.RecordBatch], dimension: int, uri: str) -> None:
    """Write the covariance of all the tokens."""
    count, mean, scatter = 0, np.zeros(dimension), np.zeros((dimension, dimension))
    for shard in shards:
        added, shift = shard["count"][0].as_py(), shard["mean"].to_numpy() - mean
        weight = added / (count + added)
        scatter += _matrix(shard["vector"]) + np.outer(count * weight * shift, shift)
        mean += weight * shift
        count += added
    rows = pa.FixedSizeListArray.from_arrays(scatter.ravel() / count, dimension)
    buckets.write(uri, [pa.record_batch({"vector": rows})])


def read_cells(uri: str) -> tuple[Matrix, Floats]:
    """The means and the scatters in one file of a layer."""
    cells = _read(uri, ["scatter", "vector"])
    return _matrix(cells["vector"].combine_chunks()), cells["scatter"].to_numpy()


def read_covariance(uri: str) -> Floats:
    return _matrix(_read(uri, ["vector"])["vector"].combine_chunks()).astype(np.float64)


def _read(uri: str, columns: list[str]) -> pa.Table:
    return parquet.read(uri, columns) if uri.endswith(".parquet") else buckets.read_all(uri)


def _matrix(lists: pa.Array) -> Matrix:
    matrix: Matrix = lists.flatten().to_numpy().reshape(len(lists), -1)
    return matrix
