"""`decompose --terms` and `--folds`, on tables with a row for each token."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx

import syntope
from benchmarks.ragged import USUAL
from tests.core.embeddings.test_interactions import noise
from tests.jobs.embeddings.test_decompose import frame, matrix

PLANTED = replace(USUAL, sizes=USUAL.sizes | {"lemma": 150}, noise=0.5)
TERMS = PLANTED.formula


def table_of(planted, seed=0):
    positions, vectors = planted.tokens(seed)
    values = zip(planted.sizes, np.unravel_index(positions, planted.grid.shape), strict=True)
    return pl.DataFrame({name: codes.astype(str) for name, codes in values} | {"vector": vectors})


@pytest.fixture(scope="module")
def tokens():
    return table_of(PLANTED)


def decompose(source, terms=TERMS, **options):
    return syntope.decompose(source, terms=terms, **{"permutations": 0, "resamples": 50} | options)


def withheld(run):
    return dict(run.table("energies").drop_nulls("withheld")["component", "withheld"].rows())


def test_a_table_of_tokens_gives_the_planted_shares(tokens, command):
    tokens.write_parquet("tokens.parquet")
    assert "--terms" in command("decompose", "tokens.parquet").refusal
    given = "decompose", "tokens.parquet", "--permutations", 0, "--terms"
    assert "did you mean" in command(*given, "lemma + case").refusal.lower()
    metrics = command(*given, TERMS, "--json").json["metrics"]
    assert metrics["shares"] == approx(PLANTED.truth, abs=0.03)

    run = syntope.Store().run("last")
    energies = run.table("energies")[1:]
    assert (
        pl.Series(PLANTED.truth.values())
        .is_between(energies["share_low"], energies["share_high"])
        .all()
    )
    assert (energies["p_value"] < 0.01).all()
    counts = tokens.group_by("lemma", "Case", "Number").len()
    assert {tuple(cell): n for cell, n in run.table("cells")["cell", "replicates"].rows()} == {
        row[:3]: row[3] for row in counts.rows()
    }
    assert "predictions" not in run.tables

    filled = decompose(tokens.sample(fraction=1, shuffle=True, seed=0), missing="fit")
    assert filled.metrics["shares"] == approx(metrics["shares"])
    assert len(filled.table("predictions")) == metrics["missing_cells"]


@pytest.mark.parametrize("item", [None, "f1"])
@pytest.mark.parametrize("terms", ["f2 + f3*f4", "f3 + f2:f3:f4"])
def test_a_whole_grids_terms_have_its_shares_and_the_rest_is_higher(terms, item):
    table = frame(noise(1, 4, 3, 2, 5) + 0.3 * noise(3, 4, 3, 2, 5, seed=1))
    table = table if item else table.filter(f1="0").drop("f1")
    whole, found = (decompose(table, each, item=item).metrics["shares"] for each in (None, terms))
    assert found.pop("(higher)") == approx(1 - sum(found.values()))
    assert found == approx({name: whole[name] for name in found}, abs=1e-5)


def test_gender_is_withheld_and_counted_in_its_lemma(tokens):
    gendered = tokens.with_columns(Gender=(pl.col("lemma").cast(int) % 3).cast(str))
    slip = gendered[:1].with_columns(Gender=pl.lit("2"))
    run = decompose(pl.concat([gendered, slip]), f"{TERMS} + Gender")
    assert withheld(run) == {"Gender": "each lemma has one Gender, so Gender is counted in lemma"}
    assert run.metrics["shares"] == approx(
        decompose(tokens).metrics["shares"] | {"Gender": None}, abs=0.003
    )
    assert run.metrics["additive_share"] == approx(0.75, abs=0.04)
    assert "Gender" not in run.table("components")["component"]
    assert decompose(gendered, f"{TERMS} + Gender:Number").metrics["shares"]["Number:Gender"] < 0.02


def test_an_interaction_with_an_unseen_combination_is_withheld_and_counted_in_higher(tokens):
    some = tokens.filter((pl.col("Case") != "4") | (pl.col("Number") != "1"))
    run = decompose(some, ".^3")
    reasons = withheld(run)
    assert [*reasons] == ["lemma:Case", "lemma:Number", "Case:Number", "lemma:Case:Number"]
    assert reasons["Case:Number"].startswith("nothing was observed with Case='4', Number='1'")
    assert reasons["lemma:Case:Number"].startswith("it contains lemma:Case")
    shares = {name: share for name, share in run.metrics["shares"].items() if share is not None}
    assert shares == approx(decompose(some, ".").metrics["shares"])


def test_an_interaction_that_is_another_factor_is_withheld_with_it():
    w = noise(2, 2, 1, 6, 4) + 3 * noise(6, 4, seed=1)
    table = frame(np.repeat(w, 2, axis=2)).filter(
        (pl.col("f1") == pl.col("f2")) == (pl.col("f3") == "0")
    )
    assert [*withheld(decompose(table, "f1*f2 + f3 + f4"))] == ["f3", "f1:f2"]


def test_a_huge_grid_is_never_held_and_its_islands_are_set_aside():
    rng, n_values = np.random.default_rng(0), 120
    effects = rng.normal(size=(4, n_values + 1, 4))
    codes = np.vstack([[n_values] * 4, rng.integers(n_values, size=(1200, 4))])
    vectors = effects[range(4), codes].sum(1)
    table = pl.DataFrame(codes.astype(str), list("abcd")).with_columns(vector=vectors)
    run = decompose(table, ".")
    energies = effects[:, :-1].var(1).sum(1)
    assert list(run.metrics["shares"].values()) == approx([*energies / energies.sum(), 0], abs=1e-6)
    assert "without 1 cell(s)" in run.metrics["estimate_of"]
    assert (run.metrics["cells"], run.table("cells")["interaction_norm"][0]) == (121**4, None)
    stored = run.table("components").filter(component="b")
    values = stored["cell"].list.first().cast(int).to_numpy()
    assert matrix(stored) == approx(effects[1, values] - effects[1, :-1].mean(0), abs=1e-5)
    with pytest.raises(syntope.InputError, match="limit is 100,000,000; give --terms"):
        decompose(table, ".", missing="fit")


def test_items_need_not_have_every_cell_and_may_differ_in_a_factor():
    w = 2 * noise(1, 2, 1, 16) + noise(1, 1, 4, 16, seed=1) + 0.3 * noise(60, 2, 4, 16, seed=2)
    rows = frame(w + 2 * noise(60, 1, 1, 16, seed=3)).sample(fraction=0.7, seed=0)
    rows = rows.filter(pl.col("f1").cast(int) % 2 == pl.col("f2").cast(int))
    found = decompose(rows, "f2 + f3", item="f1").table("energies")[1:]
    truth = syntope.interactions(2 * noise(2, 1, 16) + noise(1, 4, 16, seed=1)).shares.values()
    assert pl.Series(truth).round(9).is_between(found["share_low"], found["share_high"]).all()
    assert (found["share_high"] - found["share_low"]).max() < 0.15
    assert (found["p_value"] < 0.01).to_list() == [True, True, False]


def test_nothing_of_a_held_out_lemma_reaches_the_fit(tokens):
    """Its other cells move its offset alone, and the other lemmas of its fold not at all."""
    before = decompose(tokens, folds=4).table("predictions")
    lemma, neighbour = before["item"].unique(maintain_order=True)[:2]
    own = before.filter(item=lemma)["cell"][0]
    is_own = tokens.select(pl.concat_list("lemma", "Case", "Number") == own.to_list()).to_series()
    changed = matrix(tokens) + 1e3 * is_own.to_numpy()[:, None] * noise(len(tokens), 32)
    after = decompose(tokens.with_columns(vector=changed), holdout=0.25).table("predictions")
    same = (matrix(before) == matrix(after)).all(1)
    assert same[(before["item"] == neighbour).to_numpy()].all()
    of_lemma = (before["item"] == lemma).to_numpy()
    assert (matrix(before) - matrix(after))[of_lemma][0] == approx(0, abs=1e-6)
    assert not same[of_lemma][1:].any()


def test_the_difference_from_the_control_is_paired_by_lemma(tokens):
    text = pl.format("lemma{}-case{}x{}", "lemma", "Case", "Number")
    metrics = decompose(tokens.with_columns(text=text), folds=5, control="trigrams").metrics
    forms = tokens.unique(["lemma", "Case", "Number"])["lemma"].value_counts()["count"]
    assert (metrics["holdout_items"], metrics["holdout_folds"]) == ((forms > 1).sum(), 5)
    assert metrics["holdout_cells"] == forms.filter(forms > 1).sum()
    for name in ("holdout_r2", "holdout_top1"):
        assert metrics[f"{name}_difference"] == approx(metrics[name] - metrics[f"control_{name}"])
        for each in (name, f"{name}_difference"):
            assert metrics[f"{each}_low"] < metrics[each] < metrics[f"{each}_high"]
    assert metrics["holdout_r2_high"] < metrics["holdout_ceiling"] < 1


def test_columns_that_only_say_where_a_token_stood_are_no_factors(tokens):
    located = tokens.with_row_index("token").with_columns(sentence=pl.col("token") % 997)
    run = decompose(located, "Case*Number + lemma", resamples=0)
    assert run.metrics["factors"] == ["lemma", "Case", "Number"]
    assert run.metrics["shares"] == approx(PLANTED.truth, abs=0.03)
    unnamed = decompose(located.drop("sentence"), "Case*Number", resamples=0)
    assert unnamed.metrics["factors"] == ["lemma", "Case", "Number"]


def test_the_means_for_a_classifier_must_fit_in_the_memory():
    wide = np.zeros((48, 48, 2304), np.float32)
    with pytest.raises(syntope.InputError, match=r"more --memory: add \d+ MB, or give --no-comp"):
        syntope.decompose(wide, memory="700MB", ray="off")


@pytest.mark.parametrize(
    "options",
    [{"folds": 3}, {"holdout": 0.2, "terms": None, "missing": "fit", "max_order": 1}],
    ids=["lemmas", "cells"],
)
def test_what_is_held_out_goes_by_the_seed_and_not_by_the_order_of_the_rows(tokens, options):
    def r2(table, seed=0):
        run = decompose(table, seed=seed, resamples=0, components=False, **options)
        return run.metrics["holdout_r2"]

    shuffled = tokens.sample(fraction=1, shuffle=True, seed=0)
    assert r2(shuffled) == approx(r2(tokens), abs=1e-7) != r2(tokens, seed=1)
