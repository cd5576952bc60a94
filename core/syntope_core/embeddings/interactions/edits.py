"""What an intervention adds to a model's states: a component, removed or with values swapped."""

from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Float32s, Floats, Int64s
from syntope_core.embeddings.cells.grid import Layout, Subset
from syntope_core.embeddings.interactions import items


@dataclass(frozen=True)
class EditPlan:
    """An edit, and the rows that its component is fitted to."""

    layout: Layout
    component: Subset
    swapped: tuple[int, int] | None  # two values of the component's only factor; None removes it
    fitting_rows: list[Int64s]  # for each fold
    fold_of_row: Int64s  # the fold whose fit edits each row, or -1 if the row is not tested
    n_random: int  # how many edits in random directions go beside it

    def places(self, rows: Int64s) -> Int64s:
        """Where some rows' edits are, among those that `edit_vectors` gives."""
        grid = self.layout.grid
        values = np.unravel_index(self.layout.positions()[rows], grid.shape)
        shape = len(self.fitting_rows), *grid.subgrid(self.component).shape
        chosen = [self.fold_of_row[rows], *(values[axis] for axis in self.component)]
        return np.asarray(np.ravel_multi_index(chosen, shape))


def edit_vectors(states: Floats, plan: EditPlan, rng: np.random.Generator) -> Float32s:
    """(1 + random edits, folds × cells of the component, d), from the states (rows, d).

    A random edit is the true one, turned by a random rotation. So each of its vectors has the same
    norm, and the vectors of two values are still opposite if they were.
    """
    edits = []
    for rows in plan.fitting_rows:
        component = _component(states[rows], plan.layout.select(rows), plan.component)
        edit = -component
        if plan.swapped:
            a, b = plan.swapped
            edit = np.zeros_like(component)
            edit[[a, b]] = component[[b, a]] - component[[a, b]]
        edits.append(edit)
    true = np.concatenate(edits)
    coordinates = true @ _principal_axes(true).T
    turned = [coordinates @ _random_frame(true.shape[1], coordinates.shape[1], rng).T
              for _ in range(plan.n_random)]  # fmt: skip
    return np.stack([true, *turned]).astype(np.float32)


def _component(states: Floats, layout: Layout, subset: Subset) -> Floats:
    """(cells of the component, d): w_I of Proposition 1, for the cells' mean states.

    Unlike `components`, this makes only the one that is asked for, and needs no torch.
    """
    w = items.cell_means(states, layout).reshape(*layout.grid.shape, -1)
    w = w.mean(tuple(axis for axis in range(w.ndim - 1) if axis not in subset))
    for axis in range(len(subset)):
        w = w - w.mean(axis, keepdims=True)
    component: Floats = w.reshape(-1, states.shape[1])
    return component


def _principal_axes(vectors: Floats) -> Floats:
    """(·, d): an orthonormal basis of the vectors' span, which is the same in any order of them."""
    axes = np.linalg.svd(vectors, full_matrices=False).Vh
    largest = np.take_along_axis(axes, np.abs(axes).argmax(1, keepdims=True), 1)
    signed: Floats = axes * np.sign(largest)
    return signed


def _random_frame(dimension: int, n_vectors: int, rng: np.random.Generator) -> Floats:
    """(dimension, vectors): orthonormal vectors, uniformly at random."""
    q, r = np.linalg.qr(rng.standard_normal((dimension, n_vectors)))
    frame: Floats = q * np.sign(r.diagonal())
    return frame
