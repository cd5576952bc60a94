"""Ray's Jobs API. It only starts drivers: the store, and not Ray, is the record of a job."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unittest.mock import patch

from syntope_core.errors import InputError

_environment = threading.Lock()


@dataclass(frozen=True)
class Ending:
    """How the process of a submitted job ended."""

    exit_status: int | None  # None if Ray does not know it
    last_line: str  # of what it printed

    @property
    def was_killed(self) -> bool:
        """Python gives a signal as a negative status, and a shell adds 128 to it."""
        return self.exit_status is not None and not 0 <= self.exit_status <= 128


class JobsApi:
    """A client of one cluster's Jobs API, whose errors say what to do."""

    def __init__(self, address: str) -> None:
        self._address = address

    @cached_property
    def _client(self) -> Any:
        from ray.job_submission import JobSubmissionClient

        # Either variable would overrule the address.
        overriding = [
            name for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS") if name in os.environ
        ]
        if not overriding:
            return JobSubmissionClient(self._address)
        with _environment, patch.dict(os.environ, dict.fromkeys(overriding, self._address)):
            return JobSubmissionClient(self._address)

    def check(self) -> None:
        with self._failures_named():
            self._client.get_version()

    def submit(self, job: str, entrypoint: str) -> None:
        """The driver takes no CPU, so waiting drivers never keep the workers from theirs."""
        with self._failures_named():
            self._client.submit_job(entrypoint=entrypoint, submission_id=job)

    def ending(self, job: str) -> Ending | None:
        """How a job's driver ended, or None while it runs."""
        with self._failures_named():
            info = self._client.get_job_info(job)
            if not info.status.is_terminal():
                return None
            output = self._client.get_job_logs(job).strip() or info.message or ""
            return Ending(info.driver_exit_code, output.rpartition("\n")[2])

    @contextmanager
    def _failures_named(self) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise InputError(
                f"the Ray cluster at {self._address} wants its token; set RAY_AUTH_MODE=token and "
                "RAY_AUTH_TOKEN"
            ) from None
        except (OSError, RuntimeError, ValueError) as error:
            raise ConnectionError(
                f"cannot use Ray's Jobs API at {self._address}: {error}"
            ) from None
