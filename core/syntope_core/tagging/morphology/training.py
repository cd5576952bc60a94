"""Learning an analyser, with and without the corpus's rare words."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from syntope_core.arrays import Bools, Floats
from syntope_core.tagging.morphology.analyser import Analyser
from syntope_core.tagging.morphology.capitals import styles_of
from syntope_core.tagging.morphology.context_training import learn_context
from syntope_core.tagging.morphology.evidence import Evidence
from syntope_core.tagging.morphology.feature_ranking import rank_bundles
from syntope_core.tagging.morphology.features import Entries, FeatureModel
from syntope_core.tagging.morphology.guesses import Guesses, Uses, numbered
from syntope_core.tagging.morphology.lemma_ranking import rank_lemmas
from syntope_core.tagging.morphology.lemmatiser import EDIT, Lemmatiser
from syntope_core.tagging.morphology.ranking import numbers_of
from syntope_core.tagging.morphology.tables import (
    LEAST_WORDS,
    WIDTH,
    affix_table,
    in_rows,
    likeliest,
    table_of,
)
from syntope_core.tagging.privacy import LEAST_PUBLIC_COUNT, has_digit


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
        lemmas = likeliest(ranked)
        full, shared = map(Analyser, _lemmatisers(evidence, ranked, is_public, public))
    if "features" in columns:
        model = _feature_model(evidence, lemmas, is_public)
        known = model.guesses.words
        known = known.only(np.isin(known.keys, evidence.keyed.keys[is_public]))
        full = replace(full, features=model)
        shared = replace(
            shared, features=replace(model, guesses=replace(model.guesses, words=known))
        )
    return full, shared


def _lemmatisers(
    evidence: Evidence, ranked: pl.DataFrame, is_public: Bools, public: pl.Series
) -> tuple[Lemmatiser, Lemmatiser]:
    best, counts = likeliest(ranked), _counts(evidence, is_public)
    styles, name_tags = styles_of(evidence, best["lemma"])
    is_plain = ~has_digit(best.select(pl.concat_str(EDIT)).to_series())
    is_common = _has_common_edit(best.with_columns(evidence.uses["word"]), counts) & is_plain
    unchanged = pl.DataFrame(dict.fromkeys(EDIT, ""))
    common = pl.concat([unchanged, best.filter(is_common)[EDIT]]).unique(maintain_order=True)
    pooled = ranked.join(common.with_row_index("answer"), EDIT, maintain_order="left")
    affixes = affix_table(evidence.keyed, counts, pooled)

    def lemmatiser(is_kept: Bools, known: pl.DataFrame) -> Lemmatiser:
        edits = pl.concat([common, best.filter(is_kept)[EDIT]])
        answers = numbers_of(edits)[len(common) :]
        words = table_of(evidence.keyed.keys[is_kept], answers, np.ones(len(answers)), 1)
        lemmas, order = np.unique(Uses.of(known["lemma"], known["tag"]).keys, return_index=True)
        return Lemmatiser(
            list(map(list, edits.unique(maintain_order=True).rows())),
            Guesses(words, affixes),
            lemmas,
            known["style"].to_numpy()[order].astype(np.int8),
            Uses.of(name_tags, name_tags).tags,
        )

    # An edit of one word spells out its lemma, which must be public or a person's own answer.
    is_given = np.isin(best["use"], evidence.answers.drop_nulls("lemma")["use"])
    may_spell = is_plain & (is_given | best["lemma"].is_in(public.implode()).to_numpy())
    is_shared = is_public & (is_common | may_spell)
    shown = pl.concat([public, best["lemma"].filter(is_shared)])
    shared = lemmatiser(is_shared, styles.filter(pl.col("lemma").is_in(shown.implode())))
    return lemmatiser(np.ones(len(best), bool), styles), shared


def _has_common_edit(uses: pl.DataFrame, counts: Floats) -> Bools:
    """Whether each one's edit is as public as an affix must be. A word counts under one tag."""
    edit = numbers_of(uses.select(EDIT))
    once = uses.select(pl.struct("word", *EDIT).is_first_distinct()).to_series().to_numpy()
    n_words, n_tokens = np.bincount(edit, once), np.bincount(edit, once * counts)
    return ((n_words >= LEAST_WORDS) & (n_tokens >= LEAST_PUBLIC_COUNT))[edit]


def _feature_model(
    evidence: Evidence, lemmas: pl.DataFrame | None, is_public: Bools
) -> FeatureModel:
    bundles, ranked = rank_bundles(evidence, lemmas)
    uses, counts = evidence.keyed, _counts(evidence, is_public)
    use, answer = ranked["use"].to_numpy(), ranked["answer"].to_numpy()
    guesses = Guesses(
        table_of(uses.keys[use], answer, ranked["share"].to_numpy(), WIDTH),
        affix_table(uses, counts, ranked),
    )
    # Context learns nothing of rare words, so both analysers can have the same weights.
    endings = uses.affixes[0, :, 2]
    groups = numbered(endings)
    endings = endings * (np.bincount(groups, counts) >= LEAST_PUBLIC_COUNT)[groups]
    answers, totals, tokens = (
        in_rows(use, ranked[name].to_numpy(), WIDTH) for name in ("answer", "count", "tokens")
    )
    entries = Entries(uses.tags, uses.keys * is_public, endings, answers, totals.astype(np.float32))
    return FeatureModel(bundles, guesses, *learn_context(evidence, bundles, entries, tokens))


def _counts(evidence: Evidence, is_public: Bools) -> Floats:
    """Each use's tokens, as far as they make its affixes public."""
    counts = np.maximum(evidence.uses["count"].to_numpy(), 1)
    return np.where(is_public, np.maximum(counts, LEAST_PUBLIC_COUNT), counts).astype(float)
