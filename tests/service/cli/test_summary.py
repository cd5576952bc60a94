"""What a job prints when it ends: its main results, with every metric left to `show` and --json."""

import shlex

import numpy as np
import pytest
from pytest import approx

import syntope
from tests.languages import LEXICON


def first_words(text):
    return [line.split()[0] for line in text.splitlines() if line.strip()]


def printed_value(text, name):
    [line] = [line for line in text.splitlines() if line.startswith(f"{name} ")]
    return float(line.split()[1])


def test_induce_prints_its_classes_and_then_a_few_figures(command, toy):
    printed = command("induce", toy, "--classes", 6, "--gold", toy).out
    recorded = syntope.Store().run("last").metrics
    assert first_words(printed) == [
        *["induce", "class", "0", "1", "2", "3", "4", "5"],
        *["metric", "many_to_one", "v_measure", "coverage", "abstraction", "tokens", "types"],
        *["Tables:", "It", "For"],
    ]
    assert " ".join(LEXICON["DET"]) in printed
    for name in ("many_to_one", "abstraction"):
        assert printed_value(printed, name) == approx(recorded[name], abs=1e-6)


@pytest.mark.parametrize("store", [[], ["--store", "my runs"]], ids=["default", "named"])
def test_the_last_line_gives_a_command_that_shows_every_metric(command, toy, store):
    printed = command("score", toy, "--partition", "gold:upos", *store).out
    last_line = printed.splitlines()[-1]
    assert "--json" in last_line
    words = shlex.split(last_line.partition("run: syntope ")[2])
    every_metric = set(command(*words, "--json").json["metrics"])
    assert every_metric <= set(first_words(command(*words).out))
    assert "counts_reused" in every_metric - set(first_words(printed))


def test_evaluate_leads_with_its_accuracy(command, toy):
    printed = command("evaluate", "--partition", f"gold:upos:{toy}", "--gold", toy).out
    assert first_words(printed)[:3] == ["evaluate", "metric", "many_to_one"]
    assert printed_value(printed, "many_to_one") == 1


def test_decompose_leads_with_its_shares(command):
    np.save("w.npy", np.random.default_rng(0).normal(size=(2, 3, 4)))
    printed = command("decompose", "w.npy").out
    assert first_words(printed)[:2] == ["decompose", "component"]
    for component, share in syntope.Store().run("last").metrics["shares"].items():
        assert printed_value(printed, component) == approx(share, abs=1e-6)


def test_several_numbers_of_classes_are_summarised_side_by_side(command, toy):
    printed = command("induce", toy, "--classes", "3,6").out
    assert ["classes", "3", "6"] in [line.split() for line in printed.splitlines()]
    assert "abstraction" in first_words(printed)
    assert "structural_information" not in printed
    assert "structural_information" in command("show", "last").out
