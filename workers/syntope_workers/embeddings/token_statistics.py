"""The calls that turn a shard of the table `replicates` into its cells' statistics."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells import stored_statistics, subwords, vectors
from syntope_core.embeddings.cells.stored_statistics import ShardStatistics
from syntope_core.embeddings.cells.subwords import Subword
from syntope_core.io import buckets, parquet
from syntope_core.models.request import ModelRequest, Readout, Spans
from syntope_core.store.parts import Part
from syntope_workers.embeddings.subwords import bags_of
from syntope_workers.models.loading import loaded_model
from syntope_workers.runtime.calls import ActorCache, ActorCall


@dataclass(frozen=True)
class Shard:
    """A part of `replicates`, and which token of each match is read."""

    uri: str
    place: int | None  # None for all of them

    def read(self) -> tuple[Spans, Int64s]:
        """Also returns the position of each match's cell."""
        sentences = pl.DataFrame(parquet.read(self.uri))
        matches = sentences.drop("text").with_row_index("text")
        matches = matches.explode("positions", "starts", "ends", empty_as_null=False)
        spans = matches.with_row_index("match")
        if self.place is None:
            spans = spans.explode("starts", "ends", empty_as_null=False)
        else:
            spans = spans.with_columns(pl.col("starts", "ends").list.get(self.place))
        columns = spans.select("text", "match", "starts", "ends").cast(pl.Int64)
        found = Spans(sentences["text"].to_list(), *(each.to_numpy() for each in columns))
        return found, matches["positions"].to_numpy()

    def typed(self) -> tuple[list[str], Int64s]:
        """Each match as it was typed, in the place of its spans."""
        spans, positions = self.read()
        firsts = np.flatnonzero(np.diff(spans.match, prepend=-1))
        lasts = np.append(firsts[1:], len(spans.match)) - 1
        edges = zip(spans.text[firsts], spans.starts[firsts], spans.ends[lasts], strict=True)
        return [spans.texts[text][start:end] for text, start, end in edges], positions


def sum_vectors(
    actor: ActorCache,
    request: ModelRequest,
    readout: Readout,
    shard: Shard,
    first_positions: Sequence[int],
    uri: str,
) -> tuple[int, int]:
    """Write each layer's sections in turn. Returns the matches, and those with an unknown token."""
    spans, positions = shard.read()
    layers, n_unknown = actor.on_device(ActorCall(_statistics, request, readout, spans, positions))
    buckets.write(uri, (batch for layer in layers for batch in layer.sections(first_positions)))
    return len(positions), n_unknown


def _statistics(
    actor: ActorCache, request: ModelRequest, readout: Readout, spans: Spans, positions: Int64s
) -> tuple[list[ShardStatistics], int]:
    from syntope_core.embeddings.tokens.summing import by_cell
    from syntope_core.models.spans import match_vectors

    layers, n_unknown = match_vectors(loaded_model(actor, request), spans, readout)
    is_control = request.random_seed is not None
    return [by_cell(layer, positions, not is_control) for layer in layers], n_unknown


def distinct_subwords(
    actor: ActorCache, request: ModelRequest | None, shard: Shard
) -> set[Subword]:
    return set().union(*bags_of(actor, request, list(set(shard.typed()[0]))))


def sum_bags(
    actor: ActorCache,
    request: ModelRequest | None,
    number_of: Mapping[Subword, int],
    shard: Shard,
    first_positions: Sequence[int],
    uri: str,
) -> None:
    """As `sum_vectors`, for the counts of each match's own subwords or trigrams."""
    import torch

    from syntope_core.embeddings.tokens.summing import by_cell

    texts, positions = shard.typed()
    counts = torch.from_numpy(subwords.counts(bags_of(actor, request, texts), number_of))
    buckets.write(uri, by_cell(counts, positions, with_pooled=False).sections(first_positions))


def merge_cells(
    inputs: Sequence[str], section: int, positions: Int64s, dimension: int, uri: str
) -> None:
    stored_statistics.merge_cells(_one_by_one(inputs, section), positions, dimension, uri)


def merge_pooled(inputs: Sequence[str], section: int, dimension: int, uri: str) -> None:
    stored_statistics.merge_pooled(_one_by_one(inputs, section), dimension, uri)


def _one_by_one(uris: Sequence[str], section: int) -> Iterable[pa.RecordBatch]:
    return (buckets.read(uri, section) for uri in uris)


def write_cells(uri: str, layer: int | None, labels: Mapping[str, Any], part: Part) -> None:
    """Copy a file of statistics into a part of `vectors`, with `labels` as further columns."""
    means, scatter = stored_statistics.read_cells(uri)
    layers = pa.repeat(pa.scalar(layer, pa.int32()), len(means))
    part.write({"layer": layers, "vector": vectors.as_lists(means), "scatter": scatter, **labels})


def write_covariance(uri: str, layer: int | None, part: Part) -> None:
    matrix = stored_statistics.read_covariance(uri)
    rows = pa.FixedSizeListArray.from_arrays(matrix.ravel(), len(matrix))
    layers = pa.repeat(pa.scalar(layer, pa.int32()), len(matrix))
    part.write({"layer": layers, "row": np.arange(len(matrix)), "vector": rows})
