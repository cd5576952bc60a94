"""From a job's options to an executor: in-process, on an embedded Ray, or on a cluster."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Self

from syntope_workers.runtime.executor import (
    Device,
    Executor,
    InProcess,
    local_gpus,
    require_local_gpu,
)
from syntope_workers.runtime.memory import OBJECT_STORE, SMALLEST_WITH_RAY, Shares

_one_ray_at_a_time = threading.Lock()  # a process can be the driver of only one


@dataclass(frozen=True)
class Placement:
    ray: str  # "off", "local", "connected" for the caller's own ray.init(), or an address
    shares: Shares
    device: Device
    patience: float

    @classmethod
    def choose(
        cls,
        ray: str,
        workers: int | None,
        memory: int | None,
        device: Device,
        patience: float,
        large: bool,
    ) -> Self:
        """Settle `auto`, and refuse what cannot work, before anything starts.

        A job is `large` if a second core wins back the seconds that Ray takes to start.
        """
        if ray != "off" and _callers_ray():
            ray = "connected"
        elif ray == "auto":
            small = not large or (memory or sys.maxsize) < SMALLEST_WITH_RAY
            ray = os.environ.get("RAY_ADDRESS") or ("off" if small else "local")
        if ray in ("off", "local"):
            require_local_gpu(device)
            workers = 1 if ray == "off" else workers or _cores()
        return cls(ray, Shares.of(memory, workers, with_ray=ray != "off"), device, patience)

    def __str__(self) -> str:
        where = {
            "off": "in this process",
            "local": f"on an embedded Ray with {self.shares.workers} worker(s)",
            "connected": "on the Ray that this process is connected to",
        }
        return where.get(self.ray, f"on the cluster at {self.ray}")

    @contextmanager
    def start(self, say: Callable[[str], None], shared: Sequence[str]) -> Iterator[Executor]:
        """Every node must be able to see the `shared` files."""
        if self.ray == "off":
            yield InProcess(self.shares)
            return
        from syntope_workers.runtime import cluster, embedded

        executor = cluster.OnRay(self.shares, self.patience, say)
        if self.ray == "connected":
            cluster.inspect_nodes(shared)
            yield executor
            return
        if self.ray == "local":
            gpus = 0 if self.device == "cpu" else local_gpus()
            session: AbstractContextManager[object] = embedded.embedded(
                self.shares.workers or _cores(), gpus, OBJECT_STORE
            )
        else:
            session = cluster.joined(self.ray)
        if _one_ray_at_a_time.locked():
            say("Waiting for another job of this process, which can drive only one Ray at a time")
        with _one_ray_at_a_time, session:
            cluster.inspect_nodes(shared)
            yield executor


@contextmanager
def own_head() -> Iterator[str]:
    """An embedded Ray that takes submitted jobs. Gives the address of its Jobs API."""
    from syntope_workers.runtime.embedded import embedded

    with embedded(_cores(), local_gpus(), OBJECT_STORE, jobs_api=True) as address:
        yield address


def _callers_ray() -> bool:
    ray = sys.modules.get("ray")
    return ray is not None and ray.is_initialized() and not _one_ray_at_a_time.locked()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
