"""A server's queue, heartbeats, and what a job says of the cache that it leaves."""

import json
import os
import re
import socket
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
from rich import filesize

import syntope
from syntope.server.service import Service
from syntope.server.settings import Settings
from syntope_core.errors import StorageError
from syntope_core.store import attempts, upkeep
from syntope_core.store.runs import RunStore
from syntope_jobs import specs
from syntope_jobs.runs import detached, dispatch, lifecycle, queue, rehearsal, submission
from syntope_jobs.runs.dispatch import Dispatcher
from syntope_jobs.runs.progress import Progress
from syntope_workers.runtime.embedded import confined
from syntope_workers.runtime.placement import Destination
from tests.s3 import wait_for

SERVED = Destination("off", detached=True, machine="serve")


@pytest.fixture
def store():
    return RunStore("syntope-store")


def recorded(store, corpus, to):
    draft = rehearsal.draft(specs.build("count", {"corpus": corpus}), store)
    return submission.record(draft, store, to)


@pytest.fixture
def driver(monkeypatch):
    """Runs a submitted attempt's driver in this process."""
    monkeypatch.setattr(detached.signal, "signal", lambda *_: None)
    return lambda attempt: detached.main(attempt.store, attempt.run, str(attempt.number), "off")


def test_a_held_run_has_no_process_says_why_and_starts_in_its_turn(
    monkeypatch, command, store, write
):
    monkeypatch.setenv("SYNTOPE_JOBS_AT_ONCE", "1")
    first = recorded(store, write("a.txt", "a b\n"), SERVED)
    first.take_up(os.getpid())  # this process stands for its driver
    service = Service(store, Settings(), SERVED)
    before = set(psutil.Process().children())
    held = service.submit({"kind": "count", "corpus": "a.txt"}, None)
    service.dispatcher._launch_what_fits()
    assert not service.dispatcher._launches
    assert set(psutil.Process().children()) <= before
    with monkeypatch.context() as patch:
        patch.setattr(attempts, "HEARTBEAT_TIMEOUT", 0)
        assert store.find(held.run).status == "queued"
    reason = "a running `syntope serve` starts 1 job(s) at a time"
    assert reason in " ".join(command("show", held.run).out.split())

    lifecycle.cancel(store.find(first.run), store)
    log = list(submission.follow(held.run, store))
    assert log[0].endswith(reason)
    assert log[-1].endswith("succeeded")
    service.dispatcher.stop()


def test_the_queue_is_kept_while_its_cluster_is_down(caplog, store, write):
    with confined(), socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        to = Destination(f"http://127.0.0.1:{closed.getsockname()[1]}", detached=True)
        held = recorded(store, write("a.txt", "a b\n"), replace(SERVED, machine=to.queue))
        dispatcher = Dispatcher(store, to)
        dispatcher.wake()
        wait_for(lambda: "The queue is held up" in caplog.text)
        dispatcher.stop()
    assert store.find(held.run).status == "queued"


def test_an_idle_server_takes_up_what_another_has_left(monkeypatch, store, write):
    monkeypatch.setattr(dispatch, "_IDLE_PAUSE", 0.01)
    dispatcher = Dispatcher(store, SERVED)
    dispatcher._launch = Mock()
    dispatcher._woken.wait = Mock(wraps=dispatcher._woken.wait)
    dispatcher.wake()
    wait_for(lambda: dispatcher._woken.wait.called)
    left = recorded(store, write("a.txt", "a b\n"), SERVED)
    wait_for(lambda: dispatcher._launch.called)
    dispatcher.stop()
    dispatcher._launch.assert_called_with(store.find(left.run))


def test_a_run_that_is_resumed_while_it_ends_stays_in_the_queue(monkeypatch, store, write):
    first = recorded(store, write("a.txt", "a b\n"), SERVED)
    end = attempts.Attempt.end

    def end_and_resume(attempt, manifest):
        monkeypatch.setattr(attempts.Attempt, "end", end)
        has_ended = end(attempt, manifest)
        submission.reopen(store.find(first.run), store, SERVED)
        return has_ended

    monkeypatch.setattr(attempts.Attempt, "end", end_and_resume)
    lifecycle.cancel(store.find(first.run), store)
    assert [(run.attempt, run.status) for run in upkeep.active_runs(store)] == [(2, "queued")]

    Path(store.uri, "active", first.run).touch()  # as version 0.1.0 marks any attempt
    assert len(list(upkeep.active_runs(store))) == 1
    lifecycle.cancel(store.find(first.run), store)
    assert not os.listdir(f"{store.uri}/active")


def test_a_failed_poll_does_not_end_a_job_whose_driver_lives(monkeypatch, store, write):
    attempt = recorded(store, write("a.txt", "a b\n"), SERVED)
    attempt.beat(store.find(attempt.run).model_copy(update={"status": "running"}))
    living = Mock(**{"driver_exit.return_value": None})
    monkeypatch.setattr(submission, "JobsApi", lambda address: living)
    running = store.load(attempt.run)
    store.find = Mock(side_effect=[StorageError("down"), running, running])
    submission.start(attempt, store, Destination("http://127.0.0.1:1", detached=True), Progress())
    assert store.load(attempt.run).status == "running"


def test_a_cluster_that_goes_as_a_driver_starts_ends_only_a_run_that_has_no_server(
    monkeypatch, store, write
):
    gone = Mock(**{"driver_exit.side_effect": ConnectionError("gone")})
    monkeypatch.setattr(submission, "JobsApi", lambda address: gone)
    to = Destination("http://127.0.0.1:1", detached=True)
    attempt = recorded(store, write("a.txt", "a b\n"), to)
    Dispatcher(store, to)._launch(store.find(attempt.run))
    assert store.find(attempt.run).status == "queued"
    with pytest.raises(ConnectionError):
        submission.start(attempt, store, to, Progress())
    assert store.find(attempt.run).status == "interrupted"


def test_a_driver_that_dies_at_once_leaves_its_run_interrupted(monkeypatch, write):
    monkeypatch.setattr(submission.sys, "executable", "false")
    run = syntope.count(write("a.txt", "a b\n"), detach=True)
    assert run.wait().status == "interrupted"


def as_queued_by(release, attempt, **fields):
    """Rewrite a queued attempt's records as an earlier release wrote them."""
    for path in map(Path, (attempt.file("json"), f"{attempt.folder}/manifest.json")):
        path.write_text(
            json.dumps(json.loads(path.read_text()) | {"versions": {"syntope": release}} | fields)
        )


def test_a_server_carries_out_what_the_last_release_left_in_its_queue(store, write):
    attempt = recorded(store, write("a.txt", "a b\n"), SERVED)
    as_queued_by("0.2.0", attempt, is_served=True)
    dispatcher = Dispatcher(store, SERVED)
    dispatcher.wake()
    wait_for(lambda: store.find(attempt.run).status in ("succeeded", "failed"))
    dispatcher.stop()
    run = store.find(attempt.run)
    assert (run.status, run.versions["syntope"]) == ("succeeded", syntope.__version__)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_run_that_a_release_submitted_and_never_started_can_be_resumed(store, write, release):
    attempt = recorded(store, write("a.txt", "a b\n"), Destination("off", detached=True))
    as_queued_by(release, attempt, heartbeat={"time": 0, "machine": "", "pid": None})
    run = syntope.Store().run(attempt.run)
    assert run.status == "interrupted"
    assert run.resume().metrics["tokens"] == 2


def test_a_failed_poll_does_not_end_a_job_that_waits_for_its_turn(monkeypatch, store, write):
    monkeypatch.setenv("SYNTOPE_JOBS_AT_ONCE", "1")
    to, corpus = Destination("off", detached=True), write("a.txt", "a b\n")
    queued = [recorded(store, corpus, to) for _ in range(2)]
    assert all(attempt.take_up(os.getpid()) for attempt in queued)
    ahead, waiting = (store.find(attempt.run) for attempt in queued)
    polls = Mock(side_effect=[[ahead], StorageError("down"), []])
    monkeypatch.setattr(queue, "runs_in", polls)  # not what another test's server polls by
    journal = Mock(manifest=waiting)
    queue.await_turn(store, journal)
    assert (journal.manifest.status, polls.call_count) == ("running", 3)


def test_only_the_first_of_two_drivers_carries_a_run_out(driver, store, write):
    attempt = recorded(store, write("a.txt", "a b\n"), SERVED)
    assert attempt.take_up(os.getppid())
    driver(attempt)
    assert store.find(attempt.run).status == "queued"


def test_a_driver_beats_while_it_checks_and_no_beat_lists_the_inputs(
    monkeypatch, driver, store, write
):
    corpus = [write(f"{number}.txt", "a b\n") for number in range(20)]
    attempt = recorded(store, corpus, Destination("off", detached=True))
    claim = Path(attempt.file("json")).stat()
    seen = []

    def slow_check(*_):
        since = store.find(attempt.run).heartbeat.time
        wait_for(lambda: store.find(attempt.run).heartbeat.time > since)
        seen.append(store.find(attempt.run))

    monkeypatch.setattr(detached, "_check_inputs", slow_check)
    driver(attempt)
    [checking] = seen
    assert (checking.status, checking.heartbeat.pid) == ("queued", os.getpid())
    assert len(checking.inputs) == 20
    assert Path(attempt.file("beat")).stat().st_size < 400
    assert Path(attempt.file("json")).stat().st_mtime_ns == claim.st_mtime_ns


def test_the_summary_says_how_much_cache_is_left_and_how_to_free_it(command, prose):
    summary = command("count", prose, "--store", "my store").out
    size, advice = re.search(r"left (.*) of cache.*: syntope (.*)", summary).groups()
    assert advice.strip() == "clean --days 0 --store 'my store'"
    assert advice.strip() in command("show", "last", "--store", "my store").out
    assert "add --days 0" in command("clean", "--store", "my store").out
    store = syntope.Store("my store")
    cache_bytes = store.run("last").to_dict()["cache_bytes"]
    assert store.clean(days=0) == cache_bytes
    assert size == filesize.decimal(cache_bytes)
