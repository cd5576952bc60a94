"""A run's classifier and eraser: the theorems, each beside a control that breaks it."""

import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
from pytest import approx
from scipy.linalg import orth
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

import syntope
from syntope_core.embeddings.applying import moments
from syntope_core.embeddings.applying.erasure import leace
from tests.service.server.serving import TOKEN, application, serving

D = 12
CASES = np.array(["nom", "acc", "it's"])
QUICK = {"ray": "off", "progress": False, "resamples": 0, "permutations": 0}


def nouns(n_rows, seed, dimension=D):
    """Rows with unequal counts, whose number goes with their case, in slanted noise."""
    model, rng = np.random.default_rng(0), np.random.default_rng(seed)
    of_case, of_number = model.normal(size=(2, 3, dimension))
    slant = model.normal(size=(dimension, dimension)) / dimension**0.5
    case = rng.choice(3, n_rows, p=[0.55, 0.3, 0.15])
    number = (rng.random(n_rows) < np.array([0.2, 0.7, 0])[case]).astype(int)
    x = 50 + of_case[case] + of_number[number] + 2 * rng.normal(size=(n_rows, dimension)) @ slant
    return pl.DataFrame(
        {"case": CASES[case], "number": np.array(["sg", "pl"])[number], "vector": x}
    )


def matrix(rows):
    return rows["vector"].to_numpy()


def spread_of_means(x, labels):
    labels = np.asarray(labels)
    return np.ptp([x[labels == value].mean(0) for value in set(labels)], axis=0).max()


def probe(x, labels):
    """How far a logistic regression's accuracy is above that of the commonest label."""
    labels, x = np.asarray(labels), x - x.mean(0)
    chance = np.unique(labels, return_counts=True)[1].max() / len(labels)
    return LogisticRegression(C=1e4).fit(x, labels).score(x, labels) - chance


def damage(erase, x):
    return np.square(erase(x) - x).sum(1).mean()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return str(tmp_path_factory.mktemp("factors") / "store")


@pytest.fixture(scope="module")
def rows():
    return nouns(600, seed=1)


@pytest.fixture(scope="module")
def run(rows, store):
    """One cell is missing."""
    return syntope.decompose(rows, missing="fit", store=store, name="nouns", **QUICK)


def test_after_erasing_the_means_are_equal_and_a_probe_is_at_chance(run, rows):
    x, erased = matrix(rows), run.eraser("case")(matrix(rows))
    assert spread_of_means(erased, rows["case"]) < 1e-6
    assert probe(erased, rows["case"]) == approx(0, abs=1e-9)
    assert probe(erased, rows["number"]) > 0.1

    component = run.table("components").filter(component="case")["vector"].to_list()
    span = orth(np.array(component).T, rcond=1e-5)  # which misses what number tells of case
    assert probe(x - x @ span @ span.T, rows["case"]) > 0.02


def test_several_factors_are_erased_together_and_not_in_turn(run, rows):
    x, both = matrix(rows), run.eraser(["case", "number"])
    assert both.rank == 3
    assert all(spread_of_means(both(x), rows[factor]) < 1e-6 for factor in ("case", "number"))
    in_turn = run.eraser("number")(run.eraser("case")(x))
    assert spread_of_means(in_turn, rows["number"]) > 0.1


def test_the_eraser_is_the_papers_and_does_the_least_damage(run, rows):
    x, eraser = matrix(rows), run.eraser("case")
    centred, labels = x - x.mean(0), rows["case"].to_dummies().to_numpy()
    values, vectors = np.linalg.eigh(np.cov(x.T))
    whiten = vectors / np.sqrt(values) @ vectors.T
    span = orth(whiten @ centred.T @ labels, rcond=1e-8)
    expected = x - centred @ (np.linalg.inv(whiten) @ span @ span.T @ whiten).T
    assert eraser(x) == approx(expected, abs=1e-4)
    assert eraser.rank == 2

    orthogonal = eraser.remove.T @ eraser.remove
    assert damage(eraser, x) < 0.9 * damage(lambda x: x - centred @ orthogonal, x)


def test_erasing_twice_changes_nothing_more(run):
    eraser, new = run.eraser("number"), np.random.default_rng(0).normal(size=(5, D))
    assert eraser(eraser(new)) == approx(eraser(new), abs=1e-9)
    assert eraser(new) != approx(new, abs=0.1)


@pytest.mark.parametrize("n_rows", [20, 64, 66])
def test_with_few_rows_the_means_are_equal_and_new_vectors_are_not_blown_up(n_rows):
    rng = np.random.default_rng(0)
    x, new = (rng.normal(size=(n, 64)) / np.arange(1, 65) for n in (n_rows, 200))
    codes = np.arange(n_rows) % 3
    found = moments.of_rows([3], codes[:, None], np.array_split(x, 3))
    read, remove = leace([found.factors[0]], found.axes)

    def erase(x, read=read):
        return x - (x - found.mean) @ read.T @ remove

    assert spread_of_means(erase(x), codes) < 1e-9
    orthogonal = damage(lambda x: erase(x, remove), new)
    assert damage(erase, new) < orthogonal
    if n_rows >= 64:
        whitened = found.axes.times_power(remove, -1)
        literal = np.linalg.solve(whitened @ remove.T, whitened)
        assert damage(lambda x: erase(x, literal), new) > 2 * orthogonal


def test_the_classifier_is_as_good_as_a_linear_discriminant_on_new_rows(run, rows):
    new, classifier = nouns(2000, seed=4), run.classifier("case")
    usual = LinearDiscriminantAnalysis().fit(matrix(rows), rows["case"])
    labels, probabilities = classifier(matrix(new)), classifier.probabilities(matrix(new))
    assert (labels == new["case"].to_numpy()).mean() > usual.score(matrix(new), new["case"]) - 0.005
    assert classifier.values == rows["case"].unique(maintain_order=True).to_list()
    assert labels.tolist() == [classifier.values[i] for i in probabilities.argmax(1)]
    expected = usual.predict_proba(matrix(new))[
        :, np.searchsorted(usual.classes_, classifier.values)
    ]
    assert np.abs(probabilities - expected).mean() < 0.01


def test_a_grid_without_noise_loses_just_one_component_and_is_labelled_rightly(store):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(3, 1, 40)), rng.normal(size=(1, 4, 40))
    run = syntope.decompose(a + b, factors=["a", "b"], store=store, **QUICK)
    assert run.eraser("a")(a + b) == approx(np.broadcast_to(a.mean(0) + b, (3, 4, 40)), abs=1e-5)
    assert run.classifier("b")(a + b).tolist() == [[*"0123"]] * 3


def test_factors_that_leave_nothing_or_everything_to_erase(store):
    x = np.random.default_rng(0).normal(size=(5, 1, 3))
    run = syntope.decompose(x, store=store, **QUICK)
    assert (run.eraser("f2")(x) == x).all()
    assert run.classifier("f2").probabilities(x) == approx(1)
    with pytest.warns(UserWarning, match="maps every vector to the mean"):
        assert run.eraser("f1")(x[0, 0]) == approx(x.mean((0, 1)))
    alike = syntope.decompose(np.ones((2, 2, 3)), store=store, **QUICK)
    assert alike.eraser("f1").rank == 0
    assert alike.classifier("f1").probabilities(x) == approx(0.5)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_arrays_and_tensors_keep_their_shape_and_type(run, rows, dtype):
    x = matrix(rows)[:6].reshape(2, 3, D).astype(dtype)
    eraser, classifier = run.eraser("case"), run.classifier("case")
    for apply in (eraser, classifier.probabilities, classifier.log_probabilities):
        array, tensor = apply(x), apply(torch.tensor(x))
        assert (array.dtype, array.shape[:2]) == (dtype, (2, 3))
        assert tensor.dtype == getattr(torch, dtype)
        assert tensor.numpy() == approx(array, rel=2e-3, abs=1e-4)
        assert apply(torch.tensor(x, device="meta")).is_meta
    assert classifier(torch.tensor(x)).tolist() == classifier(x).tolist()
    assert classifier(x[0, 0].tolist()) == classifier(x)[0, 0]
    assert eraser(x[:0]).shape == (0, 3, D)


def test_gradients_pass_and_columns_of_lists_are_vectors(run, rows):
    eraser, x = run.eraser("case"), torch.tensor(matrix(rows)[:2], requires_grad=True)
    assert torch.autograd.gradcheck(eraser, x)
    assert torch.autograd.gradcheck(run.classifier("case").log_probabilities, x)
    column = rows["vector"].arr.to_list()
    assert eraser(column) == approx(eraser(matrix(rows)))
    assert eraser(column.to_pandas()) == approx(pickle.loads(pickle.dumps(eraser))(matrix(rows)))


def test_a_reopened_run_needs_no_torch(run, store):
    code = (
        f"import sys, syntope; run = syntope.Store({store!r}).run('nouns'); x = [50] * {D}\n"
        "print(run.classifier('case')(run.eraser('number')(x)), {'torch', 'ray'} & {*sys.modules})"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed == f"{run.classifier('case')(run.eraser('number')([50] * D))} set()\n"


def test_a_server_gives_the_same_classifier(run, rows, store):
    served = application(TOKEN, store=store)
    with serving(served) as url:
        remote = syntope.Client(url, TOKEN).run("nouns").classifier("case")
    served.state.service.dispatcher.stop()
    assert remote.values == run.classifier("case").values
    assert remote.probabilities(matrix(rows)) == approx(
        run.classifier("case").probabilities(matrix(rows))
    )


def test_mistakes_are_named(run, store):
    bare = syntope.decompose(np.ones((2, 2, 3)), components=False, store=store, **QUICK)
    for mistake, message in [
        (lambda: run.eraser("Case"), "no factor 'Case' among case, number"),
        (lambda: run.eraser("case", layer=3), "have no layers"),
        (lambda: run.eraser("case")(np.zeros((D, 5))), rf"shape \({D}, 5\), but .* {D} coord"),
        (lambda: run.eraser("case")(torch.zeros(())), r"shape \(\)"),
        (lambda: run.eraser("case")([[1], [1, 2]]), "differ in length"),
        (lambda: run.classifier("case")(["a text"]), "real numbers"),
        (lambda: run.classifier("case")([np.nan] * D), "NaN"),
        (lambda: bare.eraser("f1"), "without --no-components"),
    ]:
        with pytest.raises(syntope.InputError, match=message):
            mistake()


def test_a_run_that_kept_only_its_components_allows_for_the_noise(store, monkeypatch):
    """As runs of 0.2.0 did. The fitted cells alone would make the classifier sure of everything."""
    rng = np.random.default_rng(0)
    a, b = rng.choice(3, 400, p=[0.6, 0.3, 0.1]), rng.choice(2, 400)
    x = 0.5 * rng.normal(size=(3, D))[a] + rng.normal(size=(400, D))
    rows = pl.DataFrame({"a": CASES[a], "b": CASES[b], "vector": x})
    run = syntope.decompose(rows, store=store, **QUICK)
    expected = run.classifier("a").probabilities(x)
    monkeypatch.setattr(run, "tables", ["cells", "components", "energies"])
    assert np.abs(run.classifier("a").probabilities(x) - expected).mean() < 0.04
    assert spread_of_means(run.eraser("a")(x), a) < 1e-6
