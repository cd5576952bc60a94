"""The weighted fit and its estimates, against dense algebra and against planted shares."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from benchmarks.ragged import DESIGNS, Planted, design_of, statistics, trial
from syntope_core.embeddings.cells.grid import Grid
from syntope_core.embeddings.cells.statistics import CellStatistics
from syntope_core.embeddings.interactions import folds, holdout
from syntope_core.embeddings.interactions.folds import Holdout
from syntope_core.embeddings.interactions.holdout import Scores
from syntope_core.embeddings.interactions.ragged import (
    estimates,
    least_squares,
    noise,
    pooling,
    sentences,
)
from syntope_core.embeddings.interactions.ragged.design import Design
from syntope_core.embeddings.interactions.ragged.layer import LayerFit
from syntope_core.embeddings.interactions.ragged.selection import with_usual_terms
from syntope_core.embeddings.interactions.ragged.statistics import Statistics
from tests.core.embeddings.test_interactions import literal

SHAPE, TERMS = (9, 3, 2), [(0,), (1,), (2,), (1, 2)]
NAMES = ["f1", "f2", "f3", "f2:f3"]


@pytest.fixture(scope="module")
def cells():
    rng = np.random.default_rng(0)
    counts = rng.zipf(1.7, 54).clip(max=40) * (rng.random(54) < 0.7)
    positions = np.repeat(np.arange(54), counts)
    rows = rng.normal(size=(54, 3))[positions] + rng.normal(size=(len(positions), 3))
    return statistics(Planted(dict(zip(NAMES, SHAPE, strict=False))).grid, positions, rows)


def dense(cells, weights):
    """Each component's projection (54, 54), and the map (54, cells) from the means to their fit."""
    projections = {n: q.reshape(54, 54) for n, q in literal(np.eye(54).reshape(*SHAPE, 54)).items()}
    onto_terms = sum(projections[name] for name in ["(mean)", *NAMES])
    seen, root = cells.grid.positions(cells.codes), np.sqrt(weights)
    fit = onto_terms @ np.linalg.pinv(root[:, None] * onto_terms[seen], rcond=1e-9) * root
    return projections, fit, seen


@pytest.mark.parametrize("most_factorised", [100, 0], ids=["Cholesky", "conjugate gradients"])
def test_the_fit_is_weighted_least_squares(cells, monkeypatch, most_factorised):
    monkeypatch.setattr(least_squares, "_MOST_FACTORISED", most_factorised)
    projections, fit, seen = dense(cells, cells.counts)
    parts, residuals = design_of(cells, TERMS).least_squares(1.0 * cells.counts).fit(cells.means)
    assert residuals == approx(cells.means - fit[seen] @ cells.means, abs=1e-8)
    for term, name in zip(TERMS, NAMES, strict=True):
        found = np.broadcast_to(parts[term], (*SHAPE, 3)).reshape(54, 3)
        assert found == approx(projections[name] @ fit @ cells.means, abs=1e-8)


def test_the_energies_are_exactly_unbiased_for_any_omitted_terms_and_noise(cells):
    """An estimate is a quadratic form, so its mean is its sum over the columns of a square root."""
    design, weights = design_of(cells, TERMS), noise.weights(cells.counts)
    projections, _, seen = dense(cells, weights)
    rng = np.random.default_rng(1)
    variances, codes = rng.random(len(seen)), np.indices(SHAPE).reshape(3, -1)
    fixed = sum(projections[name] for name in NAMES) @ rng.normal(size=(54, 2))
    random = [
        size * np.eye(54)[np.ravel_multi_index(codes * np.array(has)[:, None], SHAPE)]
        for size, has in [(0.5, (1, 1, 0)), (2, (1, 0, 1)), (1, (1, 1, 1))]
    ]
    whole = np.hstack([fixed, *random])
    observed = np.hstack([whole[seen], np.diag(np.sqrt(variances))])

    fit = Statistics(design, weights, design.omitted)
    estimator = estimates.Estimator(fit, noise.Noise(variances, 1, np.zeros((len(seen), 0))))
    found = estimator.to_energies @ estimator.signal(fit.squares(observed))
    energies = {name: np.square(q @ whole).sum() for name, q in projections.items()}
    expected = [energies.pop(name) for name in ["(mean)", *NAMES]]
    assert found[:-1] == approx([*expected, sum(energies.values())])


def test_the_weights_are_the_counts_if_the_terms_are_all_there_is_and_level_off_if_not(cells):
    design = design_of(cells, TERMS)
    of_cells = noise.measured(design, cells.scatter)
    additive = np.random.default_rng(0).normal(size=(9, 3))[cells.codes[:, 0]]
    assert estimates.weighted(design, additive, of_cells).statistics.weights == approx(cells.counts)
    assert estimates.weighted(design, 100 * cells.means, of_cells).statistics.weights.max() < 1.01


@pytest.mark.parametrize(
    ("name", "widest"),
    [
        ("missing as rare", 0.065),
        ("additive", 0.05),
        ("noisy cases, at random", 0.08),
        ("noisy rare lemmas", 0.17),  # whose noise is extrapolated, since none has two tokens
    ],
)
def test_planted_shares_are_found_and_their_intervals_hold(name, widest):
    trials = np.array([trial(DESIGNS[name], seed) for seed in range(20)])
    errors, holds, widths = np.moveaxis(trials, 1, 0)  # each (draws, components)
    assert np.abs(errors).mean(0).max() < 0.03
    assert holds.mean() >= 0.9
    assert holds.mean(0).min() >= 0.85  # of 20 draws
    assert (holds.mean(0)[np.array([*DESIGNS[name].truth.values()]) == 0] >= 0.9).all()
    assert widths.mean(0).max() < widest


def test_a_case_that_is_clearly_noisier_is_known_to_be_so_where_it_has_single_tokens():
    planted = DESIGNS["noisy cases, at random"]
    for seed in range(10):
        cells = statistics(planted.grid, *planted.tokens(seed))
        found = noise.measured(design_of(cells, TERMS), cells.scatter).of_means
        first, last = (found[(cells.counts == 1) & (cells.codes[:, 1] == n)].mean() for n in (0, 5))
        assert last > 2 * first  # 4.3 times was planted


def test_rare_values_that_clearly_differ_are_not_pooled_with_common_ones():
    planted = replace(DESIGNS["missing at random"], rarest=30)
    assert abs(np.mean([trial(planted, seed)[0, 0] for seed in range(5)])) < 0.015


def test_pooling_lessens_the_error_on_a_small_grid_and_moves_no_interval(monkeypatch):
    pooled = np.array([trial(DESIGNS["20 × 15 values"], seed) for seed in range(15)])
    monkeypatch.setattr(pooling, "_CLEAR", 0)
    plain = np.array([trial(DESIGNS["20 × 15 values"], seed) for seed in range(15)])
    assert np.nanmean(abs(pooled[:, 0])) < 0.9 * np.nanmean(abs(plain[:, 0]))
    assert pooled[:, 1:] == approx(plain[:, 1:], nan_ok=True)


def test_shares_do_not_depend_on_the_vectors_origin_or_size(cells):
    def shares(of):
        found = LayerFit(of, design_of(of, TERMS), 0).shares(50, 0).columns
        return np.array([found[name][1:] for name in ("share", "share_high")], float)

    cells = replace(cells, means=cells.means + 2 * cells.codes)
    moved = replace(cells, means=1e-9 * (cells.means + 1e4), scatter=1e-18 * cells.scatter)
    assert shares(moved) == approx(shares(cells), abs=1e-4)


def test_what_a_lemma_does_to_both_models_adds_nothing_to_their_differences_interval(cells):
    held = folds.Holdout(design_of(cells, TERMS), TERMS[1:], 0, np.arange(len(cells.counts)))
    held = folds.of_items(held, 3, 0)
    errors, ranks = holdout.predict(cells, held)[0], np.ones(len(held.predicted), int)
    worse = errors._replace(of_prediction=errors.of_prediction + 0.1 * errors.of_baseline)
    found = Scores.of(errors, ranks, held).columns(Scores.of(worse, ranks, held))
    assert found["holdout_r2_high"] - found["holdout_r2_low"] > 0.1
    assert [found[f"holdout_r2_difference_{end}"] for end in ("low", "high")] == approx([0.1] * 2)
    assert found["holdout_top1_low"] < found["holdout_top1"] == 1


def test_a_corpus_gets_the_interactions_of_its_small_factors_that_it_determines():
    def usual(shape, is_seen, count):
        codes = np.argwhere(is_seen(*np.indices(shape)))
        cells = Design(
            Grid.numbered("f", shape), codes, np.full(len(codes), count), are_tokens=True
        )
        design = with_usual_terms(cells)
        return {design.grid.name(term): design.withheld.get(term) for term in design.asked}

    assert usual((40, 3, 2), lambda a, b, c: (a + b + c) % 3 > 0, 2) == dict.fromkeys(NAMES)
    found = usual((40, 3, 2), lambda a, b, c: b + c > 0, 2)
    assert found.pop("f2:f3").startswith("nothing was observed with f2='0', f3='0'")
    assert found == dict.fromkeys(NAMES[:3])
    assert usual((3, 2), lambda a, b: a >= 0, 2)["f1:f2"] is None
    assert "observed once" in usual((3, 2), lambda a, b: a >= 0, 1)["f1:f2"]


def test_a_fit_with_no_residuals_takes_its_errors_directions_from_the_tokens():
    rng, grid = np.random.default_rng(0), Grid.numbered("f", (3, 2))
    w, positions = (
        0.6 * rng.normal(size=(3, 2, 64)),
        np.repeat(np.arange(6), [90, 60, 40, 30, 20, 20]),
    )
    found = []
    for _ in range(20):
        rows = w.reshape(6, 64)[positions] + rng.normal(size=(len(positions), 64))
        cells = replace(statistics(grid, positions, rows), covariance=np.cov(rows.T, bias=True))
        columns = LayerFit(cells, design_of(cells, [(0,), (1,), (0, 1)]), 0).shares(100, 0).columns
        found.append([columns[name][1:] for name in ("share_low", "share_high")])
    low, high = np.moveaxis(found, 1, 0)
    energies = np.array([np.square(literal(w)[name]).sum() for name in ("f1", "f2", "f1:f2")])
    truth = energies / energies.sum()
    assert ((low <= truth) & (truth <= high)).mean() >= 0.9
    assert (high - low).mean() < 5 * (high + low).std(0).mean() / 2  # 4 would be exact


def test_a_held_out_interval_covers_another_choice_of_both_words():
    def r2(seed):
        rng = np.random.default_rng(seed)
        codes = np.unique(rng.zipf(1.3, (1500, 2)) % [60, 40], axis=0)
        words = rng.normal(size=(2, 60, 4)) * rng.lognormal(0, 0.3, (2, 60, 1))
        means = words[0, codes[:, 0]] + words[1, codes[:, 1]] + rng.normal(size=(len(codes), 4))
        grid, ones = Grid(("a", "b"), (range(60), range(40))), np.ones(len(codes), int)
        held = Holdout(Design(grid, codes, ones), [(1,)], 0, np.arange(len(codes)))
        held = folds.of_items(held, 2, seed)
        errors, _ = holdout.predict(CellStatistics(grid, codes, ones, means, 0.0 * ones), held)
        found = holdout.Scores.of(errors, ones[: held.is_ranked.sum()], held).r2
        return found.value, found.margin()

    values, margins = np.transpose([r2(seed) for seed in range(20)])
    assert (abs(values - values.mean()) < margins).mean() >= 0.9
    assert margins.mean() < 3.5 * values.std()


def test_a_few_words_that_have_most_of_the_pairs_widen_a_held_out_interval():
    def t(sizes):
        word = np.repeat(np.arange(len(sizes)), sizes)
        found = holdout._ratio(np.sin(word), np.ones(len(word)), word[None])
        return found.margin() / np.sqrt((len(sizes) - 1) * found.without_each[0].var())

    assert t([5] * 200) == approx(stats.t.ppf(0.975, 199))
    assert t([1000] * 4 + [1] * 196) == approx(stats.t.ppf(0.975, 4), abs=0.01)


def test_the_design_effect_is_that_of_the_sentences_covariance(cells, monkeypatch):
    monkeypatch.setattr(sentences, "_LEAST_EFFECT", 0)
    design, cell = design_of(cells, TERMS), np.repeat(np.arange(len(cells.counts)), cells.counts)
    sentence = np.random.default_rng(0).integers(30, size=len(cell))
    shards = [(sentence[some], cell[some]) for some in (sentence < 9, sentence >= 9)]
    found = sentences.design_effects(design, TERMS[1:], shards)
    weights = (noise.weights(cells.counts) / cells.counts)[cell]
    projections, _, seen = dense(cells, cells.counts)
    for term, name in zip(TERMS[1:], NAMES[1:], strict=True):
        group = design.groups(term).of_cell[cell]
        rows = (
            projections[name][seen[cell]] * (weights / np.bincount(group, weights)[group])[:, None]
        )
        products = rows @ rows.T
        assert found[term] == approx(
            products[sentence[:, None] == sentence].sum() / products.trace()
        )


def test_a_factor_of_whole_sentences_gets_none_of_their_variance():
    grid, terms = Planted({"Number": 2, "Mood": 2}).grid, [(0,), (1,), (0, 1)]
    sentence = np.repeat(np.arange(100), 4)

    def shares(seed, effect, of_number=2):
        rng = np.random.default_rng(seed)
        number, mood = rng.integers(2, size=400), rng.integers(2, size=100)[sentence]
        rows = rng.normal(size=(400, 64)) + 0.6 * rng.normal(size=(100, 64))[sentence]
        rows[:, 0] += of_number * number
        rows[:, 1] += effect * mood
        cells = statistics(grid, 2 * number + mood, rows)
        cells = replace(cells, covariance=np.cov(rows, rowvar=False, bias=True))
        design = design_of(cells, terms)
        clustered = sentences.design_effects(design, terms, [(sentence, 2 * number + mood)])
        assert clustered == approx({(1,): 4}, abs=0.1)
        return LayerFit(cells, replace(design, clustered=clustered), 0).shares(50, 0)

    for found in (shares(seed, effect=0) for seed in range(5)):
        assert "sentences" in found.withheld[1,]
        assert found.columns["share"][1:3] == [approx(1, abs=0.1), None]
    slight = shares(0, effect=0, of_number=30).columns
    assert slight["share"][2] < 0.01 < slight["p_value"][2]
    real = shares(0, effect=4).columns
    assert real["share"][2] == approx(0.8, abs=0.05)
    assert real["share_low"][2] < 0.8 < real["share_high"][2]
    assert real["p_value"][2] < 0.001
