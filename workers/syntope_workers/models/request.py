"""What a driver asks of a model, and learns of it. This needs no torch."""

from dataclasses import dataclass
from typing import Literal

Medium = Literal["text", "image"]


@dataclass(frozen=True)
class Choice:
    name: str  # on the hub, or a folder
    revision: str | None
    dtype: str
    trust_remote_code: bool


@dataclass(frozen=True)
class Card:
    family: str
    revision: str  # the hub's commit, or a fingerprint of the folder
    depth: int  # layer 0 is the embeddings, and this is the last
    predicts_tokens: bool


@dataclass(frozen=True)
class Reading:
    layers: tuple[int, ...]
    pooling: str  # model, mean, first, last, or span
    softmax: bool  # whether vectors are the u(x) that the model's softmax would see
