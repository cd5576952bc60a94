"""Files of words, and of words with classes, as clusterers, editors and spreadsheets write them."""

import re
from collections import Counter

import polars as pl

from syntope_core import decoding, tabular
from syntope_core.corpus import streams
from syntope_core.corpus.sources import Source
from syntope_core.errors import InputError, excerpt

_WORD, _CLASS = ("word", "token", "form"), ("class", "cluster", "tag", "label", "pos", "upos")
# ClusterCat cuts a long word short, even inside a character. That word then matches none.
_CUT_CHARACTER = re.compile(
    rb"(?<=[^\n]{40})([\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})(?=\t)"
)
# Clark's program takes the blank line between sentences for a word, and lists it among its triples.
_CLARKS_TRIPLE, _CLARKS_BLANK = (re.compile(rf"(?m)^{w} \d+ [\d.e-]+ *$") for w in (r"\S+", ""))
_SEPARATORS = {"\t": "⇥", ";": ";", ",": ",", "|": "|", " ": " "}


def _lines(source: Source, encoding: str) -> list[tuple[int, str]]:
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


def words(source: Source, encoding: str) -> pl.Series:
    """One a line, each perhaps with its count."""
    if (table := _table(source, encoding, needs_class=False)) is not None:
        return table["word"]
    return pl.Series([re.sub(r"\t.*| +[0-9]+$", "", line) for _, line in _lines(source, encoding)])


def classes(source: Source, encoding: str) -> pl.DataFrame:
    """(word, class), from pairs, Brown's paths, Clark's triples, or a table with a header."""
    if (table := _table(source, encoding, needs_class=True)) is not None:
        return table
    lines = _lines(source, encoding)
    sample = [line for _, line in lines[:200]]
    separator = next(
        (s for s in _SEPARATORS if 2 * sum(s in line for line in sample) > len(sample)), "\t"
    )
    rows = [(number, line, _fields(line, separator)) for number, line in lines]
    rows = [row for row in rows if any(row[2])]
    widths = Counter(len(fields) for *_, fields in rows[:200])
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    if all(re.fullmatch(r"[01]+\t[^\t]+\t[0-9]+", line) for line in sample[:20]):
        word, label, shape = 1, 0, ["bits", "word", "count"]
    else:
        word, label, shape = 0, 1, ["word", "class", *["…"] * (width > 2)]
    while rows[1:] and len(rows[0][2]) == 1 and " " in rows[0][1]:  # a title, or a comment
        del rows[0]
    for number, line, fields in rows:
        if len(fields) != max(width, 2) or not fields[word] or not fields[label]:
            expected = _SEPARATORS[separator].join(shape)
            raise InputError(
                f"{source.uri}, line {number}: expected {expected}, but found {excerpt(line)}"
            )
    pairs = [(fields[word], fields[label]) for *_, fields in rows]
    return pl.DataFrame(pairs, {"word": pl.String, "class": pl.String}, orient="row")


def _fields(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    # A clusterer never quotes, and a spreadsheet quotes what has a quote or a comma in it.
    if separator == "\t" and not re.match(r'"[^\t]*(""|,)[^\t]*"\t|"[^\t]+"\t+"', line):
        return [field.strip() for field in re.split(r"\t+", line)]
    fields = next(tabular.records([line], separator, strict=False), (0, []))[1]
    while fields and not fields[-1].strip():
        fields.pop()
    return [field.strip() for field in fields]


def _table(source: Source, encoding: str, needs_class: bool) -> pl.DataFrame | None:
    """The file as a table, if a header near its top names the columns."""
    if source.read(0, 4) != b"PAR1":
        top = (re.split(r'[\t;,|"]+', line.lower()) for _, line in _lines(source, encoding)[:12])
        names = [{name.strip() for name in row} - {""} for row in top]
        if not any(row & {*_WORD} and row & {*_CLASS, "count"} for row in names):
            return None
    table = tabular.open_table(source, encoding)
    wanted = {"word": _WORD} | ({"class": _CLASS} if needs_class else {})
    found = {
        name: next(filter(None, map(table.find, names)), None) or table.column(name)
        for name, names in wanted.items()
    }
    frames = [frame.select(**found).cast(pl.String) for frame in table.filled(list(found.values()))]
    # Our own CSV export keeps a spreadsheet from running a word as a formula.
    return pl.concat(frames).with_columns(pl.col("word").str.replace(r"^'([=+\-@].)", "$1"))
