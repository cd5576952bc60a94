import csv
import re

import pytest

import syntope
from syntope_core.errors import InputError
from syntope_jobs.tagging.steps import profiling
from tests.jobs.tagging.conftest import LABELS, TAG_OF_WORD


def test_the_first_questions_reach_every_tag_and_show_the_corpus(trained):
    questions = trained.ask(words=15).table("questions")
    assert questions.columns == ["word", "tag", "suggested", "count", "examples"]
    assert {TAG_OF_WORD[word] for word in questions["word"]} == set(TAG_OF_WORD.values())
    assert questions["tag"].count() == questions["suggested"].count() == 0
    text = trained.corpus.read_text()
    for word, count, examples in questions.select("word", "count", "examples").iter_rows():
        assert count == text.split().count(word)
        for example in examples.split(" | "):
            assert word in example.split()
            assert example in text.splitlines()


def test_no_word_is_asked_twice_even_if_it_got_no_answer(trained):
    first = trained.ask(words=40).table("questions")["word"]
    answers = {word: None if n % 5 == 4 else TAG_OF_WORD[word] for n, word in enumerate(first)}
    rest = trained.ask(words=500, labels=answers)
    questions = rest.table("questions")
    assert sorted([*first, *questions["word"]]) == sorted(set(trained.corpus.read_text().split()))
    assert f"Only {len(questions)} word(s)" in "".join(rest.logs())
    suggestions = questions.select("word", "suggested").rows()
    assert sum(TAG_OF_WORD[word] == tag for word, tag in suggestions) > 0.9 * len(suggestions)


def test_a_target_sets_the_words_and_their_counts(trained):
    target = [["We", "zorfise", "the", "zorftion", "."], ["They", "zorfise", "."]]
    questions = trained.ask(labels=LABELS, target=target).table("questions").sort("word")
    assert questions.select("word", "count").rows() == [("zorfise", 2), ("zorftion", 1)]
    assert questions["examples"][1] == "We zorfise the zorftion ."


@pytest.mark.parametrize(
    ("job", "cost", "remedy"),
    [("ask", "_BYTES_PER_WORD", "less text"), ("train", "_BYTES_PER_TAG", "fewer tags")],
)
def test_a_tagger_that_cannot_fit_is_refused_with_what_it_needs(
    trained, monkeypatch, job, cost, remedy
):
    monkeypatch.setattr(profiling, cost, 1_000_000)
    run = getattr(trained, job)
    with pytest.raises(InputError, match=f"words need more --memory.* {remedy}") as refusal:
        run(labels=LABELS, memory="650MB")
    more = int(re.search(r"add (\d+) MB", str(refusal.value))[1])
    assert run(labels=LABELS, memory=f"{650 + more}MB").metrics["labelled_words"] == len(LABELS)


AWKWARD = [
    "'yan",
    "=",
    "=a1",
    "-",
    "-ish",
    '"',
    ",",
    "007",
    "1/2",
    "'90",
    "'=x",
    "true",
    "ẹ̀kọ́",
    "na",
]


@pytest.mark.parametrize("options", [["--excel"], ["--format", "csv"], ["--format", "tsv"]])
def test_questions_come_back_from_a_spreadsheet_with_every_word_intact(command, write, options):
    corpus = write("corpus.txt", (" ".join(AWKWARD) + "\n") * 3)
    asked = syntope.ask(corpus, tokenize="spaces").table("questions")["word"]
    assert sorted(asked) == sorted(AWKWARD)
    assert command("export", "last", *options, "-o", "questions").status == 0

    delimiter = "\t" if "tsv" in options else ","
    with open("questions", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header[0] == ("\ufeffword" if "--excel" in options else "word")
    cells = {row[0] for row in rows}
    assert {"'yan", "'=a1", "'-ish"} <= cells
    assert {"'007", "'1/2", "'true", "'="} <= cells

    # A spreadsheet in much of Europe saves with semicolons.
    answered = [[word, "AB"[n % 2], *rest] for n, (word, _, *rest) in enumerate(rows)]
    with open("answers.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, *answered])
    run = syntope.train(corpus, fixed="answers.csv", tokenize="spaces")
    assert run.metrics["labelled_words"] == len(AWKWARD)
    assert run.tagger().tag(asked.to_list()) == ["AB"[n % 2] for n in range(len(asked))]
    assert not [warning for warning in run.warnings if "not in the corpus" in warning]


def test_frequent_words_of_a_dictionary_are_still_asked_and_get_its_tag(trained, write):
    entries = "".join(f"{word}\t{tag}\n" for word, tag in TAG_OF_WORD.items())
    questions = trained.ask(dictionary=write("dictionary.tsv", entries), words=15).table(
        "questions"
    )
    assert {".", "the", "we"} <= set(questions["word"])
    assert all(TAG_OF_WORD[word] == tag for word, tag in questions["word", "suggested"].rows())
