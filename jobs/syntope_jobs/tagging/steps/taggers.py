"""Finding the tagger that --tagger names, which is a run or a file, and storing a run's own."""

import os
from dataclasses import replace
from typing import TypeVar

from syntope_core.errors import InputError
from syntope_core.io.sources import Source
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_core.tagging.tagger import PortableTagger
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.tagging import TaggerSpec
from syntope_workers.tagging.tagger import ActorTagger

S = TypeVar("S", bound=TaggerSpec)


def find(spec: S, store: RunStore, inputs: Inputs) -> tuple[PortableTagger, S]:
    """The tagger, and the spec with the tagger's own options of folding."""
    name = str(spec.tagger)
    origin = inputs.file_or_run(name, "tagger", "tagger")
    if isinstance(origin, Source):
        tagger = PortableTagger.from_bytes(origin.read(0, origin.size), origin.uri)
    else:
        tagger = load_from_run(origin, store)
    folding = vars(tagger.model.folding)
    for option, value in folding.items():
        given = getattr(spec, option)
        # A language that the tagger lacks still helps to cut raw text, and changes no word's case.
        if option in spec.model_fields_set and value is not None and given != value:
            raise InputError(
                f"the tagger {name} was trained with --{option} {value}, so it cannot be used with "
                f"--{option} {given}"
            )
    return tagger, spec.model_copy(update={key: value for key, value in folding.items() if value})


def for_actors(tagger: PortableTagger, spec: S, inputs: Inputs) -> tuple[ActorTagger, S]:
    """The tagger with the model that it needs, if any, and the spec with that model's name."""
    if not spec.model and (own := tagger.model_request(None, spec.trust_remote_code)):
        if os.path.isabs(own.name) and not os.path.isdir(own.name):
            raise InputError(
                f"the tagger needs the model in the folder {own.name}, which is not there; name a "
                "copy of it with --model"
            )
        spec = spec.model_copy(update={"model": own.name})
    request = tagger.model_request(spec.model and inputs.model(spec.model), spec.trust_remote_code)
    return ActorTagger(tagger, request), spec


def write(full: PortableTagger, shareable: PortableTagger, job: Job) -> None:
    """Write the run's own tagger, and the one without rare words, which may be handed on."""
    files = {"file": [shareable.to_bytes()], "full_file": [full.to_bytes()]}
    job.tables.new_part("tagger").write(files)


def load_from_run(run: Manifest, store: RunStore) -> PortableTagger:
    if "tagger" not in run.tables:
        reason = "only train makes one, and induce with --model and one number of --classes"
        if run.status != "succeeded":
            reason = f"its status is {run.status}"
        raise InputError(f"run {run.run} has no tagger: {reason}")
    files = store.table(run, "tagger").row(0, named=True)
    tagger = PortableTagger.from_bytes(files.get("full_file") or files["file"], f"of run {run.run}")
    return replace(tagger, shareable_file=files["file"])
