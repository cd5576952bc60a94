"""The words and sentences of raw prose, in many scripts."""

import tracemalloc
import unicodedata
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from icu4py.breakers import SentenceBreaker, WordBreaker

from syntope_core.corpus import words
from syntope_core.corpus.segmenting import lines, prose, short_text, stretches
from syntope_core.corpus.segmenting.stretches import WordRules
from syntope_core.corpus.shards import Corpus
from syntope_core.io import sources
from syntope_core.reading.options import ReadingOptions

# Some words, what stands between two of them, the stops, and what follows a stop.
SCRIPTS = {
    "Latin": ("river small goes café", " ", ".?!", " "),
    "Cyrillic": ("река идёт малый город", " ", ".?!", " "),
    "Greek": ("ποτάμι μικρό σπίτι", " ", ".!", " "),
    "Armenian": ("գետը փոքր տուն", " ", "։", " "),
    "Georgian": ("მდინარე პატარა სახლი", " ", ".?!", " "),
    "Hebrew": ("בַּיִת גדול הולך", " ", ".?!", " "),
    "Arabic": ("كِتَابٌ مدرسة يذهب", " ", ".؟", " "),
    "Urdu": ("لڑکا گھر ہے", " ", "۔؟", " "),
    "Persian": ("می\u200cروم کتاب\u200cها خانه", " ", ".؟", " "),
    "Thaana": ("ދިވެހި ރާއްޖެ ބަހެވެ", " ", ".؟", " "),
    "Devanagari": ("है जाती किताब हैं", " ", "।॥?", " "),
    "Bengali": ("আমি বাড়ি যাই", " ", "।?", " "),
    "Gurmukhi": ("ਮੁੰਡਾ ਜਾਂਦਾ ਹੈ", " ", "।", " "),
    "Gujarati": ("છોકરો ઘરેથી આવ્યો", " ", ".?", " "),
    "Odia": ("ପିଲା ଘରକୁ ଗଲା", " ", "।", " "),
    "Tamil": ("அவன் வீட்டுக்கு போனான்", " ", ".?", " "),
    "Telugu": ("అతను ఇంటికి వెళ్ళాడు", " ", ".?", " "),
    "Kannada": ("ಅವನು ಮನೆಗೆ ಹೋದನು", " ", ".?", " "),
    "Malayalam": ("അവൻ വീട്ടിൽ പോയി", " ", ".?", " "),
    "Sinhala": ("ඔහුගේ ගෙදරට ගියා ශ්\u200dරී", " ", ".?", " "),
    "Ol Chiki": ("ᱚᱲᱟᱜ ᱦᱚᱲ ᱥᱮᱱ", " ", "᱾᱿", " "),
    "Ethiopic": ("ልጁ ወደ ቤት ሄደ", " ", "።፧", " "),
    "Ethiopic with wordspaces": ("ልጁ ወደ ቤት ሄደ", "፡", "።", ""),
    "Tibetan": ("ང སློབ འགྲོ ཡིན", "་", "།༎", " "),
    "Khmer": ("ខ្ញុំ ទៅ សាលា បាយ", "\u200b", "។៕", " "),
    "Myanmar": ("ကျောင်း သွား အိမ်", "\u200b", "။", " "),
    "Mongolian": ("ᠮᠣᠩᠭᠣᠯ ᠤᠯᠤᠰ ᠪᠢᠴᠢᠭ", " ", "᠃", " "),
    "Canadian syllabics": ("ᐃᓄᒃ ᓄᓇ ᐃᒡᓗ", " ", "᙮", " "),
    "Devanagari, as typed": ("है जाती किताब हैं", " ", "|", " "),
    "Armenian, as typed": ("գետը փոքր տուն", " ", ":", " "),
    "Ethiopic, as typed": ("ልጁ ወደ ቤት ሄደ", " ", ["::", "፡፡"], " "),
    "Hangul": ("나는 학교에 간다", " ", ".?!", " "),
    "Han": ("学生 喜欢 音乐", "", "。？！", ""),
}
INVISIBLE = ["", "", "", "\u200e", "\u200f", "\u00ad", "\u2060", "\u202b", "\u2069"]


def sentences_of(tokens, lengths):
    return [part.tolist() for part in np.split(np.array(tokens, object), np.cumsum(lengths))[:-1]]


def segment(text, language=None, apostrophes="marks"):
    found = prose.segment(text.encode(), WordRules(language, apostrophes))
    twin = short_text.segment(text.encode(), WordRules(language, apostrophes))
    assert twin.tokens.to_pylist() == found.tokens.to_pylist()
    assert twin.lengths.tolist() == found.lengths.tolist()
    assert twin.space_after.tolist() == found.space_after.tolist()
    return sentences_of(found.tokens.to_pylist(), found.lengths)


@pytest.mark.parametrize("script", SCRIPTS)
@settings(max_examples=10)
@given(st.data())
def test_a_file_of_known_words_and_stops_gives_them_back_with_no_option(script, data):
    known, separator, stops, after_stop = SCRIPTS[script]
    sentence = st.tuples(
        st.lists(st.sampled_from(known.split()), min_size=4, max_size=8), st.sampled_from(stops)
    )
    drawn = data.draw(st.lists(sentence, min_size=3, max_size=6))
    text = ""
    for number, (its_words, stop) in enumerate(drawn, 1):
        marks = st.sampled_from(INVISIBLE if separator == " " else [""])
        first, *others = [data.draw(marks) + word for word in its_words]
        text += separator.join([first.title(), *others]) + stop
        text += after_stop if number % 3 else "\n\n"
    Path("a.txt").write_text(text)

    [shard] = Corpus((sources.describe("a.txt"),), ReadingOptions()).shards()
    found = words.encode(shard, words.Folding())
    assert sentences_of(found.words["word"].gather(found.tokens).to_list(), found.lengths) == [
        [unicodedata.normalize("NFC", word) for word in [*its_words, stop]]
        for its_words, stop in drawn
    ]
    assert not found.report.doubts


def by_icu(text, language):
    """Each line's sentences and words, as ICU finds them with no help."""
    locale = f"{language}@ss=standard" if language else "und"
    return [
        found
        for line in text.split("\n")
        for sentence in SentenceBreaker(" ".join(line.split()), locale)
        if (found := " ".join(WordBreaker(sentence, language or "und")).split())
    ]


PROSE = [
    *" \n.,'’-?!\"(«»…]1aZéж😀",
    "е\u0301",
    " ",
    ". ",
    "喜欢",
    "学生です",
    "กินข้าว",
    "l'",
    "Mr.",
]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PROSE), max_size=30).map("".join))
def test_prose_has_the_words_and_sentences_that_icu_finds(text):
    assert segment(text) == by_icu(text, None)


@pytest.mark.parametrize(
    ("language", "text", "n_sentences"),
    [
        ("en", "Mr. Lee met Prof. Ito in the U.S. Then he left. It was 3.5 p.m. or so.", 3),
        (None, "Mr. Lee left. So did we.", 3),
        ("de", "Das ist z.B. Berlin. Dr. Lang kam.", 2),
        ("el", "Τι κάνεις; Καλά είμαι.", 2),
    ],
)
def test_a_language_has_its_own_abbreviations_and_stops(language, text, n_sentences):
    assert segment(text, language) == by_icu(text, language)
    assert len(segment(text, language)) == n_sentences


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("es", "La Sra. Ruiz vio las casas. Luego vino."),
        ("fr", "M. Roux a vu les chevaux. Puis il part."),
        ("ru", "Проф и проф. Иванов уснул. Потом встал."),
        ("en", "Mrs. Lee was EATING. Then she left."),
    ],
)
def test_a_word_that_only_ends_like_an_abbreviation_ends_its_sentence(language, text):
    assert len(segment(text, language)) == 2


@pytest.mark.parametrize(
    "token",
    [
        "https://example.org/a_(b)?x=1&y=2#top",
        "www.example.org/a",
        "example.org/a-b",
        "first.last+tag@mail.example.org",
        "@pat_1",
        "#GoodDay",
        "#भारत",
        ":-)",
        ";)",
        ":D",
        "<3",
        "^_^",
    ],
)
def test_addresses_hashtags_and_emoticons_stay_whole(token):
    assert segment(f"See {token}, or {token}. Then go.") == [
        ["See", token, ",", "or", token, "."],
        ["Then", "go", "."],
    ]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("(see:(a))", "( see : ( a ) )"), ("at 8:30)", "at 8 : 30 )"), ("No.#1", "No . # 1")],
)
def test_ordinary_punctuation_is_no_emoticon_or_hashtag(text, tokens):
    assert [token for sentence in segment(text) for token in sentence] == tokens.split()


def test_the_burmese_comma_ends_no_sentence():
    assert segment("အိမ်၊ ကျောင်း။ အိမ်။") == [["အိမ်", "၊", "ကျောင်း", "။"], ["အိမ်", "။"]]


@pytest.mark.parametrize(
    ("text", "tokenize"),
    [
        ("Мы пришли\nдомой поздно.\n", "unicode"),
        ("लड़का घर\nजाता है।\n", "unicode"),
        ("Мы пришли\nдомой .\n", "spaces"),
        ('He said " hello\n\nIt is over . " Next one\n\n', "spaces"),
    ],
)
def test_text_whose_lines_mean_nothing_is_cut_up_without_a_change(write, text, tokenize):
    source = sources.describe(str(write("a.txt", text * 100)))
    corpus = Corpus((source,), ReadingOptions(tokenize=tokenize, sentence_ends="stops"))
    [whole], parts = corpus.shards(), list(corpus.shards(101))
    assert len(parts) > 10
    lengths = [length for part in parts for length in words.read(part).lengths]
    assert lengths == words.read(whole).lengths.tolist()


def test_apostrophes_that_are_letters_stay_on_either_edge():
    text = "'Yan o‘zbek tog', l'eau '"
    assert segment(text, "fr", "letters") == [["'Yan", "o‘zbek", "tog'", ",", "l'eau", "'"]]
    assert segment(text, "fr") == [["'", "Yan", "o‘zbek", "tog", "'", ",", "l'", "eau", "'"]]


@pytest.mark.parametrize(
    ("wrapped", "joined"),
    [
        ("the represen-\ntatives came", "the representatives came"),
        ("the represen\u00ad\ntatives came", "the representatives came"),
        ("пред-  \n  ставитель", "представитель"),
        ("his mother-in-\nlaw came", "his mother-in- law came"),
        ("an Anglo-\nSaxon", "an Anglo- Saxon"),
        ("pages 10-\n12", "pages 10- 12"),
        ("他是学\n生。", "他是学生。"),
    ],
)
def test_a_word_is_rejoined_where_a_wrapped_line_broke_it(wrapped, joined):
    assert lines.join_into_paragraphs(wrapped.encode(), is_raw=True)[0].decode() == joined


def test_a_long_paragraph_is_segmented_without_an_object_for_each_word(monkeypatch):
    monkeypatch.setattr(stretches, "_WORDS_AT_ONCE", 100)
    paragraph = pl.Series(["学生喜欢音乐，" * 5000])
    segment("学生。 ICU is loaded first.")
    tracemalloc.start()
    cut = stretches.with_spaces_between_words(paragraph, WordRules())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cut.item().split() == ["学生", "喜欢", "音乐", "，"] * 5000
    assert peak < 12 * len(paragraph.item().encode())
