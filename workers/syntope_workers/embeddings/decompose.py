"""Actor calls that decompose a grid of any size.

rows ─ split ─▶ slabs of coordinates ─ analyse ─▶ slabs of components ─ join ─▶ tables
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Floats, Int64s, offsets_of
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Layout, Subset
from syntope_core.embeddings.interactions.plan import PREDICTIONS, Design, Plan, Section, Totals
from syntope_core.io import buckets
from syntope_core.store.parts import Part
from syntope_workers.embeddings import vector_tables
from syntope_workers.runtime.calls import ActorCache

if TYPE_CHECKING:
    from torch import Tensor


def _bucket(matrix: vectors.Matrix) -> pa.RecordBatch:
    return pa.record_batch({"values": np.ascontiguousarray(matrix).ravel()})


def _matrix(uri: str, bucket: int, width: int) -> vectors.Matrix:
    """A copy, so that no more than one file is mapped at a time."""
    return buckets.read(uri, bucket)["values"].to_numpy().reshape(-1, width).copy()


def _observed(actor: ActorCache, layout: Layout) -> "Tensor":
    import torch

    return torch.tensor(layout.counts().reshape(layout.grid.shape) > 0, device=actor.device)


def default_order(actor: ActorCache, layout: Layout) -> int:
    """The order to fit a grid with missing cells to, unless the user gives one."""
    from syntope_core.embeddings.interactions import design

    return design.default_order(layout.grid, _observed(actor, layout))


def undetermined(actor: ActorCache, layout: Layout, max_order: int) -> Int64s:
    """The positions of the missing cells that a fit cannot predict."""
    from syntope_core.embeddings.interactions import completion

    return np.flatnonzero(
        completion.undetermined(_observed(actor, layout), max_order).cpu().numpy()
    )


def assess(
    actor: ActorCache, layout: Layout, max_order: int, reconstruct: Sequence[Subset]
) -> Design:
    """What a fit to the observed cells determines, and the corrections that it needs."""
    from syntope_core.embeddings.interactions import design

    return design.assess(layout.grid, _observed(actor, layout), max_order, reconstruct)


def split(
    actor: ActorCache,
    blocks: Sequence[vectors.Block],
    layout: Layout,
    origin: str,
    basis: Floats | None,
    slabs: list[range],
    uri: str,
) -> None:
    matrix = vectors.read(blocks, layout, origin)
    if basis is not None:
        matrix = matrix @ basis.T
    buckets.write(uri, (_bucket(matrix[:, slab.start : slab.stop]) for slab in slabs))


def analyse(
    actor: ActorCache,
    inputs: list[str],
    slab: int,
    width: int,
    plan: Plan,
    pages: list[list[Section]],
    uri: str,
) -> Totals:
    import torch

    from syntope_core.embeddings.interactions import slabs

    rows = np.concatenate([_matrix(source, slab, width) for source in inputs], dtype=np.float64)
    totals, sheets = slabs.analyse(torch.from_numpy(rows).to(actor.device), plan)
    parts = (
        torch.cat([sheets[s][rows.start : rows.stop] for s, rows, _ in page]) for page in pages
    )
    buckets.write(uri, (_bucket(part.float().cpu().numpy()) for part in parts))
    return totals


def join(
    actor: ActorCache,
    inputs: list[tuple[str, int]],
    number: int,
    page: list[Section],
    plan: Plan,
    layer: int | None,
    basis: Floats | None,
    part: Part | None,
) -> dict[Subset, Floats]:
    """Write a page. Gives each whole component's singular values, and a part's Gram matrix."""
    matrix = np.concatenate([_matrix(uri, number, width) for uri, width in inputs], axis=1)
    pieces = np.split(matrix, offsets_of(np.array([len(section.rows) for section in page]))[1:-1])
    grid, tables = plan.layout.grid, []
    spectra: dict[Subset, Floats] = {}
    for (sheet, rows, whole), piece in zip(page, pieces, strict=True):
        positions, labels = np.arange(rows.start, rows.stop), {}
        if isinstance(sheet, tuple):
            exact = piece.astype(np.float64)
            spectra[sheet] = np.linalg.svdvals(exact) if whole else exact.T @ exact
            labels = {"component": pa.repeat(grid.name(sheet), len(rows))}
        elif sheet == PREDICTIONS:
            positions = plan.predicted_cells()[positions]
        if part:
            of = grid.of(sheet) if isinstance(sheet, tuple) else grid
            original = piece if basis is None else piece @ basis
            tables.append(pa.table(vector_tables.columns(of, layer, positions, original) | labels))
    if part:
        part.write(pa.concat_tables(tables))
    return spectra
