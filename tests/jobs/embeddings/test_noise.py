"""Shares, intervals and rankings allow for the replicates' noise, however many each cell has."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import syntope
from tests.core.embeddings.test_interactions import literal, noise
from tests.jobs.embeddings.test_decompose import frame

SHAPE, D = (6, 5), 32
ADDITIVE = 0.5 * noise(6, 1, D) + 0.5 * noise(1, 5, D, seed=1)


def sampled(w, counts, seed):
    """A table with so many rows in each cell, each with noise of variance 1."""
    copies = (
        frame(w + noise(*w.shape, seed=10 * seed + copy)).filter(counts.ravel() > copy)
        for copy in range(counts.max())
    )
    return pl.concat(copies)


def one_to_three(seed):
    return np.random.default_rng(seed).integers(1, 4, SHAPE)


@pytest.mark.parametrize("counts", [one_to_three, lambda seed: np.full(SHAPE, 3)], ids=["1-3", "3"])
def test_noise_makes_no_interaction_in_an_additive_grid(counts):
    runs = [
        syntope.decompose(sampled(ADDITIVE, counts(seed), seed), permutations=0)
        for seed in range(1, 6)
    ]
    assert np.mean([run.metrics["additive_share"] for run in runs]) > 0.9
    assert [run.table("energies")["share_low"][-1] for run in runs] == [0] * 5
    assert [run.metrics["additive_share_high"] for run in runs] == approx([1] * 5)


def test_cells_with_few_and_noisy_rows_make_no_interaction_significant():
    few = one_to_three(0) == 1

    def p_value(seed):
        copies = (
            frame(
                ADDITIVE + np.where(few, 2, 0.5)[..., None] * noise(*SHAPE, D, seed=seed + copy)
            ).filter(~few.ravel() | (copy < 2))
            for copy in range(6)
        )
        return syntope.decompose(pl.concat(copies), resamples=0).table("energies")["p_value"][-1]

    assert sum(p_value(seed) <= 0.05 for seed in range(10, 60, 10)) <= 1


def test_the_least_compositional_cell_is_the_idiom_and_not_one_with_few_replicates(command):
    counts, w = np.where(one_to_three(0) == 1, 1, 8), ADDITIVE.copy()
    counts[2, 3] = 8
    w[2, 3] += 0.9
    sampled(w, counts, seed=1).write_parquet("cells.parquet")
    shown = command("decompose", "cells.parquet", "--permutations", 0).out
    listed = shown.partition("least compositional")[2].partition("\n\n")[0].splitlines()[1:]
    assert [line.split()[:2] for line in listed] == [["2", "3"]]
    syntope.Store().run("last").report("page.html")
    section = Path("page.html").read_text().partition('id="least-compositional"')[2]
    assert re.findall(r"<bdi>(\d \d)<", section.partition("</section>")[0]) == ["2 3"]


@pytest.mark.parametrize(("n_items", "d"), [(2, 1), (3, 1), (2, 16), (3, 16)])
def test_noise_among_a_few_items_singles_out_no_cell(n_items, d):
    """The vectors have 32 coordinates, and vary in `d` directions."""
    w = noise(8, 1, d) + noise(1, 8, d, seed=1)
    copies = (
        frame((w + noise(*w.shape, seed=2 + n)) @ noise(d, 32)).with_columns(
            lemma=pl.lit(f"lemma {n}")
        )
        for n in range(n_items)
    )
    run = syntope.decompose(pl.concat(copies), item="lemma", permutations=0)
    assert run.table("cells")["interaction_norm_low"].max() == 0


def test_three_items_single_out_an_idiom():
    w = ADDITIVE.copy()
    w[2, 3] += 3
    copies = (frame(w + noise(*w.shape, seed=2 + n)).with_columns(lemma=n) for n in range(3))
    cells = syntope.decompose(pl.concat(copies), item="lemma", permutations=0).table("cells")
    assert cells.filter(pl.col("interaction_norm_low") > 0)["cell"].to_list() == [["2", "3"]]


def test_rounding_singles_out_no_cell(command):
    np.save("additive.npy", ADDITIVE.astype(np.float32))
    assert "least compositional" not in command("decompose", "additive.npy").out


def test_each_cell_loses_the_noise_that_it_gets_from_every_other():
    counts = one_to_three(0)
    table = sampled(3 * noise(*SHAPE, D), counts, seed=1)
    run = syntope.decompose(table, permutations=0, resamples=0)
    by_cell = [np.array(rows["vector"].to_list()) for rows in table.partition_by("f1", "f2")]
    own = np.array([rows.var(0).sum() * len(rows) / max(len(rows) - 1, 1) for rows in by_cell])
    n = counts.ravel()
    variances = np.where(n > 1, own / n, own @ n / n[n > 1].sum())
    weights = literal(np.eye(30).reshape(*SHAPE, 30))["f1:f2"].reshape(30, 30)
    squares = np.square(weights @ [rows.mean(0) for rows in by_cell]).sum(1)
    found = run.table("cells")["interaction_norm"].to_numpy()
    assert found**2 == approx(squares - weights**2 @ variances)
    assert run.table("energies")["noise"][-1] == approx((weights**2 @ variances).sum())
