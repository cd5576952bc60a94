"""Which words to ask about when lemmas or features are learnt too, and what to suggest.

The choice is that of `asking.questions`. A word's doubt now covers all that is asked of it, and
words are alike if they inflect alike.
"""

from collections.abc import Collection

import numpy as np
import polars as pl

from syntope_core.tagging.asking import questions
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.learning import kernel
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.model import TaggerModel
from syntope_core.tagging.morphology.evidence import covariance, gather
from syntope_core.tagging.morphology.feature_ranking import rank_bundles
from syntope_core.tagging.morphology.lemma_ranking import rank_lemmas
from syntope_core.tagging.morphology.tables import likeliest

_POOL_WORDS = 1500
_MOST_KNOWN = 2500  # the cost is cubic in these
_LEAST_DOUBT = 0.02


def suggestions(
    profile: CorpusProfile,
    labels: Labels,
    model: TaggerModel,
    columns: Collection[str],
    n_unlearnt: int,
) -> pl.DataFrame:
    """(word, suggested, suggested_ each of `columns`, doubt) for the corpus's common words.

    `n_unlearnt` further columns are asked for, of which the labels say nothing yet.
    """
    evidence = gather(profile, labels, model)
    uses, lemmas = evidence.uses.select("word", "tag", doubt=float(n_unlearnt)), None
    if "lemma" in columns:
        lemmas = likeliest(rank_lemmas(evidence))
        doubt = pl.col("doubt") + 1 - lemmas["share"]
        uses = uses.with_columns(suggested_lemma=lemmas["lemma"], doubt=doubt)
    if "features" in columns:
        bundles, ranked = rank_bundles(evidence, lemmas)
        best = likeliest(ranked)
        texts = pl.Series(bundles.texts).replace("", "_").gather(best["answer"])
        uses = uses.with_columns(
            suggested_features=texts, doubt=pl.col("doubt") + 1 - best["share"]
        )
    words = model.tag_words(profile.words).with_columns(
        written=profile.words, word=evidence.folding.words(profile.words)
    )
    return words.join(uses, ["word", "tag"]).select(
        pl.col("written").alias("word"),
        pl.col("tag").alias("suggested"),
        "^suggested_.*$",
        pl.col("doubt") + 1 - pl.col("probability"),
    )


def choose_words(
    profile: CorpusProfile, labels: Labels, n: int, counts: pl.DataFrame, known: pl.DataFrame | None
) -> pl.DataFrame:
    """(word, count) with the `known` suggestions, for up to n words of `counts`, the best first.

    A word that has only a tag may be asked again.
    """
    folding = profile.folding
    analysed = pl.concat([labels.word_analyses["word"], labels.token_analyses()["word"]])
    analysed = folding.words(analysed).unique().sort()
    closed = pl.concat([analysed, folding.words(labels.unanswered)])
    target = counts.filter(~pl.col("word").is_in(closed.implode()), pl.col("count") > 0)
    target = target.sort("count", "word", descending=[True, False])
    if target.is_empty():
        return target
    drawn, stands_for = questions.draw_pool(
        target["count"].to_numpy(), _POOL_WORDS + n, len(analysed)
    )
    known = target.select("word", doubt=1.0) if known is None else known
    pool = target[drawn].join(known, "word", "left", maintain_order="left")
    doubt = pool["doubt"].fill_null(1).to_numpy().astype(np.float32) + _LEAST_DOUBT

    basis = analysed.gather_every(len(analysed) // _MOST_KNOWN + 1)
    words = pl.concat([basis, pool["word"]])
    table = kernel.word_table(profile, words)
    joint = covariance(table, places_in(table.words, words))
    remaining = questions.remaining_covariance(joint, len(basis))
    chosen = questions.choose_greedily(remaining, doubt, pool["count"].to_numpy(), stands_for, n)
    return pool[chosen].drop("doubt")
