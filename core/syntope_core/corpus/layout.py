"""What is known of a file once its start has been seen."""

from dataclasses import dataclass, field
from typing import Any

from syntope_core.io.tabular import Dialect

_NAMES = {
    "text": "tokenised text",
    "tagged": "word/TAG text",
    "conllu": "CoNLL-U",
    "columns": "one token a line",
    "jsonl": "JSON Lines",
    "csv": "a table",
    "parquet": "Parquet",
}


@dataclass(frozen=True)
class Form:
    format: str
    raw: bool = False  # whether its text still has to be split into sentences and words
    wrapped: bool = False  # whether the lines of its paragraphs were broken to fit a page
    text: Any = None  # the column of the words, by name or by place
    tags: dict[str, Any] = field(default_factory=dict)  # the same for upos and xpos
    separator: str = ""  # between a word and its tag, or between columns; "" for any white space
    width: int = 0  # columns
    dialect: Dialect | None = None
    sentence: str | None = None  # in a table of one token a row, the column that groups them
    literals: bool = False  # whether its lists are written out, as in ['a', 'b']
    passages: bool = False  # whether its lists hold sentences or paragraphs, and not tokens

    def __str__(self) -> str:
        column = f" (column {self.text})" * isinstance(self.text, str)
        if self.raw and self.format == "text":
            return "raw prose"
        return "raw prose in " * self.raw + _NAMES[self.format] + column
