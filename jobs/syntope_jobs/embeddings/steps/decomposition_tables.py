"""The tables `energies` and `cells` of a decomposition."""

import math

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Floats, ranges_of
from syntope_core.embeddings.cells.grid import HIGHER, Subset
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.shares import Shares
from syntope_jobs.embeddings.steps import missing_cells
from syntope_jobs.runs.job import Job

_CELLS_IN_A_PART = 1 << 17


def write_energies(
    shares: Shares,
    singular: dict[Subset, Floats],
    control: Shares | None,
    dimension: int,
    layer: int | None,
    job: Job,
) -> None:
    """Write one layer's rows of `energies`: each component's share, rank and uncertainty."""
    totals, plan = shares.totals, shares.plan
    grid, subsets = plan.layout.grid, plan.subsets
    energies = totals.energies.clip(0)
    # A component that is all rounding has no directions.
    scale = math.sqrt(energies[1:].sum() / grid.size)
    values = [singular.get(subset) for subset in subsets]
    values = [v if v is None or v.max() > 1e-6 * scale else 0 * v for v in values]
    if plan.design:
        values = missing_cells.trusted_spectra(values, energies, plan, plan.design)
    job.tables.new_part("energies").write(
        {
            "layer": [layer] * len(subsets),
            "component": list(map(grid.name, subsets)),
            "order": [None if subset == HIGHER else len(subset) for subset in subsets],
            "energy": [
                None if subset in plan.withheld else energy
                for subset, energy in zip(subsets, energies.tolist(), strict=True)
            ],
            "dimension": plan.degrees_of_freedom.astype(np.int64) * dimension,
            "rank": [v if v is None else spectra.rank(v) for v in values],
            "effective_rank": [v if v is None else spectra.effective_rank(v) for v in values],
            "withheld": [None, *map(shares.withheld.get, subsets[1:])],
            "estimate_of": [missing_cells.estimate_of(plan)] * len(subsets),
        }
        | ({"noise": totals.noise} if plan.layout.replicated else {})
        | ({"control_share": control.columns["share"]} if control else {})
        | shares.columns
    )


def write_cells(shares: Shares, layer: int | None, job: Job) -> None:
    """Write one layer's rows of `cells`: each cell's distance from the additive fit."""
    grid, counts = shares.plan.layout.grid, shares.plan.layout.counts()
    squares = shares.of_cells()
    for rows in ranges_of(grid.size, _CELLS_IN_A_PART):
        positions = np.arange(rows.start, rows.stop)
        job.tables.new_part("cells").write(
            {
                "layer": pa.repeat(pa.scalar(layer, pa.int32()), len(rows)),
                "position": positions,
                "cell": grid.cells(positions),
                "replicates": counts[positions],
            }
            | {name: _norms(column[positions]) for name, column in squares.items()}
        )


def _norms(squares: Floats) -> pa.Array:
    """Square roots as a column, with null where the observed cells do not determine one."""
    return pa.array(np.sqrt(squares.clip(0)), mask=np.isnan(squares))
