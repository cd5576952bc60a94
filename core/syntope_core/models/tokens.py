"""Texts as batches of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import regex
import torch
from numpy.typing import NDArray
from torch import Tensor

from syntope_core.arrays import Int64s, offsets_of
from syntope_core.corpus.segmenting.scripts import UNSPACED
from syntope_core.errors import InputError, excerpt
from syntope_core.tensors import upload

# How a text begins that follows a word with no space: with a mark that ends or joins something,
# as in "'s", or in a script without spaces, whose own marks are wide.
_FOLLOWS_DIRECTLY = regex.compile(
    r"[\s\p{M}\p{Terminal_Punctuation}\p{Pe}\p{Pf}…%]|['\p{Pd}]\p{Ll}|[\"']$"
    rf"|{UNSPACED}|\p{{Script=Tibetan}}|[\p{{P}}&&[\p{{ea=W}}\p{{ea=F}}]]",
    regex.V1,
)


@dataclass(frozen=True)
class PaddedBatch:
    """B texts as rows of T tokens.

    Padding is always on the right, where it shifts no position and no causal token can see it.
    """

    ids: Tensor  # (B, T)
    mask: Tensor  # (B, T): not padding
    characters: Tensor  # (B, T, 2): each token's span, which is empty for an added one
    unknown: Tensor  # (B, T): the token stands for characters that the vocabulary lacks
    lengths: Int64s  # (B,), on the host, where reading them waits for no device

    @classmethod
    def from_ids(cls, ids: Tensor, mask: Tensor, lengths: Int64s) -> "PaddedBatch":
        """Texts that are given as tokens, and so have no characters."""
        characters = ids.new_zeros(()).expand(*ids.shape, 2)
        return cls(ids, mask, characters, torch.zeros_like(mask), lengths)

    @property
    def written(self) -> Tensor:
        """(B, T): the tokens of the text itself, and not those that were added to it."""
        return self.characters[..., 1] > 0

    def select(self, rows: Sequence[int]) -> "PaddedBatch":
        """Some of the texts, with no more padding than they need."""
        lengths = self.lengths[list(rows)]
        chosen = list(rows) if rows[1:] else slice(rows[0], rows[0] + 1)  # which copies nothing
        at = chosen, slice(lengths.max(initial=1))
        return PaddedBatch(
            self.ids[at], self.mask[at], self.characters[at], self.unknown[at], lengths
        )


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

    def require_whole(self, texts: Sequence[str], longest: int) -> None:
        """Refuse any of these texts that was cut short, or that has no token of its own."""
        if self.cut:
            raise InputError(
                f"the text {excerpt(texts[self.cut[0]])} is over the model's {longest:,} tokens, "
                "so its end would be lost; shorten it, or use a model that reads more"
            )
        n_written = np.diff(offsets_of(self.characters[:, 1] > 0)[self.offsets])
        if not n_written.all():
            raise InputError(f"the text {excerpt(texts[int(n_written.argmin())])} has no tokens")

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
        ids, is_token, characters, unknown = upload(arrays, device)
        return PaddedBatch(ids, is_token.bool(), characters, unknown.bool(), self.lengths[rows])


def tokenise(
    tokenizer: Any, texts: Sequence[str], longest: int, start_token: str | None, prompt: str = ""
) -> TokenisedTexts:
    """Split texts into tokens, each after its lead, and cut each to at most `longest` of them.

    The lead is the start token or else the prompt, unless the text has it already. Its tokens count
    as added ones, but a space at its end is part of the text.
    """

    def lead_of(text: str) -> str:
        if not start_token or text.startswith(start_token):
            return "" if text.startswith(prompt) else prompt
        # With the space, the first word has the tokens that it has anywhere else.
        return start_token + (" " if text[:1].strip() else "")

    leads = list(map(lead_of, texts))
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.enable_truncation(longest)
    texts = [lead + text for lead, text in zip(leads, texts, strict=True)]
    encodings = backend.encode_batch(texts)
    # Lists that are kept would set off Python's garbage collector, which takes longer than this.
    flat_ids = np.fromiter(chain.from_iterable(each.ids for each in encodings), np.int64)
    characters = chain.from_iterable(each.offsets for each in encodings)
    spans = np.fromiter(chain.from_iterable(characters), np.int64).reshape(-1, 2)
    offsets = offsets_of(np.fromiter(map(len, encodings), np.int64))

    # A text may begin with the token that the tokenizer adds.
    firsts = offsets[:-1][np.diff(offsets) > 1]
    is_start = flat_ids == tokenizer.bos_token_id
    doubled = firsts[is_start[firsts] & is_start[firsts + 1] & (spans[firsts, 1] == 0)]
    flat_ids, spans = np.delete(flat_ids, doubled), np.delete(spans, doubled, axis=0)
    offsets -= np.searchsorted(doubled, offsets)

    # The unknown token is no loss where the tokenizer added it or the text spells it out: GPT-2's
    # is also its end-of-text token.
    name = unknown_token(tokenizer)
    unknown = (flat_ids == (backend.token_to_id(name) if name else -1)) & (spans[:, 1] > 0)
    for place in np.flatnonzero(unknown):
        text = texts[int(np.searchsorted(offsets, place, side="right")) - 1]
        unknown[place] = text[slice(*spans[place])].strip() != name

    lead_end = np.repeat([len(lead.rstrip()) for lead in leads], np.diff(offsets))
    text_start = np.repeat(list(map(len, leads)), np.diff(offsets))
    is_written = spans[:, 1] > lead_end
    spans = np.maximum(spans - text_start[:, None], [0, 1]) * is_written[:, None]
    full = np.flatnonzero(np.diff(offsets) >= longest - 1).tolist()
    cut = [row for row in full if encodings[row].overflowing]
    return TokenisedTexts(flat_ids, spans, unknown & is_written, offsets, cut)


def unknown_token(tokenizer: Any) -> str | None:
    """The token, such as [UNK], that stands for whatever the vocabulary lacks."""
    name: str | None = getattr(tokenizer.backend_tokenizer.model, "unk_token", None)
    return name or tokenizer.unk_token


def continuation(tokenizer: Any, value: str, gap: str | None) -> list[int]:
    """The tokens of a text as it follows a word and a `gap`. By default, its script gives that."""
    if value in tokenizer.all_special_tokens:  # such as the end of a text
        gap = ""
    if gap is None:
        gap = "" if _FOLLOWS_DIRECTLY.match(value) else " "
    text = gap + value.lstrip(gap)
    # Alone, a text gets a leading space from some tokenizers. A word may merge with its start.
    for context in ("the", "\n"):
        before = tokenizer.encode(context, add_special_tokens=False)
        after = tokenizer.encode(context + text, add_special_tokens=False)
        if after[: len(before)] == before:
            return list(after[len(before) :])
    return list(tokenizer.encode(text, add_special_tokens=False))
