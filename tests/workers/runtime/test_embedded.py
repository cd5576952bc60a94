"""Embedded Ray stays on the machine, keeps quiet, and leaves nothing behind."""

import ipaddress
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import syntope
from tests.s3 import wait_for

COMPILING = (
    "Compiling code for this machine, which takes some seconds. "
    "The code is kept, so later jobs will not compile it again"
)


@pytest.fixture
def guarded(tmp_path):
    """An environment with none of Ray's settings, an empty home, and the guard."""
    (tmp_path / "home").mkdir()
    plain = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    guard = Path(__file__).with_name("guard")
    return plain | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(guard), plain.get("PYTHONPATH")])),
        "GUARD_LOG": str(tmp_path / "guard.log"),
        "HOME": str(tmp_path / "home"),
    }


def family(environment):
    """The live processes that have this environment, orphans too."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("GUARD_LOG") == environment["GUARD_LOG"]:
                found.append(process)
    return found


def heed_ctrl_c():
    """A shell makes its background jobs, and so their children, ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start(environment, *words):
    with open("out", "w") as out, open("err", "w") as err:
        command = [sys.executable, "-m", "syntope", *map(str, words)]
        return subprocess.Popen(
            command,
            env=environment,
            stdout=out,
            stderr=err,
            process_group=0,
            preexec_fn=heed_ctrl_c,
        )


def addresses(environment):
    """Both ends of every socket, which covers Ray's C++ processes too."""
    seen = set()
    for process in family(environment):
        with suppress(psutil.Error):
            for socket in process.net_connections():
                seen |= {end.ip for end in (socket.laddr, socket.raddr) if end}
    return {getattr(ip, "ipv4_mapped", None) or ip for ip in map(ipaddress.ip_address, seen)}


def outside_addresses(environment):
    return {address for address in addresses(environment) if not address.is_loopback}


def test_the_guard_stops_a_call_before_it_is_made(guarded):
    only_the_event = "import sys; sys.audit('socket.connect', None, ('192.0.2.1', 80))"
    process = subprocess.run(
        [sys.executable, "-c", only_the_event], env=guarded, capture_output=True
    )
    assert b"PermissionError" in process.stderr
    assert "stopped socket.connect" in Path("guard.log").read_text()


def test_the_demo_uses_only_loopback_and_leaves_nothing_behind(guarded):
    driver = start(guarded, "demo")
    seen = set()
    while driver.poll() is None:
        seen |= addresses(guarded)
        time.sleep(0.3)
    log, out, err = (Path(name).read_text() for name in ("guard.log", "out", "err"))
    assert driver.returncode == 0, err

    assert "stopped" not in log
    assert log.count("guarding") >= 3  # the driver and its workers at the least
    assert seen
    assert all(address.is_loopback for address in seen)
    assert not family(guarded)
    assert not list(Path("home").iterdir())
    assert "on an embedded Ray" in err
    lines = err.splitlines()
    if COMPILING in lines:  # once, on a machine that has yet to compile a kernel
        lines.remove(COMPILING)
    assert all(line.startswith("Run ") or "done in" in line or "read as" in line for line in lines)
    assert "./run induce corpus.txt" in out


@pytest.mark.parametrize(
    ("moment", "number"), [("Run ", signal.SIGINT), ("Indexing", signal.SIGTERM)]
)
def test_an_interrupted_job_is_cancelled_and_leaves_no_process(guarded, prose, moment, number):
    driver = start(guarded, "induce", prose, "--classes", 400, "--ray", "local")
    while moment not in Path("err").read_text() or len(family(guarded)) < 2:
        assert driver.poll() is None
        time.sleep(0.05)
    os.killpg(driver.pid, number)  # as a terminal does, to the whole group
    assert driver.wait() == 1
    assert not family(guarded)
    assert Path("err").read_text().endswith("syntope: cancelled\n")
    assert [run.status for run in syntope.Store().runs()] == ["cancelled"]


def test_only_workers_are_started_and_none_outlives_a_killed_driver(guarded, tmp_path):
    script = (
        "from syntope_workers.runtime.embedded import embedded\n"
        "with embedded(1, 0, 100 << 20):\n"
        "    import ray; input(ray._private.worker._global_node.temp_dir + '\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], env=guarded, **pipes) as driver:
        folder = driver.stdout.readline().strip()
        started = psutil.Process(driver.pid).children(recursive=True)
        assert sum("python" in Path(process.exe()).name for process in started) == 1
        driver.kill()
    wait_for(lambda: not family(guarded))
    shutil.rmtree(folder)
