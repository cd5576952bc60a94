import gzip
import tracemalloc
import unicodedata
from collections import Counter

import polars as pl
import pytest

import syntope
from syntope_core.corpus import shards
from syntope_core.reading import cutting
from tests.languages import row

CLEAN = "the café is open .\nit is late\n"
SENTENCES = {"the|café|is|open|.": 1, "it|is|late": 1}
BOM = "\ufeff"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", CLEAN.replace("\n", "\r\n")),
        ("a.txt", CLEAN.replace("\n", "\r")),
        ("a.txt", CLEAN.rstrip()),
        ("a.txt", "\n" + CLEAN.replace("\n", "\n \n\n")),
        ("a.txt", CLEAN.replace(" ", " \t  ")),
        ("A.TXT.GZ", gzip.compress(CLEAN.encode(), mtime=0)),
        ("a.txt", BOM + CLEAN.replace("it", BOM + "it")),
        ("a.txt", CLEAN.encode("utf-16")),
        ("a.txt", (BOM + CLEAN).encode("utf-16-be")),
        ("a.txt", unicodedata.normalize("NFD", CLEAN)),
    ],
    ids=range(10),
)
def test_an_ordinary_file_reads_like_its_clean_twin(read, name, content):
    assert read(name, content) == SENTENCES
    assert not read.warnings


@pytest.mark.parametrize(
    ("encoding", "offered"), [("latin-1", "windows-1252"), ("utf-16-le", "utf-16-le")]
)
def test_another_encoding_is_named_with_the_option_that_reads_it(
    command, read, write, encoding, offered
):
    refusal = command("count", write("a.txt", CLEAN.encode(encoding))).refusal
    assert "a.txt, line 1" in refusal
    assert f"--encoding {offered}" in refusal
    assert read("a.txt", encoding=offered) == SENTENCES


@pytest.mark.parametrize("odd", ["\0", "\u2028", "\x85", "\xa0", "\x0c"], ids=ascii)
def test_a_control_character_or_an_unusual_space_is_a_space(command, read, odd):
    assert read("a.txt", f"one{odd}two three\n") == {"one|two|three": 1}
    assert "1 control character(s) or unusual space(s)" in read.log

    kept = odd if odd == "\xa0" else " "
    assert read("a.conllu", row(1, f"one{odd}two") + row(2, "three")) == {f"one{kept}two|three": 1}
    syntope.induce("a.conllu", classes=2)
    assert len(command("export", "last", "--format", "mkcls").out.splitlines()) == 2


@pytest.mark.parametrize("format", ["mkcls", "paths", "csv", "tsv", "parquet"])
def test_awkward_words_are_ordinary_through_export_and_import(write, format):
    words = [
        "nan",
        "null",
        "NA",
        "None",
        '"',
        "#",
        "_",
        "<s>",
        "007",
        "7",
        "=1+1",
        ",",
        "word",
        "class",
    ]
    corpus = write("a.txt", " ".join(words) + "\n" + " ".join(words[::-1]))
    run = syntope.induce(corpus, classes=3, case="keep")
    assert set(run.table("classes")["word"]) == set(words)
    run.export(f"classes.{format}", format)
    again = syntope.score(corpus, partition=f"classes.{format}", case="keep").metrics
    assert (again["unclassed_words"], again["abstraction"]) == (0, run.metrics["abstraction"])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_endless_line_is_cut_alike_for_every_size_of_shard(monkeypatch, read, write, pack):
    monkeypatch.setattr(cutting, "LONGEST_SENTENCE", 100_000)
    write("a.txt", pack(("short\n" + "один two " * 40_000 + "x" * 2000 + "\nend").encode()))
    found = []
    for size in (1000, 30_000):
        monkeypatch.setattr(shards, "shard_size", lambda total, size=size: size)
        found.append(read("a.txt", store=str(size)))
    assert found[0] == found[1]
    assert read.run.table("vocabulary").rows()[:3] == [
        ("two", 40_000),
        ("один", 40_000),
        ("<long-token>", 1),
    ]
    assert "5 sentence(s) of over" in read.warnings


def test_a_corpus_on_one_100_mb_line_is_read_in_pieces(write):
    write("a.txt", b"x" * 100_000 + b" unbelievablylongword" * 5_000_000)
    tracemalloc.start()
    run = syntope.count("a.txt")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert run.table("vocabulary").rows() == [
        ("unbelievablylongword", 5_000_000),
        ("<long-token>", 1),
    ]
    assert peak < 100e6


@pytest.mark.parametrize(
    ("text", "options", "sentences"),
    [
        ("It's late, isn't it? Go home.", {}, ["it's|late|,|isn't|it|?", "go|home|."]),
        ("Mr. Smith, sit down.", {"language": "en"}, ["mr|.|smith|,|sit|down|."]),
        (
            "A Title\n\nThis line was broken, to\nfit on a page that is so\n"
            "narrow. So was this one,\ntoo.\n",
            {},
            [
                "a|title",
                "this|line|was|broken|,|to|fit|on|a|page|that|is|so|narrow|.",
                "so|was|this|one|,|too|.",
            ],
        ),
        (
            "A heading\nThen, a sentence.\nAnd, another.\n",
            {},
            ["a|heading", "then|,|a|sentence|.", "and|,|another|."],
        ),
        ("我喜欢吃苹果。你呢？", {}, ["我|喜欢|吃|苹果|。", "你|呢|？"]),
        ("私は学生です。", {}, ["私|は|学生|です|。"]),
        ("ฉันชอบกินข้าวทุกวัน", {}, ["ฉัน|ชอบ|กิน|ข้าว|ทุก|วัน"]),
        ("我 喜欢吃 苹果 。", {}, ["我|喜欢吃|苹果|。"]),
        ("L'homme, aujourd'hui", {"language": "fr"}, ["l'|homme|,|aujourd'hui"]),
        ("Yes, sir.", {"tokenize": "spaces"}, ["yes,|sir."]),
        ("a+b", {"tokenize": "unicode"}, ["a|+|b"]),
    ],
    ids=range(11),
)
def test_raw_prose_is_split_in_any_script(read, text, options, sentences):
    assert read("a.txt", text, **options) == Counter(sentences)


def test_auto_decides_for_each_file_and_says_which(command, write):
    files = write("a.txt", "Well, hello."), write("b.txt", "well , hello .")
    outcome = command("count", *files, "--json")
    assert outcome.json["metrics"]["types"] == 4
    assert "1 file(s) were read as raw prose" in outcome.err
    assert outcome.json["warnings"] == []
    assert "1 file(s) were read as tokenised text" in outcome.err


def test_turkish_casing_needs_its_language(command, read):
    assert read("a.txt", "IRMAK ırmak İyi iyi", language="tr") == {"ırmak|ırmak|iyi|iyi": 1}
    assert not read.warnings
    read("a.txt")
    assert "--language tr" in read.warnings

    syntope.induce("a.txt", classes=2, language="tr", name="turkish")
    assert syntope.score("a.txt", partition="turkish").metrics["types"] == 2
    assert (
        "made with --language tr"
        in command("score", "a.txt", "--partition", "turkish", "--language", "en").refusal
    )


def test_a_repeated_sentence_counts_once_across_shards_and_files(monkeypatch, read, write):
    monkeypatch.setattr(shards, "shard_size", lambda total: 20)
    write("web/a.txt", "click here\nnews one\n" * 5)
    write("web/b.txt", "Click  HERE\nnews two\n")
    assert read("web", dedupe=True) == {"click|here": 1, "news|one": 1, "news|two": 1}
    assert "9 repeated sentence(s)" in read.log
    assert read.run.metrics["tokens"] == 6


def test_the_vocabulary_can_be_capped_fixed_or_folded(read, write):
    write("a.txt", "a a a b b c 1999 2026")
    assert read("a.txt", max_vocabulary=2) == {"a|a|a|b|b|<unk>|<unk>|<unk>": 1}
    assert "3 token(s) of 3 word(s) outside the vocabulary" in read.log
    assert read("a.txt", vocabulary=write("v.txt", "C\r\nb 12\r\n")) == {
        "<unk>|<unk>|<unk>|b|b|c|<unk>|<unk>": 1
    }
    assert read("a.txt", digits="fold") == {"a|a|a|b|b|c|0000|0000": 1}
    assert read.run.table("vocabulary").filter(pl.col("word") == "0000")["count"].item() == 2
