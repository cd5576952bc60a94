"""Reading lists of words, and of words with their classes.

Such files come from other clustering programs, from editors and from spreadsheets.
"""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence

import polars as pl

from syntope_core.corpus import words as corpus_words
from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError, excerpt
from syntope_core.io import spreadsheets, streams
from syntope_core.io.sources import Source
from syntope_core.reading import decoding, sniffing
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.tables import dialect as delimited
from syntope_core.reading.tables import tabular
from syntope_core.reading.tables.column_names import find_any_column

# What a header may call the two columns.
_WORD_COLUMNS = ("word", "token", "form")
_CLASS_COLUMNS = ("class", "cluster", "class_id", "cluster_id", "tag", "label", "pos", "upos")
_COUNT_COLUMNS = ("count", "freq", "frequency")
_NAME_THE_COLUMNS = "give the file a header that names the columns word and class"
# ClusterCat cuts a long word short, even in the middle of a UTF-8 character. This matches the
# incomplete character, so that the file can still be read. The cut word matches none in a corpus.
_CUT_CHARACTER = re.compile(
    rb"(?<=[^\n]{40})([\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})(?=\t)"
)
# Clark's program writes "word class probability". It takes the blank line between sentences for a
# word, so one of its lines has no word.
_CLARKS_TRIPLE = re.compile(r"(?m)^\S+ \d+ [\d.e-]+ *$")
_CLARKS_BLANK = re.compile(r"(?m)^ \d+ [\d.e-]+ *$")
# Brown clustering writes a word's path in the tree as bits, then the word, then its count.
_BROWN_PATH = re.compile(r"[01]+\t[^\t]+\t[0-9]+")
# The separators of fields, in order of preference, and how a message shows each.
_SHOWN_SEPARATOR = {"\t": "⇥", ";": ";", ",": ",", "|": "|", " ": " "}


def _numbered_lines(source: Source, encoding: str) -> list[tuple[int, str]]:
    """A file's trimmed lines that are not blank, each with its number from 1."""
    content = streams.content(source)
    if decoding.encoding_of(content, encoding) == "utf-8":
        content = _CUT_CHARACTER.sub("…".encode(), content)
    text = decoding.text_of(content, source.uri, encoding, decoding.NAME_THE_ENCODING)
    if _CLARKS_BLANK.search(text) and _CLARKS_TRIPLE.search(text):
        text = _CLARKS_BLANK.sub("", text, count=1)
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        raise InputError(f"{source.uri}: the file is empty")
    return lines


def tagged_sentences(source: Source, encoding: str) -> Corpus | None:
    """The file as a corpus if it holds tagged sentences, or None if it is a list of words."""
    start = streams.peeked(streams.unpacked(streams.stored(source), source.uri))[0]
    if start.startswith(b"PAR1"):
        return None
    text = start.decode(decoding.encoding_of(start, encoding), "replace")
    head = decoding.tidied(text.encode(errors="replace")).decode()
    options = ReadingOptions(tokenize="spaces", encoding=encoding)
    format = sniffing.format_of(source.uri, head, options)
    lines = [line.strip() for line in head.split("\n") if line.strip()]
    if format == "tagged":  # a list can look like this too, but has one word|class on each line
        has_sentences = 2 * sum(len(line.split()) > 1 for line in lines) > len(lines)
    elif format == "columns":
        has_sentences = _columns_are_sentences(source.uri, head, lines, options)
    else:
        has_sentences = format == "conllu"
    return Corpus((source,), options) if has_sentences else None


def _columns_are_sentences(name: str, head: str, lines: list[str], options: ReadingOptions) -> bool:
    """Whether a file of columns is running text with one token a line, and not a list of words.

    Running text numbers its tokens, or else has blank lines between sentences and repeats some
    lines.
    """
    layout = sniffing.sniff(name, head, options)
    if not layout.tag_columns or layout.dialect or all(map(_BROWN_PATH.fullmatch, lines[:20])):
        return False  # a file with a header (it has a dialect) is read as a table
    is_numbered = layout.text_column == 1
    has_sentences = bool(re.search(r"\n\s*\n", head.strip()))
    return is_numbered or (has_sentences and len(set(lines)) < len(lines))


def words(source: Source, encoding: str) -> pl.Series:
    """The words of a vocabulary file, as they are written.

    The file has a word on each line, perhaps with its count; or is a table; or is tagged text.
    """
    corpus = tagged_sentences(source, encoding)
    if corpus:
        forms = (pl.Series(corpus_words.read(shard).forms).unique() for shard in corpus.shards())
        return pl.concat(forms).unique().sort()
    table = _read_if_table(source, encoding, needs_class=False)
    if table is not None:
        return table["word"]
    lines = _numbered_lines(source, encoding)
    return pl.Series([re.sub(r"\t.*| +[0-9]+$", "", line) for _, line in lines])


def read_classes(
    source: Source, encoding: str, warn: Callable[[str], object] = warnings.warn
) -> pl.DataFrame:
    """Read a file of classes into a frame with the string columns "word" and "class".

    The file holds pairs of word and class, Brown's paths, Clark's triples, or a table with a
    header.
    """
    table = _read_if_table(source, encoding, needs_class=True)
    if table is not None:
        return table
    lines = _numbered_lines(source, encoding)
    sample = [line for _, line in lines[:200]]
    separator = choose_separator(sample)
    rows = [(number, line, split_fields(line, separator)) for number, line in lines]
    rows = [row for row in rows if any(row[2])]
    widths = Counter(len(fields) for *_, fields in rows[:200])
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    if all(_BROWN_PATH.fullmatch(line) for line in sample[:20]):
        word_position, class_position = 1, 0
        expected_fields = ["bits", "word", "count"]
    else:
        word_position, class_position = 0, 1
        expected_fields = ["word", "class", "…"] if width > 2 else ["word", "class"]
    while len(rows) > 1:  # skip titles and comments at the top
        _, line, fields = rows[0]
        if len(fields) != 1 or " " not in line:
            break
        del rows[0]
    for number, line, fields in rows:
        if len(fields) != max(width, 2) or not fields[word_position] or not fields[class_position]:
            expected = _SHOWN_SEPARATOR[separator].join(expected_fields)
            raise InputError(
                f"{source.uri}, line {number}: expected {expected}, but found {excerpt(line)}"
            )
    if word_position == 0:
        _refuse_other_columns(source.uri, [fields for *_, fields in rows])
        if doubt := _doubt_about_classes([fields for *_, fields in rows]):
            warn(f"{source.uri}: {doubt}; {_NAME_THE_COLUMNS}")
    pairs = [(fields[word_position], fields[class_position]) for *_, fields in rows]
    return pl.DataFrame(pairs, {"word": pl.String, "class": pl.String}, orient="row")


def _refuse_other_columns(name: str, rows: list[list[str]]) -> None:
    """Refuse rows whose first two columns are plainly not the word and its class."""
    if len(rows) < 4:
        return
    first, second, *_ = zip(*rows[1:], strict=True)
    if rows[0][0].lower() in _WORD_COLUMNS and _are_whole(second) and not _are_whole(rows[0][1:2]):
        raise InputError(
            f"{name} has no column class, only {', '.join(rows[0])}; {_NAME_THE_COLUMNS}"
        )
    if (
        _are_whole(first)
        and not any(map(str.isdecimal, second[:3]))
        and len({*second}) > len(rows) / 2
    ):
        raise InputError(
            f"{name} has numbers in its first column, and not words; {_NAME_THE_COLUMNS}"
        )


def _doubt_about_classes(rows: list[list[str]]) -> str | None:
    """Why the second column of some rows may not be the class, or their first row no word's."""
    if len(rows) < 4:
        return None
    _, second, *further = zip(*rows, strict=True)
    n_classes = len({*second})
    if _are_whole(second[1:]) and not _are_whole(second[:1]):
        return f"{excerpt(rows[0][0])} looks like a header, but was read as a word"
    is_probability = bool(further) and any("." in value[1:] for value in further[0])
    has_coarser_column = bool(further) and 1 < len({*further[0]}) < n_classes and not is_probability
    # Programs number their classes without gaps, or else give them paths of bits.
    has_gaps = _are_whole(second) and max(map(float, second)) > 3 * n_classes >= 30
    if has_coarser_column or (has_gaps and not {*"".join(second)} <= {"0", "1"}):
        return "the second column was read as the class, but looks like counts, ids or lemmas"
    return None


def _are_whole(values: Sequence[str]) -> bool:
    return all(map(str.isdecimal, values))


def choose_separator(sample: list[str]) -> str:
    """The first separator that most lines have, or else a tab."""
    for separator in _SHOWN_SEPARATOR:
        if 2 * sum(separator in line for line in sample) > len(sample):
            return separator
    return "\t"


def split_fields(line: str, separator: str) -> list[str]:
    """Split a line into trimmed fields. A word may itself be, or begin with, a quotation mark."""
    if separator == " ":
        return line.split()
    # A clustering program never quotes fields. A spreadsheet quotes those with a quote or a comma
    # in them, or else all. So a line with tabs is parsed as quoted only if it looks like that.
    if separator == "\t" and not re.match(r'"[^\t]*(""|,)[^\t]*"\t|"[^\t]+"\t+"', line):
        return [field.strip() for field in re.split(r"\t+", line)]
    fields = next(delimited.parse_rows([line], separator, strict=False), (0, []))[1]
    while fields and not fields[-1].strip():
        fields.pop()
    return [field.strip() for field in fields]


def _read_if_table(source: Source, encoding: str, needs_class: bool) -> pl.DataFrame | None:
    """The words, and classes if needed, of a table. None if the file is no table.

    A file is a table if it is Parquet, or if a header near its top names the columns.
    """
    is_parquet = source.read(0, 4) == b"PAR1"
    if not is_parquet:
        top_rows = (
            re.split(r'[\t;,|"]+', line.lower())
            for _, line in _numbered_lines(source, encoding)[:12]
        )
        names = [{name.strip() for name in row} - {""} for row in top_rows]
        others = {*_CLASS_COLUMNS, *_COUNT_COLUMNS}
        if not any(row & {*_WORD_COLUMNS} and row & others for row in names):
            return None
    table = tabular.open_table(source, encoding)
    found = {"word": find_any_column(_WORD_COLUMNS, table.columns) or table.column("word")}
    if needs_class:
        found["class"] = find_any_column(_CLASS_COLUMNS, table.columns) or table.column("class")
    frames = [frame.select(**found).cast(pl.String) for frame in table.filled(list(found.values()))]
    rows = pl.concat(frames)
    return rows if is_parquet else rows.with_columns(map(spreadsheets.unguard, rows))
