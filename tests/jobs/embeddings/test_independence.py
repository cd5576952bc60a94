from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy.special import log_softmax

import syntope
from tests.core.embeddings.test_interactions import literal, noise
from tests.jobs.embeddings.test_decompose import array, matrix

SHAPE, NAMES = (3, 2, 3, 4), ["x1", "x2", "y1", "y2"]
STATEMENTS = [("x1", "x2"), ("y1", "y2"), ("x1", "y2"), ("x1,y1", "x2,y2"), ("x1,y1", "y2")]


def embeddings(logits):
    """Some u and v with these logits, in a basis that hides their structure."""
    flat = logits.reshape(6, 12)
    basis = noise(6, 6, seed=9)
    return basis.reshape(3, 2, 6), np.linalg.solve(basis, flat).T.reshape(3, 4, 6)


def planted(a, b):
    """Logits f(A, C) + g(B, C) + h(x), as in Lemma 2."""

    def without(names, seed):
        return noise(
            *(1 if n in names else s for n, s in zip(NAMES, SHAPE, strict=True)), seed=seed
        )

    return without(b, 1) + without(a, 2) + without("y1,y2", 3) + np.zeros(SHAPE)


def run(u, v, **options):
    return syntope.independence(inputs=array(u, "u.npy"), outputs=array(v, "v.npy"), **options)


def log_probabilities(u, v):
    return log_softmax(np.tensordot(u, v, (-1, -1)), axis=(2, 3))


def largest_log_odds_ratio(u, v, a, b):
    """Of A against B in the softmax itself. It is taken between two outputs if A, B ⊂ x."""
    found = log_probabilities(u, v)
    for names in [a, b] if "y" in a + b else [a, b, "y1,y2"]:
        first = tuple(slice(0, 1 if name in names else None) for name in NAMES)
        found = found - found[first]
    if "x" in a and "x" in b:  # h(x) is free
        found = found - found[:, :, :1, :1]
    return np.abs(found).max()


@pytest.mark.parametrize(("a", "b"), STATEMENTS)
def test_a_planted_independence_holds_and_a_dependence_is_caught(a, b):
    u, v = embeddings(planted(a, b))
    assert largest_log_odds_ratio(u, v, a, b) < 1e-9
    metrics = run(u, v, a=a, b=b).metrics
    assert metrics["violation"] < 1e-10
    assert metrics["holds"]

    u, v = embeddings(planted(a, b) + 0.5 * noise(*SHAPE, seed=4))
    assert largest_log_odds_ratio(u, v, a, b) > 0.1
    metrics = run(u, v, a=a, b=b).metrics
    assert metrics["violation"] > 1e-3
    assert not metrics["holds"]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_pair_energies_are_those_of_the_logits_in_any_basis(device):
    u, v, basis = noise(3, 2, 4), noise(3, 4, 4, seed=1), noise(4, 4, seed=2)
    found = run(u, v, a="x1", b="y1", device=device)
    u_components, v_components = literal(u), literal(v)
    expected = [
        (np.tensordot(i, j, (-1, -1)) ** 2).sum()
        for i, j in product(u_components.values(), v_components.values())
    ]
    assert found.table("pairs")["energy"].to_list() == approx(expected)
    forbidden = found.table("pairs").filter("forbidden")["energy"].sum()
    assert found.metrics["rms_logit"] == approx((forbidden / 72) ** 0.5)

    moved = run(u @ basis, v @ np.linalg.inv(basis).T + 7, a="x1", b="y1")
    for name in ("violation", "rms_logit"):
        assert moved.metrics[name] == approx(found.metrics[name])


def test_without_a_statement_every_pair_is_ranked():
    statements = run(*embeddings(planted("x2", "y1"))).table("statements")
    assert statements["rms_logit"].is_sorted(descending=True)
    assert statements["holds"].to_list() == [False] * 5 + [True]
    assert statements["statement"][-1] == "x2 ⫫ y1"


@pytest.mark.parametrize(("proposition", "a", "b"), [(4, "y1", "y2"), (5, "x1", "x2")])
def test_where_the_span_is_the_whole_space_the_component_itself_vanishes(proposition, a, b):
    additive, free = noise(3, 1, 4) + noise(1, 4, 4, seed=1), noise(3, 4, 4, seed=2)
    sides = (free, additive) if proposition == 4 else (additive, free)
    [row] = run(*sides, proposition=proposition).table("statements").to_dicts()
    assert (row["a"], row["b"], row["holds"], row["spans_space"]) == ([a], [b], True, True)

    # An interaction in a direction that the other side never takes changes no probability.
    hidden = np.concatenate([additive, noise(3, 4, 1, seed=3)], -1)
    blind = np.concatenate([free, np.zeros((3, 4, 1))], -1)
    sides = (blind, hidden) if proposition == 4 else (hidden, blind)
    [row] = run(*sides, proposition=proposition).table("statements").to_dicts()
    assert (row["holds"], row["span"], row["spans_space"]) == (True, 4, False)


def test_proposition_6_finds_each_factor_paired_with_its_own():
    def both(logits):
        found = run(
            np.eye(9).reshape(3, 3, 9), logits.reshape(9, 9).T.reshape(3, 3, 9), proposition=6
        )
        return found.metrics["holds"], found.table("alignment")

    paired = np.eye(3)[:, None, :, None] + 2 * np.eye(3)[None, :, None, :]
    holds, alignment = both(paired)
    assert holds
    assert alignment["share"].to_list() == approx([0.2, 0, 0, 0.8])
    assert alignment.filter("paired")["duality"].to_list() == approx([1, 1])
    assert not both(paired + np.eye(3)[:, None, None, :])[0]


@pytest.mark.parametrize(
    ("statement", "copies"), list(zip(STATEMENTS, [1, 1, 2, 3, 2], strict=True))
)
def test_imposing_a_statement_makes_it_hold_at_the_stated_cost(statement, copies):
    u, v, (a, b) = noise(3, 2, 5), noise(3, 4, 5, seed=1), statement
    edit = run(u, v, a=a, b=b, impose=True)
    assert not edit.metrics["holds"]
    assert syntope.independence(inputs=edit, outputs=edit, a=a, b=b).metrics["violation"] < 1e-10

    new_u = matrix(edit.table("vectors")).reshape(3, 2, 5 * copies)
    new_v = matrix(edit.table("output_vectors")).reshape(3, 4, 5 * copies)
    assert largest_log_odds_ratio(new_u, new_v, a, b) < 1e-5
    p, q = log_probabilities(u, v), log_probabilities(new_u, new_v)
    assert edit.metrics["kl_divergence"] == approx((np.exp(p) * (p - q)).sum() / 6, rel=1e-5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--a x1", "both --a and --b"),
        ("--a x1 --b x1", "must not share"),
        ("--a x1 --b y3", "no factor 'y3' among x1, x2, y1"),
        ("--a x1 --b y1 --proposition 4", "both among the outputs'"),
        ("--proposition 6", "there are 2 and 1"),
        ("--outputs wide.npy", "must lie in one space"),
    ],
)
def test_a_senseless_question_is_refused(command, words, message):
    sides = ["--inputs", array(noise(2, 2, 3), "u.npy"), "--outputs", array(noise(2, 3), "v.npy")]
    array(noise(2, 4), "wide.npy")
    assert message in command("independence", *sides, *words.split()).refusal


def test_a_name_on_both_sides_is_told_apart(command, write):
    write("u.csv", "tense,vector\npast,1 0\npresent,0 1\n")
    sides = ["independence", "--inputs", "u.csv", "--outputs", "u.csv", "--json"]
    assert "in.tense or out.tense" in command(*sides, "--a", "tense", "--b", "out.tense").refusal
    found = command(*sides, "--a", "in.tense", "--b", "out.tense").json["metrics"]
    assert (found["violation"], found["rms_logit"]) == approx((1, 0.5))
