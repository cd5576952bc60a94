"""Held-out cells, nuisance factors and controls."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from pytest import approx

import syntope
from syntope_core.embeddings.cells import vectors
from syntope_jobs.embeddings.steps import memory
from tests import tiny_models
from tests.core.embeddings.test_interactions import noise
from tests.jobs.embeddings.test_decompose import frame, matrix

SHAPE = (6, 5, 4)
ADDITIVE = noise(6, 1, 1, 8) + noise(1, 5, 1, 8, seed=1) + noise(1, 1, 4, 8, seed=2)
GRID = {
    "template": "{a} {b}",
    "factors": {"a": tiny_models.WORDS[:5], "b": tiny_models.WORDS[5:10]},
}


def decompose(source, **options):
    return syntope.decompose(source, **{"holdout": 0.2, "permutations": 0} | options)


def test_an_additive_grid_is_predicted_exactly_and_noise_not_at_all():
    metrics = decompose(ADDITIVE).metrics
    assert metrics["holdout_cells"] == 24
    assert [metrics[n] for n in ("additive_share", "holdout_r2", "holdout_top1")] == approx([1] * 3)
    for seed in range(5):
        assert decompose(noise(*SHAPE, 8, seed=seed), seed=seed).metrics["holdout_r2"] <= 0


def test_a_higher_order_predicts_a_grid_with_pairwise_interactions():
    w = ADDITIVE + noise(6, 5, 1, 8, seed=3)
    assert decompose(w).metrics["holdout_r2"] < 0.9
    assert decompose(w, max_order=2).metrics["holdout_r2"] == approx(1)
    with pytest.raises(syntope.InputError, match="more factors than --max-order"):
        decompose(w, max_order=3)


@pytest.mark.parametrize("sharded", [False, True])
def test_predictions_and_ranks_are_those_of_least_squares(monkeypatch, sharded):
    if sharded:
        monkeypatch.setattr(memory, "_LARGEST_SLAB", 400)
        monkeypatch.setattr(vectors, "NUMBERS_AT_ONCE", 400)
    w = (ADDITIVE + 1.5 * noise(*SHAPE, 8, seed=4)).reshape(-1, 8)
    run = decompose(frame(w.reshape(*SHAPE, 8)).with_columns(text=pl.format("t{}", pl.row_index())))
    table = run.table("predictions")
    held = table["position"].to_numpy()
    design = np.hstack(
        [np.eye(n)[v.ravel()] for n, v in zip(SHAPE, np.indices(SHAPE), strict=True)]
    )
    fit = np.linalg.lstsq(np.delete(design, held, 0), np.delete(w, held, 0))[0]
    predicted = design[held] @ fit
    assert matrix(table) == approx(predicted, abs=1e-5)

    distances = np.linalg.norm(predicted[:, None] - w, axis=-1)
    ranks = (distances <= distances[np.arange(len(held)), held, None]).sum(1)
    assert table["rank"].to_list() == ranks.tolist()
    assert table["nearest_text"].to_list() == [f"t{n}" for n in distances.argmin(1)]
    assert 0 < run.metrics["holdout_top1"] == (ranks == 1).mean() < 1
    error, total = ((w[held] - predicted) ** 2).sum(), ((w[held] - w[held].mean(0)) ** 2).sum()
    assert run.metrics["holdout_r2"] == approx(1 - error / total)


def test_changing_the_held_out_cells_changes_no_prediction():
    w = noise(*SHAPE, 8)
    before = decompose(w).table("predictions")
    w.reshape(-1, 8)[before["position"].to_numpy()] = 1e6
    after = decompose(w).table("predictions")
    assert after["position", "vector"].equals(before["position", "vector"])


def test_cells_that_the_others_could_not_determine_stay_in_the_fit():
    run = decompose(noise(3, 1, 8) + noise(1, 3, 8, seed=1), holdout=0.9)
    assert (run.metrics["holdout_r2"], run.metrics["holdout_cells"] <= 4) == (approx(1), True)


def test_a_tie_is_no_hit_unless_the_texts_are_the_same():
    twins = frame(np.repeat(noise(5, 1, 8), 4, axis=1))
    assert decompose(twins).metrics["holdout_top1"] == 0
    assert decompose(twins.with_columns(text="f1")).metrics["holdout_top1"] == 1
    homographs = frame(noise(10, 10, 8)).with_columns(text=pl.lit("bank"))
    assert decompose(homographs).metrics["holdout_top1"] < 0.2


def test_noise_far_from_the_origin_is_not_predicted_with_two_nuisance_factors():
    run = decompose(10 + noise(10, 10, 2, 8), holdout=0.3, nuisance=["f1", "f2"])
    assert run.metrics["holdout_r2"] < 0.02


def test_cells_with_one_text_are_held_out_together():
    tiny_models.save("BertModel", "bert")
    rows = [(str(a), str(b), f"w{a} w{10 + b // 2}") for a in range(6) for b in range(6)]
    table = pl.DataFrame(rows, ["a", "b", "text"], orient="row")
    texts = decompose(table, model="bert").table("predictions")["text"]
    assert texts.unique_counts().to_list() == [2] * 4


def test_a_nuisance_factor_is_left_out_of_the_total():
    w = ADDITIVE + noise(*SHAPE, 8, seed=4)
    plain = decompose(w).metrics["shares"]
    runs = [decompose(w + size * noise(6, 1, 1, 8), nuisance="f1").metrics for size in (0, 50)]
    for metrics in runs:
        assert metrics["shares"] == approx(
            {name: share / (1 - plain["f1"]) for name, share in plain.items() if name != "f1"}
        )
        assert metrics["additive_share"] == approx(
            metrics["shares"]["f2"] + metrics["shares"]["f3"]
        )
    assert runs[1]["holdout_r2"] == approx(runs[0]["holdout_r2"])


@pytest.mark.parametrize("control", ["subwords", "trigrams"])
def test_a_bag_is_analysed_as_its_counts_would_be(control):
    tiny_models.save("BertModel", "bert")
    run = decompose(GRID, model="bert", layers="all", control=control)
    texts = [f"{a} {b}" for a in GRID["factors"]["a"] for b in GRID["factors"]["b"]]
    bags = [
        text.split()
        if control == "subwords"
        else [f" {text} "[i : i + 3] for i in range(len(text))]
        for text in texts
    ]
    every = sorted({piece for bag in bags for piece in bag})
    counts = decompose(np.reshape([[bag.count(p) for p in every] for bag in bags], (5, 5, -1)))
    table = run.table("additivity")
    assert table["layer"].to_list() == [0, 1, 2]
    for name in ("additive_share", "holdout_r2", "holdout_top1"):
        assert table[f"control_{name}"].to_list() == approx([counts.metrics[name]] * 3)
    shares = run.table("energies").filter(layer=2)["control_share"].drop_nulls()
    assert shares.to_list() == approx(list(counts.metrics["shares"].values()), abs=1e-9)


@pytest.mark.parametrize(
    "save", [partial(tiny_models.save, "GPT2LMHeadModel"), tiny_models.save_sentence_encoder]
)
def test_random_weights_follow_the_seed_and_leave_the_models_results_alone(save):
    save("tiny")
    plain = decompose(GRID, model="tiny")
    first, again, other = (
        decompose(GRID, model="tiny", control="random-weights", seed=seed, store=store)
        for seed, store in [(0, "syntope-store"), (0, "again"), (1, "syntope-store")]
    )
    share = first.metrics["control_additive_share"]
    assert share == again.metrics["control_additive_share"]
    assert share not in (other.metrics["control_additive_share"], plain.metrics["additive_share"])
    assert first.table("predictions").equals(plain.table("predictions"))


@pytest.mark.parametrize("control", ["random-weights", "subwords", "trigrams"])
def test_bare_vectors_have_no_control(control):
    with pytest.raises(syntope.InputError, match=f"--control {control}"):
        decompose(ADDITIVE, control=control)
