"""Choosing a job's model and layer, and running it over sentences that the driver holds."""

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Floats, Int64s, offsets_of
from syntope_core.models.request import ModelRequest
from syntope_core.store import cache
from syntope_core.tagging import storage
from syntope_core.tagging.in_context.token_space import Moments
from syntope_core.tagging.in_context.vector_scores import ProjectedTokens, Projection, VectorSource
from syntope_jobs.models.model import JobModel, chosen_layers
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Train
from syntope_jobs.specs.wordclasses import Induce
from syntope_workers.models import loading
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import Pool, call_on_pool
from syntope_workers.tagging import in_context as tasks
from syntope_workers.tagging.in_context import Sentences

# Sums are taken shard by shard, so this must not depend on the workers.
_TOKENS_IN_A_SHARD = 4096


@dataclass(frozen=True)
class ChosenModel:
    """A job's model, which is known to load, pinned to one revision, layer and kind of device."""

    request: ModelRequest
    layer: int
    device: Device  # for every later pool, since the cache's folder is for this kind of device
    cache_folder: str
    metrics: Metrics

    @property
    def source(self) -> VectorSource:
        request = self.request
        has_start = bool(self.metrics["start_token"])
        return VectorSource(
            request.name, str(request.revision), request.dtype, self.layer, has_start
        )


def choose_model(spec: Induce | Train, job: Job) -> ChosenModel:
    """Load the model on one actor, so that a wrong name shows before the corpus is read.

    The default is the middle layer. The first ones know little of context, and the last ones have
    turned to the task that the model was trained on.
    """
    with job.executor.pool(job.device, most_actors=1) as pool:
        model = JobModel(spec, job, pool)
        description = model.description()
        asked = spec.layers or [str((description.depth + 1) // 2)]
        [layer] = chosen_layers(asked, range(description.depth + 1), model.request.name)
        folder = model.cache_folder(description)
        is_on_gpu = call_on_pool(pool, ActorCall(loading.device_of)) != "cpu"
    device: Device = "cuda" if is_on_gpu else "cpu"
    return ChosenModel(model.request, layer, device, folder, model.metrics | {"layer": layer})


@dataclass(frozen=True)
class ModelPasses:
    """Passes of a model over sentences that the driver holds.

    `resume` keeps a pass's finished shards, but only if the model and all else that it is given
    are the same. A branch on the hub may have moved meanwhile, or the job to another device.
    """

    model: ChosenModel
    pool: Pool
    job: Job

    def moments(
        self, forms: pl.Series, lengths: Int64s, weights: Floats, groups: Int64s
    ) -> Moments:
        """The sums, taken in the order of the shards. See `LayerReader.moments`."""
        n_groups = int(groups.max()) + 1

        def call(sentences: Sentences, tokens: slice, uri: str) -> ActorCall[int]:
            return ActorCall(
                tasks.write_moments, sentences, weights[tokens], groups[tokens], n_groups, uri
            )

        uris = self._run("Finding directions", forms, lengths, [weights, groups], call)
        return functools.reduce(operator.add, (storage.read(uri, Moments) for uri in uris))

    def project(
        self, label: str, forms: pl.Series, lengths: Int64s, projection: Projection
    ) -> ProjectedTokens:
        values = np.zeros((len(forms), projection.matrix.shape[1]), np.float32)
        is_unread = np.zeros(len(forms), bool)

        def call(sentences: Sentences, tokens: slice, uri: str) -> ActorCall[int]:
            return ActorCall(tasks.write_projected, sentences, projection, uri)

        start = 0
        for uri in self._run(label, forms, lengths, [projection.origin, projection.matrix], call):
            shard = storage.read(uri, ProjectedTokens)
            tokens = slice(start, start := start + len(shard.values))
            values[tokens], is_unread[tokens] = shard.values, shard.is_unread
        return ProjectedTokens(values, is_unread)

    def _run(
        self,
        label: str,
        forms: pl.Series,
        lengths: Int64s,
        given: list[NDArray[Any]],
        call: Callable[[Sentences, slice, str], ActorCall[int]],
    ) -> Iterator[str]:
        """Make a call for each shard of the sentences. Yields their files, in order.

        `given` is what the calls take beside the model and the sentences.
        """
        offsets = offsets_of(lengths).tolist()
        firsts = np.unique(offsets_of(lengths)[:-1] // _TOKENS_IN_A_SHARD, return_index=True)[1]
        key = cache.model_pass_key(
            model=self.model.cache_folder,
            layer=self.model.layer,
            arrays=[storage.pack(forms), lengths, *given],
        )
        folder = f"{self.job.checkpoints.folder}/pass-{key}"
        calls = []
        for number, (first, end) in enumerate(pairwise([*firsts, len(lengths)])):
            tokens = slice(offsets[first], offsets[end])
            sentences = Sentences(
                self.model.request, self.model.layer, forms[tokens].to_list(), lengths[first:end]
            )
            calls.append(call(sentences, tokens, f"{folder}/{number}.arrow"))
        with self.job.report.step(label, len(forms), "tokens") as advance:
            results = self.job.checkpoints.map_on_pool(self.pool, folder, calls)
            for number, n_tokens in enumerate(results):
                advance(n_tokens)
                yield f"{folder}/{number}.arrow"
