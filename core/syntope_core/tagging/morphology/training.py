"""From ranked candidates to the tables of an analyser, with and without the corpus's rare words.

Each use keeps its own answers. Its affixes pool those of all their words, and so carry what the
corpus taught over to unseen words, and to the rare ones that a tagger's file leaves out.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Floats, Int64s, UInt64s
from syntope_core.tagging.morphology.analyser import Analyser
from syntope_core.tagging.morphology.capitals import styles_of
from syntope_core.tagging.morphology.context_training import learn_context
from syntope_core.tagging.morphology.evidence import Evidence
from syntope_core.tagging.morphology.feature_ranking import rank_bundles
from syntope_core.tagging.morphology.features import Entries, FeatureModel
from syntope_core.tagging.morphology.guesses import Guesses, Table, Uses, numbered
from syntope_core.tagging.morphology.lemma_ranking import rank_lemmas
from syntope_core.tagging.morphology.lemmatiser import EDIT, Lemmatiser
from syntope_core.tagging.morphology.ranking import numbers_of
from syntope_core.tagging.privacy import LEAST_PUBLIC_COUNT, has_digit

_WIDTH = 8  # answers in a row
_LEAST_WORDS = 3  # that have an affix or an edit, if it is to hold for others
_LEAST_SHARE = 0.01


def learn(
    evidence: Evidence, columns: Collection[str], public: pl.Series, entries: pl.DataFrame
) -> tuple[Analyser, Analyser]:
    """An analyser of `columns`, and the same with no trace of any word but the `public` ones.

    The (word, tag) of a dictionary's `entries` are public too, unless they have a digit.
    """
    public = evidence.folding.words(public)
    words = evidence.uses["word"]
    listed = Uses.of(evidence.folding.words(entries["word"]), entries["tag"])
    is_public = np.isin(evidence.keyed.keys, listed.keys) & ~has_digit(words)
    is_public |= words.is_in(public.implode()).to_numpy()
    full, shared, lemmas = Analyser(), Analyser(), None
    if "lemma" in columns:
        ranked = rank_lemmas(evidence)
        lemmas = likeliest(ranked, "share")
        full, shared = map(Analyser, _lemmatisers(evidence, ranked, lemmas, is_public, public))
    if "features" in columns:
        model = _feature_model(evidence, lemmas, is_public)
        known = model.guesses.words
        known = known.only(np.isin(known.keys, evidence.keyed.keys[is_public]))
        full = replace(full, features=model)
        shared = replace(
            shared, features=replace(model, guesses=replace(model.guesses, words=known))
        )
    return full, shared


def likeliest(ranked: pl.DataFrame, by: str) -> pl.DataFrame:
    """The best row of each use, in the order of the uses."""
    ordered = ranked.sort("use", -pl.col(by), maintain_order=True)
    return ordered.unique("use", keep="first", maintain_order=True)


def _lemmatisers(
    evidence: Evidence,
    ranked: pl.DataFrame,
    best: pl.DataFrame,
    is_public: Bools,
    public: pl.Series,
) -> tuple[Lemmatiser, Lemmatiser]:
    counts, keys = _counts(evidence, is_public), evidence.keyed.keys
    # An edit is text. It may be handed on as an affix may, or as a person's label of a public word.
    edit = numbers_of(best.select(EDIT))
    is_new = best.select(*EDIT, evidence.uses["word"]).select(
        pl.struct(pl.all()).is_first_distinct()
    )
    once = is_new.to_series().to_numpy()  # a word counts once, under however many tags
    n_words, n_tokens = np.bincount(edit, once), np.bincount(edit, once * counts)
    is_common = (n_words >= _LEAST_WORDS) & (n_tokens >= LEAST_PUBLIC_COUNT)
    is_plain = ~has_digit(best.select(pl.concat_str(EDIT)).to_series())
    common = best.filter(is_common[edit] & is_plain).select(EDIT)
    is_given = np.isin(np.arange(len(best)), evidence.answers.drop_nulls("lemma")["use"])
    is_open = (
        is_public
        & is_plain
        & (is_common[edit] | is_given | best["lemma"].is_in(public.implode()).to_numpy())
    )

    unchanged = pl.DataFrame(dict.fromkeys(EDIT, ""))
    first = pl.concat([unchanged, common]).unique(maintain_order=True)
    pooled = ranked.join(first.with_row_index("answer"), EDIT, maintain_order="left")
    affixes = _affix_table(evidence.keyed, counts, pooled)
    styles, name_tags = styles_of(evidence, best["lemma"])

    def lemmatiser(is_kept: Bools, known: pl.DataFrame) -> Lemmatiser:
        kept = best.filter(is_kept).select(EDIT)
        answers = numbers_of(pl.concat([first, kept]))[len(first) :]
        edits = pl.concat([first, kept]).unique(maintain_order=True)
        lemmas, order = np.unique(Uses.of(known["lemma"], known["tag"]).keys, return_index=True)
        return Lemmatiser(
            list(map(list, edits.rows())),
            Guesses(_table(keys[is_kept], answers, np.ones(len(answers)), 1), affixes),
            lemmas,
            known["style"].to_numpy()[order].astype(np.int8),
            Uses.of(name_tags, name_tags).tags,
        )

    of_open = evidence.uses.with_columns(best["lemma"]).filter(is_open)["lemma"]
    may_show = pl.col("lemma").is_in(pl.concat([public, of_open]).implode())
    return lemmatiser(np.ones(len(best), bool), styles), lemmatiser(
        is_open, styles.filter(may_show)
    )


def _feature_model(
    evidence: Evidence, lemmas: pl.DataFrame | None, is_public: Bools
) -> FeatureModel:
    bundles, ranked = rank_bundles(evidence, lemmas)
    uses, counts = evidence.keyed, _counts(evidence, is_public)
    use, answer = ranked["use"].to_numpy(), ranked["answer"].to_numpy()
    guesses = Guesses(
        _table(uses.keys[use], answer, ranked["share"].to_numpy(), _WIDTH),
        _affix_table(uses, counts, ranked),
    )
    # Context learns nothing of rare words, so both analysers can have the same weights.
    endings = uses.affixes[0, :, 2]
    endings = (
        endings * (np.bincount(numbered(endings), counts) >= LEAST_PUBLIC_COUNT)[numbered(endings)]
    )
    answers, totals, tokens = (
        _rows(use, ranked[name].to_numpy(), _WIDTH) for name in ("answer", "count", "tokens")
    )
    entries = Entries(uses.tags, uses.keys * is_public, endings, answers, totals.astype(np.float32))
    return FeatureModel(bundles, guesses, *learn_context(evidence, bundles, entries, tokens))


def _counts(evidence: Evidence, is_public: Bools) -> Floats:
    """Each use's tokens, as far as they make its affixes public."""
    counts = np.maximum(evidence.uses["count"].to_numpy(), 1)
    return np.where(is_public, np.maximum(counts, LEAST_PUBLIC_COUNT), counts).astype(float)


def _affix_table(uses: Uses, counts: Floats, ranked: pl.DataFrame) -> Table:
    """From (use, answer, share). Only the affixes of several words and enough tokens are kept."""
    ranked = ranked.filter(pl.col("share") > _LEAST_SHARE)
    use, answer, share = (ranked[name].to_numpy() for name in ("use", "answer", "share"))
    keys = np.hstack([uses.affixes[0], uses.affixes[1, :, 1:]])
    groups = numbered(keys)
    n_words = np.bincount(groups.ravel())
    n_tokens = np.bincount(groups.ravel(), counts.repeat(keys.shape[1]))
    is_kept = ((n_words >= _LEAST_WORDS) & (n_tokens >= LEAST_PUBLIC_COUNT))[groups]
    is_kept[:, 0] = True  # the tag alone
    rows, columns = np.nonzero(is_kept[use])
    return _table(keys[use[rows], columns], answer[rows], share[rows], _WIDTH)


def _table(keys: UInt64s, answers: Int64s, weights: Floats, width: int) -> Table:
    """Each key's likeliest answers, by their total weights."""
    distinct, rows = np.unique(keys, return_inverse=True)
    n_answers = int(answers.max(initial=0)) + 1
    cells, places = np.unique(rows * n_answers + answers, return_inverse=True)
    totals = np.bincount(places, weights)
    order = np.lexsort((-totals, cells // n_answers))
    rows, answers = np.divmod(np.append(cells[order], len(distinct) * n_answers), n_answers)
    shares = _rows(rows, np.append(totals[order], 1), width)
    shares /= shares.sum(axis=1, keepdims=True)
    return Table(distinct, _rows(rows, answers, width).astype(np.int32), shares.astype(np.float16))


def _rows(rows: Int64s, values: np.ndarray, width: int) -> np.ndarray:
    """(rows, width) the first values of each of some sorted rows, filled up with zeros."""
    columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
    table, fits = np.zeros((rows[-1] + 1, width), values.dtype), columns < width
    table[rows[fits], columns[fits]] = values[fits]
    return table
