"""Each word's mean vector in context, over a whole corpus. Each layer's are cached."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import ranges_of
from syntope_core.corpus.shards import Corpus
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.embeddings.cells.vectors import VectorBlock, Vectors
from syntope_core.errors import excerpt
from syntope_core.store import cache
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.corpus.text import Text
from syntope_jobs.models.model import JobModel, require_known_script
from syntope_jobs.runs.job import Job
from syntope_workers.embeddings import mean_vectors as mean_vectors_tasks
from syntope_workers.runtime.calls import ActorCall

_BYTES_IN_A_SHARD = 128 << 10  # seconds of a small model on one core
_WORDS_IN_A_BUCKET = 8192


@dataclass(frozen=True)
class _LayerRecord:
    """What the cache keeps beside one layer's word vectors, so that a later job says the same."""

    dimension: int
    unread: list[int]  # words that the model read as nothing, or in part as its unknown token


def mean_word_vectors(
    corpus: Corpus, text: Text, n_words: int, model: JobModel, job: Job
) -> Vectors:
    """The mean vectors of the corpus's `n_words` most frequent words, at the job's layers."""
    description = model.description()
    layers = model.chosen_layers(description)
    key = cache.word_vectors_key(counts=text.key, words=n_words)
    folder = f"{model.cache_folder(description)}/{key}"
    blocks: dict[int | None, list[VectorBlock]] = {
        layer: [
            VectorBlock(f"{folder}/{layer}/{rows.start}.npy", rows, is_sealed=True)
            for rows in ranges_of(n_words, _WORDS_IN_A_BUCKET)
        ]
        for layer in layers
    }
    records = {
        layer: record
        for layer in layers
        if (record := cache.find(f"{folder}/{layer}", _LayerRecord, job.report.say))
    }
    absent = {layer: blocks[layer] for layer in layers if layer not in records}
    model.metrics["vectors_reused"] = not absent
    unknown = _write_means(corpus, text, absent, model, job) if absent else []
    for layer in absent:
        records[layer] = _record_of(blocks[layer], unknown)
        cache.complete(f"{folder}/{layer}", records[layer], _LayerRecord)

    record = records[layers[0]]
    words = text.vocabulary["word"].head(n_words).to_list()
    n_unread = int(text.vocabulary["count"].gather(record.unread).sum())
    require_known_script(model.request.name, n_unread / text.n_tokens)
    if record.unread:
        job.report.say(
            f"the model lacks characters of {len(record.unread):,} of {n_words:,} words, such as "
            f"{excerpt(words[record.unread[0]])}, so only their contexts tell them apart"
        )
    layout = Layout(Grid(("word",), (words,)))
    return Vectors(model.request.name, layout, record.dimension, blocks)


def _write_means(
    corpus: Corpus, text: Text, blocks: dict[int, list[VectorBlock]], model: JobModel, job: Job
) -> list[int]:
    """Run the model over the corpus, and write the words' mean vectors into each layer's blocks.

    Returns the words in which the model met its unknown token.
    """
    layers = tuple(blocks)
    ranges = [block.rows for block in blocks[layers[0]]]
    # The blocks' names hold the model's key and the layers. A resumed run may need other ones.
    wanted = " ".join(blocks[layer][0].uri for layer in layers)
    folder = f"{job.checkpoints.folder}/sums-{zlib.crc32(wanted.encode())}"
    calls = (
        ActorCall(
            mean_vectors_tasks.sum_in_context,
            model.request,
            layers,
            shard,
            text.folding,
            text.vocabulary_uri,
            ranges,
            f"{folder}/{number}.arrow",
        )
        for number, shard in enumerate(open_shards(corpus, job, _BYTES_IN_A_SHARD))
    )
    sums: list[str] = []
    with job.report.step("Embedding", corpus.size, "bytes") as advance:
        for size in job.checkpoints.map_on_pool(model.pool, folder, calls):
            sums.append(f"{folder}/{len(sums)}.arrow")
            advance(size)

    averages = [
        ActorCall(
            mean_vectors_tasks.average,
            sums,
            bucket,
            len(rows),
            [blocks[layer][bucket].uri for layer in layers],
        )
        for bucket, rows in enumerate(ranges)
    ]
    unknown = job.report.collect("Averaging", model.pool.map(averages), len(averages))
    job.checkpoints.discard(folder)
    return [rows[row] for rows, found in zip(ranges, unknown, strict=True) for row in found]


def _record_of(blocks: Sequence[VectorBlock], unknown: list[int]) -> _LayerRecord:
    """Read a layer's vectors back. A word that the model read as nothing has zeros."""
    unread = set(unknown)
    for block in blocks:
        matrix = block.read()
        unread.update((block.rows.start + np.flatnonzero(~matrix.any(axis=1))).tolist())
    return _LayerRecord(matrix.shape[1], sorted(unread))
