"""Finding where sentences end, in text that has been cut into tokens.

Raw prose follows the rules SB6 to SB11 of UAX #29, applied to whole tokens. ICU's own breaker gives
the same sentences, but takes longer than all the rest of reading. It is asked only which words are
abbreviations.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Bools, Bytes, Int32s, Int64s, frozen, offsets_of
from syntope_core.compiled import inlined, kernel
from syntope_core.corpus.scripts import CLOSER, STOP, TYPED_ETHIOPIC_STOP
from syntope_core.languages import primary_language

# The kinds of tokens, by how they start. A full stop may also end an abbreviation.
_OTHER, _FULL_STOP, _SURE_STOP, _BRACKET, _CONTINUATION, _DIGIT, _UPPER, _LOWER, _CASELESS = range(
    9
)
_START_OF_KIND = {
    _FULL_STOP: r"\p{sb=ATerm}",
    _SURE_STOP: f"{STOP}|{TYPED_ETHIOPIC_STOP}",
    _BRACKET: r"\p{sb=Close}",  # which includes opening ones, and quotation marks
    _CONTINUATION: r"[\p{sb=SContinue};;]",
    _DIGIT: r"\p{sb=Numeric}",
}
_LETTER_OF_KIND = {_UPPER: r"\p{sb=Upper}", _LOWER: r"\p{sb=Lower}", _CASELESS: r"\p{sb=OLetter}"}
_GREEK_QUESTION_MARKS = [";", "\N{GREEK QUESTION MARK}"]
_LONGEST_ABBREVIATION = 7  # tokens before its last stop, as in "av. J.-C."


def lengths_in_prose(
    tokens: pa.DictionaryArray, space_after: Bools, line_offsets: Int64s, language: str | None
) -> Int64s:
    """The length of each sentence. `line_offsets` are the tokens that start lines, and the end."""
    forms = pl.Series(tokens.dictionary)
    kinds, first_letters = _kinds(forms, language)
    form_of_token = frozen(tokens.indices.to_numpy(), np.int32)
    starts_sentence = np.zeros(len(tokens) + 1, bool)
    _mark_starts(form_of_token, kinds, first_letters, space_after, line_offsets, starts_sentence)
    if language:
        ends = np.flatnonzero(starts_sentence) - 1
        follows_letter = kinds[form_of_token[ends - 1]] >= _UPPER
        stops = ends[(kinds[form_of_token[ends]] == _FULL_STOP) & follows_letter & (ends > 0)]
        endings = _text_before(stops, forms, form_of_token, kinds, space_after, line_offsets)
        starts_sentence[stops[_are_abbreviations(endings, language)] + 1] = False
    starts_sentence[line_offsets] = True
    return np.diff(np.flatnonzero(starts_sentence))


def _kinds(forms: pl.Series, language: str | None) -> tuple[Bytes, Bytes]:
    """The kind of each form, and the kind of its first letter or stop, or _OTHER if it has none."""

    def kinds_by_start(texts: pl.Series, patterns: dict[int, str]) -> Bytes:
        starts = texts.str.head(1).zip_with(texts != TYPED_ETHIOPIC_STOP, texts).to_arrow()
        encoded = starts.dictionary_encode()
        kinds = np.full(len(encoded.dictionary), _OTHER, np.uint8)
        for kind, pattern in reversed(patterns.items()):
            kinds[pl.Series(encoded.dictionary).str.contains(pattern).to_numpy()] = kind
        return kinds[encoded.indices.to_numpy()]

    kinds = kinds_by_start(forms, _START_OF_KIND | _LETTER_OF_KIND)
    if primary_language(language) == "el":
        kinds[forms.is_in(_GREEK_QUESTION_MARKS).to_numpy()] = _SURE_STOP
    first_letters = kinds.copy()
    undecided = np.flatnonzero(~np.isin(kinds, [_FULL_STOP, _SURE_STOP, *_LETTER_OF_KIND]))
    decisive = {_FULL_STOP: STOP} | _LETTER_OF_KIND
    found = forms.gather(undecided).str.extract("|".join(decisive.values()), 0).fill_null("")
    first_letters[undecided] = kinds_by_start(found, decisive)
    return kinds, first_letters


@inlined
def _next_letter(form_of_token: Int32s, first_letters: Bytes, start: int, end: int) -> int:
    """The kind of the first letter or stop in a range of tokens."""
    for at in range(start, end):
        if first_letters[form_of_token[at]] != _OTHER:
            return int(first_letters[form_of_token[at]])
    return _OTHER


@kernel
def _mark_starts(
    form_of_token: Int32s,
    kinds: Bytes,
    first_letters: Bytes,
    space_after: Bools,
    line_offsets: Int64s,
    starts_sentence: Bools,
) -> None:
    """Set `starts_sentence` [tokens] where a sentence starts within a line.

    kinds, first_letters  [forms]: as `_kinds` gives them
    """
    for line in range(len(line_offsets) - 1):
        end = line_offsets[line + 1]
        for at in range(line_offsets[line], end - 1):
            stop = kinds[np.uint64(form_of_token[np.uint64(at)])]
            if stop != _FULL_STOP and stop != _SURE_STOP:
                continue
            after = at + 1  # SB9: brackets that touch the stop stay with it
            while after < end and not space_after[after - 1]:
                if kinds[form_of_token[after]] != _BRACKET:
                    break
                after += 1
            if after == end:
                continue
            kind = kinds[form_of_token[after]]
            goes_on = (kind == _CONTINUATION) | (kind == _FULL_STOP) | (kind == _SURE_STOP)  # SB8a
            if stop == _FULL_STOP:
                goes_on |= (kind == _DIGIT) & (after == at + 1) & (not space_after[at])  # SB6
                goes_on |= _next_letter(form_of_token, first_letters, after, end) == _LOWER  # SB8
            starts_sentence[after] = not goes_on


def _text_before(
    stops: Int64s,
    forms: pl.Series,
    form_of_token: Int32s,
    kinds: Bytes,
    space_after: Bools,
    line_offsets: Int64s,
) -> pl.Series:
    """What may be abbreviated at each stop: a token, or several if another stop is just before."""
    nearby = form_of_token[(stops[:, None] - [2, 3]).clip(0)]
    line_starts = line_offsets[np.searchsorted(line_offsets, stops, side="right") - 1]
    sizes = np.where((kinds[nearby] == _FULL_STOP).any(axis=1), _LONGEST_ABBREVIATION, 1)
    offsets = offsets_of(np.minimum(sizes, stops - line_starts))
    shown = np.repeat(stops - offsets[1:], np.diff(offsets)) + np.arange(offsets[-1])
    texts = forms.gather(form_of_token[shown]) + pl.Series(["", " "]).gather(1 * space_after[shown])
    return pl.Series(pa.LargeListArray.from_arrays(offsets, texts.to_arrow())).list.join("")


def _are_abbreviations(endings: pl.Series, language: str) -> Bools:
    """Whether ICU would go on with the sentence after each text, though a capital follows."""
    from icu4py.breakers import SentenceBreaker

    distinct = endings.unique()
    # `ss=standard` loads the language's abbreviations. No text has U+0001, so it ends each probe.
    probes = (distinct + ". A\x01 ").str.join("").item()
    cut = "\n".join(SentenceBreaker(probes, f"{language}@ss=standard"))
    goes_on = [not probe.endswith("\nA") for probe in cut.split("\x01")[:-1]]
    return endings.is_in(distinct.filter(pl.Series(goes_on, dtype=pl.Boolean)).implode()).to_numpy()


def ended_at_stops(forms: pl.Series, lengths: Int64s) -> Int64s:
    """The lengths of tokenised sentences, once each also ends at a token that is a stop.

    Further stops and closing brackets stay with the sentence. So does a straight quotation mark, if
    the sentence has opened one.
    """
    form = pl.col("form")
    is_stop = form.str.contains(f"^(?:{STOP}+|{TYPED_ETHIOPIC_STOP})$")
    is_quote = form == '"'
    # Quotes are counted from each stop on, without one that directly follows the stop.
    follows_stop = is_stop.shift(fill_value=False)
    n_quotes = (is_quote & ~follows_stop).cum_sum().over(is_stop.cum_sum().shift(fill_value=0))
    next_quote_closes = (n_quotes % 2 == 1).shift(fill_value=False)
    closes = pl.when(is_quote).then(next_quote_closes).otherwise(form.str.contains(f"^{CLOSER}+$"))
    state = pl.when(is_stop).then(True).when(~closes).then(False).forward_fill()
    starts = state.shift().fill_null(False) & ~is_stop & ~closes
    found = forms.to_frame("form").select(starts.arg_true()).to_series().to_numpy()
    return np.diff(np.union1d(found, offsets_of(lengths)))
