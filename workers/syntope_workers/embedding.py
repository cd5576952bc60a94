"""Actor calls that embed. An actor loads a model once, and only then imports torch."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pydantic import TypeAdapter

from syntope_core import buckets, files
from syntope_core.arrays import Float32s, offsets_of
from syntope_core.cells import vectors
from syntope_core.cells.stimuli import Batch
from syntope_core.corpus import words
from syntope_core.corpus.pieces import Shard
from syntope_core.corpus.vocabulary import Index
from syntope_workers.executor import Seat
from syntope_workers.models.request import Card, Choice, Medium, Reading


def _model(seat: Seat, choice: Choice) -> Any:
    if choice not in seat.models:
        from syntope_workers.models.loading import load

        seat.models[choice] = load(choice, seat.device)
    return seat.models[choice]


def describe(seat: Seat, choice: Choice, medium: Medium, softmax: bool) -> Card:
    model = _model(seat, choice)
    depth = model.depth(medium, softmax)
    return Card(model.family, model.revision, depth, hasattr(model, "output_vectors"))


@dataclass(frozen=True)
class Embedded:
    dimension: int
    cut: list[str]  # the texts that were too long


_EMBEDDED = TypeAdapter(Embedded)


def embed(
    seat: Seat, choice: Choice, reading: Reading, batch: Batch, cache: str
) -> tuple[str, Embedded, bool]:
    """The folder with a shard's LAYER.npy files, and whether an earlier run had made them all.

    The folder is named by the shard's content, so any job on the same inputs finds it.
    """
    items = batch.items
    if batch.medium == "image":
        items = [(i, files.read(i)) if isinstance(i, str) else ("an image", i) for i in items]
    content = (
        [hashlib.sha256(i[1]).hexdigest() for i in items] if batch.medium == "image" else items
    )
    key = repr(
        (batch.medium, list(content), batch.spans, reading.pooling, reading.softmax, seat.device)
    )
    folder = f"{cache}/{hashlib.sha256(key.encode()).hexdigest()[:32]}"
    present = files.names_in(folder)
    if "shard.json" in present and all(f"{layer}.npy" in present for layer in reading.layers):
        return folder, _EMBEDDED.validate_json(files.read(f"{folder}/shard.json")), True

    from syntope_workers.models import extraction

    if batch.medium == "image":
        found, cut = extraction.of_images(_model(seat, choice), items, reading), list[str]()
    else:
        found, cut = extraction.of_texts(_model(seat, choice), batch, reading)
    for layer, matrix in zip(reading.layers, found, strict=True):
        vectors.save(f"{folder}/{layer}.npy", matrix, 0)
    embedded = Embedded(found.shape[-1], cut)
    files.write(f"{folder}/shard.json", _EMBEDDED.dump_json(embedded))
    return folder, embedded, False


@dataclass(frozen=True)
class Outputs:
    pieces: list[list[str]]  # each value's tokens
    ids: list[int]  # of the first
    unknown: list[bool]
    vectors: Float32s


def output_vectors(seat: Seat, choice: Choice, values: Sequence[str]) -> Outputs:
    """v(y) for the first token of each value, as the next word."""
    from syntope_workers.models.tokens import continuation

    model = _model(seat, choice)
    tokenizer = model.tokenizer
    every = [continuation(tokenizer, value) for value in values]
    unknown = [
        not ids or (ids[0] == tokenizer.unk_token_id and value != tokenizer.unk_token)
        for ids, value in zip(every, values, strict=True)
    ]
    first = [ids[0] if ids else 0 for ids in every]
    found = model.output_vectors(first).detach().cpu().numpy()
    return Outputs(list(map(tokenizer.convert_ids_to_tokens, every)), first, unknown, found)


def sum_in_context(
    seat: Seat,
    choice: Choice,
    layers: tuple[int, ...],
    shard: Shard,
    folding: words.Folding,
    vocabulary_uri: str,
    ranges: list[range],
    uri: str,
) -> int:
    """Write a shard's sums of vectors, with a bucket for each range of word ids."""
    from syntope_workers.models import extraction

    model = _model(seat, choice)
    tokens = words.read(shard)
    forms = pl.Series(tokens.forms)
    spelt = folding.words(forms)
    distinct, local = spelt.unique().sort(), spelt.rank("dense").to_numpy().astype(np.int64) - 1
    ids = Index(buckets.read(vocabulary_uri)).ids(distinct)

    # A long sentence is read in stretches that the model has room for.
    listed, stretch = forms.to_list(), max(min(model.longest, 1024) // 4, 1)
    ends = offsets_of(tokens.lengths).tolist()
    sentences = [
        listed[start : min(start + stretch, end)]
        for first, end in pairwise(ends)
        for start in range(first, end, stretch)
    ]
    while cut := {
        row
        for row in model.tokenise(list(map(" ".join, sentences)), True).cut
        if len(sentences[row]) > 1
    }:
        halves = (
            [s[: len(s) // 2], s[len(s) // 2 :]] if i in cut else [s]
            for i, s in enumerate(sentences)
        )
        sentences = list(chain.from_iterable(halves))
    sums, seen = np.zeros((0, 1, 1), np.float32), np.zeros(0, np.int64)
    if sentences:
        sums, seen = extraction.in_context(model, sentences, local, layers)

    def bucket(of: range) -> pa.RecordBatch:
        rows = np.flatnonzero((of.start <= ids) & (ids < of.stop))
        total = vectors.as_lists(sums[rows].reshape(len(rows), sums.shape[1] * sums.shape[2]))
        return pa.record_batch({"word": ids[rows] - of.start, "seen": seen[rows], "sum": total})

    buckets.write(uri, map(bucket, ranges))
    return sum(piece.size for piece in shard)


def average(seat: Seat, inputs: list[str], bucket: int, count: int, uris: list[str]) -> None:
    """Write some words' mean vectors, a file a layer."""
    total, seen = np.zeros((count, 0)), np.zeros(count, np.int64)
    for batch in filter(len, (buckets.read(uri, bucket) for uri in inputs)):
        sums = batch["sum"].flatten().to_numpy().reshape(len(batch), -1)
        total = total if total.size else np.zeros((count, sums.shape[1]))
        np.add.at(total, batch["word"].to_numpy(), sums)  # <unk> comes many times in a shard
        np.add.at(seen, batch["word"].to_numpy(), batch["seen"].to_numpy())
    means = (total / seen.clip(1)[:, None]).astype(np.float32).reshape(count, len(uris), -1)
    for layer, uri in enumerate(uris):
        vectors.save(uri, means[:, layer], 0)
