"""How a user asks for files to be read."""

from dataclasses import dataclass
from typing import Literal

# What a file is given as. "labels" are "words" or "sentences", and the file itself shows which.
Expected = Literal[
    "text", "gold", "labels", "words", "sentences", "dictionary", "classes", "vocabulary"
]

TagMapLines = tuple[tuple[str, tuple[str, ...]], ...]  # each tag with its new names


@dataclass(frozen=True)
class Tracing:
    """The options of a job that traces each token to its document and its characters."""

    id_column: str | None = None
    kept_columns: tuple[str, ...] = ()
    standard_input: str | None = None  # the URI of its copy, which is to be part of no id


@dataclass(frozen=True)
class ReadingOptions:
    """The user's options for reading, which hold for every file of a corpus.

    What is "auto" or None here is settled for each file, and recorded in its `FileLayout`.
    """

    format: str = "auto"  # --input-format
    tokenize: str = "auto"  # "spaces" for tokenised text, "unicode" for raw prose
    language: str | None = None  # a language tag, for finding words and sentences in raw prose
    apostrophes: str = "marks"  # or "letters", which are not cut off the words of raw prose
    sentence_ends: str = "auto"  # or "lines", "lines-only", or "stops" where lines mean nothing
    encoding: str = "utf-8"
    has_encoding_of_labels: bool = False  # whether --encoding-of-labels is the option for it
    text_column: str | None = None  # a name, or a number that counts from 1
    tag_column: str | None = None  # likewise
    skip_errors: bool = False  # whether broken lines are counted and left out, and not refused
    surface: bool = False  # whether to read a treebank's "del" and not its words "de" and "el"
    leans_to_raw: bool = False  # whether "auto" takes weaker signs of raw prose, as in a short text
    expects: Expected = "text"
    analyses: tuple[str, ...] = ()  # which of "lemma" and "features" to read beside the tags
    tag_map: TagMapLines = ()  # for gold text; labels are renamed once they are joined
    tracing: Tracing | None = None

    @property
    def encoding_option(self) -> str:
        return "--encoding-of-labels" if self.has_encoding_of_labels else "--encoding"

    @property
    def may_be_list(self) -> bool:
        """Whether a word in each row may be a list of words, and not the tokens of sentences."""
        return self.expects not in ("text", "gold", "sentences")
