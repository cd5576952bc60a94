"""Actor calls that run a model over a corpus's tokens, for `induce --model` and `train --model`."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int64s
from syntope_core.corpus import words
from syntope_core.corpus.vocabulary import Index
from syntope_core.io import buckets
from syntope_core.models.request import ModelRequest
from syntope_core.reading.pieces import Shard
from syntope_core.tagging import storage
from syntope_core.tagging.in_context.gaussian import LinearScores
from syntope_core.tagging.in_context.token_sample import TokenSample
from syntope_core.tagging.in_context.vector_scores import Projection, Trial
from syntope_core.wordclasses import word_uses
from syntope_workers.models.loading import loaded_model
from syntope_workers.runtime.calls import ActorCache, Shared
from syntope_workers.tagging.tagger import ActorTagger, count_unread

if TYPE_CHECKING:  # it imports torch
    from syntope_core.tagging.in_context.layer_reader import LayerReader


@dataclass(frozen=True)
class Sentences:
    """Some sentences for one call to read, at one layer of a model."""

    request: ModelRequest
    layer: int
    forms: list[str]
    lengths: Int64s


def write_moments(
    actor: ActorCache,
    sentences: Sentences,
    weights: Floats,
    groups: Int64s,
    n_groups: int,
    uri: str,
) -> int:
    """Write the `Moments` of some sentences, and return their number of tokens."""
    reader = _reader(actor, sentences.request, sentences.layer)
    moments = reader.moments(
        pl.Series(sentences.forms), sentences.lengths, weights, groups, n_groups
    )
    storage.write(uri, moments)
    return len(sentences.forms)


def write_projected(
    actor: ActorCache, sentences: Sentences, projection: Projection, uri: str
) -> int:
    """Write the `ProjectedTokens` of some sentences, and return their number."""
    reader = _reader(actor, sentences.request, sentences.layer)
    projected = reader.project(pl.Series(sentences.forms), sentences.lengths, projection)
    storage.write(uri, projected)
    return len(sentences.forms)


def try_model(actor: ActorCache, request: ModelRequest, layer: int, forms: pl.Series) -> Trial:
    return _reader(actor, request, layer).trial(forms)


def _reader(actor: ActorCache, request: ModelRequest, layer: int) -> "LayerReader":
    from syntope_core.tagging.in_context.layer_reader import LayerReader

    if (request, layer) not in actor.models:
        model = loaded_model(actor, request)
        actor.models[request, layer] = LayerReader(model, layer, request.dtype)
    return actor.models[request, layer]


def find_classes(actor: ActorCache, sample_uri: str, n_classes: int, seed: int) -> LinearScores:
    """This needs torch, which the driver does not import."""
    from syntope_core.tagging.in_context import token_classes

    return token_classes.find_classes(storage.read(sample_uri, TokenSample), n_classes, seed)


def write_uses(
    actor: ActorCache, shard: Shard, tagger: Shared[ActorTagger], vocabulary_uri: str, uri: str
) -> tuple[int, Counter[str]]:
    """Give each of a shard's tokens a class, and write what `word_uses` counts of them.

    Returns the shard's size in bytes, and how many tokens the model could not read.
    """
    model = tagger().loaded_on(actor).model
    tokens = words.read(shard)
    forms = pl.Series(tokens.forms)
    tagged = model.tag_tokens(forms, tokens.lengths)
    classes = tagged["tag"].cast(pl.Int64).to_numpy()
    spelt = model.folding.words(forms).rechunk().to_arrow()
    ids = Index.load(vocabulary_uri).ids(spelt).astype(np.int64)
    tables = (
        *word_uses.count_uses(forms, tokens.lengths, ids, classes),
        word_uses.count_pairs(classes, tokens.lengths, len(model.tags)),
    )
    buckets.write(uri, map(buckets.from_frame, tables), compress=True)
    return sum(piece.size for piece in shard), count_unread(tagged)
