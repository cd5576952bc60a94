"""A summary's headlines are real metrics: of the releases' jobs, or of a tagger's."""

import json

import syntope
from syntope.cli import metrics
from syntope.meanings import MEANINGS
from syntope_jobs.specs import KINDS
from tests import tiny_models
from tests.conftest import ROOT
from tests.jobs.tagging.conftest import as_conllu, tagged_sentences


def test_each_kind_of_job_has_headlines_that_it_really_reports(trained, write):
    assert metrics.HEADLINES.keys() == KINDS.keys()
    reported = {kind: set() for kind in KINDS}
    for file in ROOT.glob("tests/promises/releases/*/store/runs/*/manifest.json"):
        manifest = json.loads(file.read_text())
        reported[manifest["kind"]] |= set(manifest["metrics"])
    reported["induce"].add("moved_words")  # the releases' jobs did not report this
    gold = write("gold.conllu", as_conllu(tagged_sentences(5)))
    for tagger in (trained.file, ROOT / "tests/taggers/format-4.tagger"):  # the second has lemmas
        reported["evaluate"] |= set(syntope.evaluate(tagger=tagger, gold=gold).metrics)
    tagged = syntope.tag(gold, tagger=trained.file)
    reported["tag"] |= set(syntope.tag(gold, tagger=trained.file, after=tagged).metrics)
    reported["find"] |= set(syntope.find(tagged, "[]").metrics)
    words, model = tiny_models.sentences(20), ROOT / "tests/taggers/tiny-bert"
    reported["induce"] |= set(syntope.induce(words, classes=2, model=model).metrics)
    reported["train"] |= set(
        syntope.train(words, labels={"w0": "A", "w5": "B"}, model=model).metrics
    )
    reported["ask"] |= set(trained.ask(sentences=1).metrics)
    grid = {"template": "{a} {b}", "factors": {"a": words[0][:2], "b": ["w20", "w21", "w22"]}}
    tiny_models.save("GPT2LMHeadModel", "gpt2")
    held_out = syntope.decompose(grid, model="gpt2", holdout=0.3, control="trigrams")
    reported["decompose"] |= set(held_out.metrics)
    text = write("text.txt", "\n".join(map(" ".join, tiny_models.sentences(100))))
    of_pairs = {"match": "[] []", "factors": ["1.word", "2.word"], "folds": 2, "permutations": 0}
    reported["decompose"] |= set(syntope.decompose(text, model="gpt2", **of_pairs).metrics)
    edited = syntope.intervene(inputs=grid, outputs=grid, model="gpt2", component="a", edit="swap")
    reported["intervene"] |= set(edited.metrics)
    for kind, names in metrics.HEADLINES.items():
        assert set(names) <= reported[kind], kind
    assert set(MEANINGS) <= set().union(*metrics.HEADLINES.values())
