"""Where a tagger disagrees with its labels."""

import numpy as np
import polars as pl

from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.labels import Labels, places_in
from syntope_core.tagging.learning.lexicon import combine
from syntope_core.tagging.learning.training import Training
from syntope_core.tagging.model import TaggerModel

_DOUBTFUL_BELOW = 0.03  # a label's probability, by all the other labels


def overruled_labels(
    model: TaggerModel | ContextualModel, sample: pl.DataFrame, labels: Labels
) -> pl.DataFrame:
    """Each listed word that gets a tag outside its labels, in the sample or else out of context.

    `sample` has the form of each token, and the tag that the model gives it. The result has word,
    tags, given, tokens and sampled: of the word's `sampled` tokens, `tokens` got `given`, which is
    not among its `tags`. Both counts are 0 for a word that the sample lacks.
    """
    listed = labels.word_labels(model.folding).group_by("word").agg(tags="tag")
    words = model.folding.words(sample["form"])
    tokens = pl.DataFrame({"word": words, "given": sample["tag"], "in_sample": True})
    absent = listed["word"].filter(~listed["word"].is_in(words.implode()))
    alone = model.tag_words(absent)["tag"]
    tokens = pl.concat([tokens, pl.DataFrame({"word": absent, "given": alone, "in_sample": False})])
    return (
        tokens.group_by("word", "given")
        .agg(tokens=pl.col("in_sample").sum().cast(pl.Int64))
        .with_columns(sampled=pl.col("tokens").sum().over("word"))
        .join(listed, "word")
        .filter(~pl.col("tags").list.contains(pl.col("given")))
        .select("word", "tags", "given", "tokens", "sampled")
        .sort("tokens", "word", "given", descending=[True, False, False])
    )


def doubtful_labels(training: Training) -> pl.DataFrame:
    """The labels that all the others speak against, the least likely first.

    How sure the others are of some other tag tells a slip from an unusual word far less well.

    The columns are word, tag, tag_probability, suggested, probability, sentence and token. The last
    two are places in `Labels.lengths` and `Labels.forms`, and null for a word label.
    """
    lexicon, forecasts = training.lexicon, training.forecasts
    word_labels = training.labels.word_labels(training.model.folding)
    rows = places_in(lexicon.table.words, word_labels["word"])
    of_words = combine(lexicon.token_counts[rows], training.opinions[rows])
    suggestion_is_listed = lexicon.listed[rows, of_words.argmax(axis=1)]
    probabilities = np.vstack([of_words, forecasts.probabilities])
    table = pl.concat([word_labels, forecasts.tokens], how="diagonal")
    of_label = probabilities[np.arange(len(table)), places_in(lexicon.tags, table["tag"])]
    is_doubtful = (of_label < _DOUBTFUL_BELOW) & (of_label < probabilities.max(axis=1) / 10)
    is_doubtful[: len(rows)] &= ~suggestion_is_listed & ~word_labels["fixed"].to_numpy()
    return (
        table.select(
            "word",
            "tag",
            tag_probability=of_label,
            suggested=lexicon.tags.gather(probabilities.argmax(axis=1)),
            probability=probabilities.max(axis=1),
            sentence="sentence",
            token=pl.col("token").cast(pl.Int64),
        )
        .filter(is_doubtful)
        .sort("tag_probability", maintain_order=True)
    )
