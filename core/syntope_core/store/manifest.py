"""The record of a run."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from syntope_core.store import errata

Status = Literal["queued", "running", "succeeded", "failed", "cancelled", "interrupted"]
_INTERNAL = {"allow", "bad_input", "caveats", "heartbeat", "parent", "queue", "resolved"}


class Heartbeat(BaseModel):
    time: float
    machine: str
    pid: int | None  # of the driver, once there is one


class Step(BaseModel):
    step: str
    done: float  # a fraction


class Manifest(BaseModel):
    """`runs/<id>/manifest.json`."""

    model_config = ConfigDict(frozen=True)

    run: str
    name: str | None = None
    kind: str
    status: Status
    user: str
    created: datetime
    finished: datetime | None = None
    error: str | None = None
    bad_input: bool = False  # whether the error was the input's
    spec: dict[str, Any]
    metrics: dict[str, Any] = {}
    warnings: list[str] = []
    caveats: list[str] = []  # those of the warnings that hold for any job that reads its vectors
    tables: dict[str, list[str]] = {}  # the parts of each; empty until the run has succeeded
    inputs: list[dict[str, Any]] = []  # each file's uri, size and stamp
    timings: dict[str, float] = {}  # seconds, by step
    versions: dict[str, str] = {}
    nodes: dict[str, int] = {}  # how many calls each of a cluster's nodes answered
    resolved: dict[str, str] = {}  # the URI or run that each name in the spec stands for
    allow: list[str] | None = None  # the only folders that a submitted job may read
    queue: str | None = None  # the machine or cluster where a submitted job waits its turn
    parent: str | None = None  # the run that started this one, as for several K
    attempt: int = 1
    heartbeat: Heartbeat | None = None
    progress: Step | None = None

    @property
    def is_going_on(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def errata(self) -> list[str]:
        """Warnings of faults that were found in its version after it ran. They are never stored."""
        return errata.of_run(self)

    @property
    def shown_warnings(self) -> list[str]:
        return [*self.errata, *self.warnings]

    def result(self) -> dict[str, Any]:
        """What users are shown of a run, as JSON values."""
        shown = {"warnings": self.shown_warnings, "tables": sorted(self.tables)}
        return self.model_dump(mode="json", exclude=_INTERNAL) | shown
