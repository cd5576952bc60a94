"""The part of each of a run's tables that a summary prints.

Which excerpts a run has follows from its tables. An excerpt is None where it has nothing to add.
"""

from collections.abc import Callable, Iterator

import polars as pl
from rich.table import Table

from syntope.cli import layout
from syntope.figures.embeddings.grid import at_last_layer, least_compositional
from syntope.figures.wordclasses.class_words import class_rows
from syntope.results import RunResults

# These keep a summary to about one screen.
_FIRST_ROWS = 10  # of a long table
_WORDS_OF_A_CLASS = 10
_BEST_ROWS = 5  # of a ranking
_MOST_COMPONENTS = 30
_MOST_TAGS = 20
_FREQUENT_USES = 20_000  # the rows of `word_classes` in which ambiguous words are sought

Excerpt = Callable[[RunResults], Table | None]


def build_excerpts(run: RunResults, in_full: bool = False) -> Iterator[Table]:
    """The excerpts of a run's tables, in the order to print them. `show` prints them `in_full`."""
    excerpts = [build for table, build in _EXCERPTS.items() if table in run.tables]
    if in_full and "class_descriptions" in run.tables:
        excerpts.insert(1, _class_examples)
    for build in [*excerpts, _withheld_shares, _estimate]:
        excerpt = build(run)
        if excerpt is not None:
            yield excerpt


def _classes(run: RunResults) -> Table:
    """Each class with its size, its most frequent words, and its commonest gold tag if known."""
    classes = class_rows(run, _WORDS_OF_A_CLASS).with_columns(pl.col("words").list.join(" "))
    if "confusion" in run.tables:
        tags = _commonest_tags(run, n_tags=1).with_columns(pl.col("class").cast(pl.Int32))
        classes = classes.join(tags, on="class", how="left", maintain_order="left")
        classes = classes.select("class", "tokens", "types", "gold tags", "words")
    if "class_descriptions" in run.tables:
        endings = pl.col("endings").list.eval("-" + pl.element()).list.join(" ")
        described = run.table("class_descriptions").select("class", endings)
        classes = classes.join(described, on="class", how="left", maintain_order="left")
        classes = classes.select(pl.exclude("words"), "words")
    heading = "the minimal factorisation" if run.kind == "grammar" else "most frequent words"
    return layout.from_frame(classes.rename({"words": heading}))


def _class_examples(run: RunResults) -> Table:
    """A sentence for each class, which shows its most frequent word."""
    first = run.table("class_descriptions").select(
        "class", word=pl.col("words").list.first(), example=pl.col("examples").list.first()
    )
    return layout.from_frame(first)


def _ambiguous_words(run: RunResults) -> Table | None:
    """The words with the most tokens outside their commonest class, each in its first two."""
    uses = run.scan("word_classes").head(_FREQUENT_USES).collect()
    rank = pl.int_range(pl.len()).over("word")
    second = uses.filter(rank == 1).sort("count", descending=True, maintain_order=True)
    shown = uses.filter(rank < 2, pl.col("word").is_in(second["word"].head(_BEST_ROWS).implode()))
    if shown.is_empty():
        return None
    word = pl.col("word").alias("ambiguous")
    return layout.from_frame(
        shown.select(word, "class", "share", example=pl.col("examples").list.first())
    )


def _sentences(run: RunResults) -> Table:
    """The first of the sentences to correct, each on a line."""
    token = pl.concat_str("word", "tag", separator="/", ignore_nulls=True)
    sentences = run.table("sentences").group_by("sentence", maintain_order=True)
    return layout.from_frame(sentences.agg(token.str.join(" ").alias("to correct"))[:_BEST_ROWS])


def _confusion(run: RunResults) -> Table | None:
    """Each class with its commonest gold tags, the largest class first."""
    if "classes" in run.tables or "tag_scores" in run.tables:
        return None  # the excerpt of that table says the same
    tags = _commonest_tags(run, n_tags=3).sort("gold tokens", "class", descending=[True, False])
    return layout.from_frame(tags.fill_null("(no class)"))


def _commonest_tags(run: RunResults, n_tags: int) -> pl.DataFrame:
    """For each class, its number of gold tokens and a text such as "NOUN 80%, ADJ 15%"."""
    percent = (100 * pl.col("count") / pl.col("count").sum()).round().cast(pl.Int32)
    return (
        run.table("confusion")
        .group_by("class")
        .agg(
            pl.col("count").sum().alias("gold tokens"),
            pl.format("{} {}%", "tag", percent).head(n_tags).str.join(", ").alias("gold tags"),
        )
    )


def _scores(run: RunResults) -> Table | None:
    """The scores of several partitions. Those of a single partition are the run's metrics."""
    scores = run.table("scores").select("partition", "classes", "x", "y", "abstraction")
    if run.kind != "score" or len(scores) < 2:
        return None
    return layout.from_frame(scores)


def _points(run: RunResults) -> Table:
    """The best of all partitions of a tiny vocabulary, or else the best variant of each family."""
    points = run.table("points").sort("distance", maintain_order=True)
    if points["members"].count():
        best = points.head(_BEST_ROWS)
    else:
        best = points.unique("family", keep="first", maintain_order=True)
    family = pl.col("family").alias("best of")
    return layout.from_filled_columns(
        best.select(family, "classes", "noise", "x", "y", "abstraction", "members")
    )


def _shares(run: RunResults) -> Table | None:
    """The largest components' shares: by layer if there are several, and else against chance."""
    energies = run.table("energies").drop_nulls("share")
    if energies.is_empty():
        return None
    peaks = energies.group_by("component").agg(pl.max("share"))
    largest = peaks.top_k(_MOST_COMPONENTS, by="share")["component"]
    energies = energies.filter(pl.col("component").is_in(largest.implode()))
    if energies["layer"].n_unique() > 1:
        shown = energies.pivot("component", index="layer", values="share")
    else:
        shown = energies.select(
            "component", "^share.*$", "^control_share$", "chance_share", "p_value", "effective_rank"
        )
    if run.metrics["missing_cells"]:
        estimates = {"share", *largest} & {*shown.columns}
        shown = shown.rename({name: f"estimated {name}" for name in estimates})
    return layout.from_filled_columns(shown)


def _withheld_shares(run: RunResults) -> Table | None:
    """The components whose share the observed cells do not determine, each with the reason."""
    if None not in run.metrics.get("shares", {}).values():
        return None
    reasons = run.table("energies").select("component", "withheld").drop_nulls()
    return layout.from_filled_columns(reasons.unique(maintain_order=True).head(_MOST_COMPONENTS))


def _estimate(run: RunResults) -> Table | None:
    """What the shares of a grid with missing cells are estimates of."""
    if not (estimate_of := run.metrics.get("estimate_of")):
        return None
    return layout.from_rows(["the shares are estimates of"], [(estimate_of,)])


def _phrases(run: RunResults) -> Table:
    """Both ends of the last layer's ranking, or else why no phrase has a rank."""
    phrases = at_last_layer(run, "phrases").collect()
    rank = pl.col("rank")
    ends = phrases.filter((rank <= _FIRST_ROWS) | (rank > rank.max() - _BEST_ROWS))
    if ends.is_empty():
        reasons = phrases["withheld"].alias("not ranked, since").value_counts(sort=True)
        return layout.from_frame(reasons)
    phrase = pl.col("cell").list.join(" ").alias("phrase")
    return layout.from_frame(ends.select("rank", phrase, "count", "^idiomaticity.*$"))


def _least_compositional_cells(run: RunResults) -> Table | None:
    if "phrases" in run.tables:
        return None
    cells = least_compositional(run, _BEST_ROWS)
    if cells.is_empty():
        return None
    heading = "least compositional" + (" of the observed" if run.metrics["missing_cells"] else "")
    phrase = pl.col("cell").list.join(" ").alias(heading)
    return layout.from_frame(cells.select(phrase, pl.exclude("cell")))


def _statements(run: RunResults) -> Table:
    """A single statement at every layer, or several statements at the last layer."""
    statements = run.table("statements")
    if run.metrics["statements"] > 1:
        statements = statements.filter(pl.col("layer").eq_missing(statements["layer"][-1]))
    return layout.from_filled_columns(
        statements.select(
            "layer",
            "statement",
            "violation",
            "^rms_logit(_low|_high)?$",
            "^control_rms_logit$",
            "verdict" if "verdict" in statements.columns else "holds",
            "proposition",
            "spans_space",
        )
    )


def _additivity(run: RunResults) -> Table | None:
    """Each layer beside its control. The row of a single layer is among the run's metrics."""
    details = "^.*(rank|_low|_high|ceiling|difference|estimate_of)$"
    table = run.table("additivity").select(pl.exclude(details))
    return layout.from_filled_columns(table) if len(table) > 1 else None


def _probabilities(run: RunResults) -> Table | None:
    """Each output's mean probability after each input at the last layer, if they are few."""
    if "interventions" in run.tables:
        return None
    means = (
        at_last_layer(run, "probabilities")
        .select(pl.col("input", "output").list.join(" "), "probability")
        .group_by("input", "output", maintain_order=True)
        .mean()
        .collect()
    )
    if means["input"].n_unique() > _FIRST_ROWS or means["output"].n_unique() > _BEST_ROWS:
        return None
    named = means.with_columns(output=pl.format("P({})", "output"))
    return layout.from_frame(named.pivot("output", index="input", values="probability"))


def _interventions(run: RunResults) -> Table:
    columns = "^(random_|control_)?kl_divergence$", "^(random_|control_)?accuracy(_low|_high)?$"
    return layout.from_filled_columns(run.table("interventions").select("layer", *columns))


def _conditions(run: RunResults) -> Table:
    """The conditions that an edit moves most, at the layer where it moves them most."""
    layer = run.table("interventions").top_k(1, by="kl_divergence")["layer"].item()
    rows = run.scan("conditions").filter(layer=layer).collect()
    rows = rows.filter(pl.col("kl_divergence").rank("ordinal", descending=True) <= _FIRST_ROWS)
    effects = ["accuracy_before", "accuracy", "^log_odds_change.*$"]
    if not rows["accuracy"].count():  # no output is known to be right
        effects = ["^kl_divergence.*$", "changed"]
    condition = pl.col("input").list.join(" ").alias("condition")
    return layout.from_filled_columns(rows.select("layer", condition, *effects))


def _first_rows(table: str, *columns: str | pl.Expr, n_rows: int = _FIRST_ROWS) -> Excerpt:
    """Make an excerpt that shows these columns of a table's first rows."""

    def build(run: RunResults) -> Table | None:
        rows = run.scan(table).head(n_rows).collect().select(columns)
        if rows.is_empty():
            return None
        lists_as_text = pl.col(pl.List(pl.String)).list.join(" ")
        return layout.from_filled_columns(rows.with_columns(lists_as_text))

    return build


def _all_rows(table: str) -> Excerpt:
    """Make an excerpt that shows the whole of a small table."""
    return lambda run: layout.from_filled_columns(run.table(table))


# The excerpt of each table that has one.
_EXCERPTS: dict[str, Excerpt] = {
    "questions": _first_rows(
        "questions",
        "word",
        "^suggested.*$",
        "count",
        pl.col("examples").str.split(" | ").list.first().alias("example"),
    ),
    "second_tags": _first_rows(
        "second_tags",
        "word",
        "tag",
        pl.col("suggested").alias("may also be"),
        pl.col("second_examples").str.split(" | ").list.first().alias("as in"),
        n_rows=_BEST_ROWS,
    ),
    "sentences": _sentences,
    "tags": _first_rows("tags", "tag", "^labelled_.*$", "share", "words", n_rows=_MOST_TAGS),
    "overruled": _first_rows(
        "overruled",
        pl.col("word").alias("overruled"),
        "tags",
        "given",
        "tokens",
        "sampled",
        n_rows=_BEST_ROWS,
    ),
    "doubtful_labels": _first_rows(
        "doubtful_labels",
        pl.col("word").alias("doubtful"),
        "tag",
        "suggested",
        "sentence",
        n_rows=_BEST_ROWS,
    ),
    "tag_scores": _first_rows("tag_scores", pl.all(), n_rows=_MOST_TAGS),
    "errors": _first_rows("errors", pl.col("word").alias("mistagged"), pl.exclude("word")),
    "classes": _classes,
    "word_classes": _ambiguous_words,
    "moves": _first_rows("moves", "word", "count", "previous", "class", "pinned"),
    "confusion": _confusion,
    "scores": _scores,
    "vocabulary": _first_rows("vocabulary", pl.all()),
    "tokens": _first_rows(
        "tokens", "sentence", "form", "class", "tag", "lemma", "features", "probability", "known"
    ),
    "matches": _first_rows("matches", "document", "sentence", "left", "match", "right"),
    "match_counts": _first_rows("match_counts", pl.all()),
    "points": _points,
    "criteria": _first_rows(
        "criteria", "criterion", "^.*accuracy$", "certainty", "lambda", "mu", "commonest_error"
    ),
    "examples": _first_rows("examples", "count", "pattern", pl.col("sentence").alias("example")),
    "samples": _first_rows("samples", pl.col("sentence").alias("new sentences")),
    "judgements": _first_rows(
        "judgements", "grammatical", "score", "offenders", "sentence", "reason"
    ),
    "layers": _all_rows("layers"),
    "energies": _shares,
    "additivity": _additivity,
    "cells": _least_compositional_cells,
    "phrases": _phrases,
    "statements": _statements,
    "probabilities": _probabilities,
    "interventions": _interventions,
    "conditions": _conditions,
    "alignment": _all_rows("alignment"),
}
