"""The proxy's count of S3 requests, and the recorder's count of those that a local run spares."""

import os
import shutil

import pyarrow as pa
import pytest

from benchmarks.s3_proxy import BUCKET, Request, proxied_s3, without_heartbeats
from benchmarks.simulation import store_requests
from benchmarks.simulation.meter import METER
from syntope_core.io import buckets, files, shuffle, sources
from tests.conftest import ROOT

BATCH = pa.record_batch({"number": [1, 2, 3]})
OPERATIONS = {
    "creating": lambda folder: files.create(f"{folder}/new", b"text"),
    "looking for a file": lambda folder: files.exists(f"{folder}/text"),
    "looking for a missing file": lambda folder: files.exists(f"{folder}/missing"),
    "listing": lambda folder: files.names_in(folder),
    "moving": lambda folder: files.move(f"{folder}/text", f"{folder}/moved"),
    "reading": lambda folder: files.read(f"{folder}/text"),
    "reading a bucket": lambda folder: buckets.read(f"{folder}/buckets", 1),
    "reading all buckets": lambda folder: buckets.read_each(f"{folder}/buckets"),
    "removing a file": lambda folder: files.remove(f"{folder}/text"),
    "removing a folder": lambda folder: files.remove(folder),
    "removing some files first": lambda folder: files.remove(folder, "text"),
    "removing nothing": lambda folder: files.remove(f"{folder}/missing"),
    "writing": lambda folder: files.write(f"{folder}/text", b"other text"),
    "writing buckets": lambda folder: buckets.write(f"{folder}/buckets", [BATCH] * 3),
}


@pytest.fixture(scope="module")
def proxy():
    if not shutil.which("minio", path=f"{ROOT}/.tools/bin:{os.environ['PATH']}"):
        pytest.skip("there is no MinIO; .ci/tools installs it")
    with proxied_s3() as running:
        yield running


@pytest.fixture
def folders(proxy, tmp_path):
    """A local folder and one on S3, with the same files."""
    both = str(tmp_path / "folder"), f"{BUCKET}/{tmp_path.name}"
    for folder in both:
        files.write(f"{folder}/text", b"some text")
        buckets.write(f"{folder}/buckets", [BATCH] * 6)
    return both


def counted(operation):
    with store_requests.counting(), METER.apart() as within:
        operation()
    return within[0]


def seen_by(proxy, operation):
    proxy.requests.clear()
    operation()
    return len(proxy.requests)


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_local_operation_counts_the_requests_that_it_takes_on_s3(proxy, folders, name):
    local, remote = folders
    on_s3 = seen_by(proxy, lambda: OPERATIONS[name](remote))
    assert counted(lambda: OPERATIONS[name](local)).requests == on_s3 > 0


def test_so_does_reading_an_input(proxy, folders):
    local, remote = (sources.describe(f"{folder}/text") for folder in folders)
    work = counted(lambda: local.read(2, 5))
    assert (work.requests, work.store_bytes) == (seen_by(proxy, lambda: remote.read(2, 5)), 5)


def test_a_local_shuffle_counts_the_requests_of_the_bundled_one_on_s3(proxy, folders, monkeypatch):
    monkeypatch.setattr(shuffle, "_MOST_FILES_ON_S3", 4)
    local, remote = folders
    n_files, n_buckets = 7, 6

    def shuffle_on_s3():
        rounds, inboxes = shuffle.plan([f"{remote}/buckets"] * n_files, n_buckets, remote)
        [bundles] = rounds
        for bundle in bundles:
            shuffle.write_bundle(bundle)
        for inbox in inboxes:
            inbox.read()

    uris = [f"{local}/buckets"] * n_files
    [tasks], (rounds, inboxes) = store_requests.plan_shuffle(shuffle.plan, uris, n_buckets, local)
    reading = counted(lambda: [inbox.read() for inbox in inboxes])
    bundling = sum(task.work.requests - store_requests.NOTES_PER_TASK for task in tasks)
    assert not rounds
    assert bundling + reading.requests == seen_by(proxy, shuffle_on_s3)
    assert reading.round_trips == 2 * n_buckets  # an inbox's files are read side by side


def test_the_proxy_tells_the_kinds_of_request_apart(proxy, folders):
    _, folder = folders
    proxy.requests.clear()
    files.write(f"{folder}/a b", b"text")
    files.move(f"{folder}/a b", f"{folder}/c")
    assert files.read(f"{folder}/c") == b"text"
    files.remove(folder)
    key = folder.removeprefix(f"{BUCKET}/")
    assert [(request.kind, request.key) for request in proxy.requests] == [
        ("PUT", f"{key}/a b"),
        ("COPY", f"{key}/c"),
        ("GET", f"{key}/c"),
        ("LIST", f"{key}/"),
        ("DELETE", ""),
    ]


def test_a_drivers_own_checks_are_not_taken_for_a_heartbeats():
    check, beat = Request("HEAD", "runs/r/attempts/1.end"), Request("PUT", "runs/r/attempts/1.json")
    log, work = Request("PUT", "runs/r/attempts/1.log"), Request("PUT", "cache/counts/0.arrow")
    requests = [check, work, check, log, beat, check, beat, check]
    assert without_heartbeats(requests) == [check, work, check]


@pytest.mark.parametrize(
    ("key", "place"),
    [
        ("cache/counts/0123456789abcdef0123/text/7.arrow", "cache/counts/text"),
        ("runs/20261225-205251-0066bb4800/classes/part-00000.parquet", "runs"),
        ("scratch/20261225-205251-0066bb4800/spread/0/done/3.record", "notes of finished calls"),
    ],
)
def test_like_keys_have_the_same_place(key, place):
    assert Request("GET", key).place == place
