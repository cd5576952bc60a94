"""Actor calls that embed. An actor loads a model once, and only then imports torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from syntope_core.arrays import Float32s
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.stimuli import Batch
from syntope_core.embeddings.models.request import Card, Choice, Losses, Medium, Reading
from syntope_core.errors import DamagedFile
from syntope_core.io import files
from syntope_core.store import cache
from syntope_workers.runtime.calls import ActorCache


def loaded_model(actor: ActorCache, choice: Choice) -> Any:
    if choice not in actor.models:
        from syntope_core.embeddings.models.loading import load

        actor.models[choice] = load(choice, actor.device)
    return actor.models[choice]


def describe(actor: ActorCache, choice: Choice, medium: Medium, softmax: bool) -> Card:
    """Load a model. Later calls may name it by the commit that its revision stood for."""
    model = loaded_model(actor, choice)
    card: Card = model.card(medium, softmax)
    actor.models[replace(choice, revision=card.revision)] = model
    return card


def device_of(actor: ActorCache) -> str:
    return actor.device


@dataclass(frozen=True)
class Embedded:
    """A batch whose vectors are in the cache."""

    folder: str  # with a LAYER.npy for each layer
    dimension: int
    losses: Losses  # kept beside the vectors, so that a later job warns of the same
    was_reused: bool
    log: list[str]  # lines for the run's log


def embed(
    actor: ActorCache, choice: Choice, reading: Reading, batch: Batch, model_cache: str
) -> Embedded:
    """See to it that the cache has a batch's vectors at the layers that are asked for."""
    is_images = batch.medium == "image"
    contents = [files.read(i) if is_images and isinstance(i, str) else i for i in batch.items]
    key = cache.batch_key(
        medium=batch.medium, contents=contents, spans=batch.spans, how=replace(reading, layers=())
    )
    folder, log = f"{model_cache}/{key}", list[str]()
    uris = [f"{folder}/{layer}.npy" for layer in reading.layers]
    losses = cache.find(folder, Losses, log.append)
    if losses and (dimension := _cached_dimension(uris, len(contents), log)):
        return Embedded(folder, dimension, losses, was_reused=True, log=log)

    from syntope_core.embeddings.models import extraction

    if is_images:
        names = [item if isinstance(item, str) else "an image" for item in batch.items]
        images = list(zip(names, contents, strict=True))
        found = extraction.of_images(loaded_model(actor, choice), images, reading)
        losses = Losses(cut=[], unknown=[])
    else:
        found, losses = extraction.of_texts(loaded_model(actor, choice), batch, reading)
    for uri, matrix in zip(uris, found, strict=True):
        vectors.save(uri, matrix, 0)
    cache.complete(folder, losses, Losses)
    return Embedded(folder, found.shape[-1], losses, was_reused=False, log=log)


def _cached_dimension(uris: list[str], rows: int, log: list[str]) -> int | None:
    """The vectors' dimension, if all these layers are there and sound."""
    try:
        widths = [vectors.Block(uri, range(rows), is_sealed=True).read().shape[1] for uri in uris]
    except DamagedFile as damage:
        if files.exists(damage.uri):  # else it is a layer that no job has asked for yet
            log.append(cache.rebuilding(damage))
        return None
    return widths[0] if len(set(widths)) == 1 else None


@dataclass(frozen=True)
class Outputs:
    """The tokens and the vectors v(y) of a language model's outputs."""

    pieces: list[list[str]]  # each value's tokens
    ids: list[int]  # of the first
    unknown: list[bool]
    vectors: Float32s


def output_vectors(actor: ActorCache, choice: Choice, values: Sequence[str]) -> Outputs:
    """v(y) for the first token of each value, as the next word."""
    from syntope_core.embeddings.models.tokens import begins_unknown, continuation

    model = loaded_model(actor, choice)
    tokenizer = model.tokenizer
    every = [continuation(tokenizer, value) for value in values]
    unknown = [begins_unknown(tokenizer, *pair) for pair in zip(values, every, strict=True)]
    first = [ids[0] if ids else 0 for ids in every]
    found = model.output_vectors(first).detach().cpu().numpy()
    return Outputs(list(map(tokenizer.convert_ids_to_tokens, every)), first, unknown, found)
