"""Using a trained tagger: on files, in a pipe, from Python and from its own file."""

import io
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import syntope
from syntope_core.corpus import shards
from syntope_core.tagging import model
from syntope_core.tagging.tagger import PortableTagger
from tests import languages
from tests.conftest import ROOT
from tests.jobs.tagging.conftest import LABELS, as_conllu, tagged_sentences, untagged

RAW_OUTPUT = """\
# newdoc id = standard-input:0
# sent_id = 1
# text = We book the e-mail.
1	We	_	PRON	_	_	0	root	_	_
2	book	_	VERB	_	_	1	dep	_	_
3	the	_	DET	_	_	1	dep	_	_
4	e-mail	_	NOUN	_	_	1	dep	_	SpaceAfter=No
5	.	_	PUNCT	_	_	1	punct	_	_

# sent_id = 2
# text = The 'yan book you.
1	The	_	DET	_	_	0	root	_	_
2	'yan	_	NOUN	_	_	1	dep	_	_
3	book	_	VERB	_	_	1	dep	_	_
4	you	_	PRON	_	_	1	dep	_	SpaceAfter=No
5	.	_	PUNCT	_	_	1	punct	_	_

"""
RAW_TEXT = "We book  the e-mail. The 'yan book you.\n"


def test_a_pipe_turns_raw_text_into_conllu_with_no_store(trained, tmp_path):
    words = [sys.executable, "-m", "syntope", "tag", "-", "--tagger", trained.file, "-o", "-"]
    result = subprocess.run(words, input=RAW_TEXT, capture_output=True, text=True, check=True)
    assert result.stdout == RAW_OUTPUT
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("n_tokens", [2, 40])
def test_a_long_text_is_scored_a_few_sentences_at_a_time_to_the_same_bits(
    trained, monkeypatch, n_tokens
):
    tagger = PortableTagger.from_bytes(trained.file.read_bytes(), "file").model
    sentences = [[], *untagged(tagged_sentences(30, seed=3)), ["the", "zorftion"], []]
    forms = pl.Series([form for sentence in sentences for form in sentence])
    lengths = np.array(list(map(len, sentences)))
    whole, sizes = tagger.scores(forms, lengths), []

    def windows_of(forms, *rest, true=model.windows_of):
        sizes.append(len(forms))
        return true(forms, *rest)

    monkeypatch.setattr(model, "_SCORES_AT_ONCE", n_tokens * len(tagger.tags))
    monkeypatch.setattr(model, "windows_of", windows_of)
    assert np.array_equal(tagger.scores(forms, lengths), whole)
    assert max(sizes) < n_tokens + lengths.max()


def test_a_run_a_file_and_python_agree_at_any_size_of_shard(trained, command, write, monkeypatch):
    monkeypatch.setattr(shards, "shard_size", lambda total: 300)
    sentences = untagged(tagged_sentences(60, seed=3))
    corpus = write("text.txt", languages.text(sentences))
    run = syntope.tag(corpus, tagger=trained.file)
    tokens = run.table("tokens")
    tagger = syntope.Tagger.load(trained.file)
    alone = [tagger.tag_with_probabilities([sentence])[0] for sentence in sentences]
    assert tokens.select("form", "tag", "probability").rows() == [t for s in alone for t in s]
    assert tokens["sentence"].unique(maintain_order=True).to_list() == list(range(60))

    exported = command("export", "last", "--format", "conllu").out
    assert exported == command("tag", corpus, "--tagger", trained.file, "-o", "-").out
    ids = [line for line in exported.split("\n") if line.startswith("# sent_id")]
    assert ids == [f"# sent_id = {n}" for n in range(1, 61)]
    assert len(syntope.Store().runs()) == 1


def test_raw_text_is_cut_the_same_in_python(trained):
    sentences = trained.run.tagger().tag_text(RAW_TEXT)
    rows = [line.split("\t") for line in RAW_OUTPUT.split("\n") if "\t" in line]
    assert [(t.form, t.tag) for s in sentences for t in s] == [(row[1], row[3]) for row in rows]
    assert list(map(len, sentences)) == [5, 5]


WRAPPED = "We book the book and they book the\n" * 3 + "book. We book it.\n"


@pytest.mark.parametrize("text", ["We book (the) far-off book", "We book ! You, too ?", WRAPPED])
def test_a_file_and_python_cut_a_text_alike_unless_it_shows_tokenising(
    trained, command, write, text
):
    output = command("tag", write("text", text), "--tagger", trained.file, "-o", "-").out
    blocks = [block.split("\n")[2:] for block in output.partition("\n")[2].strip().split("\n\n")]
    in_python = [[token.form for token in tokens] for tokens in trained.run.tagger().tag_text(text)]
    assert [[line.split("\t")[1] for line in block] for block in blocks] == in_python


def test_a_stop_that_stands_alone_shows_that_a_text_is_tokenised(trained, write):
    run = syntope.tag(write("text", "We book far-off St. Ives ."), tagger=trained.file)
    assert run.table("tokens")["form"].to_list() == ["We", "book", "far-off", "St.", "Ives", "."]


def test_punctuation_is_the_root_only_if_there_is_nothing_else(trained):
    tokens = syntope.tag([[".", "We", "book", "."], [".", "."]], tagger=trained.file).table(
        "tokens"
    )
    heads = [" ".join(text.strip().split("\t")[6:8]) for text in tokens["conllu"]]
    assert heads == ["2 punct", "0 root", "2 dep", "2 punct", "0 root", "1 punct"]


def test_the_summary_cuts_a_very_long_token(trained, command, write):
    text = write("long.txt", "We book " + "a" * 50_000 + " .")
    assert command("tag", text, "--tagger", trained.file).out.count("a") < 2000


TREEBANK = """\
# newdoc id = d
# sent_id = a-1
1-2	Webook	_	_	_	_	_	_	_	_
1	We	we	{}	{}	Case=Nom	2	nsubj	2:nsubj	_
2	book	book	{}	{}	_	0	root	0:root	Gloss=x|SpaceAfter=No
2.1	gap	_	VERB	_	_	_	_	2:conj	_
3	the	the	{}	{}	_	2	obj	2:obj	_

"""


def test_conllu_keeps_all_but_the_tagger_s_column_and_never_its_upos(trained, command, write):
    given = write("in.conllu", TREEBANK.format(*["X", "old"] * 3))
    universal = command("tag", given, "--tagger", trained.file, "-o", "-").out
    assert universal == TREEBANK.format("PRON", "old", "VERB", "old", "DET", "old")

    trained.train(
        {word: tag.lower() + "s" for word, tag in LABELS.items() if word != "book"}
        | {"book": "verbs"}
    ).tagger().save("own")
    own = command("tag", given, "--tagger", "own", "-o", "-").out
    assert own == TREEBANK.format("_", "prons", "_", "verbs", "_", "dets")


def test_evaluate_counts_seen_and_unseen_words_and_each_tag(trained, write):
    gold = [
        [("We", "PRON"), ("zorfise", "VERB"), ("the", "DET"), ("book", "NOUN"), (".", "PUNCT")],
        [("We", "PRON"), ("book", "VERB"), ("a", "NUM"), ("zorftion", "PROPN"), (".", "_")],
    ]
    run = syntope.evaluate(tagger=trained.file, gold=write("gold.conllu", as_conllu(gold)))
    wanted = {"accuracy": 7 / 9, "seen_accuracy": 6 / 7, "unseen_accuracy": 1 / 2, "tokens": 9}
    assert {name: run.metrics[name] for name in wanted} == pytest.approx(wanted)
    scores = run.table("tag_scores")
    assert scores.filter(tag="DET").row(0) == ("DET", 1, 2, 0.5, 1.0, pytest.approx(2 / 3), None)
    assert scores.filter(tag="NUM").row(0) == ("NUM", 1, 0, None, 0.0, 0.0, "DET")
    assert "NUM PROPN" in "".join(run.logs())


def test_evaluate_finds_the_column_that_has_the_tagger_s_tags(trained, write):
    gold = write("gold.conllu", as_conllu(tagged_sentences(50)))
    trained.train(gold, label_column="xpos").tagger().save("xpos")
    run = syntope.evaluate(
        tagger="xpos", gold=write("new.conllu", as_conllu(tagged_sentences(50, 1)))
    )
    assert run.spec["gold_column"] == "xpos"
    assert run.metrics["accuracy"] > 0.95


def test_a_job_takes_a_tagger_in_memory_and_matches_its_tags_with_conllu_s(trained, write):
    tagger = trained.train({word: f"a {tag}x" for word, tag in LABELS.items()}).tagger()
    gold = write("gold.conllu", as_conllu([[("We", "a_PRONx"), ("a", "a_DETx")]]))
    assert syntope.evaluate(tagger=tagger, gold=gold).metrics["accuracy"] == 1
    assert syntope.tag([["We"]], tagger=tagger).table("tokens")["tag"][0] == "a PRONx"


def test_a_tagger_in_python_needs_neither_ray_nor_torch(trained):
    code = (
        "import syntope, sys; syntope.Tagger.load(sys.argv[1]).tag_text('We book.');"
        "print([name for name in ('ray', 'torch', 'numba', 'scipy') if name in sys.modules])"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, trained.file], capture_output=True, text=True
    )
    assert result.stdout == "[]\n", result.stderr


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/taggers").glob("*.tagger")), ids=lambda p: p.name
)
def test_a_file_of_each_format_tags_as_it_did(path):
    recorded = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    model = path.with_name(recorded["model"]) if "model" in recorded else None
    tagger = syntope.Tagger.load(path, model=model)
    tokens = [token for sentence in tagger.tag_text(recorded["text"]) for token in sentence]
    assert tokens == [(f, tag, pytest.approx(p, abs=1e-4)) for f, tag, p in recorded["tokens"]]


def with_header(content, **changes):
    arrays = dict(np.load(io.BytesIO(content)))
    header = json.loads(arrays["header"].tobytes()) | changes
    changed = io.BytesIO()
    np.savez(changed, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return changed.getvalue()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content[: len(content) // 2], "cut short or damaged"),
        (lambda content: content[:3000] + b"spoilt" + content[3006:], "cut short or damaged"),
        (lambda content: with_header(content, version=99), "format 99, from a newer syntope"),
        (lambda content: with_header(content, format="other"), "is not a tagger file"),
        (lambda content: b"the\tDET\n", "is not a tagger file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(trained, command, write, spoil, cause):
    bad = write("bad.tagger", spoil(trained.file.read_bytes()))
    assert cause in command("tag", trained.corpus, "--tagger", bad, "-o", "out").refusal
    with pytest.raises(syntope.InputError, match=cause):
        syntope.Tagger.load(bad)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--case", "keep"], "trained with --case fold"),
        (["--partition", "x"], "not both"),
        (["-o", "text.txt"], "is an input"),
        (["-o", "-", "--json"], "name a file"),
    ],
)
def test_options_that_do_not_fit_are_refused(trained, command, write, options, cause):
    text = write("text.txt", RAW_TEXT)
    assert cause in command("tag", text, "--tagger", trained.file, *options).refusal
    assert text.read_text() == RAW_TEXT


def test_a_sentence_of_the_wrong_shape_is_refused(trained):
    tagger = trained.run.tagger()
    assert (tagger.tag([]), tagger.tag_text(" "), tagger.tag_sentences([])) == ([], [], [])
    for wrong, remedy in [("We book", "tag_text"), ([["We"]], "tag_sentences"), ([1], "string")]:
        with pytest.raises(syntope.InputError, match=remedy):
            tagger.tag(wrong)


def test_the_runs_can_be_shown_reported_and_queried(trained, command, tmp_path):
    assert "estimated_accuracy" in command("show", "toy", "--store", trained.store).out
    trained.run.report("run.html")
    assert "word_tags" in (tmp_path / "run.html").read_text()
    tags = syntope.Store(trained.store).query(f"from tags where run = '{trained.run.id}'")
    assert tags["share"].sum() == pytest.approx(1)
    assert tags.filter(pl.col("tag") == "DET")["words"][0].to_list() == ["the", "a", "this"]
    as_csv = command("export", "toy", "--table", "tagger", "--excel", "--store", trained.store)
    assert "--format tagger" in as_csv.refusal


def test_the_tokens_of_a_partition_have_no_columns_for_a_tagger(command, write):
    syntope.tag(write("a.txt", "a b\n"), partition=write("classes.tsv", "a\t1\nb\t2\n"))
    header = command("export", "last", "--format", "csv").out.split("\n")[0]
    assert header == "sentence,position,form,word,class,known,conllu,document,start,end"
