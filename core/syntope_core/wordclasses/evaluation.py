"""How well classes agree with gold tags, counted over tokens."""

import numpy as np
import polars as pl
import scipy

from syntope_core.arrays import Floats
from syntope_core.wordclasses.information import entropy


def confusion(classes: pl.DataFrame, gold: pl.DataFrame) -> pl.DataFrame:
    """(class, tag, count) from (word, class) and (word, tag, count). A missing class is null."""
    return (
        gold.join(classes, on="word", how="left")
        .group_by("class", "tag")
        .agg(pl.col("count").sum())
        .sort("class", "count", "tag", descending=[False, True, False], nulls_last=True)
    )


def agreement(table: pl.DataFrame) -> dict[str, float]:
    """The metrics of a confusion table. Tokens without a class count as one more class."""
    rows = table["class"].rank("dense").fill_null(0).to_numpy()
    columns = table["tag"].rank("dense").to_numpy()
    counts = np.zeros((rows.max() + 1, columns.max() + 1))
    counts[rows, columns] = table["count"].to_numpy()
    tokens = counts.sum()

    h_class, h_tag = entropy(counts.sum(axis=1)), entropy(counts.sum(axis=0))
    mutual = max(h_class + h_tag - entropy(counts), 0.0)
    # The V-measure (Rosenberg and Hirschberg, 2007) equals NMI with the arithmetic mean.
    v_measure = min(2 * mutual / (h_class + h_tag), 1.0) if h_class + h_tag else 1.0
    metrics = {
        "many_to_one": counts.max(axis=1).sum() / tokens,
        "one_to_one": counts[scipy.optimize.linear_sum_assignment(counts, maximize=True)].sum()
        / tokens,
        "v_measure": v_measure,
        "nmi": v_measure,
        "ari": _adjusted_rand_index(counts),
        "variation_of_information": max(h_class + h_tag - 2 * mutual, 0.0),
        "coverage": 1 - counts[0].sum() / tokens,
    }
    return {name: float(value) for name, value in metrics.items()}


def _adjusted_rand_index(counts: Floats) -> float:
    """Hubert and Arabie, 1985."""

    def pairs(sizes: Floats) -> float:
        return float((sizes * (sizes - 1) / 2).sum())

    same_class, same_tag = pairs(counts.sum(axis=1)), pairs(counts.sum(axis=0))
    by_chance = same_class * same_tag / max(pairs(counts.sum(keepdims=True)), 1.0)
    most = (same_class + same_tag) / 2
    return (pairs(counts) - by_chance) / (most - by_chance) if most != by_chance else 1.0
