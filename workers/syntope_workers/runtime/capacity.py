"""What a cluster has to offer a job: its nodes, their CPUs and GPUs, and waiting for those."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import ray
from ray.util.placement_group import placement_group, remove_placement_group

from syntope_core.errors import Ended, InputError

Resource = Literal["CPU", "GPU"]
PATIENCE = 3  # seconds that a job waits for a busy cluster before it says so
_FRESH_FOR = 0.5  # seconds that a list of the nodes is used for


@dataclass(frozen=True)
class Node:
    """One living machine of the cluster."""

    id: str
    resources: dict[str, float]  # by Ray's names, with "memory" in bytes

    def count(self, resource: Resource) -> int:
        return int(self.resources.get(resource, 0))


class Capacity:
    """The cluster as one job sees it. Nodes may join and leave while the job runs."""

    def __init__(self, resource_timeout: float, say: Callable[[str], None]) -> None:
        self.say = say
        self._timeout = resource_timeout  # seconds to wait for an autoscaler
        self._nodes: list[Node] = []
        self._listed_at = -math.inf
        self._resources_seen: set[Resource] = set()

    def nodes(self, fresh: bool = False) -> list[Node]:
        if fresh or time.monotonic() - self._listed_at > _FRESH_FOR:
            alive = (node for node in ray.nodes() if node["Alive"])
            self._nodes = [Node(node["NodeID"], node["Resources"]) for node in alive]
            self._listed_at = time.monotonic()
        return self._nodes

    def count(self, resource: Resource) -> int:
        """How many CPUs or GPUs the cluster has, whether they are free or not."""
        return sum(node.count(resource) for node in self.nodes())

    def require(self, resource: Resource) -> int:
        """As `count`, but if there is none, wait for an autoscaler to add one, or else raise.

        Ray itself would wait for ever.
        """
        if not self.count(resource):
            self._wait_for_node_with(resource)
        self._resources_seen.add(resource)
        return self.count(resource)

    def count_free(self, resource: Resource) -> int:
        """How many were free a moment ago. The job's own last calls may still have held some."""
        return int(ray.available_resources().get(resource, 0))

    def say_waiting(self, resource: Resource) -> None:
        self.say(
            f"Waiting for a free {resource}: other work holds all {self.count(resource)} of the "
            "cluster's"
        )

    def _wait_for_node_with(self, resource: Resource) -> None:
        self.say(f"The cluster has no {resource}; waiting up to {self._timeout:g} s for one")
        deadline = time.monotonic() + self._timeout
        # The autoscaler meets a waiting placement group. `request_resources` would do too, but
        # it is one value for the whole cluster, and would replace another user's request.
        demand = placement_group([{resource: 1}])
        try:
            while not self.count(resource) and time.monotonic() < deadline:
                time.sleep(_FRESH_FOR)
        finally:
            remove_placement_group(demand)
        if not self.count(resource):
            # A resource that is lost in mid-run is no fault of the input, and the run can resume.
            error_type = Ended if resource in self._resources_seen else InputError
            raise error_type(
                f"the cluster still has no {resource} after {self._timeout:g} s; add a node that "
                "has one, or raise --resource-timeout"
            )
