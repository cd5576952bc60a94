"""Finding tokens again in the texts that they were cut from.

Reading leaves characters out, such as soft hyphens and the hyphen of a rejoined word, but it adds
none and keeps their order. So the tokens are aligned with the text afterwards, and no step of
reading has to keep count. No loop is compiled, so that a program that only tags needs no Numba.
"""

from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Bytes, Int64s, offsets_of

_CodePoints = NDArray[np.uint32]
_BYTE_ORDER_MARK = 0xFEFF
_BETWEEN_TEXTS = "\n"
# Thai and Lao vowels that may be typed as two characters, and those characters.
_DOUBLE_VOWELS = [*map(ord, "แແำຳ")]
_RESPELT = [*_DOUBLE_VOWELS, *map(ord, "เເ\u0e4d\u0ecdาາ")]


def locate(texts: pl.Series, forms: pl.Series, endings: pl.Series | None = None) -> pl.DataFrame:
    """For each form: its `text`'s index, and its `start` and `end` there, in code points.

    `endings` are what follows each form in the text, and is no part of it.
    """
    if endings is not None:
        in_turn = np.arange(2 * len(forms)).reshape(2, -1).T.ravel()
        return locate(texts, pl.concat([forms, endings]).gather(in_turn)).gather_every(2)
    text = _code_points(texts.str.join(_BETWEEN_TEXTS).item())
    spelt = _code_points(forms.str.join("").item())
    in_text, in_forms = _aligned_places(text), _aligned_places(spelt)
    edges = offsets_of(forms.str.len_chars().to_numpy())
    breaks = edges  # where the text may have a space: after a form, or where a form has one
    if not np.array_equal(in_forms, np.arange(len(spelt))):
        edges = np.searchsorted(in_forms, edges)
        breaks = np.append(edges, np.flatnonzero(np.diff(in_forms) > 1) + 1)
    if len(in_text) != len(in_forms):
        in_text = in_text[_kept(text, in_text, spelt[in_forms], breaks)]
    starts, ends = in_text.take(edges[:-1], mode="clip"), in_text[edges[1:] - 1] + 1

    text_starts = offsets_of(texts.str.len_chars().to_numpy() + len(_BETWEEN_TEXTS))
    index = np.repeat(np.arange(len(texts)), np.diff(np.searchsorted(starts, text_starts)))
    base = text_starts[index]
    return pl.DataFrame({"text": index, "start": starts - base, "end": ends - base})


def _code_points(text: str) -> _CodePoints:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


@cache
def _widths() -> Bytes:
    """For each code point, how many characters it counts as: none if it is never in a token."""
    widths = np.ones(0x110000, np.uint8)
    widths[[code for code in range(0x3001) if chr(code).isspace()]] = 0
    widths[[*range(0x20), *range(0x7F, 0xA0), _BYTE_ORDER_MARK]] = 0
    widths[_DOUBLE_VOWELS] = 2
    return widths


def _aligned_places(text: _CodePoints) -> Int64s:
    """The place of each character, as many times as it counts."""
    widths = _widths().take(text)
    if widths.max(initial=0) < 2:
        return np.flatnonzero(widths.view(bool))
    return np.repeat(np.arange(len(text)), widths)


def _kept(text: _CodePoints, places: Int64s, spelt: _CodePoints, breaks: Int64s) -> Int64s:
    """For each character of the forms, which of the text's `places` it came from.

    Characters of which none was left out pair up in order, and are the *anchors*. So do those
    between two anchors, unless the text has more there. Only then is each one searched for.
    """
    typed = text[places]
    size = max(typed.max(), *_RESPELT) + 1
    is_anchor = np.bincount(typed, minlength=size) == np.bincount(spelt, minlength=size)
    is_anchor[_RESPELT] = True
    in_typed = np.flatnonzero(np.concatenate([[True], is_anchor[typed], [True]]))
    in_spelt = np.flatnonzero(np.concatenate([[True], is_anchor[spelt], [True]]))
    n_left_out = in_typed - in_spelt  # before each anchor
    sizes = np.diff(in_spelt)
    kept = np.arange(len(spelt)) + np.repeat(n_left_out[:-1], sizes)[1:]

    def is_before_space(at: int) -> bool:
        return bool((text[places[at] + 1 : places[at + 1]] != _BYTE_ORDER_MARK).any())

    is_uneven = np.repeat(np.diff(n_left_out) > 0, sizes)[1:]
    unsure = np.flatnonzero(is_uneven & ~is_anchor[spelt])
    for at, may_break in zip(unsure.tolist(), np.isin(unsure + 1, breaks), strict=True):
        found = kept[at - 1] + 1 if at else 0
        while typed[found] != spelt[at] or (not may_break and is_before_space(found)):
            found += 1
        kept[at] = found
    return kept
