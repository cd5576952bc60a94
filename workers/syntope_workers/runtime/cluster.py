"""Running a job's calls on a Ray that is already up: joining it, checking it, and the executor."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from typing import Any, TypeVar

import ray
from ray.exceptions import AuthenticationError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from syntope_core.errors import InputError
from syntope_workers.runtime.actors import ActorPool
from syntope_workers.runtime.answers import Answer, results_in_order, with_node_id
from syntope_workers.runtime.calls import ActorCache, ActorCall, Task
from syntope_workers.runtime.capacity import PATIENCE, Capacity, Resource
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import Pool
from syntope_workers.runtime.memory import MemoryPlan

T = TypeVar("T")
# The packages whose versions must be the same on every node. Polars hashes and folds words, and
# ICU finds them.
_MUST_MATCH = ("syntope", "polars", "icu4py")


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Connect this process, as a driver, to a running cluster for the length of the block."""
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, AuthenticationError, RuntimeError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def inspect_nodes(shared: Sequence[str]) -> None:
    """Check that every other node has the same packages, and can see the files in `shared`."""

    def inspect_node(names: Sequence[str], uris: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """A node's versions of the packages, and the URIs that it cannot see.

        It is a nested function, so that Ray sends its code to a node that may not have syntope.
        """
        from importlib import metadata

        try:
            versions = {name: metadata.version(name) for name in names}
            from syntope_core.io import files
        except ImportError:
            return {}, []
        return versions, [uri for uri in uris if not files.exists(uri)]

    here = ray.get_runtime_context().get_node_id()
    task = ray.remote(num_cpus=0)(inspect_node)
    other_nodes = [
        node
        for node in ray.nodes()
        if node["Alive"] and node["NodeID"] != here and {"CPU", "GPU"} & set(node["Resources"])
    ]
    answers = [
        task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        ).remote(_MUST_MATCH, shared)
        for node in other_nodes
    ]
    for node, answer in zip(other_nodes, answers, strict=True):
        where = f"the node {node['NodeManagerHostname']}"
        try:
            versions, unseen = ray.get(answer)
        except OSError as error:
            raise InputError(
                f"{where} cannot read the store; give it the AWS settings "
                f"({getattr(error, 'cause', error)})"
            ) from None
        for name in _MUST_MATCH:
            ours = metadata.version(name)
            if versions.get(name) != ours:
                has = f"{name} {versions[name]}" if versions else "no syntope"
                raise InputError(f"{where} has {has}; install {name} {ours} on every node")
        if unseen:
            raise InputError(
                f"{where} cannot see {unseen[0]}; keep the store and the inputs on S3, "
                "or in a shared folder"
            )


@ray.remote(max_retries=0)  # `Answer` repeats it
def _run_task(task: Task[T]) -> tuple[T, str]:
    return with_node_id(task.run())


@ray.remote(num_cpus=0, max_calls=1)
def _end_worker() -> None:
    """Does nothing, and Ray then ends the process that ran it."""


def _end_idle_workers(n_workers: int) -> None:
    """Free the memory of processes that ran the job's tasks, which Ray would keep for more."""
    for _ in range(n_workers):
        ray.wait([_end_worker.remote()])


def _run_task_on_actor(actor: ActorCache, task: Task[T]) -> T:
    return task.run()


class OnRay:
    """The executor that runs calls on the Ray that this process is connected to."""

    def __init__(
        self, memory: MemoryPlan, resource_timeout: float, say: Callable[[str], None]
    ) -> None:
        self.memory = memory
        self.nodes: Counter[str] = Counter()
        self._capacity = Capacity(resource_timeout, say)
        self._open_pool: ActorPool | None = None

    def run(self, tasks: Iterable[Task[T]], device: Device = "cpu") -> Iterator[T]:
        """Run each task as a Ray task, and give the results in order."""
        if self._open_pool:  # whose actors may hold every CPU
            calls = (ActorCall(_run_task_on_actor, task) for task in tasks)
            return self._open_pool.map(calls, None)
        resource: Resource = "CPU" if self._settle(device) == "cpu" else "GPU"
        remote: Any = _run_task.options(
            num_cpus=int(resource == "CPU"), num_gpus=int(resource == "GPU")
        )
        self._wait_until_free(resource, remote)

        def most_at_once() -> int:
            # If the plan allows fewer workers than there are CPUs, only that many tasks are sent.
            # Otherwise Ray enforces the limit, and a queue of extra tasks keeps every CPU busy.
            in_cluster = self._capacity.require(resource)
            workers = self.memory.workers
            return workers if workers and workers < in_cluster else 2 * in_cluster

        def send(task: Task[T], running: object) -> Answer[T]:
            return Answer(lambda death: remote.remote(task), self.nodes)

        return results_in_order(tasks, send, most_at_once)

    @contextmanager
    def pool(
        self, device: Device, plan: MemoryPlan | None = None, most_actors: int | None = None
    ) -> Iterator[Pool]:
        """Start an actor on each GPU or, if no GPU is used, on each CPU, within the bounds."""
        plan = plan or self.memory
        pool = ActorPool(self._capacity, self._settle(device), plan, most_actors, self.nodes)
        try:
            pool.start()
            if plan.workers and self.memory.workers:
                _end_idle_workers(self.memory.workers - plan.workers)
            self._open_pool = pool
            yield pool
        finally:
            self._open_pool = None
            pool.stop()

    def _settle(self, device: Device) -> Device:
        """On a cluster without GPUs, "auto" means "cpu"."""
        return "cpu" if device == "auto" and not self._capacity.count("GPU") else device

    def _wait_until_free(self, resource: Resource, remote: Any) -> None:
        """Wait until a task can run, and say so if other work is what holds it up."""
        self._capacity.require(resource)
        if self._capacity.count_free(resource):
            return
        empty_task = remote.remote(Task(int))
        has_said = False
        while not ray.wait([empty_task], timeout=PATIENCE)[0]:
            self._capacity.require(resource)
            if not has_said:
                self._capacity.say_waiting(resource)
                has_said = True
