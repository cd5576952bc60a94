"""Attempts at a run: who is working on it, whether they are alive, and who gets to end it.

    runs/<id>/attempts/<n>.json    created once, which claims the number; then the heartbeat
    runs/<id>/attempts/<n>.end     created once: the manifest that the attempt ended with
    runs/<id>/attempts/<n>.log

Whoever creates the `.end` file decides how the attempt ended: its own driver, `cancel`, or the
`resume` that supersedes it. An attempt's tables stay in its scratch folder until it has won that
race, so a driver that wakes too late cannot touch the run.
"""

import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
from pydantic import ValidationError

from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_core.store.manifest import Heartbeat, Manifest

# Seconds without a heartbeat before a run counts as interrupted. Start-up is given four times that.
PATIENCE = float(os.environ.get("SYNTOPE_HEARTBEAT_TIMEOUT", 30))


def load(uri: str) -> Manifest | None:
    try:
        return Manifest.model_validate_json(files.read(uri))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError:
        raise InputError(f"{uri} is damaged; restore it, or remove its run's folder") from None


def _dump(manifest: Manifest) -> bytes:
    return manifest.model_dump_json(indent=2).encode()


@cache
def _machine() -> str:
    """The same for processes that can see each other's ids, and so not across containers."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


def _is_alive(beat: Heartbeat | None) -> bool:
    if beat is None or time.time() - beat.time > PATIENCE * (1 if beat.pid else 4):
        return False
    if not beat.pid or beat.machine != _machine():
        return True
    try:  # here there is no need to wait and see
        return psutil.Process(beat.pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return psutil.pid_exists(beat.pid)  # another user's may be hidden from /proc


@dataclass(frozen=True)
class Attempt:
    store: str
    run: str
    number: int

    @classmethod
    def latest(cls, store: str, run: str) -> "Attempt":
        names = files.names_in(f"{store}/runs/{run}/attempts")
        return cls(store, run, max((int(n[:-5]) for n in names if n.endswith(".json")), default=1))

    @property
    def folder(self) -> str:
        return f"{self.store}/runs/{self.run}"

    @property
    def kept(self) -> str:
        """Scratch that outlives the attempt, for the next one to continue from."""
        return f"{self.store}/scratch/{self.run}"

    @property
    def scratch(self) -> str:
        return f"{self.kept}/attempt-{self.number}"

    @property
    def children(self) -> str:
        """A folder with a file for each run that this run has started."""
        return f"{self.kept}/children"

    def unpublished(self, table: str, part: str) -> str:
        """Where a file of a table lies until the attempt has succeeded."""
        return f"{self.scratch}/tables/{table}/{part}"

    def forget_checkpoints(self) -> None:
        """Remove what says how far the work has come. Attempts' folders and child runs stay."""
        for name in files.names_in(self.kept):
            if name != "children" and not name.startswith("attempt-"):
                files.remove(f"{self.kept}/{name}")

    def file(self, ending: str) -> str:
        return f"{self.folder}/attempts/{self.number}.{ending}"

    def claim(self, manifest: Manifest) -> bool:
        """Take the number. A queued attempt has no driver yet."""
        pid = None if manifest.status == "queued" else os.getpid()
        return files.create(self.file("json"), self._beating(manifest, pid))

    def beat(self, manifest: Manifest) -> None:
        files.write(self.file("json"), self._beating(manifest, os.getpid()))

    def _beating(self, manifest: Manifest, pid: int | None) -> bytes:
        beat = Heartbeat(time=time.time(), machine=_machine(), pid=pid)
        return _dump(manifest.model_copy(update={"attempt": self.number, "heartbeat": beat}))

    def state(self) -> Manifest | None:
        """With its true status. Success counts only once it has been published."""
        ending = self.ending()
        if ending and ending.status != "succeeded":
            return ending
        try:
            live = load(self.file("json"))
        except InputError:  # a power cut took its last heartbeat
            live = load(f"{self.folder}/manifest.json")
            live = live and live.model_copy(update={"attempt": self.number, "heartbeat": None})
        if live is None or _is_alive(live.heartbeat):
            return live
        return live.model_copy(update={"status": "interrupted", "progress": None})

    def is_alive(self) -> bool:
        """Whether it was claimed, and whoever claimed it still keeps up its heartbeat."""
        claimed = load(self.file("json"))
        return claimed is not None and _is_alive(claimed.heartbeat)

    def ending(self) -> Manifest | None:
        return load(self.file("end"))

    def has_succeeded(self) -> bool:
        """Whether it ended in success, though its tables may not be published yet."""
        ending = self.ending()
        return ending is not None and ending.status == "succeeded"

    def is_over(self) -> bool:
        """Whether it has ended, or its run was deleted."""
        return files.exists(self.file("end")) or not files.exists(f"{self.folder}/manifest.json")

    def end(self, manifest: Manifest) -> bool:
        """End it and publish that, unless someone else has ended it."""
        final = manifest.model_copy(
            update={"attempt": self.number, "heartbeat": None, "progress": None}
        )
        if self.is_over():
            return False
        if not files.create(self.file("end"), _dump(final)):
            return False
        self.publish(final)
        return True

    def publish(self, manifest: Manifest) -> None:
        """The manifest comes last, so no reader sees part of a table. This can be repeated."""
        for table, parts in manifest.tables.items():
            for part in parts:
                files.move(self.unpublished(table, part), f"{self.folder}/{table}/{part}")
        self.record(manifest)

    def record(self, manifest: Manifest) -> None:
        files.write(f"{self.folder}/manifest.json", _dump(manifest), durable=True)
