"""Beginning a labelling, from files or at a run on a corpus."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from typing import Any
from uuid import uuid4

from syntope.labellings import storage
from syntope.labellings.records import Settings, TagChange
from syntope.labellings.state import State
from syntope.labellings.storage import Labelling
from syntope.labellings.tagset import UNIVERSAL, TagSet
from syntope.server.labelling import rounds
from syntope.server.labelling.earlier import Earlier, inputs_of
from syntope.server.labelling.project import project_of
from syntope.server.service import Service
from syntope_core.errors import InputError
from syntope_core.reading.tags import are_mostly_universal
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import new_id
from syntope_jobs import specs
from syntope_jobs.runs import staging
from syntope_jobs.specs import KINDS
from syntope_jobs.specs.base import Spec
from syntope_jobs.specs.tagging import Ask, LabelSpec, Train

_NOT_INHERITED = {*Spec.model_fields, "words", "sentences", "trust_remote_code"} - {"seed"}
OPTIONS = Ask.model_fields.keys() - _NOT_INHERITED  # that a labelling from files can be given


def from_files(
    service: Service, options: dict[str, Any], name: str | None, tags: list[str], key: str | None
) -> str:
    """Begin a labelling, and return its id. Requests with the same `key` begin only one."""
    for labelling in labellings_of(service) if key else ():
        if labelling.settings.idempotency_key == key:
            return labelling.id
    # `ask` would refuse a dictionary with other tags, which a labelling offers for merging.
    dictionary = specs.validated(Ask, options).dictionary
    checked = service.rehearse(options | {"kind": Ask.kind, "dictionary": []}, [])
    inputs = inputs_of(service, [])
    inputs.files(dictionary)
    options = _inherited_options(checked) | {name: checked.spec[name] for name in rounds.ANALYSES}
    options["dictionary"] = [inputs.resolved[name] for name in dictionary]
    settings = Settings(options=options, staged=[], tags=tags, name=name, idempotency_key=key)
    return _create(service, new_id(datetime.now(UTC)), settings)


def at_run(service: Service, reference: str, name: str | None, tags: list[str]) -> str:
    """The labelling that a run began or belongs to, with any tags that it lacked, or a new one."""
    run = service.store.find(reference)
    if labelling := labelling_of(run, service):
        with labelling.state() as state:
            for tag in [tag for tag in dict.fromkeys(tags) if tag not in state.tags.names]:
                labelling.add(TagChange(id=uuid4().hex, labeller=run.run, kind="add", tag=tag))
        return labelling.id
    if not can_be_labelled(run.kind, run.status):
        raise InputError(
            f"run {run.run} is not a succeeded run on a corpus, so it cannot be labelled"
        )
    staged = staging.staging_folders(run, service.store)
    settings = Settings(options=_inherited_options(run), staged=staged, tags=tags, name=name)
    service.rehearse(rounds.job(Ask, settings.options), staged)  # can this server read its files?
    return _create(service, run.run, settings)


def _create(service: Service, id: str, settings: Settings) -> str:
    earlier = Earlier(settings, service)
    used = earlier.tags_of_labels or earlier.tags
    are_own = bool(used) and not are_mostly_universal(used)
    declared = settings.tags or (used if are_own else sorted(UNIVERSAL))
    TagSet(earlier.tags).check_room({*declared} - {*earlier.tags})
    settings.undeclared_tags = [tag for tag in earlier.tags if tag not in declared]
    settings.tags = list(dict.fromkeys([*declared, *earlier.tags]))

    taken, wanted = {each.name for each in labellings_of(service)}, State(settings).name
    names = (f"{wanted} ({number})" if number > 1 else wanted for number in count(1))
    settings.name = next(name for name in names if name not in taken)
    settings.began = datetime.now(UTC)
    Labelling.create(service.store, id, settings)
    return id


def can_be_labelled(kind: str, status: str) -> bool:
    return status == "succeeded" and "corpus" in KINDS[kind].model_fields


def labellings_of(service: Service) -> Iterator[Labelling]:
    """All of the store's, newest first."""
    return (project_of(service, id).labelling for id in storage.ids_in(service.store))


def labelling_of(run: Manifest, service: Service) -> Labelling | None:
    """The labelling that a run began or belongs to."""
    id = storage.id_of_retraining(run) or run.run
    return project_of(service, id).labelling if id in storage.ids_in(service.store) else None


def choices_at(run: Manifest, service: Service) -> dict[str, Any]:
    """What a run's page offers: its own labelling, or else a new one and those of the same text."""
    corpus = _inherited_options(run)["corpus"]
    alike = [it for it in labellings_of(service) if it.settings.options["corpus"] == corpus]
    own = labelling_of(run, service)
    return {"can_be_labelled": True, "own_labelling": own, "other_labellings": alike}


def tags_to_offer(run: Manifest, service: Service) -> dict[str, Any]:
    """The `tags` that a tagger's token can be corrected to, and the present `names` of its own."""
    used = service.store.table(run, "tags")["tag"].to_list()
    if labelling := labelling_of(run, service):
        version = rounds.Progress.read(labelling, service, None).round_of(run).tags_version
        with labelling.state() as state:
            names = {tag: state.tags.current_name(tag, version) for tag in used}
            tags = sorted({*names.values(), *state.tags.names})
            return {"tags": tags, "names": list(names.items()), "tags_version": state.tags.version}
    tags = sorted({*used, *(UNIVERSAL if are_mostly_universal(used) else ())})
    return {"tags": tags, "names": [], "tags_version": 0}


def _inherited_options(run: Manifest) -> dict[str, Any]:
    known = (Ask.model_fields | Train.model_fields).keys() - _NOT_INHERITED
    if run.kind not in ("train", "induce"):  # any other job's model is not for a tagger
        known &= Ask.model_fields.keys() - rounds.ANALYSES
    options = {name: value for name, value in run.spec.items() if name in known}
    for name in options.keys() & {*LabelSpec.paths}:
        if isinstance(named := options[name], list):
            options[name] = [run.resolved.get(given, given) for given in named]
        else:
            options[name] = run.resolved.get(named, named)
    for name in ("model", "teacher"):
        if model := options.get(name):
            return options | {name: run.resolved.get(model, model)}
    return {name: value for name, value in options.items() if name in Ask.model_fields}
