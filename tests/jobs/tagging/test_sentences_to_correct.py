"""The loop of `ask --sentences`. The corrections are simulated."""

import csv
from collections import Counter

import polars as pl
import pytest

import syntope
from syntope_core.io import sources
from syntope_core.reading import labels
from syntope_core.reading.options import ReadingOptions
from syntope_core.tagging.asking.advice import best_work
from tests.jobs.tagging.conftest import LABELS, as_conllu, tagged_sentences, untagged

ONLY_A_NOUN = LABELS | {"book": "NOUN"}


@pytest.fixture(scope="module")
def asked(trained):
    return trained.ask(labels=ONLY_A_NOUN, sentences=12, words=1)


def texts(run):
    sentences = run.table("sentences").group_by("sentence").agg(pl.col("word").str.join(" "))
    return set(sentences["word"])


def edit(file, change):
    with open(file, encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    change(rows)
    with open(file, "w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def test_corrected_sentences_go_back_to_train_and_are_not_asked_again(trained, asked, tmp_path):
    table = asked.table("sentences")
    assert table.columns == ["sentence", "position", "word", "tag", "checked", "suggested"]
    assert table["tag"].equals(table["suggested"]) and not table["tag"].has_nulls()
    assert len(texts(asked)) == 12 and texts(asked) <= set(trained.corpus.read_text().splitlines())

    asked.export(file := tmp_path / "sentences.csv", "csv", excel=True)
    n_checked = len(table.filter(pl.col("sentence") <= 4))
    edit(file, lambda rows: rows[n_checked - 2].update(checked="x"))
    assert trained.train([ONLY_A_NOUN, file]).metrics["labelled_tokens"] == n_checked
    with pytest.raises(syntope.InputError, match="has been edited"):
        asked.export(file, "csv", excel=True)

    later = trained.ask(labels=[ONLY_A_NOUN, file], sentences=12, words=1)
    assert len(texts(later) - texts(asked)) == 12
    assert later.table("sentences")["sentence"].min() == 13


def test_an_untouched_file_changes_neither_the_tagger_nor_its_estimate(trained, asked, tmp_path):
    asked.export(file := tmp_path / "sentences.tsv", "tsv")
    run = trained.train([LABELS, file])
    assert run.metrics == trained.run.metrics | {"counts_reused": True}
    assert run.table("word_tags").equals(trained.run.table("word_tags"))
    assert "no sign that it was checked" in "".join(run.logs())


@pytest.mark.parametrize("format", ["csv", "tsv", "parquet", "jsonl"])
@pytest.mark.parametrize(
    ("changed", "marked", "counted"),
    [
        ([], [], []),
        ([7], [], range(8)),
        ([1], [9], range(12)),
        ([0, 28], [], [0, *range(12, 29)]),  # more than five sentences were skipped
    ],
)
def test_rows_count_down_to_the_last_sign_of_work(tmp_path, format, changed, marked, counted):
    row = pl.int_range(30)
    table = pl.select(
        sentence=row // 3,
        word=pl.format("w{}", row),
        tag=pl.when(row.is_in(changed)).then(pl.lit("VERB")).otherwise(pl.lit("NOUN")),
        checked=pl.when(row.is_in(marked)).then(pl.lit("X")),
        suggested=pl.lit("NOUN"),
    )
    file = tmp_path / f"sentences.{format}"
    {
        "csv": table.write_csv,
        "tsv": lambda file: table.write_csv(file, separator="\t"),
        "parquet": table.write_parquet,
        "jsonl": table.write_ndjson,
    }[format](file)
    source = sources.describe(str(file))
    [read] = labels.read(source, ReadingOptions(expects="labels"))
    assert read.rows["word"].equals(table["word"]) and not read.is_list
    assert read.rows["upos"].is_not_null().arg_true().to_list() == list(counted)


@pytest.mark.parametrize("order", [["word"], ["tag"], ["sentence", "word"], ["position"]])
def test_a_table_that_was_sorted_is_refused(trained, asked, tmp_path, order):
    asked.table("sentences").sort(order).write_csv(file := tmp_path / "sentences.csv")
    with pytest.raises(syntope.InputError, match="sort the table by"):
        trained.train([LABELS, file])


def test_a_word_with_a_second_tag_is_asked_once_and_then_gets_both(trained, asked, tmp_path):
    [row] = asked.table("second_tags").to_dicts()
    assert (row["word"], row["tag"], row["suggested"]) == ("book", "NOUN", "VERB")
    sentences = tagged_sentences(1500)
    gold = dict(zip(map(" ".join, untagged(sentences)), sentences, strict=True))
    for column, tag in [("examples", "NOUN"), ("second_examples", "VERB")]:
        for example in row[column].split(" | "):
            sentence = gold[example.replace("[book]", "book")]
            assert sentence[example.split().index("[book]")] == ("book", tag)

    asked.export(file := tmp_path / "second.csv", "csv", "second_tags")
    assert not trained.ask(labels=[ONLY_A_NOUN, file], sentences=1, words=1).metrics["second_tags"]
    edit(file, lambda rows: rows[0].update(tag2="VERB"))
    run = trained.train([ONLY_A_NOUN, file])
    assert run.tagger().tag(["we", "book", "the", "book", "."])[1::2] == ["VERB", "NOUN"]
    assert not run.metrics["conflicts"]


def test_with_no_labels_the_sentences_of_a_target_come_untagged(trained):
    run = trained.ask(target=[["We", "zorfise", "."]], sentences=3, words=1)
    assert run.table("sentences")["word", "tag"].rows() == [
        (word, None) for word in ("We", "zorfise", ".")
    ]
    run = trained.ask(
        target=[["We", "."]], labels=[[("we", "A"), (".", "B")]], sentences=3, words=1
    )
    assert run.table("sentences").is_empty()


def test_evaluate_lists_each_error_with_its_count_and_an_example(trained, write, command):
    wrong = {"the": "PRON", "a": "ADJ"}
    gold = [[(w, wrong.get(w, tag)) for w, tag in each] for each in tagged_sentences(40, seed=5)]
    given = trained.run.tagger().tag_sentences(untagged(gold))
    expected = Counter(
        (word, predicted, tag)
        for sentence, tags in zip(gold, given, strict=True)
        for (word, tag), predicted in zip(sentence, tags, strict=True)
        if predicted != tag
    )
    file = write("gold.conllu", as_conllu(gold))
    printed = command("evaluate", "--tagger", trained.file, "--gold", file).out
    errors = syntope.Store().run("last").table("errors")
    assert {row[:3]: row[3] for row in errors.rows()} == expected
    assert errors["count"].is_sorted(descending=True) and errors["example"][0] in printed
    for word, example in errors["word", "example"].rows():
        assert word in example.split() and example.split() in untagged(gold)


def test_train_says_what_to_do_next(trained, command, write):
    labels = write("labels.tsv", "the\tDET\nwe\tPRON\n")
    printed = command("train", trained.corpus, "--labels", labels, "--store", trained.store).out
    metrics = syntope.Store(trained.store).run("last").metrics
    assert metrics["next_work"] == "words"
    assert f"Next: {metrics['advice']} `syntope ask` chooses them." in printed


def test_a_tagger_that_is_sure_for_lack_of_labels_is_told_to_get_words(trained, write):
    dictionary = write("dictionary.tsv", "the\tDET\nwe\tPRON\n")
    run = syntope.train(trained.corpus, dictionary=dictionary, store=trained.store)
    assert run.metrics["next_work"] == "words"


def test_advice_to_add_raw_text_comes_with_the_next_best_work():
    advice = best_work({"words": 0.01, "sentences": 0.02, "second_tags": 0, "raw_text": 0.03})
    assert advice.work == "raw_text" and advice.text.endswith("none, correct tagged sentences.")
