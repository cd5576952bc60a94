"""Rows that share a cell are items, replicates or mere variants, as the table shows."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from pytest import approx

import syntope
from tests import tiny_models
from tests.core.embeddings.test_interactions import noise
from tests.jobs.embeddings.test_decompose import frame

FORMS = [
    (
        f"lemma{lemma}",
        f"w{lemma} w{4 + person} w{7 + plural}",
        f"V;{person};{'PL' if plural else 'SG'}",
    )
    for lemma, person, plural in product(range(4), (1, 2), (0, 1))
]


def unimorph(write, forms):
    source = write("forms.tsv", "".join("\t".join(form) + "\n" for form in forms))
    return {"source": source, "grid_format": "unimorph"}


def table(write, forms):
    return {"source": pl.DataFrame(forms, ["lemma", "text", "features"], orient="row")}


@pytest.fixture
def tiny():
    tiny_models.save("BertModel", "tiny")
    return {"model": "tiny"}


@pytest.mark.parametrize(("saved", "n_variants"), [(table, 1), (unimorph, 8)])
def test_variant_forms_are_averaged_and_make_no_other_cell_noisy(write, tiny, saved, n_variants):
    variants = [(lemma, f"{form} w9", features) for lemma, form, features in FORMS[:n_variants]]
    given = saved(write, FORMS + variants) | tiny
    for run in (syntope.decompose(**given), syntope.decompose(syntope.embed(**given))):
        found = run.table("energies")[1:]
        assert found["share"].to_list() == approx(found["energy"] / found["energy"].sum())
        assert "additive_share_low" not in run.metrics


def test_a_second_text_in_most_cells_is_a_replicate(write, tiny):
    others = [(lemma, f"{form} w9", features) for lemma, form, features in FORMS[:10]]
    assert syntope.decompose(**table(write, FORMS + others), **tiny).metrics["noise_share"] > 0


def test_a_line_that_was_pasted_twice_changes_nothing(write, tiny):
    def energies(**given):
        return syntope.decompose(**given).table("energies").select("share", "p_value")[1:]

    clean, twice = (energies(**table(write, forms), **tiny) for forms in (FORMS, FORMS + FORMS))
    assert twice.to_numpy() == approx(clean.to_numpy())
    cells = frame(noise(4, 5, 6))
    assert energies(source=pl.concat([cells, cells[:1]])).equals(energies(source=cells))


def results(source, **options):
    run = syntope.decompose(source, permutations=0, resamples=20, components=False, **options)
    return run.table("energies")["share", "share_high", "noise"][1:].to_numpy()


@pytest.mark.parametrize("terms", [None, "f1 + f2"], ids=["whole", "ragged"])
def test_copies_of_replicates_are_no_sample(terms):
    rows = frame(noise(5, 1, 1, 6) + noise(5, 4, 3, 6, seed=1))
    clean = rows.drop("f3")[2:]  # the first cell has one row
    for pasted in (pl.concat([clean, clean]), pl.concat([clean, clean[::2]])):
        assert results(pasted, terms=terms) == approx(results(clean, terms=terms))


def test_rows_that_are_alike_for_lack_of_noise_or_by_chance_are_replicates():
    grid = noise(4, 3, 6)
    share, high, of_noise = results(pl.concat([frame(grid)] * 3)).T
    assert share == approx(list(syntope.interactions(grid).shares.values())) == high
    assert of_noise == approx(0)
    ratings = np.random.default_rng(0).integers(3, size=(4, 3, 9, 1)).astype(float)
    run = syntope.decompose(pl.concat([frame(ratings).drop("f3")] * 2), permutations=0)
    assert set(run.table("cells")["replicates"]) == {9}


def test_lemmas_that_are_no_factor_are_the_items(write, tiny):
    given = unimorph(write, FORMS) | tiny | {"factors": ["person", "number"]}
    found, named = syntope.decompose(**given), syntope.decompose(**given, item="lemma")
    assert found.table("energies").equals(named.table("energies"))


def test_a_column_that_crosses_the_named_factors_gives_the_items():
    offsets, effects = 5 * noise(8, 1, 1, 10), noise(2, 3, 10, seed=1)
    cells = frame(offsets + effects + 0.1 * noise(8, 2, 3, 10, seed=2))
    found = syntope.decompose(cells.rename({"f1": "noun"}), factors=["f2", "f3"])
    truth = syntope.interactions(effects, ["f2", "f3"]).shares
    assert found.metrics["shares"] == approx(truth, abs=0.02)
    assert found.table("energies")["p_value"].max() < 0.05
    numbered = syntope.decompose(cells.rename({"f1": "replicate"}), factors=["f2", "f3"])
    assert numbered.metrics["noise_share"] > 0.5
