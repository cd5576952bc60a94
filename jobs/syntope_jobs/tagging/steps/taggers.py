"""Finding the tagger that a name stands for: a run, or a file."""

from dataclasses import replace
from typing import Protocol, TypeVar

from syntope_core.errors import InputError
from syntope_core.io.sources import Source
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_core.tagging.tagger import PortableTagger
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.specs.tagging import TaggerSpec
from syntope_workers.tagging.tagger import ActorTagger

S = TypeVar("S", bound=TaggerSpec)


class ForActors(Protocol):
    """Gives a tagger the pretrained model that it may need. `wordvectors.tagging` provides it."""

    def __call__(
        self, tagger: PortableTagger, spec: S, inputs: Inputs
    ) -> tuple[ActorTagger, S]: ...


def find(
    name: str, spec: S, store: RunStore, inputs: Inputs, for_actors: ForActors
) -> tuple[ActorTagger, S]:
    """The tagger, and the spec with the tagger's own options of folding, and its --model."""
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
    spec = spec.model_copy(update={key: value for key, value in folding.items() if value})
    return for_actors(tagger, spec, inputs)


def load_from_run(run: Manifest, store: RunStore) -> PortableTagger:
    if "tagger" not in run.tables:
        reason = "only train makes one, and induce with --model and one number of --classes"
        if run.status != "succeeded":
            reason = f"its status is {run.status}"
        raise InputError(f"run {run.run} has no tagger: {reason}")
    files = store.table(run, "tagger").row(0, named=True)
    tagger = PortableTagger.from_bytes(files.get("full_file") or files["file"], f"of run {run.run}")
    return replace(tagger, shareable_file=files["file"])
