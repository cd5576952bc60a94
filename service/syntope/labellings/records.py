"""What a labelling stores. A record never changes once it is written."""

import time
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

Identifier = Annotated[str, Field(pattern=r"^[0-9a-zA-Z-]{8,64}$")]


class _Record(BaseModel):
    """One thing that a person did."""

    id: Identifier  # chosen by the page, so that sending a record again adds nothing
    labeller: Identifier  # stands for one tab of a browser
    # The `TagSet.version` whose names the record uses. None stands for the version of its time.
    tags_version: int | None = None
    time: float = Field(default_factory=time.time)


class Annotation(_Record):
    """An answer: the tags of a word, of one token or of a whole sentence. Or the undoing of one."""

    kind: Literal["word", "token", "sentence", "undo"]
    word: str | None = None
    sentence: list[str] | None = None  # its tokens
    typed: list[str | None] | None = None  # their contractions; see `amendments.places`
    position: int | None = None  # of a token, from 0
    tags: list[str] = []  # a word's, or one for each token that is labelled. No tags is a skip
    lemmas: list[str | None] | None = None  # beside a sentence's or token's tags
    features: list[str | None] | None = None  # likewise; "" says that a token has none
    undoes: Identifier | None = None
    overrides: bool = False  # whether it replaces everyone's earlier answers for the word
    removes: bool = False  # whether it takes the label away, as if nobody had answered


class TagChange(_Record):
    """A change to the set of tags. `unmerge` takes `tag` out of the tag that it was merged into."""

    kind: Literal["add", "rename", "merge", "unmerge", "remove", "describe"]
    tag: str
    to: str | None = None  # the new name, or the tag that this one is merged into
    about: str | None = None  # what the tag is for


class SettingsChange(_Record):
    """A new name for the labelling, whether it learns lemmas or features, or is put away."""

    kind: Literal["settings"] = "settings"
    name: str | None = None
    lemmas: bool | None = None
    features: bool | None = None
    put_away: bool | None = None


class FilesChange(_Record):
    """Earlier labels or dictionaries that join the labelling, or leave it. No file is touched."""

    kind: Literal["files"] = "files"
    added: dict[str, list[str]] = {}  # absolute URIs, by the option that names them
    dropped: list[str] = []
    tags: list[str] = []  # that the labelling's files did not have before


class Deletion(_Record):
    """A labelling's last record."""

    kind: Literal["delete"] = "delete"
    records: int  # how many there were when the person was told what would go


Record = Annotated[
    Annotation | TagChange | SettingsChange | FilesChange | Deletion, Field(discriminator="kind")
]


class Round(BaseModel):
    """One retraining, and the search for new questions that goes with it."""

    answers: int  # how many records there were
    tags_version: int = 0  # whose names its runs use
    began: float = Field(default_factory=time.time)
    runs: dict[str, str] = {}  # by kind of job: "ask", and "train" once there are two tags
    error: str | None = None  # why a job could not be submitted


class Settings(BaseModel):
    """What a labelling began with. It outlives the run that it may have begun at."""

    options: dict[str, Any]  # of its jobs, with every file as an absolute URI
    run: str | None = None  # that it began at. Without this, its id may be that of the run
    staged: list[str]  # the folders of the store's cache that hold any of those files
    tags: list[str]
    name: str | None = None  # 0.2.0 wrote neither this nor the fields below
    undeclared_tags: list[str] = []  # that only its earlier files brought, and may need merging
    began: datetime | None = None
    idempotency_key: str | None = None
