"""The record of a run."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["queued", "running", "succeeded", "failed", "cancelled", "interrupted"]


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
    spec: dict[str, Any]
    metrics: dict[str, Any] = {}
    warnings: list[str] = []
    tables: dict[str, list[str]] = {}  # the parts of each; empty until the run has succeeded
    inputs: list[dict[str, Any]] = []  # each file's uri, size and stamp
    timings: dict[str, float] = {}  # seconds, by step
    versions: dict[str, str] = {}

    def result(self) -> dict[str, Any]:
        """What users are shown of a run, as JSON values."""
        return self.model_dump(mode="json") | {"tables": sorted(self.tables)}
