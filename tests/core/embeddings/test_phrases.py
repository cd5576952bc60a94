"""Ranking pairs of words, on planted pairs with Zipf's counts."""

import numpy as np
import pytest
from pytest import approx

from syntope_core.embeddings.cells.grid import Grid
from syntope_core.embeddings.cells.statistics import CellStatistics
from syntope_core.embeddings.interactions.phrases import ranking
from syntope_core.embeddings.interactions.phrases.additive_fit import AdditiveFit

D = 24


def cells_of(codes, counts, means, scatter):
    grid = Grid.numbered("word", np.max(codes, axis=0) + 1)
    return CellStatistics(grid, *map(np.asarray, (codes, counts, means, scatter)))


def planted(seed, odd_sentences=0.0):
    """Pairs whose tokens are noisier than any idiom is odd, and each one's true interaction.

    The commonest pair is an idiom, and so are five more that occur at least 15 times.
    """
    rng = np.random.default_rng(seed)
    words = [rng.choice(n, 3000, p=(p := 1 / np.arange(1, n + 1)) / p.sum()) for n in (60, 120)]
    codes, pair, counts = np.unique(
        np.stack(words, 1), axis=0, return_inverse=True, return_counts=True
    )
    idioms = [0, *rng.choice(np.flatnonzero(counts >= 15)[1:], 5, replace=False)]
    interactions = 0.15 * rng.normal(size=(len(codes), D))
    interactions[idioms] = 0.8 * rng.normal(size=(len(idioms), D))
    a, b = rng.normal(size=(2, 120, D))
    noise = rng.normal(size=(len(pair), D)) * np.where(
        rng.random((len(pair), 1)) < odd_sentences, 5, 1
    )
    tokens = (a[codes[:, 0]] + b[codes[:, 1]] + interactions)[pair] + noise
    means = np.stack([np.bincount(pair, column) for column in tokens.T], 1) / counts[:, None]
    scatter = np.bincount(pair, np.square(tokens - means[pair]).sum(1))
    return cells_of(codes, counts, means, scatter), np.square(interactions).sum(1), idioms


def highest(values, n):
    return set(np.argsort(-np.nan_to_num(values, nan=-1))[:n])


@pytest.mark.parametrize("odd_sentences", [0, 0.02])
@pytest.mark.parametrize("seed", range(3))
def test_idioms_come_first_and_pairs_seen_once_do_not(seed, odd_sentences):
    cells, _, idioms = planted(seed, odd_sentences)
    estimate = ranking.idiomaticity(cells).estimate
    assert len(highest(estimate, len(idioms)) & set(idioms)) >= len(idioms) - 1
    assert idioms[0] in highest(estimate, len(idioms))
    assert cells.counts[list(highest(estimate, 10))].min() > 1

    by_counts = AdditiveFit(cells.codes, cells.counts.astype(float))
    assert not highest(by_counts.squared_residuals(cells.means), len(idioms)) & set(idioms)


def test_the_intervals_hold_the_truth_and_the_most_compositional_pairs_are_well_attested():
    cells, truth, idioms = planted(3)
    found = ranking.idiomaticity(cells)
    is_judged = ~np.isnan(found.estimate)
    truth = truth / cells.means[is_judged].var(axis=0).sum()
    assert ((found.low <= truth) & (truth <= found.high))[is_judged].mean() > 0.9
    assert found.estimate[idioms] == approx(truth[idioms], rel=0.35)
    assert cells.counts[np.argsort(found.estimate)[:5]].min() > 3


def test_a_miss_is_that_of_a_literal_fit_without_the_pair():
    rng = np.random.default_rng(0)
    codes = np.array([(i, j) for i in range(7) for j in range(9) if (i < 3) == (j < 4) and i != j])
    weights, vectors = rng.lognormal(size=len(codes)), rng.normal(size=(len(codes), 3))
    design = np.c_[np.eye(7)[codes[:, 0]], np.eye(9)[codes[:, 1]]]
    expected = []
    for left_out in range(len(codes)):
        roots = np.sqrt(weights * (np.arange(len(codes)) != left_out))[:, None]
        words = np.linalg.lstsq(roots * design, roots * vectors)[0]
        expected.append(np.square(vectors[left_out] - design[left_out] @ words).sum())
    fit = AdditiveFit(codes, weights)
    assert fit.squared_residuals(vectors) / (1 - fit.leverages()) ** 2 == approx(expected)


SQUARE = [(0, 0), (0, 1), (1, 0), (1, 1)]


def withheld(codes, count=2, spread=1):
    means = spread * np.random.default_rng(0).normal(size=(len(codes), 3))
    counts = np.full(len(codes), count)
    found = ranking.idiomaticity(cells_of(codes, counts, means, counts - 1.0))
    assert np.isnan(found.estimate).tolist() == [reason is not None for reason in found.withheld]
    return found.withheld


def test_a_pair_that_the_others_do_not_predict_is_not_judged():
    other_square = [(i + 2, j + 2) for i, j in SQUARE]
    bridge, chain = (1, 2), [(0, 4), (4, 4)]
    *squares, on_bridge, on_chain, at_end = withheld([*SQUARE, *other_square, bridge, *chain])
    assert squares == [None] * 8
    assert on_bridge == on_chain == "no chain of other pairs links its two words"
    assert [at_end] == withheld([(0, 0)]) == ["one of its words has no other partner"]


def test_nothing_is_judged_without_repeats_or_differences():
    assert all("occurs twice" in reason for reason in withheld(SQUARE, count=1))
    assert all("same vector" in reason for reason in withheld(SQUARE, spread=0))


def test_past_the_limit_the_words_with_the_most_partners_are_fitted(monkeypatch):
    monkeypatch.setattr(ranking, "MOST_WORDS_OF_PHRASES", 2)
    reasons = withheld([(i, j) for i in range(3) for j in range(4) if i or j < 2])
    assert [reason is None for reason in reasons] == [False] * 2 + [True] * 8
