"""How often decompose's intervals hold the true shares, on simulated grids with replicates.

python benchmarks/intervals.py
"""

import numpy as np
import torch

from syntope_core.embeddings.cells.grid import Grid, Items, Layout
from syntope_core.embeddings.interactions import components, items, slabs, totals
from syntope_core.embeddings.interactions.plan import DecompositionPlan

GRID, DIMENSION, N_GRIDS = Grid.numbered("f", (4, 3)), 16, 400
DESIGNS = ("1 to 3 rows", "3 rows", "2 items", "3 items", "12 items", "12 items with gaps")


def layout_of(design: str, rng: np.random.Generator) -> Layout:
    cells = np.arange(GRID.size)
    if design.endswith("rows"):
        counts = 3 if design == "3 rows" else rng.permutation(cells % 3 + 1)
        return Layout(GRID, None, np.repeat(cells, counts))
    n_items = int(design.split()[0])
    item, cell = np.divmod(np.arange(n_items * GRID.size), GRID.size)
    layout = Layout(GRID, None, cell, Items(list(map(str, range(n_items))), item))
    if design.endswith("gaps"):  # two items are complete, and the others have 60% of the cells
        return layout.select(np.flatnonzero((item < 2) | (rng.random(len(item)) < 0.6)))
    return layout


def trial(design: str, interaction: float, seed: int) -> tuple[float, float, bool]:
    """The part of the intervals that hold, the interaction's error, and whether its p ≤ 0.05."""
    rng = np.random.default_rng(seed)
    rows, columns = GRID.shape
    truth = rng.normal(size=(rows, 1, DIMENSION)) + rng.normal(size=(columns, DIMENSION))
    truth += interaction * rng.normal(size=truth.shape)
    layout = layout_of(design, rng)
    cells = layout.positions()
    vectors = truth.reshape(GRID.size, -1)[cells] + rng.normal(size=(len(cells), DIMENSION))
    if layout.items:  # each has an offset, and its own effect of the first factor
        size = len(layout.items.names), rows, DIMENSION
        own = 3 * rng.normal(size=size)[:, :1] + 0.5 * rng.normal(size=size)
        vectors += own[layout.items.of_row, cells // columns]

    freedom = items.sampling_freedom(layout)
    plan = DecompositionPlan(layout, 2, (), 200, 39, seed, sampling_freedom=freedom)
    found = totals.shares(slabs.analyse(torch.from_numpy(vectors), plan)[0], plan).columns
    energies = components.energies(torch.from_numpy(truth))
    parts = np.array([energies[subset] for subset in plan.subsets[1:]])
    true = (parts / parts.sum()).round(12)
    low, share, high, p_value = (
        np.array(found[name][1:], float) for name in ("share_low", "share", "share_high", "p_value")
    )
    return ((low <= true) & (true <= high)).mean(), share[-1] - true[-1], p_value[-1] <= 0.05


def main() -> None:
    print(f"{'':20} coverage  bias if additive  false p ≤ 0.05")
    for design in DESIGNS:
        additive, other = (
            np.nanmean([trial(design, size, seed) for seed in range(N_GRIDS)], axis=0)
            for size in (0, 0.6)
        )
        print(f"{design:20} {other[0]:8.3f}  {additive[1]:16.3f}  {additive[2]:14.3f}")


if __name__ == "__main__":
    main()
