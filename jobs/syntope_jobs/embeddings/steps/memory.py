"""What each step on embeddings needs of the job's memory plan."""

from collections.abc import Sequence

from syntope_core.embeddings.applying.moments import has_means
from syntope_core.embeddings.cells.statistics import StatisticsSource
from syntope_core.limits import MOST_WORDS_OF_PHRASES
from syntope_workers.runtime.memory import MemoryPlan

# A slab's number is held about a dozen times over, in float64, while it is analysed.
_PER_SLAB_NUMBER = 100
_SMALLEST_SLAB, _LARGEST_SLAB = 1 << 20, 1 << 24  # numbers
_PER_LAYER_NUMBER = 40  # an actor holds a layer's u and v about five times over, in float64
_PER_MEAN_NUMBER = 24  # the observed cells' means are held twice in float64, and the fit in float32
_PER_OBSERVED_CELL = 4000  # its rows of the probes, and of the blocks of coordinates
_PER_COVARIANCE_NUMBER = 48  # with its eigenvectors, and LAPACK's room to find them
_PER_VALUE_NUMBER = 24  # each value's sum, its mean, and its row of the table
_PER_STORED_NUMBER = 8  # in float32, as it is read and once its files are joined
_PER_SUMMED_NUMBER = 24  # of the layer that is being summed, in float64
_PER_INVERSE_NUMBER = 40  # the words' normal equations, their inverse, and LAPACK's copies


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
    what = "a layer's vectors for the observed cells"
    return plan.reserve(0, max(map(_of_cells, sources)), what, "use fewer values")


def plan_tokens(plan: MemoryPlan, n_matches: int, n_layers: int, dimension: int) -> MemoryPlan:
    """An actor holds a shard's vectors, its cells' means and their covariance, at every layer."""
    in_float32 = 4 * n_layers * (2 * n_matches + dimension)
    needed = dimension * (in_float32 + n_matches * _PER_SUMMED_NUMBER)
    return plan.reserve(0, needed, "the vectors of a shard's tokens", "read fewer --layers")


def plan_phrases(plan: MemoryPlan, source: StatisticsSource) -> MemoryPlan:
    n_words = min(*source.grid.shape, MOST_WORDS_OF_PHRASES)
    needed = _of_cells(source) + n_words**2 * _PER_INVERSE_NUMBER
    return plan.reserve(0, needed, "a layer's phrases", "raise --min-count")


def plan_moments(
    plan: MemoryPlan, shape: Sequence[int], dimension: int, n_rows: int, n_cells_held: int = 0
) -> MemoryPlan:
    """An actor holds one layer's covariance, or its rows if they are fewer, and values' means."""
    n_values = sum(size for size in shape if has_means(size, dimension))
    needed = dimension * (
        min(n_rows, dimension) * _PER_COVARIANCE_NUMBER
        + n_values * _PER_VALUE_NUMBER
        + n_cells_held * _PER_STORED_NUMBER
    )
    what = "the means and axes for a classifier or an eraser"
    return plan.reserve(0, needed, what, "give --no-components")


def _of_cells(source: StatisticsSource) -> int:
    return len(source.counts) * (_PER_MEAN_NUMBER * source.dimension + _PER_OBSERVED_CELL)
