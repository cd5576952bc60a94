"""Where a job runs. Every decision about that is in this module.

`Destination` says where the job's driver is: in the caller's process, in a process of its own, or
on a cluster. `Placement` says where the driver's calls go: to the driver itself, to an embedded
Ray, or to a cluster. With `--ray auto`, the job's `Workload` decides between the first two.
"""

import math
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

from syntope_workers.runtime.devices import Device, local_cpus, local_gpus, no_gpu
from syntope_workers.runtime.executor import Executor, InProcess
from syntope_workers.runtime.memory import (
    OBJECT_STORE,
    SMALLEST_WITH_RAY,
    MemoryPlan,
    memory_of_driver,
)

_one_ray_at_a_time = threading.Lock()  # a process can be the driver of only one
LARGEST_SMALL_COUNT = 256 << 20  # bytes of text, or about 50 million tokens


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
        return self._size >= 1 or self.trainings > 1

    @property
    def is_worth_a_gpu_node(self) -> bool:
        """Whether its model would keep a few CPUs busy for longer than a node takes to come."""
        return self.model_text_bytes >= 8 << 20 or self.model_inputs >= 400_000

    @property
    def is_small_count(self) -> bool:
        """Whether it only counts text, and so little that its shuffles take seconds."""
        has_vectors = self.model_text_bytes or self.model_inputs or self.vector_numbers
        return not has_vectors and 0 < self.text_bytes <= LARGEST_SMALL_COUNT

    @property
    def first_actors(self) -> int:
        """How many of a shared cluster's CPUs a pool takes before it has seen its calls."""
        return max(math.ceil(8 * self._size), 1)

    @property
    def _size(self) -> float:
        """The work, as a multiple of the least that is large."""
        return max(
            self.text_bytes / (24 << 20),
            self.model_text_bytes / (1 << 20),  # minutes of a small model on one core
            self.model_inputs / 50_000,
            self.vector_numbers / 500_000_000,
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
    owns_head: bool = False  # whether `ray` is this process's own head, which ends with it
    machine: str = socket.gethostname()  # names the queue, unless the run goes to a Jobs API
    runtime_env: Mapping[str, Any] = field(default_factory=dict, repr=False)  # may hold secrets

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
        return None if self.is_here else self.jobs_api or self.machine


@dataclass(frozen=True)
class Placement:
    """Where a driver's calls go, and what they may use there."""

    ray: str  # "off", "local", "connected" for the caller's own ray.init(), or an address
    memory: MemoryPlan
    device: Device
    resource_timeout: float  # seconds to wait for an autoscaler
    workload: Workload = Workload()

    @classmethod
    def choose(
        cls,
        ray: str,
        workers: int | None,
        memory: int | None,
        device: Device,
        resource_timeout: float,
        workload: Workload,
        memory_per_node: int | None = None,
    ) -> Self:
        """Settle `--ray auto`, and refuse what cannot work, before anything starts."""
        device = workload.device(device)
        if ray != "off" and _caller_has_ray():
            ray = "connected"
        elif ray == "auto":
            bound = memory_of_driver(memory, memory_per_node)
            ray_fits = bound is None or bound >= SMALLEST_WITH_RAY
            ray = _cluster_address(ray) or ("local" if workload.is_large and ray_fits else "off")
        on_one_machine = ray in ("off", "local")
        if on_one_machine:
            if device == "cuda" and not local_gpus():
                raise no_gpu()
            workers = 1 if ray == "off" else workers or local_cpus()
        plan = MemoryPlan.for_job(memory, workers, ray != "off", memory_per_node, on_one_machine)
        return cls(ray, plan, device, resource_timeout, workload)

    def __str__(self) -> str:
        where = {
            "off": "in this process",
            "local": f"on an embedded Ray with {self.memory.workers} worker(s)",
            "connected": "on the Ray that this process is connected to",
        }
        return where.get(self.ray, f"on the cluster at {self.ray}")

    @contextmanager
    def start(
        self, report_wait: Callable[[str | None], None], shared: Sequence[str]
    ) -> Iterator[Executor]:
        """Bring up the workers, and check that every node can see the `shared` files.

        `report_wait` is told whatever the job has to wait for, and None once that wait is over.
        """
        if self.ray == "off":
            yield InProcess(self.memory)
            return
        from syntope_workers.runtime import cluster, embedded

        is_private = self.ray == "local"
        n_cpus = self.memory.workers or local_cpus()
        with ExitStack() as stack:
            if self.ray != "connected":
                stack.enter_context(_turn_to_drive(report_wait))
                gpus = local_gpus() if is_private and self.device != "cpu" else 0
                stack.enter_context(
                    embedded.embedded(n_cpus, gpus, OBJECT_STORE)
                    if is_private
                    else cluster.joined(self.ray)
                )
            first_actors = n_cpus if is_private else self.workload.first_actors
            executor = cluster.OnRay(
                self.memory,
                self.resource_timeout,
                report_wait,
                shared,
                first_actors,
                is_private,
                self.workload.is_worth_a_gpu_node,
            )
            yield stack.enter_context(closing(executor))


@contextmanager
def _turn_to_drive(report_wait: Callable[[str | None], None]) -> Iterator[None]:
    if not _one_ray_at_a_time.acquire(blocking=False):
        report_wait(
            "Waiting for another job of this process, which can drive only one Ray at a time"
        )
        _one_ray_at_a_time.acquire()
        report_wait(None)
    try:
        yield
    finally:
        _one_ray_at_a_time.release()


def uses_a_cluster(ray: str) -> bool:
    """Whether --ray or RAY_ADDRESS names one. If not, the job's workers are on this machine."""
    return _cluster_address(ray) is not None


def own_head() -> AbstractContextManager[str]:
    """An embedded Ray for the jobs of `serve` to share. Gives the address that they join."""
    from syntope_workers.runtime.embedded import embedded

    return embedded(local_cpus(), local_gpus(), OBJECT_STORE)


def _cluster_address(ray: str) -> str | None:
    if ray == "auto":
        return os.environ.get("RAY_ADDRESS") or None
    return None if ray in ("off", "local") else ray


def _caller_has_ray() -> bool:
    """Whether the user's program has called `ray.init()` itself."""
    ray = sys.modules.get("ray")
    return ray is not None and ray.is_initialized() and not _one_ray_at_a_time.locked()
