"""The text of an XML or HTML document, with a blank line between its paragraphs.

It is written as WikiExtractor does: with entities, and with a line for each <doc>.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from html.entities import name2codepoint
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from syntope_core.errors import InputError
from syntope_core.io.streams import Chunks
from syntope_core.reading.formats.text import layout_within_markup, read_documents
from syntope_core.reading.layout import Sample
from syntope_core.reading.reader import Reader
from syntope_core.reading.report import ReadingReport

_HTML_START = r"(?i)\s*(<\?xml[^>]*>\s*)?<(!doctype html|html\b)"
# The elements that hold running text. Within one, an unknown element is a phrase.
_PARAGRAPHS = {
    *("p", "li", "td", "th", "dd", "dt", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "caption"),
    *("figcaption", "s", "l", "ab", "head", "u", "sp", "item", "cell", "speaker"),
}
_HTML_BLOCKS = {
    *("div", "br", "hr", "ul", "ol", "dl", "table", "tr", "article", "section", "main", "aside"),
    *("header", "footer", "nav", "blockquote", "body", "address", "button", "center", "details"),
    *("figure", "form", "option", "summary"),
}
_BLOCKS = _PARAGRAPHS | _HTML_BLOCKS | {"lg", "list", "row", "stage"}
_PHRASES = {"hi", "emph", "foreign", "name", "persname", "placename", "term", "b", "i", "em"}
_SPACED = {"w", "pc", "lb", "pb", "cb"}  # TEI's tokens, and its breaks of lines, pages and columns
_LEFT_OUT = {"teiheader", "script", "style", "template", "note", "fw", "del", "rdg", "rt", "rp"}
_LEFT_OUT_OF_A_CHOICE = {"sic", "orig", "abbr"}  # each has its correction beside it


def _is_html(sample: Sample) -> bool:
    has_suffix = sample.suffix in ("html", "htm", "xhtml") and "<" in sample.text
    return has_suffix or bool(re.match(_HTML_START, sample.text))


def _paragraphs(sample: Sample, chunks: Chunks, report: ReadingReport, is_html: bool) -> Chunks:
    """From a document in UTF-8 to its text.

    No DTD or external entity is ever loaded. HTML's entities, such as &eacute;, stand in for a DTD.
    """
    from lxml import etree

    class HtmlEntities(etree.Resolver):  # type: ignore[misc]
        """Answers every request for another file."""

        def resolve(self, url: str, public_id: str, context: Any) -> Any:
            declarations = (f'<!ENTITY {n} "&#38;#{code};">' for n, code in name2codepoint.items())
            return self.resolve_string("".join(declarations), context)

    collector = _TextCollector(is_html, report)
    settings: dict[str, Any] = {"target": collector, "encoding": "utf-8", "huge_tree": True}
    parser = etree.HTMLParser(**settings) if is_html else etree.XMLParser(load_dtd=True, **settings)
    parser.resolvers.add(HtmlEntities())
    try:
        for chunk in chunks:
            parser.feed(chunk)
            yield from collector.take_paragraphs()
        parser.close()
        for entry in parser.feed_error_log.filter_types(etree.ErrorTypes.WAR_UNDECLARED_ENTITY):
            report.losses[f"use(s) of an entity were left out: {entry.message}"] += 1
    except etree.XMLSyntaxError as error:
        if not sample.options.skip_errors:
            raise InputError(
                f"{sample.name} is not well-formed XML: {error.msg}; --input-format html reads any "
                "markup, --input-format text keeps it as words, and --skip-errors stops there"
            ) from None
        report.losses[f"file(s) were read only up to their damage: {sample.name}, {error.msg}"] += 1
    collector.end_paragraph()
    yield from collector.take_paragraphs()


@dataclass
class _Element:
    """An element that has been opened, and not yet closed."""

    name: str
    is_block: bool
    is_left_out: bool
    holds_text: bool  # whether it is known to hold running text


class _TextCollector:
    """A target for lxml's parsers, which calls it for each tag and each run of text."""

    def __init__(self, is_html: bool, report: ReadingReport) -> None:
        self._report = report
        self._is_html = is_html
        self._open = [_Element("", True, False, holds_text=is_html)]
        self._runs: list[str] = []  # of the current paragraph
        self._lines: list[str] = []
        self._continues_word = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition("}")[2].lower()
        parent = self._open[-1]
        is_left_out = name in _LEFT_OUT or (name == "head" and parent.name == "html")
        is_left_out |= name in _LEFT_OUT_OF_A_CHOICE and parent.name == "choice"
        if is_left_out and not parent.is_left_out:
            self._report.notes[f"element(s) <{name}> were left out"] += 1
        is_left_out |= parent.is_left_out
        is_phrase = parent.holds_text or name in _SPACED or name in _PHRASES
        # These are TEI's sentence and utterance, but within a line they strike out and underline.
        self._is_html &= not name.startswith("tei")
        is_styling = name in ("s", "u") and (self._is_html or any(map(str.strip, self._runs)))
        is_block = not is_left_out and not is_styling and (name in _BLOCKS or not is_phrase)
        holds_text = parent.holds_text or name in _PARAGRAPHS
        self._open.append(_Element(name, is_block, is_left_out, holds_text))
        if "word" in attributes or "form" in attributes:
            self._report.losses["element(s) have a word in an attribute, which is not read"] += 1
        is_in_word = (
            name == "lb" and self._runs and re.search(r"\w-$", self._runs[-1][-9:].rstrip())
        )
        if name == "doc" and not is_left_out:
            self.end_paragraph()
            pairs = (f" {n.rpartition('}')[2]}={quoteattr(v)}" for n, v in attributes.items())
            self._lines.append(f"<doc{''.join(pairs)}>\n")
        elif is_block:
            self.end_paragraph()
        elif attributes.get("break", "no" if is_in_word else None) == "no":
            self._runs = ["".join(self._runs).rstrip().removesuffix("-")]
            self._continues_word = True
        elif name in _SPACED and not is_left_out:
            self._runs.append(" ")

    def data(self, text: str) -> None:
        element = self._open[-1]
        if self._continues_word:
            text = text.lstrip()
            self._continues_word = not text
        if not element.is_left_out:
            self._runs.append(text)
            element.holds_text |= bool(text.strip())

    def end(self, tag: str) -> None:
        element = self._open.pop()
        if element.is_block:
            self.end_paragraph()
        elif element.name in ("w", "pc") and not element.is_left_out:
            self._runs.append(" ")

    def close(self) -> None:
        """Called at the document's end."""

    def end_paragraph(self) -> None:
        if paragraph := " ".join("".join(self._runs).split()):
            self._lines.append(f"{escape(paragraph)}\n\n")
        self._runs = []

    def take_paragraphs(self) -> Iterator[bytes]:
        """The paragraphs that have ended since the last call, if there are any."""
        if self._lines:
            yield "".join(self._lines).encode()
        self._lines = []


HTML = Reader(
    _is_html,
    partial(layout_within_markup, format="html"),
    read_documents,
    partial(_paragraphs, is_html=True),
)
XML = Reader(
    lambda sample: sample.is_xml,
    partial(layout_within_markup, format="xml"),
    read_documents,
    partial(_paragraphs, is_html=False),
)
