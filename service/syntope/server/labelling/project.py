"""What the server keeps of an open labelling, beside what the store has."""

import threading
import time
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Annotated, Generic, TypeVar
from uuid import uuid4

from fastapi import Depends

from syntope.labellings import storage
from syntope.labellings.records import FilesChange
from syntope.labellings.state import IS_DELETED, State
from syntope.labellings.storage import Labelling
from syntope.server.labelling.earlier import Earlier
from syntope.server.service import CurrentService, Service
from syntope_core.errors import Deleted
from syntope_core.store.manifest import Manifest

Item = TypeVar("Item", bound=Hashable)
_HELD_FOR = 10  # seconds after a page was last heard from
_WORDS_HELD = 8  # by one page, which goes on with them while its answers are on their way
_SENTENCES_HELD = 4
# Seconds. A browser slows down a tab that is out of sight, as while its user is in a dictionary.
_SENTENCES_HELD_FOR = 120


class Holds(Generic[Item]):
    """Which page holds which questions, so that two people get different ones.

    This is only in memory. After a restart, two may get the same one, and both answers count.
    """

    def __init__(self, most: int, seconds: float = _HELD_FOR) -> None:
        self._most = most
        self._seconds = seconds
        self._held: dict[str, tuple[float, list[Item]]] = {}  # by labeller
        self._lock = threading.Lock()

    def take(self, labeller: str, open: Iterable[Item], first: Iterable[Item] = ()) -> list[Item]:
        """A page's questions among the `open` ones. It keeps them while it is heard from."""
        open = dict.fromkeys(open)
        with self._lock:
            now = time.monotonic()
            self._held = {who: held for who, held in self._held.items() if held[0] > now}
            _, own = self._held.pop(labeller, (now, []))
            taken = {item for _, items in self._held.values() for item in items}
            kept = [item for item in chain(first, own) if item in open]
            free = islice((item for item in open if item not in taken), self._most)
            items = list(dict.fromkeys([*kept, *free]))[: self._most]
            if labeller:  # a program that only looks holds nothing
                self._held[labeller] = (now + self._seconds, items)
            return items


class Project:
    """An open labelling."""

    def __init__(self, service: Service, id: str) -> None:
        self.service = service
        self.labelling = Labelling(service.store, id)
        self.words: Holds[str] = Holds(_WORDS_HELD)
        self.sentences: Holds[str] = Holds(_SENTENCES_HELD, _SENTENCES_HELD_FOR)
        self.finishing = threading.Lock()  # held until the job that tags the text is submitted
        self.finishing_problem: str | None = None  # why it could not be
        settings = self.labelling.settings
        self.earlier = Earlier(settings.options, settings.staged, service)  # as last read

    @contextmanager
    def state_with_earlier(self) -> Iterator[tuple[State, Earlier]]:
        """The state, and the earlier files that it names, which are read while no lock is held."""
        while True:
            with self.labelling.state() as state:
                options = state.options
            earlier = self.earlier
            if earlier.options != options or earlier.has_changed():
                earlier = Earlier(options, self.labelling.settings.staged, self.service)
            earlier.read()
            with self.labelling.state() as state:
                self._offer(list(filter(state.tags.lacks, earlier.tags)), state)
                if state.options == options:
                    self.earlier = earlier
                    yield state, earlier
                    return

    def read_earlier(self) -> Earlier:
        with self.state_with_earlier() as (_, earlier):
            return earlier

    def _offer(self, tags: list[str], state: State) -> None:
        """A file's tag is missing if the file has been edited, or if 0.2.0 began the labelling.

        It is recorded, so that every server gives it the same number and key.
        """
        if not self.service.is_writable:
            state.tags.take_from_files(tags, 0)
        elif tags:
            change = FilesChange(id=uuid4().hex, labeller="the-server", tags=tags, tags_version=0)
            self.labelling.add(change)


def project_of(service: CurrentService, labelling: str) -> Project:
    """The labelling with this id or name, or that of a run."""
    if storage.is_deleted(service.store, labelling):  # perhaps by another server
        service.projects.pop(labelling, None)
        raise Deleted(IS_DELETED)
    if labelling not in service.projects:
        labelling = storage.find_id(
            service.store, labelling, lambda id: _opened(service, id).labelling
        )
    return _opened(service, labelling)


def _opened(service: Service, id: str) -> Project:
    if id not in service.projects:
        service.projects.setdefault(id, Project(service, id))
    project: Project = service.projects[id]
    return project


def labellings_of(service: Service) -> Iterator[Labelling]:
    """All of the store's, newest first, with those that are put away."""
    return (_opened(service, id).labelling for id in storage.ids_in(service.store))


def labelling_of(run: Manifest, service: Service) -> Labelling | None:
    """The labelling that a run began or belongs to."""
    id = storage.id_of_run(service.store, run)
    return _opened(service, id).labelling if id in storage.ids_in(service.store) else None


def in_use(service: Service) -> Iterator[Labelling]:
    """The labellings that are not put away, newest first."""
    return (labelling for labelling in labellings_of(service) if not labelling.is_put_away)


# A route with {labelling} in its path is handed that labelling in a parameter of this type.
CurrentProject = Annotated[Project, Depends(project_of)]
