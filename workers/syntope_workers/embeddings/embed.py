"""Actor calls that embed. An actor loads a model once, and only then imports torch."""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from syntope_core.arrays import Float32s, Int64s
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.stimuli import Batch
from syntope_core.embeddings.models.request import (
    Medium,
    ModelDescription,
    ModelRequest,
    Readout,
)
from syntope_core.errors import DamagedFile
from syntope_core.io import files
from syntope_core.store import cache
from syntope_workers.runtime.calls import ActorCache


def loaded_model(actor: ActorCache, request: ModelRequest) -> Any:
    """The actor's copy of a model, which is loaded on first use."""
    if request not in actor.models:
        from syntope_core.embeddings.models.loading import load

        actor.models[request] = load(request, actor.device)
    return actor.models[request]


def describe(
    actor: ActorCache, request: ModelRequest, medium: Medium, softmax: bool
) -> ModelDescription:
    """Load a model. Later calls may name it by the commit that its revision stood for."""
    model = loaded_model(actor, request)
    description: ModelDescription = model.description(medium, softmax)
    actor.models[replace(request, revision=description.revision)] = model
    return description


def device_of(actor: ActorCache) -> str:
    return actor.device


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
class CachedBatch:
    """A batch whose vectors are in the cache."""

    folder: str  # with a LAYER.npy for each layer
    dimension: int
    was_reused: bool
    log: list[str]  # lines for the run's log


def embed(
    actor: ActorCache, request: ModelRequest, readout: Readout, batch: Batch, model_cache: str
) -> CachedBatch:
    """See to it that the cache has a batch's vectors at the layers that are asked for."""
    is_images = batch.medium == "image"
    contents = [files.read(i) if is_images and isinstance(i, str) else i for i in batch.items]
    key = cache.batch_key(
        medium=batch.medium, contents=contents, spans=batch.spans, how=replace(readout, layers=())
    )
    folder, log = f"{model_cache}/{key}", list[str]()
    uris = [f"{folder}/{layer}.npy" for layer in readout.layers]
    is_entry = cache.find(folder, bool, log.append)
    if is_entry and (dimension := _cached_dimension(uris, len(contents), log)):
        return CachedBatch(folder, dimension, was_reused=True, log=log)

    from syntope_core.embeddings.models import extraction

    if is_images:
        names = [item if isinstance(item, str) else "an image" for item in batch.items]
        images = list(zip(names, contents, strict=True))
        found = extraction.embed_images(loaded_model(actor, request), images, readout)
    else:
        found = extraction.embed_texts(loaded_model(actor, request), batch, readout)
    for uri, matrix in zip(uris, found, strict=True):
        vectors.save(uri, matrix, 0)
    cache.complete(folder, True, bool)
    return CachedBatch(folder, found.shape[-1], was_reused=False, log=log)


def _cached_dimension(uris: list[str], rows: int, log: list[str]) -> int | None:
    """The vectors' dimension, if all these layers are there and sound."""
    try:
        widths = [
            vectors.VectorBlock(uri, range(rows), is_sealed=True).read().shape[1] for uri in uris
        ]
    except DamagedFile as damage:
        if files.exists(damage.uri):  # else it is a layer that no job has asked for yet
            log.append(cache.rebuilding_message(damage))
        return None
    return widths[0] if len(set(widths)) == 1 else None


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
    from syntope_core.embeddings.models.tokens import unknown_token

    model = loaded_model(actor, request)
    every = [model.output_tokens(value, gap) for value in values]
    found = model.output_vectors([ids[0] if ids else 0 for ids in every]).detach().cpu().numpy()
    model.require_in_vocabulary(max(max(ids, default=0) for ids in every))
    pieces = list(map(model.tokenizer.convert_ids_to_tokens, every))
    return OutputTokens(pieces, every, unknown_token(model.tokenizer), found)
