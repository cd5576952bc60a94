"""`induce --start` and `--pin`, on a language whose true classes a search leaves as they are."""

import pytest

import syntope
from syntope.figures.wordclasses import induce as pictures
from tests import languages
from tests.languages import LEXICON, TAGS

# Neither in order of size, nor all below K.
NUMBERS = {"ADJ": 0, "VERB": 1, "DET": 2, "ADP": 3, "PRON": 5, "NOUN": 13}
NUMBERED = {word: NUMBERS[tag] for word, tag in TAGS.items()}
NOUN, OTHER_NOUN, VERB = LEXICON["NOUN"][-1], LEXICON["NOUN"][-2], LEXICON["VERB"][-1]


@pytest.fixture
def induce(toy, write):
    def file(name, classes):
        if not isinstance(classes, dict):
            return classes
        return write(name, "".join(f"{word}\t{label}\n" for word, label in classes.items()))

    def run(start=None, pin=None, classes=6):
        return syntope.induce(
            toy, classes=classes, start=file("start", start), pin=file("pin", pin)
        )

    return run


def classes_of(run):
    return dict(run.table("classes").select("word", "class").rows())


def moves_of(run):
    moves = run.table("moves")
    assert run.metrics["moved_words"] == len(moves)
    assert moves["count"].is_sorted(descending=True)
    return {word: rest for word, *rest in moves.drop("count").rows()}


def test_classes_keep_their_numbers_in_every_table(induce, toy):
    run = induce(NUMBERED | {VERB: 13})
    assert classes_of(run) == NUMBERED
    assert moves_of(run) == {VERB: ["13", 1, False]}
    assert set(run.table("hierarchy")["class"]) == {None, *NUMBERS.values()}
    assert set(run.table("classes")["runner_up"]) <= set(NUMBERS.values())
    transitions = run.table("transitions")
    assert set(transitions.filter(source=NUMBERS["ADJ"])["target"]) == {NUMBERS["NOUN"]}
    assert ["2", "0", "13"] in run.table("patterns")["pattern"].to_list()
    tagged = syntope.tag(toy, partition=run).table("tokens")
    assert set(tagged.filter(word=NOUN)["class"]) == {"13"}


def test_a_word_pinned_to_a_runs_class_moves_there_alone(induce):
    first = induce()
    before = classes_of(first)
    run = induce(first, {NOUN: before[VERB]})
    assert classes_of(run) == before | {NOUN: before[VERB]}
    assert moves_of(run) == {NOUN: [str(before[NOUN]), before[VERB], True]}


def test_a_word_pinned_to_a_tag_of_the_start_joins_that_tag(induce):
    run = induce("gold:upos", {NOUN: "VERB"})
    classes = classes_of(run)
    assert classes[NOUN] == classes[VERB] == run.metrics["pinned_classes"]["VERB"]
    assert moves_of(run) == {NOUN: ["NOUN", classes[VERB], True]}
    with pytest.raises(syntope.InputError, match="did you mean VERB"):
        induce("gold:upos", {NOUN: "verb"})


def test_pins_may_mix_numbers_with_names(induce):
    run = induce(NUMBERED, {NOUN: 0, VERB: "action"}, classes=7)
    assert run.metrics["pinned_classes"] == {"0": 0, "action": 4}
    assert (classes_of(run)[NOUN], classes_of(run)[VERB]) == (0, 4)


@pytest.mark.parametrize(("label", "number"), [("city", 4), (40, 40)])
def test_a_new_label_gets_a_new_class_where_there_is_room(induce, label, number):
    classes = classes_of(induce(NUMBERED, {NOUN: label}, classes=7))
    assert classes[NOUN] == number
    assert all(classes[words[0]] == NUMBERS[tag] for tag, words in LEXICON.items())


@pytest.mark.parametrize("label", [40, 4, "city"])
def test_a_new_label_without_room_is_refused(induce, label):
    with pytest.raises(syntope.InputError, match=f"{label}.* leaves no room.*--classes 7"):
        induce(NUMBERED, {NOUN: label})


def test_a_new_label_for_all_of_a_classes_words_needs_no_room(induce):
    renamed = dict.fromkeys(LEXICON["NOUN"], 40)
    assert classes_of(induce(NUMBERED, renamed)) == NUMBERED | renamed


@pytest.mark.parametrize("in_start", ["{}", "{:02}", "{}.0"])
def test_a_number_names_the_same_class_however_it_is_written(induce, in_start):
    start = {word: in_start.format(number) for word, number in NUMBERED.items()}
    run = induce(start, {NOUN: "2.0", OTHER_NOUN: "02", VERB: "2"})
    assert classes_of(run) == NUMBERED | {NOUN: 2, OTHER_NOUN: 2, VERB: 2}
    assert run.metrics["pinned_classes"] == {"2.0": 2, "02": 2, "2": 2}
    assert run.warnings == []


def test_a_start_keeps_its_pins_until_a_new_pin_or_a_file_frees_them(induce):
    first = induce(NUMBERED, {NOUN: 1})
    second = induce(first, {VERB: 13})
    assert classes_of(second) == classes_of(induce(second)) == NUMBERED | {NOUN: 1, VERB: 13}
    assert dict(second.table("pins").rows()) == {NOUN: 1, VERB: 13}
    assert second.warnings == []
    assert classes_of(induce(second, {NOUN: 13})) == NUMBERED | {VERB: 13}
    assert classes_of(induce(classes_of(second))) == NUMBERED


def test_a_name_means_the_class_that_it_got_in_the_start(induce):
    first = induce(pin={VERB: "action"})
    second = induce(first, {NOUN: "action"})
    assert second.metrics["pinned_classes"] == first.metrics["pinned_classes"]
    assert classes_of(second)[NOUN] == classes_of(second)[VERB] == classes_of(first)[VERB]


def test_merged_classes_keep_the_number_of_the_larger(induce):
    run = induce(NUMBERED | {NOUN: 4, OTHER_NOUN: 4})
    assert classes_of(run) == NUMBERED
    assert moves_of(run) == {word: ["4", 13, False] for word in (NOUN, OTHER_NOUN)}


def test_a_further_class_gets_a_number_that_the_start_does_not_use(induce):
    start = {word: number for word, number in NUMBERED.items() if TAGS[word] != "ADP"}
    run = induce(start | {"absent": 3})
    assert classes_of(run) == start | dict.fromkeys(LEXICON["ADP"], 4)
    assert moves_of(run) == {}


def test_browns_paths_are_not_taken_for_numbers(induce):
    paths = dict(zip(LEXICON, ["0", "10", "110", "1110", "11110", "11111"], strict=True))
    run = induce({word: paths[tag] for word, tag in TAGS.items()})
    assert set(classes_of(run).values()) == set(range(6))


def test_pins_may_be_a_run_or_gold_tags(induce, toy, write):
    truth = induce(pin=f"gold:upos:{toy}")
    pinned = truth.metrics["pinned_classes"]
    assert classes_of(truth) == {word: pinned[tag] for word, tag in TAGS.items()}
    assert classes_of(induce(pin="gold:upos")) == classes_of(induce(pin=truth)) == classes_of(truth)

    tags = ["VERB", "NOUN", "NOUN"]
    sentences = "".join(languages.row(1, NOUN, tag) + "\n" for tag in tags)
    run = induce(pin=write("pins.conllu", sentences))
    assert (run.metrics["pinned_classes"], run.warnings) == ({"NOUN": classes_of(run)[NOUN]}, [])


def test_the_picture_of_transitions_keeps_the_largest_classes(induce, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_ROWS", 4)
    drawn = []
    monkeypatch.setattr(pictures, "heat_map", lambda cells, rows, *_: drawn.extend(rows))
    pictures.transitions(induce(NUMBERED))
    shown = {int(row.partition(" · ")[0]) for row in drawn[1:]}
    assert shown == {NUMBERS[tag] for tag in ("PRON", "VERB", "DET", "NOUN")}  # in every sentence
