"""The jobs behind a labelling: `ask` for the next questions, and `train` for the tagger."""

import io
import time
from dataclasses import dataclass
from typing import Any

import polars as pl
from fastapi import HTTPException

from syntope import labellings
from syntope.labellings import Labelling, Round, Settings
from syntope.server.service import Service
from syntope_core.errors import Conflict, InputError, explain
from syntope_core.io import files
from syntope_core.reading.tags import UNIVERSAL_TAGS
from syntope_core.store.manifest import Manifest
from syntope_jobs.runs import staging
from syntope_jobs.specs import KINDS
from syntope_jobs.specs.base import Spec
from syntope_jobs.specs.tagging import Ask, LabelSpec, Train

_SUBMITTED_WITHIN = 60  # seconds; a round with no runs by then was cut short with its server
_LABEL_OPTIONS = ("labels", "word_labels", "sentence_labels", "fixed")
# The pages ask only for words' tags, so these are learnt only from the labels that `train` had.
_ANALYSES = {"lemmas", "features"}
_NOT_INHERITED = {*Spec.model_fields, "words", "sentences", "trust_remote_code"} - {"seed"}


def begin(service: Service, reference: str, tags: list[str]) -> str:
    """The id of a run's labelling. If it has none, one is begun on its corpus."""
    service.require_writable()
    run = service.store.find(reference)
    if found := _labelling_of(run, service, tags):
        if tags and set(tags) != set(found.settings.tags):
            raise Conflict(
                f"run {run.run} is being labelled with the tags {' '.join(found.settings.tags)}; "
                "for other tags, begin at a new run"
            )
        return found.id
    if not can_be_labelled(run.kind, run.status):
        raise InputError(
            f"run {run.run} is not a succeeded run on a corpus, so it cannot be labelled"
        )
    settings = Settings(
        options=_inherited_options(run),
        staged=staging.staging_folders(run, service.store),
        tags=tags or _tags_of(run, service),
    )
    service.rehearse(_job(Ask, settings, []), settings.staged)  # the server must be able to read it
    Labelling.create(service.store, run.run, settings)
    return run.run


def tags_to_offer(run: Manifest, service: Service) -> list[str]:
    """The tags that a token can be corrected to: the labelling's, and any others of the tagger."""
    found = _labelling_of(run, service, [])
    offered = found.settings.tags if found else _tags_of(run, service)
    return sorted({*offered, *service.store.table(run, "tags")["tag"]})


def _labelling_of(run: Manifest, service: Service, tags: list[str]) -> Labelling | None:
    """The labelling that a run began or belongs to, or else one of the same text, read alike."""
    ids = labellings.ids_in(service.store)
    if (id := labellings.id_of_round(run.resolved.values()) or run.run) in ids:
        return Labelling(service.store, id)

    def with_defaults(options: dict[str, Any]) -> dict[str, Any]:
        return dict(Train.model_construct(**options))

    wanted = with_defaults(_inherited_options(run))
    for each in (Labelling(service.store, id) for id in ids):
        has_the_tags = not tags or set(tags) == set(each.settings.tags)
        if has_the_tags and with_defaults(each.settings.options) == wanted:
            return each
    return None


def can_be_labelled(kind: str, status: str) -> bool:
    return status == "succeeded" and "corpus" in KINDS[kind].model_fields


def _inherited_options(run: Manifest) -> dict[str, Any]:
    known = (Ask.model_fields | Train.model_fields).keys() - _NOT_INHERITED
    if run.kind not in ("train", "induce"):  # any other job's model is not for a tagger
        known &= Ask.model_fields.keys() - _ANALYSES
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


def _tags_of(run: Manifest, service: Service) -> list[str]:
    """The Universal tags, unless the run's own labels use others."""
    used: list[str] = []
    if run.kind == "train":
        used = service.store.table(run, "tags")["tag"].to_list()
    elif run.kind == "ask":
        used = service.store.table(run, "questions")["suggested"].drop_nulls().to_list()
    return sorted(UNIVERSAL_TAGS if UNIVERSAL_TAGS.issuperset(used) else {*used})


def _job(spec: type[Spec], settings: Settings, new_labels: list[str]) -> dict[str, Any]:
    given = dict(settings.options)
    given["own_tags"] = not UNIVERSAL_TAGS.issuperset(settings.tags)
    taken = spec.model_fields.keys() - (_ANALYSES if spec is Ask else set())
    options = {name: value for name, value in given.items() if name in taken}
    return options | {"kind": spec.kind, "labels": [*options.get("labels", []), *new_labels]}


@dataclass(frozen=True)
class Progress:
    """A labelling's rounds, and the runs that they have made so far."""

    rounds: list[Round]
    runs: list[Manifest]  # oldest first, from the run that it began at

    @classmethod
    def read(cls, labelling: Labelling, service: Service) -> "Progress":
        rounds = labelling.rounds()
        ids = [labelling.id, *(id for round in rounds for id in round.runs.values())]
        return cls(rounds, list(service.store.readable_manifests(ids)))

    def succeeded(self, kind: str) -> list[Manifest]:
        return [run for run in self.runs if run.kind == kind and run.status == "succeeded"]

    @property
    def is_busy(self) -> bool:
        last = self.rounds[-1] if self.rounds else None
        if last and not (last.runs or last.error):
            return time.time() < last.began + _SUBMITTED_WITHIN
        return any(run.is_active for run in self.runs)

    @property
    def problem(self) -> str | None:
        """Why the last round did not succeed, if it has ended so."""
        if not self.rounds or self.is_busy:
            return None
        last = self.rounds[-1]
        ended = (
            run for run in self.runs if run.run in last.runs.values() and run.status != "succeeded"
        )
        return last.error or next((r.error or f"{r.kind} was {r.status}" for r in ended), None)

    @property
    def was_cut_short(self) -> bool:
        """Whether the last round ended with its server, and so can simply be repeated."""
        if not self.rounds or self.is_busy or self.rounds[-1].error:
            return False
        own = [run for run in self.runs if run.run in self.rounds[-1].runs.values()]
        return not own or any(run.status == "interrupted" for run in own)


def start_round(labelling: Labelling, service: Service) -> None:
    """Submit the jobs for the answers so far, unless a round is going on."""
    service.require_writable()
    progress, history = Progress.read(labelling, service), labelling.history()
    number, round = len(progress.rounds), Round(answers=len(history))
    if progress.is_busy or not labelling.claim_round(number, round):
        return
    answers, folder = labellings.standing(history), labelling.round_folder(number)
    tables = {
        f"{folder}/words.parquet": labellings.word_labels(answers),
        f"{folder}/sentences.parquet": labellings.sentence_labels(answers),
    }
    uris = [_write(uri, table) for uri, table in tables.items() if len(table)]
    settings = labelling.settings
    has_two_tags = len({tag for answer in answers for tag in answer.tags}) > 1
    can_train = has_two_tags or any(map(settings.options.get, (*_LABEL_OPTIONS, "dictionary")))
    try:
        for spec in (Ask, Train) if can_train else (Ask,):
            run = service.submit(_job(spec, settings, uris), None, [folder, *settings.staged])
            round.runs[spec.kind] = run.run
    except (InputError, OSError) as error:
        round.error = explain(error)
    except HTTPException as error:  # the queue is full
        round.error = error.detail
    labelling.record_round(number, round)


def _write(uri: str, table: pl.DataFrame) -> str:
    content = io.BytesIO()
    table.write_parquet(content)
    files.write(uri, content.getvalue())
    return uri
