import random

import polars as pl
import pytest
from pytest import approx

import syntope
from syntope_core.io import shuffle
from syntope_core.wordclasses.search import sharding
from syntope_jobs.wordclasses.steps import counts
from syntope_workers.runtime import devices
from tests import languages
from tests.languages import LEXICON, TAGS

TRUTH = sorted(sorted(words) for words in LEXICON.values())


def groups(run):
    classes = run.table("classes").group_by("class").agg("word")
    return sorted(sorted(words) for words in classes["word"])


def test_no_move_improves_on_the_generated_grammars_true_classes():
    sentences = languages.sentences(3000)
    best = syntope.information(sentences, TAGS).abstraction
    neighbours = [TAGS | {word: tag} for word in TAGS for tag in LEXICON if tag != TAGS[word]]
    assert all(syntope.information(sentences, f).abstraction < best for f in neighbours)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"seed": 1},
        {"spelling": False},
        {"min_count": 100},
        {"unit": "window:4"},
        {"objective": "ci"},
        {"objective": "brown"},
    ],
    ids=str,
)
def test_the_true_classes_are_recovered(toy, options):
    run = syntope.induce(toy, classes=6, gold=toy, **options)
    assert groups(run) == TRUTH
    assert run.metrics["v_measure"] == approx(1)


@pytest.mark.parametrize(
    "options",
    [
        {"classes": 12},
        {"classes": 12, "objective": "mk"},
        {"classes": 12, "objective": "plain", "unit": "window:2"},
        {"classes": 12, "min_count": 5, "unit": "sentence"},
        {"classes": 130},  # too many for dense tables
    ],
    ids=str,
)
def test_every_word_gets_a_class_and_the_scores_are_those_of_the_classes(prose, options):
    run = syntope.induce(prose, **options)
    classes = run.table("classes")
    assert len(classes) == run.metrics["types"]
    assert set(classes["class"]) == set(range(options["classes"])) >= set(classes["runner_up"])
    assert (classes["runner_up"] != classes["class"]).all()
    assert classes["margin"].is_between(0, float("inf"), closed="left").all()

    exact = syntope.information(prose.read_text().splitlines(), run, unit=run.spec["unit"])
    assert {name: run.metrics[name] for name in vars(exact)} == vars(exact)
    if run.spec["unit"] != "sentence":
        assert run.table("search_trace").select("x", "y").row(-1) == approx((exact.x, exact.y))


def test_the_last_stage_raises_abstraction(prose):
    runs = [syntope.induce(prose, classes=12, objective=name) for name in ("abstraction", "brown")]
    assert runs[0].metrics["abstraction"] > runs[1].metrics["abstraction"]


def test_a_run_warns_when_abstraction_leaves_most_classes_one_word(prose):
    runs = [syntope.induce(prose, classes=300, objective=name) for name in ("abstraction", "ci")]
    assert [any("classes hold one word" in w for w in r.warnings) for r in runs] == [True, False]


def test_splitting_or_shuffling_the_corpus_changes_no_class_but_the_seed_does(prose, write):
    lines = prose.read_text().splitlines(keepends=True)
    random.Random(0).shuffle(lines)
    files = [write(f"{i}.txt", "".join(lines[i::3])) for i in range(3)]
    whole = syntope.induce(prose, classes=12)
    assert syntope.induce(files, classes=12).table("classes").equals(whole.table("classes"))
    assert groups(syntope.induce(prose, classes=12, seed=1)) != groups(whole)


def test_streaming_the_contexts_changes_no_class(prose):
    streamed = syntope.induce(prose, classes=12, memory="600MiB")  # leaves a cache of 0 bytes
    assert streamed.table("classes").equals(syntope.induce(prose, classes=12).table("classes"))


def test_more_shards_and_a_bundled_shuffle_change_no_class(monkeypatch, prose):
    monkeypatch.setattr(counts, "TOKENS_PER_PART", 5_000)
    direct = syntope.induce(prose, classes=12, store="direct")
    monkeypatch.setattr(sharding, "_ROWS_PER_SHARD_WITH_BLOCKS", 10_000)
    monkeypatch.setattr(shuffle, "_MOST_FILES_ON_DISK", 2)
    bundled = syntope.induce(prose, classes=12)
    assert any("Bundling" in line for line in bundled.logs())
    assert bundled.table("classes").equals(direct.table("classes"))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_search_in_torch_recovers_the_true_classes(monkeypatch, toy, device):
    if device == "cpu":  # any other name takes the path of a GPU
        monkeypatch.setattr(devices, "task_device", lambda _: "cpu:0")
    monkeypatch.setattr("syntope_core.wordclasses.search.cpu.backend.CpuBackend", None)
    run = syntope.induce(toy, classes=6, min_count=100, device=device, ray="off")
    assert groups(run) == TRUTH
    assert run.table("search_trace")["x"][-1] == approx(run.metrics["x"])


def test_gold_tags_never_steer_the_search(toy, write):
    plain = write("toy.txt", languages.text(languages.sentences(3000)))
    tagged = syntope.induce(toy, classes=9, gold=toy)
    assert tagged.table("classes").equals(syntope.induce(plain, classes=9).table("classes"))


def test_without_spelling_only_contexts_count(prose, write):
    vocabulary = syntope.count(prose).table("vocabulary")["word"]
    renamed = {word: f"w{rank:05}" for rank, word in enumerate(vocabulary)}
    lines = [map(renamed.get, line.lower().split()) for line in prose.read_text().splitlines()]
    runs = [
        syntope.induce(corpus, classes=12, spelling=False)
        for corpus in (prose, write("renamed.txt", languages.text(lines)))
    ]
    assert (
        runs[0]
        .table("classes")
        .drop("word", "capitalised")
        .equals(runs[1].table("classes").drop("word", "capitalised"))
    )


@pytest.mark.parametrize("given", ["noisy", "finer", "partial"])
def test_a_warm_start_is_mended_to_the_true_classes(toy, write, given):
    start = {
        "noisy": TAGS | dict.fromkeys(LEXICON["NOUN"][5:9], "VERB"),
        "finer": TAGS | dict.fromkeys(LEXICON["NOUN"][5:], "RARE"),
        "partial": {words[0]: tag for tag, words in LEXICON.items()},
    }[given]
    write("start.tsv", "".join(f"{word}\t{tag}\n" for word, tag in start.items()))
    run = syntope.induce(toy, classes=6, start="start.tsv")
    assert groups(run) == TRUTH
    assert run.table("search_trace").filter(pl.col("temperature") > 0).is_empty()


def test_as_many_classes_as_words_gives_each_its_own(write):
    assert groups(syntope.induce(write("a.txt", "a b c\n"), classes=3)) == [["a"], ["b"], ["c"]]
