"""What `compare` and a report of several runs say of their differences."""

import re
from pathlib import Path

import pytest

import syntope
from tests.service.pictured import stored

COUNTS = {"the": 40, "a": 30, "dog": 20, "cat": 10}


def classes_of(counts, **fields):
    words = list(counts)
    numbers = [int(word not in ("the", "a")) for word in words]
    table = {"word": words, "count": list(counts.values()), "class": numbers}
    return stored({"classes": table}, **fields)


@pytest.mark.parametrize(
    ("counts", "v_measure", "note"),
    [
        (COUNTS, 1, None),
        ({"the": 4, "a": 3, "dog": 9, "owl": 5}, 1, "90.0% of the first run's tokens, and the V"),
        ({"the": 30, "a": 40, "dog": 20, "cat": 10}, 1, "100.0% of the first run's tokens, and"),
        (
            {"le": 40, "a": 30, "chien": 30},
            None,
            "30.0% of the first run's tokens, which is too few",
        ),
    ],
)
def test_a_v_measure_across_corpora_comes_with_a_word_of_that(command, counts, v_measure, note):
    runs = [classes_of(COUNTS), classes_of(counts)]
    _, second = command("compare", runs[0].id, runs[1].id, "--json").json
    assert second["agreement"] == v_measure
    printed = command("compare", runs[0].id, runs[1].id)
    syntope.report(runs, "both.html")
    page = Path("both.html").read_text().replace("&#39;", "'")
    for text in (second["agreement_note"] or "", " ".join(printed.err.split()), page):
        assert (note in text) if note else ("corpus differs" not in text)


def test_a_corpus_is_known_by_its_counts_and_not_by_its_name(command, toy):
    Path("copy.conllu").write_bytes(Path(toy).read_bytes())
    syntope.induce(toy, classes=3, ray="off", name="first")
    syntope.induce("copy.conllu", classes=3, min_count=30, ray="off", name="fewer-words")
    _, second = command("compare", "first", "fewer-words", "--json").json
    assert second["agreement"] > 0
    assert second["agreement_note"] is None


def test_long_options_and_files_of_one_name_are_told_apart(command):
    shared = [f"/texts/part{i}.txt" for i in range(50)]
    runs = [
        classes_of(COUNTS, spec={"corpus": [f"/{name}/a.txt"], "gold": [*shared, f"/{name}"]})
        for name in ("hausa", "igbo")
    ]
    assert re.search("hausa/a.txt +igbo/a.txt", command("compare", runs[0].id, runs[1].id).out)
    syntope.report(runs, "both.html")
    row = Path("both.html").read_text().partition("<th>gold")[2].partition("</tr>")[0]
    assert "hausa<" in row
    assert "igbo<" in row
