"""Tagged sentences, given where a file of words and classes is expected."""

import pytest

import syntope
from tests import languages

SENTENCES = [
    [("Run", "VERB"), ("the", "DET"), ("run", "VERB")],
    [("the", "DET"), ("run", "NOUN"), ("ends", "VERB")],
    [("Run", "NOUN"), ("the", "DET"), ("Run", "NOUN")],
]


def rows(row, between="\n"):
    return between.join(
        "".join(row(n, word, tag) for n, (word, tag) in enumerate(sentence, 1))
        for sentence in SENTENCES
    )


FILES = {
    "a.conllu": rows(languages.row),
    "conllu.txt": "# sent_id = 1\n" + rows(languages.row),
    "columns.tsv": rows(lambda n, word, tag: f"{word}\t{tag}\n"),
    "unbroken.tsv": rows(lambda n, word, tag: f"{word}\t{tag}\n", between=""),
    "numbered.tsv": rows(lambda n, word, tag: f"{n}\t{word}\t{tag}\n"),
    "lemmas.tsv": rows(lambda n, word, tag: f"{word}\t{word.lower()}\t{tag}\n"),
    "header.csv": "word,tag\n" + rows(lambda n, word, tag: f"{word},{tag}\n"),
    "slashes.txt": rows(lambda n, word, tag: f"{word}/{tag} "),
    "bars.txt": rows(lambda n, word, tag: f"{word}|{tag} "),
}


@pytest.fixture
def tag(write):
    def classes(name, content):
        run = syntope.tag(write("text.txt", "the run ends"), partition=write(name, content))
        assert run.metrics["unseen_words"] == 0
        return run.table("tokens")["class"].to_list(), "\n".join(run.warnings)

    return classes


@pytest.mark.parametrize("name", FILES)
def test_each_word_takes_its_commonest_tag(tag, name):
    classes, warnings = tag(name, FILES[name])
    assert classes == ["DET", "NOUN", "VERB"]
    assert not warnings


@pytest.mark.parametrize(
    "content",
    ["the|A\nrun|B\nends|B\n", "the\tA\n\nrun\tB\nRun\tA\nRUN\tA\n\nends\tB\n"],
    ids=["bars", "groups"],
)
def test_a_list_that_resembles_sentences_is_still_a_list(tag, content):
    assert tag("list.txt", content)[0] == ["A", "B", "B"]


def test_a_word_that_is_listed_twice_keeps_its_first_class(tag):
    assert tag("list.tsv", "the\tA\nrun\tB\nrun\tA\nends\tB\n") == (["A", "B", "B"], "")


def test_a_treebank_as_a_vocabulary_gives_its_words_and_not_its_ids(write):
    treebank = write("a.conllu", FILES["a.conllu"])
    run = syntope.count(write("text.txt", "the run 1 2"), vocabulary=treebank)
    assert set(run.table("vocabulary")["word"]) == {"the", "run", "<unk>"}
