"""Running a job's calls on a Ray that is already up: joining it, checking it, and the executor."""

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
from syntope_workers.runtime.actors import (
    CHECK_EVERY,
    ActorPool,
    reserve_placement_group,
    result_of,
    start_actors,
    with_node_id,
)
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import Pool, results_in_order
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
        if node["Alive"] and node["Resources"].get("CPU") and node["NodeID"] != here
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


@ray.remote(num_cpus=1)
def _run_task(task: Task[T]) -> tuple[T, str]:
    return with_node_id(task.run())


@dataclass
class OnRay:
    """The executor that runs calls on the Ray that this process is connected to."""

    memory: MemoryPlan
    resource_timeout: float  # seconds to wait for an autoscaler
    say: Callable[[str], None]
    nodes: Counter[str] = field(default_factory=Counter)

    def run(self, tasks: Iterable[Task[T]], device: Device = "cpu") -> Iterator[T]:
        """Run each task as a Ray task, and give the results in order."""
        cpus = self._wait_for_resource("CPU")
        workers = self.memory.workers
        # If the plan allows fewer workers than there are CPUs, only that many tasks are submitted.
        # Otherwise Ray enforces the limit, and a queue of extra tasks keeps every CPU busy.
        most_at_once = workers if workers and workers < cpus else 2 * cpus
        remote: Any = _run_task.options(num_gpus=1) if self._gpus_to_use(device) else _run_task
        started = (partial(self._result, remote.remote(task)) for task in tasks)
        return results_in_order(started, most_at_once)

    @contextmanager
    def pool(self, device: Device, plan: MemoryPlan | None = None) -> Iterator[Pool]:
        """Start one actor on each GPU or, if no GPU is used, on each CPU.

        If `plan` has room for fewer actors, the other workers' CPUs are still reserved. Ray then
        ends their idle processes, which frees their memory.
        """
        size = self._wait_for_resource("CPU")
        bundle = {"CPU": 1.0}
        gpus = self._gpus_to_use(device)
        if gpus:
            size = min(size, gpus)
            bundle["GPU"] = 1.0
        size = min(size, self.memory.workers or size)

        def check_resources() -> None:
            for resource in bundle:
                self._wait_for_resource(resource)

        with reserve_placement_group(bundle, size, self.say, check_resources) as group:
            handles = start_actors(group, bundle.get("GPU", 0), plan or self.memory)
            yield ActorPool(handles, group, self.nodes, check_resources)

    def _result(self, reference: Any) -> Any:
        """Wait for a task's result, and check meanwhile that the cluster still has a CPU."""
        while True:
            with suppress(GetTimeoutError):
                return result_of(reference, self.nodes, CHECK_EVERY)
            self._wait_for_resource("CPU")

    def _gpus_to_use(self, device: Device) -> int:
        """The number of the cluster's GPUs if `device` calls for them, and otherwise 0."""
        wanted = device == "cuda" or (device == "auto" and ray.cluster_resources().get("GPU"))
        return self._wait_for_resource("GPU") if wanted else 0

    def _wait_for_resource(self, resource: str) -> int:
        """The number of CPUs or GPUs in the cluster, which is at least 1.

        If there is none, this asks the autoscaler for one, and raises after `resource_timeout`. Ray
        itself would wait for ever.
        """
        found = int(ray.cluster_resources().get(resource, 0))
        if found:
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
                found = int(ray.cluster_resources().get(resource, 0))
                if found:
                    return found
        finally:
            request_resources(bundles=[])
        # If a node has already answered a call, the cluster has lost the resource in mid-run. That
        # is no fault of the input, and the run can be resumed.
        error_type = Ended if self.nodes else InputError
        raise error_type(
            f"the cluster still has no {resource} after {self.resource_timeout:g} s; add a node "
            "that has one, or raise --resource-timeout"
        )
