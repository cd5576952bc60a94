"""Cutting a *stretch*, the text between two spaces, into words. No word reaches across a space."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice, zip_longest

import polars as pl
import regex

from syntope_core.corpus.segmenting import scripts
from syntope_core.corpus.segmenting.scripts import APOSTROPHE, UNSPACED
from syntope_core.languages import primary_language


@dataclass(frozen=True)
class WordRules:
    """What the user has said of a language's words."""

    language: str | None = None  # a language tag
    apostrophes: str = "marks"  # or "letters", which are never cut off a word
    has_capitals: bool = True  # if not, a small letter after a full stop shows no abbreviation
    stops_end_sentences: bool = True  # if not, each line is one sentence


# The tokens that stay whole, though Unicode's rules would cut them up.
_WORD = rf"[[\w\u200c]--{UNSPACED}]"
_IN_URL = rf"[{_WORD}\-.~:/?#@!$&'*+,;=%]"
_URL = (
    rf"(?<![{_WORD}.@\-])(?i:(?:https?|ftp)://|www\.|(?:[a-z0-9-]++\.)++[a-z]{{2,}}+(?=/\w))"
    rf"(?:{_IN_URL}|\({_IN_URL}*+\))*(?:[{_WORD}/=#]|\({_IN_URL}*+\))"
)
_HOST = rf"[{_WORD}\-]++(?:\.[{_WORD}\-]++)+"
_ADDRESS = rf"(?<![{_WORD}.+%\-])@?{_WORD}[{_WORD}.+%\-]*+@{_HOST}"
_MENTION_OR_HASHTAG = rf"(?<![{_WORD}&])(?:@{_WORD}++|#(?=[\d_]*+\p{{L}})(?:{_WORD}++|\w++))"
_EMOTICON = (
    r"(?:[:;]'?-?(?:\)++|\(++)|(?<!\w)(?:[:;=]-?[)(DPpOo/\\|*]|</?3|\^_*+\^|-_++-|>_++<))(?![\w/])"
)
_WITH_APOSTROPHE = (
    rf"(?<!{_WORD})(?={_WORD}*+{APOSTROPHE}){APOSTROPHE}?(?=\p{{L}})(?:{_WORD}++{APOSTROPHE}?)++"
)
# Few stretches have any of these, and only those are searched for the tokens above.
_SIGN_OF_WHOLE_TOKEN = rf"[:;=@#<>^_/].|(?i:www)\.|{scripts.ETHIOPIC_WORDSPACE}"
_PLACEHOLDER = "\x01"  # stands for a whole token while ICU cuts the rest

# Most stretches are words of an alphabet, with perhaps marks around them. Those do not need ICU.
_ALPHABET = r"[[\p{Word_Break=ALetter}&&\p{L}]--\p{Script=Hangul}--\p{Script=Han}]"
_LETTERS = rf"{_ALPHABET}[{_ALPHABET}[\p{{Mn}}\p{{Mc}}]]*"
_OUTER_MARKS = '«»„“”"()[]…,.?!'
_LAST_MARKS = ":;"  # which may start an emoticon, if more follows
_AROUND = f"[{regex.escape(_OUTER_MARKS)}]*"
_SIMPLE = f"^{_AROUND}{_LETTERS}(?:['’-]{_LETTERS})*{_AROUND}[{_LAST_MARKS}]?$"
_SET_APART = {mark: f" {mark} " for mark in f"{_OUTER_MARKS}{_LAST_MARKS}-"}
# ICU keeps a.b whole. But in a script without capitals, it takes that stop for a sentence's end.
_STOP_BESIDE_CASELESS = r"(\p{sb=OLetter}\p{M}*\.)(\p{sb=Upper})|(\.)(\p{sb=OLetter})"
# ICU keeps l'homme whole, where these languages' grammars and treebanks see two words.
_LANGUAGES_WITH_ELISION = ("fr", "it", "ca")
_ELISION = r"(?i)((?:^|\s)(?:[cdjlmnst]|\w*qu|\w+ll|un|quest)['’])(\w)"
# Thai and Lao vowels that are typed as two characters, which ICU's dictionaries do not know.
_SARA_AM_IN_PARTS = "\u0e4d([\u0e48-\u0e4b]?)\u0e32"  # with any tone mark between them
_VOWELS_IN_PARTS = {"เเ": "แ", "ເເ": "ແ", "\u0ecd\u0eb2": "\u0eb3"} | {
    f"\u0ecd{tone}\u0eb2": f"{tone}\u0eb3" for tone in "\u0ec8\u0ec9\u0eca\u0ecb"
}
_WORDS_AT_ONCE = 1 << 16  # held as Python strings at one time, which takes a few MB


def with_separators_as_spaces(data: bytes) -> bytes:
    """Put spaces for the marks that some scripts write between words."""
    stop = scripts.TYPED_ETHIOPIC_STOP.encode()
    data = data.replace(stop, b"\0")
    for separator in scripts.WORD_SEPARATORS:
        data = data.replace(separator.encode(), b" ")
    return data.replace(b"\0", stop)


def with_spaces_between_words(stretches: pl.Series, rules: WordRules) -> pl.Series:
    """Cut each stretch into words. Invisible marks are left out, so one may have no word."""
    result = stretches.str.replace_many(_SET_APART)
    rows = (~stretches.str.contains(_SIMPLE)).arg_true()
    others = scripts.without_invisible_marks(stretches.gather(rows))
    others = others.str.replace_all(_SARA_AM_IN_PARTS, "${1}ำ").str.replace_many(_VOWELS_IN_PARTS)
    has_letter_apostrophes = rules.apostrophes == "letters"
    sign = _SIGN_OF_WHOLE_TOKEN + (f"|{APOSTROPHE}" if has_letter_apostrophes else "")
    has_sign = others.str.contains(sign)
    for chosen, may_have_whole in ((~has_sign, False), (has_sign, True)):
        if not chosen.any():
            continue
        text = others.filter(chosen).str.join("\n").item()
        # The parts are text and whole tokens in turn.
        parts = _whole_tokens(has_letter_apostrophes).split(text) if may_have_whole else [text]
        rest = _by_icu(f" {_PLACEHOLDER} ".join(parts[::2]), rules.language).split(_PLACEHOLDER)
        text = "".join(chain.from_iterable(zip_longest(rest, parts[1::2], fillvalue="")))
        lines = pl.Series(text.split("\n"), dtype=pl.String).str.strip_chars(" ")
        result = result.scatter(rows.filter(chosen), lines)

    if primary_language(rules.language) in _LANGUAGES_WITH_ELISION and not has_letter_apostrophes:
        rows = stretches.str.contains("['’]").arg_true()
        result = result.scatter(rows, result.gather(rows).str.replace_all(_ELISION, "$1 $2"))
    return result


@cache
def _whole_tokens(has_letter_apostrophes: bool) -> regex.Pattern[str]:
    kinds = [_URL, _ADDRESS, _MENTION_OR_HASHTAG, _EMOTICON, scripts.TYPED_ETHIOPIC_STOP]
    kinds.append(r"(?<=\p{Script=Ethiopic})::")
    if has_letter_apostrophes:
        kinds.append(_WITH_APOSTROPHE)
    return regex.compile(f"({'|'.join(kinds)})", regex.V1)


def _by_icu(text: str, language: str | None) -> str:
    """The text with spaces between the words that ICU finds."""
    from icu4py.breakers import WordBreaker

    text = pl.Series([text]).str.replace_all(_STOP_BESIDE_CASELESS, "${1}${3} ${2}${4}").item()
    return _join_with_spaces(WordBreaker(text, language or "und"))


def _join_with_spaces(words: Iterable[str]) -> str:
    """Join words in batches. A list of all the words would take twenty times the text's memory."""
    remaining = (word for word in words)  # ICU's iterator would start again at each `islice`
    batches = []
    while batch := list(islice(remaining, _WORDS_AT_ONCE)):
        batches.append(" ".join(batch))
    return " ".join(batches)
