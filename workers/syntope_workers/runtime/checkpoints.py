"""Calls that are not made again once they have finished, which is how `resume` keeps shards.

A finished call leaves its result in a marker file, as JSON of its function's return type.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, get_type_hints

from syntope_core.errors import DamagedFile
from syntope_core.io import sealed
from syntope_workers.runtime.calls import ActorCache, ActorCall, Task

T = TypeVar("T")


def run_task_once(task: Task[T], marker: str) -> tuple[T, bool]:
    """The task's result, and whether it came from the marker."""
    return _recall_or_compute(marker, task.function, task.run)


def run_call_once(actor: ActorCache, call: ActorCall[T], marker: str) -> tuple[T, bool]:
    """The actor call's result, and whether it came from the marker."""
    return _recall_or_compute(marker, call.function, lambda: call.run(actor))


def _recall_or_compute(
    marker: str, function: Callable[..., T], compute: Callable[[], T]
) -> tuple[T, bool]:
    result_type = _return_type(function)
    with suppress(DamagedFile):
        return sealed.read_value(marker, result_type), True
    result = compute()
    sealed.write_value(marker, result, result_type)
    return result, False


@cache
def _return_type(function: Callable[..., Any]) -> Any:
    return get_type_hints(function)["return"]
