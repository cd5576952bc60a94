"""How well a tagger's tags agree with gold tags."""

from collections.abc import Sequence

import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.corpus.examples import passages_around
from syntope_core.wordclasses.evaluation import of_ambiguous_words

_EXAMPLE_LETTERS = 70  # about a line


def tally_outcomes(tokens: pl.DataFrame, forms: pl.Series, lengths: Int64s) -> pl.DataFrame:
    """The tokens' columns, with a count and, where `predicted` is not `gold`, an example."""
    wrong = (tokens["predicted"] != tokens["gold"]).arg_true().cast(pl.Int64).to_numpy()
    examples = pl.Series(dtype=pl.String).extend_constant(None, len(tokens))
    examples.scatter(wrong, passages_around(wrong, forms, lengths))
    return add_outcomes([tokens.with_columns(count=pl.lit(1, pl.Int64), example=examples)])


def add_outcomes(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The sum of the counts. The example is chosen by its text, so the order does not matter."""
    example = pl.col("example")
    misfit = (example.str.len_chars().cast(pl.Int64) - _EXAMPLE_LETTERS).abs()
    rows = pl.concat(parts).sort(misfit, example, nulls_last=True)
    return rows.group_by(pl.exclude("count", "example")).agg(pl.sum("count"), example.first())


def errors(outcomes: pl.DataFrame) -> pl.DataFrame:
    """The table `errors`: each word with a wrong tag and its gold tag, the commonest first."""
    wrong = outcomes.filter(pl.col("predicted") != pl.col("gold"))
    return add_outcomes([wrong.select("word", "predicted", "gold", "count", "example")]).sort(
        "count", "word", "predicted", "gold", descending=[True, False, False, False]
    )


def accuracies(outcomes: pl.DataFrame) -> dict[str, float | None]:
    """The accuracy on all tokens, on seen and unseen words, and on words with several gold tags.

    `outcomes` has (word, predicted, gold, known, count). An accuracy over no tokens is None.
    """

    def accuracy(rows: pl.DataFrame) -> float | None:
        n_right = rows.filter(pl.col("predicted") == pl.col("gold"))["count"].sum()
        return int(n_right) / int(rows["count"].sum()) if len(rows) else None

    return {
        "accuracy": accuracy(outcomes),
        "seen_accuracy": accuracy(outcomes.filter(known=True)),
        "unseen_accuracy": accuracy(outcomes.filter(known=False)),
        "ambiguous_accuracy": accuracy(of_ambiguous_words(outcomes, "gold")),
    }


def scores_by_tag(outcomes: pl.DataFrame) -> pl.DataFrame:
    """The table `tag_scores`: each tag's precision and recall, the commonest gold tag first."""
    count = pl.col("count")
    is_right = pl.col("predicted") == pl.col("gold")
    pairs = outcomes.group_by("predicted", "gold").agg(count.sum())
    pairs = pairs.sort("count", "predicted", descending=[True, False])
    of_gold = pairs.group_by(tag="gold").agg(
        gold_tokens=count.sum(),
        right=count.filter(is_right).sum(),
        mistaken_for=pl.col("predicted").filter(~is_right).first(),
    )
    of_predicted = pairs.group_by(tag="predicted").agg(predicted_tokens=count.sum())
    right, gold, predicted = pl.col("right"), pl.col("gold_tokens"), pl.col("predicted_tokens")
    return (
        of_gold.join(of_predicted, "tag", "full", coalesce=True)
        .with_columns(pl.col("right", "gold_tokens", "predicted_tokens").fill_null(0))
        .with_columns(
            precision=(right / predicted).fill_nan(None),
            recall=(right / gold).fill_nan(None),
            f1=2 * right / (gold + predicted),
        )
        .drop("right")
        .sort("gold_tokens", "tag", descending=[True, False])
    )
