"""A labelling's whole text, tagged by a `tag` run, and read with people's labels on top."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import BinaryIO, Literal

import polars as pl
from fastapi import HTTPException
from pydantic import BaseModel

from syntope import exports
from syntope.labellings import deleting, storage
from syntope.labellings.state import IS_DELETED
from syntope.pages.wording import for_page
from syntope.results import RunResults
from syntope.server.bodies import Json
from syntope.server.labelling import rounds
from syntope.server.labelling.earlier import Earlier
from syntope.server.labelling.listing import AllLabels
from syntope.server.labelling.project import Project
from syntope.server.labelling.rounds import Progress
from syntope_core.errors import Deleted, InputError, UnfitIds, explain
from syntope_core.io import files
from syntope_core.reading.tracing import NO_IDS
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_core.tagging.amendments.overlay import FIELDS, Amendments
from syntope_core.versions import version_of
from syntope_jobs.specs.tagging import Tag

Format = Literal["conllu", "vertical", "csv", "jsonl", "parquet"]
_POLL_SECONDS = 0.3
_IN_A_SPREADSHEET = ("document", "sentence", "position", "form", *FIELDS, "probability")
_NO_IDS = "its ids do not tell its documents apart. Tag it again, and they get new ids"
_NO_TAGGER = "a tagger needs labels with at least two different tags; give some under Words"


class Tagging(BaseModel, frozen=True):
    """A `tag` run on a labelling's text, and what its tagger knew."""

    run: str
    tagger: str
    answers: int  # how many records there were when the tagger's round began
    tags_version: int
    tags: tuple[str, ...]  # the tagger's, by the names of that version


@dataclass(frozen=True)
class TaggedText:
    """The newest tagging that has succeeded."""

    project: Project
    tagging: Tagging
    run: Manifest

    def amendments(self) -> Amendments:
        earlier = self.project.read_earlier()  # rather fail than leave out its labels
        with self.project.labelling.state() as state:
            n_records = len(state.records)
        return _amendments(self.project, self.tagging, earlier, n_records)

    def write(self, format: Format, out: BinaryIO) -> None:
        rows = RunResults(self.project.service.store, self.run).rows_to_export(format, "tokens")
        frames = self.amendments().written(map(pl.DataFrame, rows))
        if format == "csv":
            frames = map(_for_a_spreadsheet, frames)
        exports.write((frame.to_arrow() for frame in frames), format, out, excel=format == "csv")


def _for_a_spreadsheet(tokens: pl.DataFrame) -> pl.DataFrame:
    """Sentences are numbered from 1, as on the page and in CoNLL-U."""
    tokens = tokens.with_columns(pl.col("sentence") + 1, pl.col("probability").round(3))
    return tokens.select(*(name for name in _IN_A_SPREADSHEET if name in tokens), "is_labelled")


@lru_cache(4)
def _amendments(project: Project, tagging: Tagging, earlier: Earlier, n_records: int) -> Amendments:
    """`n_records` only tells the cache when the labels have changed."""
    with project.labelling.state() as state:
        names = {tag: state.tags.current_name(tag, tagging.tags_version) for tag in tagging.tags}
        sentences = AllLabels.read(project).sentences
        typed = list(map(state.as_typed, sentences))
    labels = sentences.values()
    columns = {
        "sentence": [[number] * len(tokens) for number, tokens in enumerate(sentences)],
        "form": sentences,
        "typed": typed,
        "tag": (label.tags for label in labels),
        "lemma": (label.lemmas for label in labels),
        "features": (label.features for label in labels),
    }
    tokens = {name: list(chain.from_iterable(lists)) for name, lists in columns.items()}
    schema = dict.fromkeys(columns, pl.String) | {"sentence": pl.Int64}
    return Amendments.of(names, pl.DataFrame(tokens, schema), earlier.folding)


def _folder(store: RunStore, labelling: str) -> str:
    return f"{storage.folder_of(store, labelling)}/taggings"


def taggings(project: Project) -> Iterator[tuple[Tagging, Manifest]]:
    """Newest first, without those whose runs have been deleted."""
    folder = _folder(project.service.store, project.labelling.id)
    for name in reversed(files.names_in(folder)):
        if name.endswith(".json") and (run := project.service.store.load(name[:-5])):
            yield Tagging.model_validate_json(files.read(f"{folder}/{name}")), run


def id_of_tagging(run: Manifest, store: RunStore) -> str | None:
    """The id of the labelling whose text a run has tagged, if it was made for one."""
    for id in storage.ids_in(store) if run.kind == Tag.kind else []:
        if files.exists(f"{_folder(store, id)}/{run.run}.json"):
            return id
    return None


def newest(project: Project) -> TaggedText | None:
    succeeded = (pair for pair in taggings(project) if pair[1].status == "succeeded")
    return next((TaggedText(project, *pair) for pair in succeeded), None)


def status(project: Project) -> Json:
    """What is going on, and the tagged text that there is, with the changes since it was made."""
    step = "training" if project.finishing.locked() else None
    problem, done = project.finishing_problem, None
    _, last = next(taggings(project), (None, None))
    if last and last.is_active:
        step, done = "tagging", last.result()["progress"]
    elif last and last.status != "succeeded":
        problem = problem or last.error or f"the job was {last.status}"
    if last and _has_no_ids(last):
        problem = _NO_IDS
    problem = for_page(problem) if problem and not step else None
    report = {"step": step, "progress": done, "problem": problem, "run": None}
    if text := newest(project):
        with project.labelling.state() as state:
            report["is_up_to_date"] = not state.work_since(text.tagging.answers)
        counts = {name: text.run.metrics[name] for name in ("sentences", "tokens")}
        report |= counts | {"run": text.run.run, "tagger": text.tagging.tagger}
    return report


def _has_no_ids(run: Manifest) -> bool:
    """Whether a run found that the text's own ids cannot stand for its documents."""
    return run.error_class == UnfitIds.__name__


def start(project: Project) -> None:
    """Have the text tagged by a tagger with all the labels so far, unless that is going on.

    A thread waits for the retraining, so that nobody has to keep the page open.
    """
    project.service.require_writable()
    with project.labelling.state() as state:
        n_records = len(state.records)
    if status(project)["step"] or not project.finishing.acquire(blocking=False):
        return
    project.finishing_problem = None
    threading.Thread(target=_retrain_and_tag, args=(project, n_records), daemon=True).start()


def _retrain_and_tag(project: Project, n_records: int) -> None:
    try:
        _submit(project, *_tagger_that_knows(project, n_records))
    except (InputError, OSError) as error:
        project.finishing_problem = explain(error)
    except HTTPException as error:  # the queue is full
        project.finishing_problem = error.detail
    finally:
        project.finishing.release()


def _tagger_that_knows(project: Project, n_records: int) -> tuple[Manifest, Progress]:
    """Wait for a tagger with the labels of so many records. It gets one round of its own."""
    labelling = project.labelling
    n_rounds = None  # before that round
    while True:
        if storage.is_deleted(project.service.store, labelling.id):
            raise Deleted(IS_DELETED)
        progress = Progress.read(labelling, project.service)
        with labelling.state() as state:
            for tagger in progress.succeeded("train")[-1:]:
                lacking = state.work_since(progress.round_of(tagger).answers)
                is_of_this_release = tagger.versions.get("syntope") == version_of("syntope")
                if lacking <= state.work_since(n_records) and is_of_this_release:
                    return tagger, progress
        if not progress.is_busy:
            if n_rounds is not None and len(labelling.rounds()) > n_rounds:
                raise InputError(progress.problem or _NO_TAGGER)
            n_rounds = len(labelling.rounds())
            rounds.start_round(project)
        time.sleep(_POLL_SECONDS)


def _submit(project: Project, tagger: Manifest, progress: Progress) -> None:
    service, settings = project.service, project.labelling.settings
    text = settings.options.get("target") or settings.options["corpus"]
    options = settings.options | {"corpus": text, "tagger": tagger.run, "model": None}
    if any(_has_no_ids(run) for _, run in taggings(project)):
        options["id_column"] = NO_IDS
    run = service.submit(rounds.job(Tag, options), None, settings.staged)
    round = progress.round_of(tagger)
    tagging = Tagging(
        run=run.run,
        tagger=tagger.run,
        answers=round.answers,
        tags_version=round.tags_version,
        tags=tuple(service.store.table(tagger, "tags")["tag"]),
    )
    folder = _folder(service.store, project.labelling.id)
    files.create(f"{folder}/{run.run}.json", tagging.model_dump_json().encode())
    deleting.withdraw_if_deleted(service.store, project.labelling.id, [run.run])
