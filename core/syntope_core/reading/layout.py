"""How a file is written, as far as its name, its first lines and the user's options tell."""

from dataclasses import dataclass, field
from typing import Any

from syntope_core.reading.tables.dialect import Dialect

CONLLU_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
CONLLU_PLUS_HEADER = r"^# *global\.columns *="
MARKUP_LINE = r"^[ \t]*</?[A-Za-z][\w:.-]*(?: [^\t\n=]*=[^\t\n]*| ?/?)>[ \t]*$"  # one whole tag
_DESCRIPTION_OF_FORMAT = {
    "text": "tokenised text",
    "xml": "XML",
    "html": "HTML",
    "wikiextractor": "WikiExtractor's output",
    "subtitles": "subtitles",
    "tagged": "word/TAG text",
    "conllu": "CoNLL-U",
    "columns": "one token a line",
    "jsonl": "JSON Lines",
    "csv": "a table",
    "parquet": "Parquet",
}


@dataclass(frozen=True)
class FileLayout:
    """What a reader must know of one file: its format, and where its words and tags are.

    The user's `ReadingOptions` hold for a whole corpus, and may say "auto". A layout is what
    `sniffing` settles on for a single file. Columns go by name in records, and by position in the
    format "columns".
    """

    format: str  # a key of `_DESCRIPTION_OF_FORMAT`
    raw: bool = False  # whether the text still has to be split into sentences and words
    wrapped: bool = False  # whether line ends within a paragraph mean nothing
    has_capitals: bool = True  # in raw prose, whether a sentence is known by its capital
    text_column: Any = None  # the column of the text or the words, if the format has columns
    tag_columns: dict[str, Any] = field(default_factory=dict)  # for "upos" and "xpos", if any
    tag_separator: str = ""  # between a word and its tag, where the two are written as one
    separator: str = ""  # between columns; "" for any white space
    n_columns: int = 0  # in the format "columns"; 0 if their number varies
    sentence_element: str = ""  # there too, the markup that ends a sentence: its name, or "any"
    has_entities: bool = False  # there too, whether & is written &amp;
    conllu_columns: tuple[str, ...] = ()  # as CoNLL-U Plus declares them
    dialect: Dialect | None = None  # of a CSV or TSV file, or of columns that have a header
    sentence_columns: tuple[str, ...] = ()  # in a table of one token a row, its sentence's ids
    has_list_literals: bool = False  # whether lists are written out as text, as in "['a', 'b']"
    lists_hold_passages: bool = False  # whether lists hold sentences or paragraphs, and not tokens

    @property
    def has_records(self) -> bool:
        return self.format in ("jsonl", "csv", "parquet")

    def __str__(self) -> str:
        """The words that finish "the file was read as …"."""
        if self.raw and self.format == "text":
            return "raw prose"
        description = _DESCRIPTION_OF_FORMAT[self.format]
        if self.raw:
            description = f"raw prose in {description}"
        if isinstance(self.text_column, str):
            description += f" (column {self.text_column})"
        return description
