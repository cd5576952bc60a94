"""The one check on what was read: it speaks up for a misread file, and for no other."""

import json
import os
import re
from pathlib import Path

import pytest

import syntope
from syntope_core.corpus.shards import Corpus
from syntope_core.io import sources
from syntope_core.reading import formats
from syntope_core.reading.options import ReadingOptions

PLAIN = "the cat sat on the mat .\n" * 30
CUES = "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},500\nWe left, he said.\n\n" for n in range(9))


@pytest.mark.parametrize(
    ("content", "options", "remedy"),
    [
        (CUES, {}, {"input_format": "subtitles"}),
        ("<div><p>We left, he said.</p></div>\n" * 9, {}, {"input_format": "html"}),
        ("the\ncat\nsat\n.\n" * 9, {}, {"input_format": "columns", "sentence_ends": "stops"}),
        ("We left, he said. They stayed.\n" * 9, {"tokenize": "spaces"}, {"tokenize": "unicode"}),
        ("他们是学生我们是老师今天天气很好我们一起去学校\n" * 9, {"tokenize": "spaces"},
         {"tokenize": "unicode"}),
        (PLAIN.replace("\n", " "), {}, {"sentence_ends": "stops"}),
        ("Işık geldi, kırmızı kapı açıldı.\n" * 9, {}, {"language": "tr"}),
        ("the dog ran home. the cat sat, and slept. it rained.\n" * 9, {},
         {"sentence_ends": "stops"}),
        ("你今天要去哪里\n我要去图书馆看书\n" * 9, {}, {"tokenize": "unicode"}),
        ("<s> the cat sat </s>\n" * 9, {}, {"input_format": "text"}),
    ],
    ids=range(10),
)  # fmt: skip
def test_a_doubt_shows_the_text_and_ends_with_the_option_that_it_names(
    read, content, options, remedy
):
    read("a.txt", content, **options)
    [doubt] = [warning for warning in read.run.warnings if "a.txt may be misread" in warning]
    option, value = next(iter(remedy.items()))
    assert re.search(f"--{option.replace('_', '-')} [^;]*{value}", doubt)
    assert doubt.partition("As read: ")[2]
    read("a.txt", **options | remedy)
    assert "may be misread" not in read.warnings


@pytest.mark.parametrize("row", ["{n}_{i}\t{word}\t{tag}", "{tag}\t{word}"])
def test_ids_or_tags_in_place_of_words_are_doubted(read, row):
    sentence = [("The", "DT"), ("cat", "NN"), ("sat", "VBD"), ("up", "RP")]
    content = "\n".join(
        "".join(row.format(n=n, i=i, word=w, tag=t) + "\n" for i, (w, t) in enumerate(sentence))
        for n in range(30)
    )
    read("a.conll", content)
    assert "name the column of words with --text-column" in read.warnings
    assert read("a.conll", text_column="2") == {"the|cat|sat|up": 30}


@pytest.mark.parametrize(
    "content",
    [
        "It held (p<0.05), and so did the rest.\n",
        "Mr. Lee of Acme Corp. left in Nov. , he said .\n",
    ],
)
def test_ordinary_text_is_not_doubted(read, content):
    read("a.txt", content * 9)
    assert "may be misread" not in read.warnings


def test_english_apostrophes_are_not_taken_for_letters(read):
    read("a.txt", "He said, it 's late, and they 'll be goin' to the boys' school, damn 'em.\n" * 9)
    read("b.txt", "He said, it 's late, and they 'll be off, damn 'em.\n" * 9)
    assert read.run.warnings == []
    read("c.txt", "Sun zo, amma 'yan sanda da 'ya'yansa suna gida.\n" * 9)
    assert "--apostrophes letters" in read.warnings


def test_ordinary_prose_is_read_with_no_warning(read):
    read("a.txt", "It was broken, to fit a\xa0nar-\nrow page, and so it goes on\nhere.\n\n" * 9)
    assert read.run.warnings == []
    assert "raw prose" in read.log
    assert "rejoined" in read.log


GARBLED = "".join(f"{word}\t{tag}\n" for word, tag in [("cafÃ©", "NOUN"), ("est", "AUX")] * 2)


@pytest.mark.parametrize(
    "job",
    [
        lambda: syntope.evaluate(partition="p.tsv", gold="odd.txt"),
        lambda: syntope.induce("a.txt", classes=2, gold="odd.txt"),
        lambda: syntope.grammar("a.txt", partition="p.tsv", judge="odd.txt"),
    ],
    ids=["evaluate", "induce", "grammar"],
)
def test_every_job_reports_its_doubts_about_every_file(write, job):
    write("a.txt", "est café est là\n")
    write("p.tsv", "est\t0\ncafé\t1\n")
    write("odd.txt", (GARBLED + "\n") * 5)
    assert any("odd.txt may be misread: its letters" in warning for warning in job().warnings)


def test_words_that_a_partition_lacks_have_its_class_for_unknown_words(write):
    partition = write("p.tsv", "the\tD\n<unk>\tN\n")
    gold = write("gold.txt", "the/DET cat/NOUN the/DET dog/NOUN\n")
    assert syntope.evaluate(partition=partition, gold=gold).metrics["coverage"] == 1
    write("a.txt", "the cat\nthe dog\n")
    run = syntope.grammar("a.txt", partition=partition, judge=write("b.txt", "the dog\n"))
    assert run.metrics["judged_grammatical"] == 1


def test_records_are_checked_as_text_is(read):
    read("a.jsonl", (json.dumps({"text": "<p>We left, he said.</p>"}) + "\n") * 9)
    assert "a.jsonl may be misread: its text seems to hold HTML" in read.warnings


def test_one_misread_file_among_many_is_named(read, write):
    for number in range(20):
        write(f"data/{number}.txt", PLAIN)
    write("data/odd.txt", "De Art O\nkat N O\nslaapt V O\n. Punc O\n\n" * 30)
    read("data")
    [doubt] = [warning for warning in read.run.warnings if "may be misread" in warning]
    assert "odd.txt may be misread" in doubt


def test_a_doubt_is_given_again_when_the_counts_come_from_the_cache(read):
    read("a.txt", CUES)
    first = read.warnings
    read("a.txt")
    assert "may be misread" in first
    assert read.warnings == first


def test_no_real_corpus_raises_a_doubt():
    if not (folder := os.environ.get("SYNTOPE_CORPORA")):
        pytest.skip("SYNTOPE_CORPORA is not set, so there are no real corpora")
    paths = sorted([*Path(folder).glob("*.conllu.xz"), *Path(folder).glob("*.txt.xz")])
    assert paths
    for path in paths:
        for shard in Corpus((sources.describe(str(path)),), ReadingOptions()).shards():
            assert formats.read_shard(shard)[1].doubts == []
