"""Cutting raw text into the tokens that a tagger's corpus and labels had.

Unicode's rules cut `e-mail` and `'yan` apart, and leave `don't` whole. A corpus that was tokenised
in another way shows that in its vocabulary, and its tagger mends the cuts to match. What depends on
the context is then decided by a `CutModel`, which is learnt from sentences: see `cutting/`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Int64s, UInt64s
from syntope_core.corpus.segmenting import lines, short_text
from syntope_core.corpus.segmenting.scripts import UNSPACED
from syntope_core.corpus.segmenting.stretches import WordRules, with_spaces_between_words
from syntope_core.corpus.words import Folding
from syntope_core.io.streams import CHUNK
from syntope_core.reading.pieces import LINE_BREAKERS
from syntope_core.tagging import storage
from syntope_core.tagging.cutting import contractions, gaps
from syntope_core.tagging.cutting.choices import KnownWords, Weights
from syntope_core.tagging.cutting.contractions import Rule
from syntope_core.tagging.cutting.text import CutText, straightened
from syntope_core.tagging.series import distinct_of

_NEXT_TEXT = "\x01"  # between texts that have no control characters
_MOST_PIECES = 7  # that are joined into one word
_LEAST_CLITIC_COUNT = 5
_ODDS_OF_A_QUOTE = 10  # a quotation mark sticks to fewer than one in so many of a word's tokens
_MOST_CLITICS = 50  # on each side
_LEADING_CLITIC = r"^\w{1,6}'$"  # l', qu'
_TRAILING_CLITIC = r"^(?:n't|'\w{1,2})$"  # n't, 's, 're
_LISTS = ("unbroken_words", "leading_clitics", "trailing_clitics", "listed_words")
_IN_FILE = "cutting"  # what the names of its arrays start with


@dataclass(frozen=True)
class CutModel:
    """The choices that depend on a token's surroundings."""

    open_kinds: UInt64s  # of gap
    gaps: Weights
    contractions: Weights
    known: KnownWords


@dataclass(frozen=True)
class Tokenising:
    """How a corpus's tokens differ from those that Unicode's rules find. All are folded words."""

    unbroken_words: list[str]
    leading_clitics: list[str]
    trailing_clitics: list[str]
    listed_words: list[str] = field(default_factory=list)  # which nothing learnt may cut
    contractions: list[Rule] = field(default_factory=list)
    learnt: CutModel | None = None

    @classmethod
    def from_vocabulary(
        cls, words: pl.Series, counts: Int64s, folding: Folding, listed: pl.Series
    ) -> Self:
        """Learn from a corpus's words, most frequent first, and those that a person has listed."""
        count_of = dict(zip(words, counts.tolist(), strict=True))
        known = pl.concat([words, listed]).unique(maintain_order=True)
        may_be_cut = known.str.contains(rf"[\W{UNSPACED}]") & ~known.str.contains(r"[\s\p{Cc}]")
        candidates = known.filter(may_be_cut & (known.str.len_chars() > 1)).to_list()
        # A label shows that a word is one. But the `no.` of a corpus is mostly `no` and a stop.
        declared = {word for word in listed if not (word.endswith(".") and word in count_of)}
        cut = with_spaces_between_words(pl.Series(candidates, dtype=pl.String), _rules(folding))
        unbroken = [
            word
            for word, pieces in zip(candidates, map(str.split, cut), strict=True)
            if 1 < len(pieces) <= _MOST_PIECES
            and (word in declared or _is_meant_whole(word, pieces, count_of))
        ]
        with_apostrophe = [word for word in count_of if "'" in word]

        def clitics(pattern: str, leads: bool) -> list[str]:
            """The words of this shape that stand alone more often than they are attached."""
            found = []
            for clitic in words.filter(words.str.contains(pattern)).head(_MOST_CLITICS):
                has_it = str.startswith if leads else str.endswith
                total = sum(count_of[word] for word in with_apostrophe if has_it(word, clitic))
                if count_of[clitic] >= max(total / 2, _LEAST_CLITIC_COUNT):
                    found.append(clitic)
            return found

        return cls(unbroken, clitics(_LEADING_CLITIC, True), clitics(_TRAILING_CLITIC, False))

    def with_listed(self, listed: pl.Series) -> Self:
        """These rules, by which some listed words stay whole wherever they stand."""
        is_unbroken = listed.is_in(self.unbroken_words) | listed.str.contains(rf"\s|{UNSPACED}.")
        words = listed.filter(is_unbroken).str.replace_all(r"\s+", " ")
        return replace(self, listed_words=words.to_list())

    def only_words(self, words: pl.Series) -> Self:
        """The rules that name none but these words, without anything learnt."""
        kept = set(words.str.replace_all(r"\s+", " "))
        named = {name: [it for it in getattr(self, name) if it in kept] for name in _LISTS}
        return replace(self, **named, contractions=[], learnt=None)

    def to_header(self) -> dict[str, Any]:
        """The part of a tagger's file that is JSON. `to_arrays` has the rest."""
        return {name: getattr(self, name) for name in (*_LISTS, "contractions")}

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return storage.as_arrays(self.learnt, _IN_FILE) if self.learnt else {}

    @classmethod
    def from_file(cls, header: dict[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        has_learnt = f"{_IN_FILE}.open_kinds" in arrays
        return cls(
            **{name: header[name] for name in _LISTS if name in header},
            contractions=[Rule(*rule) for rule in header.get("contractions", [])],
            learnt=storage.from_arrays(arrays, _IN_FILE, CutModel) if has_learnt else None,
        )

    def cut(self, texts: pl.Series, folding: Folding) -> CutText:
        """The sentences and tokens of texts, each cut as `--tokenize unicode` cuts a file."""
        texts = texts.str.replace_all(r"\r\n?", "\n").str.replace_all("\ufeff", "")
        texts = texts.str.replace_all(rf"[{LINE_BREAKERS}--[\t\n]]", " ")
        wrapped = np.flatnonzero(lines.are_wrapped(texts.str.head(CHUNK)))
        if len(wrapped):
            together = texts.gather(wrapped).str.join(f"\n\n{_NEXT_TEXT}\n\n").item()
            joined, _ = lines.join_into_paragraphs(together.encode(), is_raw=True)
            texts = texts.scatter(wrapped, joined.decode().split(_NEXT_TEXT))
        data = texts.str.join("\n").item().encode()
        found = short_text.segment(data, _rules(folding))
        forms = pl.Series(found.tokens.cast(pa.large_string()))
        return self.mend(CutText(forms, found.lengths, found.space_after), folding)

    def mend(self, text: CutText, folding: Folding) -> CutText:
        """Join and split the tokens that Unicode's rules found. The sentences stay the same."""
        if text.forms.is_empty():
            return text
        text = self._split_clitics(_with_whole_words(text, self.unbroken_words, folding))
        if learnt := self.learnt:
            text = gaps.recut(text, folding, learnt.open_kinds, learnt.gaps, learnt.known)
        text = _with_whole_words(text, self.listed_words, folding)
        if not learnt:
            return text
        weights = learnt.contractions
        return contractions.expand(text, folding, self.contractions, weights, learnt.known)

    def _split_clitics(self, text: CutText) -> CutText:
        if not self.leading_clitics and not self.trailing_clitics:
            return text
        rows = np.flatnonzero(text.forms.str.contains_any(["'", "’"]).to_numpy())
        forms = text.forms.gather(rows)
        if self.leading_clitics:
            forms = forms.str.replace(rf"(?i)^({_any_of(self.leading_clitics)})(\w)", "$1 $2")
        if self.trailing_clitics:
            forms = forms.str.replace(rf"(?i)(\w)({_any_of(self.trailing_clitics)})$", "$1 $2")
        return text.split(rows, forms.str.split(" "))


def _with_whole_words(text: CutText, words: list[str], folding: Folding) -> CutText:
    """Join the runs of tokens that spell one of the words."""
    if not words:
        return text
    whole = straightened(pl.Series(words, dtype=pl.String))
    spaced, may_go_on = text.forms, ~text.space_after
    if parts := {part for word in whole for part in word.split(" ")[:-1]}:
        ends_of_parts = [part[start:] for part in parts for start in range(len(part))]
        forms, form_of_token = distinct_of(text.forms)
        may_precede_space = straightened(folding.words(forms)).is_in(ends_of_parts).to_numpy()
        may_go_on |= may_precede_space[form_of_token]
        follows_space = np.roll(text.space_after, 1).view(np.uint8)
        spaced = pl.Series(["", " "]).gather(follows_space) + text.forms
    may_go_on &= ~text.is_last()

    # Lengthen every run of tokens step by step, and note its longest known start.
    starts = np.flatnonzero(may_go_on)
    joined, runs = text.forms.gather(starts), []
    for n in range(2, _MOST_PIECES + 1):
        joined += spaced.gather(starts + n - 1)
        runs.append(pl.DataFrame({"start": starts, "n": np.full(len(starts), n), "form": joined}))
        goes_on = may_go_on[starts + n - 1]
        if not goes_on.any():
            break
        starts, joined = starts[goes_on], joined.filter(goes_on)
    found = pl.concat(runs)
    distinct = found["form"].unique()
    known = distinct.filter(straightened(folding.words(distinct)).is_in(whole.implode()))
    found = found.filter(found["form"].is_in(known.implode()))
    n_pieces = np.ones(len(text.forms), np.int64)
    np.maximum.at(n_pieces, found["start"].to_numpy(), found["n"].to_numpy())

    # Of two words that overlap, the first is taken.
    starts_token = np.ones(len(text.forms), bool)
    starts = np.flatnonzero(n_pieces > 1)
    while len(starts):
        reach = np.maximum.accumulate(starts + n_pieces[starts])
        is_free = starts >= np.append(0, reach[:-1])
        free = starts[is_free]
        for n in range(1, _MOST_PIECES):
            starts_token[free[n_pieces[free] > n] + n] = False
        starts = starts[~is_free & starts_token[starts]]
    return text.joined(np.roll(starts_token, -1))


def _rules(folding: Folding) -> WordRules:
    return WordRules(folding.language, folding.apostrophes)


def _is_meant_whole(word: str, pieces: list[str], count_of: dict[str, int]) -> bool:
    """Whether a word is the corpus's way to write these pieces, and not a slip such as `said.`."""
    letters = [piece for piece in pieces if re.search(r"\w", piece)]
    if not letters:  # such as "..."
        return count_of[word] > 1
    if pieces[0] in letters and pieces[-1] in letters:  # such as "e-mail"
        return True
    bare_count = count_of.get(re.sub(r"^\W+|\W+$", "", word), 0)
    if re.match(r"['’]\w", word) and count_of[word] >= _LEAST_CLITIC_COUNT:  # such as Hausa 'yan
        return count_of[word] > bare_count / _ODDS_OF_A_QUOTE
    return count_of[word] > max(bare_count, 1)


def _any_of(clitics: list[str]) -> str:
    """A pattern for the clitics, with either kind of apostrophe."""
    return "|".join(clitics).replace("'", "['’]")
