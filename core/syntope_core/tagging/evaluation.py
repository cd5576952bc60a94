"""How well a tagger's tags agree with gold tags."""

from collections.abc import Mapping, Sequence

import polars as pl

from syntope_core.arrays import Int64s
from syntope_core.corpus.examples import passages_around
from syntope_core.corpus.words import Folding
from syntope_core.tagging.morphology.analyser import without_joints
from syntope_core.tagging.morphology.guesses import spelling_of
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


def right_analyses(
    tagged: pl.DataFrame, gold: Mapping[str, pl.Series], folding: Folding
) -> dict[str, pl.Series]:
    """Whether each token's lemma, and its features, are the gold ones. Null if gold has none."""
    missing, right = tagged["word"].clear(len(tagged)), {}
    if "lemma" in tagged:
        lemmas = without_joints(gold.get("lemma", missing), tagged["word"])
        given, wanted = (spelling_of(folding).words(it) for it in (tagged["lemma"], lemmas))
        right["lemma"] = given == wanted
    if "features" in tagged:
        right["features"] = tagged["features"] == gold.get("features", missing).replace("", "_")
    return right


def analysis_accuracies(outcomes: pl.DataFrame, columns: Sequence[str]) -> dict[str, float | None]:
    """For each of the columns of `right_analyses`, over the tokens that gold gives it for."""
    found = {}
    for column in columns:
        counts = outcomes.drop_nulls(column)["count"]
        n_right = int(outcomes.filter(column)["count"].sum())
        found[f"{column}_accuracy"] = n_right / int(counts.sum()) if len(counts) else None
    return found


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
