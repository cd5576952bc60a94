"""Waiting for calls on Ray: in order, without idle workers, and again if a worker dies.

Tasks and actors' calls are both repeated here. Ray's own retries would go on for ever when its
memory monitor ends a worker, and would wait for a CPU that the job's own pool may hold.
"""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, Generic, TypeVar

import ray
from ray import exceptions
from ray.experimental import get_local_object_locations

from syntope_core.errors import InputError

T = TypeVar("T")
Call = TypeVar("Call")
OnAnswer = Callable[[str | None], None]  # is told the node that answered, or None of an error
LOOK_EVERY = 0.25  # seconds of waiting, after which a driver looks at what the cluster has
MOST_DEATHS = 4  # of one call's workers; after that, the call itself is likely to be the cause
DEATHS = (
    exceptions.RayActorError,
    exceptions.ActorUnschedulableError,
    exceptions.WorkerCrashedError,
    exceptions.OutOfMemoryError,
    exceptions.NodeDiedError,
    exceptions.ObjectLostError,
)
# While an early call is slow, the results of later ones wait in the driver, up to these limits.
_MOST_BYTES_HELD = 64 << 20
_MOST_RESULTS_HELD = 4096


def with_node_id(result: T) -> tuple[T, str]:
    """A worker's result, with the id of the node that computed it."""
    return result, ray.get_runtime_context().get_node_id()


def fetch(reference: Any) -> Any:
    """As `ray.get`, but an error that a user can act on is raised as the worker raised it."""
    try:
        return ray.get(reference)
    except exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError | OSError):
            raise error.cause from None  # the same error as with `--ray off`
        raise


def explain_deaths(last: Exception) -> ChildProcessError:
    """The error for workers that keep dying. It blames memory only if Ray does."""
    if isinstance(last, exceptions.OutOfMemoryError):
        return ChildProcessError(
            f"Ray ended a worker {MOST_DEATHS} times because its machine was low on memory; resume "
            "the run when more is free, or start it with --memory-per-node or fewer --workers"
        )
    return ChildProcessError(
        f"a worker died {MOST_DEATHS} times, and Ray's logs on its node may tell why. "
        f"{cause_of(last)}"
    )


def cause_of(death: Exception) -> str:
    """Ray's account of a worker's death, on one line."""
    # Lines that begin with a tab only identify the process.
    lines = [line for line in str(death).splitlines() if line and not line.startswith("\t")]
    return f"Ray says: {' '.join(lines)[:600]}"


class PendingCall(Generic[T]):
    """A call that has been sent, and later its outcome. It is sent again if its worker dies."""

    def __init__(self, send: Callable[[Exception | None], Any], on_answer: OnAnswer) -> None:
        """`send` starts a call that returns `with_node_id(result)`, and gives its reference.

        From the second time on, `send` is told how the last worker died.
        """
        self.reference = send(None)  # None once the outcome is here
        self.n_bytes = 0
        self.error: Exception | None = None
        self._send = send
        self._on_answer = on_answer
        self._n_deaths = 0

    def receive(self) -> None:
        """Take the outcome, which `ray.wait` has found ready, or send the call again."""
        location = get_local_object_locations([self.reference]).get(self.reference, {})
        try:
            self._result, node = fetch(self.reference)
        except DEATHS as death:
            self._n_deaths += 1
            if self._n_deaths < MOST_DEATHS:
                if isinstance(death, exceptions.OutOfMemoryError):
                    time.sleep(self._n_deaths)  # other work may be about to free its memory
                self.reference = self._send(death)
                return
            self.error = explain_deaths(death)
        except Exception as error:
            self._on_answer(None)
            self.error = error
        else:
            self._on_answer(node)
            self.n_bytes = location.get("object_size") or 0
        self.reference = None

    def wait(self, meanwhile: Callable[[], object]) -> T:
        """The call's result, or its error. `meanwhile` is called now and then until it comes."""
        while self.reference is not None:
            if not _receive_any([self], LOOK_EVERY):
                meanwhile()
        return self.result()

    def result(self) -> T:
        if self.error:
            raise self.error
        return self._result


def _receive_any(calls: Collection[PendingCall[T]], timeout: float) -> list[PendingCall[T]]:
    """Wait until Ray has news of a call, and return those that have their outcome."""
    by_reference = {call.reference: call for call in calls}
    ready, others = ray.wait(list(by_reference), timeout=timeout)
    if ready and others:
        ready += ray.wait(others, num_returns=len(others), timeout=0)[0]
    for reference in ready:
        by_reference[reference].receive()
    return [call for call in calls if call.reference is None]


def results_in_order(
    calls: Iterable[Call],
    send: Callable[[Call, Collection[PendingCall[T]]], PendingCall[T]],
    most_at_once: Callable[[], int],
) -> Iterator[T]:
    """The calls' results, in order. A call is drawn and sent whenever any earlier one ends.

    `send` is also given the calls that are under way. `most_at_once` is asked repeatedly, since
    workers come and go. Errors come in order too, so the first is the one that `--ray off` raises.
    """
    unsent = iter(calls)
    is_sending = True
    queue: deque[PendingCall[T]] = deque()
    running: set[PendingCall[T]] = set()
    bytes_held = 0
    while is_sending or queue:
        most = most_at_once()
        while is_sending and len(running) < most:
            is_far_ahead = bytes_held > _MOST_BYTES_HELD or len(queue) - most > _MOST_RESULTS_HELD
            if is_far_ahead and len(queue) >= 2 * most:
                break
            try:
                call = next(unsent)
            except StopIteration:
                is_sending = False
                break
            queue.append(send(call, running))
            running.add(queue[-1])
        has_result = bool(queue) and queue[0].reference is None
        if has_result:
            bytes_held -= queue[0].n_bytes
            yield queue.popleft().result()
        if running:
            for ended in _receive_any(running, 0 if has_result else LOOK_EVERY):
                running.remove(ended)
                bytes_held += ended.n_bytes
                is_sending = is_sending and ended.error is None
