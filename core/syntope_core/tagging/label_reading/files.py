"""Reading one file of labels: a list of words, a table, or wholly or partly tagged sentences."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError
from syntope_core.io import streams
from syntope_core.io.sources import Source
from syntope_core.reading import classfiles, decoding, doubts, formats, sniffing
from syntope_core.reading.options import ReadingOptions
from syntope_core.tagging.label_reading import pairs, tables, tagged_text
from syntope_core.tagging.label_reading.label_file import TOKEN_ROWS, LabelFile, LabelForm

_MANY_TAGS = 20  # more than the Universal tags


def read_label_file(source: Source, options: ReadingOptions, form: LabelForm = "auto") -> LabelFile:
    """Read a file of any form. `options` gives its encoding and its column of tags."""
    file = _read(source, replace(options, format="auto", tokenize="spaces", text_column=None), form)
    if form == "words" and len(file.tokens):
        raise InputError(
            f"--fixed and --word-labels take lists of words, and {file.name} holds sentences"
        )
    return file


def _read(source: Source, options: ReadingOptions, form: LabelForm) -> LabelFile:
    # A name is for the files that name their columns, and a number for those that do not.
    given = options.tag_column
    tag_name, tag_number = (None, int(given)) if given and given.isdecimal() else (given, None)
    by_name = replace(options, tag_column=tag_name)
    if source.read(0, 4) == b"PAR1":
        return tables.read_parquet(source, tag_name, form) or _read_sentences(source, by_name)

    content = streams.content(source)
    if content.startswith(b"PK\x03\x04"):
        raise InputError(f"{source.uri} is a workbook or an archive; save the labels as CSV")
    text = decoding.text_of(content, source.uri, options.encoding, decoding.NAME_THE_ENCODING)
    lines = text.split("\n")
    format = sniffing.format_of(source.uri, text[: streams.CHUNK], options)
    if format in ("xml", "html"):
        raise InputError(f"{source.uri} is {format.upper()}; save the labels as CSV or CoNLL-U")
    if format == "conllu":
        return _read_sentences(source, by_name)
    if format == "jsonl":
        listed = tables.read_json_lines(source.uri, lines, tag_name, form)
        return listed or _read_sentences(source, by_name)
    if tables.find_header(lines, tag_name) is not None:
        listed = tables.read_delimited(source, options.encoding, lines, tag_name, form)
        return listed or _read_sentences(source, by_name)
    if separator := tagged_text.find_separator(lines, may_be_partly_tagged=form != "words"):
        return tagged_text.read(source.uri, lines, separator)
    if form != "words" and format == "columns" and _has_further_columns(source, options):
        return _read_sentences(source, options)
    return _doubted(pairs.read(source.uri, lines, tag_number, form))


def _doubted(labels: LabelFile) -> LabelFile:
    """Warn of a list with no header whose tags look like the values of some other column."""
    n_words = labels.words["word"].n_unique()
    cells = labels.words["cells"]
    n_tags = cells.explode().n_unique()
    may_be_other = (cells.list.len() > 1).all() or cells.explode().str.contains(r"^\d+$").all()
    if not may_be_other or n_tags < max(_MANY_TAGS, n_words / 3):
        return labels
    doubt = (
        f"{labels.name} may be misread: it gives {n_words:,} words {n_tags:,} different tags; if "
        "some are counts, ids or lemmas, give it a header that names the columns word and tag"
    )
    return replace(labels, warnings=(doubt, *labels.warnings))


def _has_further_columns(source: Source, options: ReadingOptions) -> bool:
    """Whether a file is running text with more than words and tags, such as ids or chunks."""
    corpus = classfiles.tagged_sentences(source, options.encoding)
    return corpus is not None and next(corpus.shards())[0].layout.n_columns > 2


def _read_sentences(source: Source, options: ReadingOptions) -> LabelFile:
    """Read tagged sentences with the readers that corpora use."""
    frames = [TOKEN_ROWS.to_frame()]
    changes: Counter[str] = Counter()
    doubted = []
    n_sentences = 0
    for shard in Corpus((source,), options).shards():
        pieces = list(map(formats.read, shard))
        doubted += doubts.check(shard, pieces)
        for tokens in pieces:
            sentences = n_sentences + np.repeat(np.arange(len(tokens.lengths)), tokens.lengths)
            frame = pl.DataFrame({"sentence": sentences, "form": pl.Series(tokens.forms)})
            tags = {name: tokens.tags.get(name, pl.lit("_")) for name in ("upos", "xpos")}
            frames.append(frame.with_columns(**tags))
            changes += tokens.changes
            n_sentences += len(tokens.lengths)
    warnings = tuple(f"{times:,} {change}" for change, times in changes.items())
    return LabelFile(
        source.uri, tokens=pl.concat(frames), warnings=(*warnings, *doubts.warnings(doubted))
    )
