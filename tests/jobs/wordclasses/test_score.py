from collections import Counter

import polars as pl
import pytest
from pytest import approx

import syntope
from tests import languages, literal

INFORMATION = [
    "structural_information",
    "contextual_information",
    "structural_information_max",
    "contextual_information_max",
    "abstraction",
]


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("sentence", [24.445583947, 5.361552244, 31.785664247, 5.908651962, 0.392064151]),
        ("window:2", [0.215091452, 4.714993592, 0.597831424, 10.438803081, 0.456799746]),
        ("window:3", [0.593809826, 6.729748504, 1.731814334, 11.976172155, 0.421212027]),
        ("window:4", [1.132811402, 8.610767180, 3.125871660, 12.226816426, 0.386739536]),
    ],
)
def test_the_english_web_treebank_has_its_known_scores(ewt, unit, expected):
    run = syntope.score(ewt, partition="gold:upos", unit=unit)
    assert [round(run.metrics[name], 9) for name in INFORMATION] == expected
    assert any("occurs once" in warning for warning in run.warnings) == (unit == "sentence")


def test_each_words_commonest_tag_has_its_known_accuracy(ewt):
    metrics = syntope.evaluate(partition="gold:upos", gold=ewt).metrics
    assert [round(metrics[name], 6) for name in ("many_to_one", "v_measure")] == [
        0.918667,
        0.862525,
    ]


def test_many_partitions_are_scored_at_once(toy, write):
    coarse = {word: tag[0] for word, tag in languages.TAGS.items()}
    write("pairs.tsv", "".join(f"{word}\t{k}\n" for word, k in coarse.items()))
    write("paths", "".join(f"{ord(k):b}\t{word}\t1\n" for word, k in coarse.items()))
    run = syntope.score(toy, partition=["gold:upos", "pairs.tsv", "paths", "gold:xpos"])

    sentences = languages.sentences(3000)
    for row, classes in zip(
        run.table("scores").to_dicts(), [languages.TAGS, *[coarse] * 3], strict=True
    ):
        expected = literal.information(sentences, classes, "window:3")
        assert [row[name] for name in INFORMATION[:2]] == approx(expected)
    assert run.metrics["classes"] == 6

    patterns = run.table("patterns").filter(partition="gold:upos")
    spelt = patterns["pattern"].list.eval(pl.element().fill_null(literal.BOUNDARY))
    assert dict(zip(map(tuple, spelt), patterns["count"], strict=True)) == Counter(
        literal.patterns(sentences, languages.TAGS, "window:3")
    )
    assert run.table("class_bags")["count"].sum() == 4 * run.metrics["tokens"]


def test_words_without_a_class_are_counted_and_reported(write, toy):
    write("few.tsv", "".join(f"{word}\tD\n" for word in languages.LEXICON["DET"]))
    scored = syntope.score(toy, partition="few.tsv")
    assert scored.metrics["unclassed_words"] == len(languages.TAGS) - 4
    assert "lacks 59 word(s)" in "".join(scored.logs())

    judged = syntope.evaluate(partition="few.tsv", gold=toy)
    tags = Counter(languages.TAGS[word] for s in languages.sentences(3000) for word in s)
    assert judged.metrics["coverage"] == approx(tags["DET"] / tags.total())
    assert judged.table("confusion").row(0) == ("D", "DET", tags["DET"])


def test_a_run_brings_its_case_and_refuses_another(command, write):
    corpus = write("a.txt", "A a b\n")
    syntope.induce(corpus, classes=2, case="keep", name="kept")
    assert syntope.score(corpus, partition="kept").metrics["types"] == 3
    refusal = command("score", corpus, "--partition", "kept", "--case", "fold").refusal
    assert "was made with --case keep" in refusal


@pytest.mark.parametrize(
    ("partition", "message"),
    [
        ("nothing", "is not a file, and there is no run"),
        ("gold:upos", "the corpus has no file with tags"),
        ("broken.tsv", "broken.tsv, line 2: expected a word and its class"),
        ("other.tsv", "has none of the corpus's words"),
    ],
)
def test_a_bad_partition_is_refused(command, write, partition, message):
    write("broken.tsv", "a\t1\nb\n")
    write("other.tsv", "z\t1\n")
    assert message in command("score", write("a.txt", "a b\n"), "--partition", partition).refusal


def test_the_words_that_a_partition_lacks_are_in_its_class_for_unk(write, toy):
    def partition(name, classes):
        return write(name, "".join(f"{word}\t{label}\n" for word, label in classes.items()))

    nouns = languages.LEXICON["NOUN"]
    listed = {word: tag for word, tag in languages.TAGS.items() if word not in nouns[2:]}
    pooled = partition("pooled.tsv", listed | {"<unk>": "NOUN"})
    whole = partition("whole.tsv", languages.TAGS)
    scores = syntope.score(toy, partition=[pooled, whole]).table("scores").drop("partition")
    assert scores.row(0) == scores.row(1)
