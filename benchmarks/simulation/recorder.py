"""The driver's side of a recording: an executor around the job's own, and the hooks beside it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar
from unittest.mock import patch

from syntope_core.errors import InputError
from syntope_core.io import shuffle
from syntope_jobs.runs.report import Report
from syntope_workers.runtime.calls import ActorCall, Shared, Task
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import Executor, Pool
from syntope_workers.runtime.memory import MemoryPlan
from syntope_workers.runtime.placement import Placement
from syntope_workers.wordclasses import search

from . import store_requests
from .loading import Loading
from .meter import METER
from .recorded_calls import RecordedResult, run_call, run_task
from .recording import (
    Batch,
    Call,
    DriverWork,
    Event,
    PoolEvent,
    Recording,
    Result,
    Round,
    RoundEvent,
    Work,
)

T = TypeVar("T")
U = TypeVar("U")


class Recorder:
    """Writes down the driver's events. Its time within the executor is not its own work."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.step = "Python's start, and the rehearsal"
        self.loading = Loading()
        self._open_steps: list[str] = []
        self._events = recording.events  # where the next event goes
        self._adding_up = 0.0

    def add(self, event: Event) -> None:
        self._events.append(event)

    def end_own_work(self) -> None:
        work = METER.take() + Work(cpu=self.loading.seconds)
        self.add(DriverWork(self.step, work, self._adding_up))
        self._adding_up = self.loading.seconds = 0

    @contextmanager
    def in_executor(self) -> Iterator[list[Work]]:
        self.end_own_work()
        with METER.apart() as within:
            yield within
        self.recording.cpu_while_waiting += within[0].cpu

    @contextmanager
    def in_step(self, label: str) -> Iterator[None]:
        self.end_own_work()
        self._open_steps.append(label)
        self.step = label
        try:
            yield
        finally:
            self.end_own_work()
            self._open_steps.pop()
            self.step = self._open_steps[-1] if self._open_steps else f"after {label}"

    def keep(self, recorded: RecordedResult[Any]) -> Call:
        """The record of a call that has been answered."""
        for name, work in recorded.preparations.items():
            self.recording.preparations.setdefault(name, work)
        return recorded.call

    def batch(
        self,
        calls: Iterable[U],
        run: Callable[[Iterator[U]], Iterator[RecordedResult[T]]],
        shards: list[int] | None = None,
    ) -> Iterator[T]:
        """The results of some calls, which `run` has the real executor make and record."""
        batch, number = Batch(shards=shards), len(self.recording.batches)
        self.recording.batches.append(batch)
        with self.in_executor():
            all_recorded = run(self._making(iter(calls), batch))
        while True:
            with self.in_executor():
                recorded = next(all_recorded, None)
            if recorded is None:
                return
            self.add(Result(self.step, number, len(batch.calls)))
            batch.calls.append(self.keep(recorded))
            yield recorded.result

    def _making(self, calls: Iterator[U], batch: Batch) -> Iterator[U]:
        """The calls. The work of making each is kept apart, since the workers decide its moment."""
        opening = METER.take()  # the executor's time until it asked for the first call
        batch.opening = opening.cpu + opening.blocked
        while True:
            outer_events, self._events = self._events, []
            with METER.apart():
                call = next(calls, None)
                self.end_own_work()
            batch.making.append(self._events)
            self._events = outer_events
            if call is None:
                return
            yield call

    def add_up(self, original: Callable[..., T], *arguments: Any) -> T:
        """Time the driver's sum of the actors' answers, which takes longer with more actors."""
        with METER.apart() as within:
            total = original(*arguments)
        self._adding_up += within[0].cpu
        return total

    def plan_shuffle(self, original: Callable[..., Any], *arguments: Any) -> Any:
        """Add the tasks that this shuffle would need on S3."""
        self.end_own_work()
        with METER.apart():
            rounds, plan = store_requests.plan_shuffle(original, *arguments)
        batches = self.recording.batches
        for calls in rounds:
            for number in range(len(calls)):
                self.add(Result("Bundling", len(batches), number))
            batches.append(Batch(calls, is_for_s3_only=True))
        return plan


class _RecordingExecutor:
    """An `Executor` around another."""

    def __init__(self, executor: Executor, recorder: Recorder) -> None:
        self._executor = executor
        self._recorder = recorder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executor, name)

    def run(self, tasks: Iterable[Task[T]], device: Device = "cpu") -> Iterator[T]:
        def run(made: Iterator[Task[T]]) -> Iterator[RecordedResult[T]]:
            wrapped = (Task(run_task, task, time.monotonic()) for task in made)
            return self._executor.run(wrapped, device)

        return self._recorder.batch(tasks, run)

    @contextmanager
    def pool(
        self, device: Device, plan: MemoryPlan | None = None, most_actors: int | None = None
    ) -> Iterator[Pool]:
        recorder = self._recorder
        with ExitStack() as stack:
            with recorder.in_executor() as opening:
                pool = stack.enter_context(self._executor.pool(device, plan, most_actors))
            seconds = opening[0].cpu + opening[0].blocked
            recorder.add(PoolEvent("open", most_actors, seconds))
            yield _RecordingPool(pool, recorder)
        recorder.add(PoolEvent("close"))


class _RecordingPool:
    """The same around a `Pool`. Calls that are submitted with no wait between them are a round."""

    def __init__(self, pool: Pool, recorder: Recorder) -> None:
        self._pool = pool
        self._recorder = recorder
        self._open_round: int | None = None

    @property
    def size(self) -> int:
        return self._pool.size

    @property
    def is_on_gpus(self) -> bool:
        return self._pool.is_on_gpus

    def feed(self, calls: Iterable[ActorCall[T]]) -> Iterator[T]:
        return self.map(calls)  # which is what it is on CPUs

    def share(self, value: T) -> Shared[T]:
        return self._pool.share(value)

    def grow(self, most_actors: int | None = None) -> None:
        self._pool.grow(most_actors)
        self._recorder.end_own_work()
        self._recorder.add(PoolEvent("grow", most_actors))

    def map(
        self, calls: Iterable[ActorCall[T]], shards: Iterable[int] | None = None
    ) -> Iterator[T]:
        seen: list[int] = []

        def noting(shard: int) -> int:
            seen.append(shard)
            return shard

        def run(made: Iterator[ActorCall[T]]) -> Iterator[RecordedResult[T]]:
            wrapped = (ActorCall(run_call, call, time.monotonic()) for call in made)
            return self._pool.map(wrapped, None if shards is None else map(noting, shards))

        return self._recorder.batch(calls, run, None if shards is None else seen)

    def submit(self, actor: int, call: ActorCall[T]) -> Callable[[], T]:
        recorder, rounds = self._recorder, self._recorder.recording.rounds
        with recorder.in_executor():
            wait = self._pool.submit(actor, ActorCall(run_call, call, time.monotonic()))
        if self._open_round is None:
            self._open_round = len(rounds)
            rounds.append(Round())
            recorder.add(RoundEvent(recorder.step, self._open_round, "send"))
        return partial(self._wait, wait, self._open_round)

    def _wait(self, wait: Callable[[], RecordedResult[T]], number: int) -> T:
        recorder = self._recorder
        with recorder.in_executor():
            recorded = wait()
        if self._open_round == number:
            self._open_round = None
        this_round = recorder.recording.rounds[number]
        if not this_round.calls:
            recorder.add(RoundEvent(recorder.step, number, "await"))
        this_round.calls.append(recorder.keep(recorded))
        is_alone = len(this_round.calls) == 1 < self.size
        this_round.is_for_all = not is_alone or bool(recorded.call.shards)
        return recorded.result


@contextmanager
def recording_into(recording: Recording) -> Iterator[None]:
    """Record the job that this process drives within the block. Its store must be local."""
    recorder = Recorder(recording)
    start, timed = Placement.start, Report.timed

    @contextmanager
    def start_recorded(placement: Placement, *arguments: Any, **options: Any) -> Iterator[Any]:
        if placement.ray == "off":
            raise InputError("only a job on Ray can be recorded; add --ray local")
        with start(placement, *arguments, **options) as executor:
            recording.workers = executor.memory.workers or 1
            yield _RecordingExecutor(executor, recorder)
            recorder.end_own_work()
            recorder.step = "Stopping Ray"
        recorder.end_own_work()
        recorder.step = "Publishing"

    @contextmanager
    def timed_step(report: Report, label: str) -> Iterator[None]:
        with recorder.in_step(label), timed(report, label):
            yield

    with (
        patch.object(Placement, "start", start_recorded),
        patch.object(Report, "timed", timed_step),
        patch.object(search, "add_up", partial(recorder.add_up, vars(search)["add_up"])),
        patch.object(shuffle, "plan", partial(recorder.plan_shuffle, shuffle.plan)),
        store_requests.counting(),
        recorder.loading.watching(),
    ):
        try:
            yield
        finally:
            recorder.end_own_work()
