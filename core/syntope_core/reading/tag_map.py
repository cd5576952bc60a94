"""The file of `--tag-map`: on each line, a tag and what it is to be called."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from syntope_core.errors import InputError, excerpt
from syntope_core.io import streams
from syntope_core.io.sources import Source
from syntope_core.reading import decoding
from syntope_core.reading.options import TagMapLines
from syntope_core.reading.tables.dialect import find_delimiter, parse_rows
from syntope_core.reading.tags import NO_TAG, UNIVERSAL_TAGS, tags_in_cells

_ARROW = re.compile(r"(?<=\S)(?:\s*(?:[-=]+>|→)\s*| += +|: +)(?=\S)")
_OR = " or "
_OLD = re.compile(r"(?i)(?:from|old|source|original)(?:[ _]?tag)?|tag")
_NEW = re.compile(r"(?i)(?:to|new|target|upos|ud|universal)(?:[ _]?(?:tag|name))?\d?")
_COMMENT = re.compile(r"#+ +\S+ +\S")  # but "# SYM" is a row


@dataclass(frozen=True)
class TagMap:
    """Renames tags in one step, so that two can be swapped. A tag that it lacks stays.

    A tag with no new name is dropped. One with several stands for any of them. They keep their
    order, since a listed word's first tag is taken for its commonest.
    """

    lines: TagMapLines = ()

    @cached_property
    def names(self) -> dict[str, tuple[str, ...]]:
        return dict(self.lines)

    def of(self, tag: str) -> tuple[str, ...]:
        spelt = tag.upper() if tag.upper() in UNIVERSAL_TAGS else tag.replace("_", " ")
        return self.names.get(tag, self.names.get(spelt, (tag,)))

    def for_labels(self) -> "TagMap":
        """The line "VERB: VERB AUX" only widens a dictionary's VERB. A person means VERB."""
        lines = ((tag, (tag,) if tag in names else names) for tag, names in self.lines)
        return TagMap(tuple(lines))

    def of_tokens(self, tags: pl.Series) -> pl.Series:
        """With `_` for a tag that is dropped, and "A or B" for one that has several names."""
        tags = tags.str.normalize("NFC")
        names = {tag: self.of(tag) for tag in tags.drop_nulls().unique()}
        return tags.replace({tag: _OR.join(of) or "_" for tag, of in names.items()})

    def undecided(self) -> list[str]:
        """What `of_tokens` gives for the tags that have several names."""
        return [_OR.join(names) for _, names in self.lines if names[1:]]

    def of_rows(self, rows: pl.DataFrame, column: str, is_list: bool) -> pl.DataFrame:
        """A listed word gets a row for each name of its tag. A token needs one, or has no tag."""
        renamed = self.of_tokens(rows[column]).replace("_", None)
        tag = pl.col(column)
        is_undecided = tag.is_in(self.undecided())
        rows = rows.with_columns(renamed)
        if not is_list:
            return rows.with_columns(pl.when(~is_undecided).then(tag))
        names = pl.when(is_undecided).then(tag.str.split(_OR)).otherwise(pl.concat_list(tag))
        return rows.with_columns(names).explode(column)

    def merged_away(self, tags: Iterable[str]) -> dict[str, str]:
        """The new names of those of a tagger's tags that no gold token can have any more."""
        left = {name for names in self.names.values() for name in names}
        gone = [tag for tag in tags if tag not in left and len(self.names.get(tag, ())) == 1]
        return {tag: self.names[tag][0] for tag in gone}


def read_tag_map(source: Source, encoding: str) -> TagMap:
    content = streams.content(source)
    decoding.refuse_if_utf8_too(content, encoding, source.uri)
    text = decoding.text_of(content, source.uri, encoding)
    lines = {
        number: line if "\t" in line else _ARROW.sub("\t", line, count=1)
        for number, line in enumerate(unicodedata.normalize("NFC", text).split("\n"), 1)
        if re.search(r"[^\s,;]", line) or re.fullmatch(r"[,;]\s+[,;]\s*", line)
        if "\t" in line or not _COMMENT.match(line)
    }
    delimiter = find_delimiter(list(lines.values()), "\t;,") or "\t"
    rows = {number: _cells(line, delimiter) for number, line in lines.items()}
    rows = _below_header(rows)
    if not rows:
        raise InputError(f"{source.uri} is empty; write a tag and its new name on each line")

    tags = tags_in_cells(cell for row in rows.values() for cell in row[1:])
    names: dict[str, list[str]] = {}
    for number, (old, *cells) in rows.items():
        new = [tag for cell in cells for tag in tags[cell] if tag]
        if old in NO_TAG or not new:
            raise InputError(
                f"{source.uri}, line {number}: expected a tag and its new name, or _ to drop the "
                f"tag, but found {excerpt(lines[number])}"
            )
        if old not in new and {*new} & UNIVERSAL_TAGS and any(map(str.islower, new)):
            raise InputError(
                f"{source.uri}, line {number}: {excerpt(lines[number])} seems to have a note after "
                "its tags; for a column of notes, start the file with the header from, to, note"
            )
        names.setdefault(old, []).extend(new)
        if "_" in names[old] and {*names[old]} != {"_"}:
            raise InputError(f"{source.uri}, line {number}: {excerpt(old)} is dropped and renamed")
    kept = {old: [tag for tag in dict.fromkeys(new) if tag != "_"] for old, new in names.items()}
    return TagMap(tuple((old, tuple(new)) for old, new in kept.items()))


def _cells(line: str, delimiter: str) -> list[str]:
    """In any map, a line may be typed with spaces. A tag may be a quotation mark."""
    delimiter = "\t" if "\t" in line.strip() else delimiter
    if delimiter not in line.strip():
        return line.split()
    is_quoted = line.count('"') % 2 == 0 and not line.startswith('"\t')
    _, cells = next(parse_rows([line], delimiter, is_quoted, strict=False), (0, [""]))
    return [cell.strip() for cell in cells]


def _below_header(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """A header says which columns have the tags. Any others are notes."""
    for line, header in rows.items():
        old = [at for at, name in enumerate(header) if _OLD.fullmatch(name)]
        new = [at for at, name in enumerate(header) if _NEW.fullmatch(name)]
        if old and new:
            places = [old[0], *new]
            padded = {number: row + [""] * len(header) for number, row in rows.items()}
            return {n: [row[at] for at in places] for n, row in padded.items() if n > line}
    return rows
