"""What the options of `decompose` mean for a grid's factors, whether it is whole or ragged."""

from collections.abc import Sequence

from syntope_core.embeddings.cells.grid import ITEM, Grid, Subset
from syntope_core.embeddings.interactions import terms
from syntope_core.errors import InputError
from syntope_jobs.specs.decompose import Decompose

PERMUTATIONS = 199  # with the grid itself, p-values come in steps of 1/200


def check(spec: Decompose, factors: Sequence[str]) -> None:
    """Refuse options that do not suit these factors, before anything is read."""
    grid = Grid(tuple(factors), ((),) * len(factors))
    item = item_axis(spec, grid)
    if len({*nuisance_of(spec, grid), item} - {None}) == len(factors):
        raise InputError("--nuisance names every factor, which leaves nothing to measure")
    reconstructed(spec, grid)
    if spec.terms:
        terms.parse(spec.terms, factors, spec.item)


def item_axis(spec: Decompose, grid: Grid) -> int | None:
    return next((axis for axis, name in enumerate(grid.factors) if name in (ITEM, spec.item)), None)


def nuisance_of(spec: Decompose, grid: Grid) -> Subset:
    return tuple(sorted({*map(grid.axis, spec.nuisance)} - {item_axis(spec, grid)}))


def reconstructed(spec: Decompose, grid: Grid) -> tuple[Subset, ...]:
    return tuple(dict.fromkeys(grid.subset(name) for name in spec.reconstruct if name != "(mean)"))
