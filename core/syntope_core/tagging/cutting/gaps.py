"""Deciding at each gap between two atoms whether a token ends there.

Each gap is judged by itself, from the atoms around it and the known words that end at it, start at
it or span it. The rules' own decision is the starting point. Only the kinds of gap at which the
rules have been seen to fail are judged at all, so most of a text with spaces costs nothing.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import polars as pl
import regex

from syntope_core.arrays import Bools, Int64s, UInt64s, offsets_of
from syntope_core.corpus.segmenting.scripts import UNSPACED
from syntope_core.corpus.words import Folding
from syntope_core.tagging.cutting.choices import (
    ATOM,
    MOST_ATOMS,
    ONE,
    Choices,
    KnownWords,
    Weights,
    beside,
    combined,
    plain_words,
)
from syntope_core.tagging.cutting.text import CutText, places_in_runs
from syntope_core.tagging.series import distinct_of
from syntope_core.tagging.spelling import keys_of

# The shape of an atom is the last of these that it starts with. A punctuation mark is its own.
_SHAPES = (
    r"\p{L}",
    r"[\p{Lu}\p{Lt}]",
    UNSPACED,
    r"\p{Script=Hiragana}",
    r"[\p{Script=Katakana}ー]",
    r"\p{N}",
    r"\p{P}",
)
_SYMBOL, _LETTER, _UNSPACED, _NUMBER = range(4)
_KIND_OF_SHAPE = np.array([_SYMBOL, _LETTER, _LETTER, *[_UNSPACED] * 3, _NUMBER, 0], np.uint64)
_TRUST_IN_RULES = 2 * ONE
_WINDOW = range(-2, 4)  # the gap lies between 0 and 1


@dataclass(frozen=True)
class Atoms:
    """A text cut into atoms. A gap has the number of the atom before it."""

    text: CutText
    ends_token: Bools  # by the rules
    keys: UInt64s
    shapes: UInt64s
    kinds: UInt64s  # shapes, without the differences of case and among unspaced scripts

    @classmethod
    def of(cls, text: CutText, folding: Folding) -> Self:
        forms, form_of_token = distinct_of(text.forms)
        pieces = forms.str.extract_all(ATOM)
        sizes = pieces.list.len().to_numpy().astype(np.int64)
        distinct, places = distinct_of(pieces.explode())
        n_atoms = sizes[form_of_token]
        rows = places[places_in_runs(offsets_of(sizes)[form_of_token], n_atoms)]
        ends_token = np.zeros(len(rows), bool)
        ends_token[n_atoms.cumsum() - 1] = True
        lengths = np.add.reduceat(n_atoms, offsets_of(text.lengths)[:-1])
        atoms = CutText(
            distinct.gather(rows), lengths, np.repeat(text.space_after, n_atoms) & ends_token
        )

        keys = keys_of(plain_words(distinct, folding))
        firsts, first_of_atom = distinct_of(distinct.str.head(1))
        shapes = np.array([*map(_shape, firsts)], np.uint64)[first_of_atom]
        is_mark = shapes == len(_SHAPES)
        shapes, kinds = (np.where(is_mark, keys, it) for it in (shapes, _KIND_OF_SHAPE[shapes]))
        return cls(atoms, ends_token, keys[rows], shapes[rows], kinds[rows])

    def kinds_of_gaps(self) -> UInt64s:
        """(atoms,) a key for what is on each side of the gap, and how. It is 0 after a sentence."""
        before = combined(self.kinds << np.uint64(2), self._manners())
        return np.where(self.text.is_last(), 0, combined(before, np.roll(self.kinds, -1)))

    def are_surely_spaced_so(self) -> Bools:
        """(atoms,) whether `Examples` has rightly guessed if a gap has a space.

        It cannot know whether `said` touched its stop, or where a Thai phrase ended.
        """
        sides = np.stack([self.kinds, np.roll(self.kinds, -1)])
        are_letters = np.isin(sides, [_LETTER, _UNSPACED, _NUMBER]).all(axis=0)
        has_unspaced = (sides == _UNSPACED).any(axis=0)
        return np.where(self.text.space_after, ~has_unspaced, are_letters & has_unspaced)

    def _manners(self) -> Int64s:
        """(atoms,) 0 within a token, 1 between tokens that touch, and 2 at a space."""
        return self.ends_token.astype(np.int64) + self.text.space_after

    def choices(self, is_open: Bools, known: KnownWords, right: Bools | None = None) -> Choices:
        """Whether to join at each open gap. In training, `right` has where tokens truly end."""
        at = np.flatnonzero(is_open)
        sentences = np.repeat(np.arange(len(self.text.lengths)), self.text.lengths)
        places = [beside(at, offset, sentences) for offset in _WINDOW]

        def around(values: UInt64s | Int64s) -> list[UInt64s]:
            return [np.where(it < 0, 0, values[it].astype(np.uint64) + 1) for it in places]

        _, k2, k3, k4, k5, _ = keys = around(self.keys)
        _, s2, s3, s4, s5, _ = around(self.shapes)
        _, m2, manner, m4, _, _ = manners = around(self._manners())
        starts = np.flatnonzero(np.append(True, self.ends_token))
        sizes = np.diff(starts)
        token_of_atom = np.repeat(np.arange(len(sizes)), sizes)
        before, after = (np.minimum(sizes[token_of_atom[at + n]], MOST_ATOMS) for n in (0, 1))
        found = _Matches.of(self, is_open | ~self.ends_token, known, right)
        ending, starting, spanning = found.longest[:, at]
        levels, classes = found.levels[:, at], found.classes[:, at]

        general = [
            (manner, s3, s4),
            (manner, m2, m4, s2, s3, s4),
            (manner, m2, m4, s3, s4, s5),
            (*manners[:5], s2, s3, s4, s5),
            (manner, before, after),
            (manner, s3, s4, ending, starting, spanning),
            (manner, spanning, levels[2]),
            (manner, ending, levels[0], spanning > 0),
            (manner, starting, levels[1], spanning > 0),
            (manner, *levels),
            (manner, classes[0], starting),
            (manner, classes[1], ending),
            *((manner, lengths[at]) for lengths in found.by_length),
        ]
        is_spaced = self.text.space_after[at]
        spelt = [
            *((is_spaced, *keys[n : n + 1]) for n in range(1, 5)),
            *((is_spaced, *keys[n : n + 2]) for n in range(5)),
            (is_spaced, k2, k3, k4),
            (is_spaced, k3, k4, k5),
            (manner, k3, s4, spanning > 0),
            (manner, s3, k4, spanning > 0),
        ]
        return Choices(np.where(self.ends_token[at], -1, 1) * _TRUST_IN_RULES, general, spelt)


@dataclass(frozen=True)
class _Matches:
    """For each gap, the known words that end at it, start at it and span it, in that order."""

    longest: Int64s  # (3, atoms) the number of atoms in the longest word, or 0
    levels: Int64s  # (3, atoms) of that word
    classes: Int64s
    by_length: Int64s  # (lengths, atoms) a bit for each of the three; the last length is "or more"

    @classmethod
    def of(cls, atoms: Atoms, may_join: Bools, known: KnownWords, right: Bools | None) -> Self:
        n_atoms = len(may_join)
        longest, levels, classes = np.zeros((3, 3, n_atoms), np.int64)
        by_length = np.zeros((4, n_atoms), np.int64)
        starts = np.flatnonzero(may_join | np.roll(may_join, 1))
        keys = np.zeros(len(starts), np.uint64)
        cuts_before = offsets_of(np.zeros(n_atoms, bool) if right is None else right)
        for n in range(1, MOST_ATOMS + 1):
            lasts = starts + n - 1
            keys = combined(keys, atoms.keys[lasts])
            is_token = np.zeros(len(starts), bool)
            if right is not None:
                is_token = right[starts - 1] & right[lasts]
                is_token &= cuts_before[lasts] == cuts_before[starts]
            level, its_class = known.look_up(keys, is_token)
            words = np.flatnonzero(level)
            first = starts[words]
            sides = [(0, first + n - 1), (1, first - 1), *((2, first + i) for i in range(n - 1))]
            for side, gaps in sides:
                longest[side, gaps], levels[side, gaps] = n, level[words]
                classes[side, gaps] = its_class[words]
                by_length[min(n, len(by_length)) - 1, gaps] |= 1 << side
            starts, keys = starts[may_join[lasts]], keys[may_join[lasts]]
        return cls(longest, levels, classes, by_length)


@cache
def _shape(character: str) -> int:
    numbered = enumerate(_SHAPES, 1)
    return max((n for n, it in numbered if regex.match(it, character, regex.V1)), default=0)


def recut(
    text: CutText, folding: Folding, open_kinds: UInt64s, weights: Weights, known: KnownWords
) -> CutText:
    """The text with the weights' decision at each gap of the open kinds."""
    if not len(open_kinds):
        return text
    atoms = Atoms.of(text, folding)
    is_open = are_among(atoms.kinds_of_gaps(), open_kinds)
    if not is_open.any():
        return text
    ends_token = atoms.ends_token.copy()
    ends_token[is_open] = weights.scores(atoms.choices(is_open, known)) <= 0
    return atoms.text.joined(ends_token)


def are_among(keys: UInt64s, some: UInt64s) -> Bools:
    return pl.Series(keys).is_in(pl.Series(some).implode()).to_numpy()
