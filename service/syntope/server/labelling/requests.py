"""The bodies that the routes of labelling take, and the checks on their form."""

import unicodedata
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from syntope.labellings.records import Annotation, Identifier
from syntope_core.limits import LONGEST_TOKEN, MOST_TAGS
from syntope_core.reading import analyses, documents
from syntope_jobs.specs.base import Names

_LONGEST_SENTENCE = 1000  # tokens
_MOST_TAGS_OF_A_WORD = 20

_COMPOSED = AfterValidator(lambda text: unicodedata.normalize("NFC", text))
_NULLABLE = BeforeValidator(lambda cell: None if isinstance(cell, documents.Null) else cell)
Word = Annotated[str, Field(min_length=1, max_length=LONGEST_TOKEN, pattern=r"\S")]
Tag = Annotated[str, Field(min_length=1, max_length=60), _COMPOSED]
Name = Annotated[str, Field(max_length=100, pattern=r"\S"), AfterValidator(str.strip)]
Cell = Annotated[Annotated[str, Field(max_length=LONGEST_TOKEN)] | None, _NULLABLE]


class LabellingRequest(BaseModel, extra="allow"):
    """A `run` on a corpus. Or a `corpus`, with `labels`, `dictionary` and other options of `ask`.

    The tags are by default those of the labels and dictionary, or the Universal ones.
    """

    run: str | None = None
    name: Name | None = None
    tags: list[Tag] = Field([], max_length=MOST_TAGS)


class _RecordRequest(BaseModel, extra="forbid"):
    """What every record has."""

    id: Identifier
    labeller: Identifier
    tags_version: int | None = Field(
        None, ge=0, description="That of the reply in which the page saw the tags' names."
    )


class AnnotationRequest(_RecordRequest):
    """The tags of a `word`; the tag at a `position` of a `sentence`; a tag for each token of a
    `sentence`; or the id of an answer that it `undoes`. No tags skip a word or a sentence.
    """

    word: Word | None = None
    sentence: list[Word] | None = Field(None, max_length=_LONGEST_SENTENCE)
    typed: list[Cell] | None = Field(
        None, description='For each token: a contraction at its first word, and "" at its others.'
    )
    position: int | None = Field(None, ge=0)
    tags: list[Tag] = Field([], max_length=_LONGEST_SENTENCE)
    lemmas: list[Cell] | None = None
    features: list[Cell] | None = None
    undoes: Identifier | None = None
    overrides: bool = Field(False, description="Replace everyone's answers for the word.")
    removes: bool = Field(False, description="Take the label away, whoever gave it.")

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if [self.word, self.sentence, self.undoes].count(None) != 2:
            raise ValueError("an answer has one of word, sentence and undoes")
        if self.removes and self.tags:
            raise ValueError("an answer that removes a label has no tags")
        if self.sentence is None:
            if len(self.tags) > _MOST_TAGS_OF_A_WORD:
                raise ValueError(f"a word has at most {_MOST_TAGS_OF_A_WORD} tags")
        elif self.position is None:
            if not self.sentence or len(self.tags) not in (0, len(self.sentence)):
                raise ValueError("a sentence needs a tag for each token, or a position and one tag")
        elif self.position >= len(self.sentence) or len(self.tags) != (not self.removes):
            raise ValueError("a sentence needs the position of one of its tokens, and one tag")
        if self.typed is not None and len(self.typed) != len(self.sentence or ()):
            raise ValueError("typed has an entry for each token of the sentence")
        for cells in (self.lemmas, self.features):
            if cells is not None and (self.sentence is None or len(cells) != len(self.tags)):
                raise ValueError("lemmas and features are for a sentence, with one for each tag")
        return self

    def record(self) -> Annotation:
        in_sentence = "sentence" if self.position is None else "token"
        kind = "undo" if self.undoes else in_sentence if self.sentence else "word"
        features = self.features and [
            cell and analyses.as_in_conllu(cell.strip(), "a token") for cell in self.features
        ]
        return Annotation.model_validate(self.model_dump() | {"kind": kind, "features": features})


class TagRequest(_RecordRequest):
    """`add` a tag, `rename` it or `merge` it `to` another, `unmerge` or `remove` it, or `describe`
    it with `about`.
    """

    kind: Literal["add", "rename", "merge", "unmerge", "remove", "describe"]
    tag: Tag
    to: Tag | None = None
    about: str | None = Field(None, max_length=200)


class SettingsRequest(_RecordRequest):
    """A new `name`, whether to learn `lemmas` or `features`, or whether it is `put_away`."""

    name: Name | None = None
    lemmas: bool | None = None
    features: bool | None = None
    put_away: bool | None = None


class DeletionRequest(BaseModel, extra="forbid"):
    """The number of `records` in the state that the person has agreed to delete."""

    records: int


class FilesRequest(_RecordRequest):
    """Files of `labels` or a `dictionary` to add, named as in a job. Or files to `drop`."""

    labels: Names = []
    dictionary: Names = []
    drop: Names = []

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if bool(self.labels or self.dictionary) == bool(self.drop):
            raise ValueError("give either labels or a dictionary to add, or files to drop")
        return self
