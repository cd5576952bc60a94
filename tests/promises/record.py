"""Record the installed version as a release: `python -m tests.promises.record CHECKOUT`.

CHECKOUT is that version's source, whose README and docs say which names are promised.

It writes a folder in `releases`, named for the version:

    surface.json     what programs that follow the docs can depend on
    inputs/, store/  a store that the version wrote, and the files that its runs read
    readings.json    digests of that store's tables, as the version read them
    labels.json      its labelling as the version exported it, and the tags that its taggers gave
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
from pathlib import Path

import syntope
from tests.promises import documented, examples, product, readings, surface
from tests.promises.release import RELEASES, SUBMITTED_JOB, SUBMITTED_KEY, WRITTEN_IN, rewrite_runs


def main():
    target = RELEASES / syntope.__version__
    if target.exists():
        sys.exit(f"{target} exists, and the record of a release never changes")
    os.environ["LOGNAME"] = "researcher"
    WRITTEN_IN.mkdir()
    try:
        _record(WRITTEN_IN, target, Path(sys.argv[1]))
    finally:
        shutil.rmtree(WRITTEN_IN)


def _record(workplace, target, checkout):
    examples.write_inputs(workplace / "inputs")
    runs = product.run_jobs(workplace, examples.JOBS)
    described = documented.part_of(surface.describe(workplace, examples.JOBS, runs), checkout)

    with suppress(syntope.InputError):  # more classes than words
        product.run_job(workplace, examples.JOBS["induce"] | {"classes": 99}, name="failed")
    with product.serving(workplace) as http:
        syntope.Client(str(http.base_url)).submit(SUBMITTED_JOB, SUBMITTED_KEY).wait()
        _label(http)
    _stop_in_mid_search(workplace, "induce", "cancelled", signal.SIGTERM)
    _stop_in_mid_search(workplace, "induce", "interrupted", signal.SIGKILL)
    _stop_in_mid_search(workplace, "induce-several", "interrupted-several", signal.SIGKILL, "@4")

    store = syntope.Store(workplace / "store")
    read = {
        run.name or run.id: readings.of_run(
            store, run, {t: run.table(t).columns for t in run.tables}
        )
        for run in reversed(store.runs())
    }
    labels = readings.of_labels(store, workplace)
    # A ballast is zeros that hold room on the disk. Nothing reads them, and they are large.
    without_ballast = shutil.ignore_patterns("ballast")
    for folder in ("inputs", "store"):
        shutil.copytree(workplace / folder, target / folder, ignore=without_ballast)
    rewrite_runs(target / "store", _forget_machine)
    (target / "surface.json").write_text(_as_json(described) + "\n")
    (target / "readings.json").write_text(_as_json(read) + "\n")
    (target / "labels.json").write_text(_as_json(labels) + "\n")


def _label(http):
    """Give the example answers, and wait for a retraining on them."""
    path = "/v1/labels/" + http.post("/v1/labels", json={"run": "ask"}).json()["labelling"]
    for number, answer in enumerate(examples.ANSWERS):
        http.post(f"{path}/answers", json=answer | {"id": f"answer-{number}"}).raise_for_status()
    http.post(f"{path}/rounds").raise_for_status()
    while http.get(path).json()["is_busy"]:
        time.sleep(0.1)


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
