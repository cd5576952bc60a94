"""Which words are worth a person's time.

A question is worth the mistagged tokens that its answer should correct: those of the word itself,
and those of the words that the Gaussian process ties to it. Each choice explains away part of
what the next could teach, so the questions of a round differ from each other.
"""

import numpy as np
import polars as pl

from syntope_core.arrays import Float32s, Floats, Int64s
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.learning import kernel
from syntope_core.tagging.learning.lexicon import fit_lexicon
from syntope_core.tagging.learning.profile import CorpusProfile

_POOL_WORDS = 1500  # the candidates, which also stand for all other words
_LEAST_DOUBT = 0.02  # so that a very frequent word is asked even when its tag looks certain


def choose_words(
    profile: CorpusProfile, labels: Labels, n: int, target_counts: pl.DataFrame | None = None
) -> pl.DataFrame:
    """(word, suggested, count) for up to n words, the most useful first.

    `target_counts` has word and count for the text that is to be tagged, if that is not the corpus.
    No word was labelled or asked before. `suggested` is null while there are no labels.
    """
    folding = profile.folding
    labelled = labels.labelled_words(folding)
    if target_counts is None:
        target_counts = pl.DataFrame({"word": profile.words, "count": profile.counts})
    closed = pl.concat([labelled, folding.words(labels.unanswered)])
    target = target_counts.filter(~pl.col("word").is_in(closed.implode()), pl.col("count") > 0)
    target = target.sort("count", "word", descending=[True, False])
    if target.is_empty() or n < 1:
        return target.clear().select("word", pl.lit(None, pl.String).alias("suggested"), "count")

    drawn, stands_for = draw_pool(target["count"].to_numpy(), _POOL_WORDS + n, len(labelled))
    pool = target[drawn]
    table = kernel.word_table(profile, pl.concat([labelled, pool["word"]]))
    rows = places_in(table.words, pool["word"])
    if len(labels.tag_names()):
        lexicon = fit_lexicon(table, labels, folding)
        opinions = lexicon.opinions(rows)
        # A dictionary lists a word's rare tags too, so its entry is no answer.
        basis = lexicon.basis[lexicon.evidence(lexicon.basis).any(axis=1)]
        doubt = 1 - opinions.max(axis=1) + _LEAST_DOUBT
        suggested = lexicon.tags.gather(opinions.argmax(axis=1))
    else:
        basis = np.zeros(0, np.int64)
        doubt = np.ones(len(pool), np.float32)
        suggested = pl.Series([None] * len(pool), dtype=pl.String)

    joint = kernel.covariance(table, np.concatenate([basis, rows]))
    covariance = remaining_covariance(joint, len(basis))
    chosen = choose_greedily(covariance, doubt, pool["count"].to_numpy(), stands_for, n)
    return pool.with_columns(suggested=suggested)[chosen].select("word", "suggested", "count")


def draw_pool(counts: Int64s, size: int, seed: int) -> tuple[Int64s, Floats]:
    """Some words, drawn by their counts, and the number of tokens that each stands for.

    This is priority sampling (Duffield, Lund and Thorup, 2007): frequent words are all there and
    stand for themselves, and a rare word also stands for those that were not drawn.
    """
    priorities = counts / (1 - np.random.default_rng(seed).random(len(counts)))
    order = np.argsort(-priorities, kind="stable")
    threshold = priorities[order[size]] if len(counts) > size else 0.0
    drawn = np.sort(order[:size])
    return drawn, np.maximum(counts[drawn], threshold)


def remaining_covariance(joint: Float32s, n_known: int) -> Float32s:
    """The covariance that is left among the other words, once the first ones' labels are known."""
    known = joint[:n_known, :n_known] + kernel.OWN_VARIANCE * np.eye(n_known)
    between = joint[:n_known, n_known:]
    precision = np.linalg.inv(known).astype(np.float32)
    return joint[n_known:, n_known:] - between.T @ (precision @ between)


def choose_greedily(
    covariance: Float32s, doubt: Float32s, counts: Int64s, stands_for: Floats, n: int
) -> list[int]:
    """The candidates whose answers, one after another, remove the most expected errors."""
    first_variance = covariance.diagonal() + kernel.OWN_VARIANCE
    stakes = (stands_for * doubt / first_variance).astype(np.float32)
    variance = first_variance.copy()
    reach = stakes @ covariance**2  # for each candidate, Σ stake × (remaining covariance)²
    factors = np.zeros((min(n, len(counts)), len(counts)), np.float32)
    chosen: list[int] = []
    for step in range(len(factors)):
        to_others = (reach - stakes * (variance - kernel.OWN_VARIANCE) ** 2) / variance
        worth = counts * doubt * variance / first_variance + to_others * np.sqrt(doubt)
        worth[chosen] = -np.inf
        best = int(worth.argmax())
        chosen.append(best)

        # The remaining covariance is covariance − factorsᵀ · factors, and is never formed.
        earlier = factors[:step]
        column = covariance[best] - earlier[:, best] @ earlier
        reach -= stakes[best] * column**2
        stakes[best] = 0
        factor = column / np.sqrt(variance[best])
        staked = stakes * factor
        product = covariance @ staked - (earlier @ staked) @ earlier
        reach += factor**2 * (staked @ factor) - 2 * factor * product
        variance -= factor**2
        factors[step] = factor
    return chosen
