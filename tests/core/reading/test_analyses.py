"""Lemmas and features come out of every format alike, with "none" apart from "not given"."""

import io
import json

import polars as pl
import pytest

from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError
from syntope_core.io import sources
from syntope_core.reading import formats, labels
from syntope_core.reading.opening import pieces_of_file
from syntope_core.reading.options import ReadingOptions
from syntope_core.tagging.joined_labels import join_label_files

BOTH = ("lemma", "features")
SENTENCE = [
    ("The", "DET", "the", "Definite=Def"),
    ("cats", "NOUN", "cat", "Number=Plur"),
    ("slept", "VERB", "sleep", "Mood=Ind|Tense=Past"),
    (".", "PUNCT", ".", ""),
]
WORDS, TAGS, LEMMAS, _ = map(list, zip(*SENTENCE, strict=True))
FEATURES = [features or "_" for *_, features in SENTENCE]
RECORD = {"tokens": WORDS, "upos": TAGS, "lemmas": LEMMAS, "feats": FEATURES}


def rows(pattern, none="_", sentence=SENTENCE):
    return "".join(
        pattern.format(n=n, word=word, tag=tag, lemma=lemma, features=features or none) + "\n"
        for n, (word, tag, lemma, features) in enumerate(sentence, 1)
    )


def conllu(sentence=SENTENCE):
    return rows("{n}\t{word}\t{lemma}\t{tag}\t_\t{features}\t_\t_\t_\t_", "_", sentence) + "\n"


def parquet(records):
    content = io.BytesIO()
    pl.DataFrame(records).write_parquet(content)
    return content.getvalue()


@pytest.fixture
def source(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return sources.find([str(tmp_path / name)])[0][0]

    return write


def as_labels(source, analyses=BOTH):
    files = list(labels.read(source, ReadingOptions(expects="labels", analyses=analyses)))
    return join_label_files(files, "auto", Folding()).labels


def as_gold(source, **options):
    [piece] = pieces_of_file(source, ReadingOptions(expects="gold", **options), 1 << 20)
    return formats.read(piece).tags


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.conllu", conllu() * 3),
        ("a.vrt", ("<s>\n" + rows("{word}\t{tag}\t{lemma}\t{features}") + "</s>\n") * 3),
        ("a.txt", (rows("{word}\t{lemma}\t{tag}\t{features}") + "\n") * 3),
        (
            "a.csv",
            "sentence_id,token,lemma,upos,feats\n"
            + "".join(rows(n + ",{word},{lemma},{tag},{features}", "NA") for n in "123"),
        ),
        (
            "a.tsv",
            "word\ttag\tLemma\tFeatures\n"
            + (rows("{word}\t{tag}\t{lemma}\t{features}") + "\n") * 3,
        ),
        ("a.jsonl", (json.dumps(RECORD) + "\n") * 3),
        ("a.parquet", parquet([RECORD] * 3)),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_sentences_give_the_same_in_every_format(source, name, content):
    file = source(name, content)
    assert as_labels(file).token_analyses().drop("token").rows() == SENTENCE * 3
    gold = as_gold(file, analyses=BOTH)
    assert list(zip(gold["lemma"], gold["features"], strict=True)) == [
        token[2:] for token in SENTENCE * 3
    ]
    assert as_labels(file, ()).lemmas is None
    assert not as_gold(file).keys() & BOTH


def test_a_sentence_that_was_only_tagged_does_not_say_that_its_words_have_no_features(source):
    only_tagged = [(word, tag, "_", "") for word, tag, *_ in SENTENCE]
    greeting = [("Hello", "INTJ", "hello", ""), ("_", "SYM", "_", ""), ("!", "_", "_", "")]
    read = as_labels(source("a.conllu", conllu() + conllu(only_tagged) + conllu(greeting)))
    assert read.features[4:].to_list() == [None] * 4 + ["", "", None]
    assert read.lemmas[4:].to_list() == [None] * 4 + ["hello", "_", None]
    assert as_labels(source("b.conllu", conllu(greeting))).features is None


def test_a_contraction_that_is_kept_whole_has_no_lemma(source):
    file = source("a.conllu", "1-2\tThecats" + "\t_" * 8 + "\n" + conllu())
    gold = as_gold(file, analyses=BOTH, surface=True)
    assert gold["lemma"].to_list() == [None, "sleep", "."]
    assert gold["features"].to_list() == [None, "Mood=Ind|Tense=Past", ""]


def test_in_a_list_an_empty_cell_says_nothing_if_its_tag_has_features_and_features_are_put_in_order(
    source,
):
    answers = """word,suggested,tag,lemma,features
cats,,NOUN,cat,number=plur; Case = Nom
who,,PRON,?,"PronType=Rel,Int, Case=Nom"
of,,ADP,,_
ran,,VERB,run,
dogs,,,dog,N;PL
saw,,"NOUN, VERB","saw, see",Number=Sing
the,,DET,,
"""
    assert as_labels(source("q.csv", answers)).word_analyses.rows() == [
        ("cats", "NOUN", "cat", "Case=Nom|Number=Plur"),
        ("who", "PRON", None, "Case=Nom|PronType=Int,Rel"),
        ("of", "ADP", None, ""),
        ("ran", "VERB", "run", None),
        ("dogs", None, "dog", "Number=Plur"),
        ("saw", "NOUN", "saw", None),
        ("saw", "VERB", "see", None),
        ("the", "DET", None, ""),
    ]
    with pytest.raises(InputError, match="has the features 'plural'; write them as in"):
        as_labels(source("bad.csv", "word,tag,features\ncats,NOUN,plural\n"))


def test_a_list_with_no_header_has_lemmas_but_a_gloss_is_none(source):
    listed = as_labels(source("a.tsv", "the\tthe\tDET\nis\tbe\tAUX\nnames\tname\tNOUN\n"))
    assert listed.word_analyses["lemma"].to_list() == ["the", "be", "name"]
    glossed = as_labels(source("b.tsv", "paka\tNOUN\tcat\nna\tCCONJ\tand\nlala\tVERB\tsleep\n"))
    assert glossed.word_analyses.is_empty()
    assert as_labels(source("c.csv", "word,lemma\nis,be\n")).word_analyses.rows() == [
        ("is", None, "be", None)
    ]
