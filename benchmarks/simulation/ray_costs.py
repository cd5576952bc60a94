"""Measuring what Ray adds to a call, through syntope's own executor on an embedded Ray."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from syntope_workers.runtime.calls import ActorCache, ActorCall
from syntope_workers.runtime.executor import Pool
from syntope_workers.runtime.placement import Placement, Workload

from .recording import RayCosts

_SMALL, _LARGE = 1 << 10, 1 << 20  # bytes, each way
_REPEATS, _CALLS_IN_A_ROUND = 30, 8


def kept_in(folder: Path) -> RayCosts:
    """The costs that were measured for a folder of recordings. The first caller measures them."""
    path, adapter = folder / "ray-costs.json", TypeAdapter(RayCosts)
    if not path.exists():
        path.write_bytes(adapter.dump_json(measure()))
    return adapter.validate_json(path.read_bytes())


def measure() -> RayCosts:
    """The driver's cost is taken from rounds of calls, and the rest from a call by itself."""
    placement = Placement.choose("local", 1, None, "cpu", 60, Workload())
    with placement.start(lambda reason: None, []) as executor, executor.pool("cpu") as pool:
        in_round, alone = _costs(pool, _CALLS_IN_A_ROUND), _costs(pool, 1)
    return replace(alone, driver=in_round.driver, driver_per_byte=in_round.driver_per_byte)


def _echo(actor: ActorCache, payload: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return payload


def _costs(pool: Pool, n_calls: int) -> RayCosts:
    """A straight line through the costs of a small call and of a large one."""
    small, large = (_times(pool, n_calls, size) / n_calls for size in (_SMALL, _LARGE))
    per_byte = (large - small).clip(min=0) / (2 * (_LARGE - _SMALL))
    return RayCosts(*small.tolist(), *per_byte.tolist())


def _times(pool: Pool, n_calls: int, size: int) -> NDArray[np.float64]:
    """For a round, the median CPU time of the driver's main thread, and the rest of its time."""
    call = ActorCall(_echo, np.zeros(size, np.uint8))
    times = []
    for _ in range(_REPEATS):
        cpu_before, before = time.thread_time(), time.monotonic()
        for wait in [pool.submit(0, call) for _ in range(n_calls)]:
            wait()
        cpu = time.thread_time() - cpu_before
        times.append((cpu, time.monotonic() - before - cpu))
    return np.median(times, axis=0)
