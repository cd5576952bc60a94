"""What /metrics says of jobs, none of which the server has started."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

import syntope
from syntope.server import app
from syntope.server.service import Service
from syntope.server.settings import Settings
from syntope_core.io import files
from syntope_core.store import upkeep
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore, new_id
from syntope_jobs.runs import lifecycle
from syntope_jobs.runs.journal import Journal
from syntope_jobs.runs.progress import Progress
from syntope_workers.runtime.capacity import Capacity
from tests import s3


@pytest.fixture
def store():
    return RunStore("syntope-store")


def scraper(store):
    """Each call gives the samples about runs that are not 0, by their name and labels."""
    service = Service(RunStore(store.uri), Settings(read_only=True), None)
    http = TestClient(app.create(service, None), base_url="http://127.0.0.1")

    def scrape():
        return {
            " ".join([sample.name.removeprefix("syntope_"), *sample.labels.values()]): sample.value
            for family in text_string_to_metric_families(http.get("/metrics").text)
            for sample in family.samples
            if family.name.startswith("syntope_run") and sample.value
        }

    return scrape


def running(store, days_ago=0):
    began = datetime.now(UTC) - timedelta(days=days_ago)
    manifest = Manifest(
        run=new_id(began), kind="count", status="running", user="me", created=began, spec={}
    )
    return store.add(manifest), manifest


def test_a_jobs_progress_retries_and_failure_are_shown(store):
    scrape = scraper(store)
    assert scrape() == {}
    attempt, manifest = running(store, days_ago=3)
    files.write(attempt.active_marker, b"")
    journal = Journal(attempt, manifest, Progress())
    with journal.step('Counting "words"', 8, "bytes") as advance:
        advance(2)
        Capacity(0, journal.report_wait).report_death(OSError("killed"))
        journal.report_wait("Waiting for a free CPU")
        journal.flush()
    assert scrape() == {
        "runs running": 1,
        f'run_progress count {attempt.run} Counting "words"': 0.25,
        "run_retries worker_died": 1,
    }
    lifecycle.end(attempt, journal.manifest, "failed")
    assert scrape() == {"runs failed": 1, "run_retries worker_died": 1}
    upkeep.delete(store, store.find(attempt.run))
    assert scrape() == {}


def test_a_run_that_is_resumed_between_two_scrapes_has_failed_no_more(store, write):
    corpus = write("a.txt", "a b\n")
    failure = patch("syntope_jobs.runs.driving._call_driver", side_effect=OSError("down"))
    with failure, pytest.raises(OSError, match="down"):
        syntope.count(corpus, ray="off")
    scrape = scraper(store)
    assert scrape() == {"runs failed": 1}
    syntope.Store().run("last").resume()
    assert scrape() == scraper(store)() == {"runs succeeded": 1, "run_retries resumed": 1}


def test_a_driver_that_died_shows_and_a_damaged_run_hides_nothing(store):
    attempt, _ = running(store)
    files.write(attempt.file("beat"), b"")
    files.write(f"{running(store)[0].folder}/manifest.json", b"{")
    assert scraper(store)() == {"runs interrupted": 1}


def test_a_scrape_reads_no_old_run_and_no_ended_one_twice(tmp_path):
    with s3.server(tmp_path):
        store = RunStore("s3://bucket/store")
        for days_ago, status in [(2, "failed"), (2, "succeeded"), (0, "failed"), (0, "succeeded")]:
            attempt, manifest = running(store, days_ago)
            lifecycle.end(attempt, manifest, status, finished=manifest.created)
        scrape = scraper(store)
        with patch.object(RunStore, "load", autospec=True, side_effect=RunStore.load) as load:
            assert scrape() == scrape() == {"runs failed": 1, "runs succeeded": 1}
        assert load.call_count == 2
