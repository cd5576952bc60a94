"""Beginning a labelling, from files or at a run on a corpus."""

import threading
from datetime import UTC, datetime
from itertools import count
from typing import Any
from uuid import uuid4

from syntope.labellings.records import Settings, TagChange
from syntope.labellings.state import EARLIER_FILES, State
from syntope.labellings.storage import Labelling, id_at_run
from syntope.labellings.tagset import UNIVERSAL, TagSet
from syntope.server.labelling import rounds
from syntope.server.labelling.earlier import Earlier
from syntope.server.labelling.project import labelling_of, labellings_of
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
# A labelling may be given more files at any time, and those are seldom as old as its text.
_LABELS_IN_UTF8 = {"encoding_of_labels": "utf-8"}
_creating = threading.Lock()


def from_files(
    service: Service, options: dict[str, Any], name: str | None, tags: list[str], key: str | None
) -> str:
    """Begin a labelling, and return its id. Requests with the same `key` begin only one."""
    if id := _begun_with(key, service):
        return id
    options = _LABELS_IN_UTF8 | options
    # `ask` would refuse a dictionary with other tags, which a labelling offers for merging.
    dictionary = specs.validated(Ask, options).dictionary
    checked = service.rehearse(options | {"kind": Ask.kind, "dictionary": []}, [])
    inputs = service.inputs()
    inputs.files(dictionary)
    options = inherited_options(checked) | {name: checked.spec[name] for name in rounds.ANALYSES}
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
    if not can_be_labelled(run):
        raise InputError(
            f"run {run.run} is not a succeeded run on a corpus, so it cannot be labelled"
        )
    staged = staging.staging_folders(run, service.store)
    options = inherited_options(run)
    if not any(map(options.get, [*EARLIER_FILES, "tag_map"])):
        options |= _LABELS_IN_UTF8
    settings = Settings(options=options, run=run.run, staged=staged, tags=tags, name=name)
    service.rehearse(rounds.job(Ask, settings.options), staged)  # can this server read its files?
    return _create(service, id_at_run(service.store, run.run), settings)


def _create(service: Service, id: str, settings: Settings) -> str:
    earlier = Earlier(settings.options, settings.staged, service)
    used = earlier.tags_of_labels or earlier.tags
    are_own = bool(used) and not are_mostly_universal(used)
    declared = settings.tags or (used if are_own else sorted(UNIVERSAL))
    TagSet(earlier.tags).check_room({*declared} - {*earlier.tags})
    settings.undeclared_tags = [tag for tag in earlier.tags if tag not in declared]
    settings.tags = list(dict.fromkeys([*declared, *earlier.tags]))

    with _creating:  # a request may have been sent again while its files were being read
        if first := _begun_with(settings.idempotency_key, service):
            return first
        taken, wanted = {each.name for each in labellings_of(service)}, State(settings).name
        names = (f"{wanted} ({number})" if number > 1 else wanted for number in count(1))
        settings.name = next(name for name in names if name not in taken)
        settings.began = datetime.now(UTC)
        Labelling.create(service.store, id, settings)
    return id


def _begun_with(key: str | None, service: Service) -> str | None:
    labellings = labellings_of(service) if key else ()
    return next((it.id for it in labellings if it.settings.idempotency_key == key), None)


def can_be_labelled(run: Manifest) -> bool:
    return run.status == "succeeded" and "corpus" in KINDS[run.kind].model_fields


def inherited_options(run: Manifest) -> dict[str, Any]:
    """Those of a run's options that a labelling's jobs take, with files as absolute URIs."""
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
