"""The attempts at a run. A run starts with attempt 1, and each `resume` adds another.

    runs/<id>/attempts/<n>.json    the manifest that the attempt began with
    runs/<id>/attempts/<n>.beat    its driver's latest heartbeat, status and progress
    runs/<id>/attempts/<n>.end     the manifest that the attempt ended with
    runs/<id>/attempts/<n>.log     its log

An attempt begins when a process creates its `.json` file. While the job runs, its driver rewrites
the small `.beat` file every few seconds. If the heartbeats stop and there is no `.end` file, the
run is shown as interrupted. A queued attempt has no heartbeat until a driver takes it up.

Three parties may want to end an attempt, even at the same moment: its driver, when the job succeeds
or fails; `cancel`; and `resume`, before it starts the next attempt. Each tries to create the `.end`
file with the status that it wants. A file can be created only once, so one of them succeeds and
that status is final. The others find the file there, and change nothing.

A driver writes its tables to a scratch folder, and moves them into the run's folder only after it
has created the `.end` file. So a driver that goes on working after it was cancelled or replaced
cannot alter the run.
"""

import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import psutil
from pydantic import BaseModel, ValidationError

from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_core.store.manifest import Heartbeat, Manifest, Status, Step

# Seconds without a heartbeat before a run counts as interrupted. Start-up is given four times that.
HEARTBEAT_TIMEOUT = float(os.environ.get("SYNTOPE_HEARTBEAT_TIMEOUT", 30))


class _Beat(BaseModel):
    """The fields of a manifest that change while its attempt goes on."""

    heartbeat: Heartbeat
    status: Status
    progress: Step | None
    waiting: str | None
    worker_deaths: int = 0


def _heartbeat(pid: int, is_checking: bool = False) -> Heartbeat:
    return Heartbeat(time=time.time(), machine=_machine(), pid=pid, is_checking=is_checking)


def load_manifest(uri: str) -> Manifest | None:
    """The manifest in a file, or None if there is no such file."""
    try:
        return Manifest.model_validate_json(files.read(uri))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError:
        raise InputError(f"{uri} is damaged; restore it, or remove its run's folder") from None


def _as_json(manifest: Manifest) -> bytes:
    return manifest.model_dump_json(indent=2).encode()


@cache
def _machine() -> str:
    """An id that is equal for processes that share process ids, and so differs by container."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


def awaits_driver(manifest: Manifest) -> bool:
    """Whether a run is only a record in the queue, with no process."""
    return manifest.status == "queued" and manifest.heartbeat is None


def _shows_life(heartbeat: Heartbeat | None) -> bool:
    """Whether a heartbeat is recent and, if its driver is on this machine, the driver exists."""
    if heartbeat is None:
        return False
    timeout = 4 * HEARTBEAT_TIMEOUT if heartbeat.is_checking else HEARTBEAT_TIMEOUT
    if time.time() - heartbeat.time > timeout:
        return False
    if not heartbeat.pid or heartbeat.machine != _machine():
        return True
    try:  # the death of a local driver is noticed at once, without waiting for the timeout
        return psutil.Process(heartbeat.pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return psutil.pid_exists(heartbeat.pid)  # another user's process may be hidden in /proc


@dataclass(frozen=True)
class Attempt:
    """The address of one attempt in a store, and the operations on its files."""

    store: str  # the store's URI
    run: str  # the run's id
    number: int  # from 1

    @classmethod
    def latest(cls, store: str, run: str) -> "Attempt":
        """A run's attempt with the highest number."""
        names = files.names_in(f"{store}/runs/{run}/attempts")
        numbers = [int(name.removesuffix(".json")) for name in names if name.endswith(".json")]
        return cls(store, run, max(numbers, default=1))

    @property
    def folder(self) -> str:
        """The run's own folder, with its manifest and its published tables."""
        return f"{self.store}/runs/{self.run}"

    @property
    def run_scratch(self) -> str:
        """The scratch folder that all of the run's attempts share, which holds its checkpoints."""
        return f"{self.store}/scratch/{self.run}"

    @property
    def scratch(self) -> str:
        """The scratch folder of this attempt alone."""
        return f"{self.run_scratch}/attempt-{self.number}"

    @property
    def children_folder(self) -> str:
        """A folder with a file for each run that this run has started."""
        return f"{self.run_scratch}/children"

    @property
    def active_marker(self) -> str:
        """The file that lists the run as one that may be queued or running.

        Each attempt has its own, so that one which is ending cannot remove that of the next.
        """
        suffix = f".{self.number}" if self.number > 1 else ""
        return f"{self.store}/active/{self.run}{suffix}"

    def unmark(self) -> None:
        """Remove the attempt's marker, and attempt 1's, which version 0.1.0 wrote for them all."""
        markers = {self.active_marker, replace(self, number=1).active_marker}
        with suppress(OSError):  # one that stays behind only costs a reader a look at the run
            files.remove_each(sorted(markers))

    def unpublished_uri(self, table: str, part: str) -> str:
        """Where a file of a table lies until the attempt has succeeded."""
        return f"{self.scratch}/tables/{table}/{part}"

    def forget_checkpoints(self) -> None:
        """Remove the run's checkpoints. The attempts' own folders and the child runs stay."""
        for name in files.names_in(self.run_scratch):
            if name != "children" and not name.startswith("attempt-"):
                files.remove(f"{self.run_scratch}/{name}")

    def file(self, suffix: str) -> str:
        """The URI of one of the attempt's files: "json", "beat", "end" or "log"."""
        return f"{self.folder}/attempts/{self.number}.{suffix}"

    def claim(self, manifest: Manifest) -> bool:
        """Begin the attempt. Returns False if another process has already begun it."""
        is_queued = manifest.status == "queued"
        if is_queued:  # first, so that no crash hides a queued run from every server
            files.write(self.active_marker, b"")
        heartbeat = None if is_queued else _heartbeat(os.getpid())
        claimed = manifest.model_copy(update={"attempt": self.number, "heartbeat": heartbeat})
        return files.create(self.file("json"), _as_json(claimed))

    def take_up(self, pid: int) -> bool:
        """Make a process of this machine the queued attempt's driver. False if another is."""
        ours = _heartbeat(pid, is_checking=True)
        beat = _Beat(heartbeat=ours, status="queued", progress=None, waiting=None)
        if files.create(self.file("beat"), beat.model_dump_json().encode()):
            return True
        first = _Beat.model_validate_json(files.read(self.file("beat"))).heartbeat
        return (first.machine, first.pid) == (ours.machine, pid)

    def beat(self, manifest: Manifest, is_checking: bool = False) -> None:
        """Record a heartbeat, with the status and the progress that the manifest has."""
        beat = _Beat(
            heartbeat=_heartbeat(os.getpid(), is_checking),
            status=manifest.status,
            progress=manifest.progress,
            waiting=manifest.waiting,
            worker_deaths=manifest.worker_deaths,
        )
        files.write(self.file("beat"), beat.model_dump_json().encode())

    def state(self) -> Manifest | None:
        """The attempt's manifest, with its status as of now. None if it was never claimed.

        An attempt whose heartbeats have stopped is "interrupted". This never reports success: a run
        has succeeded only once `publish` has put that in the run's own manifest.
        """
        ending = self.ending()
        if ending and ending.status != "succeeded":
            return ending
        try:
            live = self._live()
            if live is None or awaits_driver(live) or _shows_life(live.heartbeat):
                return live
        except InputError:  # heartbeats are not flushed to disk, so a power cut can damage one
            live = load_manifest(f"{self.folder}/manifest.json")
        dead = {"attempt": self.number, "status": "interrupted", "progress": None, "waiting": None}
        return live and live.model_copy(update=dead)

    def is_alive(self) -> bool:
        """Whether the attempt was claimed, and its heartbeats go on."""
        live = self._live()
        if live and awaits_driver(live):  # it may be being recorded
            return time.time() - live.created.timestamp() < 4 * HEARTBEAT_TIMEOUT
        return live is not None and _shows_life(live.heartbeat)

    def _live(self) -> Manifest | None:
        """The manifest that the attempt began with, brought up to its latest heartbeat."""
        claimed = load_manifest(self.file("json"))
        if claimed is None:
            return None
        try:
            beat = _Beat.model_validate_json(files.read(self.file("beat")))
        except FileNotFoundError:
            return claimed
        except ValidationError:
            raise InputError(f"{self.file('beat')} is damaged") from None
        deaths = max(claimed.worker_deaths, beat.worker_deaths)  # `take_up` does not know them
        return claimed.model_copy(update=dict(beat) | {"worker_deaths": deaths})

    def ending(self) -> Manifest | None:
        """The manifest that the attempt ended with, or None if it has not ended."""
        return load_manifest(self.file("end"))

    def has_succeeded(self) -> bool:
        """Whether the attempt ended in success, though its tables may not be published yet."""
        ending = self.ending()
        return ending is not None and ending.status == "succeeded"

    def is_over(self) -> bool:
        """Whether the attempt has ended, or its run was deleted."""
        return files.exists(self.file("end")) or not files.exists(f"{self.folder}/manifest.json")

    def seems_over(self) -> bool:
        """As `is_over`, in a single request. A deletion shows only once it is complete."""
        names = files.names_in(f"{self.folder}/attempts")
        return f"{self.number}.end" in names or f"{self.number}.json" not in names

    def end(self, manifest: Manifest) -> bool:
        """End the attempt with this manifest, and publish it. False if it was already over."""
        final = manifest.model_copy(
            update={"attempt": self.number, "heartbeat": None, "progress": None, "waiting": None}
        )
        if self.is_over():
            return False
        if not files.create(self.file("end"), _as_json(final)):
            return False
        self.publish(final)
        return True

    def publish(self, manifest: Manifest) -> None:
        """Move the tables into the run's folder, and then write the run's manifest.

        Readers find tables only through the manifest, so they never see part of one. If publishing
        is cut short, it can be repeated.
        """
        moves = [
            (self.unpublished_uri(table, part), f"{self.folder}/{table}/{part}")
            for table, parts in manifest.tables.items()
            for part in parts
        ]
        files.side_by_side(lambda move: files.move(*move), moves, self.store)
        self.record(manifest)

    def record(self, manifest: Manifest) -> None:
        """Replace the run's own manifest."""
        files.write(f"{self.folder}/manifest.json", _as_json(manifest), durable=True)
