"""What `./run` installs, and when. A stand-in for Python records what pip is asked for."""

import os
import shutil
import subprocess

import pytest

from tests.conftest import ROOT

STAND_IN = """#!/usr/bin/env bash
case "$1 $2" in
  "-m venv") mkdir -p "$3/bin" && cp "$0" "$3/bin/python" && cp "$0" "$3/bin/syntope" ;;
  "-m pip") echo "${@: -1}" >>"$INSTALLS" && [[ -z $PIP_FAILS ]] ;;
esac
"""


@pytest.fixture
def run_script(tmp_path, write):
    """Runs a copy of the script. Returns what pip was asked for, with . for the project."""
    for name in ("run", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    python = write("python", STAND_IN)
    python.chmod(0o755)

    def run(*words, pip_fails=False):
        installs = write("installs", "")
        environment = os.environ | {
            "PYTHON": str(python),
            "INSTALLS": str(installs),
            "PIP_FAILS": "yes" if pip_fails else "",
        }
        done = subprocess.run([tmp_path / "run", *words], env=environment, capture_output=True)
        assert done.returncode == (1 if pip_fails else 0), done.stderr
        return installs.read_text().replace(str(tmp_path), ".").splitlines()

    return run


def test_a_job_installs_no_development_tools_and_installs_once(run_script):
    assert run_script() == ["."]
    assert run_script("count", "a.txt") == []


def test_the_tests_install_everything_on_a_bare_machine(run_script):
    assert run_script("test") == [".[dev]"]
    assert run_script("runs") == []


def test_the_development_tools_stay_once_they_are_added(run_script, write):
    assert run_script("runs") == ["."]
    assert run_script("test") == [".[dev]"]
    assert run_script("runs") == []
    write("constraints.txt", "numpy==2.5\n")
    assert run_script("runs") == [".[dev]"]
    assert run_script("test") == []


def test_a_failed_installation_is_tried_again(run_script):
    assert run_script("runs") == ["."]
    assert run_script("test", pip_fails=True) == [".[dev]"]
    assert run_script("runs") == []
    assert run_script("test") == [".[dev]"]
