import random

import pytest

import syntope
from syntope_core.wordclasses.search.exchange import ExchangeSearch
from tests.jobs.tagging.conftest import (
    LABELS,
    TAG_OF_WORD,
    WORDS,
    as_conllu,
    tagged_sentences,
    untagged,
)


def test_a_few_words_give_a_tagger_that_reads_context_and_spelling(trained):
    gold = tagged_sentences(200, seed=1)
    assert syntope.evaluate(tagger=trained.file, gold=gold).metrics["accuracy"] > 0.98
    tagger = trained.run.tagger()
    assert tagger.tag(["We", "book", "the", "book", "."]) == [
        "PRON",
        "VERB",
        "DET",
        "NOUN",
        "PUNCT",
    ]
    unseen = ["They", "zorfise", "a", "zorfic", "zorftion", "."]
    assert tagger.tag(unseen) == ["PRON", "VERB", "DET", "ADJ", "NOUN", "PUNCT"]
    metrics = trained.run.metrics
    assert (metrics["tags"], metrics["labelled_words"], metrics["labelled_tokens"]) == (
        6,
        len(LABELS),
        0,
    )
    assert (
        metrics["estimated_accuracy_low"]
        < metrics["estimated_accuracy"]
        < metrics["estimated_accuracy_high"]
    )


def test_first_tags_count_for_more_only_if_the_corpus_bears_their_order_out(trained):
    words = [*WORDS["ADJ"][:8], *WORDS["NOUN"][3:11]]

    def share_of_first_tag(true_tag_is_first):
        labels = LABELS | {"book": "VERB NOUN"}
        for number, word in enumerate(words):
            tags = [TAG_OF_WORD[word], "VERB"]
            labels[word] = " ".join(tags if true_tag_is_first(number) else tags[::-1])
        book = trained.train(labels).table("word_tags").filter(word="book")
        return book["probability"].item()

    assert share_of_first_tag(lambda number: True) > 0.6
    assert share_of_first_tag(lambda number: number % 2) < 0.56


def test_partly_tagged_sentences_give_a_tagger_too(trained):
    sentences = tagged_sentences(40, seed=2)
    partly = [
        [(form, tag if n else None) for n, (form, tag) in enumerate(s)] for s in sentences[1:]
    ]
    run = trained.train([sentences[0], *partly])
    assert run.metrics["labelled_tokens"] == sum(map(len, sentences)) - len(partly)
    assert run.tagger().tag(["We", "book", "the", "book", "."])[1:4] == ["VERB", "DET", "NOUN"]
    assert run.metrics["estimated_accuracy"] is None
    assert "only partly tagged" in run.metrics["no_estimate_reason"]


def test_repeating_sentences_does_not_raise_the_estimate(trained, write):
    rng = random.Random(0)
    noise = [[(form, rng.choice("AB")) for form, _ in s] for s in tagged_sentences(40, seed=4)]
    once, twice = (trained.train(labels).metrics for labels in (noise, noise + noise))
    assert twice["labelled_tokens"] == 2 * once["labelled_tokens"]
    assert twice["estimated_accuracy"] == pytest.approx(0.5, abs=0.12)

    changed = [[("We", "A"), ("book", tag)] for tag in "AB"]
    run = trained.train([write(f"{n}.conllu", as_conllu([s])) for n, s in enumerate(changed)])
    assert run.table("conflicts").select("word", "tags").rows() == [("book", ["A", "B"])]


def test_another_round_searches_nothing(trained, monkeypatch):
    monkeypatch.setattr(ExchangeSearch, "finish_stage", None)
    assert trained.train(LABELS | {"dantion": "NOUN"}).metrics["counts_reused"]
    assert trained.ask(labels=LABELS).metrics["questions"] == 50


@pytest.mark.parametrize("damaged", ["profile.arrow", "entry.record"])
def test_a_damaged_profile_is_rebuilt_to_the_same_tagger(trained, damaged):
    [path] = (trained.store / "cache/counts").glob(f"*/profile-*/{damaged}")
    path.write_bytes(path.read_bytes()[:-9])
    assert trained.train(LABELS).table("tagger")["file"][0] == trained.file.read_bytes()


def test_the_tagger_is_the_same_on_two_workers_and_for_any_order_of_labels(trained):
    labels = dict(reversed(LABELS.items()))
    run = syntope.train(trained.corpus, labels=labels, ray="local", workers=2)
    assert run.table("tagger")["file"][0] == trained.file.read_bytes()


def test_a_mistaken_label_is_doubted_and_overruled_until_it_is_fixed(trained):
    labels = LABELS | dict.fromkeys(["dantion", "daption", "dattion"], "NOUN") | {"muttion": "VERB"}
    run = trained.train(labels)
    assert ("muttion", "VERB", "NOUN") in run.table("doubtful_labels").select(
        "word", "tag", "suggested"
    ).rows()
    [(tags, given, tokens)] = (
        run.table("overruled").filter(word="muttion").select("tags", "given", "tokens").rows()
    )
    assert (tags, given) == (["VERB"], "NOUN")
    assert tokens > 0

    fixed = trained.train(labels | {"muttion": "ADJ"}, fixed={"muttion": "VERB"})
    assert fixed.tagger().tag(["We", "book", "the", "muttion", "."])[3] == "VERB"
    assert "muttion" not in fixed.table("overruled")["word"]


def test_labels_may_all_be_fixed_or_of_a_declared_form_but_not_absent(trained, command, write):
    lone_sentence = write("sentence.tsv", "We\tPRON\nbook\nit\n.\n")
    run = trained.train([], fixed=LABELS, sentence_labels=lone_sentence)
    assert (run.metrics["labelled_words"], run.metrics["labelled_tokens"]) == (len(LABELS), 1)
    assert "needs --labels" in command("train", trained.corpus).refusal
    sentences = write("a.txt", "We/PRON book/VERB")
    assert "holds sentences" in command("train", trained.corpus, "--fixed", sentences).refusal


def test_conflicts_are_reported_and_several_tags_in_one_cell_are_none(trained, write):
    run = trained.train([LABELS, write("more.tsv", "The\tPRON\nwe\tPRON\n")])
    assert run.table("conflicts").select("word", "tags").rows() == [("the", ["DET", "PRON"])]
    assert "the (DET PRON)" in "".join(run.logs())


def test_a_labelled_word_that_the_corpus_lacks_is_used(trained):
    run = trained.train(LABELS | {"qq": "ADJ"})
    assert run.tagger().tag(["We", "book", "a", "qq", "bantion", "."])[3] == "ADJ"
    assert "'qq'" in "".join(run.logs())
    assert not run.warnings


def test_a_misspelt_tag_is_named_and_does_not_become_a_tag(trained):
    with pytest.raises(syntope.InputError, match="'NUON' for 'dantion'"):
        trained.train(LABELS | {"dantion": "NUON"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        ("word,tag\n", "the labels are empty"),
        ("word,tag\nthe,\nwe,\n", "the labels are empty"),
        ("the\tDET\na\tDET\n", "only one tag, 'DET'"),
        ("word,tag\nthe,DET\n,NOUN\n", "line 3: this tag has no word"),
        ("we/p book/v it .\nit is/v here .\n", "a tag must be Universal, in capitals"),
    ],
)
def test_useless_labels_are_refused_before_a_run_is_made(trained, command, write, content, cause):
    assert cause in command("train", trained.corpus, "--labels", write("labels", content)).refusal
    assert syntope.Store().runs() == []


def test_corrected_output_goes_straight_back_in(trained, command, write):
    text = write("new.txt", "We book the book. They banise a bantion.")
    own_tags = {word: tag.replace("NOUN", "n").replace("VERB", "v") for word, tag in LABELS.items()}
    for labels in (LABELS, own_tags):
        trained.train(labels).tagger().save("my.tagger")
        assert command("tag", text, "--tagger", "my.tagger", "-o", "out.conllu").status == 0
        run = trained.train([labels, "out.conllu"])
        assert (run.metrics["labelled_tokens"], run.metrics["tags"]) == (10, 6)

    syntope.tag(text, tagger=trained.file).export("tokens.csv", "csv", excel=True)
    assert trained.train("tokens.csv").metrics["labelled_tokens"] == 10


def test_a_tiny_corpus_in_memory_is_enough():
    run = syntope.train([["a", "b"], ["b"]], labels=[("a", "X"), ("b", "SYM"), ("c", ["p", "q"])])
    assert run.tagger().tags == ["SYM", "X", "p", "q"]
    assert run.tagger().tag(["a", "b"]) == ["X", "SYM"]
    assert run.metrics["estimate_is_doubtful"]
    assert "the corpus has only 3 tokens" in run.metrics["no_estimate_reason"]


def test_the_corpus_s_own_tags_never_reach_the_tagger(write):
    sentences = tagged_sentences(15)
    taggers = [
        syntope.train(corpus, labels=LABELS).table("tagger")["file"][0]
        for corpus in (write("gold.conllu", as_conllu(sentences)), untagged(sentences))
    ]
    assert taggers[0] == taggers[1]


def test_labels_for_another_language_get_a_warning_and_a_large_dictionary_gets_none(trained):
    foreign = {f"mot{n}": "NOUN" for n in range(100)} | {".": "PUNCT"}
    assert "100 of the 101 labelled words are not" in "".join(trained.train(foreign).warnings)
    assert not trained.train(LABELS | foreign).warnings
