"""The drivers of `tag --tagger` and `evaluate`. A tagger may need a pretrained model."""

import os
from typing import TypeVar

from syntope_core.errors import InputError
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.in_context.model_of_tagger import request_for
from syntope_core.tagging.tagger import PortableTagger
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Evaluate, Tag, TaggerSpec
from syntope_jobs.tagging import evaluate, tag
from syntope_workers.tagging.tagger import ActorTagger
from syntope_workers.tagging.with_model import TaggerWithModel

S = TypeVar("S", bound=TaggerSpec)


def run_tag(spec: Tag, job: Job) -> Metrics:
    return tag.run(spec, job, for_actors)


def run_evaluate(spec: Evaluate, job: Job) -> Metrics:
    return evaluate.run(spec, job, for_actors)


def for_actors(tagger: PortableTagger, spec: S, inputs: Inputs) -> tuple[ActorTagger, S]:
    """The tagger with the model that it needs, if any, and the spec with that model's name."""
    model = tagger.model
    if not spec.model and isinstance(model, ContextualModel) and model.needs_vectors:
        name = model.source.name
        if os.path.isabs(name) and not os.path.isdir(name):
            raise InputError(
                f"the tagger needs the model in the folder {name}, which is not there; name a copy "
                "of it with --model"
            )
        spec = spec.model_copy(update={"model": name})
    request = request_for(tagger, spec.model and inputs.model(spec.model), spec.trust_remote_code)
    return TaggerWithModel(tagger, request) if request else ActorTagger(tagger), spec
