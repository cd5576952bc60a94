"""The fixtures that all tests share."""

import io
import json
import os
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest
import pytest_timeout
from hypothesis import HealthCheck, settings

from syntope import cli
from tests import languages

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True, scope="session")
def state_folder(tmp_path_factory):
    """Servers leave their tokens here, and not in the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """Each test has a working folder, and so a store, of its own."""
    monkeypatch.chdir(tmp_path)
    for name in ("SYNTOPE_STORE", "SYNTOPE_TOKEN", "RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)


@dataclass
class Outcome:
    """What a command did: its exit status, its standard output and its standard error."""

    status: int
    out: str
    err: str

    @property
    def json(self):
        """The result of a command that succeeded and was given --json."""
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        """The message of a command that rejected its input."""
        assert (self.status, self.out) == (2, ""), self.err
        assert "Traceback" not in self.err
        return self.err.partition("syntope: error: ")[2]


@pytest.fixture
def command(monkeypatch):
    """Runs the command line in this process, which saves each test a second of imports."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["syntope", *map(str, words)])
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
        handler = signal.getsignal(signal.SIGTERM)
        with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as exit:
            cli.main()
        signal.signal(signal.SIGTERM, handler)
        return Outcome(exit.value.code, out.buffer.getvalue().decode(), err.getvalue())

    return run


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file in the test's folder, and returns its path."""

    def file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return file


@pytest.fixture
def disk(tmp_path):
    """A folder that is a disk of 1 MiB, for a test to fill."""
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "none", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="session")
def ewt():
    """The path of the English Web Treebank."""
    if not (folder := os.environ.get("SYNTOPE_CORPORA")):
        pytest.skip("SYNTOPE_CORPORA is not set, so there is no English Web Treebank")
    return Path(folder, "en_ewt.conllu.xz")


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A CoNLL-U file in a generated language, tagged with its true classes."""
    path = tmp_path_factory.mktemp("toy") / "toy.conllu"
    path.write_text(languages.conllu(languages.sentences(3000)))
    return path


@pytest.fixture(scope="session")
def prose(tmp_path_factory):
    """Real English, where a search has many optima to tell runs apart by."""
    from syntope import demo

    path = tmp_path_factory.mktemp("prose") / "prose.txt"
    path.write_text("\n".join(demo.sentences()) + "\n", encoding="utf-8")
    return path


def pytest_timeout_set_timer(settings):
    """Make the time limit end a test that hangs in Ray, in joining a thread, or in a teardown.

    pytest-timeout's own timer raises an exception that Ray's waits swallow. It also raises only
    once, and not at all after a failure.
    """

    def strike(*_):
        if not pytest_timeout.is_debugging():
            sys.exit(f"the test has taken over {settings.timeout:g} s")  # pytest counts a failure

    signal.signal(signal.SIGALRM, strike)
    signal.setitimer(signal.ITIMER_REAL, settings.timeout, settings.timeout / 10)
    return True


def pytest_runtest_logfinish():
    signal.setitimer(signal.ITIMER_REAL, 0)


def pytest_runtest_setup(item):
    """Skip a test that is marked `cuda` where there is no CUDA device."""
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("torch finds no CUDA device")
