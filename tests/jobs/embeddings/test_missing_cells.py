"""`decompose --missing fit` against the whole grid from which the cells were dropped."""

import os
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import syntope
from syntope.figures import catalogue
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Grid
from syntope_core.embeddings.cells.statistics import CellStatistics
from syntope_core.embeddings.interactions.ragged import design, least_squares, selection
from syntope_core.embeddings.interactions.ragged.layer import LayerFit
from tests.core.embeddings.test_interactions import literal, noise
from tests.jobs.embeddings.test_decompose import frame, matrix, parquet
from tests.models import MINILM, need, shared_models  # noqa: F401


def generated(rows, columns, d=16):
    """Two factors, and interactions that hold about 0.3 of the energy."""
    first_order = noise(rows, 1, d, seed=1) + 0.7 * noise(1, columns, d, seed=2)
    return first_order + 0.8 * noise(rows, columns, d, seed=3)


def fitted(table, **options):
    return syntope.decompose(parquet(table), missing="fit", **{"permutations": 0} | options)


def kept(w, observed):
    return frame(w).filter(observed.ravel())


def mean_shares(table, fraction, draws, **options):
    runs = (fitted(table.sample(fraction=fraction, seed=s), **options) for s in range(draws))
    return np.mean([list(run.metrics["shares"].values()) for run in runs], axis=0)


def whole_shares(w, max_order=None):
    return list(syntope.interactions(w, max_order=max_order).shares.values())


@pytest.mark.parametrize("fraction", [0.5, 0.2])
def test_a_generated_grids_shares_are_those_of_the_whole_grid(fraction):
    w = generated(40, 30)
    assert mean_shares(frame(w), fraction, 4) == approx(whole_shares(w), abs=0.015)


def test_minilms_shares_of_spanish_verbs_are_those_of_the_whole_grid():
    if not (corpora := os.environ.get("SYNTOPE_CORPORA")):
        pytest.skip("SYNTOPE_CORPORA is not set, so there is no grid of Spanish verbs beside it")
    need(MINILM)
    path, columns = Path(corpora).parent / "grids/spanish-verbs.tsv", ["lemma", "text", "features"]
    forms = pl.read_csv(path, separator="\t", has_header=False, new_columns=columns)
    forms = forms.filter(pl.col("lemma").rank("dense") % 5 == 0)  # 40 of the 200 verbs
    embedded = syntope.embed(parquet(forms), model=MINILM)
    whole = list(syntope.decompose(embedded, permutations=0).metrics["shares"].values())
    cell = pl.col("cell").list
    table = embedded.table("vectors").select("vector", lemma=cell.get(0), features=cell.get(1))
    for fraction in (0.5, 0.2):
        assert mean_shares(table, fraction, 2) == approx(whole, abs=0.01)


def test_three_factors_with_uneven_interactions_are_estimated_at_either_order():
    sizes = np.exp(0.4 * noise(9, 1, 1, 1, seed=7) + 0.4 * noise(1, 8, 1, 1, seed=8))
    w = generated(9, 8)[:, :, None] + noise(7, 16, seed=4) + 0.7 * sizes * noise(9, 8, 7, 16)
    assert mean_shares(frame(w), 0.2, 6) == approx(whole_shares(w, 1), abs=0.03)
    assert mean_shares(frame(w), 0.7, 3) == approx(whole_shares(w), abs=0.015)


def test_the_energies_averaged_over_every_choice_of_cells_are_exactly_the_whole_grids():
    w, grid = noise(3, 4, 2), Grid.numbered("f", (3, 4))
    found = []
    for dropped in combinations(range(12), 2):
        positions = np.delete(np.arange(12), dropped)
        codes, counts = np.stack(np.divmod(positions, 4), 1), np.ones(10, int)
        cells = CellStatistics(grid, codes, counts, w.reshape(12, 2)[positions], np.zeros(10))
        additive = selection.with_terms(design.Design(grid, codes, counts), [(0,), (1,)])
        found.append(LayerFit(cells, additive, 0).shares(0, 0).energies[:4])
    parts = literal(w)
    assert np.mean(found, axis=0) == approx(
        [(parts[name] ** 2).sum() for name in ("(mean)", "f1", "f2", "f1:f2")]
    )


def test_blocks_and_pages_change_nothing(monkeypatch):
    table = pl.concat([frame(generated(6, 5, 6)).sample(22, seed=0), frame(noise(6, 5, 6))[:9]])
    options = {"permutations": 5, "resamples": 0, "reconstruct": "f1"}
    whole = fitted(table, **options)
    monkeypatch.setattr(least_squares, "block_width", lambda n_rows: 4)
    monkeypatch.setattr(vectors, "NUMBERS_AT_ONCE", 30)
    sharded = fitted(table, **options)
    for name in ("energies", "cells"):
        one, other = (run.table(name).select(pl.col(pl.Float64)) for run in (whole, sharded))
        assert one.to_numpy() == approx(other.to_numpy(), nan_ok=True)
    for name in ("components", "predictions", "vectors"):
        assert matrix(whole.table(name)) == approx(matrix(sharded.table(name)))


def test_observed_cells_keep_the_size_of_their_distances_and_missing_ones_have_none():
    w, observed = generated(20, 20, 64), np.random.default_rng(0).random((20, 20)) < 0.25
    observed[0], observed[:, 0], observed[1, 1:] = True, True, False  # f1=1 has a single cell
    run = fitted(kept(w, observed), reconstruct="f1")
    cells, parts = run.table("cells"), literal(w)
    measurable = observed.ravel() & (np.arange(400) != 20)
    for column, rest in [
        ("interaction_norm", parts["f1:f2"]),
        ("reconstruction_error", parts["f1:f2"] + parts["f2"]),
    ]:
        assert cells[column].is_not_null().to_list() == measurable.tolist()
        squares = (rest**2).sum(-1).ravel()[measurable]
        assert (cells[column] ** 2).mean() == approx(squares.mean(), rel=0.03)
    assert None not in run.metrics["shares"].values()


def test_noise_chance_and_intervals_are_those_of_the_whole_grid():
    w = generated(12, 10)
    copies = [w + 0.5 * noise(*w.shape, seed=seed) for seed in range(10, 14)]
    observed = np.random.default_rng(0).random((12, 10)) < 0.5
    whole = fitted(pl.concat(map(frame, copies)), resamples=60)
    half = fitted(pl.concat(kept(copy, observed) for copy in copies), resamples=60, permutations=39)
    assert half.metrics["noise_share"] == approx(whole.metrics["noise_share"], rel=0.1)

    found, expected = half.table("energies")[1:], whole.table("energies")[1:]
    assert pl.Series(whole_shares(w)).is_between(found["share_low"], found["share_high"]).all()
    width = pl.col("share_high") - pl.col("share_low")
    assert (found.select(width) > 1.5 * expected.select(width)).to_series().all()
    assert found["chance_share"].to_list() == approx([11 / 119, 9 / 119, 99 / 119])
    assert (found["chance_high"] > found["chance_share"]).all()
    assert (found["share"] > found["chance_high"]).to_list() == [True, True, False]
    assert (found["p_value"] <= 0.05).all()  # the interaction too is more than noise


def test_a_rank_that_the_fits_noise_would_raise_is_not_given():
    w = noise(8, 1, 1) * noise(12, seed=1) + noise(1, 9, 12, seed=2)
    observed = np.random.default_rng(0).random((8, 9)) < 0.7
    assert fitted(kept(w, observed)).table("energies")["rank"].to_list() == [1, 1, 8, None]
    w += 0.3 * literal(noise(8, 9, 12, seed=3))["f1:f2"]
    assert fitted(kept(w, observed)).table("energies")["rank"][1] is None


def test_the_default_order_is_one_that_the_cells_determine(command):
    w, observed = noise(4, 4, 4, 3), np.ones((4, 4, 4), bool)
    observed[1, 2, 3] = False
    assert fitted(kept(w, observed)).metrics["max_order"] == 2
    observed[1, 2] = False
    run = fitted(kept(w, observed))
    assert list(run.metrics["shares"]) == ["f1", "f2", "f3", "(higher)"]
    assert sum(run.metrics["shares"].values()) == approx(1)
    refused = command("decompose", "cells.parquet", "--missing", "fit", "--max-order", 2)
    assert "do not determine f1='1', f2='2'" in refused.refusal
    assert fitted(frame(noise(2, 2, 2, 3))[:7]).metrics["max_order"] == 1  # 2 leaves no residual


def test_groups_that_share_no_values_withhold_only_the_confounded_shares(command):
    w = noise(8, 1, 1, 64, seed=1) + noise(8, 1, 64, seed=2) + noise(3, 64, seed=3)
    w += noise(8, 8, 3, 64)
    observed = np.zeros((8, 8, 3), bool)
    observed[:4, :4] = observed[4:, 4:] = True
    observed[1, 1, 1] = False
    run = fitted(kept(w, observed))
    shares, energies = run.metrics["shares"], run.table("energies")
    assert (shares["f1"], shares["f2"]) == (None, None)
    assert [shares["f3"], shares["(higher)"]] == approx(whole_shares(w, 1)[2:], abs=0.03)
    withheld = energies.drop_nulls("withheld")
    assert withheld["component"].to_list() == ["f1", "f2"]
    assert withheld["share"].count() == withheld["energy"].count() == 0
    assert run.metrics["withheld"] == withheld["withheld"][0]
    assert run.table("predictions")["cell"].to_list() == [["1", "1", "1"]]
    assert set(run.table("components")["component"]) == {"(mean)", "f3"}

    assert "withheld" in command("compare", run.id, run.id).out
    drawn = dict(catalogue.build_figures(run))
    assert list(drawn) == ["interactions", "shares"]
    assert "do not determine the shares of f1, f2" in drawn["shares"].cut
    refused = command("decompose", "cells.parquet", "--missing", "fit", "--reconstruct", "f3")
    assert "do not determine" in refused.refusal


@pytest.mark.parametrize(("cells", "predicted"), [([0, 1, 2, 3], 2), ([0, 1, 5], 0)])
def test_a_fit_through_every_cell_has_no_shares(command, cells, predicted):
    w = noise(2, 1, 4) + noise(1, 3, 4, seed=1)
    run = fitted(frame(w)[cells], permutations=3)
    assert run.metrics["shares"] == {"f1": None, "f2": None, "(higher)": None}
    assert run.table("cells")["interaction_norm"].count() == 0
    if predicted:
        assert matrix(run.table("predictions")) == approx(w[1, 1:], abs=1e-6)
    else:
        assert "predictions" not in run.tables
    shown = command("show", run.id).out
    assert "the fit passes through" in shown
    assert "least compositional" not in shown
    run.report("report.html")
    assert "the fit passes through every" in Path("report.html").read_text()


def test_shares_are_said_to_be_the_whole_grids_only_where_the_cells_are_connected():
    w, observed = generated(8, 8), np.zeros((8, 8), bool)
    observed[:4, :4] = observed[4:, 4:] = True
    assert "among the 32 observed cells alone" in fitted(kept(w, observed)).metrics["estimate_of"]
    observed[0, 7] = True
    assert "the whole grid's shares" in fitted(kept(w, observed)).metrics["estimate_of"]


def test_every_form_of_the_result_says_what_it_estimates(command):
    w = noise(5, 1, 8) + noise(1, 5, 8, seed=1) + 3 * np.eye(5)[..., None] * noise(5, 5, 8)
    run = fitted(kept(w, np.eye(5) == 0))  # the idioms are missing
    estimate_of = run.metrics["estimate_of"]
    assert estimate_of.startswith(
        "the whole grid's shares, if its 5 missing cell(s) are as compositional as the 20 observed"
    )
    for table in ("energies", "additivity"):
        assert set(run.table(table)["estimate_of"]) == {estimate_of}
    shown = " ".join(command("decompose", "cells.parquet", "--missing", "fit").out.split())
    assert "estimated share" in shown
    assert estimate_of in shown
    figure = dict(catalogue.build_figures(run, "shares"))["shares"]
    assert "(estimated)" in figure.title
    assert estimate_of in figure.caption
    assert run.warnings == []
    assert "estimate_of" not in syntope.decompose(w, permutations=0).metrics
