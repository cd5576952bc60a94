"""Joining files of labels into one set, and finding its corrections and its conflicts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import polars as pl

from syntope_core.arrays import Bools
from syntope_core.corpus.words import Folding
from syntope_core.errors import InputError, excerpt
from syntope_core.limits import MOST_TAGS
from syntope_core.reading.labels import LabelFile
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tag_map import TagMap
from syntope_core.reading.tags import UNIVERSAL_TAGS, are_mostly_universal
from syntope_core.tagging.labels import ANALYSES, Labels
from syntope_core.tagging.learning.corrections import sentences_to_learn, whole_sentences
from syntope_core.tagging.writing.conllu import tags_by_field

RENAMED = "label(s) were renamed by --tag-map"
WITHOUT_ONE_TAG = "label(s) teach nothing, as --tag-map drops their tag or gives a token several"
_TAG = pl.col("tag")
_MAY_MEAN_NO_TAG = {"NA", "N/A", "#N/A", "NaN", "nan", "None", "null"}  # as R or pandas write
_RARE_TAG = 2  # a tag with so few labels may be a slip of the keyboard


@dataclass(frozen=True)
class CheckedLabels:
    """The labels of all the files, and what their user should know about them."""

    labels: Labels
    conflicts: pl.DataFrame  # word, tags, files
    places: pl.DataFrame  # file, sentence (from 1 in its file), for each of `labels.lengths`
    are_whole: Bools  # for each sentence; the tags of the others are corrections
    are_learnt: Bools  # for each sentence
    report: ReadingReport
    analyses: tuple[str, ...] = ()  # which of "lemma" and "features" were read
    # Whether the dictionary is as it was given, and so says nothing of which words the corpus has.
    has_whole_dictionary: bool = False

    @property
    def learnt(self) -> Labels:
        """The part of the labels that a tagger learns from."""
        return self.labels.with_sentences(self.are_learnt)

    def public_entries(self) -> pl.DataFrame:
        """The dictionary's entries, if a tagger's file may hold them, and otherwise none."""
        entries = self.labels.dictionary
        return entries if self.has_whole_dictionary else entries.clear()

    @property
    def n_corrections(self) -> int:
        return self.labels.with_sentences(~self.are_whole).tags.count()

    @property
    def learns_from_corrections(self) -> bool:
        return bool(self.n_corrections and self.are_learnt.all())

    @property
    def warnings(self) -> list[str]:
        return [*self.report.lost(), *self.report.doubted()]


def join_label_files(
    files: Sequence[LabelFile], column: str, folding: Folding, tag_map: TagMap | None = None
) -> CheckedLabels:
    """`column` says which of a treebank's tags to learn: "upos", "xpos" or "auto"."""
    report = ReadingReport.total(file.report for file in files)
    tag_map = (tag_map or TagMap()).for_labels()
    listed_tags = {tag for it in files if it.is_list for tag in _new_names(it, "upos", tag_map)}
    frames = []
    for file in [LabelFile(""), *files]:
        tag = "upos" if file.is_list else _choose_column(file, column, listed_tags, tag_map)
        rows = file.rows.select("row", "word", "fixed", "lemma", "features", tag=tag, written=tag)
        if tag_map.lines:
            rows = tag_map.of_rows(rows, "tag", file.is_list)
        frames.append(rows.with_columns(file=pl.lit(file.name), is_listed=file.is_list))
        if len(file.rows) and not file.is_list and not file.rows[tag].count():
            lacks = "no changed tag and no x under checked" if file.is_unchecked else "no tags"
            report.losses[f"token(s) teach nothing, as {file.name} has {lacks}"] += len(file.rows)
    rows = pl.concat(frames)
    is_lost = _TAG.is_null() & pl.col("written").is_not_null()
    report.notes[RENAMED] += len(rows.filter(pl.col("written") != _TAG))
    report.notes[WITHOUT_ONE_TAG] += len(rows.filter(is_lost))
    if rows["tag"].drop_nulls().n_unique() > MOST_TAGS:
        most_varied = max(frames, key=lambda frame: frame["tag"].n_unique())["file"][0]
        raise InputError(
            f"the labels have {rows['tag'].drop_nulls().n_unique():,} different tags, and a tagger "
            f"takes at most {MOST_TAGS}; check which column of {most_varied} holds the tags"
        )
    declared = {name for _, names in tag_map.lines for name in names}  # and so no slips
    rows = rows.with_columns(_TAG.replace(_respellings(rows["tag"].drop_nulls(), declared, report)))
    _note_near_misses(rows["tag"].drop_nulls(), declared, report)

    words = rows.filter("is_listed")
    tokens = rows.filter(~pl.col("is_listed")).rename({"word": "form", "row": "sentence"})
    sentences = tokens.group_by(
        pl.struct("file", "sentence").rle_id().alias("n"), maintain_order=True
    )
    lengths = sentences.agg(pl.first("file"), pl.len())
    labels = Labels(
        words.drop_nulls("tag").select("word", "tag", "fixed"),
        words.filter(_TAG.is_null())["word"],
        tokens["form"],
        tokens["tag"],
        lengths["len"].to_numpy().astype(np.int64),
        word_analyses=_analyses_of_words(words),
        lemmas=tokens["lemma"] if tokens["lemma"].count() else None,
        features=tokens["features"] if tokens["features"].count() else None,
    )
    places = lengths.select("file", sentence=pl.int_range(1, pl.len() + 1).over("file"))
    are_whole = whole_sentences(replace(labels, tags=tokens["written"]), places["file"])
    are_learnt = sentences_to_learn(labels, are_whole, folding)
    tokens = tokens.with_columns(is_learnt=np.repeat(are_learnt, labels.lengths))
    conflicts = _conflicts(words, tokens, folding)
    return CheckedLabels(labels, conflicts, places, are_whole, are_learnt, report)


def _analyses_of_words(words: pl.DataFrame) -> pl.DataFrame:
    """One set of features beside several tags cannot be told to belong to any of them.

    People leave the cell empty for a word such as "and". So in a file with features, a tag that
    never has any has none. Rows with empty cells stay, so that `ask` does not repeat them.
    """
    row = ["file", "row"]
    is_shared = (pl.len().over(row) > 1) & (pl.n_unique("features").over(row) == 1)
    has_some = (pl.col("features") != "").any()
    has_none = has_some.over("file") & ~has_some.over("file", "tag") & _TAG.is_not_null()
    features = pl.when(has_none).then(pl.lit("")).when(~is_shared).then("features")
    were_asked = pl.any_horizontal(pl.col("lemma", "features").is_not_null()).any().over("file")
    return words.with_columns(features=features).filter(were_asked).select(ANALYSES.names())


def _new_names(file: LabelFile, column: str, tag_map: TagMap) -> set[str]:
    return {new for tag in file.rows[column].drop_nulls().unique() for new in tag_map.of(tag)}


def _choose_column(file: LabelFile, column: str, listed_tags: set[str], tag_map: TagMap) -> str:
    """The column whose tags the word lists use, or else UPOS if it has any tags."""

    def fit(name: str) -> tuple[int, bool]:
        tags = _new_names(file, name, tag_map)
        return len(tags & listed_tags), bool(tags)

    return max(("upos", "xpos"), key=fit) if column == "auto" else column


def _respellings(tags: pl.Series, declared: set[str], report: ReadingReport) -> dict[str, str]:
    """The tags that are other ways to write another.

    CoNLL-U has "proper noun" as proper_noun, and may come back as labels. And `noun` is NOUN
    wherever the Universal tags are in use.
    """
    distinct = set(tags)
    respelt = tags_by_field(tags.filter(tags.str.contains(" ")).unique().sort())
    if distinct & UNIVERSAL_TAGS and are_mostly_universal(tags.to_list()):
        for tag in sorted(distinct - UNIVERSAL_TAGS - declared):
            if tag.upper() in UNIVERSAL_TAGS:
                respelt[tag] = tag.upper()
                report.notes[f"label(s) {tag} were read as {tag.upper()}"] = int(
                    (tags == tag).sum()
                )
    return respelt


def _note_near_misses(tags: pl.Series, declared: set[str], report: ReadingReport) -> None:
    """Among tags of one's own, only their author can tell a slip from a tag, so all are kept."""
    counts = Counter(tags)
    for tag in sorted((counts.keys() & _MAY_MEAN_NO_TAG) - declared):
        report.losses[f"label(s) have the tag {tag}; if it means no tag, delete it"] = counts[tag]
    for tag in sorted(counts.keys() - declared):
        count = counts[tag]
        # Short tags such as NNP and NNS differ in one letter on purpose.
        commoner = {it.upper(): it for it, n in counts.items() if n > count and len(it) > 3}
        near = get_close_matches(tag.upper(), commoner, n=1, cutoff=0.8)
        if near and count <= _RARE_TAG and not are_mostly_universal(list(counts.elements())):
            slip = f"the tag {excerpt(tag)}, which may be a misspelling of {commoner[near[0]]}"
            report.losses[f"label(s) have {slip}"] = count


def _conflicts(words: pl.DataFrame, tokens: pl.DataFrame, folding: Folding) -> pl.DataFrame:
    """The words whose labels disagree.

    A listed word has a conflict if none of its rows has all the tags that rows and sentences give
    it. A correction only names an exception, so it conflicts with no row but a fixed one, which
    overrules it. A token has a conflict if two copies of its sentence give it different tags.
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

    tags_in_rows = listed.group_by("word", "file", "row").agg(most=pl.n_unique("tag"))
    most = tags_in_rows.group_by("word").agg(pl.max("most"))
    is_fixed = pl.col("word").is_in(listed.filter("fixed")["word"].implode())
    columns = ["word", "tag", "file"]
    labels = pl.concat(
        [
            listed.select(columns),
            tagged.filter(pl.col("is_learnt") | is_fixed)
            .join(listed, "word", "semi")
            .select(columns),
            disputed.select(columns),
        ]
    )
    return (
        labels.group_by("word")
        .agg(tags=pl.col("tag").unique().sort(), files=pl.col("file").unique().sort())
        .join(most, "word", "left")
        .filter(pl.col("tags").list.len() > pl.col("most").fill_null(1))
        .select("word", "tags", "files")
        .sort("word")
    )
