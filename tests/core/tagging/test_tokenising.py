import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from syntope_core.corpus.words import Folding
from syntope_core.tagging.tokenising import Tokenising

COUNTS = {"said": 90, "l'": 50, "n't": 40, "mr.": 9, "...": 8, "'yan": 7, "e-mail": 1, "said.": 2}


def tokenising_of(counts, listed=()):
    words, listed = pl.Series(list(counts)), pl.Series(listed, dtype=pl.String)
    return Tokenising.from_vocabulary(
        words, np.array([*counts.values()]), Folding(language="en"), listed
    )


TOKENISING = tokenising_of(COUNTS)


def test_raw_text_is_cut_as_the_corpus_was():
    cut = TOKENISING.cut(
        pl.Series(["Mr. X said... L’eau (E-mail) isn't 'yan, e - mail said."]),
        Folding(language="en"),
    )
    assert " ".join(cut.forms) == "Mr. X said ... L’ eau ( E-mail ) is n't 'yan , e - mail said ."


@given(st.text("aLl'nte-mi. \n\t\xa0\u2003\u200b你好é", max_size=40))
def test_the_tokens_and_their_spaces_give_the_text_back(text):
    cut = TOKENISING.cut(pl.Series([text]), Folding())
    spaced = [
        form + " " if space else form
        for form, space in zip(cut.forms, cut.space_after, strict=True)
    ]
    assert "".join(spaced).split() == text.replace("\u200b", " ").split()
    assert cut.lengths.sum() == len(cut.forms)
    assert (cut.lengths > 0).all()


@pytest.mark.parametrize(
    ("counts", "listed", "wanted"),
    [
        ({"yan": 30, "'yan": 7}, [], "'Yan da ’yan no ."),
        ({"yan": 300, "'yan": 7}, [], "' Yan da ’ yan no ."),
        ({"yan": 300, "'": 300, "no": 9, "no.": 2}, ["'yan", "no."], "'Yan da ’yan no ."),
    ],
)
def test_a_leading_apostrophe_stays_if_the_corpus_or_a_label_has_it(counts, listed, wanted):
    assert (
        " ".join(
            tokenising_of(counts, listed).cut(pl.Series(["'Yan da ’yan no."]), Folding()).forms
        )
        == wanted
    )
