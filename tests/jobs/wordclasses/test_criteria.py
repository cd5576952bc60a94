import random

import polars as pl
import pytest
from pytest import approx

import syntope
from syntope_core.wordclasses.disentanglement import implicit_disentanglement
from tests import languages, literal


def test_the_papers_matrix_gives_its_figures():
    found = implicit_disentanglement([[0.202, 0.049], [0.212, 0.537]])
    assert {k: round(v, 3) for k, v in found.items()} == {
        "certainty": 0.667,
        "lambda": 0.522,
        "mu": 0.408,
    }


@pytest.mark.parametrize(("seed", "window"), [(0, 3), (1, 3), (2, 2), (3, 4)])
def test_each_local_decision_equals_a_brute_force_rescore(write, seed, window):
    rng, words = random.Random(seed), "abcdefghij"
    sentences = [rng.choices(words, k=rng.randint(1, 7)) for _ in range(40)]
    gold = {word: "XYZ"[n % 3] for n, word in enumerate(words)}
    write("gold.tsv", "".join(f"{word}\t{tag}\n" for word, tag in gold.items()))
    options = {"partition": "gold.tsv", "unit": f"window:{window}", "test_min_count": 1}
    run = syntope.criteria(write("a.txt", languages.text(sentences)), **options)

    decisions = run.table("decisions")
    assert len(decisions) == 50
    for criterion, word, _, tag, chosen, correct, margin in decisions.rows():
        costs = {k: literal.cost(criterion, sentences, gold | {word: k}, window) for k in "XYZ"}
        least, second = sorted(costs.values())[:2]
        assert (costs[chosen], margin) == approx((least, second - least), abs=1e-5)
        assert (tag, correct) == (gold[word], chosen == gold[word])
    assert run.metrics["accuracy"] == approx(
        dict(decisions.group_by("criterion").agg(pl.mean("correct")).rows())
    )


def test_abstraction_beats_brown_on_the_treebank(ewt):
    run = syntope.criteria(ewt, partition="gold:upos")
    percent = {name: round(100 * rate, 1) for name, rate in run.metrics["accuracy"].items()}
    assert percent == {"abstraction": 77.0, "ci": 75.9, "brown": 72.4, "mk": 46.9, "plain": 20.9}
    [brown] = run.table("criteria").filter(criterion="brown").to_dicts()
    assert brown["both"] + brown["only_criterion"] == approx(brown["accuracy"])


def test_a_tiny_class_can_be_left_out(toy, write):
    gold = languages.TAGS | {languages.LEXICON["NOUN"][-1]: "TINY"}
    write("gold.tsv", "".join(f"{word}\t{tag}\n" for word, tag in gold.items()))
    assert "TINY" in syntope.criteria(toy, partition="gold.tsv").table("decisions")["chosen"]
    decisions = syntope.criteria(toy, partition="gold.tsv", min_class_count=200).table("decisions")
    assert "TINY" not in {*decisions["chosen"], *decisions["gold"]}


def test_a_class_too_small_to_hold_a_tested_word_is_not_offered(toy, write):
    tags = languages.TAGS | {"once": "TINY"}
    gold = write("gold.tsv", "".join(f"{word}\t{tag}\n" for word, tag in tags.items()))
    run = syntope.criteria(
        [toy, write("once.conllu", languages.row(1, "once", "X"))], partition=gold
    )
    assert (run.metrics["classes"], run.warnings) == (len(languages.LEXICON), [])
    assert "TINY" not in run.table("decisions")["chosen"]
