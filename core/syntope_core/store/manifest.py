"""The record of a run."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["queued", "running", "succeeded", "failed", "cancelled", "interrupted"]
_FIELDS_NOT_SHOWN = {
    "allow",
    "bad_input",
    "error_class",
    "heartbeat",
    "parent",
    "queue",
    "resolved",
}


class Heartbeat(BaseModel):
    """A driver's latest sign of life. See `attempts`."""

    time: float  # seconds since the epoch
    machine: str
    pid: int | None  # of the driver; a run that 0.1.0 or 0.2.0 submitted may have none
    is_checking: bool = False  # whether a submitted driver has yet to check the job's inputs


class Step(BaseModel):
    """The step that a running job is at."""

    step: str  # its label, such as "Counting"
    done: float  # from 0 to 1


class Manifest(BaseModel):
    """All that is recorded about a run. It is stored as `runs/<id>/manifest.json`."""

    model_config = ConfigDict(frozen=True)

    run: str  # the run's id
    name: str | None = None
    kind: str  # of the job, such as "induce"
    status: Status
    user: str
    created: datetime
    finished: datetime | None = None
    error: str | None = None
    error_class: str | None = None  # its name, such as "UnfitIds"
    bad_input: bool = False  # whether the run failed because of its input or options
    spec: dict[str, Any]  # the job's options
    metrics: dict[str, Any] = {}
    warnings: list[str] = []
    tables: dict[str, list[str]] = {}  # each table's files; empty until the run has succeeded
    inputs: list[dict[str, Any]] = []  # each file's uri, size and stamp
    timings: dict[str, float] = {}  # seconds, by step
    versions: dict[str, str] = {}  # of syntope and its main libraries
    nodes: dict[str, int] = {}  # how many calls each of a cluster's nodes answered
    cache_bytes: int = 0  # the size of the caches that the run used or made, when it ended
    resolved: dict[str, str] = {}  # the URI or run that each name in the spec stands for
    allow: list[str] | None = None  # the only folders that a submitted job may read
    queue: str | None = None  # the machine or cluster where a submitted job waits its turn
    parent: str | None = None  # the run that started this one, as a job with several --classes does
    attempt: int = 1  # the number of the latest attempt
    worker_deaths: int = 0  # over all attempts; what such a worker was doing is done again
    heartbeat: Heartbeat | None = None  # None until it has a driver, and once the attempt has ended
    progress: Step | None = None  # likewise
    waiting: str | None = None  # what the job is waiting for, as a sentence; likewise

    @property
    def is_active(self) -> bool:
        """Whether the run is queued or running."""
        return self.status in ("queued", "running")

    @property
    def last_active(self) -> datetime:
        """When the run ended or, if it has not, when it last showed life."""
        beat = self.heartbeat and datetime.fromtimestamp(self.heartbeat.time, UTC)
        return self.finished or beat or self.created

    def result(self) -> dict[str, Any]:
        """What users are shown of a run, as JSON values."""
        shown = {"tables": sorted(self.tables)}
        return self.model_dump(mode="json", exclude=_FIELDS_NOT_SHOWN) | shown
