"""The tables `energies` and `cells` of a decomposition, and its additive share."""

import math

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Floats, ranges_of
from syntope_core.embeddings.cells.grid import HIGHER, Subset
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.plan import (
    CONFIDENCE,
    DecompositionPlan,
    SumsOfSquares,
    interval,
    without_noise,
)
from syntope_jobs.embeddings.steps import missing_cells
from syntope_jobs.runs.job import Job

_CELLS_IN_A_PART = 1 << 17


def write_energies(
    totals: SumsOfSquares,
    singular: dict[Subset, Floats],
    control: SumsOfSquares | None,
    dimension: int,
    layer: int | None,
    plan: DecompositionPlan,
    job: Job,
) -> None:
    """Write one layer's rows of `energies`: each component's share, rank and uncertainty."""
    grid, subsets = plan.layout.grid, plan.subsets
    degrees_of_freedom = np.array(
        [grid.degrees_of_freedom(subset, plan.max_order) for subset in subsets]
    )
    energies, share = totals.energies.clip(0), plan.shares(totals.energies)
    by_chance = plan.shares(degrees_of_freedom.astype(np.float64))
    share_columns = {"share": share, "chance_share": by_chance}
    if control:
        share_columns["control_share"] = plan.shares(control.energies)
    if plan.resamples:
        low, high = interval(share, plan.shares(_plausible(totals, plan)))
        share_columns |= {"share_low": low, "share_high": high.clip(max=1)}
    if plan.permutations:
        chance = plan.shares(totals.permuted)
        share_columns["chance_high"] = np.quantile(chance, CONFIDENCE, axis=0)
        share_columns["p_value"] = (1 + (chance >= share - 1e-12).sum(axis=0)) / (1 + len(chance))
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
            "dimension": degrees_of_freedom * dimension,
            "rank": [v if v is None else spectra.rank(v) for v in values],
            "effective_rank": [v if v is None else spectra.effective_rank(v) for v in values],
            "withheld": [None, *map(plan.withheld.get, subsets[1:])],
        }
        | ({"noise": totals.noise} if plan.layout.replicated else {})
        | {name: share_column(column, plan) for name, column in share_columns.items()}
    )


def write_cells(
    totals: SumsOfSquares, layer: int | None, plan: DecompositionPlan, job: Job
) -> None:
    """Write one layer's rows of `cells`: each cell's distance from the additive fit."""
    grid, counts = plan.layout.grid, plan.layout.counts()
    for rows in ranges_of(grid.size, _CELLS_IN_A_PART):
        positions = np.arange(rows.start, rows.stop)
        job.tables.new_part("cells").write(
            {
                "layer": pa.repeat(pa.scalar(layer, pa.int32()), len(rows)),
                "position": positions,
                "cell": grid.cells(positions),
                "replicates": counts[positions],
                "interaction_norm": _norms(totals.interaction[positions]),
            }
            | (
                {"reconstruction_error": _norms(totals.error[positions])}
                if plan.reconstruct
                else {}
            )
        )


def share_column(column: Floats, plan: DecompositionPlan) -> list[float | None]:
    """A value for each component, unless it is not part of the total or its share is withheld."""
    values = zip(plan.subsets, plan.is_counted, column.tolist(), strict=True)
    return [value if counts and s not in plan.withheld else None for s, counts, value in values]


def additivity(totals: SumsOfSquares, plan: DecompositionPlan) -> dict[str, float | None]:
    """The additive share, with its interval if there are replicates."""
    if any(len(subset) == 1 for subset in plan.withheld):
        return {"additive_share": None}
    share = plan.additive_share(totals.energies)
    found: dict[str, float | None] = {"additive_share": min(float(share), 1.0)}
    if plan.resamples:
        low, high = interval(share, plan.additive_share(_plausible(totals, plan)))
        found |= {"additive_share_low": float(low), "additive_share_high": min(float(high), 1.0)}
    return found


def _plausible(totals: SumsOfSquares, plan: DecompositionPlan) -> Floats:
    return without_noise(totals.energies, totals.resampled, plan.layout.replicates)


def _norms(squares: Floats) -> pa.Array:
    """Square roots as a column, with null where the observed cells do not determine one."""
    return pa.array(np.sqrt(squares.clip(0)), mask=np.isnan(squares))
