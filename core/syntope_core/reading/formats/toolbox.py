"""Toolbox's dictionaries, with the markers of MDF, which FieldWorks and Lexique Pro also write.

A field is a backslash, a marker and a text that may go on over several lines. An entry starts at
each headword, and a subentry within it has parts of speech and variants of its own.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from syntope_core.reading.layout import FileLayout, Sample
from syntope_core.reading.pieces import Piece
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tokens import Tokens

# FieldWorks adds the writing system to a marker, as in \ps_en.
_FIELD = re.compile(r"^[ \t]*\\([^\s_]*)\S*(.*(?:\n(?![ \t]*\\).*)*)", re.MULTILINE)
_HEADWORD = re.compile(r"^[ \t]*\\lx(?:_\S+)?\s", re.MULTILINE)
_INFLECTED = re.compile(r"pl|sg|pdv|rd|[1-4][sdpei]")  # the markers of a paradigm's forms
_HOMONYM_NUMBER = re.compile(r"(?<=[^\d\s_])[ _]?[0-9₀-₉⁰¹²³⁴-⁹]{1,2}$")
_AFFIX = re.compile(r"^[-=]\w|\w[-=]$")
_TONE_NUMBERS = 0.9  # with digits in such a share of the headwords, those are their tones


@dataclass
class _Entry:
    """A headword or a subentry, and the texts of its other fields."""

    headword: str
    fields: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def has_entries(sample: Sample) -> bool:
    return bool(_HEADWORD.search(sample.text))


def _layout(sample: Sample) -> FileLayout:
    return FileLayout(
        "toolbox",
        text_column="\\lx",
        tag_columns={"upos": "\\ps"},
        may_be_list=True,
        is_list=True,
        is_read_whole=True,
    )


def _entries(text: str) -> list[_Entry]:
    entries = [_Entry("")]  # the file's header
    for marker, lines in _FIELD.findall(text):
        content = " ".join(lines.split())
        if marker in ("lx", "se"):
            entries.append(_Entry(content))
        elif content:
            entries[-1].fields[marker].append(content)
    return [entry for entry in entries if entry.headword]


def _rows(entries: list[_Entry]) -> Iterator[tuple[str, str, str]]:
    """(form, tags, lemma). A variant is its own lemma, since it is no inflection of the headword.

    A minor entry with no part of speech has that of the main entry that it points to.
    """
    n_numbered = sum(bool(re.search(r"[\d¹²³⁴⁵]", entry.headword)) for entry in entries)
    has_tone_numbers = n_numbered > _TONE_NUMBERS * len(entries)

    def forms(texts: list[str]) -> list[str]:
        uncommented = (re.sub(r" \(.*?\)", "", text) for text in texts)
        listed = [form for text in uncommented for form in re.split(r"(?<=\S) ?[,;] ", text)]
        return listed if has_tone_numbers else [_HOMONYM_NUMBER.sub("", form) for form in listed]

    tags_of: dict[str, list[str]] = defaultdict(list)  # by headword, with and without its number
    for entry in entries:
        for headword in forms([entry.headword]):
            numbered = (headword + number for number in entry.fields["hm"])
            for name in {headword, entry.headword, *numbered}:
                tags_of[name] += entry.fields["ps"]
    for entry in entries:
        fields = entry.fields
        of_main = [tag for main in fields["mn"] for tag in tags_of[re.sub(r"[ _](?=\d)", "", main)]]
        tags = ", ".join(dict.fromkeys(fields["ps"] or of_main)) or "_"
        lemma = forms(fields["lc"] or [entry.headword])[0]
        inflected = [text for it in fields if _INFLECTED.fullmatch(it) for text in fields[it]]
        lemmas = {form: form for form in forms(fields["va"])}
        lemmas |= dict.fromkeys(forms([entry.headword, *fields["lc"], *inflected]), lemma)
        yield from ((form, tags, its) for form, its in lemmas.items())


def _read(piece: Piece, report: ReadingReport) -> Tokens:
    rows = list(_rows(_entries(piece.read(report).decode())))
    words = [row for row in rows if not _AFFIX.search(row[0])]
    report.notes["affix(es) were left out"] += len(rows) - len(words)
    table = pl.DataFrame(words, dict.fromkeys(["word", "upos", "lemma"], pl.String), orient="row")
    tags = {kind: table[kind] for kind in ("upos", *piece.options.analyses) if kind in table}
    return Tokens(table["word"].to_arrow(), np.ones(len(table), np.int64), report, tags)


TOOLBOX = Reader(
    lambda sample: sample.options.expects == "dictionary" and has_entries(sample), _layout, _read
)
