"""How each lemma is written: a name keeps its capital, and a sentence's first word does not."""

import polars as pl

from syntope_core.tagging.labelled_sentences import positions_in
from syntope_core.tagging.morphology.evidence import Evidence
from syntope_core.tagging.morphology.lemmatiser import AS_TYPED, LOWER, TITLE, UPPER

_KEY = ["lemma", "tag"]


def styles_of(evidence: Evidence, lemmas: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """(lemma, tag, style) given each use's lemma, and the tags whose tokens are mostly names.

    A lemma is written as its labels are, or else as its tokens are inside a sentence. A listed
    lemma in lower case says nothing, since that is how the word was shown.
    """
    uses = evidence.uses.with_columns(lemma=lemmas)
    follows_word = pl.col("form").str.contains(r"\w").shift()  # and no dash, quote or stop
    inside = pl.concat(
        text.tokens.filter(positions_in(text.lengths) > 0, follows_word).select(
            "use", "tag", "form"
        )
        for text in (evidence.sample, evidence.labelled)
    )
    inside = inside.filter(pl.col("form").str.contains(r"[\p{Lu}\p{Lt}\p{Ll}]"))
    inside = inside.with_columns(lemma=lemmas.gather(inside["use"]), style=_style("form"))
    has_capitals = (pl.col("style") != LOWER).mean() > 0.5
    of_names = inside.filter(has_capitals.over("tag"))["tag"].append(pl.Series(["PROPN"])).unique()
    is_name = pl.col("tag").is_in(of_names.implode())

    given = evidence.answers.drop_nulls("lemma").with_columns(style=_style("lemma"))
    given = given.filter(pl.col("token").is_not_null() | (pl.col("style") != LOWER))
    given = given.with_columns(lemma=evidence.folding.words(given["lemma"]))
    # One capital may be a heading's, and one name in lower case a slip.
    inside = inside.filter(
        pl.when(is_name).then(pl.col("style") != LOWER).otherwise(pl.len().over(_KEY) > 2)
    )
    styles = uses.select(_KEY).unique().sort(_KEY)
    for name, rows in (("given", given), ("inside", inside)):
        commonest = rows.group_by(_KEY).agg(pl.col("style").mode().min().alias(name))
        styles = styles.join(commonest, _KEY, "left", maintain_order="left")
    usual = pl.when(is_name).then(AS_TYPED).otherwise(LOWER)
    return styles.select(*_KEY, style=pl.coalesce("given", "inside", usual)), of_names.sort()


def _style(column: str) -> pl.Expr:
    text = pl.col(column)
    return (
        pl.when(~text.str.contains(r"[\p{Lu}\p{Lt}]"))
        .then(LOWER)
        .when(text.str.contains(r"^[\p{Lu}\p{Lt}][^\p{Lu}\p{Lt}]*$"))
        .then(TITLE)
        .when(~text.str.contains(r"\p{Ll}"))
        .then(UPPER)
        .otherwise(AS_TYPED)
    )
