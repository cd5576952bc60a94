"""The jobs behind a labelling: `ask` for the next questions, and `train` for the tagger."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from fastapi import HTTPException

from syntope.labellings import deleting
from syntope.labellings.records import Round
from syntope.labellings.storage import Labelling
from syntope.server.labelling.project import Project
from syntope.server.labelling.round_files import RoundInput
from syntope.server.service import Service
from syntope_core.errors import InputError, explain
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.specs.base import Spec
from syntope_jobs.specs.tagging import Ask, Train

_SUBMITTED_WITHIN = 60  # seconds; a round with no runs by then was cut short with its server
_RECENT_ROUNDS = 10  # whose runs are looked at, so that an answer takes no longer after many
_SENTENCES_ASKED = 40
# With these, `ask` would choose words for their lemmas, but the pages ask only for words' tags.
ANALYSES = {"lemmas", "features"}


def job(spec: type[Spec], options: dict[str, Any]) -> dict[str, Any]:
    """A job with those of a labelling's options that its kind takes."""
    taken = spec.model_fields.keys() - (ANALYSES if spec is Ask else set())
    return {name: value for name, value in options.items() if name in taken} | {"kind": spec.kind}


@lru_cache(256)
def rows_of(store: RunStore, run: str, table: str) -> list[dict[str, Any]]:
    """A small table's rows, if any. A run that has succeeded never changes."""
    manifest = store.load(run)  # None if it has just been deleted
    return store.table(manifest, table).to_dicts() if manifest and table in manifest.tables else []


@dataclass(frozen=True)
class Progress:
    """A labelling's last rounds, and the runs that they have made so far."""

    rounds: Sequence[Round]
    runs: list[Manifest]  # oldest first, from the run that it began at

    @classmethod
    def read(
        cls, labelling: Labelling, service: Service, most: int | None = _RECENT_ROUNDS
    ) -> "Progress":
        rounds = labelling.rounds()[-most if most else 0 :]
        first = labelling.settings.run or labelling.id
        ids = [first, *(id for round in rounds for id in round.runs.values())]
        return cls(rounds, list(service.store.readable_manifests(ids)))

    def succeeded(self, kind: str) -> list[Manifest]:
        return [run for run in self.runs if run.kind == kind and run.status == "succeeded"]

    def asks(self, labelling: Labelling) -> list[Manifest]:
        """The `ask` runs whose questions are offered, oldest first.

        Older ones remain, so that nobody waits for a round, until one knows of files that were
        added since. Those may have the answers.
        """
        with labelling.state() as state:
            n_records = state.n_records_at_files
        runs = self.succeeded("ask")
        return [run for run in runs if self.round_of(run).answers >= n_records] or runs

    def round_of(self, run: Manifest) -> Round:
        """The run that the labelling began at had no answers, and the tags of version 0."""
        return next((it for it in self.rounds if run.run in it.runs.values()), Round(answers=0))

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


def start_round(project: Project) -> None:
    """Submit the jobs for the answers so far, unless a round is going on."""
    labelling, service = project.labelling, project.service
    service.require_writable()
    number = len(labelling.rounds())
    with labelling.state() as state:
        round = Round(answers=len(state.records), tags_version=state.tags.version)
    if Progress.read(labelling, service).is_busy or not labelling.claim_round(number, round):
        return
    allowed = [f"{labelling.folder}/rounds", *labelling.settings.staged]
    try:
        with project.state_with_earlier() as (state, earlier):
            round.answers, round.tags_version = len(state.records), state.tags.version
            given = RoundInput(earlier, state)
        options = given.write(labelling.round_folder(number))
        options["sentences"] = _SENTENCES_ASKED if given.can_train else None
        for spec in (Ask, Train) if given.can_train else (Ask,):
            run = service.submit(job(spec, options), None, allowed)
            round.runs[spec.kind] = run.run
    except (InputError, OSError) as error:
        round.error = explain(error)
    except HTTPException as error:  # the queue is full
        round.error = error.detail
    labelling.record_round(number, round)
    deleting.withdraw_if_deleted(service.store, labelling.id, round.runs.values())
