"""The pool as Ray actors. It goes on working when an actor dies, or a whole node is lost."""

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


def with_node_id(result: T) -> tuple[T, str]:
    """A worker's result, with the id of the node that computed it."""
    return result, ray.get_runtime_context().get_node_id()


def result_of(reference: Any, nodes: Counter[str], timeout: float | None = None) -> Any:
    """Wait for a call that returns `with_node_id(result)`, and return the result.

    The call is counted in `nodes`. An error that a user can act on is raised as the worker raised
    it.
    """
    try:
        result, node = ray.get(reference, timeout=timeout)
    except RayTaskError as error:
        if isinstance(error.cause, InputError | OSError):
            raise error.cause from None  # the same error as with `--ray off`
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
        return with_node_id(call.run(self._cache))


class ActorPool:
    """The `Pool` on Ray: actors that each have one bundle of a placement group."""

    def __init__(
        self,
        handles: list[Any],
        group: Any,
        nodes: Counter[str],
        check_resources: Callable[[], object],
    ) -> None:
        """`check_resources` raises if the cluster has lost every node that could run an actor."""
        self.handles = handles
        self.size = len(handles)
        self._group = group
        self._nodes = nodes
        self._check_resources = check_resources
        # For each actor, the one that takes its calls: itself, until its node is lost.
        self._serving_actor = list(range(self.size))

    def submit(self, actor: int, call: ActorCall[T]) -> Callable[[], T]:
        """Send a call to an actor. If its node is lost meanwhile, another actor gets the call."""
        sent_to = self._serving_actor[actor]
        reference = self.handles[sent_to].call.remote(call)

        def wait() -> T:
            while self._serving_actor[actor] == sent_to:
                try:
                    return result_of(reference, self._nodes, CHECK_EVERY)
                except GetTimeoutError:
                    self._check_resources()
                    self._replace_lost_actors()
            return self.submit(actor, call)()

        return wait

    def _replace_lost_actors(self) -> None:
        """Give the work of actors whose node has gone to the surviving actors.

        Ray would wait for a free CPU on which to restart the lost actors, and this pool may itself
        hold all the CPUs that are left.
        """
        alive = {node["NodeID"] for node in ray.nodes() if node["Alive"]}
        node_of_actor = placement_group_table(self._group)["bundles_to_node_id"]
        survivors = [actor for actor in range(self.size) if node_of_actor.get(actor) in alive]
        if survivors:
            self._serving_actor = [
                serving if serving in survivors else survivors[actor % len(survivors)]
                for actor, serving in enumerate(self._serving_actor)
            ]


def start_actors(group: Any, gpus_each: float, plan: MemoryPlan) -> list[Any]:
    """Start an actor in each bundle of a placement group, or as many as the plan allows."""
    n_actors = min(group.bundle_count, plan.workers or group.bundle_count)
    return [
        _Actor.options(  # type: ignore[attr-defined]
            num_gpus=gpus_each,
            scheduling_strategy=PlacementGroupSchedulingStrategy(group, bundle),
        ).remote(plan)
        for bundle in range(n_actors)
    ]


@contextmanager
def reserve_placement_group(
    bundle: dict[str, float], wanted: int, say: Callable[[str], None], check: Callable[[], object]
) -> Iterator[Any]:
    """Reserve resources for `wanted` actors or, on a busy cluster, for as many as fit.

    `bundle` is what one actor needs. Each request is granted whole or not at all, so two jobs
    cannot each hold half and wait for the rest. `check` is called while waiting, and may raise.
    """
    size = wanted
    has_said_waiting = False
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
        if not size and not has_said_waiting:
            say(f"Waiting for a free {' and '.join(bundle)}: other work holds them all")
            has_said_waiting = True
        size = max(size, 1)
