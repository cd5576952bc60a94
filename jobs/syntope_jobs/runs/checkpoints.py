"""Work that outlives an attempt, so that `resume` need not do it again."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from syntope_core.io import files
from syntope_core.store.attempts import Attempt
from syntope_workers.runtime.calls import ActorCall, Task
from syntope_workers.runtime.checkpoints import Marker, run_call_once, run_task_once
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import Executor, Pool

T = TypeVar("T")


class Checkpoints:
    """A folder that all of a run's attempts share, and calls that note there when they are done.

    Each step uses a folder of its own within it. The notes of a step vouch for its output, so the
    driver must `discard` the step's folder when that output goes.
    """

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.folder = attempt.run_scratch
        self.calls_skipped = 0  # because an earlier attempt had finished them

    def run_tasks(
        self, executor: Executor, folder: str, tasks: Iterable[Task[T]], device: Device = "cpu"
    ) -> Iterator[T]:
        """As `executor.run`, but a task that an earlier attempt finished only gives its result."""
        once = (Task(run_task_once, task, self._marker(folder, n)) for n, task in enumerate(tasks))
        return self._counting_skips(executor.run(once, device))

    def map_on_pool(self, pool: Pool, folder: str, calls: Iterable[ActorCall[T]]) -> Iterator[T]:
        """The same for `pool.map`."""
        return self._counting_skips(pool.map(self._once(folder, calls)))

    def feed_pool(self, pool: Pool, folder: str, calls: Iterable[ActorCall[T]]) -> Iterator[T]:
        """The same for `pool.feed`."""
        return self._counting_skips(pool.feed(self._once(folder, calls)))

    def discard(self, folder: str) -> None:
        """Remove a step's folder, unless a later attempt has taken over and may be using it."""
        is_this_attempts_own = not folder.startswith(self.folder)  # see `Job.nearby`
        if is_this_attempts_own or not self._attempt.is_over():
            files.discard(folder, first=".record")  # so that no note outlives what it vouches for

    def _once(
        self, folder: str, calls: Iterable[ActorCall[T]]
    ) -> Iterator[ActorCall[tuple[T, bool]]]:
        for number, call in enumerate(calls):
            yield ActorCall(run_call_once, call, self._marker(folder, number))

    def _marker(self, folder: str, number: int) -> Marker:
        return Marker(f"{folder}/done/{number}.record", may_exist=self._attempt.number > 1)

    def _counting_skips(self, results: Iterable[tuple[T, bool]]) -> Iterator[T]:
        for result, was_skipped in results:
            self.calls_skipped += was_skipped
            yield result
