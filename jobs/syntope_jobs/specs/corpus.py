"""The options of jobs that read text."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from syntope_core.errors import InputError, excerpt
from syntope_core.languages import standard_tag
from syntope_core.reading.format_table import FORMATS
from syntope_core.reading.options import Expected
from syntope_core.units import Unit
from syntope_jobs.specs.base import Items, Name, Names, Spec, option

# The end of the help of every option that takes a partition.
PARTITION_FORMS = (
    "P is an induce run, a file of words and their classes, or a treebank's own tags: gold:upos "
    "or gold:xpos for the corpus's, or gold:upos:FILE for those of another file."
)
_FORMAT_NAMES = ("auto", *(name for name, format in FORMATS.items() if format.is_an_option))
# The options that take labels, and what each declares its files to hold.
EXPECTED_OF_LABELS: dict[str, Expected] = {
    "labels": "labels",
    "word_labels": "words",
    "sentence_labels": "sentences",
    "fixed": "words",
}
UnitName = Annotated[str, AfterValidator(lambda text: str(Unit.parse(text)))]


def _check_encoding(name: str) -> str:
    """Return the standard name of a text encoding, or raise InputError if there is none."""
    try:
        "a".encode(name).decode(name)
    except (LookupError, ValueError):
        raise InputError(f"{excerpt(name)} is not an encoding such as windows-1252") from None
    return codecs.lookup(name).name.removesuffix("-sig")


Encoding = Annotated[str, AfterValidator(_check_encoding)]


class FileSpec(Spec):
    """The options of a job that reads text files or tables."""

    encoding: Encoding = option(
        "utf-8",
        metavar="NAME",
        about="The character encoding of text files, such as windows-1252. A file that starts "
        "with a byte-order mark is read as the mark says.",
    )


class TextSpec(FileSpec):
    """The options that say how running text is cut into sentences and words."""

    tokenize: Literal["auto", "spaces", "unicode"] = option(
        "auto",
        about="How text is cut into sentences and words. spaces expects one sentence a line, "
        "with spaces between its tokens. unicode cuts up raw prose by Unicode's rules. "
        "auto decides for each file, and says what it decided.",
    )
    case: Literal["fold", "keep"] = option(
        "fold",
        about="fold lower-cases words, so that The and the are one word, and keep leaves them "
        "as written. A run that is used as a partition brings its own setting.",
    )
    language: Annotated[str, AfterValidator(standard_tag)] | None = option(
        None,
        metavar="CODE",
        about="The code of the text's language, of two letters or three, such as en or tur. It "
        "selects the rules for lower-casing, and the abbreviations that do not end a sentence in "
        "raw prose.",
    )
    apostrophes: Literal["marks", "letters"] = option(
        "marks",
        about="letters keeps an apostrophe with its word in raw prose, as in Hausa 'yan, and reads "
        "’ as '. marks cuts one off a word's edge, as a quotation mark.",
    )
    sentence_ends: Literal["auto", "lines", "lines-only", "stops"] = option(
        "auto",
        about="Whether a line's end ends a sentence. With lines, it does, and with lines-only "
        "nothing else does. With stops, only a stop or a blank line does. "
        "auto takes lines, unless raw prose is seen to be wrapped.",
    )
    digits: Literal["keep", "fold"] = option(
        "keep",
        about="fold reads every digit as 0, so that 1984 and 2001 are one word. keep leaves "
        "digits as written.",
    )
    input_format: Literal[_FORMAT_NAMES] = option(  # type: ignore[valid-type]
        "auto",
        about="The format of the files, where their names and first lines do not declare it. "
        "tagged is text written as word/TAG, columns has one token a line, and vertical has that "
        "between lines of markup.",
    )
    text_column: Name | None = option(
        None,
        metavar="COLUMN",
        about="In a table or in JSON Lines, the column that holds the text or the tokens. Give "
        "its name or its number. If the corpus has no columns, it names the column of words in "
        "the labels or the gold text.",
    )
    tag_column: Name | None = option(
        None,
        metavar="COLUMN",
        about="The column that holds the tags, in labels or in gold text. Give its name or its "
        "number.",
    )
    skip_errors: bool = option(
        False,
        about="Go on past damaged input, with a warning. Broken lines are left out, and so are "
        "a compressed file that is corrupt, and the rest of one that is cut short.",
    )


class TagMapSpec(TextSpec):
    """The options of a job that reads tags, which may be of another set than its own."""

    encoding_of_labels: Encoding | None = option(
        None,
        metavar="NAME",
        about="The character encoding of labels, dictionaries, tag maps, partitions and gold text, "
        "if it differs from the corpus's.",
    )
    tag_map: Name | None = option(
        None,
        metavar="FILE",
        about="Rename the tags of labels, dictionaries and gold text. Each line has a tag and its "
        "new name, such as n and NOUN, or several names, or _ to drop the tag. Other tags stay.",
    )


class CorpusFilesSpec(TextSpec):
    """The options of a job whose main input is a corpus."""

    positional = "corpus"

    corpus: Names = option(
        metavar="CORPUS",
        min_length=1,
        about="The corpus, as files, folders, patterns such as *.txt, or archives. They may "
        "hold text, CoNLL-U, JSON Lines, CSV, Parquet, XML, HTML or subtitles. A single - reads "
        "standard input.",
    )


class DocumentSpec(CorpusFilesSpec):
    """The options of a job that keeps each token's document."""

    id_column: Name | None = option(
        None,
        metavar="COLUMN",
        about="The column, or the attribute of a <doc>, that holds each document's id. By default "
        "it is id or doc_id. Without one, or with none, an id is made of the file's name and the "
        "row.",
    )
    keep_columns: Items[Name] = option(
        [],
        metavar="COLUMN",
        about="Columns to keep with each document, as JSON in the table documents.",
    )


class MatchSpec(TextSpec):
    """The options that choose a corpus's tokens for the cells of a grid."""

    factors: Items[str] = option(
        [],
        metavar="FACTOR",
        about="The grid's factors. For a treebank or a tag run, each is lemma, word, form, tag, "
        "class or a feature such as Case, and each token is then a replicate of its cell. For a "
        "table they are columns, by default all its other columns of text.",
    )
    match: str | None = option(
        None,
        metavar="PATTERN",
        about="Which tokens of a treebank or a tag run to take, as for find. By default, all. If "
        "it matches several, a factor names its token's place, as in 1.lemma or last.Case.",
    )
    max_per_cell: int | None = option(
        None,
        metavar="N",
        ge=1,
        lt=2**63,
        about="Take at most N tokens for each cell, sampled by the text of their sentences.",
    )
    min_count: int = option(
        1,
        metavar="N",
        ge=1,
        lt=2**63,
        about="For a corpus, leave out the words, or the values of a factor, that occur under N "
        "times.",
    )

    @model_validator(mode="after")
    def _check_factors(self) -> Self:
        has_factors = self.factors or getattr(self, "terms", None)
        if (self.match is not None or self.max_per_cell) and not has_factors:
            raise InputError(
                "--match and --max-per-cell choose tokens for the cells of --factors; name those, "
                "as in --factors lemma Case"
            )
        return self


class Preview(MatchSpec, TagMapSpec):
    """Show how each file would be read, or with --factors, the grid of a corpus's tokens."""

    kind = "preview"
    positional = "corpus"

    corpus: Names = option(
        [],
        metavar="CORPUS",
        about="The corpus, as any job takes it. With --factors, it may be a tag run.",
    )
    labels: Names = option([], metavar="FILE", about="Labels, as train reads them.")
    word_labels: Names = option([], metavar="FILE", about="Labels that are lists of words.")
    sentence_labels: Names = option([], metavar="FILE", about="Labels that are sentences.")
    fixed: Names = option([], metavar="FILE", about="Lists of fixed words.")
    dictionary: Names = option([], metavar="FILE", about="Dictionaries, as train reads them.")
    gold: Names = option([], metavar="FILE", about="Gold text, as evaluate reads it.")
    partition: Name | None = option(None, metavar="FILE", about="A file of words and classes.")
    grid: Name | None = option(None, metavar="FILE", about="A grid file, or a table of cells.")
    tagger: Name | None = option(
        None, metavar="T", about="Cut the corpus as `tag` does with this tagger."
    )
    terms: str | None = option(
        None, metavar="FORMULA", min_length=1, about="As for decompose: by default, the factors."
    )
    item: Name | None = option(None, metavar="FACTOR", about="As for decompose: one more factor.")
    sentences: int = option(3, metavar="N", ge=0, about="How many sentences to show of each file.")
    files: int = option(100, metavar="N", ge=1, about="How many files to show.")

    @property
    def shows_grid(self) -> bool:
        return bool(self.factors or self.terms)

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        names = ("corpus", "dictionary", "gold", "partition", "grid", *EXPECTED_OF_LABELS)
        if not any(getattr(self, name) for name in names):
            raise InputError("preview needs a CORPUS, or other files such as --labels")
        if self.item and not self.shows_grid:
            raise InputError("--item adds a factor to those of --factors; name those too")
        if self.shows_grid and any(getattr(self, name) for name in (*names[1:], "tagger")):
            raise InputError("preview --factors takes only a CORPUS: a treebank, or a run of tag")
        return self


class CorpusSpec(CorpusFilesSpec):
    """The options of a job that counts the word sequences of a corpus."""

    unit: UnitName = option(
        "window:3",
        metavar="sentence|window:N",
        about="The stretches of text that are counted. sentence takes whole sentences. window:N "
        "takes every N neighbouring words, counting the sentence's boundaries as words.",
    )
    dedupe: bool = option(
        False, about="Count a sentence only once, however often the corpus repeats it."
    )
    max_vocabulary: int | None = option(
        None,
        metavar="N",
        ge=1,
        lt=2**31,
        about="Keep only the N most frequent words, and read every other word as <unk>.",
    )
    vocabulary: Name | None = option(
        None,
        metavar="FILE",
        about="Keep only the words in this file, one a line, and read every other word as <unk>.",
    )
