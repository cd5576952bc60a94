"""How much of a grid of vectors an actor can hold within the job's memory plan."""

from syntope_workers.runtime.memory import MemoryPlan

# A slab's number is held about a dozen times over, in float64, while it is analysed.
_PER_SLAB_NUMBER = 100
_SMALLEST_SLAB, _LARGEST_SLAB = 1 << 20, 1 << 24  # numbers
_PER_LAYER_NUMBER = 40  # an actor holds a layer's u and v about five times over, in float64


def coordinates_per_slab(plan: MemoryPlan, rows: int) -> int:
    """How many coordinates of a grid with so many rows an actor can decompose at once."""
    plan.require((rows - _SMALLEST_SLAB) * _PER_SLAB_NUMBER, "one coordinate of this grid")
    numbers = min(max(plan.room_for_shards // _PER_SLAB_NUMBER, _SMALLEST_SLAB), _LARGEST_SLAB)
    return max(numbers // rows, 1)


def plan_layers(plan: MemoryPlan, numbers: int) -> MemoryPlan:
    """`independence` gives an actor all the numbers of one layer's inputs and outputs."""
    what = "a layer's vectors for these inputs and outputs"
    return plan.reserve(0, numbers * _PER_LAYER_NUMBER, what, "use a smaller grid")
