"""A tagger's file holds none of its corpus's rare words or numbers, in clear or as a hash."""

import io
import json

import numpy as np
import polars as pl
import pytest

import syntope
from syntope_core.tagging.spelling import find, keys_of, letters_of
from syntope_core.tagging.storage import unpack_texts
from tests import tiny_models
from tests.conftest import ROOT
from tests.jobs.tagging.conftest import LABELS, tagged_sentences, untagged

RARE = ["078-05-1120", "quux-jozz", "zywqx"]
SECRETS = [*RARE, "4711-0815"]


def with_secrets(sentences):
    """The last secret is common."""
    return sentences + [[*sentences[n], word] for n, word in enumerate(RARE + SECRETS[-1:] * 9)]


def leaks(file):
    """The secrets of which the file has the text, or a key of the word or of an affix."""
    arrays = dict(np.load(io.BytesIO(file)))
    text = b"".join(array.tobytes() for array in arrays.values() if array.dtype == np.uint8)
    held = np.concatenate([array for array in arrays.values() if array.dtype == np.uint64])
    found = []
    for secret in SECRETS:
        word = pl.Series([secret])
        affixes = [letters_of(word).suffixes(4)[0, 1:], letters_of(word).prefixes(3)[0, 1:]]
        keys = np.concatenate([keys_of(word), *affixes, letters_of(word).ngrams(4)[0][1::3]])
        in_any_column = keys[:, None] + np.arange(32, dtype=np.uint64)
        if secret.encode() in text or np.isin(in_any_column, held).any():
            found.append(secret)
    return found


def exported(run):
    run.export(file := io.BytesIO(), "tagger")
    return file.getvalue()


def test_the_file_lacks_rare_words_and_numbers_that_the_run_s_own_tagger_knows():
    corpus = with_secrets(untagged(tagged_sentences(200)))
    whole = [("We", "PRON"), ("book", "VERB"), *((secret, "NOUN") for secret in SECRETS)]
    corrected = [("078-05-1120", None), ("book", "VERB")]
    labels = [LABELS | {"4711-0815": "NUM", "qq": "ADJ"}, whole, corrected]
    run = syntope.train(corpus, labels=labels)
    file = exported(run)
    assert leaks(file) == []
    assert run.tagger().to_bytes() == file
    assert leaks(run.table("tagger")["full_file"][0]) == SECRETS
    assert syntope.tag([SECRETS], tagger=run).table("tokens")["known"].all()

    run.export("my.tagger", "tagger")
    assert (
        syntope.evaluate(tagger="my.tagger", gold=tagged_sentences(100, 1)).metrics["accuracy"]
        > 0.97
    )
    assert syntope.tag([["qq"]], tagger="my.tagger").table("tokens")["known"].all()


@pytest.mark.parametrize(
    ("job", "options"),
    [(syntope.train, {"labels": {"w0": "A", "w5": "B"}}), (syntope.induce, {"classes": 2})],
    ids=["train", "induce"],
)
def test_a_file_that_names_a_model_lacks_them_too(job, options):
    corpus = with_secrets(tiny_models.sentences(40))
    run = job(corpus, model=ROOT / "tests/taggers/tiny-bert", **options)
    assert leaks(exported(run)) == []
    assert json.loads(np.load(io.BytesIO(exported(run)))["header"].tobytes())["version"] == 3
    run.export("my.tagger", "tagger")
    assert set(syntope.Tagger.load("my.tagger").tag(corpus[-1])) <= set(run.tagger().tags)


def test_the_file_has_a_dictionary_s_words_alike_whether_or_not_the_corpus_has_them():
    corpus = [*untagged(tagged_sentences(200)), ["We", "zywqx", "."]]
    entries = {"zywqx": "PRON", "zywqy": "PRON", "zywqz": "DET", "4711-0815": "DET"}
    file = exported(syntope.train(corpus, labels=LABELS, dictionary=entries))
    arrays = np.load(io.BytesIO(file))
    places = find(arrays["spelling_keys"], keys_of(pl.Series(list(entries))))
    rare, absent, other, number = arrays["spelling_weights"][places]
    assert (rare == absent).all() and not number.any()
    tags = unpack_texts(arrays["tags"])
    assert [tags[int(row.argmax())] for row in (absent, other)] == ["PRON", "DET"]
