"""Finding where sentences end, in text that has been cut into tokens.

Raw prose follows the rules SB6 to SB11 of UAX #29, applied to whole tokens. ICU's own breaker gives
the same sentences, but takes longer than all the rest of reading. It is asked only which words are
abbreviations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Bools, Bytes, Int32s, Int64s, offsets_of
from syntope_core.corpus.segmenting.scripts import (
    CLOSER,
    SCRIPT_OF_TYPED_STOP,
    STOP,
    TYPED_ETHIOPIC_STOP,
)
from syntope_core.corpus.segmenting.stretches import WordRules
from syntope_core.languages import primary_language


class _Kind(IntEnum):
    """What a token starts with."""

    OTHER = 0
    FULL_STOP = 1  # which may also end an abbreviation
    SURE_STOP = 2
    BRACKET = 3  # or a quotation mark, opening or closing
    CONTINUATION = 4  # such as a comma or a dash
    DIGIT = 5
    UPPER = 6
    LOWER = 7
    CASELESS = 8


_START_OF_KIND = {
    _Kind.FULL_STOP: r"\p{sb=ATerm}",
    _Kind.SURE_STOP: f"{STOP}|{TYPED_ETHIOPIC_STOP}",
    _Kind.BRACKET: r"\p{sb=Close}",
    _Kind.CONTINUATION: r"[\p{sb=SContinue};\u037e]",
    _Kind.DIGIT: r"\p{sb=Numeric}",
}
_LETTER_OF_KIND = {
    _Kind.UPPER: r"\p{sb=Upper}",
    _Kind.LOWER: r"\p{sb=Lower}",
    _Kind.CASELESS: r"\p{sb=OLetter}",
}
_KIND_OF_START: dict[str, int] = {}  # of the characters that have been seen
_STOPS = [_Kind.FULL_STOP, _Kind.SURE_STOP]
_WIDE_STOPS = ["。", "！", "？", "．", "｡"]
_DOTS_ONLY_ABBREVIATE = r"[\p{Script=Thai}\p{Script=Khmer}]"  # as in พ.ศ.
_GREEK_QUESTION_MARKS = [";", "\N{GREEK QUESTION MARK}"]
_LONGEST_ABBREVIATION = 7  # tokens before its last stop, as in "av. J.-C."
_TOO_LONG_A_WORD = r"\p{L}{8}$"  # to be taken for an abbreviation
_VOWEL = "(?i)[aeiouyаеиоуыэюя]"
_LANGUAGES_WITH_ABBREVIATIONS = ("de", "en", "es", "fr", "it", "pt", "ru")  # in Unicode's CLDR


@dataclass(frozen=True)
class Segmented:
    """The tokens of a text, sentence after sentence."""

    tokens: pa.DictionaryArray
    lengths: Int64s  # [sentences]
    space_after: Bools  # [tokens]: whether the token ends its stretch


def segmented(
    tokens: pa.DictionaryArray, space_after: Bools, line_offsets: Int64s, rules: WordRules
) -> Segmented:
    """Find the sentences. `line_offsets` are the tokens that start lines, and then their number."""
    if not rules.stops_end_sentences:
        return Segmented(tokens, np.diff(np.unique(line_offsets)).astype(np.int64), space_after)
    forms = pl.Series(tokens.dictionary)
    form_of_token = tokens.indices.to_numpy()
    kind_of_form, first_letters = _kinds(forms, rules.language)
    kinds = kind_of_form.take(form_of_token)
    starts_sentence = np.zeros(len(tokens) + 1, bool)
    starts_sentence[line_offsets] = True
    _mark_by_word_before(forms, form_of_token, kinds, starts_sentence)

    stops = np.flatnonzero((kinds == _Kind.FULL_STOP.value) | (kinds == _Kind.SURE_STOP.value))
    # SB9: brackets that touch a stop stay with it. But no space follows 。, so there they may open.
    _mark_openers(forms, form_of_token, kinds)
    after = _skipping(
        stops + 1, starts_sentence, lambda at: (kinds[at] == _Kind.BRACKET) & ~space_after[at - 1]
    )
    stops, after = stops[~starts_sentence[after]], after[~starts_sentence[after]]
    goes_on = np.isin(kinds[after], [_Kind.CONTINUATION, *_STOPS])  # SB8a
    is_full_stop = kinds[stops] == _Kind.FULL_STOP
    is_next = after == stops + 1
    goes_on |= is_full_stop & is_next & (kinds[after] == _Kind.DIGIT) & ~space_after[stops]  # SB6
    if rules.has_capitals:  # SB8
        letter = _skipping(
            after, starts_sentence, lambda at: first_letters[form_of_token[at]] == _Kind.OTHER
        )
        is_lower = first_letters[form_of_token.take(letter, mode="clip")] == _Kind.LOWER
        goes_on |= is_full_stop & is_lower & ~starts_sentence[letter]
    if rules.language and primary_language(rules.language) in _LANGUAGES_WITH_ABBREVIATIONS:
        follows_word = np.isin(kinds[stops - 1], list(_LETTER_OF_KIND)) & ~starts_sentence[stops]
        doubtful = is_full_stop & is_next & follows_word & ~goes_on
        endings = _text_before(
            stops[doubtful], forms, form_of_token, kinds, space_after, line_offsets
        )
        goes_on[doubtful] = _are_abbreviations(endings, rules.language)
    starts_sentence[after[~goes_on]] = True
    return Segmented(tokens, np.diff(np.flatnonzero(starts_sentence)), space_after)


def _skipping(starts: Int64s, starts_line: Bools, is_skipped: Callable[[Int64s], Bools]) -> Int64s:
    """From each start, the first token that is not skipped, or else the end of its line."""
    found = starts.copy()
    moving = np.flatnonzero(~starts_line[found])
    while len(moving := moving[is_skipped(found[moving])]):
        found[moving] += 1
        moving = moving[~starts_line[found[moving]]]
    return found


def _kinds(forms: pl.Series, language: str | None) -> tuple[Bytes, Bytes]:
    """The kind of each form, and the kind of its first letter or stop, or OTHER if it has none."""

    kinds = _kinds_by_start(forms)
    if primary_language(language) == "el":
        kinds[forms.is_in(_GREEK_QUESTION_MARKS).to_numpy()] = _Kind.SURE_STOP
    first_letters = kinds.copy()
    undecided = np.flatnonzero(~np.isin(kinds, [*_STOPS, *_LETTER_OF_KIND]))
    decisive = "|".join([STOP, *_LETTER_OF_KIND.values()])
    first_letters[undecided] = _kinds_by_start(
        forms.gather(undecided).str.extract(decisive, 0).fill_null("")
    )
    return kinds, first_letters


def _kinds_by_start(texts: pl.Series) -> Bytes:
    """A start's kind is kept, since compiling the patterns takes longer than a short text does."""
    starts = texts.str.head(1).zip_with(texts != TYPED_ETHIOPIC_STOP, texts)
    encoded = starts.to_arrow().dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    if new := [start for start in distinct if start not in _KIND_OF_START]:
        kinds = np.full(len(new), _Kind.OTHER, np.uint8)
        for kind, pattern in reversed((_START_OF_KIND | _LETTER_OF_KIND).items()):
            kinds[pl.Series(new).str.contains(pattern).to_numpy()] = kind
        _KIND_OF_START.update(zip(new, kinds.tolist(), strict=True))
    return np.array([_KIND_OF_START[start] for start in distinct], np.uint8)[
        encoded.indices.to_numpy()
    ]


def _mark_by_word_before(
    forms: pl.Series, form_of_token: Int32s, kinds: Bytes, starts_line: Bools
) -> None:
    """Change the `kinds` of the marks that are a stop after some words, or none after others."""
    cases = [(typed, script, _Kind.SURE_STOP) for typed, script in SCRIPT_OF_TYPED_STOP.items()]
    for mark, script, kind in [*cases, (".", _DOTS_ONLY_ABBREVIATE, _Kind.OTHER)]:
        form = forms.index_of(mark)
        if form is not None and (is_of_script := forms.str.contains(f"{script}$").to_numpy()).any():
            before = np.flatnonzero((form_of_token[1:] == form) & ~starts_line[1:-1])
            kinds[before[is_of_script[form_of_token[before]]] + 1] = kind


def _mark_openers(forms: pl.Series, form_of_token: Int32s, kinds: Bytes) -> None:
    """An opening bracket or quotation mark that follows a wide stop starts the next sentence."""
    is_wide_stop = forms.is_in(_WIDE_STOPS).to_numpy()
    if is_wide_stop.any():
        opens = forms.str.contains(r"^[\p{Ps}\p{Pi}]").to_numpy()[form_of_token]
        is_closer = (kinds == _Kind.BRACKET) & ~opens
        latest = np.maximum.accumulate(np.where(is_closer, 0, np.arange(len(kinds))))
        kinds[1:][opens[1:] & is_wide_stop[form_of_token[latest[:-1]]]] = _Kind.OTHER


def _text_before(
    stops: Int64s,
    forms: pl.Series,
    form_of_token: Int32s,
    kinds: Bytes,
    space_after: Bools,
    line_offsets: Int64s,
) -> pl.Series:
    """What may be abbreviated at each stop: a token, or several if another stop is just before."""
    line_starts = line_offsets[np.searchsorted(line_offsets, stops, side="right") - 1]
    nearby = (stops[:, None] - [2, 3]).clip(line_starts[:, None])
    sizes = np.where((kinds[nearby] == _Kind.FULL_STOP).any(axis=1), _LONGEST_ABBREVIATION, 1)
    offsets = offsets_of(np.minimum(sizes, stops - line_starts))
    shown = np.repeat(stops - offsets[1:], np.diff(offsets)) + np.arange(offsets[-1])
    texts = forms.gather(form_of_token[shown]) + pl.Series(["", " "]).gather(1 * space_after[shown])
    return pl.Series(pa.LargeListArray.from_arrays(offsets, texts.to_arrow())).list.join("")


def _are_abbreviations(endings: pl.Series, language: str) -> Bools:
    """Whether each text ends in one of the language's abbreviations, without its last stop.

    ICU only asks how a word ends, so since Spanish has "s.", it would go on after any plural. A
    word counts here if ICU needs all of it, or if it has no vowel but its first, as "Mrs" has.
    """
    texts = endings.filter(~endings.str.contains(_TOO_LONG_A_WORD)).unique()
    texts = texts.filter(_icu_goes_on(texts, language))
    last_words = texts.str.extract(r"(\w*)$")
    tails = last_words.str.slice(1)
    is_whole = ~_icu_goes_on(tails, language) | ~tails.str.normalize("NFD").str.contains(_VOWEL)
    return endings.is_in(texts.filter(is_whole).implode()).to_numpy()


def _icu_goes_on(texts: pl.Series, language: str) -> pl.Series:
    """Whether ICU's sentence goes on after each text and a full stop, though a capital follows."""
    from icu4py.breakers import SentenceBreaker

    # `ss=standard` loads the language's abbreviations. No text has U+0001, so it ends each probe.
    probes = (texts + ". A\x01 ").str.join("").item()
    cut = "\n".join(SentenceBreaker(probes, f"{language}@ss=standard"))
    return pl.Series(
        [not probe.endswith("\nA") for probe in cut.split("\x01")[:-1]], dtype=pl.Boolean
    )


def ended_at_stops(forms: pl.Series, lengths: Int64s) -> Int64s:
    """The lengths of tokenised sentences, once each also ends at a token that is a stop.

    Further stops and closing brackets stay with the sentence. So does a straight quotation mark, if
    the sentence has opened one.
    """
    form = pl.col("form")
    is_stop = form.str.contains(f"^(?:{STOP}+|{TYPED_ETHIOPIC_STOP})$")
    is_quote = form == '"'
    starts_anyway = pl.col("starts")
    # Quotes are counted from each stop on, without one that directly follows the stop.
    follows_stop = is_stop.shift(fill_value=False) & ~starts_anyway
    n_quotes = (is_quote & ~follows_stop).cum_sum().over((follows_stop | starts_anyway).cum_sum())
    next_quote_closes = (n_quotes % 2 == 1).shift(fill_value=False)
    closes = pl.when(is_quote).then(next_quote_closes).otherwise(form.str.contains(f"^{CLOSER}+$"))
    closes &= ~starts_anyway
    has_stopped = pl.when(is_stop).then(True).when(~closes).then(False).forward_fill()
    starts = starts_anyway | has_stopped.shift().fill_null(False) & ~is_stop & ~closes
    given = np.isin(np.arange(len(forms)), offsets_of(lengths))
    found = pl.DataFrame({"form": forms, "starts": given}).select(starts.arg_true()).to_series()
    return np.diff(np.append(found.to_numpy(), len(forms))).astype(np.int64)
