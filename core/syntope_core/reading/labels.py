"""Files that give words their tags or classes: lists of words, or tagged sentences.

A file with a word in each row can be either. Only a person can always tell which, so an option may
declare it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import polars as pl

from syntope_core.corpus.segmenting.sentences import ended_at_stops
from syntope_core.errors import InputError, excerpt
from syntope_core.io.sources import Source
from syntope_core.reading import analyses, formats
from syntope_core.reading.formats.tagged import WHAT_IS_A_TAG
from syntope_core.reading.opening import first_layouts, pieces_of_file
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.pieces import MAY_BE_WINDOWS, Piece
from syntope_core.reading.report import Doubt, ReadingReport
from syntope_core.reading.reviewed import UNCHECKED
from syntope_core.reading.tags import NO_ANSWER, NO_TAG, are_mostly_universal, tags_in_cells

# A tag is null where there is none. `row` numbers the rows of a list, and the sentences of a text.
ROWS = pl.Schema(
    {"row": pl.Int64, "word": pl.String, "upos": pl.String, "xpos": pl.String, "fixed": pl.Boolean}
    | {"lemma": pl.String, "features": pl.String}
)
_ANALYSES = ("lemma", "features")
_PIECE_SIZE = 8 << 20
_PART_OF_A_DICTIONARY = 2 << 20
_SHORT_SENTENCE = 15  # tokens
_IS_STOP = pl.col("word").str.contains(r"^\p{Sentence_Terminal}+$")
_DECLARE_IT = "give it with --sentence-labels if it is text, and else with --word-labels"


@dataclass(frozen=True)
class LabelFile:
    """The words of a list, once for each of their tags, or the tokens of sentences."""

    name: str
    rows: pl.DataFrame = field(default_factory=ROWS.to_frame)
    is_list: bool = True
    report: ReadingReport = field(default_factory=ReadingReport)
    format: str = "list"  # a key of `FORMATS`

    @property
    def is_unchecked(self) -> bool:
        """Whether it has a tagger's suggestions that nobody has checked."""
        return self.report.notes[UNCHECKED] > 0

    def __str__(self) -> str:
        """The words that finish "the file was read as …"."""
        first = self.rows.filter(row=pl.first("row"))["word"]
        if not self.is_list:
            return f"{self.rows['row'].n_unique():,} sentence(s), from {excerpt(' '.join(first))}"
        described = f"a list of {self.rows['word'].n_unique():,} word(s)"
        return f"{described}, from {excerpt(first[0])}" if len(first) else described


def read(source: Source, options: ReadingOptions) -> Iterator[LabelFile]:
    """Read a file, or each member of an archive, as `options.expects` says."""
    pieces = (piece for piece in pieces_of_file(source, options, _PIECE_SIZE) if piece.start >= 0)
    for _, of_one_file in groupby(pieces, lambda piece: piece.name):
        file = _read(list(of_one_file))
        yield file if options.expects in ("classes", "vocabulary") else _as_tags(file)


def read_dictionary(source: Source, options: ReadingOptions) -> Iterator[LabelFile]:
    """Read a dictionary in parts of a bounded size. Tagged sentences serve as one too."""
    for piece in pieces_of_file(source, options, _PART_OF_A_DICTIONARY):
        if piece.start >= 0:
            part = _as_tags(_read([piece]))
            n_untagged = len(part.rows.filter(pl.all_horizontal(pl.col("upos", "xpos").is_null())))
            part.report.notes["word(s) of the dictionary have no tag"] += n_untagged
            part.report.losses.pop(MAY_BE_WINDOWS, None)  # such an entry just matches no token
            yield part


def read_list(source: Source, options: ReadingOptions) -> LabelFile:
    """All the rows of a partition or a vocabulary."""
    files = list(read(source, options))
    rows = pl.concat([ROWS.to_frame(), *(file.rows for file in files)])
    if rows.is_empty():
        raise InputError(f"{source.uri} has no rows")
    return LabelFile(source.uri, rows, report=ReadingReport.total(file.report for file in files))


def holds_tagged_sentences(source: Source, options: ReadingOptions) -> bool:
    """Whether a file that may be a list of words is plainly none, by its start."""
    layouts = first_layouts(source, options)
    return any(it.tag_columns and it.format != "list" and not it.is_list for it in layouts)


def _read(pieces: list[Piece]) -> LabelFile:
    name, layout, options = pieces[0].name, pieces[0].layout, pieces[0].options
    found, report = formats.read_shard(pieces)
    del report.notes[f"file(s) were read as {layout}"]
    report.first_file_of_format.clear()
    frames = [
        pl.DataFrame({"word": pl.Series(tokens.forms)}).with_columns(
            upos=tokens.tags.get("upos", pl.lit("_")),
            xpos=tokens.tags.get("xpos", pl.lit("_")),
            fixed=False if tokens.is_fixed is None else tokens.is_fixed,
            lemma=tokens.tags.get("lemma"),
            features=tokens.tags.get("features"),
        )
        for tokens in found
    ]
    lengths = np.concatenate([tokens.lengths for tokens in found])
    rows = pl.concat(frames).with_columns(row=np.repeat(np.arange(len(lengths)), lengths))
    rows = rows.select(ROWS.names()).cast(ROWS)
    if len(rows) and not layout.label_columns and options.expects != "vocabulary":
        raise InputError(
            f"{name} was read as {layout}, and has no tags. A list has a word and its tag on each "
            f"line. A table needs the columns word and tag, or --tag-column. {WHAT_IS_A_TAG}"
        )
    file = LabelFile(name, rows, _is_list(pieces[0], rows, report), report, layout.format)
    if layout.may_be_list and not file.is_list and options.sentence_ends == "stops":
        lengths = ended_at_stops(rows["word"], lengths)
        file = replace(
            file, rows=rows.with_columns(row=np.repeat(np.arange(len(lengths)), lengths))
        )
    if not file.is_list and (layout.format == "list" or layout.is_list or layout.suggested_column):
        _check_tokens(file)
    if layout.analysis_columns and layout.may_be_list and not file.is_list:
        file = replace(file, rows=analyses.of_sentences(file.rows, name))
    return file


def _is_list(piece: Piece, rows: pl.DataFrame, report: ReadingReport) -> bool:
    layout, expects = piece.layout, piece.options.expects
    if expects == "dictionary":
        return layout.may_be_list
    n_blocks = rows["row"].n_unique()
    ends_as_text = 2 * len(rows.unique("row", keep="last").filter(_IS_STOP)) > n_blocks
    # A list may be written as word/TAG too, with many words on a line.
    is_wholly_tagged = layout.format == "tagged" and not layout.is_partly_tagged
    may_be_run_on = is_wholly_tagged and len(rows) > 6 and not (ends_as_text or _n_repeats(rows))
    if expects == "words" and len(rows) and not (layout.may_be_list or may_be_run_on):
        raise InputError(
            f"--fixed and --word-labels take lists of words, and {piece.name} holds sentences"
        )
    if expects != "labels":
        return expects != "sentences"
    if may_be_run_on and n_blocks == 1:
        cause = f"it is one line with no stop at its end, and was read as a sentence; {_DECLARE_IT}"
        report.doubts.append(Doubt(piece.name, cause, " ¦ ".join(rows["word"][:5])))
    if not layout.may_be_list or layout.is_list:
        return layout.is_list
    if _blocks_are_sentences(rows):
        return False
    repeats_stops = _n_repeats(rows.filter(_IS_STOP)) > (0 if ends_as_text else 2)
    if repeats_stops or (ends_as_text and rows["upos"].is_in(NO_TAG).any()):
        raise InputError(f"{piece.name} may be a list of words, or running text; {_DECLARE_IT}")
    is_lone = rows["upos"].is_unique()
    has_odd_start = len(rows) > 4 and is_lone[0] and not layout.dialect
    has_odd_start = has_odd_start and (is_lone.sum() == 1 or are_mostly_universal(rows["upos"][1:]))
    if has_odd_start and not are_mostly_universal([rows["upos"][0]]) and rows["upos"][0] != "_":
        cause = "only its first row has its tag; if that row is a header, write it as word,tag"
        report.doubts.append(Doubt(piece.name, cause, " ¦ ".join(rows["word", "upos"].row(0))))
    return True


def _blocks_are_sentences(rows: pl.DataFrame) -> bool:
    """Whether the rows are running text, and not a list that is divided into groups.

    A list may be grouped by tag, by letter or by the round of questions. It has each word once,
    where sentences repeat their commonest words. Too few for that have a capital or a stop.
    """
    blocks = rows.group_by("row").agg(
        pl.len(),
        is_mixed=(pl.n_unique("upos") > 1) & (pl.col("word").str.head(1).n_unique() > 1),
        is_tagged=(pl.col("upos") != "_").any(),
        is_written=pl.first("word").str.contains(r"^\p{Lu}") | _IS_STOP.last(),
    )
    if len(blocks) < 2 or 2 * blocks["is_mixed"].sum() <= blocks["is_tagged"].sum():
        return False
    cells = tags_in_cells(rows["upos"].unique())
    if rows["fixed"].any() or any(cells[cell][1:] for cell in cells if re.search("[,; ]", cell)):
        return False
    are_short = (blocks["len"] <= _SHORT_SENTENCE).all()
    look_written = are_short and 2 * blocks["is_written"].sum() > len(blocks)
    return 2 * _n_repeats(rows) >= len(blocks) or bool(look_written)


def _n_repeats(rows: pl.DataFrame) -> int:
    return len(rows) - len(rows.unique(["word", "upos"]))


def _check_tokens(file: LabelFile) -> None:
    if file.rows["fixed"].any():
        raise InputError(f"{file.name} holds sentences, and only the words of a list can be fixed")
    for word, tags in file.rows.filter(pl.col("upos").str.contains(", "))[:1][
        "word", "upos"
    ].rows():
        raise InputError(
            f"{file.name}: a token of a sentence takes one tag, but {excerpt(word)} has "
            f"{excerpt(tags)}; if only one column holds tags, add --tag-column"
        )


def _for_each_tag(column: str) -> pl.Expr:
    """Beside the tags "NOUN, VERB", the lemmas "saw, see" are one for each."""
    parts = pl.col(column).str.replace_all("; ", ", ", literal=True).str.split(", ")
    place, n_tags = pl.int_range(pl.len()).over("row"), pl.len().over("row")
    own = parts.list.get(place, null_on_oob=True)
    return pl.when((parts.list.len() == n_tags) & (n_tags > 1)).then(own).otherwise(column)


def _as_tags(file: LabelFile) -> LabelFile:
    """Give each tag in a list's cell a row, and make the marks for no tag null."""
    rows = file.rows.with_columns(pl.col("upos", "xpos").str.normalize("NFC"))
    if file.is_list:
        column = "xpos" if rows["upos"].is_in(NO_TAG).all() else "upos"
        cells = tags_in_cells(rows[column].unique())
        tags = pl.col(column).replace({cell: "\n".join(parts) for cell, parts in cells.items()})
        rows = rows.with_columns(row=pl.int_range(pl.len()), upos=tags.str.split("\n"))
        rows = rows.explode("upos")
        if len(rows) > len(file.rows):
            rows = rows.with_columns(map(_for_each_tag, _ANALYSES))
        rows = analyses.of_list(rows, file.name)
        for cell, parts in sorted(cells.items()):
            is_plain_list = cell == ", ".join(parts)
            if parts[1:] and not is_plain_list and not are_mostly_universal(parts):
                file.report.notes[f"cell {excerpt(cell)} was read as {len(parts)} tags"] = 1
    for column in ("upos", "xpos"):
        tag = pl.col(column)
        is_no_answer = tag.str.contains(f"^(?:{NO_ANSWER})$")
        given = rows.filter(~tag.is_in(NO_TAG))[column]
        if len(rows.filter(is_no_answer)) and not are_mostly_universal(given.to_list()):
            is_no_answer &= pl.col("word").str.contains(r"\w")  # a mark may have such a tag
        no_answers = "label(s) have ? or - for a tag, which counts as no answer"
        file.report.notes[no_answers] += len(rows.filter(is_no_answer)) * (column == "upos")
        rows = rows.with_columns(pl.when(~is_no_answer & ~tag.is_in(NO_TAG)).then(tag))
    return replace(file, rows=rows)
