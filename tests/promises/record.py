"""Record the installed version as a release: `python -m tests.promises.record`.

It writes a folder in `releases`, named for the version:

    surface.json     what programs can depend on
    inputs/, store/  a store that the version wrote, and the files that its runs read
    readings.json    digests of that store's tables, as the version read them
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import urllib.parse
from contextlib import suppress

import syntope
from tests.promises import examples, product, readings, surface
from tests.promises.release import RELEASES, SUBMITTED_JOB, SUBMITTED_KEY, WRITTEN_IN, rewrite_runs


def main():
    target = RELEASES / syntope.__version__
    if target.exists():
        sys.exit(f"{target} exists, and the record of a release never changes")
    os.environ["LOGNAME"] = "researcher"
    WRITTEN_IN.mkdir()
    try:
        _record(WRITTEN_IN, target)
    finally:
        shutil.rmtree(WRITTEN_IN)


def _record(workplace, target):
    examples.write_inputs(workplace / "inputs")
    runs = product.run_jobs(workplace, examples.JOBS)
    described = surface.describe(workplace, examples.JOBS, runs)

    with suppress(syntope.InputError):  # more classes than words
        product.run_job(workplace, examples.JOBS["induce"] | {"classes": 99}, name="failed")
    with product.serving(workplace) as http:
        syntope.Client(str(http.base_url)).submit(SUBMITTED_JOB, SUBMITTED_KEY).wait()
    _stop_in_mid_search(workplace, "induce", "cancelled", signal.SIGTERM)
    _stop_in_mid_search(workplace, "induce", "interrupted", signal.SIGKILL)
    _stop_in_mid_search(workplace, "induce-several", "interrupted-several", signal.SIGKILL, "@4")

    store = syntope.Store(workplace / "store")
    read = {
        run.name: readings.of_run(store, run, {t: run.table(t).columns for t in run.tables})
        for run in reversed(store.runs())
    }
    # A ballast is zeros that hold room on the disk. Nothing reads them, and they are large.
    without_ballast = shutil.ignore_patterns("ballast")
    for folder in ("inputs", "store"):
        shutil.copytree(workplace / folder, target / folder, ignore=without_ballast)
    rewrite_runs(target / "store", _forget_machine)
    (target / "surface.json").write_text(_as_json(described) + "\n")
    (target / "readings.json").write_text(_as_json(read) + "\n")


def _stop_in_mid_search(workplace, job, name, signal_number, child=""):
    """Run a job, and signal its driver once it, or this child of it, has saved a sweep."""
    (workplace / "job.json").write_text(json.dumps(examples.JOBS[job]))
    words = ["run", "job.json", "--name", name, "--store", "store", "--ray", "off"]
    pointer = workplace / "store/names" / urllib.parse.quote(name + child)

    def has_saved_a_sweep():
        scratch = workplace / "store/scratch"
        return pointer.exists() and any(scratch.glob(f"{pointer.read_text()}/**/search.arrow"))

    with subprocess.Popen([*product.PROGRAM, *words], cwd=workplace) as driver:
        while driver.poll() is None and not has_saved_a_sweep():
            time.sleep(0.001)
        driver.send_signal(signal_number)
    if syntope.Store(workplace / "store").run(name).status not in ("cancelled", "interrupted"):
        sys.exit(f"the run {name} ended before it could be stopped; record again")


def _forget_machine(manifest):
    """These two fields hold the host's name and its boot id. Nothing else is edited."""
    if manifest["heartbeat"]:
        manifest["heartbeat"]["machine"] = "machine"
    if manifest["queue"]:
        manifest["queue"] = "machine"


def _as_json(value, indent=""):
    """JSON with each innermost object on one line, so that a line says one thing."""
    if not isinstance(value, dict) or not any(isinstance(item, dict) for item in value.values()):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + "  "
    lines = [f"{inner}{json.dumps(key)}: {_as_json(item, inner)}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


if __name__ == "__main__":
    main()
