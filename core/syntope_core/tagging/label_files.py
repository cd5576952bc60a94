"""Reading one file of labels: a list of words, a table, or wholly or partly tagged sentences."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import polars as pl

from syntope_core.corpus import classfiles, formats, sniffing
from syntope_core.corpus.options import ReadingOptions
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.sniffing.record_fields import SENTENCE_COLUMNS, WORD_COLUMNS
from syntope_core.errors import InputError, excerpt
from syntope_core.io import decoding, spreadsheets, streams, tabular
from syntope_core.io.column_names import find_any_column
from syntope_core.io.sources import Source
from syntope_core.tagging.labels import WORD_LABELS
from syntope_core.tagging.tagsets import NO_TAG

TOKEN_ROWS = pl.Schema(
    {"sentence": pl.Int64(), "form": pl.String(), "upos": pl.String(), "xpos": pl.String()}
)

_TAG_COLUMNS = ("tag", "tags", "upos", "pos", "xpos", "label", "class")
_MEANS_NO = ("", "0", "no", "n", "false")  # in the column `fixed`
_TOKEN_WITH_TAG = r"^(.+)/([A-Z][A-Z0-9$+_-]*)$"  # in text where only some tokens have a tag
_HEADER_WITHIN_LINES = 12  # a title may stand above it


@dataclass(frozen=True)
class LabelFile:
    """What one file says, as it is written. A missing tag is null."""

    name: str
    words: pl.DataFrame = field(default_factory=WORD_LABELS.to_frame)
    tokens: pl.DataFrame = field(default_factory=TOKEN_ROWS.to_frame)
    changes: Counter[str] = field(default_factory=Counter)  # what was not read as written


def read_label_file(source: Source, options: ReadingOptions) -> LabelFile:
    """Read a file of any of the kinds. `options` gives its encoding and its column of tags."""
    options = replace(options, format="auto", tokenize="spaces", text_column=None)
    if source.read(0, 4) == b"PAR1":
        return _read_table(source, options)
    content = streams.content(source)
    if content.startswith(b"PK\x03\x04"):
        raise InputError(f"{source.uri} is a workbook or an archive; save the labels as CSV")
    text = decoding.text_of(content, source.uri, options.encoding, decoding.NAME_THE_ENCODING)
    lines = text.split("\n")
    format = sniffing.format_of(source.uri, text[: streams.CHUNK], options)
    if format in ("conllu", "jsonl"):
        return _read_sentences(source, options)
    if any(map(_is_header, lines[:_HEADER_WITHIN_LINES])):
        return _read_table(source, options, has_sentences=_blocks_are_sentences(lines))
    if format == "tagged" and any(len(line.split()) > 1 for line in lines):
        return _read_sentences(source, options)
    if format == "text" and re.search(_TOKEN_WITH_TAG, "\n".join(text.split()), re.MULTILINE):
        return _read_partly_tagged_text(source.uri, lines)
    if format == "columns" and _has_more_than_word_and_tags(source, options):
        return _read_sentences(source, options)
    return _read_pairs(source.uri, lines)


def _is_header(line: str) -> bool:
    names = {name.strip() for name in re.split(r'[\t;,|"]+', line.lower())}
    is_label = len(names - {""}) == 2 and line.split()[-1].isupper() and not line.isupper()
    return bool(names & {*WORD_COLUMNS} and names & {*_TAG_COLUMNS}) and not is_label


def _blocks_are_sentences(lines: list[str]) -> bool:
    """Whether blank lines divide sentences, and not a list that is grouped by tag or by letter."""
    blocks = [list(rows) for filled, rows in groupby(lines, lambda x: bool(x.strip())) if filled]
    n_like_sentences = sum(
        len({row.split()[-1] for row in rows}) > 1 and len({row[0] for row in rows}) > 1
        for rows in blocks
    )
    return len(blocks) > 1 and 2 * n_like_sentences > len(blocks)


def _has_more_than_word_and_tags(source: Source, options: ReadingOptions) -> bool:
    """Whether a file of columns is running text with further columns, such as ids or chunks."""
    corpus = classfiles.tagged_sentences(source, options.encoding)
    return corpus is not None and next(corpus.shards())[0].layout.n_columns > 2


def _read_sentences(source: Source, options: ReadingOptions) -> LabelFile:
    """Read tagged sentences with the readers that corpora use."""
    frames = [TOKEN_ROWS.to_frame()]
    changes: Counter[str] = Counter()
    n_sentences = 0
    for shard in Corpus((source,), options).shards():
        for tokens in map(formats.read, shard):
            sentences = n_sentences + np.repeat(np.arange(len(tokens.lengths)), tokens.lengths)
            frame = pl.DataFrame({"sentence": sentences, "form": pl.Series(tokens.forms)})
            tags = {name: tokens.tags.get(name, pl.lit("_")) for name in ("upos", "xpos")}
            frames.append(frame.with_columns(**tags))
            changes += tokens.changes
            n_sentences += len(tokens.lengths)
    return LabelFile(source.uri, tokens=_blanks_as_null(pl.concat(frames)), changes=changes)


def _read_table(source: Source, options: ReadingOptions, has_sentences: bool = False) -> LabelFile:
    """Read a table with a header: a row for each word, or else for each token or sentence."""
    table = tabular.open_table(source, options.encoding)
    word = find_any_column(WORD_COLUMNS, table.columns)
    tag = table.column(options.tag_column) if options.tag_column else None
    tag = tag or find_any_column(_TAG_COLUMNS, table.columns)
    sentence = find_any_column(SENTENCE_COLUMNS, table.columns)
    if not word or not tag:
        return _read_sentences(source, options)
    if has_sentences and not table.find("suggested"):
        return _read_sentences(source, replace(options, format="columns"))
    if sentence:  # a `tokens` table has both the form and the word, and the form keeps its case
        word = table.find("form") or word

    columns = {"word": word, "tag": tag, "fixed": table.find("fixed"), "sentence": sentence}
    present = {name: column for name, column in columns.items() if column}
    frames = [f.select(**present).cast(pl.String) for f in table.frames([*present.values()])]
    rows = pl.concat([pl.DataFrame(schema=dict.fromkeys(present, pl.String)), *frames])
    rows = _blanks_as_null(rows)
    lacks_word = rows["word"].is_null() & rows["tag"].is_not_null()
    if lacks_word.any():
        raise InputError(f"{table.place(lacks_word.arg_true()[0])}: this tag has no word")
    rows = rows.drop_nulls("word")
    if not isinstance(table, tabular.ParquetTable):
        rows = rows.with_columns(spreadsheets.unguard_words(rows["word"]))

    # A column called `sentence` may number the tokens' sentences, or give each word an example.
    if sentence and not rows["sentence"].str.contains(" .* ").any():
        numbers = pl.col("sentence").forward_fill().rle_id().cast(pl.Int64)
        return LabelFile(
            source.uri, tokens=rows.select(numbers, form="word", upos="tag", xpos="tag")
        )
    marks = rows.get_column("fixed", default=pl.repeat("", len(rows), eager=True))
    is_fixed = ~marks.fill_null("").str.to_lowercase().is_in(_MEANS_NO)
    return LabelFile(source.uri, words=rows.select("word", "tag", fixed=is_fixed))


def _read_partly_tagged_text(name: str, lines: list[str]) -> LabelFile:
    """Read a sentence on each line, in which some tokens are written as word/TAG."""
    token = pl.col("token")
    tag = token.str.extract(_TOKEN_WITH_TAG, 2)
    tokens = (
        pl.DataFrame({"token": [line.split() for line in lines if line.strip()]})
        .with_columns(sentence=pl.int_range(pl.len()))
        .explode("token")
        .select(
            "sentence",
            form=pl.coalesce(token.str.extract(_TOKEN_WITH_TAG, 1), token),
            upos=tag,
            xpos=tag,
        )
    )
    return LabelFile(name, tokens=tokens)


def _read_pairs(name: str, lines: list[str]) -> LabelFile:
    """Read a word and its tags on each line. Blank lines may make these the tokens of sentences."""
    filled = [line for line in lines if line.strip()]
    separator = classfiles.choose_separator(filled)
    rows = []
    block = 0
    for number, line in enumerate(lines, 1):
        if not line.strip():
            block += 1
        elif not re.match(r"#+ +\S+ ", line) or "\t" in line:  # else it is a comment
            word, *tags = _fields(line, separator)
            if not word or any(map(str.isdigit, tags[1:])) or len(tags) > 3:
                raise InputError(
                    f"{name}, line {number}: expected a word and its tag, but found {excerpt(line)}"
                    "; a table with other columns needs a header that names word and tag"
                )
            rows.append((block, word, " ".join(tags)))
    schema = {"sentence": pl.Int64, "word": pl.String, "tag": pl.String}
    pairs = _blanks_as_null(pl.DataFrame(rows, schema, orient="row"))
    if _blocks_are_sentences(lines):
        tokens = pairs.select("sentence", form="word", upos="tag", xpos="tag")
        return LabelFile(name, tokens=tokens)
    return LabelFile(name, words=pairs.select("word", "tag", fixed=False))


def _fields(line: str, separator: str) -> list[str]:
    """A line's word and tags. In a file of tabs, a line that was typed with a space is read too."""
    if separator == "\t" and "\t" not in line:
        return line.split()
    if line.startswith("\t"):
        return ["", line]
    return classfiles.split_fields(line.strip(), separator) or [""]


def _blanks_as_null(rows: pl.DataFrame) -> pl.DataFrame:
    columns = [name for name in ("tag", "upos", "xpos") if name in rows.columns]
    return rows.with_columns(pl.col(columns).replace(list(NO_TAG), None))
