"""The lemmas that each word might have.

The labels' edits give some candidates. Others are words of the corpus with the same stem, so an
ending that no label has can still be taken off.
"""

from difflib import SequenceMatcher
from itertools import takewhile

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, UInt64s
from syntope_core.tagging.morphology.lemmatiser import BACK, EDIT, FRONT, edited, stem_length
from syntope_core.tagging.morphology.ranking import LEAST_SHARE, Tally, affix_groups, numbers_of

LONGEST_CUT = 8
_LEAST_STEM, _LONGEST_ADD = 3, 4  # of the edits that only the corpus suggests
_BACKS_TRIED, _FRONTS_TRIED = 8, 3
_LEAST_FRONT_SHARE = 0.03


def edits_between(words: pl.Series, lemmas: pl.Series) -> pl.DataFrame:
    """The edit that turns each word into its lemma. The front changes only for a longer stem."""

    def edit(word: str, lemma: str) -> tuple[str, str, str, str]:
        a, b, size = 0, 0, sum(takewhile(bool, map(str.__eq__, word, lemma)))
        if 2 * size + 2 <= min(len(word), len(lemma)):
            inner = SequenceMatcher(None, word, lemma, autojunk=False).find_longest_match()
            if inner.size >= 2 * size + 2:
                a, b, size = inner
        return word[:a], lemma[:b], word[a + size :], lemma[b + size :]

    rows = list(map(edit, words, lemmas))
    return pl.DataFrame(rows, dict.fromkeys(EDIT, pl.String), orient="row")


def candidates_of(uses: pl.DataFrame, tags: UInt64s, is_wanted: Bools) -> pl.DataFrame:
    """(use, the edit, lemma, is_offered), by use. `uses` has use, word, count, lemma and the edit.

    A wanted use is offered what it would be without its own label. Every use has its label.
    """
    labelled, wanted = uses.drop_nulls("lemma"), uses.filter(is_wanted).select("use", "word")
    none = {name: pl.lit("") for name in EDIT}
    backs = _splits(wanted, LONGEST_CUT, 1, "cut")
    by_stem = _by_stem(backs, uses).with_columns(none[name].alias(name) for name in FRONT)
    backs = _likeliest(backs, uses, tags, BACK).filter(pl.col("rank") <= _BACKS_TRIED)
    fronts = pl.concat(
        wanted.select("use", cut_front=pl.col("word").str.head(n)) for n in range(LONGEST_CUT + 1)
    )
    fronts = _likeliest(fronts.unique(), uses, tags, FRONT).filter(
        pl.col("rank") <= _FRONTS_TRIED, pl.col("share") > _LEAST_FRONT_SHARE
    )
    of_other_tags = wanted.join(labelled, "word").filter(pl.col("use") != pl.col("use_right"))
    offered = [backs.join(fronts, "use"), by_stem, wanted.with_columns(**none), of_other_tags]
    found = pl.concat(
        each.select("use", *EDIT, is_offered=each is not labelled) for each in [*offered, labelled]
    )
    word = pl.col("word")
    return (
        found.with_columns(word=uses["word"].gather(found["use"]))
        .with_columns(lemma=edited(word), stem=stem_length(word))
        .filter(pl.col("stem") >= 0, (pl.col("lemma") != "") | (word == ""))
        .sort("use", ~pl.col("is_offered"), -pl.col("stem"), *EDIT)
        .unique(["use", "lemma"], keep="first", maintain_order=True)
    )


def _splits(words: pl.DataFrame, longest: int, least_stem: int, name: str) -> pl.DataFrame:
    """Each word as a `stem` and an ending, in every way."""
    word = pl.col("word")
    length = word.str.len_chars().cast(pl.Int64)
    return pl.concat(
        words.filter(length >= n + least_stem).with_columns(
            word.str.head(length - n).alias("stem"), word.str.tail(n).alias(name)
        )
        for n in range(longest + 1)
    ).drop("word")


def _likeliest(
    cuts: pl.DataFrame, uses: pl.DataFrame, tags: UInt64s, end: list[str]
) -> pl.DataFrame:
    """The labels' edits at one end that fit some cuts, with their `share` and `rank` in a use."""
    right = uses.drop_nulls("lemma").select("use", *end)
    found = cuts.select("use", end[0]).join(right.select(end).unique(), end[0])
    rows = pl.concat([found, right])
    weights = (np.arange(len(rows)) >= len(found)).astype(float)
    use, answers = rows["use"].to_numpy(), numbers_of(rows.select(end))
    shares = np.zeros(len(rows))
    for keys, weight in ((tags, 1), (0 * tags, 0.3)):  # other tags' edits are worth a try too
        groups = affix_groups(uses["word"], keys, 4, at_front=end == FRONT)
        tally = Tally(groups, use, answers, range(5))
        shares += weight * (np.exp(tally.log_shares(weights)) - LEAST_SHARE)
    found = found.with_columns(share=shares[: len(found)]).filter(pl.col("share") > 1e-9)
    found = found.sort("use", -pl.col("share"), *end)
    use = found["use"].to_numpy()
    return found.with_columns(rank=np.arange(1, len(use) + 1) - np.searchsorted(use, use))


def _by_stem(cuts: pl.DataFrame, uses: pl.DataFrame) -> pl.DataFrame:
    """The edits that lead to a word of the corpus or a labelled lemma, if two words have them."""
    known = pl.concat([uses.filter(pl.col("count") > 0)["word"], uses["lemma"].drop_nulls()])
    ends = _splits(known.unique().to_frame("word"), _LONGEST_ADD, _LEAST_STEM, "add")
    found = cuts.join(ends, "stem").filter(pl.col("cut").str.head(1) != pl.col("add").str.head(1))
    labelled = uses.select(BACK).drop_nulls().unique().with_columns(is_labelled=True)
    found = found.join(labelled, BACK, "left")
    return found.filter(pl.col("is_labelled") | (pl.len().over(BACK) >= 2))
