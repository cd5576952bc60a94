"""The wheel holds all that a job needs."""

import json
import os
import subprocess
import sys

from pytest import approx

from tests.conftest import ROOT


def test_the_wheel_runs_the_main_job_away_from_the_checkout(toy, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "--wheel-dir", "dist", ROOT], check=True)
    [wheel] = (tmp_path / "dist").iterdir()
    subprocess.run([*pip, "install", *offline, "--target", "site", wheel], check=True)

    # Unoptimised kernels compile sooner.
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "NUMBA_OPT": "0"}
    command = ["site/bin/syntope", "induce", toy, "--classes", "6", "--gold", toy, "--json"]
    result = json.loads(subprocess.check_output(command, env=environment))
    assert result["metrics"]["v_measure"] == approx(1)
    assert list((tmp_path / "site/syntope_core").rglob("*.nbi")), "the checkout's code ran instead"
