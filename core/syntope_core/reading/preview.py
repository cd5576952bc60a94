"""Showing how a job would read a file: the start of a text, or all of a list or of labels."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, groupby

import polars as pl

from syntope_core.errors import InputError
from syntope_core.io.sources import Source
from syntope_core.io.streams import CHUNK
from syntope_core.reading import formats, labels
from syntope_core.reading.format_table import FORMATS
from syntope_core.reading.opening import pieces_of_file
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.pieces import Piece
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tag_map import TagMap
from syntope_core.reading.tokens import Tokens

Recut = Callable[[Tokens], Tokens]  # as a tagger mends the cuts of raw prose
_MOST_WORDS = 200  # that are kept of one sentence, or of a list


@dataclass(frozen=True)
class FilePreview:
    """How one file, or one member of an archive, would be read."""

    file: str
    format: str | None = None  # as --input-format names it, or "parquet" or "list"
    description: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # of "text", "upos", "xpos", "sentence"
    tokenize: str | None = None  # "spaces" or "unicode", or None where each token is given
    sentence_ends: str | None = None  # likewise, "lines", "lines-only" or "stops"
    sentences: list[list[str]] = field(default_factory=list)  # the first, as they are written
    tags: list[list[str]] = field(default_factory=list)  # their tags, if they have any
    words: list[tuple[str, str]] = field(default_factory=list)  # a list's first, with their tags
    changes: list[str] = field(default_factory=list)  # what would not be read as it is written
    doubts: list[str] = field(default_factory=list)
    error: str | None = None  # why a job would refuse the file


def previews(
    source: Source,
    options: ReadingOptions,
    n_sentences: int,
    recut: Recut = lambda tokens: tokens,
    tag_map: TagMap | None = None,
) -> Iterator[FilePreview]:
    """One for the file, or for each member of an archive."""
    try:
        files = labels.read(source, options)
        if options.expects == "dictionary":
            files = _starts_of_dictionaries(source, options)
        elif options.expects == "gold" and tag_map:
            options = replace(options, tag_map=tag_map.for_labels().lines)
        for piece in pieces_of_file(source, options, CHUNK, most_of_each=1):
            if piece.start != 0:
                yield _with_report(FilePreview(piece.name), piece.report)
            elif options.expects in ("text", "gold"):
                yield _of_text(piece, n_sentences, recut)
            else:
                yield _of_labels(piece, next(files), n_sentences, tag_map)
    except InputError as error:
        yield FilePreview(source.uri, error=str(error))


def _of_text(piece: Piece, n_sentences: int, recut: Recut) -> FilePreview:
    [tokens], report = formats.read_shard([piece])
    tokens = recut(tokens)
    ends = tokens.lengths[:n_sentences].cumsum().tolist()
    spans = [slice(a, min(b, a + _MOST_WORDS)) for a, b in zip([0, *ends], ends, strict=False)]
    tags = next((tags for tags in tokens.tags.values() if (tags != "_").any()), None)
    return replace(
        _with_report(_of_layout(piece), replace(tokens.report, doubts=report.doubts)),
        sentences=[tokens.written[span].to_pylist() for span in spans],
        tags=[] if tags is None else [tags[span].to_list() for span in spans],
    )


def _starts_of_dictionaries(source: Source, options: ReadingOptions) -> Iterator[labels.LabelFile]:
    """The first part of each, with a report on all of it that names its tags."""
    for _, parts in groupby(labels.read_dictionary(source, options), lambda part: part.name):
        first, report = next(parts), ReadingReport()
        tags: Counter[str] = Counter()
        for part in chain([first], parts):
            report.add(part.report)
            tags.update(dict(part.rows["upos"].drop_nulls().value_counts().rows()))
        named = " ".join(sorted(tags, key=lambda tag: (-tags[tag], tag))[:_MOST_WORDS])
        report.notes[f"entries have the tags {named}"] = tags.total()
        yield replace(first, report=report)


def _of_labels(
    piece: Piece, file: labels.LabelFile, n_sentences: int, tag_map: TagMap | None
) -> FilePreview:
    is_dictionary = piece.options.expects == "dictionary"
    description = FORMATS[piece.layout.format].description if is_dictionary else str(file)
    shown = replace(_with_report(_of_layout(piece), file.report), description=description)
    if len(file.rows) and not file.rows["upos"].count() and not file.rows["xpos"].count():
        doubt = "none of its tags was checked" if file.is_unchecked else "it has no tags"
        shown = replace(shown, doubts=[*shown.doubts, doubt])
    column = "upos" if file.rows["upos"].count() else "xpos"
    rows = file.rows
    if tag_map:
        rows = (tag_map if is_dictionary else tag_map.for_labels()).of_rows(
            rows, column, file.is_list
        )
    rows = rows.select("row", "word", tag=pl.col(column).fill_null("_"))
    if file.is_list:
        return replace(shown, words=rows.drop("row").head(_MOST_WORDS).rows())
    sentences = rows.group_by("row", maintain_order=True).agg(pl.all().head(_MOST_WORDS))
    _, words, tags = sentences.head(n_sentences)
    return replace(shown, sentences=words.to_list(), tags=tags.to_list())


def _of_layout(piece: Piece) -> FilePreview:
    """Columns go by their names, or by their numbers from 1, as the options take them."""
    layout = piece.layout
    used = {} if layout.text_column is None else {"text": layout.text_column, **layout.tag_columns}
    if layout.sentence_columns:
        used["sentence"] = " and ".join(layout.sentence_columns)
    if piece.options.expects == "classes" and "upos" in used:
        used["class"] = used.pop("upos")
    columns = {use: str(at + 1) if isinstance(at, int) else at for use, at in used.items()}
    shown = FilePreview(piece.name, layout.format, str(layout), columns)
    if (
        layout.has_token_lines
        or layout.sentence_columns
        or layout.has_list_literals
        or layout.is_list
    ):
        return shown
    lines = "lines-only" if piece.options.sentence_ends == "lines-only" else "lines"
    return replace(
        shown,
        tokenize="unicode" if layout.raw else "spaces",
        sentence_ends="stops" if layout.wrapped else lines,
    )


def _with_report(shown: FilePreview, report: ReadingReport) -> FilePreview:
    doubts = [doubt.cause for doubt in report.doubts]
    return replace(shown, changes=[*report.log_lines(), *report.lost()], doubts=doubts)
