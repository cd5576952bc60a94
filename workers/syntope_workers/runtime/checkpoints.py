"""Calls that are not made again once they have finished, which is how `resume` keeps shards.

A finished call leaves its result in a marker file, as JSON of its function's return type.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar, get_type_hints

from syntope_core.errors import DamagedFile
from syntope_core.io import sealed
from syntope_workers.runtime.calls import ActorCache, ActorCall, Task

T = TypeVar("T")


@dataclass(frozen=True)
class Marker:
    """Where a call notes that it has finished."""

    uri: str
    may_exist: bool  # not in a run's first attempt, which saves each call a request


def run_task_once(task: Task[T], marker: Marker) -> tuple[T, bool]:
    """The task's result, and whether it came from the marker."""
    return _recall_or_compute(marker, task.function, task.run)


def run_call_once(actor: ActorCache, call: ActorCall[T], marker: Marker) -> tuple[T, bool]:
    """The actor call's result, and whether it came from the marker."""
    return _recall_or_compute(marker, call.function, lambda: call.run(actor))


def _recall_or_compute(
    marker: Marker, function: Callable[..., T], compute: Callable[[], T]
) -> tuple[T, bool]:
    result_type = _return_type(function)
    if marker.may_exist:
        with suppress(DamagedFile):
            return sealed.read_value(marker.uri, result_type), True
    result = compute()
    sealed.write_value(marker.uri, result, result_type)
    return result, False


@cache
def _return_type(function: Callable[..., Any]) -> Any:
    return get_type_hints(function)["return"]
