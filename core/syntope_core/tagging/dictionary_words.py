"""Matching a dictionary's words with a corpus's, perhaps without tone marks, and keeping few."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from syntope_core.errors import InputError
from syntope_core.limits import LONGEST_TOKEN
from syntope_core.tagging.labels import ANALYSES

# Entries for words that the corpus lacks, which new text may have. A printed dictionary has fewer.
MOST_OTHER_ENTRIES = 100_000
# Grave, acute, circumflex, macron, double acute, caron, vertical line, double grave, inverted
# breve and the contours. A dot, a tilde, a breve or a diaeresis makes another letter.
_TONE_MARK = "[\u0300\u0301\u0302\u0304\u030b\u030c\u030d\u030f\u0311\u1dc4-\u1dc9]"
# So does any mark on a consonant, as in š. But a nasal can bear a tone.
_MARKED = rf"(?i)([^bcdfghjklpqrstvwxzгк\p{{M}}]\p{{M}}*?){_TONE_MARK}+"
# Ignoring the marks is considered if it covers so many times the tokens, and the words.
_WORTH_IGNORING = 1.25
_FAR_MORE, _MANY_MORE = 1.5, 0.1  # as such a factor, and as a share of all tokens
_FEW_AGREE = 0.25  # marked words that are the same on both sides, for each that is marked on one
_WORD, _BARE = pl.col("word"), pl.col("bare")


def without_tone_marks(words: pl.Series) -> pl.Series:
    marked = words.str.contains(r"[^\x00-\x7f]").fill_null(False).arg_true()
    bare = words.gather(marked).str.normalize("NFD").str.replace_all(_MARKED, "$1")
    return words.clone().scatter(marked, bare.str.normalize("NFC"))


@dataclass(frozen=True)
class MatchedDictionary:
    """The entries of the dictionaries that are worth keeping, beside a corpus's words."""

    words: pl.DataFrame  # word, count, and the word `bare` of tone marks
    entries: pl.DataFrame  # ANALYSES and `bare`
    n_left_out: int

    @classmethod
    def of(cls, parts: Iterable[pl.DataFrame], words: pl.DataFrame) -> "MatchedDictionary":
        """`parts` have entries with folded words, and `words` has (word, count).

        Of the entries that match no word, those are kept that new text is likeliest to have: first
        the other forms of lemmas that occur, and then the shortest.
        """
        words = words.with_columns(bare=without_tone_marks(words["word"]))
        has_phrases = words["word"].str.contains(" ").any()
        empty = ANALYSES.to_frame().with_columns(bare=_WORD, rank=pl.lit(0, pl.UInt32))
        found, others, n_left_out = [empty], empty, 0
        for part in parts:
            part = part.with_columns(bare=without_tone_marks(part["word"]))
            is_found = _BARE.is_in(words.join(part, "bare", "semi")["bare"].implode())
            is_unused = pl.col("lemma").is_not_null() & ~is_found.any().over("lemma")
            rank = _WORD.str.len_chars() + is_unused.cast(pl.UInt32) * LONGEST_TOKEN
            part = part.with_columns(rank=rank)
            found.append(part.filter(is_found))
            part = part.filter(~is_found, ~_WORD.str.contains(" ") | has_phrases)
            others = pl.concat([others, part.unique(maintain_order=True)])
            n_left_out += max(len(others) - MOST_OTHER_ENTRIES, 0)
            others = others.sort("rank", maintain_order=True).head(MOST_OTHER_ENTRIES)
        entries = pl.concat([*found, others]).drop("rank").unique()
        return cls(words, entries, n_left_out)

    @cached_property
    def _matches(self) -> pl.DataFrame:
        """The words, with whether each `is_exact`ly listed, and whether it `is_loose`ly.

        A word is matched loosely if it or the entry has no marks. Two sets of marks are two words.
        """
        listed = self.entries.select("word", "bare").unique()
        is_loose = (_WORD == _BARE) & _BARE.is_in(listed["bare"].implode())
        is_loose |= _BARE.is_in(listed["word"].implode())
        is_exact = _WORD.is_in(listed["word"].implode())
        return self.words.with_columns(is_exact=is_exact, is_loose=is_exact | is_loose)

    def coverage(self, ignoring_tones: bool) -> float:
        """The share of the corpus's tokens that have an entry."""
        matched = self._matches.filter("is_loose" if ignoring_tones else "is_exact")
        return float(matched["count"].sum()) / max(float(self.words["count"].sum()), 1)

    def differs_in_tone_marks(self) -> bool:
        """Whether only the dictionary, or only the corpus, writes tones.

        Where both do, or where the marks are accents as in Spanish, many marked words agree.
        """
        words = self._matches.filter(_WORD.str.contains(r"\p{L}"))
        exact, loose = words.filter("is_exact"), words.filter("is_loose")
        gain = min(
            len(loose) / max(len(exact), 1),
            float(loose["count"].sum()) / max(float(exact["count"].sum()), 1),
        )
        if gain < _WORTH_IGNORING and len(exact):
            return False
        if len(exact.filter(_WORD != _BARE)) < _FEW_AGREE * (len(loose) - len(exact)):
            return True
        if gain >= _FAR_MORE or self.coverage(True) - self.coverage(False) >= _MANY_MORE:
            raise InputError(
                f"the dictionary covers {self.coverage(False):.0%} of the corpus's tokens, and "
                f"{self.coverage(True):.0%} without tone marks, yet both have such marks. Add "
                "--tone-marks ignore if either often leaves them out, and else --tone-marks keep"
            )
        return False

    def spelt_as_the_corpus(self, ignoring_tones: bool) -> pl.DataFrame:
        """The entries, sorted. Without tone marks, each is given to the words that match it."""
        entries = self.entries
        if ignoring_tones:
            loose = self.words.select("bare", spelt="word").join(entries, "bare")
            spelt, is_exact = pl.col("spelt"), pl.col("spelt") == _WORD
            fits = is_exact | (spelt == _BARE) | ((_WORD == _BARE) & ~is_exact.any().over("spelt"))
            others = entries.join(self.words, "bare", "anti").with_columns(spelt=_BARE)
            entries = pl.concat([loose.filter(fits), others], how="diagonal")
            bare_lemmas = without_tone_marks(entries["lemma"])
            lemma = pl.when(spelt == _BARE, ~is_exact).then(bare_lemmas).otherwise("lemma")
            entries = entries.with_columns(word=spelt, lemma=lemma)
        return entries.select(ANALYSES.names()).unique().sort(ANALYSES.names())
