"""A client of Ray's Jobs API, which syntope uses only to start a job's driver on a cluster.

The store, and not Ray, is the record of a job.
"""

import logging
import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unittest.mock import patch

from syntope_core.errors import InputError, redacted
from syntope_workers.runtime import shipping

_TIMEOUT = 30  # seconds for a cluster to answer a request
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(  .*\n)+")
_environment_lock = threading.Lock()


@dataclass(frozen=True)
class DriverExit:
    """How the process of a submitted job ended."""

    exit_status: int | None  # None if Ray does not know it
    cause: str  # the last line that it printed or, if it never ran, Ray's account

    @property
    def was_killed(self) -> bool:
        """Whether a signal ended it. Python then gives a negative status, and a shell over 128."""
        return self.exit_status is not None and not 0 <= self.exit_status <= 128


class JobsApi:
    """A client of one cluster's Jobs API, whose errors say what to do."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._variables: dict[str, str] = {}  # of the job that was submitted

    @cached_property
    def _client(self) -> Any:
        from ray.job_submission import JobSubmissionClient

        for name in ("ray.dashboard.modules.dashboard_sdk", "ray._private.runtime_env.packaging"):
            logging.getLogger(name).setLevel(logging.WARNING)  # else each upload is two lines

        class Client(JobSubmissionClient):
            """Ray's client would wait for ever for a cluster that does not answer."""

            def _do_request(self, *arguments: Any, **options: Any) -> Any:
                options.setdefault("timeout", _TIMEOUT)
                return super()._do_request(*arguments, **options)

        # Ray's client prefers either of these variables to the address that it is given.
        overriding = [
            name for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS") if name in os.environ
        ]
        if not overriding:
            return Client(self._address)
        with _environment_lock, patch.dict(os.environ, dict.fromkeys(overriding, self._address)):
            return Client(self._address)

    def check(self) -> None:
        """Raise unless the Jobs API answers."""
        with self._explaining_errors():
            self._client.get_version()

    def submit(self, job: str, entrypoint: str, runtime_env: Mapping[str, Any]) -> None:
        """Start the shell command `entrypoint` as the Ray job `job`, with this syntope's code.

        The driver reserves no CPU, so it never keeps one from a worker. Submitting a job that the
        cluster already has changes nothing.
        """
        with self._explaining_errors():
            own = shipping.runtime_env()
            # On their own, so that the user's `excludes` leave none of syntope's files out.
            self._client._upload_py_modules_if_needed(own)
            whole = shipping.merged(own, runtime_env)
            self._variables = whole["env_vars"]
            try:
                self._client.submit_job(entrypoint=entrypoint, submission_id=job, runtime_env=whole)
            except ValueError as error:
                raise InputError(f"Ray cannot send the job's runtime_env: {error}") from None
            except RuntimeError:
                if all(known.submission_id != job for known in self._client.list_jobs()):
                    raise

    def driver_exit(self, job: str) -> DriverExit | None:
        """How a job's driver ended, or None while it runs."""
        with self._explaining_errors():
            info = self._client.get_job_info(job)
            if not info.status.is_terminal():
                return None
            cause = _TRACEBACK.sub("", info.message or "")
            if info.driver_exit_code is not None:
                cause = (self._client.get_job_logs(job).strip() or cause).rpartition("\n")[2]
            return DriverExit(info.driver_exit_code, redacted(cause, self._variables).strip())

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turn the errors of Ray's client into errors that name the cluster and say what to do."""
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise InputError(
                f"the Ray cluster at {self._address} wants its token; set RAY_AUTH_MODE=token and "
                "RAY_AUTH_TOKEN"
            ) from None
        except InputError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            message = f"cannot use Ray's Jobs API at {self._address}: {error}"
            raise ConnectionError(redacted(message, self._variables)) from None
