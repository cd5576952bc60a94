"""The pool on Ray. It grows with its work and with the cluster, and outlives actors and nodes."""

import math
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import ray
from ray.exceptions import RayActorError

from syntope_core.errors import InputError
from syntope_workers.runtime import pending
from syntope_workers.runtime.actors import ActorScheduler, PoolActor
from syntope_workers.runtime.calls import ActorCall, Shared
from syntope_workers.runtime.capacity import Capacity
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.feeding import MOST_FEEDERS_PER_GPU, run_on_feeder
from syntope_workers.runtime.memory import MemoryPlan
from syntope_workers.runtime.pending import LOOK_EVERY, OnAnswer, PendingCall

T = TypeVar("T")
_CALLS_QUEUED_PER_ACTOR = 4  # of calls that are bound to an actor, so that none waits for work
# Seconds that a new pool waits for its other actors once it has the first: for those whose CPUs
# were free, and for the rest, whose CPUs the job's own last tasks may only just have let go.
_WAIT_FOR_FREE, _WAIT_FOR_HELD = 10, 1
WORTH_A_NODE = 10  # seconds that a step must have run to ask for nodes, which take a minute to come
_KEPT_IDLE = 2  # seconds that actors on a shared cluster wait for the job's next step


class ActorPool:
    """The `Pool` on Ray. Until a dead actor is replaced, its calls go to another.

    A job has one, which each of its steps opens anew. A step takes over the actors of the last,
    since a new process needs seconds to start and to import its libraries.
    """

    def __init__(self, capacity: Capacity, on_answer: OnAnswer, is_private: bool) -> None:
        """If the job has its Ray to itself, that `is_private`, and idle actors are kept."""
        self._capacity = capacity
        self._on_answer = on_answer
        self._is_private = is_private
        self._scheduler = ActorScheduler(capacity, "cpu", MemoryPlan(None, 0))
        self._actors: list[PoolActor | None] = []  # by number, with None in place of a dead one
        self._n_wanted = 0
        self._is_bounded = False  # if not, `map` raises `_n_wanted` to the number of its calls
        self._n_failed_starts = 0  # in a row
        self._looked_at = -math.inf
        self._opened_at = math.inf
        self._n_calls_waiting = 0  # as far as `map` has read ahead
        self._n_users = 0
        self._idle_timer: threading.Timer | None = None

    @property
    def size(self) -> int:
        return len(self._actors)

    @property
    def is_on_gpus(self) -> bool:
        return self._scheduler.resource == "GPU"

    @property
    def open_on(self) -> Device | None:
        """The device that the pool is open on, if it is open."""
        return self._scheduler.device if self._n_users else None

    @contextmanager
    def opened(
        self, device: Device, plan: MemoryPlan, n_actors: int, is_bounded: bool
    ) -> Iterator[None]:
        """Have about `n_actors` with empty caches. Unless `is_bounded`, `map` may add more."""
        with self.shared():
            earlier = [*self._living(), *self._scheduler.starting]
            is_same_kind = (device == "cpu") == (self._scheduler.device == "cpu")
            self._scheduler = scheduler = ActorScheduler(self._capacity, device, plan)
            self._actors = []
            self._n_wanted = n_actors
            self._is_bounded = is_bounded
            self._opened_at = time.monotonic()
            self._n_calls_waiting = 0
            n_kept = scheduler.most_actors() if is_same_kind else 0
            if is_bounded and not self._is_private:
                n_kept = min(n_kept, n_actors)
            scheduler.take_over(earlier, n_kept)
            if not is_bounded:
                self._n_wanted = max(n_actors, len(scheduler.starting))
            self._wait_for_the_first_actors()
            yield

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Keep the actors for the length of the block."""
        self._cancel_idle_timer()
        self._n_users += 1
        try:
            yield
        finally:
            self._n_users -= 1
            if not self._n_users and not self._is_private:
                self._capacity.ask_for_more(self._scheduler.resource, 0)
                self._idle_timer = threading.Timer(_KEPT_IDLE, self._stop_actors)
                self._idle_timer.daemon = True
                self._idle_timer.start()

    def stop(self) -> None:
        """End every actor now, and so free its CPU."""
        self._cancel_idle_timer()
        self._stop_actors()

    def grow(self, most_actors: int | None = None) -> None:
        self._n_wanted = max(self._n_wanted, most_actors or 0)
        self._look()

    def submit(self, actor: int, call: ActorCall[T]) -> Callable[[], T]:
        self._replace_the_dead()
        return partial(self._send(actor, call).wait, self._replace_the_dead)

    def map(
        self, calls: Iterable[ActorCall[T]], shards: Iterable[int] | None = None
    ) -> Iterator[T]:
        return self._map(calls, shards, step=None)

    def feed(self, calls: Iterable[ActorCall[T]]) -> Iterator[T]:
        # A bound on memory has no room for processes beside the actors.
        has_feeders = self.is_on_gpus and not self._scheduler.plan.is_bounded
        return self._map(calls, None, step=uuid.uuid4().hex if has_feeders else None)

    def share(self, value: T) -> Shared[T]:
        return partial(pending.fetch, ray.put(value))

    def _map(
        self, calls: Iterable[ActorCall[T]], shards: Iterable[int] | None, step: str | None
    ) -> Iterator[T]:
        """If the `step` has a name, its calls go to feeders as far as there are CPUs for them."""
        ahead: deque[ActorCall[T]] = deque()
        calls = self._reading_ahead(calls, ahead)
        actor_of: dict[PendingCall[T], int] = {}

        def most_at_once() -> int:
            self._n_calls_waiting = len(ahead)
            self._look()
            n_living = len(self._living()) or 1
            if shards is not None:
                return _CALLS_QUEUED_PER_ACTOR * n_living
            if step and (n_cpus := self._capacity.count("CPU")):
                # A feeder gives its CPU back while it waits for the GPU.
                return min(n_cpus + 2 * n_living, MOST_FEEDERS_PER_GPU * n_living)
            # A second call keeps an actor busy while the driver is. But the last calls wait for
            # whichever actor comes free.
            return 2 * n_living if len(ahead) >= self._most_actors() else n_living

        def send_by_shard(bound: tuple[int, ActorCall[T]], running: object) -> PendingCall[T]:
            shard, call = bound
            return self._send(shard % self.size, call)

        def send_to_free_actor(
            call: ActorCall[T], running: Collection[PendingCall[T]]
        ) -> PendingCall[T]:
            nonlocal actor_of
            actor_of = {sent: actor_of[sent] for sent in running}
            load = Counter(actor_of.values())
            number = min(range(self.size), key=lambda i: (self._actors[i] is None, load[i]))
            sent = self._send(number, call, step)
            actor_of[sent] = number
            return sent

        if shards is None:
            return pending.results_in_order(calls, send_to_free_actor, most_at_once)
        bound_calls = zip(shards, calls, strict=False)
        return pending.results_in_order(bound_calls, send_by_shard, most_at_once)

    def _reading_ahead(self, calls: Iterable[T], ahead: deque[T]) -> Iterator[T]:
        """The calls, with the next few in `ahead`. Those show how many actors there is work for."""
        for call in calls:
            ahead.append(call)
            if not self._is_bounded:
                self._n_wanted = max(self._n_wanted, len(ahead))
            if len(ahead) > self._most_actors():
                yield ahead.popleft()
        while ahead:
            yield ahead.popleft()

    def _most_actors(self) -> int:
        allowed = self._scheduler.most_actors()
        return min(allowed, self._n_wanted) if self._is_bounded else allowed

    def _send(self, number: int, call: ActorCall[T], step: str | None = None) -> PendingCall[T]:
        sent_to: PoolActor
        is_fed = False

        def send(death: Exception | None) -> Any:
            nonlocal sent_to, is_fed
            if death and is_fed and not isinstance(death, RayActorError):
                self._capacity.report_death(death)  # of the feeder, and the actor lives on
            elif death:
                self._drop(sent_to, death)
            self._wait_for_an_actor()
            living = self._living()
            sent_to = self._actors[number % self.size] or living[number % len(living)]
            if is_fed := bool(step and self._capacity.has_turns_on_cpus()):
                return run_on_feeder.remote(call, sent_to.handle, str(step))
            return sent_to.handle.call.remote(call)

        return PendingCall(send, self._on_answer)

    def _living(self) -> list[PoolActor]:
        return [actor for actor in self._actors if actor]

    def _drop(self, dead: PoolActor, death: Exception) -> None:
        """Give up an actor that has died, and with it all those whose node has gone."""
        if dead in self._actors:  # else another of its calls has found out first
            self._capacity.report_death(death)
        alive = {node.id for node in self._capacity.nodes(fresh=True)}
        for number, actor in enumerate(self._actors):
            if actor and (actor is dead or actor.node not in alive):
                actor.stop()
                self._actors[number] = None

    def _replace_the_dead(self) -> None:
        """As `grow`, but `size` stays as it is, since the caller may have shared out its work."""
        if not all(self._actors) and time.monotonic() - self._looked_at > LOOK_EVERY:
            self._looked_at = time.monotonic()
            self._look(may_grow=False)

    def _wait_for_the_first_actors(self) -> None:
        """Wait for one actor, and only briefly for the rest, since a busy cluster has no more."""
        resource = self._scheduler.resource
        n_expected = len(self._scheduler.starting) + self._capacity.count_free(resource)
        if not n_expected and not self._is_private:
            self._capacity.wait_until_free(resource)
        self._wait_for_an_actor()
        began = time.monotonic()
        while self.size < min(self._n_wanted, self._scheduler.most_actors()):
            is_expected = self._is_private or self.size < n_expected
            if time.monotonic() - began > (_WAIT_FOR_FREE if is_expected else _WAIT_FOR_HELD):
                return
            self._look(timeout=LOOK_EVERY)

    def _wait_for_an_actor(self) -> None:
        while not any(self._actors):
            self._scheduler.require_a_place()
            self._look(timeout=LOOK_EVERY, may_grow=not self.size)
            self._capacity.watch(self._scheduler.resource)

    def _look(self, timeout: float = 0, may_grow: bool = True) -> None:
        """Ask for the actors that are missing, and give a number to each that has started."""
        scheduler = self._scheduler
        scheduler.ask_for(min(self._n_wanted, scheduler.most_actors()), self._living())
        if scheduler.starting and len(self._living()) < self._n_wanted:
            for actor in scheduler.started(timeout):
                if not all(self._actors) or (may_grow and self.size < self._n_wanted):
                    scheduler.starting.remove(actor)
                    self._take_up(actor)
        scheduler.share_out_room(self._living())
        if not self._is_private and time.monotonic() - self._opened_at > WORTH_A_NODE:
            self._capacity.ask_for_more(scheduler.resource, self._n_places_lacking())

    def _n_places_lacking(self) -> int:
        """How many more actors it could use than the cluster has room for.

        Without a bound, that is one for each call that is seen to wait: at most as many again.
        """
        n_places, most = self._scheduler.most_actors(), self._scheduler.plan.workers
        n_usable = self._n_wanted if self._is_bounded else n_places + self._n_calls_waiting
        return max(min(n_usable, most or n_usable) - n_places, 0)

    def _take_up(self, actor: PoolActor) -> None:
        """Give the actor the number of a dead one, or else the next."""
        try:
            _, actor.node = pending.fetch(actor.started)
        except pending.DEATHS as death:
            self._on_answer(None)
            self._n_failed_starts += 1
            if self._n_failed_starts >= pending.MOST_DEATHS and not any(self._actors):
                raise pending.explain_deaths(death) from None
            self._capacity.report_death(death)
            return
        except Exception as error:
            actor.stop()
            self._on_answer(None)
            if isinstance(error, InputError):  # its node is unfit, as when torch can use no GPU
                raise self._capacity.fault(str(error)) from None
            raise
        self._n_failed_starts = 0
        self._capacity.end_wait()
        if None in self._actors:
            self._actors[self._actors.index(None)] = actor
        else:
            self._actors.append(actor)

    def _stop_actors(self) -> None:
        for actor in [*self._living(), *self._scheduler.starting]:
            actor.stop()
        self._actors = [None] * self.size
        self._scheduler.starting = []

    def _cancel_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
            self._idle_timer.join()  # it may be stopping the actors at this moment
            self._idle_timer = None
