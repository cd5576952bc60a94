"""Items are fitted, tested, resampled and held out whole, and a verdict allows for their noise."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import syntope
from syntope_core.embeddings.cells.grid import Grid, Items, Layout
from syntope_core.embeddings.interactions.edits import EditPlan, edit_vectors
from syntope_jobs.embeddings.steps import memory
from tests import tiny_models
from tests.core.embeddings.test_interactions import noise
from tests.jobs.embeddings.test_decompose import frame, matrix


def planted(seed, rms_logit, shape=(2, 2), n_outputs=2, n_items=20):
    """Logits with noise of 0.3 nats, in which the factor f2 has an effect of this size."""
    rng = np.random.default_rng(seed)
    effect = rng.normal(size=(shape[0], 1, n_outputs))
    effect -= effect.mean(0)
    effect -= effect.mean(2, keepdims=True)
    effect *= rms_logit / np.sqrt((effect**2).mean())
    others = rng.normal(size=(n_items, 1, shape[1], n_outputs))
    logits = effect + others + 0.3 * rng.normal(size=(n_items, *shape, n_outputs))
    return {"inputs": frame(logits), "outputs": np.eye(n_outputs), "a": "f2", "b": "y1"}


def judged(*arguments, **settings):
    return syntope.independence(item="f1", **planted(*arguments, **settings)).metrics


@pytest.mark.parametrize("size", [{}, {"shape": (4, 3), "n_outputs": 6}])
def test_noise_is_seldom_taken_for_a_dependence_and_an_effect_seldom_missed(size):
    none, some = ([judged(seed, rms, **size) for seed in range(10)] for rms in (0, 0.3))
    assert sum(found["verdict"] == "fails" for found in none) <= 1
    assert sum(found["verdict"] == "fails" for found in some) >= 9
    assert np.mean([found["rms_logit_corrected"] for found in some]) == approx(0.3, abs=0.02)
    answers = {(found["verdict"], found["holds"]) for found in none + some}
    assert (
        ("undecided", None) in answers <= {("holds", True), ("fails", False), ("undecided", None)}
    )


def test_a_verdict_needs_enough_items_and_an_interval():
    assert judged(0, 0, n_items=2000)["verdict"] == "holds"
    assert sum(judged(seed, 0, n_items=3)["verdict"] == "undecided" for seed in range(10)) >= 9
    assert (
        syntope.independence(item="f1", resamples=0, **planted(0, 1)).metrics["verdict"]
        == "undecided"
    )
    assert syntope.independence(**planted(0, 1)).metrics["verdict"] == "fails"  # one row a cell


def test_what_shifts_a_whole_item_adds_no_uncertainty():
    rows = frame(noise(1, 3, 2, 4) + 5 * noise(10, 1, 1, 4, seed=1))
    paired = syntope.decompose(rows, item="f1").table("energies").drop_nulls("share")
    apart = syntope.decompose(rows.drop("f1")).metrics
    assert paired["share"].to_list() == approx(
        [*syntope.interactions(noise(3, 2, 4)).shares.values()]
    )
    assert (paired["share_high"] - paired["share_low"]).max() < 1e-6
    assert apart["additive_share"] is None
    assert "no component stands out" in apart["withheld"]


def test_items_are_resampled_as_templates_are_also_through_a_stored_run():
    tiny_models.save("BertModel", "bert")
    factors = {"a": ["w0", "w1", "w2"], "b": ["w3", "w4"]}
    starts = ["w10", "w11 w12", "w13", "w14"]
    grid = {"templates": [start + " {a} {b}" for start in starts], "factors": factors}
    rows = [(s, a, b, f"{s} {a} {b}") for s, a, b in product(starts, *factors.values())]
    table = pl.DataFrame(rows, ["frame", "a", "b", "text"], orient="row")
    as_factor = {"template": "{frame} {a} {b}", "factors": {"frame": starts} | factors}
    runs = [
        syntope.decompose(grid, model="bert"),
        syntope.decompose(table, item="frame", model="bert"),
        syntope.decompose(as_factor, item="frame", model="bert"),
        syntope.decompose(syntope.embed(table, item="frame", model="bert")),
    ]
    columns = "share", "share_low", "share_high", "noise"
    expected, *others = (run.table("energies")[1:].select(columns).to_numpy() for run in runs)
    for found in others:
        assert found == approx(expected, rel=1e-4, abs=1e-7)


def test_outputs_that_differ_by_item_are_multiplied_item_by_item():
    u, v = noise(5, 2, 3), noise(5, 4, 3, seed=1)
    outputs = frame(v).rename({"f2": "word"}).reverse()
    run = syntope.independence(inputs=frame(u), outputs=outputs, item="f1", a="f2", b="word")
    logits = np.einsum("ixd,iyd->xy", u, v) / 5
    forbidden = logits - logits.mean(0) - logits.mean(1, keepdims=True) + logits.mean()
    assert run.metrics["rms_logit"] == approx(np.sqrt((forbidden**2).mean()))
    first = run.table("probabilities").filter(item="0", input=["0"])["probability"]
    assert first.reverse().to_list() == approx(
        np.exp(v[0] @ u[0, 0]) / np.exp(v[0] @ u[0, 0]).sum()
    )
    with pytest.raises(syntope.InputError, match="the item '4' has inputs, but no outputs"):
        syntope.independence(inputs=frame(u), outputs=outputs[4:], item="f1")
    with pytest.raises(syntope.InputError, match="the item '4' needs every output"):
        syntope.independence(inputs=frame(u), outputs=outputs[1:], item="f1")


def test_a_clear_effect_in_four_items_has_about_students_interval():
    logits = np.array([1.0, 1.2, 0.8, 0.5])[:, None, None] * np.array([[1, -1], [-1, 1]])
    found = syntope.independence(inputs=frame(logits), outputs=np.eye(2), item="f1", a="f2", b="y1")
    assert found.metrics["verdict"] == "fails"
    assert (found.metrics["rms_logit_low"], found.metrics["rms_logit_high"]) == approx(
        (0.4, 1.35), abs=0.15
    )


def test_a_cell_that_only_one_item_has_is_refused():
    lone = frame(noise(6, 2, 2)).filter((pl.col("f2") == "0") | (pl.col("f1") == "0"))
    with pytest.raises(syntope.InputError, match="only the item '0' compares"):
        syntope.independence(inputs=lone, outputs=np.eye(2), item="f1", a="f2", b="y1")
    with pytest.raises(syntope.InputError, match="--nuisance and --missing fit"):
        syntope.decompose(lone, item="f1")


def with_gaps(w):
    """The odd items lack most cells of f2 = 0, and lie far from the others."""
    is_odd = np.arange(len(w)) % 2 == 1
    has_cell = np.ones(w.shape[:-1], bool)
    has_cell[is_odd, 0, 0] = has_cell[is_odd, 0, 1] = False
    has_cell[1, 0, 1] = True
    return frame(w + 8 * is_odd[:, None, None, None]).filter(has_cell.ravel()), has_cell


def test_incomplete_items_are_fitted_by_least_squares_and_make_no_effect():
    w = noise(1, 1, 3, 4) + noise(10, 1, 1, 4, seed=1) + 0.1 * noise(10, 2, 3, 4, seed=2)
    rows, has_cell = with_gaps(w)
    run = syntope.decompose(rows, item="f1", factors=["f2", "f3"], reconstruct="f2,f3,f2:f3")
    assert run.metrics["shares"] == approx({"f2": 0, "f3": 1, "f2:f3": 0}, abs=0.002)
    assert run.warnings == []

    item, cell = np.divmod(np.flatnonzero(has_cell), 6)
    fit = np.linalg.lstsq(np.hstack([np.eye(6)[cell], np.eye(10)[item]]), matrix(rows))[0]
    assert matrix(run.table("vectors")) == approx(fit[:6] + fit[6:].mean(0), abs=1e-5)
    found = syntope.independence(inputs=rows, outputs=np.eye(4), item="f1", a="f2", b="y1")
    assert found.metrics["rms_logit"] < 0.05


def test_a_factor_between_items_has_their_differences_as_its_noise():
    w = 2 * noise(1, 1, 3, 16) + 3 * noise(12, 1, 1, 16, seed=1) + 0.1 * noise(12, 2, 3, 16, seed=2)
    rows = frame(w).filter(pl.col("f1").cast(int) % 2 == pl.col("f2").cast(int))
    between, within, _ = syntope.decompose(rows, item="f1").table("energies")[1:].to_dicts()
    assert between["noise"] == approx(6 * 16 * 9 / 12, rel=0.2)
    assert between["share_low"] == 0
    assert within["p_value"] < 0.02 < between["p_value"]


@pytest.mark.parametrize("options", [{"item": "f1"}, {"factors": ["f2", "f3"]}])
def test_a_clear_effect_is_significant_though_its_share_is_below_chance(options):
    w = noise(1, 2, 1, 8) + 3 * noise(1, 1, 2, 8, seed=1) + 0.3 * noise(12, 2, 2, 8, seed=2)
    small, large, pair = syntope.decompose(frame(w), **options).table("energies")[1:].to_dicts()
    assert small["share"] < small["chance_share"]
    assert max(small["p_value"], large["p_value"]) <= 0.01
    assert pair["p_value"] > 0.05


def test_whole_items_are_held_out_and_predicted_from_the_others():
    w = noise(1, 2, 1, 8) + noise(1, 1, 3, 8, seed=1) + 5 * noise(20, 1, 1, 8, seed=2)
    w = w + 0.2 * noise(20, 2, 3, 8, seed=3)
    run = syntope.decompose(frame(w), item="f1", holdout=0.2, permutations=0)
    found = [run.metrics[f"holdout_{name}"] for name in ("folds", "items", "cells", "top1")]
    assert found == [5, 20, 120, 1]

    table = run.table("predictions")
    assert table["nearest_item"].equals(table["item"])
    folds = table["item"].unique(maintain_order=True).cast(int).to_numpy().reshape(5, 4)
    others = (syntope.interactions(np.delete(w, held, 0).mean(0)) for held in folds)
    fits = np.reshape([each.reconstruct("f1", "f2") for each in others], (5, 1, 6, 8))
    own = w[folds].reshape(5, 4, 6, 8)

    def with_offsets(shared):
        return shared + ((own - shared).sum(2, keepdims=True) - (own - shared)) / 5

    assert matrix(table) == approx(with_offsets(fits).reshape(-1, 8), abs=1e-5)
    error, total = (((own - with_offsets(s)) ** 2).sum((2, 3)).ravel() for s in (fits, 0))
    assert 0.9 < run.metrics["holdout_r2"] == approx(1 - error.sum() / total.sum())
    without_each = 1 - (error.sum() - error) / (total.sum() - total)
    margin = stats.t.ppf(0.975, 19) * np.sqrt(19 * without_each.var())
    assert run.metrics["holdout_r2_high"] - run.metrics["holdout_r2_low"] == approx(2 * margin)


def test_a_held_out_cells_twin_has_no_part_in_its_prediction():
    tiny_models.save("BertModel", "bert")
    rows = [(f"w{i}", str(c), f"w{i} w{10 + c // 2}") for i in range(5) for c in range(4)]
    table = pl.DataFrame(rows, ["lemma", "case", "text"], orient="row")
    run = syntope.decompose(table, item="lemma", holdout=0.2, model="bert", permutations=0)
    w = matrix(syntope.embed(table, model="bert").table("vectors")).reshape(5, 4, -1)
    held = int(run.table("predictions")["item"][0][1:])
    others = np.delete(w, held, 0).mean(0)
    expected = w[held, 2] + others[0] - others[2]
    assert matrix(run.table("predictions"))[0] == approx(expected, abs=1e-4)


def test_slabs_change_nothing_about_incomplete_items(monkeypatch):
    rows, _ = with_gaps(3 * noise(1, 2, 3, 4) + noise(10, 2, 3, 4, seed=1))
    options = {"item": "f1", "holdout": 0.3, "resamples": 9, "permutations": 9}
    whole = syntope.decompose(rows, **options)
    monkeypatch.setattr(memory, "_LARGEST_SLAB", 120)
    sharded = syntope.decompose(rows, **options)
    for name in ("energies", "cells", "additivity"):
        one, other = (run.table(name).select(pl.col(pl.Float64)) for run in (whole, sharded))
        assert one.to_numpy() == approx(other.to_numpy(), nan_ok=True)


def test_outputs_with_incomplete_items_are_projected_onto_without_the_items_offsets():
    w = np.random.default_rng(0).normal(size=(3, 2, 2))
    # The outputs differ along the first coordinate, and the items along the second.
    rows = [(f"y{y}", f"i{i}", [1.0 * y, 5.0 * i]) for y in range(3) for i in range(4)]
    pl.DataFrame(rows[1:], ["word", "lemma", "vector"], orient="row").write_parquet("v.parquet")
    inputs = [(f"a{a}", f"b{b}", f"i{i}", w[a, b].tolist()) for a, b, i in np.ndindex(3, 2, 2)]
    table = pl.DataFrame(inputs, ["a", "b", "lemma", "vector"], orient="row")
    run = syntope.decompose(table, project="v.parquet", item="lemma", permutations=0)
    assert run.metrics["dimension"] == 1


def test_an_item_with_more_rows_counts_no_more_in_an_edit():
    items = Items(["one", "other"], np.array([0, 0, 0, 0, 1, 1]))
    layout = Layout(Grid.numbered("f", [2]), None, np.array([0, 0, 0, 1, 0, 1]), items)
    states = np.array([[9.0], [9.0], [9.0], [11.0], [-1.0], [1.0]])
    plan = EditPlan(layout, (0,), None, [np.arange(6)], np.zeros(6, int), n_random=0)
    assert edit_vectors(states, plan, np.random.default_rng(0)).ravel() == approx([1, -1])


def test_a_grid_in_which_each_cell_has_one_item_is_refused():
    table = frame(noise(2, 3, 4)).with_columns(lemma=pl.format("lemma {}", "f1"))
    with pytest.raises(syntope.InputError, match="each cell has only one item"):
        syntope.decompose(table, item="lemma")
