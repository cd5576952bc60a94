"""The stand-in containers are shut off from this machine, and leave nothing behind."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.conftest import ROOT
from tests.deployment import namespaces
from tests.processes import is_gone
from tests.s3 import wait_for

OWNER = """
import sys
from pathlib import Path
from tests.deployment.namespaces import Blueprint, Network

with Network(Path(sys.argv[1])) as network:
    network.add("one", "one", Blueprint()).start(["sh", "-c", "setsid sleep 600 & sleep 600"])
    print("started", flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def privilege():
    namespaces.need()


def test_containers_share_no_folder_and_have_no_route_out(tmp_path):
    with namespaces.Network(tmp_path) as network:
        one, two = (network.add(name, name, namespaces.Blueprint()) for name in ("one", "two"))
        assert one.run(["touch", "/tmp/note"]).returncode == 0
        assert two.run(["ls", "/tmp"]).stdout == ""
        assert one.run(["test", "-e", str(tmp_path)]).returncode == 1
        assert one.run(["getent", "hosts", "two"]).stdout.split()[0] == two.address
        _, *routes = map(str.split, one.run(["cat", "/proc/net/route"]).stdout.splitlines())
        # The device, the destination and the gateway, in little-endian hex: 10.0.0.0, and none.
        assert [route[:3] for route in routes] == [["eth0", "0000000A", "00000000"]]


@pytest.mark.parametrize("ending", ["an exception", "SIGKILL"])
def test_no_process_outlives_a_test_that_ends_by(ending, tmp_path):
    command = [sys.executable, "-c", OWNER, tmp_path]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as owner:
        assert owner.stdout.readline() == "started\n"

        def descendants():
            found = psutil.Process(owner.pid).children(recursive=True)
            return found if [each.name() for each in found].count("sleep") == 2 else None

        processes = wait_for(descendants)
        if ending == "SIGKILL":
            owner.kill()
    # With its input closed, the owner has raised EOFError.

    assert wait_for(lambda: all(map(is_gone, processes)), 60)
    assert str(tmp_path) not in Path("/proc/mounts").read_text()
