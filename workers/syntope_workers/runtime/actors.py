"""A pool's actors: asking Ray for them, on which nodes, and with how much memory.

Each actor is asked for by itself, and waits in Ray's queue until there is a CPU for it. A pool
works as soon as it has one actor, so two jobs can never each hold half and wait for the rest.
"""

import gc
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from syntope_workers.runtime import pending
from syntope_workers.runtime.calls import ActorCache, ActorCall
from syntope_workers.runtime.capacity import Capacity, Resource, one
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import new_actor_cache
from syntope_workers.runtime.memory import MemoryPlan

T = TypeVar("T")


# Ray repeats a call only until it knows that the actor is dead. The pool then replaces the actor.
@ray.remote(max_restarts=0, max_task_retries=-1)
class _Actor:
    """A process that makes the calls it is sent, and keeps its cache between them."""

    _cache: ActorCache

    def start(self, device: Device, plan: MemoryPlan) -> tuple[None, str]:
        """Begin with an empty cache."""
        gc.set_threshold(100_000)  # else the collector scans the libraries many times as they load
        self._cache = new_actor_cache(device, plan)
        return pending.with_node_id(None)

    def set_room(self, room_for_shards: int) -> None:
        if self._cache.device == "cpu":  # else the shards are in the GPU's memory
            self._cache.set_room(room_for_shards)

    def call(self, call: ActorCall[T]) -> tuple[T, str]:
        return pending.with_node_id(call.run(self._cache))


@dataclass(eq=False)
class PoolActor:
    """An actor, as the driver knows it."""

    handle: Any
    started: Any  # the reference to the result of its `start`
    node: str | None  # None while Ray is still to choose one
    room_for_shards: int | None = None

    def stop(self) -> None:
        ray.kill(self.handle)


@dataclass
class ActorScheduler:
    """The actors that a memory plan allows on a cluster, and those that are on their way."""

    capacity: Capacity
    device: Device  # unless it is "cpu", each actor takes a GPU
    plan: MemoryPlan
    starting: list[PoolActor] = field(default_factory=list)  # or started, and not yet taken

    @property
    def resource(self) -> Resource:
        return "CPU" if self.device == "cpu" else "GPU"

    def places(self) -> Counter[str]:
        """How many actors each node could hold, if it had no other work."""
        return Counter(
            {
                node.id: self.plan.workers_on(node.count(self.resource), node.has_driver)
                for node in self.capacity.nodes()
            }
        )

    def most_actors(self) -> int:
        n_places = self.places().total()
        return min(n_places, self.plan.workers or n_places)

    def require_a_place(self) -> None:
        """If no node has room for an actor, wait for an autoscaler to add one, or else raise."""
        self.capacity.require(self.resource)
        lacking = "node with room for a worker"
        if not self.capacity.wait_for_node(self.resource, lacking, lambda: self.most_actors() > 0):
            raise self.capacity.fault(
                "--memory-per-node leaves no room for a worker beside the driver, and the cluster "
                f"has no other node with a {self.resource}; raise it, or add a node"
            )

    def take_over(self, actors: list[PoolActor], most: int) -> None:
        """Empty the caches of at most so many actors of an earlier pool, and end the others."""
        places = self.places()
        for actor in actors:
            if actor.node and places[actor.node] > 0 and len(self.starting) < most:
                places[actor.node] -= 1
                self._start(actor.handle, actor.node)
            elif not actor.node and not self.plan.bounds_nodes and len(self.starting) < most:
                self._start(actor.handle, None)
            else:
                actor.stop()

    def ask_for(self, n_actors: int, working: list[PoolActor]) -> None:
        """Ask Ray for more actors, until there are `n_actors` with those that are `working`."""
        n_missing = n_actors - len(working) - len(self.starting)
        if n_missing <= 0:
            return
        for node in self._nodes_for(n_missing, [*working, *self.starting]):
            strategy = NodeAffinitySchedulingStrategy(node, soft=False) if node else None
            options = one(self.resource) | {"scheduling_strategy": strategy}
            self._start(_Actor.options(**options).remote(), node)  # type: ignore[attr-defined]

    def started(self, timeout: float) -> list[PoolActor]:
        """Those of `starting` that are ready or have failed, after at most `timeout` seconds."""
        references = [actor.started for actor in self.starting]
        if timeout:
            ray.wait(references, timeout=timeout)
        ready = set(ray.wait(references, num_returns=len(references), timeout=0)[0])
        return [actor for actor in self.starting if actor.started in ready]

    def share_out_room(self, actors: list[PoolActor]) -> None:
        """Tell each actor its room for shards, which depends on its node and on the cluster."""
        places = self.places()
        n_places = places.total()
        rooms = {
            node.id: self.plan.room_on(
                node.count(self.resource),
                int(node.resources.get("memory", 0)),
                node.has_driver,
                n_places,
            )
            for node in self.capacity.nodes()
            if places[node.id]
        }
        for actor in actors:
            room = rooms.get(actor.node or "", actor.room_for_shards)
            if room != actor.room_for_shards:
                actor.room_for_shards = room
                actor.handle.set_room.remote(room)

    def _start(self, handle: Any, node: str | None) -> None:
        self.starting.append(PoolActor(handle, handle.start.remote(self.device, self.plan), node))

    def _nodes_for(self, n_actors: int, others: list[PoolActor]) -> Sequence[str | None]:
        """Where new actors go. Ray chooses, unless the plan bounds each node."""
        if not self.plan.bounds_nodes:
            return [None] * n_actors
        places = self.places() - Counter(actor.node or "" for actor in others)
        free = Counter(self.capacity.free_by_node(self.resource))
        at_once = places & free
        return [*at_once.elements(), *(places - at_once).elements()][:n_actors]
