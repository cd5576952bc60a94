"""`docker compose up` for deploy/compose.yaml, in namespaces.

Compose itself reads the file. Each service's command, variables, volumes, health check, published
ports and dependencies are then taken from what it prints.
"""

import json
import os
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.deployment import image
from tests.deployment.namespaces import Blueprint
from tests.s3 import wait_for

SECRETS = ["MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD", "RAY_AUTH_TOKEN", "SYNTOPE_TOKEN"]
PATIENCE = 240  # seconds; it only keeps a broken test from hanging
_MOST_RESTARTS = 3  # of one container; Docker would go on for ever
_PATH = os.pathsep.join([str(ROOT / ".tools/bin"), os.environ["PATH"]])
# These containers can reach nothing outside, so nothing in them should try.
_OFFLINE = {"HF_HUB_OFFLINE": "1", "RAY_GRAFANA_HOST": "DISABLED"}
_FAIR_SHARE = {"RAY_worker_niceness": "0"}  # else the tests that run meanwhile starve the workers


def program(name):
    """The path of a program. The test is skipped if there is none."""
    if not (path := shutil.which(name, path=_PATH)):
        pytest.skip(f"{name} is not installed; .ci/tools installs it")
    return path


def tool(name, *words, **environment):
    """Run a program with no variables but these, and return the completed process."""
    environment |= {"PATH": _PATH, "HOME": os.getcwd()}
    return subprocess.run(
        [program(name), *words], env=environment, capture_output=True, text=True, timeout=PATIENCE
    )


def config(settings, profile="default"):
    """Have Compose print the file as JSON, given the `settings` that a user would put in .env."""
    files = ["--file", ROOT / "deploy/compose.yaml", "--env-file", os.devnull]
    words = [*files, "--profile", profile, "config", "--format", "json"]
    return tool("docker-compose", *words, **settings)


class Deployment:
    """The Compose file's services, running on a `Network`."""

    def __init__(self, network, folder, settings):
        printed = config(settings)
        assert printed.returncode == 0, printed.stderr
        self.services = json.loads(printed.stdout)["services"]
        self.containers = {service: [] for service in self.services}
        self._network = network
        self._folder = folder
        self._processes = {}  # the one that each container was started for
        self._commands = {}
        self._restarts = Counter()
        self._healthy = set()
        self._urls = {}

    def up(self):
        """Start every service after those that it depends on, and wait until all are healthy."""
        for service in self.services:
            self._start(service)
        for service, definition in self.services.items():
            if "healthcheck" in definition:
                self._wait(service, "service_healthy")

    def add_container(self, service):
        """Start one more container of a service."""
        definition = self.services[service]
        name = f"{service}-{len(self.containers[service]) + 1}"
        blueprint = Blueprint()
        for volume in definition.get("volumes", []):
            blueprint.volumes[volume["target"]] = self._volume(volume["source"])
        blueprint.shared_memory = definition.get("shm_size", blueprint.shared_memory)
        command = definition["command"]
        if is_ours := service != "minio":
            blueprint.environment = image.environment()
            blueprint.read_only = image.FOLDERS
            blueprint.user = image.USER
            kernels = self._volume(f"kernels-of-{name}")
            image.copy_kernels(kernels)
            blueprint.volumes[blueprint.environment["NUMBA_CACHE_DIR"]] = kernels
        else:
            blueprint.read_only = {"/opt/minio": Path(program("minio")).resolve().parent}
            command = ["/opt/minio/minio", *command]  # the entry point of its image
        blueprint.environment |= _OFFLINE | _FAIR_SHARE | definition["environment"]

        container = self._network.add(name, service, blueprint)
        self.containers[service].append(container)
        if is_ours:
            container.run(["sh", "-c", image.PREPARE_HOME]).check_returncode()
        self._commands[container] = command
        self._processes[container] = container.start(command)
        return container

    def wait_for(self, condition):
        """Wait until a condition holds, and meanwhile apply the services' restart policies."""

        def look():
            time.sleep(0.3)
            self._restart_what_has_failed()
            return condition()

        wait_for(look, PATIENCE)

    def url(self, service):
        """Where this process can reach the port that a service publishes."""
        if service not in self._urls:
            [container] = self.containers[service]
            [port] = self.services[service]["ports"]
            self._urls[service] = self._network.publish(container, port["target"])
        return self._urls[service]

    def logs(self):
        """The end of what each container has printed, and of its raylets' and drivers' logs."""
        paths = [container.log for container in self._processes]
        for name in ("raylet.err", "job-driver-*"):
            paths += self._folder.glob(f"*/tmp/ray/session_2*/logs/{name}")
        return "\n".join(f"--- {path}\n{path.read_text()[-3000:]}" for path in paths)

    def _restart_what_has_failed(self):
        """On a busy machine, `ray start` can give up on waiting for its own processes."""
        for service, containers in self.containers.items():
            for container in containers:
                if container.is_up and self._processes[container].poll():
                    assert self.services[service]["restart"] == "unless-stopped", service
                    assert self._restarts[container] < _MOST_RESTARTS, f"{service} keeps failing"
                    self._restarts[container] += 1
                    self._processes[container] = container.start(self._commands[container])

    def _start(self, service):
        if self.containers[service]:
            return
        definition = self.services[service]
        for needed, how in definition.get("depends_on", {}).items():
            self._start(needed)
            self._wait(needed, how["condition"])
        for _ in range(definition.get("deploy", {}).get("replicas", 1)):
            self.add_container(service)

    def _wait(self, service, condition):
        """Wait until a service meets one of the conditions of `depends_on`."""
        [container] = self.containers[service]

        def is_healthy():
            _, *check = self.services[service]["healthcheck"]["test"]  # it starts with CMD
            return container.run(check, PATIENCE).returncode == 0

        if condition == "service_completed_successfully":
            assert self._processes[container].wait(PATIENCE) == 0, f"{service} has failed"
        elif condition == "service_healthy" and service not in self._healthy:
            self.wait_for(is_healthy)
            self._healthy.add(service)

    def _volume(self, name):
        folder = self._folder / "volumes" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder
