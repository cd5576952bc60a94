"""How much of a grid of vectors an actor can hold within the job's memory plan."""

from collections.abc import Sequence

from syntope_core.embeddings.cells.statistics import StatisticsSource
from syntope_workers.runtime.memory import MemoryPlan

# A slab's number is held about a dozen times over, in float64, while it is analysed.
_PER_SLAB_NUMBER = 100
_SMALLEST_SLAB, _LARGEST_SLAB = 1 << 20, 1 << 24  # numbers
_PER_LAYER_NUMBER = 40  # an actor holds a layer's u and v about five times over, in float64
_PER_MEAN_NUMBER = 24  # the observed cells' means are held twice in float64, and the fit in float32
_PER_OBSERVED_CELL = 4000  # its rows of the probes, and of the blocks of coordinates


def coordinates_per_slab(plan: MemoryPlan, rows: int) -> int:
    """How many coordinates of a grid with so many rows an actor can decompose at once."""
    plan.require((rows - _SMALLEST_SLAB) * _PER_SLAB_NUMBER, "one coordinate of this grid")
    numbers = min(max(plan.room_for_shards // _PER_SLAB_NUMBER, _SMALLEST_SLAB), _LARGEST_SLAB)
    return max(numbers // rows, 1)


def plan_layers(plan: MemoryPlan, numbers: int) -> MemoryPlan:
    """`independence` gives an actor all the numbers of one layer's inputs and outputs."""
    what = "a layer's vectors for these inputs and outputs"
    return plan.reserve(0, numbers * _PER_LAYER_NUMBER, what, "use a smaller grid")


def plan_cells(plan: MemoryPlan, sources: Sequence[StatisticsSource]) -> MemoryPlan:
    """A ragged or held-out fit gives an actor all the observed cells of one layer."""
    per_cell = _PER_MEAN_NUMBER * max(each.dimension for each in sources) + _PER_OBSERVED_CELL
    what = "a layer's vectors for the observed cells"
    return plan.reserve(0, len(sources[0].counts) * per_cell, what, "use fewer values")
