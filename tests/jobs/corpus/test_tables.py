from collections import Counter

import pytest
from pytest import approx

import syntope
from syntope_core.corpus import shards
from syntope_core.io import sources
from syntope_core.reading import labels
from syntope_core.reading.options import ReadingOptions


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mkcls", "café\t0\n,\t1\n"),
        ("paths", "0\tcafé\t12\n1\t,\t3\n"),
        ("clark", "café 0 0.25\n, 1 0.5\n"),
        ("clark with sentences", " 2 0.998738\ncafé 0 2.5e-05\n, 1 1\n"),
        ("spaces.txt", "\ufeffcafé  0\r\n\r\n, 1"),
        ("excel.txt", 'café\t0\t\r\n","\t1\t\r\n\t\t\r\n'.encode("utf-16")),
        ("titled.tsv", "My classes\t\nof May\n\t\ncafé\t0\n,\t1\n"),
        ("bare.csv", 'café,0\n",",1\n'),
        ("titled.csv", "My classes;;\n;;\n Class ; WORD ;note\n0;café;x\n;;\n1;,;\n"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_class_files_are_read_as_their_programs_write_them(write, name, content):
    [source] = sources.find([str(write(name, content))])[0]
    assert labels.read_list(source, ReadingOptions(expects="classes")).rows[
        "word", "upos"
    ].rows() == [("café", "0"), (",", "1")]


def test_a_word_that_clustercat_cut_inside_a_character_is_no_error(write):
    [source] = sources.find([str(write("classes", b"a\t1\n" + "ж".encode() * 63 + b"\xd0\t2\n"))])[
        0
    ]
    assert (
        len(labels.read_list(source, ReadingOptions(expects="classes")).rows["word", "upos"]) == 2
    )


def test_a_word_with_two_classes_keeps_its_first_in_the_folded_form(write):
    run = syntope.tag(
        write("a.txt", "the cat"), partition=write("p.tsv", "The\tA\ncat\tB\nthe\tB\nthe\tC\n")
    )
    assert run.table("tokens")["class"].to_list() == ["B", "B"]
    assert "1 word(s) have several classes; 'the' takes B" in "".join(run.logs())


CELLS = "colour,thing,x,y\nred,car,1.5,2\nred,idea,-3,0.25\nblue,car,4,1\nblue,idea,1e1,7\n"


@pytest.mark.parametrize(
    "content",
    [
        CELLS.replace(",", ";").replace(".", ","),
        "Vectors, as of May,,,\n,,,\n" + CELLS.replace("\nblue", "\n,,,\n\nblue"),
        CELLS.replace("colour,thing", " Colour , THING").replace(",", ", "),
        "sep=;\r\n" + CELLS.replace(",", ";").replace("\n", ";\r\n"),
        "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CELLS.splitlines())),
    ],
    ids=["semicolons", "title", "padded", "excel", "index"],
)
def test_a_table_from_a_spreadsheet_reads_like_its_clean_twin(write, content):
    def shares(text):
        run = syntope.decompose(write("cells.csv", text), factors="colour,thing", permutations=0)
        return run.metrics["shares"]

    assert shares(content) == approx(shares(CELLS))


def test_a_job_file_from_a_windows_editor_runs(command, write):
    write("a.txt", "a b\n")
    job = write(
        "JOB.YAML",
        "# café\r\nkind: count\r\ncorpus: a.txt\r\nname: 007\r\nseed:\r\n".encode("utf-16"),
    )
    assert command("run", job, "--json").json["name"] == "007"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(25)),
            "once its aliases are expanded",
        ),
        ("a: " + "[" * 100_000, "nested over 32 deep"),
        ("a: " + "x" * 10**7, "over 10 MB"),
        (
            "template: '{a}{b}{c}{d}'\nfactors:\n"
            + "".join(f"  {f}: {list(range(1000))}\n" for f in "abcd"),
            "1,000,000,000,000 cells, and the limit is 100,000,000",
        ),
    ],
    ids=["bomb", "deep", "large", "cells"],
)
def test_a_file_past_a_limit_is_refused_before_any_work(command, write, content, message):
    assert message in command("decompose", write("grid.yaml", content), "--model", "m").refusal
    assert not syntope.Store().runs()


@pytest.mark.parametrize("shard_size", [40, 10_000])
@pytest.mark.parametrize("n_rows_above", [0, 300])
@pytest.mark.parametrize(
    "texts",
    [['"a b', "c d", 'e f"'], ['"a b', "c d", '"e f'], ['"a" b', "c d"], ["c d", '"a b']],
    ids=range(4),
)
def test_a_stray_quote_in_a_tsv_swallows_no_row(monkeypatch, read, texts, n_rows_above, shard_size):
    monkeypatch.setattr(shards, "shard_size", lambda total: shard_size)
    texts = ["x y"] * n_rows_above + texts
    content = "id\ttext\tvotes\n" + "".join(f"{n}\t{text}\t2\n" for n, text in enumerate(texts))
    assert read("a.tsv", content, tokenize="spaces") == Counter(t.replace(" ", "|") for t in texts)


def test_every_line_of_a_skipped_row_is_counted(read):
    content = 'id,text\n1,a b\n2,"c\nd\ne",f\n3,g\n4,"h\n5,i\n'
    assert read("a.csv", content, skip_errors=True) == {"a|b": 1, "g": 1}
    assert "5 broken line(s)" in read.warnings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1\tthe\t0\n2\ta\t0\n3\tcat\t1\n4\tdog\t1\n", "numbers in its first column"),
        ("word\tid\nthe\t1\na\t2\ncat\t3\n", "has no column 'class'"),
        ("".join(f"w{n}\t{90 - n // 2}\t{'NV'[n % 2]}\n" for n in range(30)), "like counts"),
        ("".join(f"w{n}\t{900 // (n + 1)}\n" for n in range(30)), "like counts"),
        ("Wort\tKlasse\n" + "".join(f"w{n}\t{n % 3}\n" for n in range(30)), "like a header"),
    ],
    ids=range(5),
)
def test_ids_and_counts_are_never_taken_for_words_or_classes(command, write, content, cause):
    corpus, partition = write("a.txt", "the cat\n"), write("p.tsv", content)
    assert cause in command("tag", corpus, "--partition", partition).refusal


def test_a_count_may_follow_the_class(write):
    partition = write("p.tsv", "".join(f"w{n}\t{n % 12}\t{900 // (n + 1)}\n" for n in range(30)))
    run = syntope.tag(write("a.txt", "w1 w2 w13\n"), partition=partition)
    assert (run.table("tokens")["class"].to_list(), run.warnings) == (["1", "2", "1"], [])


def test_a_quoted_pair_of_cells_is_two_cells_in_the_last_row_too(read):
    assert read("a.tsv", 'id\ttext\n1\ta b\n"2\tc d"\n', tokenize="spaces") == {"a|b": 1, 'c|d"': 1}


def test_a_vector_may_have_decimal_commas(write):
    run = syntope.decompose(write("c.csv", "a;vector\nx;[1,5 2,25]\ny;[0,5 1,25]\n"))
    assert run.table("components").filter(component="(mean)")["vector"].to_list() == [[1, 1.75]]


@pytest.mark.parametrize(
    "content",
    [
        "tokens,text\nNA,the cat sat\n3,a dog ran\n",
        "word,sentence\ncat,the cat sat\ndog,a dog ran\n",
    ],
)
def test_a_count_or_a_headword_is_not_taken_for_the_text(read, content):
    assert read("a.csv", content) == {"the|cat|sat": 1, "a|dog|ran": 1}


def test_a_vocabulary_with_none_of_the_corpus_s_words_is_refused(command, write):
    corpus, counted = write("a.txt", "the cat\n"), write("v.txt", "  12 the\n   3 cat\n")
    assert "none of the corpus's words" in command("count", corpus, "--vocabulary", counted).refusal
