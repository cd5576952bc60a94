"""The memory plan: how --memory is shared out among a job's processes.

The plan is kept by choosing the number of workers and how much an actor caches; the system does not
enforce it. A step sets aside what it needs with `MemoryPlan.reserve`. The allowances are what
`benchmarks/scale.py` and `benchmarks/novels.py` measured, rounded up.

    --memory = Ray and the driver + what is set aside + workers × (a worker + its room for shards)

--memory-per-node bounds the same sum over the processes of each machine.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

from syntope_core.errors import InputError

MB = 1 << 20
WORKER = 600 * MB
RAY_AND_DRIVER = 800 * MB
RAY_ON_A_NODE = 300 * MB  # a raylet, its agents and the objects under way
OBJECT_STORE = 200 * MB
SMALLEST_WITH_RAY = RAY_AND_DRIVER + WORKER
DEFAULT_ROOM_FOR_SHARDS = 1024 * MB  # of each actor, without --memory

DRIVER_PER_WORD = 350  # bytes at the driver's peak, for a word outside the vocabulary's head
WORKER_PER_WORD = 8  # likewise: its class, twice while the classes are replaced
_TABLES_INCLUDED = 100 * MB  # of what a step reserves, the allowances above already hold so much


@dataclass(frozen=True)
class _Budget:
    """The bytes that are left for a job's workers. None stands for no bound."""

    total: int | None
    on_drivers_node: int | None
    on_other_nodes: int | None
    most_workers: int | None
    each: int = WORKER  # what a worker needs, besides its room for shards
    option: str = "--memory"  # that gave the total


@dataclass(frozen=True)
class MemoryPlan:
    """How many workers a job may have, and how much each of its actors may cache."""

    workers: int | None  # None for one on each of a cluster's CPUs
    room_for_shards: int  # in bytes, for each actor. `room_on` allows for the actor's node
    budget: _Budget | None = None
    binding_option: str = "--memory"  # the one that sets `room_for_shards`

    @classmethod
    def for_job(
        cls,
        memory: int | None,
        workers: int | None,
        with_ray: bool,
        memory_per_node: int | None = None,
        on_one_machine: bool = False,
    ) -> Self:
        """As many of the workers as fit in `memory` bytes, and on a node in `memory_per_node`."""
        for_driver = memory_of_driver(memory, memory_per_node)
        if for_driver is None:
            return cls(workers, DEFAULT_ROOM_FOR_SHARDS)
        option = "--memory" if for_driver == memory else "--memory-per-node"
        fixed = RAY_AND_DRIVER if with_ray else 0
        if for_driver < fixed + WORKER:
            needed = _in_megabytes(fixed + WORKER)
            without_ray = f", or {_in_megabytes(WORKER)} with --ray off" if with_ray else ""
            raise InputError(f"{option} is too small: any job needs {needed}{without_ray}")
        if on_one_machine or memory_per_node is None:
            return cls._within(_Budget(for_driver - fixed, None, None, workers, option=option))
        total = None if memory is None else memory - fixed
        return cls._within(
            _Budget(total, memory_per_node - fixed, memory_per_node - RAY_ON_A_NODE, workers)
        )

    @classmethod
    def _within(cls, budget: _Budget) -> Self:
        workers, rooms = budget.most_workers, []
        if budget.total is not None:
            workers, room = _share_out(budget.total, budget.each, workers)
            rooms.append((room, budget.option))
        for on_node in (budget.on_drivers_node, budget.on_other_nodes):
            if on_node is not None and on_node >= budget.each:  # else the node gets no worker
                room = _share_out(on_node, budget.each, budget.most_workers)[1]
                rooms.append((room, "--memory-per-node"))
        room, option = min(rooms)
        return cls(workers, room, budget, option)

    @property
    def is_bounded(self) -> bool:
        """Whether the user gave --memory or --memory-per-node."""
        return self.budget is not None

    @property
    def bounds_nodes(self) -> bool:
        return self.budget is not None and self.budget.on_other_nodes is not None

    def workers_on(self, n_cpus: int, has_driver: bool) -> int:
        """How many workers a node may have."""
        on_node = self._bytes_on(has_driver)
        if self.budget is None or on_node is None or not n_cpus:
            return n_cpus
        if on_node < self.budget.each:
            return 0
        return _share_out(on_node, self.budget.each, n_cpus)[0]

    def room_on(self, n_cpus: int, node_memory: int, has_driver: bool, n_places: int) -> int:
        """An actor's room for shards on a node, when the nodes have `n_places` for actors in all.

        Without a bound, that is half of its CPU's share of the memory that the node gives to Ray.
        """
        if self.budget is None:
            return node_memory // n_cpus // 2
        n_in_all = min(n_places, self.budget.most_workers or n_places)
        n_on_node = min(n_cpus, self.budget.most_workers or n_cpus)
        bounds = (self.budget.total, n_in_all), (self._bytes_on(has_driver), n_on_node)
        each = self.budget.each
        return min(_share_out(size, each, most)[1] for size, most in bounds if size is not None)

    def _bytes_on(self, has_driver: bool) -> int | None:
        if self.budget is None:
            return None
        return self.budget.on_drivers_node if has_driver else self.budget.on_other_nodes

    def reserve(self, once: int, per_actor: int, what: str, remedy: str) -> Self:
        """The plan for a pool after setting some bytes aside, with fewer actors if need be.

        `once` is for the driver. If not even one actor fits, the error says `what` needs the
        memory, and offers the `remedy`.
        """
        once, per_actor = (max(size - _TABLES_INCLUDED, 0) for size in (once, per_actor))
        return self.without(once, per_actor, what, remedy)

    def without(self, once: int, per_actor: int, what: str, remedy: str) -> Self:
        """As `reserve`, for bytes that the allowances do not cover at all."""
        if self.budget is None:
            return self
        old = self.budget
        new = replace(
            old,
            total=None if old.total is None else old.total - once,
            on_drivers_node=None if old.on_drivers_node is None else old.on_drivers_node - once,
            each=old.each + per_actor,
        )
        for option, left, needed in (
            (new.option, new.total, new.each),
            ("--memory-per-node", new.on_other_nodes, new.each),
            ("--memory-per-node", new.on_drivers_node, 0),
        ):
            if left is not None and left < needed:
                more = _in_megabytes(needed - left)
                raise InputError(f"{what} need more {option}: add {more}, or {remedy}")
        return self._within(new)

    def require(self, per_actor: int, what: str) -> None:
        """Refuse something that an actor cannot cut any smaller, and has no room for."""
        if self.is_bounded and per_actor > self.room_for_shards:
            more = _in_megabytes(per_actor - self.room_for_shards)
            or_fewer = "" if self.workers == 1 else ", or lower --workers"
            raise InputError(
                f"{what} needs {more} more for each worker; raise {self.binding_option}{or_fewer}"
            )


def _share_out(size: int, each: int, most_workers: int | None) -> tuple[int, int]:
    """How many workers `size` bytes are for, and the room of each beyond the `each` that it needs.

    More bytes never mean fewer workers, or less room. So until there are `most_workers`, the room
    grows slowly with the size (100 MB at 5 GB, 300 MB at 45 GB), and some bytes may go unused.
    """
    room = math.sqrt(size * 2 * MB)
    workers = max(int(size / (each + room)), 1)
    if most_workers and workers >= most_workers:
        return most_workers, size // most_workers - each
    return workers, min(int(room), size - each)


def memory_of_driver(memory: int | None, memory_per_node: int | None) -> int | None:
    """The tighter of the two bounds, which is the one that holds on the driver's machine."""
    return min((size for size in (memory, memory_per_node) if size is not None), default=None)


def _in_megabytes(size: float) -> str:
    """Rounded up, and written as --memory reads it, where MB is a million bytes."""
    return f"{math.ceil(size / 1e6)} MB"


def room_for_shards_on(device: str, plan: MemoryPlan) -> int:
    """An actor with a GPU keeps its shards there, in half of that GPU's free memory."""
    if device != "cuda":
        return plan.room_for_shards
    import torch

    return torch.cuda.mem_get_info()[0] // 2
