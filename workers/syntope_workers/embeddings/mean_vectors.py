"""Actor calls that give each word of a corpus the mean of its vectors in context."""

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.corpus import words
from syntope_core.corpus.vocabulary import Index
from syntope_core.embeddings.cells import vectors
from syntope_core.io import buckets
from syntope_core.models.request import ModelRequest
from syntope_core.reading.pieces import Shard
from syntope_workers.models.loading import loaded_model
from syntope_workers.runtime.calls import ActorCache


def sum_in_context(
    actor: ActorCache,
    request: ModelRequest,
    layers: tuple[int, ...],
    shard: Shard,
    folding: words.Folding,
    vocabulary_uri: str,
    ranges: list[range],
    uri: str,
) -> int:
    """Write a shard's sums of vectors, with a bucket for each range of word ids."""
    from syntope_core.models import in_context

    model = loaded_model(actor, request)
    tokens = words.read(shard)
    forms = pl.Series(tokens.forms)
    spelt = folding.words(forms)
    distinct, local = spelt.unique().sort(), spelt.rank("dense").to_numpy().astype(np.int64) - 1
    ids = Index.load(vocabulary_uri).ids(distinct.to_arrow())

    sums, seen = np.zeros((0, 1, 1), np.float32), np.zeros(0, np.int64)
    unknown = np.zeros_like(seen)
    if len(forms):
        sums, seen, unknown = in_context.sum_by_word(model, forms, tokens.lengths, local, layers)

    def bucket(word_ids: range) -> pa.RecordBatch:
        rows = np.flatnonzero((word_ids.start <= ids) & (ids < word_ids.stop))
        total = vectors.as_lists(sums[rows].reshape(len(rows), sums.shape[1] * sums.shape[2]))
        return pa.record_batch(
            {
                "word": ids[rows] - word_ids.start,
                "seen": seen[rows],
                "unknown": unknown[rows],
                "sum": total,
            }
        )

    buckets.write(uri, map(bucket, ranges))
    return sum(piece.size for piece in shard)


def average(
    actor: ActorCache, inputs: list[str], bucket: int, count: int, uris: list[str]
) -> list[int]:
    """Write some words' mean vectors, a file a layer. Return the rows that hold unknown tokens."""
    unknown = np.zeros(count, np.int64)
    total, seen = np.zeros((count, 0)), np.zeros(count, np.int64)
    for batch in filter(len, (buckets.read(uri, bucket) for uri in inputs)):
        sums = batch["sum"].flatten().to_numpy().reshape(len(batch), -1)
        total = total if total.size else np.zeros((count, sums.shape[1]))
        np.add.at(total, batch["word"].to_numpy(), sums)  # <unk> comes many times in a shard
        np.add.at(seen, batch["word"].to_numpy(), batch["seen"].to_numpy())
        np.add.at(unknown, batch["word"].to_numpy(), batch["unknown"].to_numpy())
    means = (total / seen.clip(1)[:, None]).astype(np.float32).reshape(count, len(uris), -1)
    for layer, uri in enumerate(uris):
        vectors.save(uri, means[:, layer], 0)
    return [int(row) for row in np.flatnonzero(unknown)]
