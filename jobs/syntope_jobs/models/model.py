"""A job's model: checking its name, loading it on the pool, and choosing its layers."""

import os
from collections.abc import Sequence
from dataclasses import replace

from syntope_core.errors import InputError
from syntope_core.models.request import (
    FOLDER_REVISION,
    Medium,
    ModelDescription,
    ModelRequest,
    Site,
)
from syntope_core.store import cache
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.models import ModelSpec
from syntope_workers.models import loading
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool

_MOST_UNKNOWN_SHARE = 0.2  # of a corpus's tokens; with more, the model does not know the script


def find_model(spec: ModelSpec, job: Job) -> None:
    """Find the folder of the job's model, if it is one."""
    is_folder = spec.model_name and os.path.isabs(job.inputs.model(spec.model_name))
    if is_folder and spec.revision and not spec.revision.startswith(FOLDER_REVISION):
        raise InputError(
            f"--revision: {spec.model_name} is a folder, which holds just one version; leave it out"
        )


def require_known_script(model: str, unknown_share: float) -> None:
    """Refuse a corpus of whose tokens the model can read too few."""
    if unknown_share > _MOST_UNKNOWN_SHARE:
        raise InputError(
            f"{model} lacks characters of {unknown_share:.0%} of the corpus's tokens, so it does "
            "not know this script; name another with --model"
        )


def chosen_layers(asked: Sequence[str], present: Sequence[int], whose: str) -> list[int]:
    """The layers that --layers names, in its order. A negative one counts from the last."""
    chosen: list[int] = []
    for layer in asked or ["-1"]:
        if layer == "all":
            chosen += sorted(present)
        elif int(layer) in present or -len(present) <= int(layer) < 0:
            chosen.append(int(layer) if int(layer) >= 0 else sorted(present)[int(layer)])
        else:
            raise InputError(
                f"{whose} has no layer {layer}, only {', '.join(map(str, sorted(present)))}"
            )
    return list(dict.fromkeys(chosen))


class JobModel:
    """The model that a job names, on the actors of a pool.

    It gathers the model's name, family and revision in `metrics` as it goes.
    """

    def __init__(self, spec: ModelSpec, job: Job, pool: Pool) -> None:
        self._spec = spec
        self._job = job
        self.pool = pool
        name = job.inputs.model(spec.model_name) if spec.model_name else ""
        self.request = ModelRequest(
            name,
            spec.revision,
            spec.model_dtype,
            spec.trust_remote_code,
            start_token=None if spec.start_token else False,
        )
        self._descriptions: dict[tuple[Medium, bool], ModelDescription] = {}
        self._caches: dict[ModelDescription, str] = {}
        self.metrics: Metrics = {}

    def description(self, medium: Medium = "text", softmax: bool = False) -> ModelDescription:
        """Describe the model. The first call loads it on every actor, and pins its revision."""
        if (medium, softmax) not in self._descriptions:
            calls = [ActorCall(loading.describe, self.request, medium, softmax)] * self.pool.size
            described = self.pool.map(calls, range(len(calls)))
            descriptions = (
                list(described)
                if self._descriptions
                else self._job.report.collect("Loading the model", described, len(calls))
            )
            if len(set(descriptions)) > 1:
                raise InputError(
                    f"the workers' copies of {self._spec.model_name} differ; copy it again, "
                    "or pin it with --revision"
                )
            description = self._descriptions[medium, softmax] = descriptions[0]
            # An actor that is restarted must load this commit, though the branch may have moved.
            self.request = replace(self.request, revision=description.revision)
            self.metrics |= {
                "model": self._spec.model_name,
                "family": description.family,
                "revision": description.revision,
                "start_token": description.start_token,
            }
        return self._descriptions[medium, softmax]

    def chosen_layers(
        self, description: ModelDescription, site: Site = "residual"
    ) -> tuple[int, ...]:
        """The layers that --layers asks for. They must all have one dimension."""
        whose = self.request.name if site == "residual" else f"the {site} of {self.request.name}"
        present = range(0 if site == "residual" else 1, description.depth + 1)
        layers = tuple(chosen_layers(self._spec.layers, present, whose))
        first, widths = layers[0], description.widths
        for layer in layers:
            if widths[layer] != widths[first]:
                raise InputError(
                    f"--layers: this model's layer {first} has {widths[first]:,} dimensions and "
                    f"layer {layer} has {widths[layer]:,}; read them in separate runs"
                )
        return layers

    def cache_folder(self, description: ModelDescription) -> str:
        """The folder of all the vectors that this model, as it was loaded, gives on this pool."""
        if description not in self._caches:
            calls = [ActorCall(loading.device_of)] * self.pool.size
            devices = sorted(set(self.pool.map(calls, range(len(calls)))))
            key = cache.model_key(choice=self.request, card=description, devices=devices)
            self._caches[description] = self._job.cache_folder("vectors", key)
        return self._caches[description]
