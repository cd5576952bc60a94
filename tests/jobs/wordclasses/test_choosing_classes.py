from itertools import combinations

import polars as pl
import pytest
from pytest import approx

import syntope
from syntope_jobs.wordclasses import induce
from tests import languages, literal
from tests.languages import LEXICON


def test_several_sizes_count_once_and_make_a_run_each(command, toy):
    outcome = command("induce", toy, "--classes", "3,6", "--name", "toy")
    assert outcome.err.count("Counting") == 1
    assert "toy@3" in outcome.out.partition("toy@6")[0].splitlines()[-1]
    alone = syntope.induce(toy, classes=6)
    assert syntope.Store().run("toy@6").table("classes").equals(alone.table("classes"))

    compared = command("compare", alone.id, "toy", "--json").json
    assert [run["metrics"]["classes"] for run in compared] == [6, 3, 6]
    assert compared[1]["agreement"] < compared[2]["agreement"] == approx(1)


def test_resuming_several_sizes_keeps_the_runs_that_finished(monkeypatch, toy):
    write = induce.write_hierarchy

    def stop_at_six(pairs, tokens, number_of_class, job):
        if len(number_of_class) == 6:
            raise KeyboardInterrupt
        write(pairs, tokens, number_of_class, job)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(induce, "write_hierarchy", stop_at_six)
        syntope.induce(toy, classes=[3, 6], name="toy")
    children = syntope.Store().run("toy").resume().children()
    assert [(run.status, run.to_dict()["attempt"]) for run in children] == [
        ("succeeded", 1),
        ("succeeded", 2),
    ]


def test_paths_are_a_real_hierarchy_of_greedy_merges(command, toy, write):
    run, sentences = syntope.induce(toy, classes=6), languages.sentences(3000)
    exported = command("export", "last", "--format", "paths").out
    paths = {word: path for path, word, _ in (line.split("\t") for line in exported.splitlines())}
    scored = syntope.score(toy, partition=write("paths", exported))
    assert scored.metrics["abstraction"] == run.metrics["abstraction"]

    def cost(classes):
        return literal.cost("brown", sentences, classes, 2) / sum(len(s) + 1 for s in sentences)

    for node in (
        run.table("hierarchy").drop_nulls("classes").sort("classes", descending=True).to_dicts()
    ):
        pairs = combinations(set(paths.values()), 2)
        best = min(cost({w: a if p == b else p for w, p in paths.items()}) for a, b in pairs)
        merged = {w: node["path"] if p.startswith(node["path"]) else p for w, p in paths.items()}
        assert (cost(merged), cost(merged) - cost(paths)) == approx((best, node["loss"]))
        paths = merged
        assert len(set(paths.values())) == node["classes"]
    assert run.table("transitions").filter(pl.col("source").is_null())["count"].sum() == 3000


@pytest.mark.parametrize(("start", "n_classes"), [(None, 6), ("gold:upos", 8)])
def test_pinned_words_keep_their_classes_against_the_evidence(toy, write, start, n_classes):
    nouns, verbs = LEXICON["NOUN"], LEXICON["VERB"]
    write("pins.tsv", f"{nouns[0]}\t4\n{verbs[-1]}\t4\n{nouns[1]}\t0\nabsent\t0\n")
    run = syntope.induce(toy, classes=n_classes, pin="pins.tsv", start=start)
    classes = dict(run.table("classes").select("word", "class").rows())
    assert [classes[word] for word in (nouns[0], verbs[-1], nouns[1])] == [4, 4, 0]
    assert set(classes.values()) == set(range(n_classes))
    assert run.warnings == ["1 word(s) of pins.tsv are not in the corpus"]
