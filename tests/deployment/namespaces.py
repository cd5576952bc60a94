"""Containers without a container engine, made of Linux namespaces. They need root.

Each container has its own processes, host name, network and root folder. A bridge joins them, and
it lies in a namespace of its own, with no route out. The namespaces have no names, and each lasts
only as long as a shell that waits on a pipe from this process. So no process, mount or network
device is left behind, even if this process is killed.
"""

import ctypes
import os
import select
import shlex
import shutil
import socket
import socketserver
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import pytest

_PROGRAMS = ["ip", "unshare", "nsenter", "mount", "chroot", "bash"]
_NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--ipc"]
_SYSTEM = {path: path for path in ("/usr", "/bin", "/lib", "/lib64") if os.path.exists(path)}
_SUBNET = "10.0.0"
_DEVICES = ["null", "zero", "random", "urandom"]
_HOLD = ["bash", "-c", "echo ready; read"]  # as process 1, bash also collects orphans


def need():
    """Skip the test unless this process can make containers."""
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("only root on Linux can make network namespaces")
    for name in _PROGRAMS:
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed, so network namespaces cannot be set up")
    script = "ip link add type bridge && ip link add type veth && mount --types=sysfs sysfs /sys"
    trial = ["unshare", *_NAMESPACES, "--fork", "--mount-proc", "bash", "-c", script]
    done = subprocess.run(trial, capture_output=True, text=True)
    if done.returncode:
        pytest.skip(f"this machine does not let root set up namespaces: {done.stderr.strip()}")


@dataclass
class Blueprint:
    """What a container is made of. Folders map a path inside it to a folder of this machine."""

    environment: dict = field(default_factory=lambda: {"HOME": "/root", "PATH": "/usr/bin:/bin"})
    read_only: dict = field(default_factory=dict)  # beside the system's programs and libraries
    volumes: dict = field(default_factory=dict)
    user: int = 0
    shared_memory: int = 64 << 20  # Docker's default, in bytes


class Container:
    """A set of namespaces, in which commands can be run."""

    def __init__(self, name, address, init, blueprint, log, cleanup):
        self.name = name
        self.address = address
        self.log = log
        self.is_up = True  # until it is stopped or killed
        self._init = init
        self._blueprint = blueprint
        self._cleanup = cleanup
        self._started = []

    def start(self, command):
        """Start a command in the container. What it prints goes to the container's log."""
        with self.log.open("a") as log:
            process = subprocess.Popen(
                self._entering(command), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._cleanup.enter_context(process)
        self._cleanup.callback(self.kill)
        self._started.append(process)
        return process

    def run(self, command, timeout=None):
        """Run a command, as `docker exec` would, and return the completed process."""
        options = {"capture_output": True, "text": True, "timeout": timeout}
        return subprocess.run(self._entering(command), stdin=subprocess.DEVNULL, **options)

    def titles(self):
        """The first word of the command line of every process that descends from a `start`."""
        titles = []
        for started in self._running():
            with suppress(psutil.Error):
                for process in psutil.Process(started.pid).children(recursive=True):
                    titles += process.cmdline()[:1]
        return titles

    def stop(self):
        """Send SIGTERM to the commands that were started, as `docker stop` does, and wait."""
        for started in self._running():
            [command] = psutil.Process(started.pid).children()
            command.terminate()
            started.wait()
        self.kill()

    def cut_power(self):
        """Kill the container as a machine dies: its peers get no answer, not even a refusal."""
        _ip(self._init.pid, "link set dev eth0 down")
        self.kill()

    def kill(self):
        """Send SIGKILL to process 1, upon which the kernel kills all of the container's others."""
        self.is_up = False
        with suppress(psutil.NoSuchProcess):
            self._init.kill()

    def _running(self):
        return [started for started in self._started if started.poll() is None]

    def _entering(self, command):
        user, environment = self._blueprint.user, self._blueprint.environment
        assert self._init.is_running()  # else its id could be another process's by now
        enter = ["nsenter", f"--target={self._init.pid}", *_NAMESPACES, "--root", "--wd"]
        enter += [f"--setuid={user}", f"--setgid={user}"]
        variables = [f"{name}={value}" for name, value in environment.items()]
        return [*enter, "env", "--ignore-environment", *variables, *command]


class Network(ExitStack):
    """Containers on one bridge, which know each other by name. Leaving the block ends them all."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self._hosts = folder / "hosts"
        self._last_host_number = 1  # the bridge's

    def __enter__(self):
        self._hosts.write_text("127.0.0.1 localhost\n")
        self._bridge = self.enter_context(_holding(["unshare", "--net", *_HOLD])).pid
        _ip(
            self._bridge,
            "link add name bridge0 type bridge",
            f"address add {_SUBNET}.1/24 dev bridge0",
            "link set dev bridge0 up",
        )
        return self

    def add(self, name, alias, blueprint):
        """A new container, which the others can reach as `name` or `alias`. It works in HOME."""
        root = self._folder / name
        self.callback(shutil.rmtree, root)  # out here, nothing is mounted in it
        _make_root(root, blueprint)
        home = blueprint.environment["HOME"]
        steps = [
            *map(shlex.join, _mounts(root, blueprint, self._hosts)),
            f"echo {shlex.quote(name)} > /proc/sys/kernel/hostname",
            shlex.join(["exec", "chroot", str(root), "env", f"--chdir={home}", *_HOLD]),
        ]
        unshare = ["unshare", *_NAMESPACES, "--fork", "bash", "-ec", "\n".join(steps)]
        [init] = psutil.Process(self.enter_context(_holding(unshare)).pid).children()
        address = self._connect(init.pid)
        with self._hosts.open("a") as hosts:
            hosts.write(f"{address} {name} {alias}\n")
        return Container(name, address, init, blueprint, self._folder / f"{name}.log", self)

    def publish(self, container, port):
        """Forward a free port of this machine's loopback to a container's, and return its URL."""
        server = self.enter_context(_Forwarder(("127.0.0.1", 0), _Relay))
        server.target = (container.address, port)
        # Only the serving thread and those that it starts move. The listening socket stays outside.
        thread = self.enter_context(ThreadPoolExecutor(1))
        thread.submit(_enter_network_of, self._bridge).result()
        thread.submit(server.serve_forever, poll_interval=0.05)
        self.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_address[1]}"

    def _connect(self, pid):
        """Join the network namespace of a process to the bridge, and return its address."""
        self._last_host_number += 1
        address = f"{_SUBNET}.{self._last_host_number}"
        port = f"port{self._last_host_number}"
        _ip(
            self._bridge,
            f"link add name {port} type veth peer name eth0 netns {pid}",
            f"link set dev {port} master bridge0 up",
        )
        _ip(pid, f"address add {address}/24 dev eth0", "link set dev eth0 up", "link set dev lo up")
        return address


@contextmanager
def _holding(command):
    """Run a command that ends in `_HOLD`. The block starts once it is ready, and ends it."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes, text=True) as process:
        if process.stdout.readline() != "ready\n":
            raise OSError(f"the namespaces could not be set up: {process.stderr.read()}")
        yield process


def _ip(pid, *commands):
    """Run commands of `ip` in the network namespace of a process."""
    ip = ["nsenter", f"--target={pid}", "--net", "ip", "-batch", "-"]
    subprocess.run(ip, input="\n".join(commands), text=True, check=True)


def _enter_network_of(pid):
    """Move the calling thread into the network namespace of a process."""
    with open(f"/proc/{pid}/ns/net") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
            raise OSError(ctypes.get_errno(), "setns failed")


def _inside(root, path):
    return root / Path(path).relative_to(os.sep)


def _make_root(root, blueprint):
    """Make a container's root folder, with a place for everything that `_mounts` puts in it."""
    home, user = blueprint.environment["HOME"], blueprint.user
    mounted = ["/proc", "/sys", "/dev/shm", *_SYSTEM, *blueprint.read_only, *blueprint.volumes]
    for path in ["/tmp", "/etc", home, *mounted]:
        _inside(root, path).mkdir(parents=True, exist_ok=True)
    for path in ["etc/hosts", *(f"dev/{device}" for device in _DEVICES)]:
        (root / path).touch()
    (root / "dev/fd").symlink_to("/proc/self/fd")
    (root / "etc/passwd").write_text(f"user:x:{user}:{user}::{home}:/bin/sh\n")
    (root / "etc/nsswitch.conf").write_text("hosts: files\n")
    (root / "tmp").chmod(0o1777)
    os.chown(_inside(root, home), user, user)
    for volume in blueprint.volumes.values():
        for path in [volume, *volume.rglob("*")]:
            os.chown(path, user, user)


def _mounts(root, blueprint, hosts):
    """The commands that mount all that a container sees of this machine."""
    devices = {f"/dev/{device}": f"/dev/{device}" for device in _DEVICES}
    read_only = _SYSTEM | blueprint.read_only | {"/etc/hosts": hosts}
    mounts = [
        ("--types=proc", "proc", "/proc"),
        ("--types=sysfs --read-only", "sysfs", "/sys"),
        (f"--types=tmpfs --options=size={blueprint.shared_memory}", "shm", "/dev/shm"),
        *(("--bind --read-only", read_only[path], path) for path in sorted(read_only)),
        *(("--bind", source, path) for path, source in (devices | blueprint.volumes).items()),
    ]
    return [
        ["mount", *options.split(), str(source), str(_inside(root, path))]
        for options, source, path in mounts
    ]


class _Forwarder(socketserver.ThreadingTCPServer):
    """The server behind a published port."""

    daemon_threads = True


class _Relay(socketserver.BaseRequestHandler):
    """Copies bytes both ways between a client and the server's target, until either closes."""

    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as target:
            other_end = {self.request: target, target: self.request}
            while True:
                for end in select.select(other_end, [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    other_end[end].sendall(data)
