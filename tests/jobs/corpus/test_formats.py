import csv
import gzip
import io
import json
import subprocess
import sys
import tarfile
import zipfile
from collections import Counter
from contextlib import suppress
from html import escape
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import get_args

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import syntope
from syntope_core.corpus import shards, words
from syntope_core.embeddings.cells import gridfile, table
from syntope_core.embeddings.cells.columns import Named
from syntope_core.io import files, sources
from syntope_core.reading import documents, labels
from syntope_core.reading.options import Expected, ReadingOptions
from syntope_core.reading.tables import tabular
from tests import s3
from tests.conftest import ROOT
from tests.languages import row

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")

PAIRS = [
    [("#", "SYM"), ("él", "PRON"), ('"', "PUNCT")],
    [("1/2", "NUM"), (",", "PUNCT"), ("日本", "NOUN")],
] * 20
TOKENS = [[word for word, _ in sentence] for sentence in PAIRS]
TAGS = [[tag for _, tag in sentence] for sentence in PAIRS]
TEXT = "".join(" ".join(sentence) + "\n" for sentence in TOKENS).encode()
SENTENCES = Counter(map("|".join, TOKENS))


def lines(each, between="\n"):
    return "".join("".join(each(i, *pair) for i, pair in enumerate(s, 1)) + between for s in PAIRS)


def json_lines(**columns):
    return "".join(json.dumps(record) + "\n" for record in pl.DataFrame(columns).to_dicts())


def delimited(delimiter):
    out = io.StringIO()
    texts = ["\n".join(map(" ".join, TOKENS[n : n + 2])) for n in range(0, 40, 2)]
    csv.writer(out, delimiter=delimiter).writerows([("id", " Text "), *enumerate(texts)])
    return out.getvalue()


def parquet(**columns):
    out = io.BytesIO()
    pl.DataFrame(columns).write_parquet(out, row_group_size=15)
    return out.getvalue()


def archive(kind):
    out, members = io.BytesIO(), {"d/README.md": b"no", "__MACOSX/._a": b"\xff"}
    members["d/a.txt"], members["d/b.gz"] = (
        TEXT[: len(TEXT) // 2],
        gzip.compress(TEXT[len(TEXT) // 2 :]),
    )
    with (
        zipfile.ZipFile(out, "w")
        if kind == "zip"
        else tarfile.open(fileobj=out, mode=kind) as packed
    ):
        for name, content in members.items():
            if kind == "zip":
                packed.writestr(name, content)
            else:
                packed.addfile(_member(name, content), io.BytesIO(content))
    return out.getvalue()


def zstd_with_a_long_window(content):
    """As `zstd --long=31` packs a stream, whose size it cannot know."""
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(content) + packer.flush()


def _member(name, content):
    member = tarfile.TarInfo(name)
    member.size = len(content)
    return member


TAGGED = {
    "a.conllu": lines(row),
    "tabs.txt": "# a comment\n" + lines(lambda i, word, tag: f"{word}\t{tag}\n"),
    "spaces.conll": "-DOCSTART- -X- O\n\n" + lines(lambda i, word, tag: f"{word} {tag} O\n"),
    "numbered.tsv": lines(lambda i, word, tag: f"{i}\t{word}\t{tag}\n"),
    "vertical.txt": lines(lambda i, word, tag: f"{word}\t{tag}\n", between="</s>\n<s>\n"),
    "slashes.txt": lines(lambda i, word, tag: f"{word}/{tag} "),
    "lemmas.txt": lines(lambda i, word, tag: f"{i}\t{word}\t{word}x\t{tag}\n"),
    "rows.csv": pl.DataFrame({"sent_id": range(40), "word": TOKENS, "pos": TAGS})
    .explode("word", "pos")
    .write_csv(),
    "rows.parquet": parquet(
        sent_id=[n // 3 for n in range(120)], word=[*chain(*TOKENS)], pos=[*chain(*TAGS)]
    ),
    "plus.conllup": "# global.columns = ID UPOS PARSEME:MWE FORM\n"
    + lines(lambda i, word, tag: f"{i}\t{tag}\t*\t{word}\n"),
    "a.vrt": '<text id="1">\n<s>\n'
    + lines(lambda i, word, tag: f"{escape(word)}\t{tag}\n<g/>\n", between="</s>\n<s>\n"),
    "lists.jsonl": json_lines(tokens=TOKENS, upos=TAGS),
    "lists.parquet": parquet(tokens=TOKENS, pos_tags=TAGS),
}
UNTAGGED = {
    "a.txt": TEXT,
    "words.txt": lines(lambda i, word, tag: f"{word}\n"),
    "text.jsonl": json_lines(id=range(40), text=list(map(" ".join, TOKENS))),
    "text.parquet": parquet(text=list(map(" ".join, TOKENS))),
    "a.csv": delimited(","),
    "semicolons.CSV": "My corpus\n\n" + delimited(";"),
    "a.tsv": delimited("\t"),
    "counts.jsonl": json_lines(text=list(map(" ".join, TOKENS)), tokens=[3] * 40, tags=["a"] * 40),
    "literals.csv": pl.DataFrame({"tokens": list(map(str, TOKENS))}).write_csv(),
    "excel.txt": delimited("\t").encode("utf-16"),
    "stray.tsv": "text\tid\n" + "".join(f"{' '.join(tokens)}\t1\n" for tokens in TOKENS),
    "a.xml": "<text>"
    + lines(lambda i, word, tag: f"{'<s>' * (i == 1)}<w>{escape(word)}</w>", between="</s>")
    + "</text>",
    "a.html": "<html><body><p>" + lines(lambda i, word, tag: f"{escape(word)} ", between="<p>"),
    "long.zst": zstd_with_a_long_window(TEXT),
    "a.zip": archive("zip"),
    "a.tar": archive("w"),
    "a.tgz": archive("w:gz"),
}
EVERY = TAGGED | UNTAGGED


@pytest.mark.parametrize("name", EVERY)
def test_every_format_gives_the_same_sentences_for_every_size_of_shard(monkeypatch, read, name):
    assert read(name, EVERY[name]) == SENTENCES
    monkeypatch.setattr(shards, "shard_size", lambda total: 103)
    assert read(name, store="small") == SENTENCES


def test_every_format_reads_the_same_from_s3(read, tmp_path):
    (tmp_path / "s3").mkdir()
    with s3.server(tmp_path / "s3"):
        for name, content in (EVERY | {"_SUCCESS": "x"}).items():
            files.write(
                f"s3://bucket/d/{name}", content.encode() if isinstance(content, str) else content
            )
        assert read("s3://bucket/d") == {
            sentence: n * len(EVERY) for sentence, n in SENTENCES.items()
        }


@pytest.mark.parametrize("name", TAGGED)
def test_gold_tags_come_from_any_format_that_has_them(write, name):
    run = syntope.evaluate(partition="gold:upos", gold=write(name, TAGGED[name]))
    counts = dict(run.table("confusion").select("tag", "count").rows())
    assert counts == Counter(tag for tags in TAGS for tag in tags)


def test_standard_input_is_a_corpus():
    command = [sys.executable, "-m", "syntope", "count", "-", "--json"]
    result = subprocess.check_output(command, input=gzip.compress(TAGGED["a.conllu"].encode()))
    assert json.loads(result)["metrics"]["tokens"] == 120


def test_conllu_ranges_and_empty_nodes_are_no_words_but_the_surface_can_be_judged(read, write):
    treebank = (
        row("1-2", "do")
        + row(1, "de", "ADP")
        + row(2, "o", "DET")
        + row(3, "10 000", "NUM")
        + row("3.1", "x").rstrip()
    )
    assert read("a.conllu", treebank) == {"de|o|10 000": 1}
    classes = write("p.tsv", "do\t1\n10 000\t2\n")
    assert (
        "--gold-tokens surface" in syntope.evaluate(partition=classes, gold="a.conllu").warnings[0]
    )
    surface = syntope.evaluate(partition=classes, gold="a.conllu", gold_tokens="surface")
    assert surface.table("confusion").rows() == [("1", "ADP+DET", 1), ("2", "NUM", 1)]


@pytest.mark.parametrize(
    ("name", "content", "place", "kept"),
    [
        ("a.jsonl", '{"text": "a b"}\n{"text": "c', "a.jsonl, line 2: this is not JSON", 2),
        ("a.csv", "id,text\n1,a b\n2,c,d\n3,e\n", "a.csv, line 3: this row has 3 fields", 3),
        ("a.csv", 'id,text\n1,a b\n2,"c\n', "a.csv, line 3: the quotes do not pair up", 2),
        ("a.txt", b"a b\nc \xff\nd\n", "a.txt, line 2: byte 0xff", 3),
        ("a.conllu", row(1, "a") + "2\tb\n", "a.conllu, line 2", 1),
        ("a.gz", gzip.compress(b"a b\nc d\ne f g", 0)[:-10], "a.gz, line 3 or soon after", 4),
    ],
    ids=range(6),
)
def test_damage_is_an_error_with_its_place_unless_it_is_to_be_skipped(
    command, read, write, name, content, place, kept
):
    refusal = command("count", write(name, content)).refusal
    assert place in refusal
    assert "--skip-errors" in refusal
    read(name, skip_errors=True)
    assert (read.run.metrics["tokens"], name in read.warnings) == (kept, True)


@pytest.mark.parametrize("kind", ["gz", "tgz", "zip"])
def test_no_text_is_counted_from_a_file_whose_checksum_fails(read, write, kind):
    text = b"the cat sat\n" * 30_000
    packed = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(packed, "w") as members:
            members.writestr("a.txt", text)
    elif kind == "tgz":
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=0) as members:
            members.addfile(_member("a.txt", text), io.BytesIO(text))
    else:
        packed.write(gzip.compress(text, 0))
    write(f"data/corrupt.{kind}", packed.getvalue().replace(b"cat", b"cxt", 1))
    write("data/sound.gz", gzip.compress(b"a b\n"))
    assert read("data", skip_errors=True) == {"a|b": 1}
    assert "1 file(s) were left out as corrupt" in read.warnings
    assert f"corrupt.{kind}" in read.warnings


def test_a_file_that_is_cut_short_is_read_up_to_the_line_that_is_named(read, write):
    cut = gzip.compress(b"the cat sat\n" * 3, 0)[:-10]
    assert read(write("cut.gz", cut), skip_errors=True) == {"the|cat|sat": 2}
    assert "up to their damage" in read.warnings
    assert "cut.gz, line 3" in read.warnings


def test_a_corrupt_tar_header_is_not_taken_for_a_cut(read, write):
    sound = archive("w")
    write("data/a.tar", sound + sound.replace(b"d/a.txt", b"d/z.txt"))
    write("data/b.txt", "a b\n")
    assert read("data", skip_errors=True) == {"a|b": 1}
    assert "left out as corrupt" in read.warnings


def test_the_first_skipped_line_is_named_wherever_it_is(monkeypatch, read):
    monkeypatch.setattr(shards, "shard_size", lambda total: 100)
    read("a.txt", (b"a b\r\n" * 70 + b"\xff\r\n") * 2, skip_errors=True)
    assert "2 broken line(s)" in read.warnings
    assert "from line 71: byte 0xff" in read.warnings


def test_a_dangling_link_in_a_folder_is_named_itself(command, tmp_path):
    folder = tmp_path / "texts"
    folder.mkdir()
    (folder / "a.txt").write_text("a b\n")
    (folder / "b.txt").symlink_to(tmp_path / "gone.txt")
    assert "texts/b.txt: no such file" in command("count", str(folder)).refusal


@pytest.mark.parametrize(
    "content",
    [archive("w")[:1100], archive("w")[:1024], archive("w").replace(b"d/a.txt", b"d/z.txt")],
    ids=range(3),
)
def test_a_tar_that_is_cut_or_corrupt_between_members_is_an_error(command, write, content):
    assert (
        "the archive is truncated or damaged" in command("count", write("a.tar", content)).refusal
    )


@pytest.mark.parametrize("options", [{}, {"text_column": "2"}])
def test_the_numbers_of_numbered_sentences_are_no_words(read, options):
    assert read("a.txt", "1\ta b c\n2\ta b c\n3\ta b c\n", **options) == {"a|b|c": 3}


def test_only_a_folders_data_is_read_once(read, write):
    for name in ("a.txt", "README.md", "LICENSE", ".hidden", "_SUCCESS", ".git/config"):
        write(f"data/{name}", "a b\n")
    syntope.count("data/a.txt", store="data/store")
    assert read(["data", "data/*.txt"]) == {"a|b": 1}
    assert "6 file(s) as not data" in read.log
    assert "1 file(s) as given twice" in read.log


def test_an_unclear_or_misspelt_column_is_asked_for(command, read, write):
    write("a.csv", "title,review\nx,a b\n")
    assert "name one with --text-column" in command("count", "a.csv").refusal
    assert "did you mean review?" in command("count", "a.csv", "--text-column", "reveiw").refusal
    assert read("a.csv", text_column="REVIEW") == {"a|b": 1}
    assert read("a.csv", text_column="2") == {"review": 1, "a|b": 1}


@st.composite
def damaged(draw, originals):
    """A real file with a few bytes replaced, or any bytes at all."""
    name = draw(st.sampled_from(sorted(originals)))
    content = originals[name].encode() if isinstance(originals[name], str) else originals[name]
    telling = st.sampled_from(
        [b"\n", b"\t", b'"', b",", b"\r", b"\0", b"[", b"{", b"#", b"\xff\xfe", b"/", b":"]
    )
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.sampled_from([0, 1, 9, 10**6]))
        content = content[:start] + draw(telling | st.binary(max_size=8)) + content[end:]
    return name, content if draw(st.integers(0, 9)) else draw(st.binary(max_size=60))


OF_PROSE = {
    name: (ROOT / "tests/inputs" / name).read_bytes()
    for name in ("subtitles.srt", "novel-tei.xml", "wikiextractor-doc-lines.txt", "khmer-zwsp.txt")
} | {"a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\n<v A>We left, he said.\n"}


@settings(max_examples=600)
@given(damaged(EVERY | OF_PROSE), st.sampled_from(["auto", "unicode"]), st.booleans())
def test_any_bytes_give_counts_or_a_clean_error(file, tokenize, skip):
    Path(file[0]).write_bytes(file[1])
    with suppress(syntope.InputError):
        corpus = shards.Corpus(
            tuple(sources.find([file[0]])[0]), ReadingOptions(tokenize=tokenize, skip_errors=skip)
        )
        for shard in corpus.shards(300):
            encoded = words.encode(shard, words.Folding())
            assert encoded.lengths.sum() == len(encoded.tokens) == encoded.words["count"].sum()
            assert all(
                len(word.splitlines()) == 1 and "\t" not in word for word in encoded.words["word"]
            )
            words.tag_counts(shard, "upos", words.Folding())


OTHERS = {
    "p.tsv": "a\t1\nb\t2\n",
    "p.csv": 'word,class\na,1\n",",2\n',
    "cells.csv": "f,g,x,y\na,c,1,2\nb,c,3,4\n",
    "vectors.csv": 'f,vector\na,"[1, 2]"\n',
    "grid.yaml": "template: '{a} {b}'\nfactors:\n  a: &v [x, y]\n  b: *v\n",
    "grid.json": '{"cells": [{"a": 1, "text": "x"}]}',
}


@settings(max_examples=600)
@given(damaged(OTHERS))
def test_any_bytes_give_classes_cells_or_a_clean_error(file):
    Path(name := file[0]).write_bytes(file[1])
    with suppress(syntope.InputError):
        [source] = sources.find([name])[0]
        if name.startswith("p."):
            assert (
                not labels.read_list(source, ReadingOptions(expects="classes"))
                .rows["upos"]
                .has_nulls()
            )
        elif name.endswith(".csv"):
            assert table.read(tabular.open_table(source), Named(), "staged").layout.rows > 0
        else:
            documents.read(name)
            assert gridfile.read(name).layout.rows > 0


LISTS = {
    "a.txt": "# mine\nthe\tDET\nbook\tNOUN, VERB\n\nNew York\t?\n",
    "b.txt": "We/PRON book and/or it/PRON\n",
    "a.csv": "word,tag,tag2,fixed\nthe,DET,,yes\nbook,NOUN,VERB,\n",
    "a.jsonl": '{"word": "a", "tag": ["X"]}\n{"word": "b", "tag": "Y", "fixed": 1}\n',
}


@settings(max_examples=150)
@given(damaged(LISTS | TAGGED), st.sampled_from(get_args(Expected)), st.sampled_from([None, "2"]))
def test_any_bytes_give_labels_or_a_clean_error(file, expects, column):
    Path(file[0]).write_bytes(file[1])
    options = ReadingOptions(tokenize="spaces", tag_column=column, expects=expects)
    with suppress(syntope.InputError):
        for read in labels.read(sources.find([file[0]])[0][0], options):
            assert (read.rows["word"] != "").all()
