"""Actor calls that decompose a whole grid of any size.

rows ─ split ─▶ slabs of coordinates ─ analyse ─▶ slabs of components ─ join ─▶ tables
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Layout, Subset
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.plan import (
    DecompositionPlan,
    PageSection,
    SumsOfSquares,
)
from syntope_core.io import buckets
from syntope_core.store.parts import Part
from syntope_workers.embeddings import vector_tables
from syntope_workers.runtime.calls import ActorCache

if TYPE_CHECKING:
    from torch import Tensor


def _as_bucket(matrix: vectors.Matrix) -> pa.RecordBatch:
    return pa.record_batch({"values": np.ascontiguousarray(matrix).ravel()})


def _read_matrix(uri: str, bucket: int, width: int) -> vectors.Matrix:
    """One bucket of a file as a matrix. It is copied, so only one file is mapped at a time."""
    return buckets.read(uri, bucket)["values"].to_numpy().reshape(-1, width).copy()


def _read_slab(actor: ActorCache, inputs: list[str], slab: int, width: int) -> "Tensor":
    """(rows, width): one slab of all the rows, in float64 on the device of the actor."""
    import torch

    rows = np.concatenate([_read_matrix(uri, slab, width) for uri in inputs], dtype=np.float64)
    return torch.from_numpy(rows).to(actor.device)


def _joined(slabs: list[tuple[str, int]], bucket: int) -> vectors.Matrix:
    """The rows of one bucket with all their coordinates, from each slab's file and width."""
    return np.concatenate([_read_matrix(uri, bucket, width) for uri, width in slabs], axis=1)


def split(
    actor: ActorCache,
    blocks: Sequence[vectors.VectorBlock],
    layout: Layout,
    origin: str,
    basis: Floats | None,
    slabs: list[range],
    uri: str,
) -> None:
    """Write some rows with a bucket for each slab, after projecting them onto any `basis`."""
    matrix = vectors.read(blocks, layout, origin)
    if basis is not None:
        matrix = matrix @ basis.T
    buckets.write(uri, (_as_bucket(matrix[:, slab.start : slab.stop]) for slab in slabs))


def variances(
    actor: ActorCache, inputs: list[str], slab: int, width: int, layout: Layout
) -> Floats:
    """(n1, …, nk): one slab's part in the squared error of each cell's mean."""
    from syntope_core.embeddings.interactions.replicates import Replicates

    return Replicates(_read_slab(actor, inputs, slab, width), layout).variances().cpu().numpy()


def analyse(
    actor: ActorCache,
    inputs: list[str],
    slab: int,
    width: int,
    plan: DecompositionPlan,
    pages: list[list[PageSection]],
    uri: str,
) -> SumsOfSquares:
    """Decompose one slab. Its vectors are written with a bucket for each page."""
    import torch

    from syntope_core.embeddings.interactions import slabs

    totals, vector_sets = slabs.analyse(_read_slab(actor, inputs, slab, width), plan)
    parts = (
        torch.cat([vector_sets[s][rows.start : rows.stop] for s, rows, _ in page]) for page in pages
    )
    if pages:
        buckets.write(uri, (_as_bucket(part.float().cpu().numpy()) for part in parts))
    return totals


def join(
    actor: ActorCache,
    inputs: list[tuple[str, int]],
    number: int,
    page: list[PageSection],
    plan: DecompositionPlan,
    layer: int | None,
    basis: Floats | None,
    part: Part | None,
) -> dict[Subset, Floats]:
    """Join one page's columns from all slabs, and write it to `part` if there is one.

    Returns the singular values of each component that is whole on this page, and the Gram matrix of
    each that is not.
    """
    ends = np.cumsum([len(section.rows) for section in page])
    pieces = np.split(_joined(inputs, number), ends[:-1])
    grid = plan.layout.grid
    tables = []
    found: dict[Subset, Floats] = {}
    for (vector_set, rows, whole), piece in zip(page, pieces, strict=True):
        positions = np.arange(rows.start, rows.stop)
        labels = {}
        if isinstance(vector_set, tuple):
            found[vector_set] = spectra.summary_of_rows(piece.astype(np.float64), whole)
            labels = {"component": pa.repeat(grid.name(vector_set), len(rows))}
        if part:
            cell_grid = grid.subgrid(vector_set) if isinstance(vector_set, tuple) else grid
            original = piece if basis is None else piece @ basis
            tables.append(
                pa.table(vector_tables.columns(cell_grid, layer, positions, original) | labels)
            )
    if part:
        part.write(pa.concat_tables(tables))
    return found
