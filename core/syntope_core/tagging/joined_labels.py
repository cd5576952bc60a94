"""Joining files of labels into one set, and finding the conflicts in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError
from syntope_core.limits import MOST_TAGS
from syntope_core.tagging.label_reading import tag_spelling, tagged_text
from syntope_core.tagging.label_reading.label_file import LabelFile
from syntope_core.tagging.labels import Labels
from syntope_core.tagging.tagsets import NO_TAG, as_conllu_field

_TAG = pl.col("tag")


@dataclass(frozen=True)
class CheckedLabels:
    """The labels of all the files, and what their user should know about them."""

    labels: Labels
    conflicts: pl.DataFrame  # word, tags, files
    places: pl.DataFrame  # file, sentence (from 1 in its file), for each of `labels.lengths`
    warnings: list[str]


def join_label_files(files: Sequence[LabelFile], column: str, folding: Folding) -> CheckedLabels:
    """`column` says which of a treebank's tags to learn: "upos", "xpos" or "auto"."""
    cells = set[str]().union(*(file.cells() for file in files))
    cells |= set(map(as_conllu_field, cells))
    files = [tagged_text.split_off_tags(file, cells) if file.separator else file for file in files]
    warnings = [warning for file in files for warning in file.warnings]

    rows = _as_rows(files, column)
    warnings += [
        f"{file.name} has no tags"
        for file in files
        if file.words.is_empty() and not rows.filter(file=file.name)["tag"].count()
    ]
    for tidy in (_without_marks_for_no_answer, _with_a_row_for_each_tag, _respelt, _without_slips):
        rows, doubts = tidy(rows)
        warnings += doubts

    words = rows.filter(pl.col("sentence").is_null())
    tokens = rows.drop_nulls("sentence").rename({"word": "form"})
    sentences = tokens.group_by("file", "sentence", maintain_order=True).len()
    labels = Labels(
        words.drop_nulls("tag").select("word", "tag", "fixed"),
        words.filter(_TAG.is_null())["word"],
        tokens["form"],
        tokens["tag"],
        sentences["len"].to_numpy().astype(np.int64),
    )
    places = sentences.select("file", sentence=pl.int_range(1, pl.len() + 1).over("file"))
    return CheckedLabels(labels, _conflicts(words, tokens, folding), places, warnings)


def _as_rows(files: Sequence[LabelFile], column: str) -> pl.DataFrame:
    """(row, file, sentence, word, tag, fixed) for each cell. A listed word has a null sentence."""
    files = [LabelFile(""), *files]  # so that there is a frame of each kind
    words = pl.concat(file.words.with_columns(file=pl.lit(file.name)) for file in files)
    words = words.with_row_index("row").rename({"cells": "tag"}).explode("tag", empty_as_null=True)
    listed_tags = set(words["tag"].drop_nulls())
    tokens = [
        file.tokens.select(
            "sentence",
            word="form",
            tag=_choose_column(file, column, listed_tags),
            fixed=False,
            file=pl.lit(file.name),
        )
        for file in files
    ]
    rows = pl.concat([words, *tokens], how="diagonal")
    return rows.with_columns(_TAG.replace(NO_TAG, None).str.normalize("NFC"))


def _choose_column(file: LabelFile, column: str, listed_tags: set[str]) -> str:
    """The column whose tags the word lists use, or else UPOS if it has any tags."""
    if column != "auto":
        return column

    def fit(name: str) -> tuple[int, bool]:
        tags = set(file.tokens[name].drop_nulls()).difference(NO_TAG)
        return len(tags & listed_tags), bool(tags)

    return max(("upos", "xpos"), key=fit)


def _without_marks_for_no_answer(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    is_blank = tag_spelling.means_no_answer(pl.col("word"), _TAG, rows["tag"])
    n_blanks = len(rows.filter(is_blank))
    warnings = [f"{n_blanks:,} label(s) have ? or - for a tag, which counts as no answer"]
    return rows.with_columns(pl.when(~is_blank).then(_TAG)), warnings if n_blanks else []


def _with_a_row_for_each_tag(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    is_listed = rows["sentence"].is_null()
    tags_of_cell, warnings = tag_spelling.split_cells(
        rows["tag"].filter(is_listed).drop_nulls(), set(rows["tag"].filter(~is_listed).drop_nulls())
    )
    tags = pl.Series(
        [tags_of_cell.get(cell, [cell]) for cell in rows["tag"]], dtype=pl.List(pl.String)
    )
    return rows.with_columns(tag=tags).explode("tag"), warnings


def _respelt(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    respellings, warnings = tag_spelling.respellings(rows["tag"].drop_nulls())
    return rows.with_columns(_TAG.replace(respellings)), warnings


def _without_slips(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """A listed word loses the whole row of a slip, so that `ask` may ask it again."""
    uses = rows.select("word", "tag", "file").drop_nulls("tag")
    if uses["tag"].n_unique() > MOST_TAGS:
        raise InputError(
            f"the labels have {uses['tag'].n_unique():,} different tags, and a tagger takes at "
            f"most {MOST_TAGS}; check which column of {uses['file'][-1]} holds the tags"
        )
    left_out, warnings = tag_spelling.misspelt_tags(uses, set(rows.filter("fixed")["tag"]))
    is_slip = _TAG.is_in(left_out).fill_null(False)
    rows = rows.filter(~is_slip | pl.col("sentence").is_not_null())
    return rows.with_columns(pl.when(~is_slip).then(_TAG)), warnings


def _conflicts(words: pl.DataFrame, tokens: pl.DataFrame, folding: Folding) -> pl.DataFrame:
    """The words whose labels disagree.

    A listed word has a conflict if another row, or a tagged sentence, gives it a tag that its row
    lacks. A token has one if two copies of its sentence give it different tags.
    """
    listed = words.drop_nulls("tag")
    listed = listed.with_columns(word=folding.words(listed["word"]))
    sentence = ["file", "sentence"]
    tagged = tokens.with_columns(
        word=folding.words(tokens["form"]),
        text=pl.col("form").str.join("\n").over(sentence),
        position=pl.int_range(pl.len()).over(sentence),
    ).drop_nulls("tag")
    disputed = tagged.filter(pl.n_unique("tag").over("text", "position") > 1)
    disputed = disputed.filter(pl.n_unique("file").over("text") > 1)

    tags_in_rows = listed.group_by("word", "row").agg(fewest=pl.n_unique("tag"))
    fewest = tags_in_rows.group_by("word").agg(pl.min("fewest"))
    columns = ["word", "tag", "file"]
    labels = pl.concat(
        [
            listed.select(columns),
            tagged.join(listed, "word", "semi").select(columns),
            disputed.select(columns),
        ]
    )
    return (
        labels.group_by("word")
        .agg(tags=pl.col("tag").unique().sort(), files=pl.col("file").unique().sort())
        .join(fewest, "word", "left")
        .filter(pl.col("tags").list.len() > pl.col("fewest").fill_null(1))
        .select("word", "tags", "files")
        .sort("word")
    )
