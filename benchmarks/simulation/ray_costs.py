"""Measuring what Ray adds to a call, through syntope's own executor on an embedded Ray."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from syntope_workers.runtime.calls import ActorCache, ActorCall, Task
from syntope_workers.runtime.placement import Placement, Workload

from .recording import RayCosts

_SMALL, _LARGE = 1 << 10, 1 << 20  # bytes, each way
_REPEATS, _AT_ONCE = 15, 8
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
    with placement.start(lambda message: None, []) as executor:

        def run_tasks(payload: Payload) -> None:
            list(executor.run([Task(_echo, payload)] * _AT_ONCE))

        task = _costs(run_tasks, _AT_ONCE)
        with executor.pool("cpu") as pool:

            def run_round(payload: Payload, n_calls: int) -> None:
                call = ActorCall(_echo_on_actor, payload)
                for wait in [pool.submit(0, call) for _ in range(n_calls)]:
                    wait()

            # The driver's cost matters when it calls many actors. The way there and back is the
            # same for them all, and shows only in a single call.
            in_round = _costs(partial(run_round, n_calls=_AT_ONCE), _AT_ONCE)
            alone = _costs(partial(run_round, n_calls=1), 1)
    actor_call = replace(alone, driver=in_round.driver, driver_per_byte=in_round.driver_per_byte)
    return CallCosts(task, actor_call)


def _echo(payload: Payload) -> Payload:
    return payload


def _echo_on_actor(actor: ActorCache, payload: Payload) -> Payload:
    return payload


def _costs(make_calls: Callable[[Payload], None], n_calls: int) -> RayCosts:
    """A straight line through the costs of a small call and of a large one."""
    small, large = (_times(make_calls, size) / n_calls for size in (_SMALL, _LARGE))
    per_byte = (large - small).clip(min=0) / (2 * (_LARGE - _SMALL))
    return RayCosts(*small.tolist(), *per_byte.tolist())


def _times(make_calls: Callable[[Payload], None], size: int) -> NDArray[np.float64]:
    """The medians of the CPU time of the driver's main thread, and of the rest of the time."""
    payload = np.zeros(size, np.uint8)
    times = []
    for _ in range(_REPEATS):
        cpu_before, before = time.thread_time(), time.monotonic()
        make_calls(payload)
        cpu = time.thread_time() - cpu_before
        times.append((cpu, time.monotonic() - before - cpu))
    return np.median(times, axis=0)
