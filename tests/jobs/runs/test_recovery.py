"""Runs whose driver dies, sleeps or is stopped, and stores that fill up or go away."""

import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

import syntope
from syntope_core.corpus import words
from syntope_core.io import files
from syntope_core.store import attempts
from syntope_core.store.runs import RunStore
from syntope_jobs import specs
from syntope_jobs.runs import driving, rehearsal, submission
from syntope_jobs.runs.job import Job
from syntope_jobs.runs.progress import Lines
from syntope_workers.runtime.placement import Destination
from tests import s3
from tests.conftest import ROOT
from tests.s3 import wait_for

JOB = {"classes": 60, "ray": "off"}


@pytest.fixture(scope="module")
def undisturbed(prose, tmp_path_factory):
    return syntope.induce(prose, **JOB, store=tmp_path_factory.mktemp("undisturbed"))


def same(run, other):
    return all(run.table(name).equals(other.table(name)) for name in ("classes", "search_trace"))


def searching(prose):
    """A detached run, and its driver, which is paused after its first sweep."""
    run = syntope.induce(prose, **JOB, detach=True, name="job")
    assert run.status in ("queued", "running")
    wait_for(Path(f"syntope-store/scratch/{run.id}/search.arrow").exists)
    driver = psutil.Process(RunStore("syntope-store").find("job").heartbeat.pid)
    driver.suspend()
    return run, driver


def status(name="job"):
    return syntope.Store().run(name).status


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_killed_driver_shows_as_interrupted_and_resume_goes_on(command, prose, undisturbed):
    _, driver = searching(prose)
    assert "cannot be resumed: its status is running" in command("resume", "job").refusal
    assert "cancel it first" in command("delete", "job").refusal
    assert command("clean", "--days", 0, "--json").json == {"freed_bytes": 0}
    driver.kill()
    wait_for(lambda: status() == "interrupted")
    assert syntope.Store().query("select * from classes").is_empty()
    assert "syntope resume" in command("show", "job").out

    resumed = command("resume", "job", "--json")
    assert resumed.json["attempt"] == 2
    assert "Going on after" in resumed.err
    assert "Reading" not in resumed.err
    assert same(syntope.Store().run("job"), undisturbed)
    assert command("logs", "job").out.endswith("succeeded\n")


def test_a_driver_that_wakes_after_its_run_was_resumed_changes_nothing(
    monkeypatch, prose, undisturbed
):
    run, driver = searching(prose)
    with monkeypatch.context() as patch:
        patch.setattr(attempts, "HEARTBEAT_TIMEOUT", 0.01)
        wait_for(lambda: status() == "interrupted")
        resumed = run.resume()
    before = {
        p: c for p, c in contents("syntope-store/runs").items() if p.parent.name != "attempts"
    }
    driver.resume()
    wait_for(lambda: not driver.is_running())
    after = {p: c for p, c in contents("syntope-store/runs").items() if p.parent.name != "attempts"}
    assert (after, status()) == (before, "succeeded")
    assert same(resumed, undisturbed)
    assert not contents("syntope-store/scratch")


def test_cancel_stops_the_driver_and_a_detached_resume_finishes(command, prose, undisturbed):
    _, driver = searching(prose)
    assert command("cancel", "job", "--json").json["status"] == "cancelled"
    driver.send_signal(signal.SIGCONT)
    wait_for(lambda: not driver.is_running())
    assert status() == "cancelled"

    assert command("resume", "job", "--detach", "--json").json["status"] == "queued"
    assert command("logs", "job", "--follow").out.endswith("succeeded\n")
    assert same(syntope.Store().run("job"), undisturbed)
    assert "cannot be cancelled" in command("cancel", "job").refusal


@pytest.fixture
def cut_short(monkeypatch, prose):
    """A count of a relative path that got Ctrl-C in its third shard, and the shards' calls."""
    Path("a.txt").write_bytes(prose.read_bytes() * 6)
    calls, tokenise = [], words.encode

    def interrupted(shard, *rest):
        calls.append(shard[0].start)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return tokenise(shard, *rest)

    monkeypatch.setattr(words, "encode", interrupted)
    with pytest.raises(KeyboardInterrupt):
        syntope.count("a.txt", name="job")
    return syntope.Store().run("job"), calls


def test_finished_shards_are_not_redone_even_from_another_folder(monkeypatch, cut_short):
    run, calls = cut_short
    expected = len(Path("a.txt").read_text().split())
    monkeypatch.chdir("/")
    assert run.resume().metrics["tokens"] == expected
    assert calls[3] == calls[2]
    assert len(set(calls)) == len(calls) - 1


def test_a_resume_that_fails_on_its_options_keeps_the_shards_and_the_name(
    monkeypatch, command, cut_short
):
    def refuse(*_):
        raise syntope.InputError("cannot join the cluster")

    with monkeypatch.context() as patch:
        patch.setattr(rehearsal.Placement, "start", refuse)
        assert "cannot join" in command("resume", "job").refusal
    assert "2 shard(s) were kept" in command("resume", "job").err


def test_losing_an_s3_store_fails_the_job_with_the_cause(monkeypatch, command, write, tmp_path):
    (tmp_path / "s3").mkdir()
    with s3.server(tmp_path / "s3") as process:
        encode = words.encode
        monkeypatch.setattr(
            words, "encode", lambda *a: (process.kill(), process.wait(), encode(*a))[-1]
        )
        outcome = command("count", write("a.txt", "a b\n"), "--store", "s3://bucket/store")
    assert outcome.status == 1
    assert "syntope: error: S3: Could not connect" in outcome.err


def test_resume_refuses_a_changed_input(command, cut_short):
    Path("a.txt").write_text("something else\n")
    assert "a.txt has changed" in command("resume", "job").refusal
    assert status() == "cancelled"


def test_a_driver_that_dies_while_publishing_shows_no_table_until_resumed(monkeypatch, write):
    def die(source, target):
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(files, "move", die)
        patch.setattr(attempts, "HEARTBEAT_TIMEOUT", 1e-6)
        with pytest.raises(SystemExit):
            syntope.count(write("a.txt", "a b\n"), name="job")
        assert status() == "interrupted"
        assert syntope.Store().query("select * from vocabulary").is_empty()
        syntope.Store().clean(days=0)
        patch.undo()
        patch.setattr(attempts, "HEARTBEAT_TIMEOUT", 1e-6)
        assert len(syntope.Store().run("job").resume().table("vocabulary")) == 2


def test_delete_and_clean_free_what_nothing_needs(command, toy):
    used = syntope.induce(toy, classes=6, name="used")
    store, to = RunStore("syntope-store"), Destination("off", detached=False)
    spec = specs.build("score", {"corpus": toy, "partition": "used"})
    refusals = []

    def meddle(line):
        refusals.append(command("delete", "used").refusal)
        syntope.Store().clean(days=0)

    attempt = submission.record(rehearsal.draft(spec, store), store, to)
    scored = driving.carry_out(attempt, store, Lines(meddle))
    assert scored.metrics["abstraction"] == used.metrics["abstraction"]
    assert refusals
    assert all("reads run" in refusal for refusal in refusals)

    assert syntope.Store().clean() == 0 < syntope.Store().clean(days=0)
    assert command("delete", "used", "--json").json["freed_bytes"] > 0
    assert [run.id for run in syntope.Store().runs()] == [scored.run]
    assert not syntope.induce(toy, classes=6, name="used").metrics["counts_reused"]


def test_a_full_disk_fails_the_run_and_spares_the_others(command, write, prose, disk):
    earlier = syntope.count(write("a.txt", "a b\n"), store=disk)
    outcome = command("induce", prose, "--classes", 5, "--store", disk)
    assert outcome.status == 1
    assert "No space left on device" in outcome.err
    failed = syntope.Store(disk).run("last")
    assert (failed.status, "No space left" in failed.error) == ("failed", True)
    assert len(earlier.table("vocabulary")) == 2


def test_a_lost_endpoint_fails_the_run_with_the_cause_and_no_key(monkeypatch, command, tmp_path):
    (tmp_path / "s3").mkdir()
    with s3.server(tmp_path / "s3") as process:
        files.write("s3://bucket/a.txt", b"a b\n")
        earlier, start = syntope.count("s3://bucket/a.txt"), Job.start

        def start_and_lose(*arguments, **options):
            executor = start(*arguments, **options)  # a rehearsal ends within this call
            process.kill()
            process.wait()
            return executor

        monkeypatch.setattr(Job, "start", start_and_lose)
        outcome = command("count", "s3://bucket/a.txt", "--case", "keep")
    assert outcome.status == 1
    assert "Could not connect to the endpoint" in syntope.Store().run("last").error
    assert len(earlier.table("vocabulary")) == 2
    assert not any(s3.SECRET.encode() in content for content in contents("syntope-store").values())
    assert s3.SECRET not in command("count", f"s3://key:{s3.SECRET}@bucket/a.txt").refusal


@pytest.mark.parametrize("version", sorted(os.listdir(ROOT / "tests/stores")))
def test_a_store_of_every_release_opens_whole(command, write, version):
    shutil.copytree(ROOT / "tests/stores" / version, "syntope-store")
    store = syntope.Store()
    assert {run.status for run in store.runs()} == {"succeeded", "failed"}
    for run in store.runs():
        assert command("show", run.id).status == 0
        for table in run.tables:
            counted = store.query(f"select count(*) from {table} where run = '{run.id}'").item()
            assert counted == len(run.table(table)) > 0
    corpus = write("a.txt", "cats eat mice\nmen build houses\n")
    assert syntope.score(corpus, partition="classes", unit="sentence").metrics["abstraction"] == 1
