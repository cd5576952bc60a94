"""The search of a large corpus, on a sample and then in wide passes.

Here the sample is tiny, and so is the head of the vocabulary.
"""

import random
from collections import Counter
from itertools import pairwise

import polars as pl
import pytest
from pytest import approx

import syntope
from syntope_core.corpus import ranking
from syntope_core.wordclasses.search import schedule, sharding
from syntope_jobs.corpus import vocabulary
from syntope_jobs.wordclasses.steps import counts, passes, pattern_tallies
from tests import languages


@pytest.fixture(autouse=True)
def _small_sample(monkeypatch):
    monkeypatch.setattr(schedule, "SEARCHED_TOKENS", 4000)
    monkeypatch.setattr(schedule, "SEARCHED_TOKENS_PER_CLASS", 1)
    monkeypatch.setattr(ranking, "HEAD_WORDS", 1500)
    monkeypatch.setattr(ranking, "_TOKENS_PER_PAGE", 2000)


def class_of_word(run):
    return dict(run.table("classes").select("word", "class").iter_rows())


def was_sampled(run):
    return any("Placing rare words" in line for line in run.logs())


@pytest.fixture
def long_tail(write):
    """A corpus with 600 more nouns and verbs, each too rare for the sample; and all true tags."""
    sentences, tags = languages.with_rare_words(6000, 600)
    return write("long-tail.txt", languages.text(sentences)), tags


@pytest.mark.parametrize("options", [{}, {"min_count": 2}, {"objective": "ci"}])
def test_words_outside_the_sample_find_their_true_classes(monkeypatch, long_tail, options):
    monkeypatch.setattr(ranking, "HEAD_WORDS", 300)  # which leaves half of those in the tail
    corpus, tags = long_tail
    run = syntope.induce(corpus, classes=6, spelling=False, **options)
    assert was_sampled(run)
    pairings = {(number, tags[word]) for word, number in class_of_word(run).items()}
    assert len(pairings) == len({number for number, _ in pairings}) == 6


@pytest.mark.parametrize(
    "options",
    [
        {"classes": 12},
        {"classes": 12, "unit": "window:2", "objective": "brown"},
        {"classes": 12, "unit": "window:4", "min_count": 3},
        {"classes": 150},
    ],
    ids=str,
)
def test_scores_and_transitions_are_exact_on_the_whole_corpus(monkeypatch, prose, options):
    monkeypatch.setattr(pattern_tallies, "TOKENS_PER_PART", 10_000)  # so several buckets, at times
    run = syntope.induce(prose, **options)
    assert was_sampled(run)
    classes = run.table("classes")
    assert set(classes["class"]) == set(range(options["classes"])) >= set(classes["runner_up"])
    assert (classes["runner_up"] != classes["class"]).all()

    lines = prose.read_text().splitlines()
    exact = syntope.information(lines, run, unit=run.spec["unit"])
    assert {name: run.metrics[name] for name in vars(exact)} == vars(exact)
    if options.get("objective") != "brown":
        assert run.table("search_trace").select("x", "y").row(-1) == approx((exact.x, exact.y))

    number = class_of_word(run)
    sentences = ([None, *(number[word] for word in line.lower().split()), None] for line in lines)
    expected = Counter(pair for sentence in sentences for pair in pairwise(sentence))
    transitions = run.table("transitions").select("source", "target", "count").iter_rows()
    assert {(source, target): count for source, target, count in transitions} == expected


def test_no_class_depends_on_files_shards_or_workers(monkeypatch, prose, write):
    monkeypatch.setattr(counts, "TOKENS_PER_PART", 10_000)
    expected = syntope.induce(prose, classes=12, ray="off").table("classes")
    lines = prose.read_text().splitlines(keepends=True)
    random.Random(0).shuffle(lines)
    files = [write(f"{i}.txt", "".join(lines[i::3])) for i in range(3)]
    monkeypatch.setattr(sharding, "_ROWS_PER_SHARD", 4000)
    monkeypatch.setattr(sharding, "_ROWS_PER_SHARD_WITH_BLOCKS", 4000)
    monkeypatch.setattr(ranking, "_TOKENS_PER_PAGE", 700)
    monkeypatch.setattr(vocabulary, "_ROWS_PER_MERGE", 1000)
    assert syntope.induce(files, classes=12, ray="local").table("classes").equals(expected)


def test_a_search_that_stops_between_two_passes_goes_on_to_the_same_classes(
    monkeypatch, command, prose
):
    expected = syntope.induce(prose, classes=12)
    move_words = passes.WidePasses._move_words

    def stop_at_the_second(self, stage):
        if self.checkpoint.sweep == 1:
            raise RuntimeError("stopped")
        return move_words(self, stage)

    with monkeypatch.context() as stopping:
        stopping.setattr(passes.WidePasses, "_move_words", stop_at_the_second)
        with pytest.raises(RuntimeError, match="stopped"):
            syntope.induce(prose, classes=12)
    assert command("resume", "last").status == 0
    resumed = syntope.Store().run("last")
    for table in ("classes", "search_trace"):
        assert resumed.table(table).equals(expected.table(table))
    assert sum("Indexing" in line for line in resumed.logs()) <= 1


def test_a_class_whose_only_words_are_too_rare_for_the_sample_is_kept(prose, write):
    first = syntope.induce(prose, classes=12)
    rarest = first.table("classes").filter(pl.col("count") == 1)["word"].tail(3).to_list()
    pins = write("pins.tsv", f"{rarest[0]}\t12\n{rarest[1]}\t12\n{rarest[2]}\t3\n")
    for options in ({"start": first}, {}):
        run = syntope.induce(prose, classes=13, pin=pins, **options)
        assert [class_of_word(run)[word] for word in rarest] == [12, 12, 3]
        assert set(run.table("classes")["class"]) == set(range(13))


def test_with_many_classes_a_pass_holds_back_few_words(prose):
    """From a start with half the classes, the new ones must grow far more than by a tenth."""
    start = syntope.induce(prose, classes=55, objective="brown")
    classes = syntope.induce(prose, classes=110, objective="brown", start=start).table("classes")
    assert (classes["margin"] == 0).mean() < 0.03


def test_no_contexts_are_left_in_the_store(prose, tmp_path):
    syntope.induce(prose, classes=12, store=tmp_path / "store")
    assert not list((tmp_path / "store").rglob("*contexts*"))
    cached = sum(path.stat().st_size for path in (tmp_path / "store/cache").rglob("*.arrow"))
    assert 0 < cached <= 3 * prose.stat().st_size
