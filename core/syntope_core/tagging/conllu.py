"""Writing tokens' tags or classes as CoNLL-U.

Each function gives a text for each token, and the texts join up to the whole file.
"""

from collections.abc import Iterable, Iterator

import polars as pl

from syntope_core.reading.tags import UNIVERSAL_TAGS

_MISC = r"([^\t]*)$"  # the last column of a row
_ROW = pl.col("line").str.strip_chars_end()


def column_of(tags: Iterable[str]) -> str:
    """The column that a set of tags belongs in: "upos" or "xpos"."""
    return "upos" if UNIVERSAL_TAGS.issuperset(tags) else "xpos"


def as_fields(tags: pl.Series) -> pl.Series:
    """CoNLL-U allows no space in a tag."""
    return tags.str.replace_all(r"\s+", "_")


def tags_by_field(tags: pl.Series) -> dict[str, str]:
    """The tag that each field of CoNLL-U stands for, such as "proper noun" for proper_noun."""
    return dict(zip(as_fields(tags), tags, strict=True))


def with_classes(lines: pl.DataFrame, classes: pl.Series) -> pl.Series:
    """The CoNLL-U that was read, with `Class=` in each token's MISC column."""
    misc = _ROW.str.extract(_MISC).str.split("|")
    kept_misc = misc.list.filter((pl.element() != "_") & ~pl.element().str.starts_with("Class="))
    new_misc = pl.concat_list(kept_misc, pl.col("value")).list.join("|")
    return _rewrite_rows(lines, _as_misc(classes), _ROW.str.replace(_MISC, "") + new_misc)


def with_tags(lines: pl.DataFrame, tags: pl.Series, column: str) -> pl.Series:
    """The CoNLL-U that was read, with new tags in one column: "upos" or "xpos".

    UPOS never keeps the input's tags, which a scorer would take for the tagger's.
    """
    fields = _ROW.str.split("\t")
    upos, xpos = ("value", fields.list.slice(4, 1)) if column == "upos" else (pl.lit("_"), "value")
    new_fields = pl.concat_list(fields.list.head(3), upos, xpos, fields.list.slice(5))
    return _rewrite_rows(lines, as_fields(tags), new_fields.list.join("\t"))


def _rewrite_rows(lines: pl.DataFrame, values: pl.Series, new_row: pl.Expr) -> pl.Series:
    """Replace each token's row by `new_row`, which sees the token's entry of `values` as "value".

    `lines` has every `line` that was read and whether it `is_token`. A token's text is its own row,
    after any comments, blank lines and ranges since the token before. The last token also gets the
    lines after it.
    """
    is_token = pl.col("is_token")
    tokens_before = is_token.cum_sum() - is_token
    lines = lines.with_columns(token=tokens_before.clip(upper_bound=len(values) - 1))
    lines = lines.with_columns(value=values.gather(lines["token"]))
    lines = lines.with_columns(line=pl.when(is_token).then(new_row).otherwise("line") + "\n")
    texts = lines.group_by("token", maintain_order=True).agg(pl.col("line").str.join(""))["line"]
    # The last sentence must end with one blank line, whether or not the input had it.
    return texts.scatter(len(texts) - 1, texts[-1].rstrip("\n") + "\n\n")


def from_tokens(tokens: pl.DataFrame, column: str) -> pl.Series:
    """New CoNLL-U for (sentence, position, form, tag, space_after), as yet without `sent_id`.

    A valid file needs a tree, so the first token that is not punctuation is the root. Punctuation
    depends on it by `punct`, and all else by `dep`, the relation that says nothing.
    """
    is_mark = (pl.col("tag") == "PUNCT") & (column == "upos")
    root = pl.when(~is_mark).then("position").min().over("sentence").fill_null(1)
    dependency = pl.format(
        "{}\t{}", root, pl.when(is_mark).then(pl.lit("punct")).otherwise(pl.lit("dep"))
    )
    is_last = pl.col("sentence").ne_missing(pl.col("sentence").shift(-1))
    form = pl.col("form").str.normalize("NFC")
    is_spaced = pl.col("space_after") | is_last
    tag = pl.lit(as_fields(tokens["tag"]))
    row = pl.concat_str(
        "position",
        form,
        pl.lit("_"),
        *((tag, pl.lit("_")) if column == "upos" else (pl.lit("_"), tag)),
        pl.lit("_"),
        pl.when(pl.col("position") == root).then(pl.lit("0\troot")).otherwise(dependency),
        pl.lit("_"),
        pl.when(is_spaced).then(pl.lit("_")).otherwise(pl.lit("SpaceAfter=No")),
        separator="\t",
    )
    rows = tokens.with_columns(
        row=row + pl.when(is_last).then(pl.lit("\n\n")).otherwise(pl.lit("\n")),
        spaced_form=pl.when(is_spaced & ~is_last).then(form + " ").otherwise(form),
    )
    sentences = rows.group_by("sentence", maintain_order=True)
    comments = "# text = " + sentences.agg(pl.col("spaced_form").str.join(""))["spaced_form"] + "\n"
    firsts = (tokens["position"] == 1).arg_true()
    return rows["row"].scatter(firsts, comments + rows["row"].gather(firsts))


def number_sentences(tokens: pl.DataFrame, first_sentence: int) -> pl.DataFrame:
    """Number a shard's sentences on from those before it, and write the `sent_id` of each.

    `tokens` has the columns sentence, conllu and needs_id. An id is the sentence's number plus 1.
    """
    sentence = pl.col("sentence") + first_sentence
    with_id = pl.format("# sent_id = {}\n{}", sentence + 1, "conllu")
    conllu = pl.when("needs_id").then(with_id).otherwise("conllu")
    return tokens.with_columns(sentence, conllu=conllu).drop("needs_id")


def from_table(frames: Iterator[pl.DataFrame]) -> Iterator[pl.Series]:
    """The text of a run's table `tokens`, which may be cut into frames anywhere.

    A token keeps the lines that the run stored for it. One that has only a partition's class gets
    the columns ID, FORM and MISC.
    """
    ends_sentence = pl.col("sentence").ne_missing(pl.col("sentence").shift(-1))
    for tokens in _in_whole_sentences(frames):
        misc = pl.lit(_as_misc(tokens["class"]))
        row = pl.format("{}\t{}\t_\t_\t_\t_\t_\t_\t_\t{}\n", "position", "form", misc)
        made = pl.when(ends_sentence).then(row + "\n").otherwise(row)
        yield tokens.select(pl.coalesce("conllu", made)).to_series()


def _in_whole_sentences(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same tokens, with each frame's last sentence moved on to the next."""
    held = next(frames)
    for tokens in frames:
        is_last = pl.col("sentence") == pl.col("sentence").last()
        yield held.filter(~is_last)
        held = pl.concat([held.filter(is_last), tokens])
    yield held


def _as_misc(classes: pl.Series) -> pl.Series:
    """Each class as an attribute of the MISC column, where a value has no space or bar."""
    return "Class=" + classes.str.replace_all(r"[\s|]", "_")
