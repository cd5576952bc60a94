"""Calls that run on a CPU, and hand only the device's part of their work to an actor with a GPU.

The work goes straight from one process to the other, and not through the driver.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import ray

from syntope_workers.runtime import pending
from syntope_workers.runtime.calls import ActorCache, ActorCall

T = TypeVar("T")
# A CPU reads, cuts and writes some 400,000 tokens a second, and a GPU may tag some millions.
MOST_FEEDERS_PER_GPU = 8


@dataclass
class Feeder(ActorCache):
    """The cache of a process that feeds a GPU."""

    actor: Any = None  # the handle of the actor that has the GPU

    def on_device(self, call: ActorCall[T]) -> T:
        return pending.fetch(self.actor.call.remote(call))[0]


@lru_cache(1)
def _feeder(step: str) -> Feeder:
    """Ray keeps a task's process for the next task, and so this is kept too."""
    return Feeder("cpu", room_for_shards=0)


@ray.remote(num_cpus=1, max_retries=0)  # `PendingCall` repeats it
def run_on_feeder(call: ActorCall[Any], actor: Any, step: str) -> tuple[Any, str]:
    """The calls of one `step` may share a cache."""
    feeder = _feeder(step)
    feeder.actor = actor
    return pending.with_node_id(call.run(feeder))
