"""A labelling's files in the store.

    labels/<id>/labelling.json        its `Settings`. One that began at a run has that run's id
    labels/<id>/answers/_<n>.json     one for each `Record`, numbered from 0
    labels/<id>/answers/<id>.json     the answers of 0.2.0, named by their own ids. These come first
    labels/<id>/rounds/<n>.json       one for each retraining, with its jobs' input in rounds/<n>/
    labels/<id>/taggings/<run>.json   one for each run that has tagged the whole text
    labels/<id>/deleted               all that stays of one that was deleted

A record's file is created once and never changed, so many people and servers can add at once.
Whoever creates the next number has it. A reader finds what is new by asking for that number, which
takes the same time however many came before.
"""

import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from pydantic import TypeAdapter

from syntope.labellings.records import Record, Round, Settings
from syntope.labellings.state import IS_DELETED, State
from syntope_core.errors import Deleted, InputError, NotFound, excerpt
from syntope_core.io import files
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore, is_id

Stored = TypeVar("Stored")
_RECORD: TypeAdapter[Record] = TypeAdapter(Record)
_ROUND = TypeAdapter(Round)
_FILE_OF_A_ROUND = re.compile(r"/labels/(?P<id>[^/]+)/rounds/[^/]+/[^/]+$")


class Labelling:
    """One labelling in a store. Keep the object, and each record is read only once."""

    def __init__(self, store: RunStore, id: str) -> None:
        self.id = id
        self.folder = folder_of(store, id)
        self._store = store
        self.settings = Settings.model_validate_json(files.read(f"{self.folder}/labelling.json"))
        self._state = State(self.settings)
        self._n_numbered: int | None = None  # None until the folder has been listed
        self._rounds: list[Round] = []
        self._lock = threading.RLock()

    @classmethod
    def create(cls, store: RunStore, id: str, settings: Settings) -> None:
        """Begin a labelling, unless there is one with this id."""
        store.create()
        files.create(f"{folder_of(store, id)}/labelling.json", settings.model_dump_json().encode())

    @contextmanager
    def state(self) -> Iterator[State]:
        """The state as of now. No record is added to it until the block ends."""
        with self._lock:
            self._catch_up()
            yield self._state

    @property
    def name(self) -> str:
        with self.state() as state:
            return state.name

    @property
    def is_put_away(self) -> bool:
        with self.state() as state:
            return state.is_put_away

    def add(self, record: Record) -> None:
        """Returns once the record is on the disk, or on S3. A repeated id adds nothing."""
        content = record.model_dump_json().encode()
        with self._lock:
            number = self._catch_up()
            while record.id not in self._state.records:
                self._state.check(record)
                files.create(self._record_file(number), content)  # or another server was first
                if is_deleted(self._store, self.id):  # which has freed the number
                    files.remove(self._record_file(number))
                    raise Deleted(IS_DELETED)
                number = self._catch_up()

    def _catch_up(self) -> int:
        """Read the records that are new, and return the number that the next one will have."""
        if self._n_numbered is None:
            self._n_numbered = self._read_listed()
        while record := _read(_RECORD, self._record_file(self._n_numbered)):
            self._state.apply(record)
            self._n_numbered += 1
        return self._n_numbered

    def _read_listed(self) -> int:
        folder = f"{self.folder}/answers"
        names = [name for name in files.names_in(folder) if name.endswith(".json")]
        numbers = [int(name[1:-5]) for name in names if name.startswith("_")]
        n_numbered = max(numbers, default=-1) + 1  # a listing may miss what is added meanwhile

        def read_all(uris: list[str]) -> list[Record]:
            return list(filter(None, files.side_by_side(partial(_read, _RECORD), uris, folder)))

        unnumbered = read_all([f"{folder}/{name}" for name in names if not name.startswith("_")])
        unnumbered.sort(key=lambda record: (record.time, record.id))
        for record in [*unnumbered, *read_all(list(map(self._record_file, range(n_numbered))))]:
            self._state.apply(record)
        return n_numbered

    def _record_file(self, number: int) -> str:
        return f"{self.folder}/answers/_{number:08}.json"

    def rounds(self) -> Sequence[Round]:
        """Oldest first. Only the last can still change, and only until it has runs or an error."""
        with self._lock:
            rounds = self._rounds
            if rounds and not (rounds[-1].runs or rounds[-1].error):
                rounds = rounds[:-1]
            while round := _read(_ROUND, f"{self.round_folder(len(rounds))}.json"):
                rounds = [*rounds, round]
            self._rounds = rounds
            return rounds

    def round_folder(self, number: int) -> str:
        return f"{self.folder}/rounds/{number:06}"

    def claim_round(self, number: int, round: Round) -> bool:
        """Of all who want to start this round, one gets True."""
        return files.create(f"{self.round_folder(number)}.json", round.model_dump_json().encode())

    def record_round(self, number: int, round: Round) -> None:
        content = round.model_dump_json().encode()
        files.write(f"{self.round_folder(number)}.json", content, durable=True)


def _read(kind: TypeAdapter[Stored], uri: str) -> Stored | None:
    try:
        return kind.validate_json(files.read(uri))
    except FileNotFoundError:
        return None


def folder_of(store: RunStore, id: str) -> str:
    return f"{store.uri}/labels/{id}"


def mark_of_deletion(store: RunStore, id: str) -> str:
    return f"{folder_of(store, id)}/deleted"


def is_deleted(store: RunStore, id: str) -> bool:
    return is_id(id) and files.exists(mark_of_deletion(store, id))


def id_at_run(store: RunStore, run: str) -> str:
    """The id of the labelling that begins at a run. A deleted one's id is never used again."""
    id = run
    while is_deleted(store, id):
        id = f"{id.rpartition('-')[0]}-{hashlib.sha256(id.encode()).hexdigest()[:10]}"
    return id


def ids_in(store: RunStore) -> list[str]:
    """The ids of a store's labellings, newest first."""
    names = files.names_in(f"{store.uri}/labels")[::-1]
    return [name for name in names if files.exists(f"{folder_of(store, name)}/labelling.json")]


def staged_folders(store: RunStore) -> set[str]:
    """The folders of the store's cache that hold a labelling's input, and so must be kept."""
    return {folder for id in ids_in(store) for folder in Labelling(store, id).settings.staged}


def find_id(
    store: RunStore, reference: str, opened: Callable[[str], Labelling] | None = None
) -> str:
    """The labelling with this id or name, or else that a run began or belongs to.

    `opened` gives a labelling by its id, for a caller that keeps them.
    """
    ids, opened = ids_in(store), opened or partial(Labelling, store)
    if reference in ids:
        return reference
    found = [] if is_id(reference) else [id for id in ids if opened(id).name == reference]
    if len(found) > 1:
        raise InputError(f"several labellings are called {excerpt(reference)}; give one's id")
    if not found:
        with suppress(NotFound):
            run = store.find(reference)
            found = [id for id in ids if id == id_of_run(store, run)]
    if not found:
        raise NotFound(f"there is no labelling {excerpt(reference)}, and none of such a run")
    return found[0]


def id_of_run(store: RunStore, run: Manifest) -> str:
    """The id of the labelling that a run belongs to or began, if there is any."""
    return id_of_retraining(run) or id_at_run(store, run.run)


def id_of_retraining(run: Manifest) -> str | None:
    """The labelling that made this run in one of its rounds, if any did."""
    return id_of_round(run.resolved.values())


def id_of_round(uris: Iterable[str]) -> str | None:
    """The labelling whose round has written one of these files, if any has."""
    found = filter(None, map(_FILE_OF_A_ROUND.search, uris))
    return next((file["id"] for file in found if is_id(file["id"])), None)
