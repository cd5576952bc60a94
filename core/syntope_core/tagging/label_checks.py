"""Joining files of labels into one set, and finding the slips and conflicts in it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError, excerpt
from syntope_core.tagging.label_files import TOKEN_ROWS, LabelFile
from syntope_core.tagging.labels import WORD_LABELS, Labels
from syntope_core.tagging.tagsets import UNIVERSAL_TAGS

MOST_TAGS = 500  # training holds a number for each word and tag
_BETWEEN_TAGS = r"\s*[,;|/]\s*|\s+"
_RARE_TAG = 2  # a tag with so few labels may be a slip of the keyboard


@dataclass(frozen=True)
class CheckedLabels:
    """The labels of all the files, and what their user should know about them."""

    labels: Labels
    conflicts: pl.DataFrame  # word, tags, files
    places: pl.DataFrame  # file, sentence (from 1 in its file), for each of `labels.lengths`
    warnings: list[str]


def join_label_files(files: Sequence[LabelFile], column: str, folding: Folding) -> CheckedLabels:
    """`column` says which of a treebank's tags to learn: "upos", "xpos" or "auto"."""
    words = pl.concat(
        file.words.with_columns(file=pl.lit(file.name))
        for file in [LabelFile("", WORD_LABELS.to_frame()), *files]
    ).with_row_index("row")
    listed_tags = set(words["tag"].drop_nulls())
    tokens = pl.concat(
        file.tokens.select(
            "sentence",
            "form",
            tag=_choose_column(file, column, listed_tags),
            file=pl.lit(file.name),
        )
        for file in [LabelFile("", tokens=TOKEN_ROWS.to_frame()), *files]
    )
    words = _with_a_row_for_each_tag(words, set(tokens["tag"].drop_nulls()))
    # CoNLL-U has the tag "proper noun" as proper_noun, and may have come back as labels.
    spaced = {re.sub(r"\s+", "_", tag): tag for tag in words["tag"].drop_nulls() if " " in tag}
    tokens = tokens.with_columns(pl.col("tag").replace(spaced))

    warnings = [f"{n:,} {change}" for file in files for change, n in file.changes.items()]
    warnings += [
        f"{file.name} has no tags"
        for file in files
        if file.words.is_empty() and not tokens.filter(file=file.name)["tag"].count()
    ]
    uses = pl.concat(
        [
            words.select("word", "tag", "file"),
            tokens.select(pl.col("form").alias("word"), "tag", "file"),
        ]
    ).drop_nulls("tag")
    if uses["tag"].n_unique() > MOST_TAGS:
        raise InputError(
            f"the labels have {uses['tag'].n_unique():,} different tags, and a tagger takes at "
            f"most {MOST_TAGS}; check which column of {uses['file'][-1]} holds the tags"
        )
    left_out, spelling_warnings = _misspelt_tags(uses, set(words.filter("fixed")["tag"]))
    words = words.filter(~pl.col("tag").is_in(left_out).fill_null(False))
    tokens = tokens.with_columns(pl.col("tag").replace(left_out, None) if left_out else "tag")

    sentences = tokens.group_by("file", "sentence", maintain_order=True).len()
    labels = Labels(
        words.drop_nulls("tag").select("word", "tag", "fixed"),
        words.filter(pl.col("tag").is_null())["word"],
        tokens["form"],
        tokens["tag"],
        sentences["len"].to_numpy().astype(np.int64),
    )
    places = sentences.select("file", sentence=pl.int_range(1, pl.len() + 1).over("file"))
    conflicts = _conflicts(words, tokens, folding)
    return CheckedLabels(labels, conflicts, places, warnings + spelling_warnings)


def _choose_column(file: LabelFile, column: str, listed_tags: set[str]) -> str:
    """The column whose tags the word lists use, or else UPOS if it has any tags."""
    if column != "auto":
        return column

    def fit(name: str) -> tuple[int, bool]:
        tags = set(file.tokens[name].drop_nulls())
        return len(tags & listed_tags), bool(tags)

    return max(("upos", "xpos"), key=fit)


def _with_a_row_for_each_tag(words: pl.DataFrame, sentence_tags: set[str]) -> pl.DataFrame:
    """Split a cell such as "NOUN, VERB" into its tags.

    A comma or semicolon with a space after it always parts two tags. But a tag may itself be
    "proper noun" or "N|Sg", so other marks do that only if the parts are Universal or used alone.
    """
    cells = set(words["tag"].drop_nulls())
    known = UNIVERSAL_TAGS | sentence_tags | cells

    def tags_in(cell: str | None) -> list[str | None]:
        if cell is None or cell in sentence_tags:
            return [cell]
        if re.search(r"\w[,;] ", cell):
            return [*re.split(r"[,;] +", cell)]
        parts = [part for part in re.split(_BETWEEN_TAGS, cell) if part]
        is_a_list = bool(parts) and (
            known.issuperset(parts) or (cell.isupper() and not known.isdisjoint(parts))
        )
        return [*parts] if is_a_list else [cell]

    tags = pl.Series([tags_in(cell) for cell in words["tag"]], dtype=pl.List(pl.String))
    return words.with_columns(tag=tags).explode("tag")


def _misspelt_tags(uses: pl.DataFrame, fixed_tags: set[str]) -> tuple[list[str], list[str]]:
    """The tags to leave out, and a warning for each tag that looks like a slip for another.

    Among Universal tags a slip is certain, and one stray tag would move all output to XPOS, so its
    labels are left out. In a user's own set of tags it is only a suspicion, and they are kept.
    """
    counts = Counter(uses["tag"])
    n_universal = sum(n for tag, n in counts.items() if tag in UNIVERSAL_TAGS)
    is_universal = 2 * n_universal > len(uses)
    left_out, warnings = [], []
    for tag, count in sorted(counts.items()):
        if is_universal and tag in UNIVERSAL_TAGS:
            continue
        word, _, file = uses.filter(tag=tag).row(0)
        where = f"the tag {excerpt(tag)} ({count:,} label(s), as for {excerpt(word)} in {file})"
        commoner = [other for other, n in counts.most_common() if n > count]
        candidates = [*commoner, *sorted(UNIVERSAL_TAGS)] if is_universal else commoner
        meant = next(
            (other for other in candidates if _is_slip(tag, other, count, is_universal)), None
        )
        # A short tag such as DEM may well be meant, though it is one letter from DET.
        is_certain = meant in UNIVERSAL_TAGS and (
            len(str(meant)) > 3 or sorted(tag.upper()) == sorted(str(meant))
        )
        if is_universal and is_certain and count <= _RARE_TAG and tag not in fixed_tags:
            left_out.append(tag)
            warnings.append(
                f"{where} was left out, since it looks like a misspelling of {meant}; correct it, "
                "or keep it by giving the word in --fixed"
            )
        elif meant:
            warnings.append(f"{where} looks like a misspelling of {meant}, but is kept as it is")
        elif is_universal:
            warnings.append(
                f"{where} is not a Universal tag, so CoNLL-U will have all tags as XPOS"
            )
    return left_out, warnings


def _is_slip(tag: str, other: str, count: int, is_universal: bool) -> bool:
    """Whether two tags differ only in case, or the first is rare and one key from the other."""
    typed, meant = tag.upper(), other.upper()
    if typed == meant:
        return tag != other
    if count > _RARE_TAG or min(len(typed), len(meant)) < 3:
        return False
    swaps = {typed[:i] + typed[i + 1] + typed[i] + typed[i + 2 :] for i in range(len(typed) - 1)}
    if meant in swaps:
        return True
    if not is_universal and not (meant.isalpha() and len(meant) > 3):
        return False  # tags such as NNP and NNS differ in one letter on purpose

    def shortened(text: str) -> list[str]:
        return [text[:i] + text[i + 1 :] for i in range(len(text))]

    is_replaced = any(a == b for a, b in zip(shortened(typed), shortened(meant), strict=False))
    return is_replaced or typed in shortened(meant) or meant in shortened(typed)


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
