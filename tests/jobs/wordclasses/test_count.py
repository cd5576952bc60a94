import bz2
import gzip
import lzma
import os
from collections import Counter

import pyarrow as pa
import pytest

import syntope
from syntope_core.corpus import shards
from syntope_jobs.wordclasses.steps import counts
from tests import languages, literal

SENTENCES = languages.sentences(300)
TEXT = languages.text(SENTENCES).encode()
PACKERS = {
    "gz": gzip.compress,
    "xz": lzma.compress,
    "bz2": bz2.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def counted(run, table):
    rows = run.table(table).iter_rows()
    return {tuple(word or literal.BOUNDARY for word in words): count for words, count in rows}


def is_right(run):
    return counted(run, "sequences") == Counter(literal.sequences(SENTENCES, run.spec["unit"]))


@pytest.mark.parametrize("unit", ["sentence", "window:2", "window:8"])
def test_words_sequences_and_bags_are_counted(write, unit):
    run = syntope.count(write("a.txt", TEXT), unit=unit)
    words = Counter(word for sentence in SENTENCES for word in sentence)
    assert run.table("vocabulary").rows() == sorted(words.items(), key=lambda w: (-w[1], w[0]))
    assert is_right(run)
    bags = {literal.bag(bag): count for bag, count in counted(run, "word_bags").items()}
    assert bags == Counter(map(literal.bag, literal.sequences(SENTENCES, unit)))
    sizes = [run.metrics[name] for name in ("sentences", "tokens", "types")]
    assert sizes == [300, words.total(), len(words)]


def test_tasks_that_take_several_shards_and_parts_count_the_same(write, monkeypatch):
    monkeypatch.setattr(shards, "shard_size", lambda total: 999)
    monkeypatch.setattr(counts, "TOKENS_PER_PART", 150)
    monkeypatch.setattr(counts, "_FEWEST_GROUPS", 2)
    run = syntope.count(write("a.txt", TEXT))
    assert is_right(run)
    bags = set(map(literal.bag, literal.sequences(SENTENCES, "window:3")))
    assert run.metrics["distinct_bags"] == len(run.table("word_bags")) == len(bags)


@pytest.mark.parametrize("ending", PACKERS)
def test_all_members_of_a_compressed_file_are_read(write, ending):
    members = PACKERS[ending](TEXT[:1001]) + PACKERS[ending](TEXT[1001:])
    assert is_right(syntope.count(write(f"a.txt.{ending}", members)))


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.conllu", "a.conllu.gz"])
@pytest.mark.parametrize("size", [999, 5000])
def test_counts_do_not_depend_on_the_size_of_a_shard(write, monkeypatch, name, size):
    content = languages.conllu(SENTENCES).encode() if "conllu" in name else TEXT
    monkeypatch.setattr(shards, "shard_size", lambda total: size)
    run = syntope.count(write(name, gzip.compress(content) if "gz" in name else content))
    assert is_right(run)


@pytest.mark.parametrize("names", [["data"], ["data/**/*.txt"], ["data/a.txt", "data/deep/*"]])
def test_a_corpus_can_be_folders_and_globs(write, names):
    write("data/a.txt", languages.text(SENTENCES[:100]))
    write("data/deep/b.txt", languages.text(SENTENCES[100:]))
    assert is_right(syntope.count(names))


def test_case_is_folded_unless_it_is_kept(write):
    corpus = write("a.txt", "The the THE\n")
    assert syntope.count(corpus).table("vocabulary").rows() == [("the", 3)]
    assert syntope.count(corpus, case="keep").metrics["types"] == 3


def test_later_jobs_reuse_the_counts_until_the_file_changes(write):
    corpus = write("a.txt", "a b c\n")
    assert not syntope.count(corpus).metrics["counts_reused"]
    assert syntope.induce(corpus, classes=2).metrics["counts_reused"]

    before = corpus.stat()
    write("a.txt", "a b b\n")
    os.utime(corpus, ns=(before.st_atime_ns, before.st_mtime_ns))  # same size, same date
    changed = syntope.count(corpus)
    assert not changed.metrics["counts_reused"]
    assert changed.table("vocabulary").rows() == [("b", 2), ("a", 1)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", None, "a.txt: no such file"),
        ("a.txt", b"", "a.txt: the file is empty"),
        ("a.txt", b" \n\n", "there are no words in"),
        ("a.txt", b"a b\nc d\ncaf\xe9 e\n", "a.txt, line 3: byte 0xe9 is not valid UTF-8"),
        ("a.conllu", languages.row(1, "a") + "2\tb\n", "a.conllu, line 2: a CoNLL-U row has 10"),
        ("a.conllu", "# c\n" + languages.row("x", "a"), "a.conllu, line 2: a CoNLL-U row starts"),
        ("a.txt", b"a b a\n", "more classes than words: a.txt has 2"),
        *[
            (f"a.{ending}", pack(TEXT)[:-40], "archive is truncated or damaged")
            for ending, pack in PACKERS.items()
        ],
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_input_is_named_and_leaves_no_finished_run(command, write, name, content, message):
    if content is not None:
        write(name, content)
    refusal = command("induce", name, "--classes", 3).refusal
    assert name in refusal
    assert message in refusal
    assert all(run.status == "failed" and not run.tables for run in syntope.Store().runs())


def test_an_error_in_a_late_shard_gives_its_line_in_the_file(command, write, monkeypatch):
    monkeypatch.setattr(shards, "shard_size", lambda total: 500)
    assert "line 301:" in command("count", write("a.txt", TEXT + b"\xff\n")).refusal
