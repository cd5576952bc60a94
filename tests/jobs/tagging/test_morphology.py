"""Lemmas and features, from the labels to every output."""

import io
import json
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import syntope
from syntope.server.tagging import write_tags
from syntope_core.store.runs import RunStore
from syntope_core.tagging.morphology.guesses import Uses
from tests.conftest import ROOT
from tests.jobs.tagging.inflecting import as_conllu, forms_of, sentences

BOTH = {"lemmas": True, "features": True}
SECRETS = [
    ("Quuxjozzjen", "Quuxjozzs", "NOUN", "Case=Nom|Number=Plur"),
    ("zywqx", "hvorkle", "VERB", "Tense=Past"),
    ("4711-0815", "4711/0815", "NOUN", "Case=Acc|Number=Sing"),
]
CORPUS, NEW = sentences(600), sentences(100, seed=1)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("morphology")
    corpus, labels = folder / "corpus.txt", folder / "labels.conllu"
    corpus.write_text(
        "".join(" ".join(forms) + "\n" for forms in forms_of([*CORPUS, SECRETS]))
        + "- Gezizud .\n" * 9
    )
    labels.write_text(as_conllu([*CORPUS[:40], SECRETS]))
    (folder / "new.conllu").write_text(as_conllu(NEW))
    options = {"corpus": corpus, "store": folder / "store", "ray": "off", "progress": False}
    run = syntope.train(labels=labels, **BOTH, **options)
    run.export(folder / "my.tagger", "tagger")
    return SimpleNamespace(
        run=run,
        options=options,
        labels=labels,
        new=folder / "new.conllu",
        file=folder / "my.tagger",
    )


def analysed(tagger, tokenised):
    tagged = tagger.tag_with_probabilities(tokenised)
    return [[(t.form, t.lemma, t.tag, t.features) for t in tokens] for tokens in tagged]


def test_evaluate_counts_what_the_tagger_gives(made):
    given = list(chain(*analysed(syntope.Tagger.load(made.file), forms_of(NEW))))
    right = np.array(given) == np.array(list(chain(*NEW)))
    assert right[:, 1].mean() > 0.99 and right[:, 3].mean() > 0.97
    # Gold lemmas may have other capitals and a compound's mark, and a wrong one must count.
    changed = [
        [
            (f, "x" if f == "to" else f"{lemma[0]}#{lemma[1:]}".rstrip("#").upper(), *rest)
            for f, lemma, *rest in s
        ]
        for s in NEW
    ]
    Path("gold.conllu").write_text(as_conllu(changed))
    metrics = syntope.evaluate(tagger=made.file, gold="gold.conllu", ray="off").metrics
    assert not metrics["training_tokens"]
    is_changed = np.array([token[0] == "to" for token in given])
    assert metrics["lemma_accuracy"] == pytest.approx((right[:, 1] & ~is_changed).mean())
    assert metrics["features_accuracy"] == pytest.approx(right[:, 3].mean())


def test_unseen_words_capitals_and_context(made):
    sentence = [
        ("Vexijen", "vexis", "NOUN", "Case=Nom|Number=Plur"),
        ("gewomud", "womuze", "VERB", "Tense=Past"),
        ("balogic", "balogic", "ADJ", "Number=Plur"),
        ("vexijen", "vexis", "NOUN", "Case=Acc|Number=Plur"),
        ("to", "to", "ADP", "_"),
        ("ZOE", "Zoe", "PROPN", "_"),
        (".", ".", "PUNCT", "_"),
    ]
    tagger = syntope.Tagger.load(made.file)
    forms, _, tags, _ = map(pl.Series, zip(*sentence, strict=True))
    found = tagger.portable.analyse(forms, np.array([len(forms)]), tags)
    assert list(zip(forms, found["lemma"], tags, found["features"], strict=True)) == sentence

    after_dash = tagger.portable.analyse(pl.Series(["Gezizud"]), np.array([1]), tags[1:2])
    assert after_dash["lemma"].to_list() == ["zizuze"]

    tokenised = [*forms_of(NEW[:20]), [], ["x" * 2000, "", "İ ́", "<long-token>"]]
    assert analysed(tagger, tokenised) == [analysed(tagger, [each])[0] for each in tokenised]
    assert analysed(tagger, tokenised)[-1][0][1] == "x" * 2000


def test_every_output_has_them(made):
    tagger = made.run.tagger()
    text = " ".join(forms_of(NEW)[0])
    [expected] = analysed(tagger, forms_of(NEW[:1]))
    columns = ["form", "lemma", "tag", "features"]
    assert tagger.tag_texts([text, None]).select(columns).rows() == expected
    assert [(t.form, t.lemma, t.tag, t.features) for t in tagger.tag_text(text)[0]] == expected

    Path("text.txt").write_text(text + "\n")
    Path("stale.conllu").write_text(as_conllu([[(t[0], "old", "X", "Old=Yes") for t in NEW[0]]]))
    for corpus in ("text.txt", "stale.conllu"):
        run = syntope.tag(corpus, tagger=made.file, ray="off")
        assert run.table("tokens").select(columns).rows() == expected
        run.export(conllu := io.BytesIO(), "conllu")
        run.export(vertical := io.BytesIO(), "vertical")
        rows = [line.split("\t") for line in conllu.getvalue().decode().split("\n") if "\t" in line]
        assert [(row[1], row[2], row[3], row[5]) for row in rows] == expected
        rows = [it.split("\t") for it in vertical.getvalue().decode().split("\n") if "\t" in it]
        assert [(form, lemma, tag, features) for form, tag, lemma, features in rows] == expected


def test_find_counts_by_lemma_and_searches_features(made):
    run = syntope.tag(forms_of(NEW), tagger=made.file, ray="off")
    plural = run.table("tokens").filter(pl.col("features").str.contains("Plur"), tag="NOUN")
    found = syntope.find(run, '[tag="NOUN" & features=".*Number=Plur.*"]', by="lemma", ray="off")
    counts = dict(found.table("match_counts")["match", "count"].rows())
    assert len(counts) > 10 and counts == dict(plural["lemma"].value_counts().rows())


def test_the_tags_stay_as_they_are_and_a_plain_tagger_gains_nothing(made):
    plain = syntope.train(labels=made.labels, **made.options)
    without, with_both = (np.load(io.BytesIO(it.tagger().to_bytes())) for it in (plain, made.run))
    assert [json.loads(it["header"].tobytes())["version"] for it in (without, with_both)] == [3, 4]
    assert all(np.array_equal(without[name], with_both[name]) for name in {*without} - {"header"})
    assert plain.tagger().tag_text("To")[0][0].lemma is None


def test_the_file_has_no_trace_of_rare_words(made):
    def leaks(file):
        arrays = np.load(io.BytesIO(file)).values()
        text = b"".join(array.tobytes() for array in arrays if array.dtype == np.uint8).lower()
        held = np.concatenate([array.ravel() for array in arrays if array.dtype == np.uint64])
        words = [(word.lower(), token[2]) for token in SECRETS for word in token[:2]]
        uses = Uses.of(*map(pl.Series, zip(*words, strict=True)))
        keys = np.column_stack([uses.keys, uses.affixes[1, :, 3:]])
        is_held = np.isin(keys[:, :, None] + np.arange(16, dtype=np.uint64), held).any(axis=(1, 2))
        return is_held.sum(), [it for it in (b"quux", b"hvork", b"zywq", b"0815") if it in text]

    assert leaks(made.run.table("tagger")["full_file"][0]) == (6, [b"hvork", b"zywq", b"0815"])
    assert leaks(made.file.read_bytes()) == (0, [])


def test_questions_suggest_answers_which_count_only_once_they_are_given(made):
    truth = {token[0].lower(): token[1:] for sentence in CORPUS for token in sentence}
    first = syntope.ask(words=40, **BOTH, **made.options)
    first.export("round1.csv")
    questions = pl.read_csv("round1.csv", infer_schema=False)
    answers = [truth.get(word, (None,) * 3) for word in questions["word"]]
    answers = pl.DataFrame(answers, ["lemma", "tag", "features"], orient="row")
    questions.with_columns(answers).write_csv("answers1.csv")

    second = syntope.ask(labels="answers1.csv", words=20, sentences=12, **BOTH, **made.options)
    asked = second.table("questions")
    assert not {*asked["word"]} & {*questions["word"]}
    assert asked["lemma"].null_count() == asked["features"].null_count() == 20
    assert (
        sum(truth.get(w, "?")[0] == lemma for w, lemma in asked["word", "suggested_lemma"].rows())
        >= 15
    )

    # Only the first sentence was looked at: one lemma was changed.
    tokens = second.table("sentences")
    last = tokens.filter(sentence=tokens["sentence"][0]).height - 1
    tokens[last, "lemma"] = "stop"
    tokens.write_csv("sentences.csv")
    asked.write_csv("round2.csv")
    files = ["answers1.csv", "round2.csv", "sentences.csv"]
    run = syntope.train(labels=files, **BOTH, **made.options)
    assert run.metrics["lemma_labels"] == answers["lemma"].count() + last + 1


def test_a_unimorph_table_comes_before_analogy_and_after_answers(made):
    verbs = {t for sentence in CORPUS[:30] for t in sentence if t[2] == "VERB"}
    rows = [
        f"{lemma}\t{form}\tV;{'PST' if 'Past' in it else 'PRS'}\n" for form, lemma, _, it in verbs
    ]
    Path("verbs.tsv").write_text("".join(sorted(rows)) + "go\tgewend\tV;FUT\nwaz\twas\tV;PRS\n")
    tags = {token[0].lower(): token[2] for sentence in CORPUS[:12] for token in sentence}
    Path("answers.csv").write_text("word,tag,lemma,features\nwas,VERB,be,Tense=Past\n")
    labels = [tags, "answers.csv"]
    tagger = syntope.train(labels=labels, dictionary="verbs.tsv", **BOTH, **made.options).tagger()
    forms, tags = pl.Series(["gewend", "gewomud", "was"]), pl.Series(["VERB"] * 3)
    for each in (tagger.portable, type(tagger.portable).from_bytes(tagger.to_bytes(), "file")):
        found = each.analyse(forms, np.array([3]), tags)
        assert found["lemma"].to_list() == ["go", "womuze", "be"]
        assert found["features"].str.extract(r"Tense=(\w+)").to_list() == ["Fut", "Past", "Past"]


@pytest.mark.parametrize("option", ["--lemmas", "--features"])
def test_labels_without_them_are_refused(made, command, option):
    Path("tags.conllu").write_text(as_conllu([[(t[0], "_", t[2], "_") for t in s] for s in NEW]))
    result = command("train", made.options["corpus"], "--labels", "tags.conllu", option)
    assert f"{option} has nothing to learn from: no word in" in result.refusal
    assert not syntope.Store().runs()


def test_a_language_that_inflects_the_front_of_its_words():
    def mirrored(text):
        return [
            [(f.lower()[::-1], lemma[::-1].lower(), *rest) for f, lemma, *rest in s] for s in text
        ]

    # No label has the dative, so only the corpus shows that its prefix comes off.
    labelled = [sentence for sentence in CORPUS[:60] if "to" not in forms_of([sentence])[0]]
    Path("labels.conllu").write_text(as_conllu(mirrored(labelled)))
    corpus = forms_of(mirrored(CORPUS))
    tagger = syntope.train(corpus, labels="labels.conllu", lemmas=True, ray="off").tagger()
    forms, lemmas, tags, features = map(pl.Series, zip(*chain(*mirrored(NEW)), strict=True))
    found = tagger.portable.analyse(forms, np.array([len(it) for it in NEW]), tags)
    assert list(found) == ["lemma"]
    is_right, is_dative = found["lemma"] == lemmas, features.str.contains("Dat")
    assert is_right.filter(~is_dative).mean() > 0.98 and is_right.filter(is_dative).mean() > 0.8


@pytest.mark.parametrize("option", ["model", "teacher"])
def test_a_tagger_that_learns_from_a_model_has_them_too(made, option):
    Path("labels.conllu").write_text(as_conllu(CORPUS[:30]))
    options = {option: ROOT / "tests/taggers/tiny-bert", "ray": "off", **BOTH}
    run = syntope.train(forms_of(CORPUS[:60]), labels="labels.conllu", **options)
    run.export("my.tagger", "tagger")
    metrics = syntope.evaluate(tagger="my.tagger", gold=made.new, ray="off").metrics
    assert metrics["lemma_accuracy"] > 0.9 and metrics["features_accuracy"] > 0.9


def test_the_route_for_tagging_gives_them(made):
    body, store = json.dumps({"sentences": forms_of(NEW[:1])}), RunStore(str(made.options["store"]))
    write_tags(store, made.run.id, body.encode(), out := io.BytesIO())
    [tokens] = json.loads(out.getvalue())["sentences"]
    assert [(it["form"], it["lemma"], it["tag"], it["features"]) for it in tokens] == NEW[0]


def test_a_file_of_format_4_gives_what_it_gave():
    tagger = syntope.Tagger.load(ROOT / "tests/taggers/format-4.tagger")
    expected = json.loads((ROOT / "tests/taggers/format-4.json").read_text())["analysed"]
    assert json.loads(json.dumps(analysed(tagger, forms_of(expected)))) == expected
