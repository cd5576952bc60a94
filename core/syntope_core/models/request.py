"""What a driver asks of a model, and learns of it. This needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from syntope_core.arrays import Float32s, Int64s

Medium = Literal["text", "image"]
Site = Literal["residual", "attention", "mlp"]
Span = tuple[int, int]  # of characters
Outputs = tuple[tuple[int, ...], ...]  # the tokens of each text that may follow a prompt
FOLDER_REVISION = "folder-"  # how the revision of a folder begins


@dataclass(frozen=True)
class ModelRequest:
    """The model that a job names, and how to load it."""

    name: str  # on the hub, or a folder
    revision: str | None
    dtype: str  # of its weights. With "auto" they have 32 bits, and a GPU may multiply in 16
    trust_remote_code: bool
    random_seed: int | None = None  # with one, the model's weights are drawn anew
    # Whether texts get the start token, if the tokenizer adds none. None leaves it to the family.
    start_token: bool | None = None


@dataclass(frozen=True)
class ModelDescription:
    """What a model turned out to be, once loaded.

    It is part of the key of cached vectors, so it must hold everything that shapes them.
    """

    family: str
    revision: str  # the hub's commit, or a fingerprint of the folder
    depth: int  # layer 0 is the embeddings, and this is the last
    predicts_tokens: bool
    widths: tuple[int, ...]  # of each layer's vectors
    longest: int  # the most tokens that a text may have
    settings: tuple[str, ...]  # the optional files of the hub's commit that were loaded
    unknown_token: str | None  # such as [UNK]
    start_token: str | None  # what is put before each text, beside what the tokenizer adds
    prompt: str  # a sentence encoder's default prompt, which is put before each text of a grid


@dataclass(frozen=True)
class Batch:
    """The texts or images of some consecutive rows, ready for a model."""

    medium: Medium
    items: Sequence[Any]  # texts; or images, as URIs or bytes
    spans: Sequence[Span] | None = None  # of one factor in each text

    def select(self, rows: Int64s) -> "Batch":
        spans = self.spans and [self.spans[row] for row in rows]
        return Batch(self.medium, [self.items[row] for row in rows], spans)


@dataclass(frozen=True)
class Spans:
    """Some sentences, and the characters of the tokens that make up each match in them."""

    texts: Sequence[str]
    text: Int64s  # of each span; and likewise for the rest
    match: Int64s  # rising from 0
    starts: Int64s
    ends: Int64s

    def typed(self, span: int) -> str:
        return self.texts[self.text[span]][self.starts[span] : self.ends[span]]


@dataclass(frozen=True)
class Readout:
    """Which vectors to take from a pass over a text or an image."""

    layers: tuple[int, ...]
    pooling: str  # model, mean, first, last, or span
    softmax: bool  # whether vectors are the u(x) that the model's softmax would see
    site: Site = "residual"


@dataclass(frozen=True)
class Edits:
    """Vectors to add to the states of some prompts. Each edit is tried by itself."""

    site: Site
    layers: list[int]  # of each edit
    vectors: Float32s  # (edits, prompts, d)
