"""Which pods Ray's own autoscaler would start, given the groups of kubernetes/cluster.yaml."""

import copy
from collections import Counter

import pytest
import yaml
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)
from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.utils import ResourceRequestUtil

from tests.conftest import ROOT

CLUSTER = yaml.safe_load((ROOT / "deploy/kubernetes/cluster.yaml").read_text())
CLUSTER["metadata"]["namespace"] = "syntope"  # kustomize adds it


def started_for(demand, count, cluster=CLUSTER):
    """How many pods of each group an empty cluster starts for so many waiting tasks or actors."""
    groups = _derive_autoscaling_config_from_ray_cr(cluster)["available_node_types"]
    request = SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs={
            name: NodeTypeConfig(
                name, group["min_workers"], group["max_workers"], resources=group["resources"]
            )
            for name, group in groups.items()
        },
        resource_requests=ResourceRequestUtil.group_by_count(
            [ResourceRequestUtil.make(demand)] * count
        ),
    )
    started = Counter()
    for launch in ResourceDemandScheduler().schedule(request).to_launch:
        started[launch.instance_type] += launch.count
    return started


def test_a_backlog_of_cpu_tasks_starts_no_gpu_worker():
    assert started_for({"CPU": 1}, 64) == {"cpu": 8}


def test_it_would_if_gpu_workers_offered_their_cpus():
    cluster = copy.deepcopy(CLUSTER)
    for group in cluster["spec"]["workerGroupSpecs"]:
        group["rayStartParams"] = {}
    assert started_for({"CPU": 1}, 64, cluster) == {"cpu": 8, "gpu": 2}


@pytest.mark.parametrize("count", [1, 2])
def test_work_for_gpus_starts_gpu_workers(count):
    """A job's GPU tasks and actors ask for a GPU alone."""
    assert started_for({"GPU": 1}, count) == {"cpu": 2, "gpu": count}
