"""`induce --model`, `train --model`, and the taggers that they make."""

import io
import json
import lzma
import pickle
import shutil
from collections import Counter
from functools import partialmethod
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from pytest import approx

import syntope
from syntope_core.models import loading
from syntope_core.models.pieces import FormCutter
from syntope_core.tagging.in_context.layer_reader import LayerReader
from syntope_jobs.tagging.steps import model_passes
from syntope_workers.runtime.calls import ActorCache
from syntope_workers.tagging import tagger as tagger_tasks
from tests import languages, models, tiny_models
from tests.jobs.tagging import conftest as toy
from tests.models import shared_models  # noqa: F401
from tests.service.server.test_http import client

SENTENCES = tiny_models.sentences(900)
OPTIONS = {"classes": 5, "sample_tokens": 2000}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A model with random weights, a corpus that is larger than its sample, and its classes."""
    folder = tmp_path_factory.mktemp("in-context")
    tiny_models.save("BertModel", folder / "bert", max_position_embeddings=32)
    sentences = [*SENTENCES, SENTENCES[0] * 80, ["w1", "zzz", "w2"]]
    (folder / "corpus.txt").write_text(languages.text(sentences))
    files = {"corpus": folder / "corpus.txt", "model": folder / "bert"}
    run = syntope.induce(**files, **OPTIONS, store=folder / "store")
    run.export(folder / "classes.tagger", "tagger")
    return SimpleNamespace(
        **files, files=files, sentences=sentences, run=run, file=folder / "classes.tagger"
    )


def test_the_tables_count_the_classes_that_the_tagger_gives(tiny):
    tokens = syntope.tag(tiny.corpus, tagger=tiny.file).table("tokens")
    wanted = Counter(zip(tokens["word"], tokens["tag"].cast(int), strict=True))
    uses = tiny.run.table("word_classes")
    assert {(word, k): count for word, k, count, *_ in uses.iter_rows()} == wanted
    assert uses.group_by("word").agg(pl.sum("share"))["share"].to_list() == approx([1] * 17)
    assert len(uses) > 17
    sizes = uses.group_by("class").agg(pl.sum("count")).sort("class")["count"]
    assert len(sizes) == tiny.run.metrics["classes"] == 5
    assert sizes.is_sorted(descending=True)
    assert tiny.run.table("transitions")["count"].sum() == len(tokens) + len(tiny.sentences)

    from_python = syntope.Tagger.load(tiny.file).tag_sentences(tiny.sentences)
    assert [tag for tags in from_python for tag in tags] == tokens["tag"].to_list()
    assert 1800 < tiny.run.metrics["sample_tokens"] <= 2000
    assert tiny.run.metrics["layer"] == 1
    assert not tiny.run.warnings


def test_word_level_tables_exports_and_pictures_go_by_the_commonest_class(tiny, command):
    uses = tiny.run.table("word_classes").sort("count", descending=True, maintain_order=True)
    commonest = dict(uses.unique("word", keep="first").select("word", "class").iter_rows())
    assert dict(tiny.run.table("classes").select("word", "class").iter_rows()) == commonest
    tiny.run.export("classes.txt", "mkcls")
    tiny.run.export("paths.txt", "paths")
    lines = Path("classes.txt").read_text().splitlines()
    assert {word: int(k) for word, k in map(str.split, lines)} == commonest
    assert len(Path("paths.txt").read_text().splitlines()) == len(commonest)
    scored = syntope.score(tiny.corpus, partition="classes.txt")
    assert scored.metrics["abstraction"] == approx(tiny.run.metrics["abstraction"])
    tiny.run.report("report.html")
    assert Path("report.html").read_text().count("<tr data-class=") == 5
    assert "ambiguous" in command("show", tiny.run.id, "--store", tiny.file.parent / "store").out


def test_gold_tags_judge_tokens_and_do_not_steer(tiny, write, command):
    tagged = [[(form, "AB"[n % 2]) for n, form in enumerate(s)] for s in SENTENCES[:200]]
    gold = write("gold.conllu", toy.as_conllu(tagged))
    run = syntope.induce(**tiny.files, **OPTIONS, gold=gold)
    assert run.table("tagger").equals(tiny.run.table("tagger"))
    evaluated = syntope.evaluate(tagger=run, gold=gold)
    assert evaluated.table("confusion").equals(run.table("confusion"))
    for name in ("many_to_one", "v_measure", "ambiguous_many_to_one"):
        assert 0 < evaluated.metrics[name] == run.metrics[name]
    assert evaluated.metrics["accuracy"] is None
    assert not evaluated.warnings
    assert "seen_accuracy" not in command("evaluate", "--tagger", run.id, "--gold", gold).out


def test_neither_the_files_nor_their_order_change_a_class(tiny, write, monkeypatch):
    monkeypatch.setattr(tagger_tasks, "_LARGEST_SHARD", 4000)
    backwards = tiny.sentences[::-1]
    parts = [write(f"{n}.txt", languages.text(backwards[n::2])) for n in range(2)]
    run = syntope.induce(parts, model=tiny.model, **OPTIONS)
    for table in ("tagger", "word_classes", "class_descriptions"):
        assert run.table(table).equals(tiny.run.table(table))


def test_a_feeder_tags_without_the_model_as_one_process_does(tiny, write, monkeypatch):
    text = write("new.txt", languages.text(SENTENCES[:50]))
    wanted = syntope.tag(text, tagger=tiny.file).table("tokens")
    actor, feeders = ActorCache("cpu", 0), []

    def elsewhere(feeder, call):
        feeders.append(feeder)
        return pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(call)).run(actor)))

    monkeypatch.setattr(ActorCache, "on_device", elsewhere)
    assert syntope.tag(text, tagger=tiny.file).table("tokens").equals(wanted)
    assert [type(kept) for kept in feeders[0].models.values()] == [FormCutter]


@pytest.fixture
def reads(monkeypatch):
    """The number of tokens in each call of the model. The calls in `fatal` get a Ctrl-C."""
    calls = SimpleNamespace(sizes=[], fatal=set())

    def counted(self, read, forms, *rest):
        calls.sizes.append(len(forms))
        if len(calls.sizes) in calls.fatal:
            raise KeyboardInterrupt
        return read(self, forms, *rest)

    for name in ("project", "likeliest"):
        monkeypatch.setattr(LayerReader, name, partialmethod(counted, getattr(LayerReader, name)))
    return calls


def test_a_corpus_within_its_sample_is_read_once_for_every_number_of_classes(tiny, write, reads):
    distinct = {tuple(sentence) for sentence in SENTENCES[:100]}
    corpus = write("small.txt", languages.text(SENTENCES[:100] * 2))
    run = syntope.induce(corpus, classes=[3, 4], model=tiny.model)
    assert sum(reads.sizes) == sum(map(len, distinct))
    assert [child.metrics["vectors_reused"] for child in run.children()] == [False, True]
    assert [len(child.tagger().tags) for child in run.children()] == [3, 4]


def test_resume_keeps_the_finished_shards_of_each_pass(tiny, reads, monkeypatch):
    monkeypatch.setattr(model_passes, "_TOKENS_IN_A_SHARD", 500)
    monkeypatch.setattr(tagger_tasks, "_LARGEST_SHARD", 4000)
    whole = syntope.induce(**tiny.files, **OPTIONS, store="whole")
    sizes = reads.sizes.copy()
    reads.sizes.clear()
    reads.fatal = {3, len(sizes)}
    with pytest.raises(KeyboardInterrupt):
        syntope.induce(**tiny.files, **OPTIONS, name="job")
    with pytest.raises(KeyboardInterrupt):
        syntope.Store().run("job").resume()
    resumed = syntope.Store().run("job").resume()
    assert reads.sizes == [*sizes[:3], *sizes[2:-1], *sizes[-2:]]
    assert resumed.table("word_classes").equals(whole.table("word_classes"))


def test_resume_keeps_nothing_of_a_model_that_has_changed(tiny, reads, monkeypatch):
    monkeypatch.setattr(model_passes, "_TOKENS_IN_A_SHARD", 500)
    monkeypatch.setattr(loading, "load", models.load_once.__wrapped__)
    tiny_models.save("BertModel", "mine", layer_norm_eps=3.0)
    reads.fatal = {3}
    with pytest.raises(KeyboardInterrupt):
        syntope.induce(tiny.corpus, model="mine", **OPTIONS, name="job")
    shutil.copytree(tiny.model, "mine", dirs_exist_ok=True)
    resumed = syntope.Store().run("job").resume()
    fresh = syntope.induce(tiny.corpus, model="mine", **OPTIONS, store="fresh")
    assert resumed.table("tagger").equals(fresh.table("tagger"))


def test_the_file_names_its_model_and_refuses_any_other(tiny, command, write):
    shutil.copytree(tiny.model, "mine")
    syntope.induce(tiny.corpus, model="mine", **OPTIONS).export("t", "tagger")
    arrays = np.load("t", allow_pickle=False)
    header = json.loads(arrays["header"].tobytes())
    assert header["version"] == 3
    assert header["model"]["name"] == str(Path("mine").resolve())
    assert header["model"]["revision"] == tiny.run.metrics["revision"]
    assert Path("t").stat().st_size < Path("mine/model.safetensors").stat().st_size / 4

    text = write("new.txt", "w1 w5 w11\n")
    write("mine/README.txt", "A new file changes no vector.")
    wanted = command("tag", text, "--tagger", "t", "-o", "-").out
    assert "\tw5\t" in wanted
    Path("mine").rename("moved")
    assert "--model" in command("tag", text, "--tagger", "t").refusal
    assert command("tag", text, "--tagger", "t", "--model", "moved", "-o", "-").out == wanted
    tiny_models.save("BertModel", "other", layer_norm_eps=3.0)
    refusal = command("tag", text, "--tagger", "t", "--model", "other").refusal
    assert "other vectors than the one that the tagger was made with" in refusal
    with pytest.raises(syntope.InputError, match="other vectors"):
        syntope.Tagger.load("t", model="other").tag(["w1"])

    tokenizer = Path("moved/tokenizer.json")
    swapped = tokenizer.read_text().replace('"w30"', '"few"')  # a word of the trial
    tokenizer.write_text(swapped)
    Path("moved").rename("misread")
    assert "other vectors" in command("tag", text, "--tagger", "t", "--model", "misread").refusal


@pytest.mark.parametrize("start_token", [True, False])
def test_a_tagger_reads_text_with_the_start_token_only_if_it_learnt_so(tiny, start_token):
    tiny_models.save("GPT2LMHeadModel", "gpt2")
    tiny_models.tokenizer(adds_start=False).save_pretrained("gpt2")
    corpus = SENTENCES[:60]
    run = syntope.induce(corpus, model="gpt2", classes=3, start_token=start_token)
    assert run.metrics["start_token"] == ("<s>" if start_token else None)
    run.export("new", "tagger")
    tags = run.tagger().tag_sentences(corpus)
    sizes = run.table("word_classes").group_by("class").agg(pl.sum("count"))
    assert Counter(int(tag) for own in tags for tag in own) == dict(sizes.rows())
    exported = syntope.Tagger.load("new").tag_sentences(corpus)

    # A file of 0.2.0 does not say, and its texts had the token.
    arrays = dict(np.load("new"))
    header = json.loads(arrays["header"].tobytes())
    del header["model"]["start_token"]
    np.savez("old.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    if start_token:
        assert syntope.Tagger.load("old.npz").tag_sentences(corpus) == exported
    else:
        with pytest.raises(syntope.InputError, match="other vectors"):
            syntope.Tagger.load("old.npz").tag_sentences(corpus)


def test_a_sentence_gets_the_same_tags_alone_from_a_copy_and_over_http(tiny):
    tagger = syntope.Tagger.load(tiny.file)
    sentences = [*SENTENCES[:5], [], ["", "\u200b", "[SEP]"]]
    together = tagger.tag_sentences(sentences)
    assert [len(tags) for tags in together] == [len(sentence) for sentence in sentences]
    assert [tagger.tag(sentence) for sentence in sentences] == together
    assert pickle.loads(pickle.dumps(tagger)).tag_sentences(sentences) == together
    assert tagger.tag_text("") == []

    shutil.copytree(tiny.file.parent / "store", "syntope-store")
    answer = client().post(f"/v1/runs/{tiny.run.id}/tag", json={"sentences": sentences}).json()
    assert [[token["tag"] for token in tokens] for tokens in answer["sentences"]] == together


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"objective": "ci"}, "--objective is for one class a word"),
        ({"spelling": False}, "--no-spelling is for one class a word"),
        ({"vectors": "last"}, "--vectors is for one class a word"),
        ({"dedupe": True}, "--dedupe cannot be used with --model"),
        ({"classes": 501}, "at most 500 classes"),
        ({"layers": [1, 2]}, "reads one layer"),
        ({"layers": 9}, "has no layer 9"),
        ({"model": None, "layers": 1}, "--layers needs --model"),
        ({"model": ""}, "--model: a name cannot be empty"),
        ({"model": "./nowhere"}, "is not a folder that exists"),
        ({"corpus": [["w1", "w2"]]}, "fall into only 2 group"),
    ],
)
def test_what_cannot_be_done_is_refused(tiny, options, cause):
    with pytest.raises(syntope.InputError, match=cause):
        syntope.induce(**tiny.files | {"classes": 5} | options)


def test_a_model_that_cannot_read_the_language_does_no_harm(tiny, reads):
    """Every word is unknown to the tiny model."""
    sentences = toy.tagged_sentences(300)
    corpus, labels = toy.untagged(sentences), [*sentences[:30]]
    plain = syntope.train(corpus, labels=labels)
    run = syntope.train(corpus, labels=labels, model=tiny.model)
    assert run.metrics["model_weight"] == 0
    assert "does not use the model" in "".join(run.logs())
    assert run.metrics["estimated_accuracy"] == plain.metrics["estimated_accuracy"]
    assert run.table("word_tags").equals(plain.table("word_tags"))
    reads.sizes.clear()
    tagged = run.tagger().tag_with_probabilities(corpus)
    assert tagged == plain.tagger().tag_with_probabilities(corpus)
    assert not reads.sizes
    with pytest.raises(syntope.InputError, match="does not know this script"):
        syntope.induce(corpus, classes=3, model=tiny.model)


@pytest.fixture(scope="module")
def english(ewt, tmp_path_factory):
    """The start of the treebank as a corpus, of which every 20th sentence is also labelled."""
    models.need(models.MINILM)
    folder = tmp_path_factory.mktemp("english")
    with lzma.open(ewt, "rt") as stream:
        sentences = [f"{text}\n\n" for text in stream.read(700_000).split("\n\n")[:-1]]
    parts = {"all": sentences, "labels": sentences[::20], "rest": sentences[1::2]}
    parts["others"] = sentences[1::6]
    for name, part in parts.items():
        (folder / name).with_suffix(".conllu").write_text("".join(part))
    return SimpleNamespace(**{path.stem: path for path in folder.iterdir()}, store=folder / "store")


def test_a_real_model_gives_better_classes_than_counts_alone(english):
    options = {"classes": 17, "gold": english.all, "store": english.store}
    alone = syntope.induce(english.all, **options).metrics
    in_context = syntope.induce(english.all, model=models.MINILM, **options).metrics
    assert in_context["v_measure"] > alone["v_measure"] + 0.06
    assert len(in_context["revision"]) == 40


def test_a_real_model_gives_a_better_tagger_and_fixed_words_stay_fixed(english, write):
    options = {"labels": english.labels, "store": english.store}
    options["fixed"] = write("fixed.tsv", "an\tNOUN\n")
    runs = [syntope.train(english.all, model=m, **options) for m in (None, models.MINILM)]
    files = [io.BytesIO() for _ in runs]
    judged = [
        syntope.evaluate(tagger=run, gold=english.rest, store=english.store).metrics for run in runs
    ]
    assert judged[1]["accuracy"] > judged[0]["accuracy"] + 0.02
    assert judged[1]["ambiguous_accuracy"] > judged[0]["ambiguous_accuracy"]
    estimate = runs[1].metrics
    assert estimate["model_weight"] > 0.4
    assert (
        estimate["estimated_accuracy_low"]
        < judged[1]["accuracy"]
        < estimate["estimated_accuracy_high"]
    )
    assert runs[1].tagger().tag(["I", "ate", "an", "apple"])[2] == "NOUN"
    for run, file in zip(runs, files, strict=True):
        run.export(file, "tagger")
    headers = [json.loads(np.load(io.BytesIO(f.getvalue()))["header"].tobytes()) for f in files]
    assert [header["version"] for header in headers] == [3, 3]


def test_a_real_model_helps_a_list_of_words_too_and_its_own_output_is_noticed(english, write):
    rows = [line.split("\t") for line in english.labels.read_text().splitlines()]
    labels = {row[1].lower(): row[3] for row in rows if row[0].isdigit()}
    runs = [
        syntope.train(english.all, labels=labels, model=model, store=english.store)
        for model in (None, models.MINILM)
    ]
    without, with_model = (
        syntope.evaluate(tagger=run, gold=english.rest, store=english.store).metrics["accuracy"]
        for run in runs
    )
    assert with_model > without + 0.01
    estimate = runs[1].metrics["estimated_accuracy"]
    assert estimate > runs[0].metrics["estimated_accuracy"]

    tagged = syntope.tag(english.others, tagger=runs[1], store=english.store)
    tagged.export("own.conllu", "conllu")
    listed = write("words.tsv", "".join(f"{word}\t{tag}\n" for word, tag in labels.items()))
    fed_back = syntope.train(
        english.all, labels=[listed, "own.conllu"], model=models.MINILM, store=english.store
    )
    assert "own.conllu looks like a tagger's output" in "".join(fed_back.logs())
    assert fed_back.metrics["estimated_accuracy"] < estimate + 0.01
