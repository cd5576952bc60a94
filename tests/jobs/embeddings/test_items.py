"""Items are resampled whole, and a verdict allows for their noise."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from pytest import approx

import syntope
from tests import tiny_models
from tests.core.embeddings.test_interactions import noise
from tests.jobs.embeddings.test_decompose import frame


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
    apart = syntope.decompose(rows, factors=["f2", "f3"]).table("energies").drop_nulls("share")
    assert paired["share"].to_list() == approx(apart["share"].to_list())
    assert (paired["share_high"] - paired["share_low"]).max() < 1e-6
    assert (apart["share_high"] - apart["share_low"]).min() > 0.2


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


def test_incomplete_or_forgotten_items_bring_a_warning():
    rows = frame(noise(6, 2, 2))
    lone = rows.filter((pl.col("f2") == "0") | (pl.col("f1") == "0"))
    run = syntope.independence(inputs=lone, outputs=np.eye(2), item="f1", a="f2", b="y1")
    assert run.metrics["verdict"] == "undecided"
    assert "not every item" in run.warnings[0]
    assert "add --item item" in syntope.decompose(rows.rename({"f1": "item"})).warnings[0]
