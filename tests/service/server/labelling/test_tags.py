"""A labelling's tags change, and its earlier files go along, with no work lost."""

import random
from pathlib import Path
from uuid import uuid4

import pytest

import syntope
from syntope.labellings.records import Annotation, Settings, TagChange
from syntope.labellings.state import State
from syntope.labellings.storage import id_of_retraining
from syntope_core.corpus.examples import examples_as_cell, examples_in_cell
from syntope_core.errors import InputError
from syntope_core.store.runs import RunStore

SENTENCE = ["the", "猫", "|", "吃", "the", "été"]
TREEBANK = """# text = du noun1 verb1
1-2	du	_	_	_	_	_	_	_	_
1	the	the	DET	_	_	0	root	_	_
2	<b>	<b>	DET	_	_	1	dep	_	_
3	noun1	noun	NOUN	_	_	1	dep	_	_
4	verb1	verb	VERB	_	_	1	dep	_	_

1	the	the	DET	_	_	0	root	_	_
2	noun2	noun	ADJ	_	_	1	dep	_	_
3	verb2	verb	VERB	_	_	1	dep	_	_

"""


def labels_of(run):
    """Each tag's number of labelled words and of labelled tokens."""
    rows = run.table("tags").select("tag", "labelled_words", "labelled_tokens").rows()
    return {tag: (words, tokens) for tag, words, tokens in rows}


def test_a_stale_page_s_answer_reaches_the_tag_that_it_meant(begin):
    labelling = begin(tags=["N", "V", "A"])
    for change in [("rename", "N", "X"), ("rename", "V", "N"), ("rename", "X", "V")]:  # a swap
        labelling.change(*change)
    labelling.change("merge", "A", "V")
    labelling.change("add", "A")
    for word, tag in {"猫": "N", "吃": "V", "été": "A"}.items():
        labelling.answer(word=word, tags=[tag], tags_version=0)
    labelling.answer(word="the", tags=["A"])
    assert labelling.words() == {"猫": ["V"], "吃": ["N"], "été": ["V"], "the": ["A"]}

    [merged] = labelling.get("/tags").json()["tags"][0]["merged"]
    assert labelling.attempt("/tags", kind="unmerge", **merged).status_code == 409  # A is taken
    labelling.change("rename", "A", "D")
    labelling.attempt("/tags", kind="unmerge", **merged).raise_for_status()
    assert labelling.words() == {"猫": ["V"], "吃": ["N"], "été": ["A"], "the": ["D"]}


def test_only_an_unused_tag_is_removed_and_a_late_answer_brings_it_back(begin):
    labelling = begin(tags=["N", "V", "A"], dictionary=("d.tsv", "吃\tV\n"))
    labelling.answer(word="猫", tags=["N"])
    for kind, tag, to in [("remove", "N", None), ("remove", "V", None), ("rename", "N", "V")]:
        assert labelling.attempt("/tags", kind=kind, tag=tag, to=to).status_code == 409
    for bad in ("two words", "=x", "?", "_"):
        assert labelling.attempt("/tags", kind="rename", tag="N", to=bad).status_code == 400
    assert len(labelling.change("remove", "A")["tags"]) == 2
    labelling.answer(word="été", tags=["A"], tags_version=0)
    assert labelling.tags() == ["N", "V", "A"]


def test_the_state_agrees_with_rewriting_every_label_at_every_change():
    """The literal way: each change rewrites all labels, and the names that each page has seen."""
    rng, names = random.Random(0), list("ABCDEF")
    state = State(Settings(options={"corpus": ["a"]}, staged=[], tags=names[:3]))
    answers, pages = {}, [{name: name for name in names[:3]}]
    for _ in range(600):
        common = {"id": uuid4().hex, "labeller": f"labeller-{rng.randrange(2)}"}
        tag, to, version = (
            rng.choice(state.tags.names),
            rng.choice(names),
            rng.randrange(len(pages)),
        )
        if (draw := rng.random()) < 0.6:
            seen, word = rng.choice(list(pages[version])), rng.choice("uvwxyz")
            fields = {"word": word, "tags": [seen], "tags_version": version}
            record = Annotation(kind="word", **fields, **common)
            answers[record.id] = (word, record.labeller, pages[version][seen])
        elif draw < 0.8 and answers:
            record = Annotation(kind="undo", undoes=rng.choice(list(answers)[-5:]), **common)
            del answers[record.undoes]
        elif to not in state.tags.names and draw < 0.9:
            record = TagChange(kind="add", tag=to, **common)
        elif to != tag:
            kind = "merge" if to in state.tags.names else "rename"
            record = TagChange(kind=kind, tag=tag, to=to, **common)
            answers = {id: (*it[:2], to if it[2] == tag else it[2]) for id, it in answers.items()}
            pages = [{old: to if now == tag else now for old, now in p.items()} for p in pages]
        else:
            continue
        state.check(record)
        state.apply(record)
        if isinstance(record, TagChange):
            pages.append({name: name for name in state.tags.names})
        last = {(word, who): tag for word, who, tag in answers.values()}
        expected = {word: {t for (w, _), t in last.items() if w == word} for word, _ in last}
        assert {word: {*tags} for word, tags in state.words().items()} == expected
        assert ({*state.labelled}, state.n_answers) == ({*expected}, len(answers))


def test_renames_and_merges_reach_earlier_labels_dictionaries_and_sentences(begin):
    labelling = begin(
        labels=("words.csv", "word,tag\nthe,D\nnoun1,n\nverb1,v\n"),
        dictionary=("words.tsv", "noun2\tnom\nverb2\tv\n<b>\tD\n"),
        tag_map=("map.tsv", "n\tN\nv\tV\n"),
    )
    assert labelling.tags() == ["D", "N", "V", "nom"]  # each is on the page, asked for or not
    labelling.answer(sentence=SENTENCE, tags=["D", "N", "P", "V", "D", "nom"])
    for change in [("merge", "nom", "N"), ("rename", "N", "NOUN"), ("rename", "V", "N")]:
        labelling.change(*change)
    labelling.change("add", "V")  # the earlier files mean another tag by both V and N
    assert labelling.answer(word="את", tags=["V"])["is_due"]
    run = labelling.retrain()
    assert run.tagger().tag(["את", "noun2", "|", "verb2"]) == ["V", "NOUN", "P", "N"]
    assert labels_of(run) == {"D": (1, 2), "NOUN": (1, 2), "N": (1, 1), "P": (0, 1), "V": (1, 0)}
    assert not [warning for warning in run.warnings if "tag" in warning and "map" in warning]
    assert {each["suggested"] for each in labelling.get().json()["questions"]} <= {
        *labelling.tags()
    }


def test_declared_tags_are_never_taken_for_slips(begin):
    given = {"the": "DET", "猫": "NOUN", "été": "NOUN", "吃": "VERB", "verb1": "VERB"}
    given |= {"את": "CONJ", "noun1": "PROP", "noun2": "Adj", "noun3": "NA", "noun4": "NOUNS"}
    labelling = begin(tags=sorted({*given.values()}))
    for word, tag in given.items():
        labelling.answer(word=word, tags=[tag])
    run = labelling.retrain()
    assert sorted(labels_of(run)) == labelling.tags()
    assert not [warning for warning in run.warnings if "have the tag" in warning]


def test_an_earlier_file_s_labels_are_changed_and_removed_and_the_file_is_not(begin, site):
    listed = "word,tag,lemma\nThe,DET,the\n猫,VERB,猫\nété,ADJ,été\n吃,VERB,吃\n"
    files = {"word_labels": ("w.csv", listed), "labels": ("t.conllu", TREEBANK)}
    tagged = "<b>/DET noun5/NOUN verb5/VERB\nthe/DET noun6/NOUN verb6/VERB\n" + "the/X " * 3
    labelling = begin(**files, sentence_labels=("s.txt", tagged), lemmas=True)
    labelling.answer(sentence=["the"] * 3, removes=True)
    assert labelling.words() == {"the": ["DET"], "猫": ["VERB"], "été": ["ADJ"], "吃": ["VERB"]}
    labelling.answer(word="猫", tags=["NOUN"], overrides=True)
    labelling.answer(word="été", removes=True)
    labelling.answer(sentence=["the", "noun2", "verb2"], position=1, tags=["NOUN"])
    assert labelling.words() == {"the": ["DET"], "猫": ["NOUN"], "吃": ["VERB"]}
    run = labelling.retrain()
    assert labels_of(run) == {"DET": (1, 5), "NOUN": (1, 4), "VERB": (1, 4)}
    assert (run.metrics["conflicts"], run.spec["lemmas"]) == (0, True)
    [copy] = (Path(name) for name in run.spec["labels"] if name.endswith(".conllu"))
    assert copy.read_text("utf-8-sig") == TREEBANK.partition("\n\n")[0] + "\n\n"
    assert "été,ADJ" in next(site.folder.glob("*/w.csv")).read_text()
    download = labelling.get("/export", earlier=True).content.decode("utf-8-sig")
    assert download.split() == ["word,tag", "the,DET", "吃,VERB", "猫,NOUN"]


def test_the_columns_of_a_user_s_own_table_do_not_hide_the_answers(begin):
    table = "form,gloss,class\nthe,x,DET\n猫,y,NOUN\n"
    labelling = begin(labels=("w.csv", table), text_column="form", tag_column="class")
    labelling.answer(word="吃", tags=["VERB"])
    assert sorted(labels_of(labelling.retrain())) == ["DET", "NOUN", "VERB"]


def test_every_retraining_is_known_as_one_and_examples_keep_their_bars(begin, site):
    labelling = begin()
    assert not labelling.retrain()
    assert id_of_retraining(next(RunStore(site.store).manifests())) == labelling.id
    for question in labelling.get().json()["questions"]:
        assert {len(example.split()) for example in question["examples"]} == {6}
        assert {word for _, word, _ in question["marked"]} == {question["word"]}
    examples = ["| a |", "|", "\\| b|c \\\\|", "\\ ||"]
    assert examples_in_cell(examples_as_cell(examples)) == examples


@pytest.mark.parametrize("n_sentences", [0, 1])
def test_both_downloads_train_a_tagger_with_or_without_sentences(begin, text, n_sentences):
    labelling = begin()
    for word, tag in {"the": "DET", "猫": "NOUN", "吃": "VERB"}.items():
        labelling.answer(word=word, tags=[tag])
    for _ in range(n_sentences):
        labelling.answer(sentence=SENTENCE, tags=["DET", "NOUN", "PUNCT", "VERB", "DET", "NOUN"])
    store = syntope.Store(labelling.store)
    store.export_labels(labelling.id, "words.csv")
    store.export_labels(labelling.id, "sentences.jsonl", sentences=True)
    labels = ["words.csv", "sentences.jsonl"]
    run = syntope.train(text, tokenize="spaces", labels=labels, store=labelling.store, ray="off")
    assert run.metrics["labelled_tokens"] == 6 * n_sentences


def test_beginning_from_files_is_checked_at_once_and_happens_once(site, text):
    def post(key=None, **body):
        return site.http.post("/v1/labels", json=body, headers={"Idempotency-Key": key or ""})

    before = len(syntope.Store(site.store).labellings())
    for bad in [{}, {"corpus": f"{text}.gone"}, {"corpus": text, "labels": text}]:
        assert post(**bad).status_code in (400, 404)
    assert post(corpus=text, tags=["a b"]).status_code == 400
    assert "language" in post(corpus=text, langauge="sw").json()["error"]
    assert post(corpus=__file__).status_code == 403
    assert post("k", corpus=text, name="Kiswahili").json() == post("k", corpus=text).json()
    assert len(syntope.Store(site.store).labellings()) == before + 1
    with pytest.raises(InputError, match="no labelling"):
        syntope.Store(site.store).export_labels("Kiswahil", "words.csv")
    syntope.Store(site.store).export_labels("Kiswahili", "words.csv")
    id = post(corpus=text, name="2").json()["labelling"]  # as the id of every run starts
    assert site.http.get("/v1/labels/2").json() == site.http.get(f"/v1/labels/{id}").json()


def test_an_earlier_file_is_followed_when_it_is_edited_and_named_when_it_is_gone(begin, site):
    labelling = begin(labels=("kept.csv", "word,tag\nthe,D\n猫,N\n"))
    labelling.answer(word="été", tags=["N"])
    assert len(labelling.words()) == 3
    [file] = site.folder.glob("*/kept.csv")
    file.write_text("word,tag\nthe,D\n吃,V\n")
    assert labelling.words() == {"the": ["D"], "吃": ["V"], "été": ["N"]}
    assert labelling.tags() == ["D", "N", "V"]
    file.unlink()
    site.http.post(f"/v1/labels/{labelling.id}/rounds")
    problem = labelling.get().json()["problem"]
    assert "kept.csv" in problem and "/" not in problem
    assert labelling.words() == {"été": ["N"]}


@pytest.mark.parametrize("word", ["a\u2028b", "\x85a\x7f", "\ufffe", "😀", "null", "~", "a\x00"])
def test_any_word_that_a_text_may_have_can_be_answered(begin, word):
    labelling = begin()
    labelling.answer(word=word, tags=["X"])
    assert labelling.words() == {word: ["X"]}


def test_a_dictionary_with_other_tags_is_taken_and_offered_for_merging(begin, site, text):
    labelling = begin(labels=("w.csv", "the,DET\n猫,NOUN\n"), dictionary=("d.tsv", "été\tn\n"))
    assert "further tags: <bdi>n</bdi>" in site.http.get(labelling.url).text
    assert len(labelling.change("merge", "n", "NOUN")["tags"]) == 17
    assert "further tags" not in site.http.get(labelling.url).text
    refusal = site.http.post("/v1/labels", json={"corpus": text, "dictionary": __file__})
    assert refusal.status_code == 403


def test_no_label_that_stands_has_a_removed_tag():
    state = State(Settings(options={"corpus": ["a"]}, staged=[], tags=["N", "V", "A"]))

    def did(kind, labeller="labeller-1", **fields):
        record = TagChange if kind == "remove" else Annotation
        state.apply(record(id=(id := uuid4().hex), labeller=labeller, kind=kind, **fields))
        return id

    did("word", word="run", tags=["N"])
    did("word", "labeller-2", word="run", tags=["V"])
    overriding = did("word", word="run", tags=["A"], overrides=True)
    for tag in ("N", "V", "A"):  # as if A had been found unused, just before that answer
        did("remove", tag=tag)
    assert state.tags.names == ["A"]
    did("undo", undoes=overriding)
    assert state.tags.names == ["N", "V", "A"]
