"""`preview` shows how each file would be read, and records nothing."""

import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import syntope
from syntope_core.io.sources import Source
from tests.languages import row


def test_each_file_shows_its_format_columns_tokeniser_and_sentences(command, write):
    write("data/a.csv", 'id,Text\n1,"We left, he said. They stayed."\n')
    write("data/b.conllu", row(1, "Cats", "NOUN") + row(2, "sleep", "VERB"))
    write("data/c.txt", "De Art O\nkat N O\nslaapt V O\n. Punc O\n\n" * 5)
    table, treebank, columns = command("preview", "data", "--json").json["files"]
    assert (table["format"], table["columns"]) == ("csv", {"text": "Text"})
    assert table["tokenize"] == "unicode"
    assert table["sentences"] == [["We", "left", ",", "he", "said", "."], ["They", "stayed", "."]]
    assert (treebank["sentences"], treebank["tags"]) == ([["Cats", "sleep"]], [["NOUN", "VERB"]])
    assert table["doubts"] == treebank["doubts"] == []
    assert "--input-format columns" in columns["doubts"][0]

    shown = command("preview", "data").out
    assert "Cats [NOUN] ¦ sleep [VERB]" in shown
    assert "--input-format columns" in shown
    assert [path.name for path in Path().iterdir()] == ["data"]


def test_it_takes_the_options_of_a_job_and_agrees_with_it(write):
    path = write("a.txt", "'Yan sanda sun\nzo, amma.\n")
    options = {"apostrophes": "letters", "sentence_ends": "stops"}
    [file] = syntope.preview(path, **options)["files"]
    counted = syntope.count(path, unit="sentence", case="keep", **options).table("sequences")
    assert (
        file["sentences"]
        == counted["sequence"].to_list()
        == [[*["'Yan", "sanda", "sun", "zo", ",", "amma", "."]]]
    )


def test_a_file_that_would_be_refused_does_not_hide_the_others(command, write):
    write("data/a.txt", b"%PDF-1.7")
    write("data/b.txt", "a b\n")
    outcome = command("preview", "data")
    assert outcome.status == 2
    assert "is a PDF" in outcome.out
    assert "a ¦ b" in outcome.out


def test_each_member_of_an_archive_is_shown_up_to_a_limit():
    with zipfile.ZipFile("a.zip", "w") as archive:
        for number in range(3):
            archive.writestr(f"{number}.txt", f"word{number} b\n" * 50_000)
    found = syntope.preview("a.zip", files=2, sentences=1)
    assert [file["sentences"] for file in found["files"]] == [[["word0", "b"]], [["word1", "b"]]]
    assert "raise --files" in found["warnings"][0]


def test_little_of_a_large_file_is_read(write, monkeypatch):
    path, sizes, read = write("a.txt", "the cat sat .\n" * 2_000_000), [], Source.read

    def counting(self, start, size):
        sizes.append(len(data := read(self, start, size)))
        return data

    monkeypatch.setattr(Source, "read", counting)
    assert syntope.preview(path)["files"][0]["sentences"] == [["the", "cat", "sat", "."]] * 3
    assert 0 < sum(sizes) < 1_000_000


def test_a_files_text_cannot_steer_the_terminal(command, write):
    write("a\x1b[2J.txt", "a \x1b[31m b\n")
    assert "\x1b" not in command("preview", ".").out


def test_standard_input_is_called_by_its_name():
    command = [sys.executable, "-m", "syntope", "preview", "-", "--json"]
    ran = subprocess.run(command, input=gzip.compress(b"a \xff\n"), capture_output=True)
    [file] = json.loads(ran.stdout)["files"]
    assert file["file"] == "-"
    assert file["error"].startswith("-, line 1: byte 0xff")
