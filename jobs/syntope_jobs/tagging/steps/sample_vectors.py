"""A model's vectors for the tokens of a corpus's sample, made once and then kept.

A first pass, over a part of the sample, returns sums that show which few directions are worth
keeping. A second pass returns each token's vector in those directions.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.arrays import Int32s, Int64s, offsets_of
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.errors import InputError
from syntope_core.store import cache
from syntope_core.tagging import storage
from syntope_core.tagging.in_context.token_sample import TokenSample, trial_forms
from syntope_core.tagging.in_context.token_space import TokenSpace, token_weights
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Train
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.tagging.steps import inductions
from syntope_jobs.tagging.steps.model_passes import ChosenModel, ModelPasses
from syntope_jobs.tagging.steps.sampling import draw_sample
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, call_on_pool
from syntope_workers.tagging import in_context as tasks

_TOKENS_FOR_DIRECTIONS = 20_000  # more gave no better classes


@dataclass(frozen=True)
class PreparedSample:
    """The cache's entry for one corpus and one model, and what it is made from if it is missing."""

    model: ChosenModel
    folder: str
    sentences_and_classes: tuple[pl.Series, Int32s] | None

    @property
    def uri(self) -> str:
        return f"{self.folder}/sample.arrow"


def prepare(
    model: ChosenModel, corpus: Corpus, counts: Counts, spec: Induce | Train, job: Job
) -> PreparedSample:
    """Do all that needs no model. The search has a pool of its own, so this comes first."""
    classes_folder = inductions.profile_folder(corpus, spec, job)
    key = cache.token_sample_key(
        classes=classes_folder.removeprefix(job.store.uri),
        layer=model.layer,
        tokens=spec.sample_tokens,
    )
    folder = f"{model.cache_folder}/{key}"
    if cache.find(folder, int, job.report.say) is not None:
        job.report.say("Reusing the model's vectors of an earlier run")
        return PreparedSample(model, folder, None)
    classes = inductions.classes_of_words(counts, classes_folder, spec, job)
    return PreparedSample(model, folder, (draw_sample(corpus, spec.sample_tokens, job), classes))


def load_or_build(
    prepared: PreparedSample, text: Text, pool: Pool, job: Job
) -> tuple[TokenSample, Metrics]:
    """The sample, and the metrics that describe it."""
    model = prepared.model
    if prepared.sentences_and_classes:
        sample = _read_sample(*prepared.sentences_and_classes, text, ModelPasses(model, pool, job))
        storage.write(prepared.uri, sample)
        cache.complete(prepared.folder, len(sample.forms), int)
    else:
        sample = storage.read(prepared.uri, TokenSample)
    was_reused = prepared.sentences_and_classes is None
    return sample, model.metrics | {
        "sample_tokens": len(sample.forms),
        "vectors_reused": was_reused,
    }


def _read_sample(
    sentences: pl.Series, classes: Int32s, text: Text, passes: ModelPasses
) -> TokenSample:
    """`sentences` are in the order of their hashes, and `classes` is (words, inductions)."""
    model = passes.model
    forms, lengths = _by_length(sentences)
    counts = np.bincount(_word_ids(forms, text))

    some_forms, some_lengths = _by_length(
        sentences.filter(sentences.list.len().cum_sum() <= _TOKENS_FOR_DIRECTIONS)
    )
    words = _word_ids(some_forms, text)
    groups = classes.take(words, axis=0, mode="clip") + offsets_of(classes.max(axis=0) + 1)[:-1]
    weights = token_weights(counts[words]) * (words < len(classes))  # the tail has no classes
    moments = passes.moments(some_forms, some_lengths, weights, groups)
    if not moments.group_weights.any():
        raise InputError(f"{model.request.name} reads every word of the corpus as nothing")
    with threadpool_limits(1):  # so that sums are taken in one order, on any number of cores
        space = TokenSpace.from_moments(moments, classes.shape[1])

    read = passes.project("Reading vectors", forms, lengths, space.projection)
    trial = call_on_pool(
        passes.pool, ActorCall(tasks.try_model, model.request, model.layer, trial_forms(forms))
    )
    return TokenSample(
        model.source, trial, space, text.folding, forms, lengths, read.values, read.is_unread
    )


def _by_length(sentences: pl.Series) -> tuple[pl.Series, Int64s]:
    """The forms and lengths, the longest sentence first, so that batches need little padding."""
    lengths = sentences.list.len().to_numpy().astype(np.int64)
    order = np.argsort(-lengths, kind="stable")
    return sentences.gather(order).explode(), lengths[order]


def _word_ids(forms: pl.Series, text: Text) -> Int32s:
    """Ids in the vocabulary's head, which is all that a driver holds. The tail gets the next."""
    head = text.head["word"]
    of_others = len(head) if text.layout.n_tail_words else head.index_of(UNKNOWN)
    ids = text.folding.words(forms).replace_strict(
        head, pl.int_range(len(head), eager=True), default=of_others, return_dtype=pl.Int32
    )
    return ids.to_numpy()
