"""The tables `energies`, `cells` and `additivity` of a decomposition, and its metrics."""

import math
from itertools import compress

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Floats, Int64s, ranges_of
from syntope_core.embeddings.cells.grid import HIGHER, Grid
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.shares import LayerResults, Shares
from syntope_jobs.runs.job import Job, Metrics

_CELLS_IN_A_PART = 1 << 17
_OF_A_CONTROL = ("share", "share_low", "share_high")


def write_shares(
    found: LayerResults,
    control: LayerResults | None,
    held_out: Metrics,
    estimate_of: str | None,
    grid: Grid,
    layer: int | None,
    job: Job,
) -> Metrics:
    """Write one layer's rows of `energies` and `additivity`, and return its metrics."""
    shares = found.shares
    of_control = control.shares.columns if control else {}
    job.tables.new_part("energies").write(
        {"layer": [layer] * len(shares.subsets), "estimate_of": [estimate_of] * len(shares.subsets)}
        | _energies(found, grid)
        | shares.columns
        | {f"control_{name}": of_control[name] for name in _OF_A_CONTROL if name in of_control}
    )
    beside = control.shares.additivity() if control else {}
    row: Metrics = shares.additivity() | {f"control_{name}": v for name, v in beside.items()}
    row |= held_out | ({"estimate_of": estimate_of} if estimate_of else {})
    job.tables.new_part("additivity").write(pa.Table.from_pylist([{"layer": layer} | row]))
    return _metrics(shares, grid) | {"dimension": found.dimension} | row


def _energies(found: LayerResults, grid: Grid) -> dict[str, object]:
    """The columns that describe each component, apart from its share."""
    shares = found.shares
    subsets = shares.subsets
    energies = shares.energies.clip(0)
    # A component that is all rounding has no directions.
    scale = math.sqrt(energies[1:].sum() / shares.degrees_of_freedom.sum())
    values = [None if s in shares.undetermined else found.singular_values.get(s) for s in subsets]
    values = [v if v is None or v.max() > 1e-6 * scale else 0 * v for v in values]

    def determined(column: Floats) -> list[float | None]:
        pairs = zip(subsets, column.tolist(), strict=False)
        return [None if subset in shares.undetermined else value for subset, value in pairs]

    return {
        "component": list(map(grid.name, subsets)),
        "order": [None if subset == HIGHER else len(subset) for subset in subsets],
        "energy": determined(energies),
        "dimension": shares.degrees_of_freedom[: len(subsets)].astype(np.int64) * found.dimension,
        "rank": [v if v is None else spectra.rank(v) for v in values],
        "effective_rank": [v if v is None else spectra.effective_rank(v) for v in values],
        "withheld": [None, *map(shares.withheld.get, subsets[1:])],
    } | ({} if shares.noise is None else {"noise": determined(shares.noise)})


def _metrics(shares: Shares, grid: Grid) -> Metrics:
    counted = compress(zip(shares.subsets, shares.columns["share"], strict=True), shares.is_counted)
    metrics: Metrics = {"shares": {grid.name(subset): share for subset, share in counted}}
    if reasons := dict.fromkeys(shares.withheld.values()):
        metrics["withheld"] = "; ".join(reasons)
    if shares.noise is not None:
        metrics["noise_share"] = shares.noise_share()
    return metrics


def write_cells(
    grid: Grid,
    positions: Int64s,
    counts: Int64s,
    squares: dict[str, Floats],
    layer: int | None,
    job: Job,
) -> None:
    """Write one layer's rows of `cells`: some cells' distances, from their `squares`."""
    for rows in ranges_of(len(positions), _CELLS_IN_A_PART):
        some = slice(rows.start, rows.stop)
        job.tables.new_part("cells").write(
            {
                "layer": pa.repeat(pa.scalar(layer, pa.int32()), len(rows)),
                "position": positions[some],
                "cell": grid.cells(positions[some]),
                "replicates": counts[some],
            }
            | {name: _norms(column[some]) for name, column in squares.items()}
        )


def _norms(squares: Floats) -> pa.Array:
    """Square roots as a column, with null where the observed cells do not determine one."""
    return pa.array(np.sqrt(squares.clip(0)), mask=np.isnan(squares))
