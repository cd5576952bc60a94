"""Cutting raw text into the tokens that a tagger's corpus had.

Unicode's rules cut `e-mail` and `'yan` apart, and leave `don't` whole. A corpus that was tokenised
in another way shows that in its vocabulary, and its tagger mends the cuts to match.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Bools, Int64s, offsets_of
from syntope_core.corpus.segmenting import lines, short_text
from syntope_core.corpus.segmenting.scripts import UNSPACED
from syntope_core.corpus.segmenting.stretches import WordRules, with_spaces_between_words
from syntope_core.corpus.words import Folding
from syntope_core.io.streams import CHUNK
from syntope_core.reading.pieces import LINE_BREAKERS
from syntope_core.reading.tokens import Tokens

_NEXT_TEXT = "\x01"  # between texts that have no control characters
_MOST_PIECES = 7  # that are joined into one word
_LEAST_CLITIC_COUNT = 5
_ODDS_OF_A_QUOTE = 10  # a quotation mark sticks to fewer than one in so many of a word's tokens
_MOST_CLITICS = 50  # on each side
_LEADING_CLITIC = r"^\w{1,6}'$"  # l', qu'
_TRAILING_CLITIC = r"^(?:n't|'\w{1,2})$"  # n't, 's, 're


@dataclass(frozen=True)
class CutText:
    """Tokens, sentence after sentence."""

    forms: pl.Series
    lengths: Int64s  # (sentences,)
    space_after: Bools  # (tokens,) whether white space followed the token in the text

    @classmethod
    def as_read(cls, tokens: Tokens) -> Self:
        """Tokens that do not come from raw prose all stand apart."""
        forms = pl.Series(tokens.forms)
        is_apart = np.ones(len(forms), bool) if tokens.space_after is None else tokens.space_after
        return cls(forms, tokens.lengths, is_apart)


@dataclass(frozen=True)
class Tokenising:
    """How a corpus's tokens differ from those that Unicode's rules find. All are folded words."""

    unbroken_words: list[str]
    leading_clitics: list[str]
    trailing_clitics: list[str]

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

    def only_words(self, words: pl.Series) -> Self:
        """The rules that name none but these words."""
        kept = set(words)
        return type(self)(*([w for w in rule if w in kept] for rule in vars(self).values()))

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
        return self._split_clitics(self._join_unbroken_words(text, folding))

    def _join_unbroken_words(self, text: CutText, folding: Folding) -> CutText:
        touches_next = ~text.space_after
        touches_next[offsets_of(text.lengths)[1:] - 1] = False
        unbroken = _straightened(pl.Series(self.unbroken_words, dtype=pl.String)).implode()

        # Lengthen every run of touching tokens step by step, and note its longest known start.
        starts = np.flatnonzero(touches_next & bool(self.unbroken_words))
        joined, runs = text.forms.gather(starts), []
        for n in range(2, _MOST_PIECES + 1):
            joined += text.forms.gather(starts + n - 1)
            runs.append(
                pl.DataFrame({"start": starts, "n": np.full(len(starts), n), "form": joined})
            )
            goes_on = touches_next[starts + n - 1]
            if not goes_on.any():
                break
            starts, joined = starts[goes_on], joined.filter(goes_on)
        found = pl.concat(runs)
        distinct = found["form"].unique()
        known = distinct.filter(_straightened(folding.words(distinct)).is_in(unbroken))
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
        if starts_token.all():
            return text
        edges = np.flatnonzero(np.append(starts_token, True))
        forms = joined_in_runs(text.forms, edges)
        lengths = np.add.reduceat(starts_token.astype(np.int64), offsets_of(text.lengths)[:-1])
        return CutText(forms, lengths, text.space_after[np.append(starts_token[1:], True)])

    def _split_clitics(self, text: CutText) -> CutText:
        if not self.leading_clitics and not self.trailing_clitics:
            return text
        rows = np.flatnonzero(text.forms.str.contains_any(["'", "’"]).to_numpy())
        forms = text.forms.gather(rows)
        if self.leading_clitics:
            forms = forms.str.replace(rf"(?i)^({_any_of(self.leading_clitics)})(\w)", "$1 $2")
        if self.trailing_clitics:
            forms = forms.str.replace(rf"(?i)(\w)({_any_of(self.trailing_clitics)})$", "$1 $2")
        pieces = forms.str.split(" ")
        n_pieces = np.ones(len(text.forms), np.int64)
        n_pieces[rows] = pieces.list.len().to_numpy()
        places = np.repeat(np.arange(len(text.forms)), n_pieces)
        is_piece = np.repeat(n_pieces > 1, n_pieces)
        places[is_piece] = len(text.forms) + np.arange(is_piece.sum())
        forms = pl.concat([text.forms, pieces.filter(n_pieces[rows] > 1).explode()]).gather(places)
        space_after = np.zeros(n_pieces.sum(), bool)
        space_after[n_pieces.cumsum() - 1] = text.space_after
        lengths = np.add.reduceat(n_pieces, offsets_of(text.lengths)[:-1])
        return CutText(forms, lengths, space_after)


def joined_in_runs(texts: pl.Series, edges: Int64s) -> pl.Series:
    """The texts from each edge to the next as one."""
    runs = pa.LargeListArray.from_arrays(edges, texts.to_arrow())
    return pl.Series(pc.binary_join(runs, pa.scalar("", pa.large_string())))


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


def _straightened(words: pl.Series) -> pl.Series:
    return words.str.replace_all("’", "'", literal=True)


def _any_of(clitics: list[str]) -> str:
    """A pattern for the clitics, with either kind of apostrophe."""
    return "|".join(clitics).replace("'", "['’]")
