"""Labels and gold text in another encoding than their corpus."""

import pytest

import syntope

TEXT = "кот спит\nпёс ест\nкот ест\n" * 20
LABELS = "кот\tNOUN\nспит\tVERB\n"


def test_labels_in_an_old_encoding_are_named_with_their_own_option(write):
    corpus, labels = write("a.txt", TEXT), write("a.tsv", LABELS.encode("cp1251"))
    with pytest.raises(syntope.InputError, match="as in --encoding-of-labels"):
        syntope.train(corpus, labels=labels)
    dictionary = write("d.tsv", "пёс\tNOUN\nест\tVERB\n".encode("cp1251"))
    run = syntope.train(corpus, labels=labels, dictionary=dictionary, encoding_of_labels="cp1251")
    assert run.metrics["dictionary_coverage"] == 0.5
    assert run.tagger().tag(["кот", "спит"]) == ["NOUN", "VERB"]


def test_new_labels_beside_an_old_corpus_are_refused_until_they_are_declared(write):
    corpus = write("a.txt", TEXT.encode("cp1251"))
    old, new = write("old.tsv", LABELS.encode("cp1251")), write("new.tsv", LABELS)
    for job, files in [
        (syntope.ask, {"labels": new}),
        (syntope.train, {"labels": [old, new]}),
        (syntope.train, {"labels": old, "dictionary": new}),
        (syntope.train, {"labels": old, "tag_map": new}),
        (syntope.induce, {"classes": 2, "pin": new}),
        (syntope.induce, {"classes": 2, "gold": new}),
    ]:
        with pytest.raises(syntope.InputError, match=r"new\.tsv .* --encoding-of-labels utf-8"):
            job(corpus, encoding="cp1251", **files)
    for labels, options in [(new, {"encoding_of_labels": "utf-8"}), (old, {})]:
        options["tag_map"] = {"NOUN": "сущ", "VERB": "гл"}
        run = syntope.train(corpus, labels=labels, encoding="cp1251", **options)
        assert run.tagger().tag(["кот", "спит"]) == ["сущ", "гл"]


def test_gold_text_has_the_encoding_of_labels(write):
    corpus, gold = write("a.txt", TEXT.encode("cp1251")), write("gold.txt", "кот/NOUN ест/VERB\n")
    run = syntope.induce(
        corpus, classes=2, gold=gold, encoding="cp1251", encoding_of_labels="utf-8"
    )
    assert run.metrics["v_measure"] == 1
