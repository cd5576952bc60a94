"""Running a job's calls on a Ray that is already up: joining it, and the executor."""

import logging
import os
import socket
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar
from unittest.mock import patch

import ray
from ray._private.services import find_node_ids
from ray.exceptions import AuthenticationError

from syntope_core.errors import InputError
from syntope_workers.runtime import shipping
from syntope_workers.runtime.calls import ActorCache, ActorCall, Task
from syntope_workers.runtime.capacity import Capacity, ReportWait, Resource
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import Pool
from syntope_workers.runtime.inspection import inspect_nodes
from syntope_workers.runtime.memory import MemoryPlan
from syntope_workers.runtime.pending import PendingCall, results_in_order, with_node_id
from syntope_workers.runtime.pool import ActorPool

T = TypeVar("T")
JOB_SETTINGS = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # how a Ray job gives its driver its runtime_env
_JOINING_TIME = 5  # seconds for a cluster to answer, and for a node of this machine to come up


def silenced() -> AbstractContextManager[object]:
    """Keep Ray from printing its notices, as of a worker's death, in the middle of a result.

    They go to standard output even without `log_to_driver`, and there is no public switch.
    """
    return patch("ray._private.worker._worker_logs_enabled", False)


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Connect this process, as a driver, to a running cluster for the length of the block.

    Its workers get this syntope. Within a Ray job, they get that job's `runtime_env`.
    """
    runtime_env = None if JOB_SETTINGS in os.environ else shipping.runtime_env()
    try:
        _require_a_node_here(address)
        ray.init(address, runtime_env=runtime_env, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, AuthenticationError, RuntimeError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    with silenced():
        try:
            yield
        finally:
            ray.shutdown()


def _require_a_node_here(address: str) -> None:
    """Find out in seconds what Ray would wait minutes for. It has no public way to ask."""
    host, _, port = address.rpartition(":")
    if "://" in address or not port.isdigit():  # RAY_ADDRESS has further forms, such as "auto"
        return
    deadline = time.monotonic() + _JOINING_TIME
    socket.create_connection((host.strip("[]"), int(port)), _JOINING_TIME).close()
    while not find_node_ids():
        if time.monotonic() > deadline:
            raise ConnectionError(
                "this machine is not one of its nodes. Send the job to its Jobs API, as with "
                f"--ray http://{host}:8265, or run this command on a node"
            )
        time.sleep(0.5)


@ray.remote(num_cpus=1, max_retries=0)  # `PendingCall` repeats it
def _run_task(task: Task[T]) -> tuple[T, str]:
    return with_node_id(task.run())


# An idle process would keep its memory on the GPU, so each ends with its task. Ray takes
# `max_calls` only here, and not from `options`.
@ray.remote(num_cpus=0, num_gpus=1, max_retries=0, max_calls=1)
def _run_task_on_gpu(task: Task[T]) -> tuple[T, str]:
    return with_node_id(task.run())


def _run_task_on_actor(actor: ActorCache, task: Task[T]) -> T:
    return task.run()


class OnRay:
    """The executor that runs calls on the Ray that this process is connected to.

    On a shared cluster a task is a Ray task, which takes turns with other jobs' tasks. But Ray
    never makes an actor of a process that has run a task, and keeps such processes idle. So to
    save their time and memory, the pool runs the tasks if the Ray is private or memory is bounded.
    """

    def __init__(
        self,
        memory: MemoryPlan,
        resource_timeout: float,
        report_wait: ReportWait,
        shared: Sequence[str] = (),
        first_actors: int = 1,
        is_private: bool = False,
        is_worth_a_gpu_node: bool = False,
    ) -> None:
        """Every node must see the `shared` files. An unbounded pool starts with `first_actors`."""
        self.memory = memory
        self.nodes: Counter[str] = Counter()
        self.is_on_one_machine = is_private
        self._capacity = Capacity(resource_timeout, report_wait)
        self._shared = shared
        self._first_actors = first_actors
        self._is_private = is_private
        self._may_ask_for_a_gpu = is_worth_a_gpu_node and not is_private
        self._inspected: set[str] = set()
        self._pool = ActorPool(self._capacity, self._on_answer, is_private)
        self._inspect_new_nodes()

    def close(self) -> None:
        self._pool.stop()

    def run(self, tasks: Iterable[Task[T]], device: Device = "cpu") -> Iterator[T]:
        device = self._settle(device)
        pool = self._pool
        calls = (ActorCall(_run_task_on_actor, task) for task in tasks)
        if pool.open_on and (device == "cpu" or pool.open_on != "cpu"):
            with pool.shared():  # whose actors may hold every CPU
                yield from pool.map(calls)
        elif not pool.open_on and (self._is_private or self.memory.is_bounded):
            with self.pool(device):
                yield from pool.map(calls)
        else:
            if not pool.open_on:
                pool.stop()
            yield from self._run_as_ray_tasks(tasks, "CPU" if device == "cpu" else "GPU")

    @contextmanager
    def pool(
        self, device: Device, plan: MemoryPlan | None = None, most_actors: int | None = None
    ) -> Iterator[Pool]:
        """Actors that each have a GPU or, if no GPU is used, a CPU."""
        n_actors = most_actors or self._first_actors
        with self._pool.opened(
            self._settle(device), plan or self.memory, n_actors, bool(most_actors)
        ):
            yield self._pool

    def _run_as_ray_tasks(self, tasks: Iterable[Task[T]], resource: Resource) -> Iterator[T]:
        remote: Any = _run_task if resource == "CPU" else _run_task_on_gpu
        self._capacity.wait_until_free(resource)

        def most_at_once() -> int:
            # If the plan allows fewer workers than there are CPUs, only that many tasks are sent.
            # Otherwise Ray enforces the limit, and a queue of extra tasks keeps every CPU busy.
            in_cluster = self._capacity.require(resource)
            self._capacity.watch(resource)
            workers = self.memory.workers
            return workers if workers and workers < in_cluster else 2 * in_cluster

        def send(task: Task[T], running: object) -> PendingCall[T]:
            def start(death: Exception | None) -> Any:
                if death:
                    self._capacity.report_death(death)
                return remote.remote(task)

            return PendingCall(start, self._on_answer)

        return results_in_order(tasks, send, most_at_once)

    def _settle(self, device: Device) -> Device:
        """On a cluster without GPUs, "auto" means "cpu". A long job first asks for one, once."""
        if device == "auto" and self._may_ask_for_a_gpu and not self._capacity.count("GPU"):
            self._may_ask_for_a_gpu = False
            self._capacity.wait_for_gpu_if_one_comes()
        return "cpu" if device == "auto" and not self._capacity.count("GPU") else device

    def _on_answer(self, node: str | None) -> None:
        """Count the call. Trust no result, and blame no error, before every node is inspected."""
        self._capacity.end_wait()
        self._capacity.has_work_begun |= node is not None
        if node not in self._inspected:
            try:
                self._inspect_new_nodes()
            except InputError as error:
                raise self._capacity.fault(str(error)) from None
        if node:
            self.nodes[node] += 1

    def _inspect_new_nodes(self) -> None:
        new = [node for node in self._capacity.nodes(fresh=True) if node.id not in self._inspected]
        inspect_nodes(new, self._shared)
        self._inspected |= {node.id for node in new}
