"""A real Ray cluster on loopback: two nodes of one CPU each, and a Jobs API."""

import os
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import ray
from ray._private import services
from ray._private.node import Node
from ray.autoscaler.v2.sdk import get_cluster_resource_state
from ray.cluster_utils import Cluster

from syntope_workers.runtime.embedded import confined
from syntope_workers.runtime.memory import MB

NODE = {
    "memory": 500 * MB,
    "num_cpus": 1,
    "object_store_memory": 100 * MB,
    "resources": {"TPU": 0},
    "node_ip_address": "127.0.0.1",
}
QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 10,
}


def autoscalers_view():
    return get_cluster_resource_state(ray._private.worker.global_worker.gcs_client)


def asked_for():
    """The resources of all that waits, as an autoscaler sees them."""
    total = Counter()
    for waiting in autoscalers_view().pending_resource_requests:
        total += {name: waiting.count * n for name, n in waiting.request.resources_bundle.items()}
    return total


def jobs_api_starter(folder, start_api_server=Node.start_api_server):
    """A replacement for `Node.start_api_server` that starts the Jobs API and no more.

    The dashboard gets `folder` as its home, with a `ray_bootstrap_config.yaml` that keeps it from
    calling cloud metadata addresses.
    """
    start_process = services.start_ray_process

    def with_two_modules(command, *arguments, **options):
        command = [*command, "--modules-to-load=JobHead,NodeHead"]
        return start_process(command, *arguments, **options | {"env_updates": {"HOME": folder}})

    def start(node, **options):
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        # Else a job's driver is sent to whichever Ray on the machine is found first.
        Path(folder, "ray_current_cluster").write_text(node.gcs_address)
        node._ray_params.dashboard_agent_listen_port = 0  # the usual one may be taken
        node._ray_params.dashboard_port = None  # likewise: Ray then tries the ports after it
        with mock.patch.object(services, "start_ray_process", with_two_modules):
            start_api_server(node, **options)

    return start


@contextmanager
def two_nodes(python=sys.executable, **second_nodes_variables):
    """Gives Ray's `Cluster`, with its `second` node and its `jobs_api`. The nodes run `python`."""
    with (
        confined() as folder,
        mock.patch.object(Node, "start_api_server", jobs_api_starter(folder)),
        mock.patch.dict(os.environ, RAY_TMPDIR=folder),
    ):
        Path(folder, "ray").mkdir()
        nodes = Cluster(shutdown_at_exit=False)
        with (
            mock.patch.object(sys, "executable", str(python)),
            mock.patch.dict(os.environ, PATH=f"{Path(python).parent}:{os.environ['PATH']}"),
        ):
            nodes.add_node(
                **NODE, include_dashboard=True, temp_dir=folder, _system_config=QUICK_TO_NOTICE
            )
            with mock.patch.dict(os.environ, second_nodes_variables):
                nodes.second = nodes.add_node(**NODE, dashboard_agent_listen_port=0)
        nodes.jobs_api = f"http://{nodes.webui_url}"
        yield nodes
        nodes.shutdown()
