"""Where a job runs. Every decision about that is in this module.

`Destination` says where the job's driver is: in the caller's process, in a process of its own, or
on a cluster. `Placement` says where the driver's calls go: to the driver itself, to an embedded
Ray, or to a cluster. With `--ray auto`, the job's `Workload` decides between the first two.
"""

import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Self

from syntope_core.errors import InputError
from syntope_workers.runtime.devices import Device, local_gpus
from syntope_workers.runtime.executor import Executor, InProcess
from syntope_workers.runtime.memory import OBJECT_STORE, SMALLEST_WITH_RAY, MemoryPlan

_one_ray_at_a_time = threading.Lock()  # a process can be the driver of only one


@dataclass(frozen=True)
class Workload:
    """How much a job has to do, as far as that is known before it starts."""

    text_bytes: int = 0  # to count
    model_text_bytes: int = 0  # to run a model on
    model_inputs: int = 0  # the texts or images of its largest grid
    vector_numbers: int = 0  # of its largest grid of vectors
    trainings: int = 0
    passes: int = 1  # over its counts or vectors: one for each partition, layer or random draw

    @property
    def is_large(self) -> bool:
        """Whether more cores win back the seconds that Ray and the actors' models take to start."""
        return (
            self.text_bytes >= 24 << 20
            or self.model_text_bytes >= 1 << 20  # minutes of a small model on one core
            or self.model_inputs >= 50_000
            or self.vector_numbers >= 500_000_000
            or self.trainings > 1
        )

    def device(self, wanted: Device) -> Device:
        """--device, except that `auto` leaves to CPUs what they finish in about a second.

        Starting CUDA takes longer than that, and on a cluster the job would hold a GPU meanwhile.
        A model may be of any size, so it always gets a GPU.
        """
        is_worth_a_gpu = (
            self.model_text_bytes
            or self.model_inputs
            or self.trainings
            or self.text_bytes * self.passes >= 24 << 20
            or self.vector_numbers * self.passes >= 100_000_000
        )
        return "cpu" if wanted == "auto" and not is_worth_a_gpu else wanted


@dataclass(frozen=True)
class Destination:
    """Where a run's driver is to be."""

    ray: str  # as --ray takes it
    detached: bool
    sees_local_files: bool = False  # known only of a head that this process started

    @property
    def jobs_api(self) -> str | None:
        """The address of the cluster's Jobs API, if the driver is submitted to one."""
        address = _cluster_address(self.ray) or ""
        return address.rstrip("/") if address.startswith(("http://", "https://")) else None

    @property
    def is_here(self) -> bool:
        """Whether the caller's own process is the driver."""
        return not self.detached and not self.jobs_api

    @property
    def queue(self) -> str | None:
        """The name of the queue that the run waits in, which is that of its cluster or machine."""
        return None if self.is_here else self.jobs_api or socket.gethostname()


@dataclass(frozen=True)
class Placement:
    """Where a driver's calls go, and what they may use there."""

    ray: str  # "off", "local", "connected" for the caller's own ray.init(), or an address
    memory: MemoryPlan
    device: Device
    resource_timeout: float  # seconds to wait for an autoscaler

    @classmethod
    def choose(
        cls,
        ray: str,
        workers: int | None,
        memory: int | None,
        device: Device,
        resource_timeout: float,
        workload: Workload,
    ) -> Self:
        """Settle `--ray auto`, and refuse what cannot work, before anything starts."""
        device = workload.device(device)
        if ray != "off" and _caller_has_ray():
            ray = "connected"
        elif ray == "auto":
            ray_fits = memory is None or memory >= SMALLEST_WITH_RAY
            ray = _cluster_address(ray) or ("local" if workload.is_large and ray_fits else "off")
        if ray in ("off", "local"):
            if device == "cuda" and not local_gpus():
                raise InputError(
                    "--device cuda: torch finds no GPU on this machine; use --device cpu"
                )
            workers = 1 if ray == "off" else workers or _cores()
        plan = MemoryPlan.for_job(memory, workers, with_ray=ray != "off")
        return cls(ray, plan, device, resource_timeout)

    def __str__(self) -> str:
        where = {
            "off": "in this process",
            "local": f"on an embedded Ray with {self.memory.workers} worker(s)",
            "connected": "on the Ray that this process is connected to",
        }
        return where.get(self.ray, f"on the cluster at {self.ray}")

    @contextmanager
    def start(self, say: Callable[[str], None], shared: Sequence[str]) -> Iterator[Executor]:
        """Bring up the workers, and check that every node can see the `shared` files."""
        if self.ray == "off":
            yield InProcess(self.memory)
            return
        from syntope_workers.runtime import cluster, embedded

        executor = cluster.OnRay(self.memory, self.resource_timeout, say)
        if self.ray == "connected":
            cluster.inspect_nodes(shared)
            yield executor
            return
        if self.ray == "local":
            gpus = 0 if self.device == "cpu" else local_gpus()
            session: AbstractContextManager[object] = embedded.embedded(
                self.memory.workers or _cores(), gpus, OBJECT_STORE
            )
        else:
            session = cluster.joined(self.ray)
        if _one_ray_at_a_time.locked():
            say("Waiting for another job of this process, which can drive only one Ray at a time")
        with _one_ray_at_a_time, session:
            cluster.inspect_nodes(shared)
            yield executor


def uses_a_cluster(ray: str) -> bool:
    """Whether --ray or RAY_ADDRESS names one. If not, the job's workers are on this machine."""
    return _cluster_address(ray) is not None


def search_device(wanted: Device) -> Device:
    """One GPU would take the place of all its machine's cores, so a search uses one on request."""
    return "cuda" if wanted == "cuda" else "cpu"


@contextmanager
def own_head() -> Iterator[str]:
    """An embedded Ray that takes submitted jobs, for `serve`. Gives its Jobs API's address."""
    from syntope_workers.runtime.embedded import embedded

    with embedded(_cores(), local_gpus(), OBJECT_STORE, jobs_api=True) as address:
        yield address


def _cluster_address(ray: str) -> str | None:
    if ray == "auto":
        return os.environ.get("RAY_ADDRESS") or None
    return None if ray in ("off", "local") else ray


def _caller_has_ray() -> bool:
    """Whether the user's program has called `ray.init()` itself."""
    ray = sys.modules.get("ray")
    return ray is not None and ray.is_initialized() and not _one_ray_at_a_time.locked()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
