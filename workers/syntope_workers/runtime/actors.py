"""The pool as Ray actors. It grows as CPUs come free, and outlives its actors and their nodes.

Each actor is asked for by itself, and waits in Ray's queue until there is a CPU for it. A pool
works as soon as it has one actor, so two jobs can never each hold half and wait for the rest.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import ray

from syntope_workers.runtime import answers
from syntope_workers.runtime.answers import LOOK_EVERY, Answer
from syntope_workers.runtime.calls import ActorCache, ActorCall
from syntope_workers.runtime.capacity import PATIENCE, Capacity, Resource
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import new_actor_cache
from syntope_workers.runtime.memory import MemoryPlan

T = TypeVar("T")
_CALLS_QUEUED_PER_ACTOR = 4  # of calls that are bound to an actor, so that none waits for work
# Seconds that a new pool waits for its other actors once it has the first: for those whose CPUs
# were free, and for the rest, whose CPUs the job's own last tasks may only just have let go.
_WAIT_FOR_FREE, _WAIT_FOR_HELD = 10, 1


# Ray repeats a call only until it knows that the actor is dead. The pool then replaces the actor.
@ray.remote(max_restarts=0, max_task_retries=-1)
class _Actor:
    """A process that makes the calls it is sent, and keeps its cache between them."""

    _cache: ActorCache

    def start(self, device: Device, plan: MemoryPlan) -> tuple[str, str]:
        """Make the empty cache, and return its device."""
        self._cache = new_actor_cache(device, plan)
        return answers.with_node_id(self._cache.device)

    def call(self, call: ActorCall[T]) -> tuple[T, str]:
        return answers.with_node_id(call.run(self._cache))


@dataclass(eq=False)
class _Member:
    """An actor, as the driver knows it."""

    handle: Any
    started: Any  # the reference to the result of its `start`
    node: str | None = None


class ActorPool:
    """The `Pool` on Ray. Until a dead actor is replaced, its calls go to another."""

    def __init__(
        self,
        capacity: Capacity,
        device: Device,
        plan: MemoryPlan,
        most_actors: int | None,
        nodes: Counter[str],
    ) -> None:
        """Unless `device` is "cpu", each actor takes a GPU. `nodes` counts the calls answered."""
        self._capacity = capacity
        self._device = device
        self._resource: Resource = "CPU" if device == "cpu" else "GPU"
        self._plan = plan
        self._most_actors = most_actors
        self._nodes = nodes
        self._members: list[_Member | None] = []  # by number, with None in place of a dead one
        self._starting: list[_Member] = []
        self._n_failed_starts = 0  # in a row
        self._looked_at = -math.inf

    @property
    def size(self) -> int:
        return len(self._members)

    def start(self) -> None:
        """Wait for the first actor, and briefly for the rest, since a busy cluster has no more."""
        n_free = self._capacity.count_free(self._resource)
        self._wait_for_an_actor()
        began = time.monotonic()
        while self._starting:
            patience = _WAIT_FOR_FREE if self.size < n_free else _WAIT_FOR_HELD
            if time.monotonic() - began > patience:
                return
            self._take_up(timeout=LOOK_EVERY)

    def stop(self) -> None:
        """End every actor, and so free its CPU."""
        for member in [*self._living(), *self._starting]:
            ray.kill(member.handle)
        self._members = [None] * self.size
        self._starting = []

    def grow(self, most_actors: int | None = None) -> None:
        if most_actors and self._most_actors:
            self._most_actors = max(self._most_actors, most_actors)
        self._ask_for_actors()
        self._take_up()

    def submit(self, actor: int, call: ActorCall[T]) -> Callable[[], T]:
        self._replace_the_dead()
        return partial(self._send(actor, call).wait, self._replace_the_dead)

    def map(self, calls: Iterable[ActorCall[T]], shards: Iterable[int] | None) -> Iterator[T]:
        def most_at_once() -> int:
            self.grow()
            n_living = len(self._living()) or 1
            return n_living if shards is None else _CALLS_QUEUED_PER_ACTOR * n_living

        if shards is not None:
            return answers.results_in_order(
                zip(shards, calls, strict=False),
                lambda bound, running: self._send(bound[0] % self.size, bound[1]),
                most_at_once,
            )
        actor_of: dict[Answer[T], int] = {}

        def send_to_free_actor(call: ActorCall[T], running: Collection[Answer[T]]) -> Answer[T]:
            nonlocal actor_of
            actor_of = {answer: actor_of[answer] for answer in running}
            busy = set(actor_of.values())
            actor = min(range(self.size), key=lambda i: (self._members[i] is None, i in busy))
            answer = self._send(actor, call)
            actor_of[answer] = actor
            return answer

        return answers.results_in_order(calls, send_to_free_actor, most_at_once)

    def _send(self, actor: int, call: ActorCall[T]) -> Answer[T]:
        sent_to: _Member

        def send(death: Exception | None) -> Any:
            nonlocal sent_to
            if death:
                self._drop(sent_to)
            if not any(self._members):
                self._wait_for_an_actor()
            sent_to = self._members[actor] or self._stand_in_for(actor)
            return sent_to.handle.call.remote(call)

        return Answer(send, self._nodes)

    def _living(self) -> list[_Member]:
        return [member for member in self._members if member]

    def _stand_in_for(self, actor: int) -> _Member:
        living = self._living()
        return living[actor % len(living)]

    def _drop(self, dead: _Member) -> None:
        """Give up an actor that has died, and with it all those whose node has gone."""
        alive = {node.id for node in self._capacity.nodes(fresh=True)}
        for number, member in enumerate(self._members):
            if member and (member is dead or member.node not in alive):
                ray.kill(member.handle)
                self._members[number] = None

    def _replace_the_dead(self) -> None:
        """As `grow`, but `size` stays as it is, since the caller may have shared out its work."""
        if not all(self._members) and time.monotonic() - self._looked_at > LOOK_EVERY:
            self._looked_at = time.monotonic()
            self._ask_for_actors()
            self._take_up(may_grow=False)

    def _wait_for_an_actor(self) -> None:
        was_busy = not self._capacity.count_free(self._resource)
        say_at = time.monotonic() + PATIENCE if was_busy else math.inf
        while not any(self._members):
            self._capacity.require(self._resource)
            self._ask_for_actors()
            self._take_up(timeout=LOOK_EVERY, may_grow=not self.size)
            if time.monotonic() > say_at and not any(self._members):
                self._capacity.say_waiting(self._resource)
                say_at = math.inf

    def _ask_for_actors(self) -> None:
        """Ask Ray for as many more actors as the bounds allow, and the nodes could hold."""
        bounds = self._capacity.count(self._resource), self._plan.workers, self._most_actors
        wanted = min(bound for bound in bounds if bound is not None)
        for _ in range(wanted - len(self._living()) - len(self._starting)):
            handle = _Actor.options(  # type: ignore[attr-defined]
                num_cpus=int(self._resource == "CPU"), num_gpus=int(self._resource == "GPU")
            ).remote()
            self._starting.append(_Member(handle, handle.start.remote(self._device, self._plan)))

    def _take_up(self, timeout: float = 0, may_grow: bool = True) -> None:
        """Give a number to each actor that has started, and first those of the dead."""
        if not self._starting:
            return
        references = [member.started for member in self._starting]
        if timeout:
            ray.wait(references, timeout=timeout)
        ready = set(ray.wait(references, num_returns=len(references), timeout=0)[0])
        for member in [member for member in self._starting if member.started in ready]:
            if not may_grow and all(self._members):
                return
            self._starting.remove(member)
            try:
                _, member.node = answers.fetch(member.started)
            except answers.DEATHS as death:
                self._n_failed_starts += 1
                if self._n_failed_starts >= answers.MOST_DEATHS and not any(self._members):
                    raise answers.explain_deaths(death) from None
                continue
            self._n_failed_starts = 0
            if None in self._members:
                self._members[self._members.index(None)] = member
            else:
                self._members.append(member)
