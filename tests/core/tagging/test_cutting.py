"""Cuts that depend on their context, in small made-up languages."""

import random
from collections import Counter
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from syntope_core.corpus.words import Folding
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens
from syntope_core.tagging.cutting import gaps
from syntope_core.tagging.cutting.choices import KnownWords, word_keys
from syntope_core.tagging.cutting.examples import entries_of
from syntope_core.tagging.cutting.text import CutText
from syntope_core.tagging.cutting.training import learn_tokenising
from tests.jobs.tagging import awkward_text

FOLDING = Folding()
STEMS = [first + vowel + last for first in "bcfgmprt" for vowel in "aiu" for last in "mnlt"]


def romance(rng, stems):
    """`des` is a contraction after a noun only, and `-lo` is a clitic on infinitives only."""
    stem = rng.choice(stems)
    contraction = rng.choice(["del=de+el", "des=de+les", "à=a+a"])
    return rng.choice(
        [
            f"el {rng.choice(['gato', 'libro', 'pelo', stem + 'elo'])} {contraction} mar",
            f"ella {rng.choice(['come', 've'])} des panes",
            f"quiere {stem}arlo={stem}ar+lo",
            f"quiere {stem}ar el mar",
            f"dice-se={'dice'}+se que el ex-{stem}o don't=do+n't",
        ]
    ).split()


def syllabic(rng, stems):
    """`ban hoc` is one word after `cai`, and two after `toi`. A name is always one."""
    name = "_".join(rng.choice(stems).title() for _ in range(2))
    return rng.choice(["cai ban_hoc moi", "toi ban hoc nha", f"ong {name} di", "toi di"]).split()


def unspaced(rng, stems):
    """A name is a surname and two characters, of which ICU's dictionary knows nothing."""
    given = [chr(0x5A00 + STEMS.index(rng.choice(stems))) for _ in range(2)]
    name = rng.choice("王李张") + "".join(given)
    return [rng.choice([name, "我们"]), rng.choice("看买"), "了", "一", "本", "书"]


def words_of(tokens):
    return [it.replace("_", " ") for token in tokens for it in token.split("=")[-1].split("+")]


def text_of(tokens, space):
    return space.join(token.split("=")[0].replace("_", " ") for token in tokens) + "."


def entries(sentences, space):
    """The sentences, as the reader of CoNLL-U hands them over."""
    lines = []
    for tokens in sentences:
        number = 1
        for place, token in enumerate([*tokens, "."], 1):
            misc = "_" if space and place != len(tokens) else "SpaceAfter=No"
            words = words_of([token])
            if len(words) > 1:
                last = number + len(words) - 1
                lines.append((f"{number}-{last}\t{token.split('=')[0]}\t{misc}", False))
            for word in words:
                lines.append((f"{number}\t{word}\t{'_' if words[1:] else misc}", True))
                number += 1
    words = [[*words_of(tokens), "."] for tokens in sentences]
    read = Tokens(
        pl.Series(words).explode().to_arrow(),
        np.array([*map(len, words)]),
        ReadingReport(),
        lines=pl.DataFrame(lines, ["line", "is_token"], orient="row"),
    )
    found, lengths = entries_of(read)
    edges = [0, *lengths.cumsum()]
    return pl.Series([found[start:end].to_list() for start, end in pairwise(edges)])


def learnt(sentences, sources, listed=()):
    counts = Counter(word.lower() for tokens in sentences for word in [*words_of(tokens), "."])
    words = pl.DataFrame(counts.most_common(), ["word", "count"], orient="row")
    words = words.with_columns(pl.lit(None, pl.Int16).alias("class"))
    listed = pl.Series(listed, dtype=pl.String)
    public = pl.concat([words.filter(pl.col("count") >= 5)["word"], listed])
    return learn_tokenising(words, listed, sources, FOLDING, public)


SPACES = {romance: " ", syllabic: " ", unspaced: ""}


def corpus_of(language):
    rng = random.Random(0)
    return [[*language(rng, STEMS[::2]), *language(rng, STEMS[::2])] for _ in range(300)]


@cache
def tokenisings(language):
    return learnt(corpus_of(language), [entries(corpus_of(language), SPACES[language])])


def cut(tokenising, *texts):
    return tokenising.cut(pl.Series(texts), FOLDING).forms.to_list()


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("language", SPACES)
def test_new_sentences_with_unseen_words_are_cut_as_the_corpus_was(language, is_shared):
    rng = random.Random(1)
    sentences = [language(rng, STEMS[1::2]) for _ in range(40)]
    found = cut(
        tokenisings(language)[is_shared], *(text_of(s, SPACES[language]) for s in sentences)
    )
    assert found == [word for tokens in sentences for word in [*words_of(tokens), "."]]


def test_the_words_of_a_contraction_take_its_capitals_and_its_place():
    texts = pl.Series(["Del mar DEL À Cantarlo DICE-SE DON’T"])
    found = tokenisings(romance)[0].cut(texts, FOLDING)
    assert " ".join(found.forms) == "De el mar DE EL A a Cantar lo DICE SE DO N’T"
    slices = [texts[0][start:end] for _, start, end in found.places(texts).rows()]
    assert " ".join(slices) == "Del Del mar DEL DEL À À Cantar lo DICE-SE DICE-SE DO N’T"


def test_labels_decide_where_the_corpus_shows_no_such_cut():
    corpus = [text_of(tokens, " ")[:-1].split() for tokens in corpus_of(romance)]
    sources = [pl.Series(corpus), entries(corpus_of(romance)[:50], " ")]
    assert cut(learnt(corpus, sources)[1], "el gato del mar") == ["el", "gato", "de", "el", "mar"]


def test_a_listed_word_stays_whole_unless_the_corpus_shows_when_it_is_one():
    corpus = corpus_of(syllabic)
    tokenising, _ = learnt(corpus, [entries(corpus, " ")], ["toi di", "ban hoc", "st. ives"])
    found = cut(tokenising, "Toi\xa0di toi ban hoc nha, st. ives")
    assert found == ["Toi di", "toi", "ban", "hoc", "nha", ",", "st. ives"]


def test_a_corpus_that_does_not_show_its_spaces_keeps_phrases_apart_and_abbreviations_whole():
    corpus = [["เด็ก ๆ", "กิน", "ข้าว", "พ.ศ.", name] for name in ("ไป", "มา", "นอน", "ดี", "นี้")]
    tokenising, _ = learnt(corpus, [pl.Series(corpus)])
    assert cut(tokenising, "กินข้าว ไป พ.ศ. มา") == ["กิน", "ข้าว", "ไป", "พ.ศ.", "มา"]


def test_the_shared_rules_are_the_same_whatever_a_rare_word_is():
    def arrays(secret):
        corpus = [[secret, "di"], *corpus_of(syllabic)[1:]]
        full, shared = learnt(corpus, [entries(corpus, " ")])
        return [
            (it.to_header(), {k: v.tobytes() for k, v in it.to_arrays().items()})
            for it in (full, shared)
        ]

    (full, shared), (other_full, other_shared) = arrays("quux_jozz"), arrays("zywq_vexx")
    assert full != other_full
    assert shared == other_shared


@pytest.mark.parametrize("language", SPACES)
def test_awkward_texts_are_cut_alike_alone_and_together_and_keep_their_places(language):
    rng, tokenising = random.Random(2), tokenisings(language)[0]

    def text():
        pieces = [text_of(language(rng, STEMS), SPACES[language]), awkward_text.text(rng, 8)]
        return " ".join(pieces).replace("a", rng.choice(["a", "a\xad", "a\u0301"]))

    texts = pl.Series([text() for _ in range(8)])
    together = tokenising.cut(texts, FOLDING)
    assert together.forms.to_list() == [form for it in texts for form in cut(tokenising, it)]
    typed = together.forms.to_list()
    for whole, first, size, _ in together.contractions.filter(is_spelt_out=False).rows():
        typed[first : first + size] = [whole] * size
    for form, (number, start, end) in zip(typed, together.places(texts).rows(), strict=True):
        spelt = texts[number][start:end]
        squeezed = "".join(spelt.split()) if " " in form else spelt
        assert awkward_text.is_typed_as(form.replace(" ", ""), squeezed)


def test_the_known_words_at_each_gap_are_those_that_a_search_finds():
    rng = random.Random(3)
    words = sorted({"".join(rng.choices("一二三", k=rng.randint(1, 5))) for _ in range(25)})
    known = KnownWords.of(pl.DataFrame({"word": words, "count": 9, "class": 0}))
    assert len(set(word_keys(pl.Series(words)))) == len(words)
    text = "".join(rng.choices("一二三", k=60))
    whole = CutText(pl.Series([text]), np.array([1]), np.array([True]))
    found = gaps._Matches.of(gaps.Atoms.of(whole, FOLDING), np.arange(60) < 59, known, None)
    spans = [(a, b) for a in range(60) for b in range(a + 1, 61) if text[a:b] in words]
    for gap in range(1, 60):
        ending = [b - a for a, b in spans if b == gap]
        starting = [b - a for a, b in spans if a == gap]
        spanning = [b - a for a, b in spans if a < gap < b]
        wanted = [max(sizes, default=0) for sizes in (ending, starting, spanning)]
        assert found.longest[:, gap - 1].tolist() == wanted
