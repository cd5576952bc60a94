"""How a file is written, as far as its name, its first lines and the user's options tell."""

import re
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from syntope_core.reading.format_table import FORMATS
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.tables.column_names import is_header
from syntope_core.reading.tables.dialect import Dialect

MARKUP_LINE = r"^[ \t]*</?[A-Za-z][\w:.-]*(?: [^\t\n=]*=[^\t\n]*| ?/?)>[ \t]*$"  # one whole tag


@dataclass(frozen=True)
class Sample:
    """The start of a file, from which its format and its layout are told."""

    name: str
    text: str  # in whole lines, unless it has only one
    options: ReadingOptions
    long_line: str = ""  # a first record whole, if `text` cuts it short and its id is wanted

    @cached_property
    def lines(self) -> list[str]:
        """The lines that are not blank."""
        return [line for line in self.text.split("\n") if line.strip()]

    @cached_property
    def suffix(self) -> str:
        return re.sub(r"\.(gz|xz|zst|bz2)$", "", self.name.lower()).rpartition(".")[2]

    @cached_property
    def dialect(self) -> Dialect:
        """How the file is written, if it is a table."""
        return Dialect.sniff(self.text, self.name, partial(is_header, options=self.options))

    @cached_property
    def has_header(self) -> bool:
        return is_header(self.dialect.header, self.options)

    @property
    def has_blank_lines(self) -> bool:
        return bool(re.search(r"\n[\s,;]*\n", self.text.strip()))

    @property
    def is_xml(self) -> bool:
        start = "<" if self.suffix in ("xml", "tei") else "<?xml"
        return self.text.lstrip().startswith(start)


@dataclass(frozen=True)
class FileLayout:
    """What a reader must know of one file: its format, and where its words and tags are.

    The user's `ReadingOptions` hold for a whole corpus, and may say "auto". A layout is what is
    settled for a single file. Columns go by name in records, and otherwise by position.
    """

    format: str  # a key of `FORMATS`

    # Running text
    raw: bool = False  # whether the text still has to be split into sentences and words
    wrapped: bool = False  # whether line ends within a paragraph mean nothing
    has_capitals: bool = True  # in raw prose, whether a sentence is known by its capital

    # Words and tags
    text_column: Any = None  # the column of the text or the words, if the format has columns
    tag_columns: dict[str, Any] = field(default_factory=dict)  # for "upos" and "xpos", if any
    tag_names: dict[str, dict[str, str]] = field(default_factory=dict)  # there, of tags in code
    analysis_columns: dict[str, Any] = field(default_factory=dict)  # "lemma" and "features"
    tag_separator: str = ""  # between a word and its tag, where the two are written as one
    is_partly_tagged: bool = False  # there, whether an ending is a tag only if it looks like one
    has_universal_tags: bool = False  # there, whether the IP of TCP/IP is thus no tag

    # A token or a word on each line
    has_token_lines: bool = False
    separator: str = ""  # between columns; "" for any white space
    n_columns: int = 0  # 0 if their number varies
    sentence_element: str = ""  # the markup that ends a sentence: its name, or "any"
    conllu_columns: tuple[str, ...] = ()  # as CoNLL-U Plus declares them
    may_be_list: bool = False  # whether the rows may be a list of words, and not sentences
    is_list: bool = False  # whether they surely are

    # Records: the rows of a table, or JSON Lines
    has_records: bool = False
    dialect: Dialect | None = None  # of delimited text, or of columns that have a header
    sentence_columns: tuple[str, ...] = ()  # in a table of one token a row, its sentence's ids
    suggested_column: str | None = None  # there, a tagger's tags that a person was to correct
    suggested_analyses: dict[str, str] = field(default_factory=dict)  # its lemmas and features
    checked_column: str | None = None  # and that person's marks
    position_column: str | None = None  # and each token's place in its sentence
    more_tag_columns: tuple[str, ...] = ()  # in a list of words, such as tag2
    fixed_column: str | None = None  # there too
    has_list_literals: bool = False  # whether lists are written out as text, as in "['a', 'b']"
    lists_hold_passages: bool = False  # whether lists hold sentences or paragraphs, and not tokens
    id_column: str | None = None  # this and the next two only with the option `tracing`
    kept_columns: tuple[str, ...] = ()
    sent_id_column: str | None = None
    is_read_whole: bool = False  # whether the file is one piece, however large

    @property
    def label_columns(self) -> dict[str, Any]:
        return self.tag_columns | self.analysis_columns

    @property
    def columns(self) -> list[Any]:
        """All the columns that are read, each once."""
        tags = [*self.label_columns.values(), *self.more_tag_columns]
        optional = filter(None, [self.fixed_column, self.id_column, self.sent_id_column])
        reviewing = filter(None, [self.suggested_column, self.checked_column, self.position_column])
        suggested = self.suggested_analyses.values()
        others = [*optional, *reviewing, *suggested, *self.sentence_columns, *self.kept_columns]
        return [*dict.fromkeys([self.text_column, *tags, *others])]

    def __str__(self) -> str:
        """The words that finish "the file was read as …"."""
        description = FORMATS[self.format].description
        if self.raw:
            description = "raw prose" if self.format == "text" else f"raw prose in {description}"
        if isinstance(self.text_column, str):
            description += f" (column {self.text_column})"
        return description
