"""What a driver asks of a model, and learns of it. This needs no torch."""

from dataclasses import dataclass
from typing import Literal

Medium = Literal["text", "image"]


@dataclass(frozen=True)
class Choice:
    """The model that a job names, and how to load it."""

    name: str  # on the hub, or a folder
    revision: str | None
    dtype: str
    trust_remote_code: bool


@dataclass(frozen=True)
class Card:
    """What a model is. Cached vectors are keyed by it, so it holds all that shapes them."""

    family: str
    revision: str  # the hub's commit, or a fingerprint of the folder
    depth: int  # layer 0 is the embeddings, and this is the last
    predicts_tokens: bool
    widths: tuple[int, ...]  # of each layer's vectors
    longest: int  # the most tokens that a text may have
    settings: tuple[str, ...]  # the optional files of the hub's commit that were loaded
    unknown_token: str | None  # such as [UNK]
    warnings: tuple[str, ...]  # for every job that uses the model


@dataclass(frozen=True)
class Losses:
    """The texts that a model did not read in full."""

    cut: list[str]  # too long for the model
    unknown: list[str]  # with characters that its vocabulary lacks


@dataclass(frozen=True)
class Reading:
    """Which vectors to take from a pass over a text or an image."""

    layers: tuple[int, ...]
    pooling: str  # model, mean, first, last, or span
    softmax: bool  # whether vectors are the u(x) that the model's softmax would see
