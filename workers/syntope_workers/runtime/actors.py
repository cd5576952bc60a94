"""The pool as Ray actors, which outlives the death of an actor or of a whole node."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import ray
from ray.exceptions import GetTimeoutError, RayActorError, RayTaskError, WorkerCrashedError
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from syntope_core.errors import InputError
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import new_actor_cache
from syntope_workers.runtime.memory import MemoryPlan

T = TypeVar("T")
CHECK_EVERY = 3  # seconds of waiting, after which a driver checks that the cluster is still there


def with_node(result: T) -> tuple[T, str]:
    """A worker's result, with the id of the node that computed it."""
    return result, ray.get_runtime_context().get_node_id()


def result_of(reference: Any, nodes: Counter[str], timeout: float | None = None) -> Any:
    """Wait for what `with_node` returned, count it for its node, and give the result."""
    try:
        result, node = ray.get(reference, timeout=timeout)
    except RayTaskError as error:
        if isinstance(error.cause, InputError | OSError):
            raise error.cause from None  # as it would be in-process
        raise
    except (RayActorError, WorkerCrashedError, ray.exceptions.OutOfMemoryError):
        raise ChildProcessError(
            "a worker died again and again, most likely for lack of memory; resume the run with "
            "more, or start it with fewer --workers"
        ) from None
    nodes[node] += 1
    return result


# Every call can be repeated, so calls are retried for as long as their actor is restarted.
@ray.remote(num_cpus=1, max_restarts=3, max_task_retries=-1)
class _Actor:
    """A process that makes the calls it is sent, and keeps its cache between them."""

    def __init__(self, plan: MemoryPlan) -> None:
        self._cache = new_actor_cache("auto" if ray.get_gpu_ids() else "cpu", plan)

    def call(self, call: ActorCall[T]) -> tuple[T, str]:
        return with_node(call.run(self._cache))


class ActorPool:
    """One actor in each bundle of a placement group, or as many as the memory plan allows."""

    def __init__(
        self,
        group: Any,
        gpus_each: float,
        plan: MemoryPlan,
        nodes: Counter[str],
        check_resources: Callable[[], object],
    ) -> None:
        """`check_resources` raises if the cluster has lost every node that could run an actor."""
        self._check_resources = check_resources
        self._group = group
        self._nodes = nodes
        self.size: int = min(group.bundle_count, plan.workers or group.bundle_count)
        self.handles = [
            _Actor.options(  # type: ignore[attr-defined]
                num_gpus=gpus_each,
                scheduling_strategy=PlacementGroupSchedulingStrategy(group, bundle),
            ).remote(plan)
            for bundle in range(self.size)
        ]
        # For each actor, the one that takes its calls: itself, until its node is lost.
        self._stand_ins = list(range(self.size))

    def submit(self, actor: int, call: ActorCall[T]) -> Callable[[], T]:
        sent_to = self._stand_ins[actor]
        reference = self.handles[sent_to].call.remote(call)

        def wait() -> T:
            while self._stand_ins[actor] == sent_to:
                try:
                    return result_of(reference, self._nodes, CHECK_EVERY)
                except GetTimeoutError:
                    self._check_resources()
                    self._replace_lost_actors()
            return self.submit(actor, call)()

        return wait

    def _replace_lost_actors(self) -> None:
        """Give the work of actors whose node has gone to the others.

        Ray would wait for a free CPU to restart them on, and the pool may hold all the rest.
        """
        alive = {node["NodeID"] for node in ray.nodes() if node["Alive"]}
        homes = placement_group_table(self._group)["bundles_to_node_id"]
        if left := [actor for actor in range(self.size) if homes.get(actor) in alive]:
            self._stand_ins = [
                actor if actor in left else left[place % len(left)]
                for place, actor in enumerate(self._stand_ins)
            ]


@contextmanager
def reserved(
    bundle: dict[str, float], wanted: int, say: Callable[[str], None], check: Callable[[], object]
) -> Iterator[Any]:
    """A placement group for the `wanted` number of actors or, on a busy cluster, as many as fit.

    Each request is all or nothing, so two jobs cannot each hold half and wait for the rest.
    """
    size, waiting = wanted, False
    while True:
        group = placement_group([bundle] * size)
        try:
            if group.wait(CHECK_EVERY):
                yield group
                return
        finally:
            remove_placement_group(group)  # which ends its actors
        check()
        free = ray.available_resources()
        size = min(wanted, *(int(free.get(resource, 0)) for resource in bundle))
        if not size and not waiting:
            say(f"Waiting for a free {' and '.join(bundle)}: other work holds them all")
        size, waiting = max(size, 1), waiting or not size
