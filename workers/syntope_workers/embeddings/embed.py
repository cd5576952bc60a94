"""The actor call that embeds a batch of a grid's cells, and keeps it in the cache."""

from dataclasses import dataclass, replace

from syntope_core.embeddings.cells import vectors
from syntope_core.errors import DamagedFile
from syntope_core.io import files
from syntope_core.models.request import (
    Batch,
    ModelRequest,
    Readout,
)
from syntope_core.store import cache
from syntope_workers.models.loading import loaded_model
from syntope_workers.runtime.calls import ActorCache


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

    from syntope_core.models import extraction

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
