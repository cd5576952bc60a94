"""The evidence for each lemma that a use might have."""

from collections.abc import Callable

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Float32s, Floats, Int64s, UInt64s
from syntope_core.tagging.labels import places_in
from syntope_core.tagging.learning.vectors import USAGE_DIMENSIONS
from syntope_core.tagging.morphology.edits import LONGEST_CUT, candidates_of, edits_between
from syntope_core.tagging.morphology.evidence import Evidence
from syntope_core.tagging.morphology.lemmatiser import BACK, FRONT
from syntope_core.tagging.morphology.ranking import (
    Candidates,
    Clues,
    Prior,
    Tally,
    affix_groups,
    numbers_of,
    of_others,
    rank,
)

# Fitted on the French, Finnish and Russian treebanks together.
_WORTH = {
    "is the word": (-2.18, -0.75),
    "letters cut": (0.44, 0.22),
    "letters added": (-0.28, -0.16),
    "short stem": (-3.8, -4.0),
    "long stem in the corpus": (0.46, 0.42),
    "has the tag": (0.42, 0.12),
    "is used alike": (0.39, 0.31),
    "is absent, for a common word": (-0.64, -0.72),
    "is rarer than the word": (-0.62, -0.56),
    "others could lead to it": (0.29, -0.22),
    "is labelled under another tag": (2.0, 2.0),
    "pairs with the edit": (0.24, 0.09),
    "productive edit": (0.28, 0.06),
    "ends like a word": (0.21, 0.14),
    "spread edit": (1.3, 0.72),
    "spread is the word": (2.6, 1.4),
    "spread is a lemma": (1.7, -0.4),
    "edit by ending": (-0.08, -0.15, 0.34),
    "edit where it fits": (0.08, 0.18, -0.15),
    "edit under any tag": (0.37, 0.14, 0.33),
    "front by beginning": (0.8, 0.86, 0.13),
    "added ending": (0.15, 0.29, -0.34),
    "words with the edit": (-0.17, -0.24, 0.19),
    "others lead to it": (1.17, 0.35, 1.08),
    "others with the tag do": (1.09, 0.72, 0.67),
    "ends like a lemma": (0.32, 0.1, -0.12),
    "is its own lemma": (-0.22, -0.1, 0.35),
}
# Where a lemma is a bare stem, as in Swahili, it is no word of the corpus.
_VARYING = ("is the word", "long stem in the corpus", "is absent, for a common word")
_PRIOR = Prior(_WORTH, ridge=2000, later_rounds=2, varying=_VARYING)
_MOST_JUDGES = 4000  # labelled uses from which the clues' weights are learnt
_EDITS_SPREAD = 40
_LEMMA_ENDING = 4


def rank_lemmas(evidence: Evidence) -> pl.DataFrame:
    """(use, the edit, lemma, share) for each use's candidates, in lower case."""
    given = evidence.answers.drop_nulls("lemma")
    given = given.with_columns(lemma=evidence.folding.words(given["lemma"]))
    rows = places_in(evidence.table.words, given["lemma"])
    given = (
        given.with_columns(count=np.append(evidence.table.counts, 0)[rows])
        .group_by("use", "word", "lemma", "count")
        .agg(pl.col("weight").filter(~pl.col("is_entry")).sum(), entries=pl.len())
        .sort("weight", "entries", "count", "lemma")
        .unique("use", keep="last")
    )
    uses = evidence.uses.join(given["use", "lemma"], "use", "left", maintain_order="left")
    # The method does most for the end of a word, so a language that inflects the front is mirrored.
    word, lemma = given["word"].str, given["lemma"].str
    if (word.head(2) == lemma.head(2)).sum() >= (word.tail(2) == lemma.tail(2)).sum():
        return _ranked(evidence, uses)
    ranked = _ranked(evidence, uses.with_columns(pl.col("word", "lemma").str.reverse()))
    mirror = dict(zip(FRONT + BACK, BACK + FRONT, strict=True))
    return ranked.with_columns(pl.col("lemma", *mirror).str.reverse()).rename(mirror)


def _ranked(evidence: Evidence, uses: pl.DataFrame) -> pl.DataFrame:
    labelled = uses.drop_nulls("lemma")
    edits = edits_between(labelled["word"], labelled["lemma"]).with_columns(labelled["use"])
    uses = uses.join(edits, "use", "left", maintain_order="left")
    is_labelled = uses["lemma"].is_not_null().to_numpy()
    is_wanted = ~is_labelled
    known = labelled["use"].to_numpy()
    is_wanted[known[evidence.draw(known, _MOST_JUDGES)]] = True

    found = candidates_of(uses, evidence.keyed.tags, is_wanted)
    use = found["use"].to_numpy()
    given = found["lemma"].eq_missing(uses["lemma"].gather(use)).to_numpy().astype(float)
    candidates = Candidates(use, given, found["is_offered"].to_numpy())
    shares = rank(candidates, *_clues(evidence, uses, found, given), _PRIOR)
    shares = np.where(is_labelled[use], given, shares)
    return found.select("use", *FRONT, *BACK, "lemma", share=shares)


def _clues(
    evidence: Evidence, uses: pl.DataFrame, found: pl.DataFrame, given: Floats
) -> tuple[Clues, Callable[[Floats], Clues]]:
    """The clues that stay as they are, and the function that counts the others."""
    use, tags, words = found["use"].to_numpy(), evidence.keyed.tags, uses["word"]
    found = found.with_columns(tag=uses["tag"].gather(use))
    back, front, add = (numbers_of(found.select(part)) for part in (BACK, FRONT, "add"))
    lemma, with_tag = numbers_of(found.select("lemma")), numbers_of(found["lemma", "tag"])
    cut = found["cut"].str.len_chars().to_numpy().astype(np.int64)
    stem = np.maximum(found["stem"].to_numpy(), 1)
    is_word = (found["lemma"] == found["word"]).to_numpy()
    keeps_front = ((found["cut_front"] == "") & (found["add_front"] == "")).to_numpy()

    # The candidate as a word of the corpus: its use with the same tag, or else with any.
    as_word = found.select("tag", word="lemma")
    own_tag = as_word.join(uses, ["word", "tag"], "left", maintain_order="left")["use"]
    any_tag = as_word.join(uses.unique("word", keep="first"), "word", "left", maintain_order="left")
    other = own_tag.fill_null(any_tag["use"]).fill_null(0).to_numpy()
    in_corpus = (any_tag["count"].fill_null(0).to_numpy() > 0) & ~is_word
    has_tag = in_corpus & own_tag.is_not_null().to_numpy()
    often = np.log1p(uses["count"].to_numpy())
    usage = evidence.table.vectors[uses["row"].to_numpy(), :USAGE_DIMENSIONS].astype(np.float32)
    alike = np.zeros(len(use))
    alike[in_corpus] = np.einsum("ij,ij->i", usage[use[in_corpus]], usage[other[in_corpus]])

    by_tag, by_any = (affix_groups(words, keys, LONGEST_CUT + 3) for keys in (tags, 0 * tags))
    n_fitting = np.bincount(by_any.ravel())[by_any[use, np.minimum(cut, LONGEST_CUT)]]
    n_pairs = of_others(back, in_corpus.astype(float))
    endings = _Endings(found["lemma"], tags[use], with_tag, words)
    of_edit, is_lemma = _spread_edits(evidence, use, back, is_word, given)
    clues = {
        "is the word": is_word,
        "letters cut": cut,
        "letters added": found["add"].str.len_chars().to_numpy(),
        "short stem": ~is_word / stem,
        "long stem in the corpus": in_corpus * np.log(stem),
        "has the tag": has_tag,
        "is used alike": alike,
        "is absent, for a common word": often[use] * ~(in_corpus | is_word),
        "is rarer than the word": np.maximum(often[use] - often[other], 0) * in_corpus,
        "others could lead to it": np.log1p(of_others(lemma, np.ones(len(use)))),
        "is labelled under another tag": of_others(numbers_of(found["word", "lemma"]), given) > 0,
        "pairs with the edit": np.log1p(n_pairs),
        "productive edit": np.log(n_pairs / (n_fitting + 5) + 0.01) * ~is_word,
        "ends like a word": endings.among_words(),
        "spread edit": of_edit,
        "spread is the word": is_lemma[use] * is_word,
        "spread is a lemma": (is_lemma[other] - 0.5) * in_corpus,
    }
    around_cut = [cut + n for n in range(4)]
    tallies = {
        "edit by ending": Tally(by_tag, use, back, [0, 1, 2, 3, 4, 6]),
        "edit where it fits": Tally(by_tag, use, back, around_cut),
        "edit under any tag": Tally(by_any, use, back, around_cut),
        "added ending": Tally(by_tag, use, add, [0, 1]),
    }
    fronts = Tally(affix_groups(words, tags, 4, at_front=True), use, front, range(5))

    def count(weights: Floats) -> Clues:
        is_unchanged = np.bincount(use, np.where(is_word, weights, -weights))
        return {name: tally.log_shares(weights) for name, tally in tallies.items()} | {
            "front by beginning": fronts.log_shares(weights, keeps_front),
            "words with the edit": np.log1p(of_others(back, weights)) * ~is_word,
            "others lead to it": np.log1p(of_others(lemma, weights)),
            "others with the tag do": np.minimum(of_others(with_tag, weights), 1),
            "ends like a lemma": endings.among_lemmas(weights),
            "is its own lemma": is_unchanged[other] * has_tag,
        }

    return clues, count


def _spread_edits(
    evidence: Evidence, use: Int64s, back: Int64s, is_word: Bools, given: Floats
) -> tuple[Float32s, Float32s]:
    """What like words say: of each candidate's edit, and of whether each use is its own lemma."""
    right = np.flatnonzero(given)
    commonest = np.argsort(-np.bincount(back, given), kind="stable")[:_EDITS_SPREAD]
    targets = np.column_stack([back[right, None] == commonest, is_word[right]])
    opinions = evidence.spread(use[right], targets.astype(np.float32))
    columns = np.full(back.max() + 1, -1)
    columns[commonest] = np.arange(len(commonest))
    return opinions[use, columns[back]] * (columns[back] >= 0), opinions[:, -1]


class _Endings:
    """How usual the candidates' last letters are."""

    def __init__(self, lemmas: pl.Series, tags: UInt64s, numbers: Int64s, words: pl.Series) -> None:
        """`numbers` are equal where the lemma and the tag are."""
        firsts = np.unique(numbers, return_index=True)[1]
        self._numbers, distinct = numbers, lemmas.gather(firsts)
        self._groups = affix_groups(distinct, tags[firsts], _LEMMA_ENDING)
        both = pl.concat([words, distinct])
        groups = affix_groups(both, np.zeros(len(both), np.uint64), _LEMMA_ENDING)
        n_words = np.bincount(groups[: len(words)].ravel(), minlength=groups.max() + 1)
        self._n_words = n_words[groups[len(words) :]] + 0.2

    def among_words(self) -> Floats:
        return np.log(self._n_words[:, 3])[self._numbers]

    def among_lemmas(self, weights: Floats) -> Floats:
        """The logarithm of how much more usual they are among the tag's other lemmas."""
        own = np.minimum(np.bincount(self._numbers, weights), 1)
        totals = np.bincount(self._groups.ravel(), own.repeat(_LEMMA_ENDING + 1))[self._groups]
        totals = np.maximum(totals - own[:, None], 0)
        usual = self._n_words[:, 1:] / (self._n_words[:, :-1] + 2)
        shares = (totals[:, 1:] + 5 * usual) / (totals[:, :-1] + 5)
        return np.log(shares / usual).sum(axis=1)[self._numbers]
