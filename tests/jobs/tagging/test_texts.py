import pickle
import random
import re
from statistics import median

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import syntope
from syntope import tagger as tagger_module
from syntope_core.corpus.segmenting import lines
from syntope_core.errors import InputError
from tests.jobs.tagging import awkward_text

TEXTS = ["We book the e-mail. They book you", None, "", " \n", "A book"]
WRAPPED = "We book the book and they book the bo-\r\nok and they book the book and they\r\nbook it."


@pytest.fixture(scope="module")
def tagger(trained):
    return syntope.Tagger.load(trained.file)


def test_each_token_has_a_row_with_its_place(tagger):
    tokens = tagger.tag_texts(TEXTS)
    assert tokens.columns == ["text", "sentence", "start", "end", "form", "tag", "probability"]
    assert tokens.drop("probability")[3:].rows() == [
        (0, 0, 12, 18, "e-mail", "NOUN"),
        (0, 0, 18, 19, ".", "PUNCT"),
        (0, 1, 20, 24, "They", "PRON"),
        (0, 1, 25, 29, "book", "VERB"),
        (0, 1, 30, 33, "you", "PRON"),
        (4, 0, 0, 1, "A", "DET"),
        (4, 0, 2, 6, "book", "NOUN"),
    ]


def from_pandas(texts, dtype):
    return pytest.importorskip("pandas").Series(texts, range(9, 9 + len(texts)), dtype)


@pytest.mark.parametrize(
    "column",
    [
        tuple,
        iter,
        pl.Series,
        lambda texts: pl.Series(texts, dtype=pl.Categorical),
        lambda texts: np.array(texts, object),
        lambda texts: np.array([text or "" for text in texts]),
        lambda texts: np.array([text or "" for text in texts], np.dtypes.StringDType()),
        lambda texts: [float("nan") if text is None else text for text in texts],
        lambda texts: pa.chunked_array([["x", *texts[:2]], texts[2:]])[1:],
        lambda texts: pa.array(texts).dictionary_encode(),
        lambda texts: from_pandas(texts, object),
        lambda texts: from_pandas(texts, "string"),
        lambda texts: from_pandas(texts, "category"),
    ],
)
def test_any_kind_of_column_gives_the_same(tagger, column):
    assert tagger.tag_texts(column(TEXTS)).equals(tagger.tag_texts(TEXTS))


@pytest.mark.parametrize(
    "texts", [[], [None], [""], np.full(2, np.nan, np.float32), pa.chunked_array([], pa.null())]
)
def test_no_tokens_have_the_same_columns(tagger, texts):
    tokens = tagger.tag_texts(texts)
    assert tokens.is_empty() and tokens.schema == tagger.tag_texts(TEXTS).schema


@pytest.mark.parametrize(
    "texts",
    ["We", [1], ["a", 1], [["a"]], [b"a"], {"text": ["a"]}, pl.DataFrame({"a": ["b"]}), None],
)
def test_what_is_no_column_of_texts_is_refused(tagger, texts):
    with pytest.raises(InputError, match="tag_texts takes"):
        tagger.tag_texts(texts)


def test_a_text_is_cut_and_tagged_alike_in_any_batch(monkeypatch, tagger):
    rng = random.Random(0)
    texts = [awkward_text.text(rng, 12) for _ in range(60)]
    texts += [WRAPPED, "किताब", "| We book", WRAPPED, "ภาษา", ". We book", "We\nbook the book"]
    together = tagger.tag_texts(texts)
    alone = (tagger.tag_texts([text]).with_columns(text=n) for n, text in enumerate(texts))
    assert together.rows() == pl.concat(alone).rows()
    for number, start, end, form in together["text", "start", "end", "form"].rows():
        assert awkward_text.is_typed_as(form, texts[number][start:end])
    assert ("book", 35, 42) in together.filter(text=60)["form", "start", "end"].rows()
    monkeypatch.setattr(tagger_module, "_BYTES_AT_ONCE", 500)
    assert pickle.loads(pickle.dumps(tagger)).tag_texts(texts).equals(together)


def test_wrapped_texts_are_found_as_one_at_a_time():
    def is_wrapped(text):
        pairs = re.findall(r"(?m)^(.*\S) *\n(?=(.*\S))", text)
        inner = [line for line, _ in pairs]
        broken = [len(line) for line in inner if line[-1] not in ".):"]
        if not broken or 2 * len(broken) < len(inner) or "." not in text:
            return False
        margin = sorted(map(len, inner))[len(inner) * 19 // 20]
        return median(broken) >= 0.75 * max(margin, median(len(line) for _, line in pairs))

    rng = random.Random(0)
    choices = ["", " ", "aaaaaaaa", "aaaaaaaaa ", "aa", "aaaaaaa.", "a)", "aaaaaaaaaaaaa:"]
    texts = ["\n".join(rng.choices(choices, k=rng.randrange(25))) for _ in range(500)]
    wanted = list(map(is_wrapped, texts))
    assert 20 < sum(wanted) < 480
    assert lines.are_wrapped(pl.Series(texts)).tolist() == wanted


def test_a_title_is_not_joined_to_its_body(tagger):
    tokens = tagger.tag_texts(["A book\nWe book the book, they book."])
    assert tokens["sentence"].to_list() == [0, 0, *[1] * 8]


def test_a_token_has_its_place_and_unpacks_into_three(tagger):
    token = pickle.loads(pickle.dumps(tagger.tag_text("We  bo\xadok")[0][1]))
    form, tag, probability = token
    assert (form, tag, token.start, token.end) == ("book", "VERB", 4, 9)
    assert token == syntope.Token(form, tag, probability)
    assert tagger.tag_with_probabilities([["we"]])[0][0].start is None
