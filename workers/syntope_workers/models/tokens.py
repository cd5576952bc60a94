"""Actor calls that tell how a model cuts texts and outputs into tokens."""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Float32s, Int64s
from syntope_core.models.request import (
    ModelRequest,
)
from syntope_workers.models.loading import loaded_model
from syntope_workers.runtime.calls import ActorCache


def token_digests(
    actor: ActorCache, request: ModelRequest, texts: Sequence[str]
) -> tuple[Int64s, list[int]]:
    """(texts, 2): digests of each text's tokens and of its spelling. And the texts with unknowns.

    Texts that differ only in their spaces, or in how an accent is encoded, have one spelling.
    """

    def digest(content: bytes) -> bytes:
        return hashlib.blake2b(content, digest_size=8).digest()

    tokenised = loaded_model(actor, request).tokenise(texts)
    digests = b"".join(
        digest(ids.tobytes()) + digest(unicodedata.normalize("NFC", "".join(text.split())).encode())
        for ids, text in zip(np.split(tokenised.ids, tokenised.offsets[1:-1]), texts, strict=True)
    )
    return np.frombuffer(digests, np.int64).reshape(-1, 2), tokenised.with_unknown


@dataclass(frozen=True)
class OutputTokens:
    """The tokens and the vectors v(y) of a language model's outputs."""

    pieces: list[list[str]]  # each value's tokens
    tokens: list[list[int]]  # their ids
    unknown_token: str | None
    vectors: Float32s  # of the first


def output_vectors(
    actor: ActorCache, request: ModelRequest, values: Sequence[str], gap: str | None
) -> OutputTokens:
    """v(y) for the first token of each value, as it follows a prompt that leaves this `gap`."""
    from syntope_core.models.tokens import unknown_token

    model = loaded_model(actor, request)
    every = [model.output_tokens(value, gap) for value in values]
    found = model.output_vectors([ids[0] if ids else 0 for ids in every]).detach().cpu().numpy()
    model.require_in_vocabulary(max(max(ids, default=0) for ids in every))
    pieces = list(map(model.tokenizer.convert_ids_to_tokens, every))
    return OutputTokens(pieces, every, unknown_token(model.tokenizer), found)
