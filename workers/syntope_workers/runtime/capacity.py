"""What a cluster has to offer a job: its nodes, their CPUs and GPUs, and waiting for those."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import ray
from ray._private import state
from ray.autoscaler.v2.sdk import get_cluster_status
from ray.core.generated.gcs_pb2 import ActorTableData  # type: ignore[attr-defined]

from syntope_core.errors import Ended, InputError
from syntope_workers.runtime.calls import WORKER_DIED
from syntope_workers.runtime.pending import cause_of

Resource = Literal["CPU", "GPU"]
ReportWait = Callable[[str | None], None]  # is told what the job waits for, and None after the wait
PATIENCE = 3  # seconds that a job waits for a busy cluster before it says so
AUTOSCALER_ANSWERS_IN = 15  # seconds; it looks at the cluster every 5
_FRESH_FOR = 0.5  # seconds that a list of the nodes is used for


@dataclass(frozen=True)
class Node:
    """One living machine of the cluster."""

    id: str
    name: str
    resources: dict[str, float]  # by Ray's names, with "memory" in bytes
    has_driver: bool

    def count(self, resource: Resource) -> int:
        return int(self.resources.get(resource, 0))


class Capacity:
    """The cluster as one job sees it. Nodes may join and leave while the job runs."""

    def __init__(self, resource_timeout: float, report_wait: ReportWait) -> None:
        self._timeout = resource_timeout  # seconds to wait for an autoscaler
        self._report_wait = report_wait
        self._is_waiting = False
        self._nodes: list[Node] = []
        self._listed_at = -math.inf
        self._watched_at = time.monotonic()
        self._resources_seen: set[Resource] = set()
        self._demand: list[Any] = []  # see `ask_for_more`
        self._demand_is_for: tuple[Resource, str] | None = None
        self.has_work_begun = False  # whether any of the job's calls has been answered

    def fault(self, message: str) -> Exception:
        """The error for a cluster that does not fit the job.

        Once work has begun it is no `InputError`, which would cost the run its checkpoints.
        """
        return Ended(message) if self.has_work_begun else InputError(message)

    def nodes(self, fresh: bool = False) -> list[Node]:
        if fresh or time.monotonic() - self._listed_at > _FRESH_FOR:
            here = ray.get_runtime_context().get_node_id()
            self._nodes = [
                Node(n["NodeID"], n["NodeManagerHostname"], n["Resources"], n["NodeID"] == here)
                for n in ray.nodes()
                if n["Alive"]
            ]
            self._listed_at = time.monotonic()
        return self._nodes

    def count(self, resource: Resource) -> int:
        """How many CPUs or GPUs the cluster has, whether they are free or not."""
        return sum(node.count(resource) for node in self.nodes())

    def free_by_node(self, resource: Resource) -> dict[str, int]:
        """How many were free a moment ago. The job's own last calls may still have held some.

        Ray makes only the total public. With that, an actor that is bound to a node could wait for
        a busy one while another is free.
        """
        available = state.available_resources_per_node()
        return {node: int(resources.get(resource, 0)) for node, resources in available.items()}

    def count_free(self, resource: Resource) -> int:
        return int(ray.available_resources().get(resource, 0))

    def has_turns_on_cpus(self) -> bool:
        """Whether a task would get a CPU. Other jobs' actors may hold them all for hours."""
        n_cpus = self.count("CPU")
        return n_cpus > 0 and (
            self.count_free("CPU") > 0 or _held_by_other_jobs_actors("CPU") < n_cpus
        )

    def require(self, resource: Resource) -> int:
        """As `count`, but if there is none, wait for an autoscaler to add one, or else raise.

        Ray itself would wait for ever.
        """
        if not self.wait_for_node(resource, resource, lambda: self.count(resource) > 0):
            message = (
                f"the cluster still has no {resource} after {self._timeout:g} s; add a node that "
                "has one, or raise --resource-timeout"
            )
            raise Ended(message) if resource in self._resources_seen else self.fault(message)
        self._resources_seen.add(resource)
        return self.count(resource)

    def wait_for_node(self, resource: Resource, lacking: str, is_met: Callable[[], bool]) -> bool:
        """Unless a need `is_met`, ask an autoscaler for one more node with the resource, and wait.

        Returns whether the need was met in time. `lacking` names it for the user.
        """
        if is_met():
            return True
        self._begin_wait(f"The cluster has no {lacking}; waiting up to {self._timeout:g} s for one")
        return self._wait_for_one_more(resource, is_met, is_hopeless=lambda: False)

    def wait_for_gpu_if_one_comes(self) -> None:
        """Ask for the cluster's first GPU, and wait only if an autoscaler then starts a node.

        Ray does not tell which nodes its autoscaler could add, so there is no way but to ask. But
        an autoscaler needs each of its nodes to have an instance id, which `ray start` gives none.
        """
        address = ray.get_runtime_context().gcs_address
        cluster = get_cluster_status(address)
        if not any(node.instance_id for node in [*cluster.active_nodes, *cluster.idle_nodes]):
            return
        asked_at = time.monotonic()

        def is_hopeless() -> bool:
            if time.monotonic() - asked_at < AUTOSCALER_ANSWERS_IN:
                return False
            status = get_cluster_status(address)
            return not status.pending_launches and not status.pending_nodes

        self._begin_wait(
            "Asking the cluster for a GPU, which it lacks; --device cpu would not wait"
        )
        self._wait_for_one_more("GPU", lambda: self.count("GPU") > 0, is_hopeless)

    def ask_for_more(self, resource: Resource, n_more: int) -> None:
        """Have an autoscaler see a need for so many CPUs or GPUs on new nodes, and no other.

        It adds nodes for tasks that none of the present ones may run, and such tasks hold nothing.
        A placement group that is removed while Ray places it can keep its CPUs for good, and
        `request_resources` would replace another user's request.
        """
        if not n_more and not self._demand:
            return
        present = ",".join(sorted(node.id for node in self.nodes() if node.count(resource)))
        n_kept = n_more if self._demand_is_for == (resource, present) else 0
        while len(self._demand) > n_kept:
            ray.cancel(self._demand.pop())
        elsewhere = {"ray.io/node-id": f"!in({present})"} if present else None
        task = _do_nothing.options(**one(resource), label_selector=elsewhere)
        self._demand += [task.remote() for _ in range(n_more - len(self._demand))]
        self._demand_is_for = resource, present

    def _wait_for_one_more(
        self, resource: Resource, is_met: Callable[[], bool], is_hopeless: Callable[[], bool]
    ) -> bool:
        deadline = time.monotonic() + self._timeout
        self.ask_for_more(resource, 1)
        try:
            while not is_met() and time.monotonic() < deadline and not is_hopeless():
                time.sleep(_FRESH_FOR)
        finally:
            self.ask_for_more(resource, 0)
            self.end_wait()
        return is_met()

    def wait_until_free(self, resource: Resource) -> None:
        """Wait until there is room for a call, and say so if other work is what holds it up."""
        self.require(resource)
        if self.count_free(resource):
            return
        empty_task = _do_nothing.options(**one(resource)).remote()
        while not ray.wait([empty_task], timeout=PATIENCE)[0]:
            self.require(resource)
            if not self.count_free(resource):
                self._begin_wait_for_free(resource)
        self.end_wait()

    def watch(self, resource: Resource) -> None:
        """Say so if other jobs' actors have taken everything. Call this while calls are under way.

        Others' tasks take turns with this job's, but an actor keeps its CPU.
        """
        if not self._is_waiting and time.monotonic() - self._watched_at > PATIENCE:
            self._watched_at = time.monotonic()
            if _held_by_other_jobs_actors(resource) >= self.count(resource) > 0:
                self._begin_wait_for_free(resource)

    def end_wait(self) -> None:
        """Note that the job is getting on."""
        self._watched_at = time.monotonic()
        if self._is_waiting:
            self._is_waiting = False
            self._report_wait(None)

    def report_death(self, death: Exception) -> None:
        """Say that a worker has died, and why if Ray knows."""
        self._begin_wait(f"{WORKER_DIED} {cause_of(death)}")
        self.end_wait()

    def _begin_wait(self, reason: str) -> None:
        self._is_waiting = True
        self._report_wait(reason)

    def _begin_wait_for_free(self, resource: Resource) -> None:
        if not self._is_waiting:
            self._begin_wait(
                f"Waiting for a free {resource}: other work holds all {self.count(resource)} of "
                "the cluster's"
            )


def one(resource: Resource) -> dict[str, int]:
    """Ray's options for a worker. One on a GPU takes no CPU, so a GPU node need not offer any."""
    return {"num_cpus": int(resource == "CPU"), "num_gpus": int(resource == "GPU")}


@ray.remote
def _do_nothing() -> None:
    pass


def _held_by_other_jobs_actors(resource: Resource) -> float:
    """Read from Ray's private table: its public list of actors needs the dashboard."""
    own_job = bytes.fromhex(ray.get_runtime_context().get_job_id())
    table = state.state._connect_and_get_accessor().get_actor_table(None, "ALIVE")
    actors = map(ActorTableData.FromString, table)
    return sum(a.required_resources.get(resource, 0) for a in actors if a.job_id != own_job)
