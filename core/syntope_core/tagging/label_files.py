"""Reading one file of labels: a list of words, a table, or wholly or partly tagged sentences."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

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
from syntope_core.tagging import label_sniffing
from syntope_core.tagging.labels import WORD_LABELS
from syntope_core.tagging.tagsets import NO_TAG, UNIVERSAL_TAGS

TOKEN_ROWS = pl.Schema(
    {"sentence": pl.Int64(), "form": pl.String(), "upos": pl.String(), "xpos": pl.String()}
)

_COMMENT = r"#+ +(?![A-Z]+$)\S"  # but "# SYM" is a label
# What the column `fixed` may hold.
_MEANS_YES = ("1", "yes", "y", "true", "x", "fixed")
_MEANS_NO = ("", "0", "no", "n", "false", "-")


@dataclass(frozen=True)
class LabelFile:
    """What one file says, as it is written. A missing tag is null."""

    name: str
    words: pl.DataFrame = field(default_factory=WORD_LABELS.to_frame)
    tokens: pl.DataFrame = field(default_factory=TOKEN_ROWS.to_frame)
    changes: Counter[str] = field(default_factory=Counter)  # what was not read as written

    def __str__(self) -> str:
        """The words that finish "the file was read as …"."""
        if len(self.tokens):
            return f"{self.tokens['sentence'].n_unique():,} sentence(s)"
        return f"a list of {self.words['word'].n_unique():,} word(s)"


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
    header = label_sniffing.find_header(lines)
    if header is not None:
        return _read_table(source, options, label_sniffing.number_blocks(lines[header + 1 :]))
    if format == "tagged" and any(len(line.split()) > 1 for line in lines):
        return _read_sentences(source, options)
    if format == "text" and "\t" not in text and label_sniffing.has_tokens_with_tags(text):
        return _read_partly_tagged_text(source.uri, lines)
    if format == "columns" and _has_more_than_word_and_tags(source, options):
        return _read_sentences(source, options)
    return _read_pairs(source.uri, lines)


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


def _read_table(source: Source, options: ReadingOptions, blocks: Sequence[int] = ()) -> LabelFile:
    """Read a table with a header: a row for each word, or else for each token or sentence.

    `blocks` numbers the stretches between blank lines that the rows of a text file are in.
    """
    table = tabular.open_table(source, options.encoding)
    word = find_any_column(WORD_COLUMNS, table.columns)
    tag = table.column(options.tag_column) if options.tag_column else None
    tag = tag or find_any_column(label_sniffing.TAG_COLUMNS, table.columns)
    sentence = find_any_column(SENTENCE_COLUMNS, table.columns)
    if not word or not tag:
        return _read_sentences(source, options)
    if sentence:  # a `tokens` table has both the form and the word, and the form keeps its case
        word = table.find("form") or word

    columns = {"word": word, "tag": tag, "fixed": table.find("fixed"), "sentence": sentence}
    present = {name: column for name, column in columns.items() if column}
    frames = [f.select(**present).cast(pl.String) for f in table.frames([*present.values()])]
    rows = pl.concat(
        [pl.DataFrame(schema=dict.fromkeys(columns, pl.String)), *frames], how="diagonal"
    )
    rows = _blanks_as_null(rows).with_columns(pl.col("fixed").fill_null("").str.to_lowercase())
    _check_rows(rows, table)
    if not isinstance(table, tabular.ParquetTable):
        rows = rows.with_columns(spreadsheets.unguard_words(rows["word"]))
    rows = rows.with_columns(pl.col("fixed").is_in(_MEANS_YES))

    are_tokens = False
    if label_sniffing.column_numbers_sentences(rows["sentence"]):
        rows = rows.with_columns(pl.col("sentence").forward_fill().rle_id().cast(pl.Int64))
        are_tokens = True
    elif len(blocks) == len(rows) and not table.find("suggested"):
        rows = rows.with_columns(sentence=pl.Series(blocks, dtype=pl.Int64))
        are_tokens = label_sniffing.blocks_are_sentences(rows)
    return _as_label_file(
        source.uri, rows.drop_nulls("word"), are_tokens and not rows["fixed"].any()
    )


def _check_rows(rows: pl.DataFrame, table: tabular.Table) -> None:
    lacks_word = rows["word"].is_null() & rows["tag"].is_not_null()
    if lacks_word.any():
        raise InputError(f"{table.place(lacks_word.arg_true()[0])}: this tag has no word")
    is_unclear = ~rows["fixed"].is_in([*_MEANS_YES, *_MEANS_NO])
    if is_unclear.any():
        row = is_unclear.arg_true()[0]
        raise InputError(
            f"{table.place(row)}: the column fixed takes yes or no, "
            f"not {excerpt(rows['fixed'][row])}"
        )


def _as_label_file(name: str, rows: pl.DataFrame, are_tokens: bool) -> LabelFile:
    """From rows of (sentence, word, tag, fixed)."""
    if are_tokens:
        return LabelFile(name, tokens=rows.select("sentence", form="word", upos="tag", xpos="tag"))
    return LabelFile(name, words=rows.select("word", "tag", "fixed"))


def _read_partly_tagged_text(name: str, lines: list[str]) -> LabelFile:
    """Read a sentence on each line, in which some tokens are written as word/TAG."""
    token = pl.col("token")
    tag = token.str.extract(label_sniffing.TOKEN_WITH_TAG, 2)
    tokens = (
        pl.DataFrame({"token": [line.split() for line in lines if line.strip()]})
        .with_columns(sentence=pl.int_range(pl.len()))
        .explode("token")
        .select(
            "sentence",
            form=pl.coalesce(token.str.extract(label_sniffing.TOKEN_WITH_TAG, 1), token),
            upos=tag,
            xpos=tag,
        )
    )
    return LabelFile(name, tokens=tokens)


def _read_pairs(name: str, lines: list[str]) -> LabelFile:
    """Read a word and its tags on each line. Blank lines may make these the tokens of sentences."""
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    separator = classfiles.choose_separator([line for _, line in filled])
    entries = [
        (number, block, _fields(line, separator))
        for (number, line), block in zip(filled, label_sniffing.number_blocks(lines), strict=True)
        if "\t" in line or not re.match(_COMMENT, line)
    ]
    # A third field is taken for a second tag only if it is a tag elsewhere. It may be a gloss.
    known_tags = UNIVERSAL_TAGS | {fields[1] for _, _, fields in entries if len(fields) > 1}
    rows = []
    for number, block, (word, *tags) in entries:
        if not word or not known_tags.issuperset(tags):
            raise InputError(
                f"{name}, line {number}: expected a word and its tag, but found "
                f"{excerpt(lines[number - 1])}; a table with other columns needs a header that "
                "names word and tag, and a sentence needs its tags in capitals, as in word/TAG"
            )
        rows.append((block, word, ", ".join(tags), False))
    schema = {"sentence": pl.Int64()} | WORD_LABELS
    pairs = _blanks_as_null(pl.DataFrame(rows, schema, orient="row"))
    return _as_label_file(name, pairs, label_sniffing.blocks_are_sentences(pairs))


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
