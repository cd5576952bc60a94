"""Files of words, and of words with classes, as clusterers, editors and spreadsheets write them."""

import re
from collections import Counter

import polars as pl

from syntope_core.corpus import sniffing
from syntope_core.corpus import words as corpus_words
from syntope_core.corpus.options import Options
from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError, excerpt
from syntope_core.io import decoding, streams, tabular
from syntope_core.io.sources import Source

_WORD, _CLASS = ("word", "token", "form"), ("class", "cluster", "tag", "label", "pos", "upos")
# ClusterCat cuts a long word short, even inside a character. That word then matches none.
_CUT_CHARACTER = re.compile(
    rb"(?<=[^\n]{40})([\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})(?=\t)"
)
# Clark's program takes the blank line between sentences for a word, and lists it among its triples.
_CLARKS_TRIPLE, _CLARKS_BLANK = (re.compile(rf"(?m)^{w} \d+ [\d.e-]+ *$") for w in (r"\S+", ""))
_BROWN_PATH = re.compile(r"[01]+\t[^\t]+\t[0-9]+")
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


def tagged_sentences(source: Source, encoding: str) -> Corpus | None:
    """The file as a corpus, if it holds sentences with tags, and not a list of words."""
    start = streams.peeked(streams.unpacked(streams.stored(source), source.uri))[0]
    if start.startswith(b"PAR1"):
        return None
    text = start.decode(decoding.encoding_of(start, encoding), "replace")
    head = decoding.tidied(text.encode(errors="replace")).decode()
    options = Options(tokenize="spaces", encoding=encoding)
    format = sniffing.format_of(source.uri, head, options)
    lines = [line.strip() for line in head.split("\n") if line.strip()]
    if format == "tagged":  # but word|class, one pair a line, is a list
        is_text = 2 * sum(len(line.split()) > 1 for line in lines) > len(lines)
    elif format == "columns":
        is_text = _is_one_token_a_line(source.uri, head, lines, options)
    else:
        is_text = format == "conllu"
    return Corpus((source,), options) if is_text else None


def _is_one_token_a_line(name: str, head: str, lines: list[str], options: Options) -> bool:
    """A list has columns too, but it neither numbers its lines nor repeats them in sentences."""
    form = sniffing.sniff(name, head, options)
    if not form.tags or form.dialect or all(map(_BROWN_PATH.fullmatch, lines[:20])):
        return False  # a header (the dialect) names the columns of any table, tokens or not
    is_numbered = form.text == 1
    has_sentences = bool(re.search(r"\n\s*\n", head.strip()))
    return is_numbered or (has_sentences and len(set(lines)) < len(lines))


def words(source: Source, encoding: str) -> pl.Series:
    """One a line, each perhaps with its count; or the words of tagged sentences."""
    if corpus := tagged_sentences(source, encoding):
        forms = (pl.Series(corpus_words.read(shard).forms).unique() for shard in corpus.shards())
        return pl.concat(forms).unique().sort()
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
    if all(_BROWN_PATH.fullmatch(line) for line in sample[:20]):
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
