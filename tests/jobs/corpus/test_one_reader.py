"""Every job reads a file of tags alike, in whatever format it is."""

import csv
import io
import random
import shutil
from collections import Counter
from html import escape

import polars as pl
import pytest

import syntope
from tests.conftest import ROOT
from tests.languages import row

WORDS = {
    "NOUN": ["cat", "日本", "café", "null", "word"],
    "VERB": ["runs", "'yan", "o'clock"],
    "NUM": ["1/2", "007", "1,5"],
    "PUNCT": [",", ";", '"', "|"],
    "SYM": ["#", "=", "&"],
}


def tagged_sentences(seed):
    draw = random.Random(seed)
    tags = [draw.choices(list(WORDS), k=draw.randint(2, 7)) for _ in range(25)]
    return [[(draw.choice(WORDS[tag]), tag) for tag in each] + [(".", "PUNCT")] for each in tags]


def lines(each, start="", between="\n"):
    def write(sentences):
        rows = ("".join(each(n, *pair) for n, pair in enumerate(s, 1)) for s in sentences)
        return start + "".join(f"{sentence}{between}" for sentence in rows)

    return write


def cells(*values, delimiter=";"):
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(values)
    return line.getvalue()


def tokens(sentences):
    rows = [(n // 2, n % 2, *pair, "O") for n, each in enumerate(sentences) for pair in each]
    return pl.DataFrame(rows, ["doc_id", "sentence_id", "token", "POS", "Tag"], orient="row")


def lists(sentences):
    return pl.DataFrame(
        [[*zip(*each, strict=True)] for each in sentences], ["tokens", "tags"], orient="row"
    )


def parquet(frame):
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


AS_CORPORA = {
    "a.conllu": lines(row),
    "plus.conllup": lines(lambda n, w, t: f"{n}\t{t}\t{w}\n", "# global.columns = ID UPOS FORM\n"),
    "tabs.txt": lines(lambda n, w, t: f"{w}\t{t}\n"),
    "header.tsv": lines(lambda n, w, t: f"{w}\t{t}\n", "word\ttag\n"),
    "lemmas.tsv": lines(lambda n, w, t: f"{n}\t{w}\t{w}x\t{t}\n"),
    "spaces.conll": lines(lambda n, w, t: f"{w} {t} O\n", "-DOCSTART- -X- O\n\n"),
    "a.vrt": lines(lambda n, w, t: f"{escape(w, False)}\t{t}\n", "<s>\n", "</s>\n<s>\n"),
    "slashes.txt": lines(lambda n, w, t: f"{w}/{t} "),
    "underscores.txt": lines(lambda n, w, t: f"{w}_{t} "),
    "tokens.csv": lambda sentences: tokens(sentences).write_csv(),
    "tokens.parquet": lambda sentences: parquet(tokens(sentences)),
    "lists.jsonl": lambda sentences: lists(sentences).write_ndjson(),
    "lists.parquet": lambda sentences: parquet(lists(sentences)),
}
# These are known for what they are only where tags are expected.
FORMATS = AS_CORPORA | {
    "spreadsheet.csv": lines(lambda n, w, t: cells(w, t), "My tags;\nWord;Tag\n", ";\n"),
    "commas.txt": lines(lambda n, w, t: cells(w, t, delimiter=",")),
    "tokens.jsonl": lambda sentences: tokens(sentences).write_ndjson(),
}


def pairs_of(file):
    return [
        [*zip(*each, strict=True)] for each in zip(file["sentences"], file["tags"], strict=True)
    ]


@pytest.mark.parametrize(("seed", "name"), list(enumerate(FORMATS)))
def test_tagged_sentences_are_the_same_to_every_job(write, seed, name):
    sentences = tagged_sentences(seed)
    path = write(name, FORMATS[name](sentences))
    corpus = write("corpus.txt", lines(lambda n, w, t: f"{w} ")(sentences))
    tag_of_word = dict(pair for sentence in sentences for pair in sentence)
    n_tags = Counter(tag for sentence in sentences for _, tag in sentence)

    for option in ["labels", "gold", "corpus"][: 2 + (name in AS_CORPORA)]:
        [file] = syntope.preview(**{option: path}, sentences=99)["files"]
        assert (pairs_of(file), file["doubts"]) == (sentences, [])

    trained = syntope.train(corpus, labels=path)
    assert dict(trained.table("tags")["tag", "labelled_tokens"].rows()) == n_tags
    for judged in (
        syntope.evaluate(partition=path, gold=path),
        syntope.induce(corpus, classes=2, gold=path),
    ):
        assert dict(judged.table("confusion").group_by("tag").agg(pl.sum("count")).rows()) == n_tags
        assert judged.metrics["coverage"] == 1
    classes = syntope.tag(corpus, partition=path).table("tokens")
    assert dict(classes["form", "class"].rows()) == tag_of_word


@pytest.fixture
def inputs(tmp_path, write):
    shutil.copytree(ROOT / "tests/inputs", tmp_path, dirs_exist_ok=True)
    write("corpus.txt", "the class is new .\nit returns a value .\nthe name is used .\n")


def tags_learnt(**options):
    return set(syntope.train("corpus.txt", **options).table("tags")["tag"])


NINE_TAGS = {"DET", "NOUN", "AUX", "ADJ", "PUNCT", "PRON", "VERB", "ADP", "CCONJ"}


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("lexicon-word-lemma-tag.tsv", {"DET", "NOUN", "AUX", "VERB", "ADJ", "ADP"}),
        ("pos-beside-ner-tag.csv", NINE_TAGS - {"CCONJ"} | {"PROPN"}),
        ("hf-classlabel.parquet", NINE_TAGS),
        ("labelstudio-export.conll", NINE_TAGS),
    ],
)
def test_the_parts_of_speech_are_learnt_and_no_other_column(inputs, name, tags):
    assert tags_learnt(labels=name) == tags


def test_sentences_are_numbered_within_their_documents(inputs):
    log = "\n".join(syntope.train("corpus.txt", labels="udpipe-frame.csv").logs())
    assert "was read as 4 sentence(s)" in log


def test_a_list_on_one_line_is_a_list_once_that_is_declared(inputs):
    name = "word-list-on-one-line.txt"
    assert syntope.train("corpus.txt", word_labels=name).metrics["labelled_words"] == 7
    assert "--word-labels" in syntope.train("corpus.txt", labels=name).warnings[0]


def test_the_options_name_the_columns_of_labels_if_the_corpus_has_none(inputs, write):
    columns = {"text_column": "2", "tag_column": "3"}
    run = syntope.train("corpus.txt", labels="unimorph.tsv", **columns)
    assert run.metrics["labelled_words"] == 7
    numbered = write("numbered.txt", "1\tthe cats eat\n2\ta dog sees\n3\tthe dog eats\n")
    listed, _ = syntope.preview(numbered, labels="unimorph.tsv", **columns)["files"]
    assert listed["words"][0][0] == "see"


def test_a_treebank_gives_the_column_of_tags_that_is_named(inputs):
    assert tags_learnt(labels="es-treebank.conllu", tag_column="8") == {"root", "dep"}


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("toolbox.txt", [], "is a Toolbox dictionary"),
        ("inception-webanno.tsv", [], "WebAnno TSV, as INCEpTION writes it; export it as CoNLL-U"),
        ("doccano-spans.jsonl", [], "spans are not read"),
        ("unimorph.tsv", [], "with --tag-column"),
        ("es-treebank.conllu", ["--tag-column", "11"], "has no column '11'"),
    ],
)
def test_labels_that_cannot_be_read_are_refused_for_what_they_are(
    inputs, command, name, options, cause
):
    assert cause in command("train", "corpus.txt", "--labels", name, *options).refusal


@pytest.mark.parametrize(
    "name", ["leipzig-id-sentence.txt", "columns-word-and-ner-tag.txt", "small-partition.tsv"]
)
def test_a_file_with_tabs_and_no_tags_is_no_gold_text(inputs, command, name):
    assert command("evaluate", "--partition", "small-partition.tsv", "--gold", name).refusal


def test_a_key_that_a_json_job_sets_twice_is_refused(inputs, command):
    assert "'corpus' is set twice" in command("run", "duplicate-keys-job.json").refusal


def test_preview_cuts_as_the_tagger_does(write):
    corpus = write("corpus.txt", "the e-mail came\nthe e-mail went\n")
    syntope.train(corpus, labels={"the": "DET", "e-mail": "NOUN"}, name="mine")
    text = write("new.txt", "the e-mail (new) came\n")
    [file] = syntope.preview(text, tagger="mine")["files"]
    tagged = syntope.tag(text, tagger="mine").table("tokens")["form"].to_list()
    assert file["sentences"] == [tagged] == [["the", "e-mail", "(", "new", ")", "came"]]


def test_preview_shows_a_list_with_each_of_its_tags(command, write):
    labels = write("words.csv", "word,tag\nbook,NOUN VERB\nhm,?\n")
    assert "book [NOUN] ¦ book [VERB] ¦ hm [_]" in command("preview", "--labels", labels).out


NEW_FORMAT = r'''
"""The leaves of bracketed trees, such as (NN cat)."""

import re

from syntope_core.reading.formats.tagged import TAGGED
from syntope_core.reading.reader import Reader


def _leaves(sample, chunks, report):
    for tree in b"".join(chunks).splitlines():
        leaves = re.findall(rb"\((\S+) ([^()]+)\)", tree)
        yield b" ".join(word + b"/" + tag for tag, word in leaves) + b"\n"


TREES = Reader(lambda sample: sample.suffix == "mrg", TAGGED.layout, TAGGED.read, _leaves)
'''


def test_a_format_is_one_module_and_one_row(write, monkeypatch):
    from syntope_core.reading import formats, opening
    from syntope_core.reading.format_table import FORMATS, Format

    monkeypatch.setattr(
        formats, "__path__", [*formats.__path__, str(write("new/trees.py", NEW_FORMAT).parent)]
    )
    monkeypatch.setitem(FORMATS, "trees", Format("bracketed trees", "trees:TREES"))
    monkeypatch.setattr(opening, "FORMATS", {"trees": FORMATS["trees"]} | FORMATS)
    path = write("a.mrg", "(S (NP (DT The) (NN cat)) (VBZ sleeps))\n")
    for option in ("corpus", "labels", "gold"):
        [file] = syntope.preview(**{option: path})["files"]
        assert pairs_of(file) == [[("The", "DT"), ("cat", "NN"), ("sleeps", "VBZ")]]
