"""A model's vectors for the tokens of a corpus's sample, made once and then kept.

A first pass, over a part of the sample, returns sums that show which few directions are worth
keeping. A second pass returns each token's vector in those directions.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from syntope_core.arrays import Int32s, Int64s, offsets_of
from syntope_core.corpus.shards import Corpus
from syntope_core.corpus.vocabulary import Index
from syntope_core.errors import InputError
from syntope_core.store import cache
from syntope_core.tagging import storage
from syntope_core.wordvectors.token_sample import TokenSample
from syntope_core.wordvectors.token_space import TokenSpace, token_weights
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Train
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.tagging.steps import inductions
from syntope_jobs.tagging.steps.sampling import draw_sample
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordvectors.steps.model_passes import ChosenModel, ModelPasses
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, call_on_pool
from syntope_workers.wordvectors import in_context as tasks

_TOKENS_FOR_DIRECTIONS = 20_000  # more gave no better classes
_MOST_UNREAD_SHARE = 0.2  # with more, the model does not know the script


@dataclass(frozen=True)
class SampleVectors:
    """The cache's entry for one corpus and one model."""

    model: ChosenModel
    folder: str
    was_reused: bool
    build: Callable[[Pool], None]  # does nothing if the entry is there

    @property
    def uri(self) -> str:
        return f"{self.folder}/sample.arrow"

    def load(self, pool: Pool, job: Job) -> tuple[TokenSample, Metrics]:
        """The sample, and the metrics that describe it."""
        self.build(pool)
        sample = TokenSample.from_arrays(storage.read_arrays(self.uri))
        if sample.is_unread.mean() > _MOST_UNREAD_SHARE:
            job.report.warn(
                f"{self.model.request.name} lacks characters of {sample.is_unread.mean():.0%} of "
                "the sample's tokens, so it does not seem to know this script; use another model, "
                "or none"
            )
        metrics = {"sample_tokens": len(sample.forms), "vectors_reused": self.was_reused}
        return sample, self.model.metrics | metrics


def prepare(
    model: ChosenModel, corpus: Corpus, counts: Counts, spec: Induce | Train, job: Job
) -> SampleVectors:
    """Do all that needs no model. Then open the model's pool, and `load` the result."""
    classes_folder = inductions.cache_folder(corpus, spec, job)
    key = cache.token_sample_key(
        classes=classes_folder.removeprefix(job.store.uri),
        layer=model.layer,
        tokens=spec.sample_tokens,
    )
    folder = f"{model.cache_folder}/{key}"
    if cache.find(folder, int, job.report.say) is not None:
        job.report.say("Reusing the model's vectors of an earlier run")
        return SampleVectors(model, folder, was_reused=True, build=lambda pool: None)

    classes = inductions.classes_of_words(counts, classes_folder, spec, job)
    sentences = draw_sample(corpus, spec.sample_tokens, job)

    def build(pool: Pool) -> None:
        passes = ModelPasses(model, pool, job, f"{job.checkpoints.folder}/sample-{key}")
        sample = _read_sample(sentences, classes, counts.text, passes)
        storage.write_arrays(f"{folder}/sample.arrow", sample.to_arrays())
        cache.complete(folder, len(sample.forms), int)
        job.checkpoints.discard(passes.folder)

    return SampleVectors(model, folder, was_reused=False, build=build)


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
    groups = classes[words] + offsets_of(classes.max(axis=0) + 1)[:-1]
    moments = passes.moments(some_forms, some_lengths, token_weights(counts[words]), groups)
    if not moments.group_weights.any():
        raise InputError(f"{model.request.name} reads every word of the corpus as nothing")
    with threadpool_limits(1):  # so that sums are taken in one order, on any number of cores
        space = TokenSpace.from_moments(moments, classes.shape[1])

    vectors, is_unread = passes.project(forms, lengths, space.projection)
    trial = call_on_pool(passes.pool, ActorCall(tasks.trial_vectors, model.request, model.layer))
    return TokenSample(model.source, trial, space, text.folding, forms, lengths, vectors, is_unread)


def _by_length(sentences: pl.Series) -> tuple[pl.Series, Int64s]:
    """The forms and lengths, the longest sentence first, so that batches need little padding."""
    lengths = sentences.list.len().to_numpy().astype(np.int64)
    order = np.argsort(-lengths, kind="stable")
    return sentences.gather(order).explode(), lengths[order]


def _word_ids(forms: pl.Series, text: Text) -> Int32s:
    return Index.load(text.vocabulary_uri).ids(text.folding.words(forms).rechunk().to_arrow())
