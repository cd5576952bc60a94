"""Jobs on a vocabulary whose tail only workers see. Here the head is tiny."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import syntope
from syntope_core.corpus import ranking
from syntope_core.tagging.learning import profile, vectors
from syntope_jobs.corpus.text import Text
from syntope_jobs.tagging.steps import profiling, token_tables
from syntope_jobs.wordclasses.steps import counts
from tests import languages

HEAD = 200


@pytest.fixture
def corpus(write):
    return write("long-tail.txt", languages.text(languages.with_rare_words(2000, 600)[0]))


@pytest.fixture
def small_head(monkeypatch):
    """Once this is called, the head is small, and a driver that asks for all words fails."""

    def shrink():
        monkeypatch.setattr(ranking, "HEAD_WORDS", HEAD)
        monkeypatch.setattr(ranking, "_TOKENS_PER_PAGE", 150)
        monkeypatch.delattr(Text, "vocabulary")

    return shrink


def rows(run, table):
    return sorted(run.table(table).rows(), key=str)


@pytest.mark.parametrize("options", [{}, {"max_vocabulary": 25}], ids=str)
def test_counts_and_scores_do_not_depend_on_the_head(corpus, small_head, tmp_path, options):
    def results(store):
        counted = syntope.count(corpus, store=tmp_path / store, **options)
        scored = syntope.score(corpus, partition=given, store=tmp_path / store, **options)
        tables = [(counted, "vocabulary"), (counted, "sequences"), (scored, "patterns")]
        assert counted.table("vocabulary")["count"].is_sorted(descending=True)
        return scored.metrics, [rows(*each) for each in tables]

    given = tmp_path / "by-letter.tsv"
    listed = sorted(set(corpus.read_text().split()))[::2]
    given.write_text("".join(f"{word}\tends-{word[-1]}\n" for word in listed))
    expected = results("whole")
    small_head()
    assert results("paged") == expected


def test_a_runs_tail_is_scored_tagged_judged_and_started_from(corpus, small_head, write):
    small_head()
    tags = languages.with_rare_words(2000, 600)[1]
    gold = write("gold.txt", "".join(f"{word}/{tag}\n" for word, tag in tags.items()))
    run = syntope.induce(corpus, classes=6, spelling=False, gold=gold)
    classes = run.table("classes").select("word", pl.col("class").cast(pl.String))
    assert len(classes) == run.metrics["types"] > 3 * HEAD
    assert (run.metrics["coverage"], run.metrics["many_to_one"]) == (1, 1)
    assert run.table("hierarchy")["tokens"].max() == run.metrics["tokens"]

    scores = syntope.score(corpus, partition=run).metrics
    assert (scores["unclassed_words"], scores["abstraction"]) == (0, run.metrics["abstraction"])

    # In the new text, a word of the run's tail is frequent.
    rare, rare_class = classes.row(-1)
    tokens = syntope.tag([corpus, write("more.txt", f"{rare}\n" * 9)], partition=run).table(
        "tokens"
    )
    assert tokens["known"].all()
    assert set(tokens.select("word", "class").rows()) == set(classes.rows())

    other = str((int(rare_class) + 1) % 6)
    pins = write("pins.tsv", f"{rare}\t{other}\n")
    again = syntope.induce(corpus, classes=6, spelling=False, start=run, pin=pins)
    moves = again.table("moves").select("word", "previous", "class", "pinned")
    assert moves.rows() == [(rare, rare_class, int(other), True)]
    assert not any("too rare to guide" in warning for warning in again.warnings)


def test_a_class_of_rare_pins_is_described_and_warned_of(corpus, small_head, write, command):
    small_head()
    rare = syntope.count(corpus).table("vocabulary")["word"][-1]
    start, pins = syntope.induce(corpus, classes=6), write("pins.tsv", f"{rare}\tNEW\n")
    run = syntope.induce(corpus, classes=7, start=start, pin=pins)
    assert run.table("class_descriptions")["class"].to_list() == list(range(7))
    assert any("too rare to guide" in warning for warning in run.warnings)
    assert rare in command("show", run.id).out


def test_unlisted_words_take_the_class_of_an_unknown_in_the_tail(corpus, small_head):
    small_head()
    n_words = syntope.count(corpus).metrics["types"]
    run = syntope.induce(corpus, classes=6, max_vocabulary=n_words - 1)
    assert "<unk>" in run.table("classes")["word"][HEAD:]
    assert syntope.score(corpus, partition=run).metrics["unclassed_words"] == 0


def test_unseen_words_of_the_tail_are_placed_by_their_neighbours(corpus, small_head, write):
    small_head()
    tags = languages.with_rare_words(2000, 600)[1]
    given = write("tags.tsv", "".join(f"{word}\t{tag}\n" for word, tag in languages.TAGS.items()))
    run = syntope.tag(corpus, partition=given)
    unseen = run.table("tokens").filter(~pl.col("known"))
    assert len(unseen) == run.metrics["unseen_words"] == 600
    assert sum(tags[word] == tag for word, tag in unseen.select("word", "class").rows()) > 570


def test_a_resumed_run_keeps_the_shards_that_a_partition_has_tagged(corpus, write, monkeypatch):
    given = write("tags.tsv", "".join(f"{word}\t{tag}\n" for word, tag in languages.TAGS.items()))
    whole = syntope.tag(corpus, partition=given)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(token_tables, "write", lambda *_: 1 / 0)
        syntope.tag(corpus, partition=given, name="broken")
    resumed = syntope.Store().run("broken").resume()
    assert any("shard(s) were kept" in line for line in resumed.logs())
    assert resumed.table("tokens").equals(whole.table("tokens"))
    assert resumed.metrics["unseen_tokens"] == whole.metrics["unseen_tokens"] > 0


def test_a_tagger_learns_from_the_head_and_knows_which_labelled_words_occur(
    corpus, small_head, write
):
    small_head()
    tags = languages.with_rare_words(2000, 600)[1]
    listed = [*list(tags.items())[:-590], ("nowhere", "NOUN")]
    labels = write("labels.tsv", "".join(f"{word}\t{tag}\n" for word, tag in listed))
    assert len(syntope.ask(corpus, words=5).table("questions")) == 5
    run = syntope.train(corpus, labels=labels)
    assert any("1 labelled word(s) are not in the corpus" in line for line in run.logs())
    tokens = syntope.tag(corpus, tagger=run).table("tokens")
    assert (tokens["word"].replace(tags) == tokens["tag"]).mean() > 0.97


def test_a_taggers_driver_holds_the_neighbours_of_one_block_of_words_at_a_time(
    corpus, small_head, monkeypatch
):
    small_head()
    monkeypatch.setattr(vectors, "_WORDS_IN_A_BLOCK", 70)
    monkeypatch.setattr(counts, "TOKENS_PER_PART", 1500)
    seen = {}

    def build_profile(head, n_tokens, classes, neighbours, *rest):
        blocks = [neighbours(block) for block in vectors.blocks_of(len(head))]
        seen.update(words=head["word"], classes=classes, blocks=blocks)
        return profile.build_profile(head, n_tokens, classes, neighbours, *rest)

    monkeypatch.setattr(profiling, "build_profile", build_profile)
    run = syntope.ask(corpus, words=5)
    assert run.metrics["tokens"] > 6 * 1500  # so that a block has several files
    assert [set(block["word"] % 3) for block in seen["blocks"]] == [{0}, {1}, {2}]

    ids = {word: number for number, word in enumerate([*seen["words"], "|"])}
    lines = (f"| {line} |".lower().split() for line in corpus.read_text().splitlines())
    pairs = [(ids[a], ids[b]) for line in lines for a, b in pairwise(line) if {a, b} <= ids.keys()]
    whole = profile.count_neighbours(*np.array(pairs).T, np.ones(len(pairs)), seen["classes"])
    assert sorted(pl.concat(seen["blocks"]).rows()) == sorted(whole.rows())
