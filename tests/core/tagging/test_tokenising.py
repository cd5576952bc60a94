import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from syntope_core.corpus.words import Folding
from syntope_core.io.spreadsheets import guard_words, unguard_words
from syntope_core.tagging.tokenising import Tokenising

COUNTS = {"said": 90, "l'": 50, "n't": 40, "mr.": 9, "...": 8, "'yan": 7, "e-mail": 1, "said.": 2}
TOKENISING = Tokenising.from_vocabulary(pl.Series(list(COUNTS)), np.array([*COUNTS.values()]), "en")


def test_raw_text_is_cut_as_the_corpus_was():
    cut = TOKENISING.cut(
        "Mr. X said... L’eau (E-mail) isn't 'yan, e - mail said.", Folding(language="en")
    )
    assert " ".join(cut.forms) == "Mr. X said ... L’ eau ( E-mail ) is n't 'yan , e - mail said ."


@given(st.text("aLl'nte-mi. \n\t\xa0\u2003\u200b你好é", max_size=40))
def test_the_tokens_and_their_spaces_give_the_text_back(text):
    cut = TOKENISING.cut(text, Folding())
    spaced = [
        form + " " if space else form
        for form, space in zip(cut.forms, cut.space_after, strict=True)
    ]
    assert "".join(spaced).split() == text.split()
    assert cut.lengths.sum() == len(cut.forms)
    assert (cut.lengths > 0).all()


@given(st.lists(st.text("'=+-@1/.atrue", min_size=1, max_size=5)), st.booleans())
def test_a_guard_for_spreadsheets_can_always_be_taken_off(words, for_excel):
    guarded = guard_words(pl.Series(words, dtype=pl.String), for_excel)
    assert unguard_words(guarded).to_list() == words
    assert not guarded.str.contains(r"^[=+\-@].").any()
