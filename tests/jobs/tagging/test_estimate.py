"""Accuracy and its estimate on real text: Yoruba, on which no default was tuned.

The answers are simulated from the gold tags.
"""

import lzma
import random
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest

import syntope
from tests.jobs.tagging.conftest import as_conllu, untagged


@dataclass
class Language:
    """A treebank, a store that has its profile, and the answers to four rounds of questions."""

    file: Path
    store: Path
    sentences: list
    answers: dict

    def train(self, *labels):
        return syntope.train(self.file, labels=list(labels), store=self.store, progress=False)

    def accuracy(self, run, start=0):
        tags = run.tagger().tag_sentences(untagged(self.sentences[start:]))
        pairs = zip(self.sentences[start:], tags, strict=True)
        right = [a == b for gold, given in pairs for (_, a), b in zip(gold, given, strict=True)]
        return sum(right) / len(right)


@pytest.fixture(scope="module")
def yoruba(ewt, tmp_path_factory):
    file, store = ewt.with_name("yo_masakhane.conllu.xz"), tmp_path_factory.mktemp("yoruba")
    blocks = lzma.decompress(file.read_bytes()).decode().strip().split("\n\n")
    rows = [[line.split("\t") for line in block.split("\n") if line[0] != "#"] for block in blocks]
    sentences = [[(row[1], row[3]) for row in block] for block in rows]
    random.Random(0).shuffle(sentences)

    tags_of_word = defaultdict(Counter)
    for form, tag in (token for sentence in sentences for token in sentence):
        tags_of_word[unicodedata.normalize("NFC", form.lower())][tag] += 1
    answers = {}
    for _ in range(4):
        asked = syntope.ask(file, labels=answers, store=store, progress=False).table("questions")
        answers |= {word: tags_of_word[word].most_common(1)[0][0] for word in asked["word"]}
    return Language(file, store, sentences, answers)


@pytest.fixture(scope="module")
def from_answers(yoruba):
    return yoruba.train(yoruba.answers)


@pytest.fixture(scope="module")
def own_output(yoruba, from_answers):
    sentences = untagged(yoruba.sentences[:60])
    tagged = from_answers.tagger().tag_with_probabilities(sentences)
    return [[(token.form, token.tag) for token in tokens] for tokens in tagged]


def test_two_hundred_answers_give_a_good_tagger_that_knows_its_accuracy(yoruba, from_answers):
    measured = yoruba.accuracy(from_answers)
    assert measured > 0.88
    assert from_answers.metrics["estimated_accuracy"] == pytest.approx(measured, abs=0.05)
    assert not from_answers.metrics["estimate_is_doubtful"]


def test_the_estimate_does_not_fall_when_words_rightly_get_several_tags(yoruba, from_answers):
    uses = Counter((form.lower(), tag) for sentence in yoruba.sentences for form, tag in sentence)
    answers = {
        word: ", ".join([main, *(t for w, t in uses if w == word and t != main and uses[w, t] > 2)])
        for word, main in yoruba.answers.items()
    }
    assert sum("," in tags for tags in answers.values()) > 20
    estimate = yoruba.train(answers).metrics["estimated_accuracy"]
    assert estimate >= from_answers.metrics["estimated_accuracy"]


def test_a_tagger_s_own_output_is_left_out_of_the_estimate(yoruba, own_output, write):
    echo = write("echo.conllu", as_conllu(own_output))
    corrected = write("corrected.conllu", as_conllu(yoruba.sentences[60:100]))
    run = yoruba.train(yoruba.answers, echo, corrected)
    assert run.metrics["estimated_from"] == "sentences"
    assert run.metrics["estimated_accuracy"] == pytest.approx(yoruba.accuracy(run), abs=0.03)
    [line] = [line for line in run.logs() if "looks like a tagger's output" in line]
    assert "echo.conllu" in line


@pytest.mark.parametrize(
    "is_picked",
    [
        lambda gold, given: gold != given,
        lambda gold, given: gold in ("ADP", "AUX", "CCONJ", "DET", "PART", "PRON", "SCONJ"),
        lambda gold, given: gold != "PUNCT",
    ],
    ids=["mistakes", "function words", "all but punctuation"],
)
def test_picked_tokens_lower_neither_accuracy_nor_its_estimate(yoruba, from_answers, is_picked):
    sentences = yoruba.sentences[:40]
    given = from_answers.tagger().tag_sentences(untagged(sentences))
    partly = [
        [
            (form, gold if is_picked(gold, tag) else None)
            for (form, gold), tag in zip(*each, strict=True)
        ]
        for each in zip(sentences, given, strict=True)
    ]
    run = yoruba.train(yoruba.answers, *partly)
    assert yoruba.accuracy(run, start=40) > yoruba.accuracy(from_answers, start=40) - 0.003
    assert run.metrics["estimated_accuracy"] == pytest.approx(yoruba.accuracy(run), abs=0.05)
    tags = run.tagger().tag_sentences(untagged(sentences))
    for labelled, of_sentence in zip(partly, tags, strict=True):
        assert all(
            gold in (tag, None) for (_, gold), tag in zip(labelled, of_sentence, strict=True)
        )


def assert_withheld(run, *reasons):
    assert run.metrics["estimate_is_doubtful"]
    assert all(reason in run.metrics["no_estimate_reason"] for reason in reasons)
    assert {run.metrics[f"estimated_accuracy{end}"] for end in ("", "_low", "_high")} == {None}
    assert not run.warnings


def test_the_estimate_from_a_tagger_s_output_alone_is_withheld(yoruba, own_output):
    assert_withheld(yoruba.train(*own_output), "hardly ever changes its tag")


def test_the_estimate_from_nouns_and_verbs_alone_is_withheld(yoruba):
    run = yoruba.train({w: tag for w, tag in yoruba.answers.items() if tag in ("NOUN", "VERB")})
    assert_withheld(run, "only 2 tags", "commonest words have no label")


def test_slips_lead_the_doubtful_labels(yoruba):
    rng = random.Random(0)
    tags = set(yoruba.answers.values())
    slips = {
        word: rng.choice(sorted(tags - {yoruba.answers[word]}))
        for word in rng.sample(sorted(yoruba.answers), 20)
    }
    doubtful = yoruba.train(yoruba.answers | slips).table("doubtful_labels")
    assert doubtful["tag_probability"].is_sorted()
    assert sum(word in slips for word in doubtful["word"][:10]) >= 5  # by chance it would be 1


def test_mistakes_that_are_cut_out_of_their_sentences_are_refused(yoruba, from_answers):
    batch = yoruba.sentences[:30]
    given = from_answers.tagger().tag_sentences(untagged(batch))
    mistakes = [
        [token for token, tag in zip(sentence, tags, strict=True) if token[1] != tag]
        for sentence, tags in zip(batch, given, strict=True)
    ]
    with pytest.raises(syntope.InputError, match="holds only a tagger's mistakes"):
        yoruba.train(yoruba.answers, *filter(None, mistakes))


def test_the_hard_sentences_of_ask_give_a_better_tagger_and_a_fair_estimate(yoruba, from_answers):
    options = {"labels": yoruba.answers, "store": yoruba.store, "progress": False}
    asked = syntope.ask(yoruba.file, sentences=25, words=1, **options).table("sentences")
    gold = {tuple(form for form, _ in sentence): sentence for sentence in yoruba.sentences}
    corrected = [gold[tuple(forms)] for forms in asked.group_by("sentence").agg("word")["word"]]
    run = yoruba.train(yoruba.answers, *sorted(corrected))
    measured = yoruba.accuracy(run)
    assert measured > yoruba.accuracy(from_answers) + 0.01
    assert run.metrics["estimated_accuracy"] == pytest.approx(measured, abs=0.03)
