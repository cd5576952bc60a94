"""How well classes agree with gold tags, counted over tokens."""

import numpy as np
import polars as pl
import scipy

from syntope_core.arrays import Floats
from syntope_core.wordclasses.information import entropy


def confusion(classes: pl.DataFrame, gold: pl.DataFrame) -> pl.DataFrame:
    """Count the tokens of each class that have each tag.

    `classes` has the columns (word, class), and `gold` has (word, tag, count). The result has
    (class, tag, count), where the class of a word that `classes` lacks is null.
    """
    return confusion_of_tokens(gold.join(classes, on="word", how="left"))


def confusion_of_tokens(tokens: pl.DataFrame) -> pl.DataFrame:
    """The same from (class, tag, count, …), where a word may have several classes."""
    return (
        tokens.group_by("class", "tag")
        .agg(pl.col("count").sum())
        .sort("class", "count", "tag", descending=[False, True, False], nulls_last=True)
    )


def of_ambiguous_words(tokens: pl.DataFrame, tag: str = "tag") -> pl.DataFrame:
    """The rows of (word, `tag`, …) whose word has several gold tags."""
    return tokens.filter(pl.col(tag).n_unique().over("word") > 1)


def ambiguous_many_to_one(tokens: pl.DataFrame) -> float | None:
    """Many-to-one over ambiguous words alone, from (word, class, tag, count). None if none is.

    A class is still read as its commonest tag among all tokens.
    """
    read_as = confusion_of_tokens(tokens).unique("class", keep="first").drop("count")
    ambiguous = of_ambiguous_words(tokens)
    right = ambiguous.join(read_as, ["class", "tag"], "semi", nulls_equal=True)
    return int(right["count"].sum()) / int(ambiguous["count"].sum()) if len(ambiguous) else None


def agreement(table: pl.DataFrame) -> dict[str, float]:
    """The metrics of a table from `confusion`. Tokens without a class count as one more class."""
    rows = table["class"].rank("dense").fill_null(0).to_numpy()  # row 0 is for no class
    columns = table["tag"].rank("dense").to_numpy()
    counts = np.zeros((rows.max() + 1, columns.max() + 1))
    counts[rows, columns] = table["count"].to_numpy()
    n_tokens = counts.sum()

    h_class = entropy(counts.sum(axis=1))
    h_tag = entropy(counts.sum(axis=0))
    mutual_information = max(h_class + h_tag - entropy(counts), 0.0)
    # The V-measure (Rosenberg and Hirschberg, 2007) equals NMI with the arithmetic mean.
    v_measure = min(2 * mutual_information / (h_class + h_tag), 1.0) if h_class + h_tag else 1.0
    best_matching = scipy.optimize.linear_sum_assignment(counts, maximize=True)
    metrics = {
        "many_to_one": counts.max(axis=1).sum() / n_tokens,
        "one_to_one": counts[best_matching].sum() / n_tokens,
        "v_measure": v_measure,
        "nmi": v_measure,
        "ari": _adjusted_rand_index(counts),
        "variation_of_information": max(h_class + h_tag - 2 * mutual_information, 0.0),
        "coverage": 1 - counts[0].sum() / n_tokens,
    }
    return {name: float(value) for name, value in metrics.items()}


def _adjusted_rand_index(counts: Floats) -> float:
    """The adjusted Rand index (Hubert and Arabie, 1985) of `counts` (classes, tags)."""
    same_class = _pairs_within(counts.sum(axis=1))
    same_tag = _pairs_within(counts.sum(axis=0))
    all_pairs = _pairs_within(counts.sum(keepdims=True))
    expected = same_class * same_tag / max(all_pairs, 1.0)
    maximum = (same_class + same_tag) / 2
    if maximum == expected:
        return 1.0
    return (_pairs_within(counts) - expected) / (maximum - expected)


def _pairs_within(sizes: Floats) -> float:
    """How many pairs of tokens share a group, for groups of the given sizes."""
    return float((sizes * (sizes - 1) / 2).sum())
