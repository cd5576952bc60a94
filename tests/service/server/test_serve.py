"""`syntope serve` with a Ray head of its own."""

import json
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import syntope
from tests.s3 import wait_for
from tests.workers.runtime.test_embedded import (
    family,
    guarded,  # noqa: F401
    outside_addresses,
    start,
)


@contextmanager
def served(environment, *options):
    process = start(environment, "serve", "--port", 0, "--json", *options)
    try:
        wait_for(lambda: Path("out").read_text() or process.poll() is not None)
        client = syntope.Client(json.loads(Path("out").read_text())["link"])
        client.server = process
        yield client
    finally:
        process.terminate()
        process.wait()
    assert process.returncode in (0, -signal.SIGKILL), Path("err").read_text()
    wait_for(lambda: not family(environment))


def test_eight_jobs_on_two_cpus_all_finish_and_outlive_a_restart(guarded, write, prose):  # noqa: F811
    write("a.txt", "a b c\n")
    write("long.txt", prose.read_bytes())
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cpus)[:2])
    try:
        with served(guarded) as client:
            job = {"kind": "score", "corpus": "a.txt", "partition": str(write("p.tsv", "a\t1\n"))}
            runs = [client.submit(job | {"workers": 2 - n % 2}) for n in range(8)]
            assert client.run(runs[-1].id).status == "queued"
            assert [run.wait().status for run in runs] == ["succeeded"] * 8

            long = client.submit({"kind": "induce", "corpus": "long.txt", "classes": 500})
            wait_for(lambda: client.run(long.id).status == "running")
            assert not outside_addresses(guarded)
    finally:
        os.sched_setaffinity(0, cpus)
    assert "stopped" not in Path("guard.log").read_text()
    assert not [path for path in Path("home").rglob("*") if path.is_file()]

    with served(guarded, "--read-only") as client:
        assert [run.status for run in client.runs()] == ["interrupted", *["succeeded"] * 8]
        assert len(family(guarded)) == 2  # the server and the launcher of its queries: no Ray
    with served(guarded | {"SYNTOPE_JOBS_AT_ONCE": "1"}) as client:
        assert client.run(long.id).resume().status == "queued"
        wait_for(lambda: any("attempt 2" in line for line in client.run(long.id).logs()))
        held, unwanted = client.submit(job), client.submit(job)
        assert unwanted.cancel().status == "cancelled"
        assert client.run(long.id).status == "running"
        client.server.kill()  # `served` then waits until its driver has gone too

    store = syntope.Store()
    assert [store.run(run.id).status for run in (long, held)] == ["interrupted", "queued"]
    with served(guarded, "--ray", "off") as client:
        assert client.run(held.id).wait().status == "succeeded"
        assert client.run(unwanted.id).status == "cancelled"
