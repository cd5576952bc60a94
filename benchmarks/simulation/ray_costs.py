"""Measuring what Ray adds to a call, through syntope's own executor on an embedded Ray."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from syntope_workers.runtime.calls import ActorCache, ActorCall, Task
from syntope_workers.runtime.placement import Placement, Workload

from .recording import RayCosts

_SMALL, _LARGE = 1 << 10, 1 << 20  # bytes, each way
_CALLS = 100
Payload = NDArray[np.uint8]


@dataclass(frozen=True)
class CallCosts:
    task: RayCosts
    actor_call: RayCosts


def kept_in(folder: Path) -> CallCosts:
    """The costs that were measured for a folder of recordings. The first caller measures them."""
    path, adapter = folder / "ray-costs.json", TypeAdapter(CallCosts)
    if not path.exists():
        path.write_bytes(adapter.dump_json(measure()))
    return adapter.validate_json(path.read_bytes())


def measure() -> CallCosts:
    placement = Placement.choose("local", 1, None, "cpu", 60, Workload())
    with placement.start(print, []) as executor:
        task = _costs(lambda payload: list(executor.run([Task(_echo, payload)])))
        with executor.pool("cpu") as pool:
            call = _costs(lambda payload: pool.submit(0, ActorCall(_echo_on_actor, payload))())
    return CallCosts(task, call)


def _echo(payload: Payload) -> Payload:
    return payload


def _echo_on_actor(actor: ActorCache, payload: Payload) -> Payload:
    return payload


def _costs(call: Callable[[Payload], object]) -> RayCosts:
    """A straight line through the costs of a small call and of a large one."""
    driver, worker = _times(call, _SMALL)
    large_driver, large_worker = _times(call, _LARGE)
    n_bytes = 2 * (_LARGE - _SMALL)
    return RayCosts(
        driver,
        worker,
        max(large_driver - driver, 0) / n_bytes,
        max(large_worker - worker, 0) / n_bytes,
    )


def _times(call: Callable[[Payload], object], size: int) -> tuple[float, float]:
    """The median CPU time of the driver, with all its threads, and the rest of a round trip."""
    payload = np.zeros(size, np.uint8)
    cpu, elapsed = [], []
    for _ in range(_CALLS):
        cpu_before, before = time.process_time(), time.monotonic()
        call(payload)
        cpu.append(time.process_time() - cpu_before)
        elapsed.append(time.monotonic() - before)
    return median(cpu), max(median(elapsed) - median(cpu), 0)
