"""Partly tagged sentences: their tags hold where they were given, and do no harm elsewhere."""

from itertools import chain

import pytest

import syntope
from tests import tiny_models
from tests.conftest import ROOT
from tests.jobs.tagging.conftest import LABELS, TAG_OF_WORD, as_conllu, tagged_sentences, untagged

OTHER_TEXT = untagged(tagged_sentences(50, seed=7))
SENTENCE = ["We", "book", "the", "zorftion", "."]


def with_one_tag(forms, position, tag):
    return [(form, tag if n == position else None) for n, form in enumerate(forms)]


@pytest.mark.parametrize("tag", ["PRON", "INTJ"])  # the second is in no other label
def test_a_corrected_token_gets_its_tag_and_no_other_token_changes(trained, tag):
    run = trained.train([LABELS, with_one_tag(SENTENCE, 2, tag)])
    run.tagger().save("corrected.tagger")
    befores = [trained.run.tagger(), syntope.Tagger.load(trained.file)]
    afters = [run.tagger(), syntope.Tagger.load("corrected.tagger")]
    for before, after in zip(befores, afters, strict=True):
        assert after.tag(SENTENCE) == ["PRON", "VERB", tag, "NOUN", "PUNCT"]
        old, new = (each.tag_with_probabilities(OTHER_TEXT) for each in (before, after))
        assert [(t.form, t.tag, pytest.approx(t.probability)) for s in old for t in s] == [
            token for sentence in new for token in sentence
        ]
    assert run.metrics["corrected_tokens"] == 1
    assert run.metrics["estimated_accuracy"] == trained.run.metrics["estimated_accuracy"]


def test_a_correction_with_a_model_changes_no_other_token():
    sentences = tiny_models.sentences(60)
    options = {"model": ROOT / "tests/taggers/tiny-bert", "progress": False}
    words = {f"w{n}": "AB"[n % 2] for n in range(40)}
    first = next(sentence for sentence in sentences if len(sentence) > 2)
    before, after = (
        syntope.train(sentences, labels=labels, **options).tagger().tag_sentences(sentences)
        for labels in ([words], [words, with_one_tag(first, 1, "C")])
    )
    before[sentences.index(first)][1] = "C"
    assert after == before


def test_many_corrections_do_not_outweigh_a_handful_of_words(trained):
    few = {"the": "DET", "we": "PRON", ".": "PUNCT", "book": "NOUN"}
    verbs = [[(f, t if t == "VERB" else None) for f, t in s] for s in tagged_sentences(40, seed=6)]
    before, after = (trained.train(labels).table("word_tags") for labels in ([few], [few, *verbs]))
    changed = after.filter(after["tag"] != before["tag"])
    assert all(TAG_OF_WORD[word] == tag for word, tag in changed.select("word", "tag").rows())


def test_many_corrected_mistakes_teach_the_tagger(trained):
    """The labels call `this` a determiner. The person who corrects the tagger does not."""
    sentences = tagged_sentences(80, seed=6)
    corrected = [[(form, "DEM" if form == "this" else None) for form, _ in s] for s in sentences]
    run = trained.train([LABELS, *corrected], own_tags=True)
    before, after = (each.tagger().tag_sentences(OTHER_TEXT) for each in (trained.run, run))
    assert after != before
    assert after == [
        ["DEM" if form == "this" else tag for form, tag in zip(forms, tags, strict=True)]
        for forms, tags in zip(OTHER_TEXT, before, strict=True)
    ]


def test_a_fixed_word_keeps_its_tag_against_a_correction(trained):
    run = trained.train([LABELS, with_one_tag(SENTENCE, 2, "PRON")], fixed={"the": "DET"})
    assert run.tagger().tag(SENTENCE)[2] == "DET"


def test_a_correction_conflicts_only_with_a_fixed_word(trained):
    labels = [LABELS, with_one_tag(SENTENCE, 2, "PRON")]
    assert trained.train(labels).table("conflicts").is_empty()
    conflicts = trained.train(labels, fixed={"the": "DET"}).table("conflicts")
    assert conflicts.select("word", "tags").rows() == [("the", ["DET", "PRON"])]


def test_a_short_sentence_among_corrections_is_a_correction_too(trained):
    run = trained.train([LABELS, with_one_tag(SENTENCE, 0, "PRON"), [("dantion", "VERB")]])
    assert run.tagger().tag(["dantion"]) == ["VERB"]
    assert run.table("word_tags").equals(trained.run.table("word_tags"))


def test_sentences_with_stray_gaps_are_learnt_from(trained):
    short = tagged_sentences(60, seed=5)
    sentences = [first + second for first, second in zip(short[::2], short[1::2], strict=True)]
    sentences[0][0] = (sentences[0][0][0], None)
    run = trained.train([LABELS, *sentences])
    assert run.metrics["corrected_tokens"] == 0
    assert not run.table("word_tags").equals(trained.run.table("word_tags"))


def test_a_corrected_word_can_still_be_asked(trained):
    asked = trained.ask(labels=LABELS).table("questions")
    corrected = with_one_tag(["We", asked["word"][0], "."], 1, "DET")
    assert trained.ask(labels=[LABELS, corrected]).table("questions").equals(asked)


def test_evaluate_leaves_out_the_sentences_that_were_labels(trained, write):
    *labelled, other = tagged_sentences(11, seed=8)
    corrected = [(form, "X") for form in SENTENCE]
    run = trained.train([LABELS, *labelled, with_one_tag(SENTENCE, 2, "PRON")])
    run.tagger().save("my.tagger")
    gold = write("gold.conllu", as_conllu([*labelled, corrected, other]))
    for tagger in (run.tagger(), "my.tagger"):
        metrics = syntope.evaluate(tagger=tagger, gold=gold).metrics
        assert metrics["tokens"] == len(other)
        assert metrics["training_tokens"] == sum(map(len, labelled)) + len(SENTENCE)
    with pytest.raises(syntope.InputError, match="was among the tagger's labels"):
        syntope.evaluate(tagger="my.tagger", gold=labelled)


def test_evaluate_leaves_out_labelled_text_whose_sentences_are_cut_otherwise(trained):
    short = tagged_sentences(24, seed=9)
    *labelled, other = ([*chain(*short[start : start + 4])] for start in range(0, 24, 4))
    run = trained.train([LABELS, *labelled])
    recut = [labelled[0] + labelled[1], labelled[2][:-1], labelled[3][1:] + labelled[4]]
    metrics = syntope.evaluate(tagger=run.tagger(), gold=[*recut, other]).metrics
    assert metrics["tokens"] == len(other)


def test_gold_tags_of_another_set_give_no_accuracy(trained):
    gold = [[(form, f"own-{tag}") for form, tag in s] for s in tagged_sentences(30, seed=9)]
    metrics = syntope.evaluate(tagger=trained.file, gold=gold).metrics
    assert metrics["accuracy"] is None
    assert metrics["many_to_one"] > 0.9
