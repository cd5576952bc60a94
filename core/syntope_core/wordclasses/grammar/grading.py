"""A graded score of grammaticality, from an n-gram model of the corpus's classes."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s, Int64s, offsets_of


def grade(
    class_of_token: Int32s, lengths: Int64s, boundary: int, tallies: Mapping[int, pl.DataFrame]
) -> tuple[Floats, Floats]:
    """Score each sentence and each token, in nats.

    class_of_token   (tokens,)     the classes of the sentences' words, end to end
    lengths          (sentences,)  how many tokens each sentence has
    boundary                       the class of the sentence boundary
    tallies                        for each width from 2 to N, the corpus's (pattern, count)

    A symbol scores log P(class | the classes before it) − log P(class), which is above 0 where its
    context makes it likelier. A sentence gets the mean over its words and its closing boundary. A
    token gets the mean of its own score and the next symbol's. The estimates from the different
    widths are interpolated as by Witten and Bell (1991).
    """
    padded_lengths = lengths + 2  # a boundary at each end
    starts = offsets_of(padded_lengths)
    position = np.arange(starts[-1]) - np.repeat(starts[:-1], padded_lengths)
    is_word = (position > 0) & (position <= np.repeat(lengths, padded_lengths))
    symbols = np.full(starts[-1], boundary, np.int32)
    symbols[is_word] = class_of_token

    # Every count is raised by one. The class after the boundary's is one that the corpus lacks.
    second_of_bigram = tallies[2]["pattern"].list.last().to_numpy()
    unigrams = 1 + np.bincount(second_of_bigram, tallies[2]["count"].to_numpy(), boundary + 2)
    prior = (unigrams / unigrams.sum())[symbols]
    probability = prior
    for width, tally in sorted(tallies.items()):
        count, context_count, n_followers = _ngram_counts(symbols, width, tally)
        denominator = np.maximum(context_count + n_followers, 1)
        interpolated = (count + n_followers * probability) / denominator
        has_context = (position >= width - 1) & (context_count > 0)
        probability = np.where(has_context, interpolated, probability)

    scores = np.where(position > 0, np.log(probability / prior), 0)
    sentence_scores = np.add.reduceat(scores, starts[:-1]) / (lengths + 1)
    token_scores = (scores + np.roll(scores, -1))[is_word] / 2
    return sentence_scores, token_scores


def _ngram_counts(symbols: Int32s, width: int, tally: pl.DataFrame) -> Int64s:
    """What the corpus says about the n-gram that ends at each symbol. Returns (3, symbols).

    The rows are the n-gram's count, the count of its context (all but its last symbol), and how
    many different symbols follow that context.
    """
    columns = [f"c{i}" for i in range(width)]
    context = columns[:-1]
    ngrams = tally.filter(pl.col("pattern").list.len() == width).select(
        "count", **{column: pl.col("pattern").list.get(i) for i, column in enumerate(columns)}
    )
    contexts = ngrams.group_by(context).agg(context_count=pl.sum("count"), n_followers=pl.len())
    wanted = pl.DataFrame(
        {column: np.roll(symbols, width - 1 - i) for i, column in enumerate(columns)}
    )
    found = wanted.join(ngrams, on=columns, how="left", maintain_order="left")
    found = found.join(contexts, on=context, how="left", maintain_order="left")
    return found.select("count", "context_count", "n_followers").fill_null(0).to_numpy().T
