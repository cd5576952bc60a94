"""Running on a Ray that is already up: shard functions as tasks, and the pool as actors."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from typing import Any, TypeVar

import ray
from ray.exceptions import AuthenticationError, GetTimeoutError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from syntope_core.errors import Ended, InputError
from syntope_workers.runtime.actors import CHECK_EVERY, ActorPool, reserved, result_of, with_node
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import Pool, results_in_order
from syntope_workers.runtime.memory import MemoryPlan

T = TypeVar("T")
_MUST_MATCH = ("syntope", "polars", "icu4py")  # the last two hash, fold and find words


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Be a driver on a cluster that is already running."""
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, AuthenticationError, RuntimeError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def inspect_nodes(shared: Sequence[str]) -> None:
    """Refuse a cluster with other versions of what must match, or a node that cannot see a file."""

    def look(names: Sequence[str], uris: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """Defined here, so that it travels whole to a node that may not have syntope."""
        from importlib import metadata

        try:
            versions = {name: metadata.version(name) for name in names}
            from syntope_core.io import files
        except ImportError:
            return {}, []
        return versions, [uri for uri in uris if not files.exists(uri)]

    here, task = ray.get_runtime_context().get_node_id(), ray.remote(num_cpus=0)(look)
    working = [
        n for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU") and n["NodeID"] != here
    ]
    asked = [
        task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(n["NodeID"], soft=True)
        ).remote(_MUST_MATCH, shared)
        for n in working
    ]
    for node, answer in zip(working, asked, strict=True):
        where = f"the node {node['NodeManagerHostname']}"
        try:
            versions, unseen = ray.get(answer)
        except OSError as error:
            raise InputError(
                f"{where} cannot read the store; give it the AWS settings "
                f"({getattr(error, 'cause', error)})"
            ) from None
        for name in _MUST_MATCH:
            if versions.get(name) != (ours := metadata.version(name)):
                has = f"{name} {versions[name]}" if versions else "no syntope"
                raise InputError(f"{where} has {has}; install {name} {ours} on every node")
        if unseen:
            raise InputError(
                f"{where} cannot see {unseen[0]}; keep the store and the inputs on S3, "
                "or in a shared folder"
            )


@ray.remote(num_cpus=1)
def _run_task(task: Task[T]) -> tuple[T, str]:
    return with_node(task.run())


@dataclass
class OnRay:
    """The executor that runs calls on the Ray that this process is connected to."""

    memory: MemoryPlan
    resource_timeout: float  # seconds to wait for an autoscaler
    say: Callable[[str], None]
    nodes: Counter[str] = field(default_factory=Counter)

    def run(self, tasks: Iterable[Task[T]], device: Device = "cpu") -> Iterator[T]:
        cpus, workers = self._available("CPU"), self.memory.workers
        # Where Ray's own count of CPUs is the limit, a queue keeps every one of them busy.
        most_at_once = workers if workers and workers < cpus else 2 * cpus
        remote: Any = _run_task.options(num_gpus=1) if self._gpus(device) else _run_task
        started = (partial(self._await, remote.remote(task)) for task in tasks)
        return results_in_order(started, most_at_once)

    @contextmanager
    def pool(self, device: Device, plan: MemoryPlan | None = None) -> Iterator[Pool]:
        """One actor on each GPU, or where there is none, on each CPU.

        Where `plan` has room for fewer, the other workers' CPUs are still reserved. Ray then ends
        their idle processes, which frees their memory.
        """
        size, bundle = self._available("CPU"), {"CPU": 1.0}
        if gpus := self._gpus(device):
            size, bundle = min(size, gpus), {"CPU": 1.0, "GPU": 1.0}

        def check() -> list[int]:
            return list(map(self._available, bundle))

        with reserved(bundle, min(size, self.memory.workers or size), self.say, check) as group:
            yield ActorPool(group, bundle.get("GPU", 0), plan or self.memory, self.nodes, check)

    def _await(self, reference: Any) -> Any:
        while True:
            with suppress(GetTimeoutError):
                return result_of(reference, self.nodes, CHECK_EVERY)
            self._available("CPU")

    def _gpus(self, device: Device) -> int:
        wanted = device == "cuda" or (device == "auto" and ray.cluster_resources().get("GPU"))
        return self._available("GPU") if wanted else 0

    def _available(self, resource: str) -> int:
        """How many the cluster has. Ray itself would wait for ever for one that it lacks."""
        if found := int(ray.cluster_resources().get(resource, 0)):
            return found
        from ray.autoscaler.sdk import request_resources

        self.say(
            f"The cluster has no {resource}; waiting up to {self.resource_timeout:g} s for one"
        )
        deadline = time.monotonic() + self.resource_timeout
        request_resources(bundles=[{resource: 1}])
        try:
            while time.monotonic() < deadline:
                time.sleep(0.5)
                if found := int(ray.cluster_resources().get(resource, 0)):
                    return found
        finally:
            request_resources(bundles=[])
        # After work has been done, this is no fault of the input, and the run can be resumed.
        raise (Ended if self.nodes else InputError)(
            f"the cluster still has no {resource} after {self.resource_timeout:g} s; add a node "
            "that has one, or raise --resource-timeout"
        )
