"""A graded score of grammaticality, from the patterns of a sentence's windows."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s, Int64s, offsets_of


def fit(
    classes: Int32s, lengths: Int64s, boundary: int, tallies: Mapping[int, pl.DataFrame]
) -> tuple[Floats, Floats]:
    """Each sentence's score and each word's, in nats.

    A symbol scores log P(class | the classes before it) − log P(class): above 0 where its context
    expects it. A sentence has the mean over its words and its end. A word has the mean of its own
    and the next symbol's. `tallies` has (pattern, count) for windows of 2 to N, whose estimates
    are interpolated as by Witten and Bell (1991).
    """
    starts = offsets_of(lengths + 2)
    place = np.arange(starts[-1]) - np.repeat(starts[:-1], lengths + 2)
    is_word = (place > 0) & (place <= np.repeat(lengths, lengths + 2))
    symbols = np.full(starts[-1], boundary, np.int32)
    symbols[is_word] = classes

    second = tallies[2]["pattern"].list.last().to_numpy()
    unigrams = 1 + np.bincount(second, tallies[2]["count"].to_numpy(), boundary + 2)
    probability = prior = (unigrams / unigrams.sum())[symbols]
    for n, tally in sorted(tallies.items()):
        names = [f"c{i}" for i in range(n)]
        table = tally.filter(pl.col("pattern").list.len() == n).select(
            "count", **{name: pl.col("pattern").list.get(i) for i, name in enumerate(names)}
        )
        contexts = table.group_by(names[:-1]).agg(total=pl.sum("count"), kinds=pl.len())
        windows = pl.DataFrame({name: np.roll(symbols, n - 1 - i) for i, name in enumerate(names)})
        for known, on in ((table, names), (contexts, names[:-1])):
            windows = windows.join(known, on=on, how="left", maintain_order="left")
        count, total, kinds = windows.select("count", "total", "kinds").fill_null(0).to_numpy().T
        refined = (count + kinds * probability) / np.maximum(total + kinds, 1)
        probability = np.where((place >= n - 1) & (total > 0), refined, probability)

    scores = np.where(place > 0, np.log(probability / prior), 0)
    of_words = (scores + np.roll(scores, -1))[is_word] / 2
    return np.add.reduceat(scores, starts[:-1]) / (lengths + 1), of_words
