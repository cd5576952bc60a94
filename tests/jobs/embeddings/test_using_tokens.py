"""What a decomposition of a corpus's tokens is good for: ranking phrases, and erasing a factor."""

import random
from itertools import product

import numpy as np
import pytest
from pytest import approx
from rich.console import Console
from sklearn.linear_model import LogisticRegression

import syntope
from syntope.cli.excerpts import build_excerpts
from syntope_jobs.embeddings.steps import memory
from tests.jobs.embeddings.test_tokens import NOUNS, Plain, conllu, embed, folder  # noqa: F401

QUICK = {"job": syntope.decompose, "resamples": 0, "permutations": 0}


def test_the_commonest_pair_is_found_to_be_the_idiom(embed, tmp_path):  # noqa: F811
    """The tiny model knows no idioms, so this one's words are spelt unlike their lemmas."""
    rng = random.Random(0)
    pairs = [*product(["red", "big", "new", "hot"], ["kol", "man", "pir", "tan", "dog"])]
    counts = dict.fromkeys(pairs[::2], 1) | dict.fromkeys(pairs[1::2], 4) | {("odd", "kol"): 3}
    counts["hot", "dog"] = 40
    text = ""
    for (adjective, noun), count in counts.items():
        forms = ("QQQ", "ZZZ") if (adjective, noun) == ("hot", "dog") else (adjective, noun)
        for _ in range(count):
            before = "".join(rng.choices("abcdefgh", k=rng.randint(4, 6)))
            words = [(before, before, "X"), (forms[0], adjective, "ADJ"), (forms[1], noun, "NOUN")]
            text += conllu([(n, *word, "_", "_") for n, word in enumerate(words, 1)])
    (tmp_path / "pairs.conllu").write_text(text)
    options = {"match": '[tag="ADJ"] [tag="NOUN"]', "factors": ["1.lemma", "2.lemma"]}
    run = embed(tmp_path / "pairs.conllu", layers=[0, 2], **options, **QUICK)

    first, second, *_, last = run.table("phrases").filter(layer=2).iter_rows(named=True)
    assert (first["rank"], first["cell"], first["count"]) == (1, ["hot", "dog"], 40)
    assert first["idiomaticity_low"] > second["idiomaticity"]
    assert (last["cell"], last["rank"], last["idiomaticity"]) == (["odd", "kol"], None, None)
    assert last["withheld"] == "one of its words has no other partner"
    assert (run.metrics["phrases"], run.metrics["ranked_phrases"]) == (21, 20)
    console = Console(record=True, width=200)
    console.print(*build_excerpts(run))
    printed = console.export_text()
    assert "1  hot dog" in printed
    assert "least compositional" not in printed


def test_after_erasing_a_probe_on_the_tokens_is_at_chance(embed, folder):  # noqa: F811
    run = embed(layers=[1, 2], factors=["Case"], item="lemma", **QUICK)
    plain = Plain(folder / "BertModel")
    tokens = [(text, place, rows[place]) for text, rows in NOUNS.items() for place in (1, 3)]
    x = np.array([plain.words(text, place)[1] for text, place, _ in tokens])
    cases = np.array([row[4].removeprefix("Case=") for _, _, row in tokens])
    chance = np.unique(cases, return_counts=True)[1].max() / len(cases)

    def probe(x):
        return LogisticRegression(C=100).fit(x - x.mean(0), cases).score(x - x.mean(0), cases)

    assert probe(run.eraser("Case", layer=1)(x)) == approx(chance)
    assert probe(x) > 0.9
    assert (run.classifier("Case", layer=1)(x) == cases).mean() > 0.9
    assert len(run.classifier("lemma").values) == 12
    assert "phrases" not in run.tables


def test_a_shard_of_tokens_must_fit_in_the_memory(embed, monkeypatch):  # noqa: F811
    monkeypatch.setattr(memory, "_PER_SUMMED_NUMBER", 1 << 30)
    with pytest.raises(syntope.InputError, match="shard's tokens need more --memory"):
        embed(factors=["Case"], max_per_cell=3, memory="1GB")
