"""Texts as batches of tokens."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from syntope_core.arrays import Int64s, offsets_of
from syntope_core.errors import InputError, excerpt


@dataclass(frozen=True)
class PaddedBatch:
    """B texts as rows of T tokens.

    Padding is always on the right, where it shifts no position and no causal token can see it.
    """

    ids: Tensor  # (B, T)
    mask: Tensor  # (B, T): not padding
    characters: Tensor  # (B, T, 2): each token's span, which is empty for an added one
    unknown: Tensor  # (B, T): the token stands for characters that the vocabulary lacks

    @property
    def written(self) -> Tensor:
        """(B, T): the tokens of the text itself, and not those that the tokenizer added."""
        return self.characters[..., 1] > 0

    def select(self, rows: Sequence[int]) -> "PaddedBatch":
        """Some of the texts, with no more padding than they need."""
        at = list(rows), slice(max(int(self.mask[list(rows)].sum(1).max()), 1))
        return PaddedBatch(self.ids[at], self.mask[at], self.characters[at], self.unknown[at])


@dataclass(frozen=True)
class TokenisedTexts:
    """The tokens of some texts, laid end to end."""

    ids: Int64s
    characters: Int64s  # (tokens, 2): each token's start and end in its text
    unknown: NDArray[np.bool_]  # the token stands for characters that the vocabulary lacks
    offsets: Int64s  # where each text's tokens start
    cut: list[int]  # the texts that were too long for the model

    @classmethod
    def from_ids(cls, texts: Sequence[Sequence[int]]) -> "TokenisedTexts":
        """Texts that are given as tokens, and so have no characters."""
        ids = np.fromiter(chain.from_iterable(texts), np.int64)
        offsets = offsets_of(np.array(list(map(len, texts))))
        return cls(ids, np.zeros((len(ids), 2), np.int64), np.zeros(len(ids), bool), offsets, [])

    @property
    def lengths(self) -> Int64s:
        return np.diff(self.offsets)

    @property
    def with_unknown(self) -> list[int]:
        """The texts that hold an unknown token."""
        rows = np.searchsorted(self.offsets, np.flatnonzero(self.unknown), side="right") - 1
        return [int(row) for row in np.unique(rows)]

    def padded(self, rows: Int64s, padding: int, device: torch.device) -> PaddedBatch:
        """The texts at some rows as a batch, filled out with the token `padding`."""
        places = np.arange(self.lengths[rows].max(initial=1))
        mask = places < self.lengths[rows, None]
        at = (self.offsets[rows, None] + places) * mask
        arrays = (
            np.where(mask, self.ids[at], padding),
            mask,
            self.characters[at] * mask[..., None],
            self.unknown[at] & mask,
        )
        return PaddedBatch(*(torch.from_numpy(array).to(device) for array in arrays))


def tokenise(
    tokenizer: Any, texts: Sequence[str], longest: int, allow_empty: bool
) -> TokenisedTexts:
    """Split texts into tokens, and cut each to at most `longest` of them."""
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.enable_truncation(longest)
    encodings = backend.encode_batch(texts)
    ids = [encoding.ids for encoding in encodings]
    characters = [encoding.offsets for encoding in encodings]
    for row, (text, tokens) in enumerate(zip(texts, ids, strict=True)):
        if not allow_empty and not any(end for _, end in characters[row]):
            raise InputError(f"the text {excerpt(text)} has no tokens")
        # The text began with the token that the tokenizer adds.
        if tokens[:2] == [tokenizer.bos_token_id] * 2 and not characters[row][0][1]:
            del tokens[0], characters[row][0]
    flat_ids = np.fromiter(chain.from_iterable(ids), np.int64)
    spans = np.fromiter(chain.from_iterable(chain.from_iterable(characters)), np.int64)
    spans = spans.reshape(-1, 2)
    offsets = offsets_of(np.array(list(map(len, ids))))

    # The unknown token is no loss where the tokenizer added it or the text spells it out: GPT-2's
    # is also its end-of-text token.
    name = unknown_token(tokenizer)
    unknown = (flat_ids == (backend.token_to_id(name) if name else -1)) & (spans[:, 1] > 0)
    for place in np.flatnonzero(unknown):
        text = texts[int(np.searchsorted(offsets, place, side="right")) - 1]
        unknown[place] = text[slice(*spans[place])].strip() != name
    cut = [row for row, encoding in enumerate(encodings) if encoding.overflowing]
    return TokenisedTexts(flat_ids, spans, unknown, offsets, cut)


def unknown_token(tokenizer: Any) -> str | None:
    """The token, such as [UNK], that stands for whatever the vocabulary lacks."""
    name: str | None = getattr(tokenizer.backend_tokenizer.model, "unk_token", None)
    return name or tokenizer.unk_token


def begins_unknown(tokenizer: Any, value: str, ids: list[int]) -> bool:
    """Whether a value has no tokens, or begins with the unknown token.

    A leading token that is only a space, as T5 gives, is passed over.
    """
    name = unknown_token(tokenizer)
    pieces = tokenizer.convert_ids_to_tokens(ids)
    if name in pieces and value != name:
        return not tokenizer.decode(ids[: pieces.index(name)]).strip()
    return not ids


def continuation(tokenizer: Any, value: str) -> list[int]:
    """The tokens of a word as it follows another, with the space that the tokenizer expects."""
    first = value[:1] or " "
    spaced = first.isalnum() and unicodedata.east_asian_width(first) != "W"
    separator = " " if spaced else ""
    before = tokenizer.encode("the", add_special_tokens=False)
    after = tokenizer.encode(f"the{separator}{value}", add_special_tokens=False)
    if after[: len(before)] != before:
        return list(tokenizer.encode(value, add_special_tokens=False))
    return list(after[len(before) :])
