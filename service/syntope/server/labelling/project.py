"""What the server keeps of an open labelling, beside what the store has."""

import threading
import time
from collections.abc import Hashable, Iterable
from itertools import chain, islice
from typing import Annotated, Generic, TypeVar

from fastapi import Depends

from syntope.labellings import storage
from syntope.labellings.storage import Labelling
from syntope.server.labelling.earlier import Earlier
from syntope.server.service import CurrentService, Service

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
        self.earlier = Earlier(self.labelling.settings, service)

    def read_earlier(self) -> Earlier:
        """The earlier files as they are now, read before any lock is held. Their tags are offered.

        The settings lack such a tag if a file has been edited, or if 0.2.0 wrote them.
        """
        earlier = self.earlier
        if earlier.has_changed():
            earlier = Earlier(self.labelling.settings, self.service)
        earlier.read()
        with self.labelling.state() as state:
            for tag in earlier.tags:
                state.tags.use(tag, 0)
            self.earlier = earlier
        return earlier


def project_of(service: CurrentService, labelling: str) -> Project:
    """The labelling with this id or name, or that of a run."""
    id = labelling if labelling in service.projects else storage.find_id(service.store, labelling)
    if id not in service.projects:
        service.projects.setdefault(id, Project(service, id))
    project: Project = service.projects[id]
    return project


# A route with {labelling} in its path is handed that labelling in a parameter of this type.
CurrentProject = Annotated[Project, Depends(project_of)]
