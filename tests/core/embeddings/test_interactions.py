import math
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import syntope
from syntope_core.embeddings.cells.grid import Grid
from syntope_core.embeddings.interactions import components

shapes = st.lists(st.integers(1, 4), min_size=1, max_size=4).map(tuple)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def subsets(items):
    return [s for size in range(len(items) + 1) for s in combinations(items, size)]


def equation_3(w, subset):
    def pi(kept):
        return w.mean(tuple(i for i in range(w.ndim - 1) if i not in kept), keepdims=True)

    return sum((-1) ** (len(subset) - len(j)) * pi(j) for j in subsets(subset)) + np.zeros_like(w)


def literal(w):
    """Every component over the whole grid, by its name."""
    grid = Grid.numbered("f", w.shape[:-1])
    return {grid.name(subset): equation_3(w, subset) for subset in subsets(range(w.ndim - 1))}


@given(shapes, st.sampled_from([1, 7, 1 << 18]))
def test_components_are_those_of_equation_3_however_they_are_blocked(shape, block):
    w = noise(*shape, 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(components, "_NUMBERS_IN_CPU_CACHE", block)
        found = syntope.interactions(w)
        for name, expected in literal(w).items():
            assert found.component(name) + np.zeros_like(w) == approx(expected, abs=1e-12)
            assert found.energies[name] == approx((expected**2).sum(), abs=1e-12)


@given(shapes)
def test_components_sum_back_and_are_orthogonal(shape):
    w = noise(*shape, 3)
    found = syntope.interactions(w)
    parts = [found.component(name) + np.zeros_like(w) for name in found.energies]
    assert found.reconstruct(*found.energies) == approx(w)
    assert all(abs((a * b).sum()) < 1e-10 for a, b in combinations(parts, 2))


@given(st.lists(st.integers(1, 3), min_size=1, max_size=3))
def test_each_interaction_space_has_its_stated_dimension(shape):
    """The identity's coordinates are a basis of all embeddings into a line."""
    grid = Grid.numbered("f", shape)
    found = syntope.interactions(np.eye(grid.size).reshape(*shape, -1))
    for subset in grid.subsets():
        image = found.component(grid.name(subset)).reshape(-1, grid.size)
        rank = np.linalg.matrix_rank(image, tol=1e-9)
        assert rank == grid.degrees_of_freedom(subset) == math.prod(shape[i] - 1 for i in subset)


@given(st.lists(st.sets(st.integers(0, 3)), min_size=1, max_size=3))
def test_a_sum_of_functions_has_components_exactly_within_their_arguments(family):
    """Lemma 13."""
    w = np.zeros((2, 3, 2, 3, 4))
    for seed, axes in enumerate(family):
        w += noise(*(n if i in axes else 1 for i, n in enumerate(w.shape[:-1])), 4, seed=seed)
    for subset, energy in components.energies(torch.from_numpy(w)).items():
        assert (energy > 1e-20) == any(set(subset) <= axes for axes in family)


@given(shapes, st.integers(1, 3))
def test_max_order_lumps_the_higher_components_together(shape, order):
    w = noise(*shape, 2)
    every, low = syntope.interactions(w).shares, syntope.interactions(w, max_order=order).shares
    higher = [name for name in every if name.count(":") >= order]
    assert low.pop("(higher)", 0) == approx(sum(every.pop(name) for name in higher))
    assert low == approx(every)


@pytest.mark.parametrize("shape", [(40, 30, 64), (3, 4, 5, 6, 32), (2, 2, 8)])
def test_float32_shares_survive_a_mean_of_a_thousand_spreads(shape):
    effect = noise(shape[0], *[1] * (len(shape) - 2), shape[-1], seed=1)
    w = (1000 + 0.7 * (noise(*shape) + effect)).astype(np.float32)
    energies = {name: (part**2).sum() for name, part in literal(w.astype(np.float64)).items()}
    del energies["(mean)"]
    expected = {name: energy / sum(energies.values()) for name, energy in energies.items()}
    assert syntope.interactions(w).shares == approx(expected, abs=1e-5)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_share_keeps_its_device_and_has_the_right_gradient(device):
    w = torch.tensor(noise(3, 4, 2), device=device, requires_grad=True)

    def share(w):
        return syntope.interactions(w, ["a", "b"]).shares["a:b"]

    assert share(w).device == w.device
    assert share(w).item() == approx(syntope.interactions(noise(3, 4, 2)).shares["f1:f2"])
    assert torch.autograd.gradcheck(share, w)


@pytest.mark.parametrize("vectors", [[[1, 2], [3]], [1, 2], [[np.nan]], [["a"]]])
def test_what_is_no_grid_of_numbers_is_refused(vectors):
    with pytest.raises(syntope.InputError):
        print(syntope.interactions(vectors))
