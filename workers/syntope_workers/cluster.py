"""Shard functions as Ray tasks, and the pool as Ray actors."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import ray
from ray.exceptions import AuthenticationError, RayTaskError
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from syntope_core.errors import InputError
from syntope_workers.executor import Calls, Device, Pool, Seat, in_order, task_device

T = TypeVar("T")


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Be a driver on a cluster that is already running."""
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, AuthenticationError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


@ray.remote(num_cpus=1)
def _task(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)


# Every call can be repeated, so calls are retried for as long as their actor is restarted.
@ray.remote(num_cpus=1, max_restarts=2, max_task_retries=-1)
class _Actor:
    def __init__(self, budget: int) -> None:
        self._seat = Seat(task_device("auto" if ray.get_gpu_ids() else "cpu"), budget)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return function(self._seat, *arguments)


def _result(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except RayTaskError as error:
        if isinstance(error.cause, InputError | OSError):
            raise error.cause from None  # as it would be in-process
        raise


@dataclass
class _Actors:
    handles: list[Any]
    size: int

    def submit(self, actor: int, function: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        return partial(_result, self.handles[actor].call.remote(function, *arguments))


@dataclass
class OnRay:
    """Runs on the Ray that this process is connected to."""

    workers: int | None  # None for one on each of the cluster's CPUs
    budget: int
    patience: float  # seconds to wait for an autoscaler
    say: Callable[[str], None]

    def map(self, function: Callable[..., T], calls: Calls, device: Device = "cpu") -> Iterator[T]:
        cpus = self._available("CPU")
        # Where Ray's own count of CPUs is the limit, a queue keeps every one of them busy.
        most = self.workers if self.workers and self.workers < cpus else 2 * cpus
        task = _task.options(num_gpus=1) if self._gpus(device) else _task
        started = (partial(_result, task.remote(function, *arguments)) for arguments in calls)
        return in_order(started, most)

    @contextmanager
    def pool(self, device: Device) -> Iterator[Pool]:
        """One actor on each GPU, or where there is none, on each CPU."""
        size, bundle = self._available("CPU"), {"CPU": 1.0}
        if gpus := self._gpus(device):
            size, bundle = min(size, gpus), {"CPU": 1.0, "GPU": 1.0}
        size = min(size, self.workers or size)
        # All or nothing, so that two jobs cannot each hold half a pool and wait for the rest.
        group = placement_group([bundle] * size)
        try:
            ray.get(group.ready())
            actor = _Actor.options(  # type: ignore[attr-defined]
                num_gpus=bundle.get("GPU", 0),
                scheduling_strategy=PlacementGroupSchedulingStrategy(group),
            )
            yield _Actors([actor.remote(self.budget) for _ in range(size)], size)
        finally:
            remove_placement_group(group)  # which ends its actors

    def _gpus(self, device: Device) -> int:
        wanted = device == "cuda" or (device == "auto" and ray.cluster_resources().get("GPU"))
        return self._available("GPU") if wanted else 0

    def _available(self, resource: str) -> int:
        """How many the cluster has. Ray itself would wait for ever for one that it lacks."""
        if found := int(ray.cluster_resources().get(resource, 0)):
            return found
        from ray.autoscaler.sdk import request_resources

        self.say(f"The cluster has no {resource}; waiting up to {self.patience:g} s for one")
        deadline = time.monotonic() + self.patience
        request_resources(bundles=[{resource: 1}])
        try:
            while time.monotonic() < deadline:
                time.sleep(0.5)
                if found := int(ray.cluster_resources().get(resource, 0)):
                    return found
        finally:
            request_resources(bundles=[])
        raise InputError(
            f"the cluster still has no {resource} after {self.patience:g} s; add a node that has "
            "one, or raise --resource-timeout"
        )
