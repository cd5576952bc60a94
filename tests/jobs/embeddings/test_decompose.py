from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import syntope
from syntope_core.embeddings.cells import vectors
from syntope_jobs.embeddings.steps import memory
from tests.core.embeddings.test_interactions import literal, noise

W = noise(3, 4, 2, 5)


def array(w, name="w.npy"):
    np.save(name, w)
    return name


def frame(w):
    """A table of cells whose factors are named and valued as an array's are."""
    cells = list(product(*(map(str, range(n)) for n in w.shape[:-1])))
    factors = pl.DataFrame(cells, [f"f{i + 1}" for i in range(w.ndim - 1)], orient="row")
    return factors.with_columns(vector=pl.Series(w.reshape(len(cells), -1).tolist()))


def parquet(table):
    table.write_parquet("cells.parquet")
    return "cells.parquet"


def matrix(table):
    return np.array(table["vector"].to_list())


@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_tables_are_those_of_equation_3_sharded_or_whole(monkeypatch, sharded, device):
    if sharded:  # 3 slabs, and blocks and pages of 4 rows
        monkeypatch.setattr(vectors, "NUMBERS_AT_ONCE", 20)
        monkeypatch.setattr(memory, "_LARGEST_SLAB", 120)
    run = syntope.decompose(array(W), reconstruct="f1,f3:f2", device=device, permutations=9)
    parts = literal(W)

    for row in run.table("energies").to_dicts():
        part = parts[row["component"]]
        values = np.linalg.svdvals(part.reshape(-1, 5))
        spectrum = values[values > 1e-9] / values.sum()
        assert row["energy"] == approx((part**2).sum())
        assert row["rank"] == len(spectrum)
        assert row["effective_rank"] == approx(np.exp(-(spectrum * np.log(spectrum)).sum()), 1e-5)
    assert run.table("energies")["dimension"].sum() == W.size
    assert run.metrics["shares"] == approx(syntope.interactions(W).shares)

    pair = run.table("components").filter(component="f1:f3")
    assert pair["cell"].to_list() == [list(cell) for cell in product("012", "01")]
    assert matrix(pair) == approx(parts["f1:f3"][:, 0].reshape(6, 5), abs=1e-6)
    additive = sum(part for name, part in parts.items() if ":" not in name)
    rebuilt, cells = parts["(mean)"] + parts["f1"] + parts["f2:f3"], run.table("cells")
    for column, near in [("interaction_norm", additive), ("reconstruction_error", rebuilt)]:
        assert cells[column].to_numpy() == approx(np.linalg.norm(W - near, axis=-1).ravel())
    again = syntope.decompose(run).metrics["shares"]
    assert [name for name, share in again.items() if share > 1e-10] == ["f1", "f2:f3"]


@pytest.mark.parametrize("form", ["shuffled", "columns", "csv", "fortran", "big-endian"])
def test_every_form_of_a_grid_gives_the_same_shares(form):
    spread = frame(W).with_columns(pl.col("vector").list.get(i).alias(f"d{i}") for i in range(5))
    spread.drop("vector").write_csv("cells.csv")
    source = {
        "shuffled": lambda: parquet(frame(W).sample(fraction=1, shuffle=True, seed=0)),
        "columns": lambda: parquet(spread.drop("vector")),
        "csv": lambda: "cells.csv",
        "fortran": lambda: array(np.asfortranarray(W)),
        "big-endian": lambda: array(W.astype(">f8")),
    }[form]()
    run = syntope.decompose(source, factors=["f1", "f2", "f3"], permutations=0)
    assert run.metrics["shares"] == approx(syntope.interactions(W).shares)


def test_replicates_are_averaged_and_their_noise_is_estimated():
    truth = noise(6, 1, 40) + noise(1, 7, 40, seed=1)
    copies = [truth + 0.5 * noise(6, 7, 40, seed=seed) for seed in range(2, 6)]
    run = syntope.decompose(parquet(pl.concat(map(frame, copies))), permutations=0)
    assert run.metrics["shares"] == approx(syntope.interactions(truth).shares, abs=0.015)

    energies = run.table("energies")[1:]
    _, *of_means = syntope.interactions(np.mean(copies, axis=0)).energies.values()
    assert energies["energy"].to_list() == approx(of_means)
    assert energies["noise"].to_numpy() == approx(np.array([5, 6, 30]) * 40 * 0.25 / 4, rel=0.05)
    assert energies["noise"][-1] == approx(energies["energy"][-1], rel=0.1)  # the pair is all noise
    width = energies["share_high"] - energies["share_low"]
    true_shares = pl.Series(syntope.interactions(truth).shares.values()).round(12)
    assert true_shares.is_between(energies["share_low"], energies["share_high"]).all()
    assert width.is_between(1e-4, 0.1).all()


def test_the_permutation_baseline_tells_structure_from_chance():
    w = noise(5, 6, 8) + 2 * noise(5, 1, 8, seed=1)
    rows = {r["component"]: r for r in syntope.decompose(array(w)).table("energies").to_dicts()}
    assert rows["f1"]["chance_share"] == approx(4 / 29)
    assert rows["f1"]["chance_share"] < rows["f1"]["chance_high"] < rows["f1"]["share"]
    assert rows["f1"]["p_value"] == 1 / 200
    assert rows["f2"]["p_value"] > 0.5


def test_a_missing_cell_is_named_or_else_predicted(command):
    w = noise(3, 1, 4) + noise(1, 4, 4, seed=1)
    source = parquet(frame(w).filter(pl.int_range(12) != 6))
    assert "the cell f1='1', f2='2' is missing" in command("decompose", source).refusal

    run = syntope.decompose(source, missing="fit", permutations=3)
    assert run.table("predictions")["cell"].to_list() == [["1", "2"]]
    assert matrix(run.table("predictions"))[0] == approx(w[1, 2], abs=1e-6)
    assert run.metrics["shares"]["(higher)"] < 1e-15
    refusal = command("decompose", source, "--missing", "fit", "--max-order", 2).refusal
    assert "do not determine f1='1', f2='2'" in refusal


def test_projection_removes_an_interaction_that_no_output_can_see():
    v = noise(3, 6, seed=3)
    unseen = np.linalg.svd(v - v.mean(0))[2][2:]
    u = noise(4, 1, 6) + noise(1, 5, 6, seed=1) + noise(4, 5, 4, seed=2) @ unseen
    assert syntope.decompose(array(u)).metrics["shares"]["f1:f2"] > 0.1
    projected = syntope.decompose(array(u), project=array(v, "v.npy"))
    assert projected.metrics["shares"]["f1:f2"] < 1e-20
    assert projected.metrics["dimension"] == 2


def test_an_arrays_axes_can_be_named_and_it_takes_no_pooling(command):
    source = array(noise(2, 3, 4))
    assert list(syntope.decompose(source, factors="a,b").metrics["shares"]) == ["a", "b", "a:b"]
    assert "are f1, f2" in command("decompose", source, "--factors", "a").refusal
    assert "vectors already" in command("decompose", source, "--pooling", "first").refusal


def test_thirteen_factors_need_a_highest_order(command):
    source = array(noise(*[2] * 13, 1))
    assert "--max-order" in command("decompose", source).refusal
    shares = syntope.decompose(source, max_order=1, permutations=0).metrics["shares"]
    assert (len(shares), sum(shares.values())) == (14, approx(1))


def test_components_are_exported_for_numpy(command):
    syntope.decompose(array(W), permutations=0).export("out.npz", "npz", "components")
    loaded = np.load("out.npz")
    assert loaded["vector"][loaded["component"] == "(mean)"][0] == approx(W.mean((0, 1, 2)))


def test_bad_vectors_are_refused_with_their_cause(command, write):
    holed = W.copy()
    holed[2, 1, 0, 3] = np.nan
    whole = Path(array(W)).read_bytes()
    for source, message in [
        (array(holed, "nan.npy"), "the vector of f1='2', f2='1', f3='0' has a NaN"),
        (array(np.array([{}, {}]), "pickled.npy"), "pickled"),
        (array(np.ones(3), "flat.npy"), "(n1, …, nk, d)"),
        (write("short.npy", whole[:-8]), "truncated"),
        (write("text.npy", "1 2 3"), "not a .npy file"),
        (write("ragged.csv", "f,vector\na,1 2\nb,1 2 3\n"), "line 3: this vector has 3 numbers"),
        (write("word.csv", "f,x\na,1\nb,2\nc,two\n"), "line 4, column x: 'two' is not a number"),
        (write("texts.csv", "f,text\na,b\n"), "--model"),
    ]:
        assert message in command("decompose", source).refusal
    assert all(run.status == "failed" for run in syntope.Store().runs())
