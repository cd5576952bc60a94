"""How far several runs agree on their classes."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from syntope.results import RunResults

_LEAST_SHARED = 0.5  # of the first run's tokens. Unrelated languages share their punctuation


class Agreement(NamedTuple):
    """The V-measure of a run's classes against the first run's, and what a reader must know."""

    v_measure: float | None = None
    note: str | None = None


def agreements(runs: Sequence[RunResults]) -> list[Agreement]:
    """Each run's agreement with the first, over the first run's tokens.

    Runs that counted different text are compared on the words that both have, if those are most of
    the tokens.
    """
    # Imported here, since every command imports this module and only `compare` needs SciPy.
    from syntope_core.corpus.vocabulary import UNKNOWN
    from syntope_core.wordclasses import evaluation

    if "classes" not in runs[0].tables:
        return [Agreement()] * len(runs)
    first = runs[0].table("classes").select("word", "count", tag="class")
    n_tokens, n_words = first["count"].sum(), (first["word"] != UNKNOWN).sum()

    def v_measure(classes: pl.DataFrame, words: pl.DataFrame) -> float:
        confusion = evaluation.confusion(classes.select("word", "class"), words)
        return evaluation.agreement(confusion)["v_measure"]

    def agreement(classes: pl.DataFrame) -> Agreement:
        counts = classes.filter(pl.col("word") != UNKNOWN).select("word", own_count="count")
        shared = first.join(counts, on="word")
        # On one corpus, the runs may still differ in how many rare words they leave out.
        alike = shared.filter(pl.col("count") == pl.col("own_count"))
        if classes["count"].sum() == n_tokens and len(alike) == min(n_words, len(counts)):
            return Agreement(v_measure(classes, first))
        share = float(shared["count"].sum()) / float(n_tokens)
        note = (
            "its corpus differs from the first run's, or was read otherwise. The words that both "
            f"have are {share:.1%} of the first run's tokens, "
        )
        if share < _LEAST_SHARED:
            return Agreement(None, note + "which is too few for a V-measure")
        return Agreement(v_measure(classes, shared), note + "and the V-measure is of those alone")

    return [
        agreement(run.table("classes")) if "classes" in run.tables else Agreement() for run in runs
    ]
