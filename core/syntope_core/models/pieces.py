"""Cutting a corpus's sentences into a model's pieces. This needs the tokenizer, and no weights.

A form is a token of the corpus, and its pieces are the model's own tokens. A sentence is read in
stretches that the model has room for, each as its forms with spaces between them.

Most tokenizers split a text at its spaces before anything else. A form then has the same pieces
wherever it stands, except at the start, and so each distinct form is tokenised only once,
and once more if it begins a stretch.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, filterfalse, pairwise, product, repeat
from typing import Any, Self

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Int32s, Int64s, offsets_of, ranges_of, runs_of
from syntope_core.models import tokens

_MOST_PIECES = 1024  # of a stretch; attention's cost grows with the square of its length
_PIECES_PER_FORM = 4  # generous, so that few stretches need halving
_STRETCHES_AT_ONCE = 2048  # in a call of the tokenizer, whose results are large
_FORMS_AT_ONCE = 1 << 15  # likewise, of forms that are seen for the first time
_IN_A_ROW = 64  # of those; a text costs the tokenizer as much as several forms
_UNLIMITED = 1 << 30  # pieces
_MOST_FORMS_KEPT = 200_000  # about 40 MB
# A form that a tokenizer may join to a space beside it, or take for a space or for nothing.
_IRREGULAR = r"^$|^\p{M}|[\s\p{C}\u{FFFD}▁]"
_KINDS_OF_FORM = ["a", "The", "1", "23", ",", ".", "'s", "(", "-", "$", "é", "漢"]
# A piece's code is 4 × its id, plus 1 if it is of the text, and 1 more if it is unknown.
_ADDED, _UNKNOWN = 0, 2


@dataclass(frozen=True)
class Pieces:
    """Some forms as stretches of pieces, which lie end to end in no particular order."""

    ids: Int32s  # (pieces,)
    owners: Int32s  # (pieces,) the place of each one's form, or -1 if the tokenizer added it
    offsets: Int64s  # (stretches + 1,)
    is_read: Bools  # (forms,) whether it has any piece
    has_unknown: Bools  # (forms,) whether one of its pieces is the unknown token

    @classmethod
    def from_codes(cls, parts: Sequence["_Coded"], n_forms: int) -> Self:
        codes, places, lengths = map(np.concatenate, zip(*parts, strict=True))
        kinds = codes & 3
        owners = np.where(kinds == _ADDED, -1, places).astype(np.int32)
        is_read, has_unknown = np.zeros((2, n_forms + 1), bool)
        is_read[owners] = True
        has_unknown[owners[kinds == _UNKNOWN]] = True
        offsets = offsets_of(lengths[lengths > 0])
        return cls((codes >> 2).astype(np.int32), owners, offsets, is_read[:-1], has_unknown[:-1])

    def __len__(self) -> int:
        """The number of forms."""
        return len(self.is_read)

    @cached_property
    def lengths(self) -> Int64s:
        return np.diff(self.offsets)

    @property
    def is_unread(self) -> Bools:
        """Whether the model takes each form for nothing, or some of it for unknown."""
        return ~self.is_read | self.has_unknown


# Each piece's code and the place of its form, and each stretch's number of pieces.
_Coded = tuple[Int32s, Int64s, Int64s]


class FormCutter:
    """A model's tokenizer, which remembers the pieces of the forms that it has seen."""

    def __init__(self, tokenizer: Any, longest: int, start_token: str | None) -> None:
        self._tokenizer = tokenizer
        self._longest = longest
        self._start_token = start_token
        added = tokenizer.backend_tokenizer.get_added_tokens_decoder().values()
        eating_spaces = (pl.escape_regex(t.content) for t in added if t.lstrip or t.rstrip)
        self._irregular = "|".join([_IRREGULAR, *eating_spaces])
        # A form's codes at the start of a stretch, and after a space. An irregular one has none.
        self._at_start: dict[str, bytes] = {}
        self._after_space: dict[str, bytes] = {}
        codes = self._tokenise([["a"]], longest)[0][0]
        self._ending = codes[len(np.trim_zeros(codes & 3, "b")) :].tobytes()  # such as [SEP]
        self.cuts_forms_alone = self._splits_at_spaces() and not any(
            re.search(r"\S\s|\s\S", token.content) for token in added
        )

    def cut(self, forms: pl.Series, lengths: Int64s) -> Pieces:
        """The pieces of sentences of these `lengths`, whose forms lie end to end."""
        most_forms = max(min(self._longest, _MOST_PIECES) // _PIECES_PER_FORM, 1)
        n_stretches = -(-lengths // most_forms)
        firsts = offsets_of(lengths)[:-1] - most_forms * offsets_of(n_stretches)[:-1]
        starts = np.repeat(firsts, n_stretches) + most_forms * np.arange(n_stretches.sum())
        edges = np.append(starts, len(forms))

        parts = [(np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0, np.int64))]
        left = np.arange(len(starts))
        if self.cuts_forms_alone and len(forms):
            parts[0], left = self._form_by_form(forms, edges)
        spans = list(zip(edges[left].tolist(), edges[left + 1].tolist(), strict=True))
        for some in ranges_of(len(spans), _STRETCHES_AT_ONCE):
            parts += self._as_texts(forms, spans[some.start : some.stop])
        return Pieces.from_codes(parts, len(forms))

    def _as_texts(self, forms: pl.Series, spans: list[tuple[int, int]]) -> list[_Coded]:
        """Tokenise stretches whole. One that is too long is halved until it fits or is one form."""
        starts, ends = np.array(spans).T
        places = runs_of(starts, ends - starts)
        listed = forms.gather(places).to_list()
        stretches = [listed[a:b] for a, b in pairwise(offsets_of(ends - starts).tolist())]
        (codes, owners, lengths), is_cut = self._tokenise(stretches, self._longest)
        is_halved = is_cut & (ends - starts > 1)
        is_kept = np.repeat(~is_halved, lengths)
        whole = codes[is_kept], places[owners[is_kept]], lengths[~is_halved]
        halves = [
            half
            for start, end in zip(starts[is_halved], ends[is_halved], strict=True)
            for half in pairwise([start, (start + end) // 2, end])
        ]
        return [whole, *self._as_texts(forms, halves)] if halves else [whole]

    def _form_by_form(self, forms: pl.Series, edges: Int64s) -> tuple[_Coded, Int64s]:
        """The stretches that fit and have only regular forms, and the numbers of the others."""
        encoded = forms.rechunk().to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode()
        distinct = pl.Series(encoded.dictionary)
        # Each form is one entry, and so is the ending of each stretch.
        chosen = encoded.indices.to_numpy().astype(np.int64)
        firsts, first_of_stretch = np.unique(chosen[edges[:-1]], return_inverse=True)
        chosen[edges[:-1]] = len(distinct) + first_of_stretch
        entries = [
            *self._codes_of(distinct, self._after_space, self._learn_after_space),
            *self._codes_of(distinct.gather(firsts), self._at_start, self._learn_at_start),
            self._ending,
        ]
        sizes = np.fromiter(map(len, entries), np.int64) // 4

        lengths = np.add.reduceat(sizes[chosen], edges[:-1]) + sizes[-1]
        fits = (lengths <= self._longest) & (np.minimum.reduceat(sizes[chosen], edges[:-1]) > 0)
        chosen = np.insert(chosen, edges[1:], len(entries) - 1)
        places = np.insert(np.arange(len(forms)), edges[1:], -1)
        counts = sizes[chosen] * np.repeat(fits, np.diff(edges) + 1)
        codes = np.frombuffer(b"".join(entries), np.int32)[
            runs_of(offsets_of(sizes)[chosen], counts)
        ]
        return (codes, np.repeat(places, counts), lengths[fits]), np.flatnonzero(~fits)

    def _codes_of(
        self,
        distinct: pl.Series,
        seen: dict[str, bytes],
        learn: Callable[[list[str]], Iterable[bytes]],
    ) -> Iterable[bytes]:
        """Each form's codes, which are learnt unless they have been `seen`."""
        if len(seen) > _MOST_FORMS_KEPT:
            seen.clear()
        forms = distinct.to_list()
        new = pl.Series([*filterfalse(seen.__contains__, forms)], dtype=pl.String)
        regular = new.filter(~new.str.contains(self._irregular)).to_list()
        for some in ranges_of(len(regular), _FORMS_AT_ONCE):
            learnt = regular[some.start : some.stop]
            seen.update(zip(learnt, learn(learnt), strict=True))
        return map(seen.get, forms, repeat(b""))

    def _learn_at_start(self, forms: list[str]) -> Iterable[bytes]:
        """Each form's codes when it stands alone, with all that the tokenizer puts before it."""
        (codes, owners, lengths), _ = self._tokenise([[form] for form in forms], _UNLIMITED)
        is_read = np.bincount(owners[codes & 3 != _ADDED], minlength=len(forms)) > 0
        offsets = 4 * offsets_of(lengths)  # in bytes
        return _slices(codes, offsets[:-1], (offsets[1:] - len(self._ending)) * is_read)

    def _learn_after_space(self, forms: list[str]) -> Iterable[bytes]:
        """The forms are tokenised in rows, each after a word that takes the first place."""
        rows = [["a", *forms[some.start : some.stop]] for some in ranges_of(len(forms), _IN_A_ROW)]
        (codes, owners, _), _ = self._tokenise(rows, _UNLIMITED)
        is_written = codes & 3 != _ADDED
        places = 1 + np.arange(len(forms)) // _IN_A_ROW + np.arange(len(forms))
        starts, ends = 4 * np.searchsorted(owners[is_written], [places, places + 1])
        return _slices(codes[is_written], starts, ends)

    def _tokenise(self, stretches: Sequence[Sequence[str]], longest: int) -> tuple[_Coded, Bools]:
        """Forms are numbered through all the stretches. Also returns which were cut short."""
        texts = list(map(" ".join, stretches))
        found = tokens.tokenise(self._tokenizer, texts, longest, self._start_token)
        # As if all the forms made one text. A piece that is only a space goes with the next form.
        form_starts = offsets_of(np.fromiter(map(len, chain(*stretches)), np.int64) + 1)
        text_starts = offsets_of(np.fromiter(map(len, texts), np.int64) + 1)[:-1]
        ends = found.characters[:, 1]
        owners = np.searchsorted(form_starts, np.repeat(text_starts, found.lengths) + ends, "right")
        codes = (4 * found.ids + (ends > 0) + found.unknown).astype(np.int32)
        return (codes, owners - 1, found.lengths), np.isin(np.arange(len(texts)), found.cut)

    def _splits_at_spaces(self) -> bool:
        """Whether, with any two kinds of form, no piece could reach across the space between."""
        backend = self._tokenizer.backend_tokenizer
        if backend.pre_tokenizer is None:
            return False
        pairs = list(product(_KINDS_OF_FORM, repeat=2))
        for text in map(" ".join, pairs):
            text = backend.normalizer.normalize_str(text) if backend.normalizer else text
            spans = (span for _, span in backend.pre_tokenizer.pre_tokenize_str(text))
            if any(re.search(r"\S[\s▁]", text[start:end]) for start, end in spans):
                return False
        forms, edges = pl.Series(chain(*pairs)), 2 * np.arange(len(pairs) + 1)
        (codes, _, _), left = self._form_by_form(forms, edges)
        regular = [pair for number, pair in enumerate(pairs) if number not in left]
        return bool(regular) and np.array_equal(codes, self._tokenise(regular, self._longest)[0][0])


def _slices(codes: Int32s, starts: Int64s, ends: Int64s) -> Iterable[bytes]:
    content = codes.tobytes()
    return (content[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True))
