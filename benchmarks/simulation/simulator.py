"""Replaying a recording on any number of workers, each with a core of its own.

The driver goes through its events in order, and hands out calls by the rules of `runtime/pool.py`
for a job that has its Ray to itself: the same actors make all its calls, tasks included. A call
takes its recorded work, Ray's cost, and a delay for each round trip to S3. A worker also pays,
once, for loading code and for each preparation that its calls need.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from statistics import mean

from .recording import (
    Batch,
    Call,
    DriverWork,
    Event,
    PoolEvent,
    RayCosts,
    Recording,
    Result,
    Round,
    RoundEvent,
    Work,
)

STARTING = "Starting actors"  # the step of that
_BOUND_CALLS_PER_ACTOR = 4  # under way at once


@dataclass(frozen=True)
class Cluster:
    """What a recording is replayed on."""

    workers: int
    ray_costs: RayCosts = field(default_factory=RayCosts)
    s3_latency: float | None = None  # seconds for a round trip, or None for a local store
    s3_bandwidth: float = math.inf  # bytes a second, for each process

    def store_seconds(self, work: Work) -> float:
        if self.s3_latency is None:
            return work.disk
        return work.round_trips * self.s3_latency + work.store_bytes / self.s3_bandwidth

    def seconds(self, work: Work) -> float:
        return work.cpu + work.blocked + self.store_seconds(work)


@dataclass
class Step:
    """Where one step's time went. The driver's five kinds of time add up to the step's."""

    own: float = 0
    adding_up: float = 0  # the answers of rounds
    store: float = 0
    ray: float = 0  # sending calls, and receiving their results
    waiting: float = 0  # for workers
    driver_requests: float = 0
    # The workers' side.
    calls: int = 0
    rounds: int = 0
    busy: float = 0  # all workers' time together
    preparing: float = 0  # the part of that for loading code, and for preparations
    longest_call: float = 0
    requests: float = 0  # with the driver's
    store_bytes: float = 0

    @property
    def seconds(self) -> float:
        return self.own + self.adding_up + self.store + self.ray + self.waiting


@dataclass(frozen=True)
class Replay:
    steps: dict[str, Step]

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.steps.values())


def replay(recording: Recording, cluster: Cluster) -> Replay:
    simulation = _Simulation(recording, cluster)
    simulation.play(recording.events)
    return Replay(dict(simulation.steps))


def shared_out(recorded: Round, n_actors: int) -> list[Call]:
    """The calls that a round would have made to so many actors.

    Each actor repeats what the recorded ones did before their first shard, and then takes every
    n-th shard. Each answer is taken to be as large as a recorded one, which errs on the slow side.
    """
    calls = recorded.calls
    if not recorded.is_for_all or n_actors == len(calls):
        return calls
    in_turn = chain.from_iterable(zip_longest(*(call.shards for call in calls)))
    shards = [work for work in in_turn if work is not None]
    typical = replace(
        calls[0],
        work=sum((call.work for call in calls), Work()) * (1 / len(calls)),
        loading=mean(call.loading for call in calls),
        returned=round(mean(call.returned for call in calls)),
    )
    return [replace(typical, shards=shards[actor::n_actors]) for actor in range(n_actors)]


@dataclass
class _Worker:
    free_at: float = 0
    loaded: float = 0  # as `Call.loading`
    prepared: set[str] = field(default_factory=set)


@dataclass
class _Progress:
    """How far a batch has got."""

    n_made: int = 0
    ends: list[float] = field(default_factory=list)  # of each call that has been sent
    under_way: list[tuple[float, int]] = field(default_factory=list)  # a heap of ends, with actors


class _Simulation:
    """The state of a replay. The driver's clock is the only one: a call's end is known at once."""

    def __init__(self, recording: Recording, cluster: Cluster) -> None:
        self.steps: dict[str, Step] = defaultdict(Step)
        self._recording = recording
        self._cluster = cluster
        self._now = 0.0
        self._workers = [_Worker() for _ in range(cluster.workers)]
        self._pool_size = cluster.workers  # how many of them the driver uses
        self._batches: dict[int, _Progress] = defaultdict(_Progress)
        self._end_of_round: dict[int, float] = {}
        self._more_answers = 1.0  # the last round's additions, against the recorded ones
        n_shards = (sum(len(call.shards) for call in each.calls) for each in recording.rounds)
        self._most_shards = max(n_shards, default=0) or cluster.workers

    def play(self, events: Sequence[Event]) -> None:
        for event in events:
            match event:
                case DriverWork():
                    self._work(event)
                case Result():
                    self._await_result(event)
                case RoundEvent(kind="send"):
                    self._send_round(event)
                case RoundEvent():
                    self._wait_until(self._end_of_round[event.round], self.steps[event.step])
                case PoolEvent():
                    self._change_pool(event)

    def _work(self, event: DriverWork) -> None:
        step, work = self.steps[event.step], event.work
        before = step.seconds
        step.own += work.cpu + work.blocked
        step.adding_up += event.adding_up * self._more_answers
        step.store += self._cluster.store_seconds(work)
        step.driver_requests += work.requests
        step.requests += work.requests
        step.store_bytes += work.store_bytes
        self._now += step.seconds - before

    def _wait_until(self, moment: float, step: Step) -> None:
        step.waiting += max(moment - self._now, 0)
        self._now = max(moment, self._now)

    def _change_pool(self, event: PoolEvent) -> None:
        n_workers = self._cluster.workers
        if event.kind == "grow":
            self._pool_size = min(max(self._pool_size, event.most_actors or 0), n_workers)
        else:
            self._pool_size = min(event.most_actors or n_workers, n_workers)
        if event.kind == "open":
            self._open(event.seconds)

    def _open(self, seconds: float) -> None:
        """Actors start side by side, but the driver has to call each."""
        step = self.steps[STARTING]
        self._call_from_driver(self._cluster.workers * self._cluster.ray_costs.driver, step)
        self._wait_until(self._now + seconds, step)

    def _call_from_driver(self, seconds: float, step: Step) -> None:
        step.ray += seconds
        self._now += seconds

    def _send_round(self, event: RoundEvent) -> None:
        recorded, step = self._recording.rounds[event.round], self.steps[event.step]
        actors = self._workers[: self._pool_size]
        n_shards = sum(len(call.shards) for call in recorded.calls) or self._most_shards
        calls = shared_out(recorded, min(len(actors), n_shards))
        ends = [self._send(call, actor, step) for call, actor in zip(calls, actors, strict=False)]
        self._end_of_round[event.round] = max(ends)
        self._more_answers = (len(calls) - 1) / max(len(recorded.calls) - 1, 1)
        step.rounds += 1

    def _await_result(self, event: Result) -> None:
        """The driver sends further calls only while it waits for a result of their batch."""
        batch, progress = self._recording.batches[event.batch], self._batches[event.batch]
        if batch.is_for_s3_only and self._cluster.s3_latency is None:
            return
        if not progress.ends:
            self._open(batch.opening)
        step = self.steps[event.step]
        while True:
            self._send_more(batch, progress, step)
            if event.number < len(progress.ends) and progress.ends[event.number] <= self._now:
                return
            self._wait_until(progress.under_way[0][0], step)

    def _send_more(self, batch: Batch, progress: _Progress, step: Step) -> None:
        n_actors = self._pool_size
        while True:
            while progress.under_way and progress.under_way[0][0] <= self._now:
                heapq.heappop(progress.under_way)
            number = len(progress.ends)
            # A second call keeps an actor busy, but the last calls wait for one that is free.
            per_actor = 2 if len(batch.calls) - number >= n_actors else 1
            if batch.shards is not None:
                per_actor = _BOUND_CALLS_PER_ACTOR
            if number == len(batch.calls) or len(progress.under_way) >= per_actor * n_actors:
                return
            for making in batch.making[progress.n_made : number + n_actors + 1]:  # it reads ahead
                progress.n_made += 1
                self.play(making)
            if batch.shards is None:
                load = Counter(actor for end, actor in progress.under_way if end > self._now)
                actor = min(range(n_actors), key=load.__getitem__)
            else:
                actor = batch.shards[number] % n_actors
            progress.ends.append(self._send(batch.calls[number], self._workers[actor], step))
            heapq.heappush(progress.under_way, (progress.ends[-1], actor))

    def _send(self, call: Call, worker: _Worker, step: Step) -> float:
        """Give a call to a worker, and return when it will end."""
        cluster = self._cluster
        costs, n_bytes = cluster.ray_costs, call.sent + call.returned
        self._call_from_driver(costs.driver + costs.driver_per_byte * n_bytes, step)

        known = self._recording.preparations
        unprepared = [known[name] for name in {*call.needs} - worker.prepared if name in known]
        preparation, work = sum(unprepared, Work()), sum(call.shards, call.work)
        preparing = max(call.loading - worker.loaded, 0) + cluster.seconds(preparation)
        seconds = preparing + cluster.seconds(work) + costs.worker + costs.worker_per_byte * n_bytes
        worker.prepared.update(call.needs)
        worker.loaded = max(worker.loaded, call.loading)
        worker.free_at = max(worker.free_at, self._now) + seconds

        step.calls += 1
        step.busy += seconds
        step.preparing += preparing
        step.longest_call = max(step.longest_call, seconds)
        step.requests += work.requests + preparation.requests
        step.store_bytes += work.store_bytes + preparation.store_bytes
        return worker.free_at
