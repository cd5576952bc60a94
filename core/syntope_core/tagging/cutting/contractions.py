"""Finding the tokens that stand for several words, such as French `du` for `de le`.

A *rule* is either for one token, or for any stem between a beginning and an ending, as Spanish
`-lo` is. Where a rule fits, the regression judges by the stem and the neighbours whether it holds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Int64s, UInt64s, offsets_of
from syntope_core.corpus.words import Folding
from syntope_core.tagging.cutting.choices import (
    ONE,
    Choices,
    KnownWords,
    Weights,
    beside,
    plain_words,
    word_keys,
)
from syntope_core.tagging.cutting.text import CONTRACTIONS, CutText, places_in_runs, straightened
from syntope_core.tagging.series import distinct_of
from syntope_core.tagging.spelling import keys_of, letters_of

BETWEEN_WORDS = "\t"
STEM = "\n"  # stands for the stem. No token has either character


class Rule(NamedTuple):
    """A token's spelling and its words, in lower case. Both have STEM, or neither has."""

    typed: str
    words: str

    @property
    def is_likely(self) -> bool:
        """Whether it should hold if nothing else is known: as `del` and `-se`, but not as `lo`."""
        return STEM not in self.typed or not self.typed.replace(STEM, "").isalpha()

    def words_of(self, typed: str, folding: Folding) -> list[str]:
        """The words for a token that the rule fits, with the token's capitals."""
        beginning, has_stem, ending = self.typed.partition(STEM)
        words = self.words.split(BETWEEN_WORDS)
        stem = typed[len(beginning) : len(typed) - len(ending)] if has_stem else ""
        if "".join(words) == self.typed and (has_stem or len(typed) == len(self.typed)):
            sizes = (len(word.replace(STEM, stem)) for word in words)
            return [typed[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]

        def upper(text: str) -> str:
            return (text.replace("i", "İ") if folding.has_dotless_i else text).upper()

        if typed.isupper() and len(typed) > 1:
            words = list(map(upper, words))
        elif typed[0].isupper():
            words[0] = upper(words[0][0]) + words[0][1:]
        return [word.replace(STEM, stem) for word in words]


def spellings(forms: pl.Series, folding: Folding) -> pl.Series:
    """The forms as rules spell them."""
    return straightened(replace(folding, case="fold", digits="keep").words(forms))


@dataclass(frozen=True)
class Candidates:
    """Each pair of a token and a rule that fits it, in the order of the text."""

    text: CutText
    forms: pl.Series  # distinct
    form_of_token: Int64s
    fits: pl.DataFrame  # (form, rule, stem), in the order of the forms
    tokens: Int64s  # (candidates,)
    rows: Int64s  # (candidates,) in `fits`

    @classmethod
    def of(cls, text: CutText, rules: Sequence[Rule], folding: Folding) -> Self:
        forms, form_of_token = distinct_of(text.forms)
        fits = _fits(forms, rules, folding)
        sizes = np.bincount(fits["form"].to_numpy(), minlength=len(forms))
        tokens = np.flatnonzero(sizes[form_of_token])
        theirs = form_of_token[tokens]
        rows = places_in_runs(offsets_of(sizes)[theirs], sizes[theirs])
        return cls(text, forms, form_of_token, fits, np.repeat(tokens, sizes[theirs]), rows)

    def choices(
        self,
        rules: Sequence[Rule],
        known: KnownWords,
        folding: Folding,
        is_right: NDArray[Any] | None = None,
        is_contracted: NDArray[Any] | None = None,
    ) -> Choices:
        """Whether each rule holds. In training, the last two say so of it, and of any rule."""
        sentences = np.repeat(np.arange(len(self.text.lengths)), self.text.lengths)
        places = np.stack([beside(self.tokens, offset, sentences) for offset in range(-2, 3)])
        used, entries = np.unique(self.form_of_token[places], return_inverse=True)
        forms = self.forms.gather(used)
        words = plain_words(forms, folding)

        def around(values: NDArray[Any]) -> UInt64s:
            return np.where(places < 0, 0, values.astype(np.uint64)[entries] + 1)

        keys = word_keys(words)
        _, k2, word, k4, _ = around(keys)
        c1, c2, _, c4, c5 = around(known.look_up(keys, int(is_right is not None))[1])
        _, u2, has_capital, u4, _ = around(forms.str.contains(r"^\p{Lu}").to_numpy())
        endings = letters_of(words).suffixes(3).T
        (_, a2, _, a4, _), (_, b2, _, b4, _) = around(endings[0]), around(endings[1])

        numbers = self.fits["rule"].to_numpy()[self.rows]
        rule = keys_of(pl.Series(["\r".join(it) for it in rules]))[numbers]
        is_likely = np.array([it.is_likely for it in rules])[numbers]
        stems = plain_words(self.fits["stem"], folding)
        stem_endings = letters_of(stems).suffixes(3)[self.rows].T
        has_stem = (stems != "").to_numpy()[self.rows]
        stem = known.look_up(word_keys(stems)[self.rows], 0 if is_right is None else is_right)
        whole, _ = known.look_up(word - 1, 0 if is_contracted is None else ~is_contracted)
        kind = np.where(has_stem, is_likely, rule)  # rules with a stem share some features

        general = [
            (rule,),
            (rule, has_capital, u2 == 0),
            (rule, has_capital, u2, u4),
            (kind, stem[0], whole),
            (kind, stem[1]),
            (rule, stem[0] > 0, whole > 0),
            *((rule, classes) for classes in (c1, c2, c4, c5)),
            (rule, c2, c4),
        ]
        spelt = [(rule, it) for it in (word, k2, k4, a2, b2, a4, b4, *stem_endings)]
        spelt += [(kind, ending) for ending in stem_endings[:2]]
        return Choices(np.where(is_likely, ONE, -ONE), general, spelt)


def _fits(forms: pl.Series, rules: Sequence[Rule], folding: Folding) -> pl.DataFrame:
    """(form, rule, stem) wherever a rule fits a form. The stem is the word that it becomes."""
    table = pl.DataFrame(list(rules), Rule._fields, orient="row").with_row_index("rule")
    affixes = [rule.typed.split(STEM) for rule in rules if STEM in rule.typed]
    spelt = spellings(forms, folding)
    words = pl.DataFrame({"typed": spelt, "form": forms}).with_row_index("row")
    by_token = words.join(table, "typed").select("rule", form="row", stem=pl.lit(""))
    if not affixes:
        return by_token.sort("form", "rule")

    pattern = "|".join(".+".join(map(pl.escape_regex, parts)) for parts in affixes)
    sizes = pl.DataFrame(list({(len(b), len(e)) for b, e in affixes}), ["b", "e"], orient="row")
    word, form, b, e = map(pl.col, ("typed", "form", "b", "e"))
    size = word.str.len_chars() - b - e
    # Folding may merge a letter with its accent, and then an affix was typed with more characters.
    is_aligned = (form.str.len_chars() == word.str.len_chars()) | (
        (form.str.head(b) + form.str.tail(e)).str.to_lowercase()
        == word.str.head(b) + word.str.tail(e)
    )
    host = pl.col("words").str.extract(f"[^{BETWEEN_WORDS}]*{STEM}[^{BETWEEN_WORDS}]*", 0)
    by_stem = (
        words.lazy()
        .filter(word.str.contains(f"^(?:{pattern})$"))
        .join(sizes.lazy(), how="cross")
        .filter(size > 0)
        .with_columns(outline=word.str.head(b) + STEM + word.str.tail(e))
        .join(table.lazy().select("rule", outline="typed", host=host.str.split(STEM)), "outline")
        .filter(is_aligned)
        .with_columns(stem=word.str.slice(b, size))
        .select(
            "rule",
            form="row",
            stem=pl.col("host").list.first() + pl.col("stem") + pl.col("host").list.last(),
        )
    )
    return pl.concat([by_token, by_stem.collect()]).sort("form", "rule")


def expand(
    text: CutText, folding: Folding, rules: Sequence[Rule], weights: Weights, known: KnownWords
) -> CutText:
    """The text with its contractions' words. Of several rules that hold, the likeliest is used."""
    if not rules or not len((found := Candidates.of(text, rules, folding)).tokens):
        return text
    scores = weights.scores(found.choices(rules, known, folding))
    order = np.lexsort((-scores, found.tokens))
    best = order[(np.diff(found.tokens[order], prepend=-1) > 0) & (scores[order] > 0)]
    if not len(best):
        return text
    tokens = found.tokens[best]
    rows, row_of_token = np.unique(found.rows[best], return_inverse=True)
    typed = found.forms.gather(found.fits["form"].gather(rows))
    pairs = zip(found.fits["rule"].gather(rows), typed, strict=True)
    words = pl.Series([rules[number].words_of(form, folding) for number, form in pairs])
    contractions = pl.DataFrame(
        {"typed": typed, "size": words.list.len(), "is_spelt_out": words.list.join("") == typed}
    )[row_of_token]
    added = offsets_of(contractions["size"].to_numpy() - 1)[:-1]
    contractions = contractions.with_columns(first=tokens + added).select(CONTRACTIONS.names())
    split = text.split(tokens, words.gather(row_of_token))
    return replace(split, contractions=contractions.cast(CONTRACTIONS))
