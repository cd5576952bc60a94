"""Jobs and upkeep on an S3 that fails, loses replies, and holds odd keys."""

import bz2
import gzip
import io
import lzma
import random
import tarfile
import tempfile
import uuid
import zipfile
from collections import Counter
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import syntope
from syntope_core.corpus import words
from syntope_core.errors import StorageError
from syntope_core.io import buckets, files, s3
from syntope_core.store import attempts, upkeep
from syntope_core.store.runs import RunStore
from syntope_jobs import specs
from syntope_jobs.runs import driving, idempotency, rehearsal, staging, submission
from syntope_jobs.runs.journal import Journal
from syntope_jobs.runs.progress import Lines
from syntope_workers.runtime import placement
from syntope_workers.runtime.placement import Destination
from tests import faulty_s3, languages
from tests import s3 as s3_server
from tests.faulty_s3 import CUT_BODY, DROPPED, LOST_REPLY

CORPUS, SENTENCES = "s3://bucket/corpus", languages.sentences(50)
WORDS = Counter(word for sentence in SENTENCES for word in sentence)
KINDS = ["head", "get", "range", "list", "put", "create", "copy", "delete"]


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with s3_server.server(tmp_path_factory.mktemp("s3")), faulty_s3.proxy() as proxy:
        files.write(f"{CORPUS}/a.txt", languages.text(SENTENCES[:20]).encode())
        files.write(f"{CORPUS}/b.txt.gz", gzip.compress(languages.text(SENTENCES[20:]).encode()))
        yield proxy


@pytest.fixture
def store(proxy):
    return f"s3://bucket/{uuid.uuid4().hex}"


def counted(store, run="last"):
    return dict(syntope.Store(store).run(run).table("vocabulary").rows())


def of_kind(kind, part_of_path=""):
    return lambda request: request.kind == kind and part_of_path in request.path


def put_key(uri, content=b""):
    """Exactly this key, with no tidying of its name."""
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    s3.filesystem().call_s3("put_object", Bucket=bucket, Key=key, Body=content)


def keys_under(uri):
    return s3.filesystem().find(uri.removeprefix("s3://"))


@pytest.fixture(scope="module")
def requests_of_a_job(proxy):
    proxy.requests.clear()
    syntope.count(CORPUS, store="s3://bucket/undisturbed")
    # Heartbeats are left out, since a slower job has more of them.
    others = (r for r in proxy.requests if "/attempts/" not in r.prefix and ".beat" not in r.path)
    return Counter(request.kind for request in others)


def test_the_faults_below_cover_every_kind_of_request_that_the_job_makes(requests_of_a_job):
    assert set(requests_of_a_job) == set(KINDS)


@pytest.mark.parametrize("fault", [500, LOST_REPLY, DROPPED, CUT_BODY])
def test_a_job_is_undisturbed_by_passing_faults_in_every_kind_of_request(
    proxy, store, monkeypatch, fault
):
    rng, failed_last, spoilt = random.Random(0), {}, set()

    def sometimes(request):
        """Each kind's first request fails, and none fails twice running."""
        fails = request.kind not in spoilt or (not failed_last.get(request) and rng.random() < 0.1)
        failed_last[request] = fails
        spoilt.add(request.kind)
        return fault if fails else None

    monkeypatch.setattr(proxy, "fault", sometimes)
    run = syntope.count(CORPUS, store=store, name="job", skip_errors=True)
    assert spoilt >= set(KINDS)
    assert (counted(store, "job"), run.warnings) == (WORDS, [])


@pytest.mark.parametrize("share_spared", [0, 0.3, 0.8])
@pytest.mark.parametrize("kind", KINDS)
def test_a_lasting_fault_gives_the_right_result_or_its_cause_and_the_next_job_is_right(
    command, proxy, store, requests_of_a_job, kind, share_spared
):
    job = ["count", CORPUS, "--skip-errors", "--store", store]
    with proxy.spoiling(of_kind(kind), 500, int(share_spared * requests_of_a_job[kind])) as spoilt:
        outcome = command(*job)
    assert spoilt
    if outcome.status == 0:
        assert counted(store) == WORDS
    else:
        message = outcome.err.partition("syntope: error: ")[2]
        assert (outcome.status, message[:4], "damaged" in message) == (1, "S3: ", False)

    assert command(*job, "--json").json["warnings"] == []
    assert counted(store) == WORDS


@pytest.mark.parametrize("kind", ["begin", "part", "complete"])
def test_a_large_file_is_written_whole_or_not_at_all(monkeypatch, proxy, store, kind):
    monkeypatch.setattr(s3, "LARGEST_PUT", 5 << 20)
    content = random.Random(0).randbytes(6 << 20)

    def write(name):
        with files.writer(f"{store}/{name}") as stream:
            stream.write(content)

    with proxy.spoiling(of_kind(kind), 500, times=2):
        write("passing")
    with proxy.spoiling(of_kind(kind), 500), pytest.raises(OSError, match="InternalError"):
        write("lasting")
    assert files.names_in(store) == ["passing"]
    assert files.read(f"{store}/passing") == content


def archived(name, text):
    """The text as a file of this name."""
    data, content = text.encode(), io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(content, "w") as archive:
            archive.writestr("a.txt", data)
    elif name.endswith(".tar"):
        with tarfile.open(fileobj=content, mode="w") as archive:
            member = tarfile.TarInfo("a.txt")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    elif name.endswith(".parquet"):
        pl.DataFrame({"text": text.splitlines()}).write_parquet(content)
    else:
        packers = {"gz": gzip.compress, "bz2": bz2.compress, "txt": bytes}
        packers["xz"] = lambda data: lzma.compress(data, preset=0)
        packers["zst"] = lambda data: pa.compress(data, "zstd", asbytes=True)
        return packers[name.rpartition(".")[2]](data)
    return content.getvalue()


@pytest.mark.parametrize("suffix", ["txt", "gz", "bz2", "xz", "zst", "zip", "tar", "parquet"])
def test_a_failure_in_mid_file_is_not_damage_and_is_neither_skipped_nor_cached(
    command, proxy, store, suffix
):
    rng, uri = random.Random(0), f"{store}/input.{suffix}"
    text = "".join(f"{rng.randbytes(200).hex()} b c d\n" for _ in range(3000))  # it packs badly
    files.write(uri, archived(uri, text))

    def is_deep_in_it(request):
        return request.path.endswith(f"input.{suffix}") and request.start > 300_000

    for skipping in (["--skip-errors"], []):
        with proxy.spoiling(is_deep_in_it, 500):
            outcome = command("count", uri, *skipping)
        assert outcome.status == 1
        assert "syntope: error: S3: " in outcome.err
        assert "damaged" not in outcome.err
    result = command("count", uri, "--skip-errors", "--json").json
    assert (result["metrics"]["tokens"], result["warnings"]) == (12000, [])


@pytest.mark.parametrize(("fault", "status"), [(500, 1), (403, 2)])
def test_a_folder_that_cannot_be_listed_is_not_left_out_of_a_glob(
    command, proxy, store, fault, status
):
    for folder in "abc":
        files.write(f"{store}/{folder}/x.txt", b"a b\n")
    with proxy.spoiling(lambda request: "/b/" in request.prefix, fault) as spoilt:
        outcome = command("count", f"{store}/*/x.txt")
    assert spoilt
    assert outcome.status == status
    assert syntope.count(f"{store}/*/x.txt").metrics["tokens"] == 6


def test_a_failed_read_is_not_blamed_on_a_query_or_a_table(command, proxy, store):
    syntope.count(CORPUS, store=store)
    with proxy.spoiling(of_kind("range", ".parquet"), 500):
        outcome = command("query", "select sum(count) from vocabulary", "--store", store)
        shown = command("report", "last", "-o", "run.html", "--store", store)
    for failed in (outcome, shown):
        assert failed.status == 1
        assert "syntope: error: S3: " in failed.err


@pytest.mark.parametrize("fault", [LOST_REPLY, DROPPED, 409])
def test_a_create_once_write_is_won_by_the_first_whatever_becomes_of_its_reply(proxy, store, fault):
    for wins in (True, False):  # with the same content, which cannot tell them apart
        with proxy.spoiling(of_kind("create"), fault, times=1) as spoilt:
            assert files.create(f"{store}/once", b"same") is wins
        assert spoilt


def test_a_create_once_write_is_won_even_if_no_try_is_answered(proxy, store):
    with proxy.spoiling(of_kind("create"), LOST_REPLY):
        assert files.create(f"{store}/once", b"")


def submit_once(store):
    spec, runs = specs.build("count", {"corpus": CORPUS}), RunStore(store)
    to = Destination("off", detached=False)
    return idempotency.record_once("key", lambda: rehearsal.draft(spec, runs), {}, runs, to)


def test_an_idempotency_key_whose_reply_is_lost_makes_one_run(proxy, store):
    with proxy.spoiling(of_kind("create", "/keys/"), LOST_REPLY, times=1):
        run, attempt = submit_once(store)
    assert attempt.run == run
    assert submit_once(store) == (run, None)


def test_an_idempotency_key_outlives_an_outage_in_mid_submission(monkeypatch, proxy, store):
    def after_the_key(request):
        return "/runs/" in request.path or request.kind == "delete"

    with proxy.spoiling(after_the_key, 500), pytest.raises(OSError, match="S3: "):
        submit_once(store)
    monkeypatch.setattr(idempotency, "_ABANDONED_AFTER", 0)
    run, attempt = submit_once(store)
    assert attempt.run == run
    assert submit_once(store) == (run, None)


def test_a_name_outlives_an_outage_while_its_run_is_recorded(monkeypatch, proxy, store):
    def after_the_name(request):
        return request.path.endswith("manifest.json") or request.kind == "delete"

    with proxy.spoiling(after_the_name, 500), pytest.raises(OSError, match="S3: "):
        syntope.count(CORPUS, store=store, name="job")
    assert files.exists(f"{store}/names/job")
    with pytest.raises(syntope.InputError, match="is taken"):  # its recorder may still be at work
        syntope.count(CORPUS, store=store, name="job")
    monkeypatch.setattr(attempts, "HEARTBEAT_TIMEOUT", 0)
    runs, to = RunStore(store), Destination("off", detached=False)
    draft = rehearsal.draft(specs.build("count", {"corpus": CORPUS, "name": "job"}), runs)
    attempt = submission.record(draft, runs, to)
    monkeypatch.setattr(attempts, "HEARTBEAT_TIMEOUT", 30)
    driving.carry_out(attempt, runs, Lines(print))
    assert counted(store, "job") == WORDS


def test_resume_goes_on_when_the_reply_to_its_claim_is_lost(monkeypatch, proxy, store):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(words, "encode", interrupt)
        syntope.count(CORPUS, store=store)
    with proxy.spoiling(of_kind("create", "/2.json"), LOST_REPLY, times=1) as spoilt:
        assert syntope.Store(store).run("last").resume().status == "succeeded"
    assert spoilt


def test_clean_spares_a_live_run_beside_folder_markers(store):
    runs, to = RunStore(store), Destination("off", detached=False)
    for folder in ("scratch", "cache", "cache/counts", "runs", "active", "names"):
        put_key(f"{store}/{folder}/")
    freed = []

    def clean(line):
        if line.startswith(("Reading", "Writing tables")):
            freed.append(upkeep.clean(runs, timedelta(0)))

    draft = rehearsal.draft(specs.build("count", {"corpus": CORPUS}), runs)
    driving.carry_out(submission.record(draft, runs, to), runs, Lines(clean))
    assert (freed, counted(store)) == ([0, 0], WORDS)


def test_a_folder_marker_is_no_file_of_a_corpus(store):
    put_key(f"{store}/corpus/")
    put_key(f"{store}/corpus/a.txt", b"a b\n")
    assert syntope.count(f"{store}/corpus").warnings == []


def test_delete_removes_its_own_keys_though_they_look_like_globs(store):
    store += "[1]"
    run = syntope.count(CORPUS, store=store)
    put_key(notes := f"{store}/runs/{run.id}/notes.txt", b"x")
    run.delete()
    assert keys_under(f"{store}/runs") == [notes.removeprefix("s3://")]


def test_delete_says_so_when_s3_denies_it_and_the_run_stays_whole(command, proxy, store):
    denied = b"<DeleteResult><Error><Key>k</Key><Code>AccessDenied</Code></Error></DeleteResult>"
    with proxy.spoiling(of_kind("delete"), denied):
        syntope.count(CORPUS, store=store, name="job")  # which only leaves its scratch behind
        outcome = command("delete", "job", "--store", store)
    assert (outcome.status, outcome.out) == (1, "")
    assert "cannot delete" in outcome.err
    assert counted(store, "job") == WORDS


def test_a_damaged_cache_on_s3_is_rebuilt(store):
    syntope.count(CORPUS, store=store)
    keys = [key for key in keys_under(f"{store}/cache") if key.endswith("window-3/0.arrow")]
    [uri] = [f"s3://{key}" for key in keys]
    whole, content = files.read(uri), buckets.read(uri)
    for damaged in (whole[: len(whole) // 2], bytes(len(whole)), b""):
        files.write(uri, damaged)
        run = syntope.count(CORPUS, store=store)
        assert any("rebuilding" in line for line in run.logs())
        assert buckets.read(uri).equals(content)


def test_a_damaged_copy_of_a_local_input_is_staged_again(store):
    Path("a.txt").write_text("a b\n")
    spec, runs = specs.build("count", {"corpus": "a.txt"}), RunStore(store)

    def staged():
        return staging.staged_manifest(rehearsal.draft(spec, runs), runs).inputs[0]

    first = staged()
    assert staged() == first
    files.write(first["uri"], bytes(4))
    assert files.read(staged()["uri"]) == b"a b\n"


def test_a_heartbeat_is_two_requests(proxy, store):
    runs, to = RunStore(store), Destination("off", detached=False)
    draft = rehearsal.draft(specs.build("count", {"corpus": CORPUS}), runs)
    attempt = submission.record(draft, runs, to)
    journal = Journal(attempt, runs.find(attempt.run), Lines(print))
    with journal.watching():
        before = len(proxy.requests)
        journal._beat()
    assert [request.kind for request in proxy.requests[before:]] == ["list", "put"]
    assert not journal.was_stopped


@pytest.mark.parametrize(("kind", "fault"), [("range", 400), ("range", 403), ("any", 400)])
def test_keys_that_expire_or_lose_their_rights_are_no_bad_input(command, proxy, store, kind, fault):
    def reads_the_corpus(request):
        return kind in (request.kind, "any") and "/corpus" in request.path

    with proxy.spoiling(reads_the_corpus, fault):
        outcome = command("count", CORPUS, "--skip-errors", "--ray", "off", "--store", store)
    assert (outcome.status, faulty_s3.ERRORS[fault] in outcome.err) == (1, True)
    if kind == "range":
        assert not RunStore(store).find("last").bad_input
        syntope.Store(store).run("last").resume()
        assert counted(store) == WORDS


def test_keys_that_s3_does_not_know_are_no_bad_input(command, proxy, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "an-expired-key")
    s3.S3.clear_instance_cache()
    outcome = command("count", f"{CORPUS}/a.txt", "--ray", "off")
    s3.S3.clear_instance_cache()
    assert (outcome.status, "InvalidAccessKeyId" in outcome.err) == (1, True)


def test_an_s3_that_ignores_if_none_match_cannot_hold_a_store(command, proxy, store):
    with proxy.spoiling(of_kind("create"), b"", skip=1):  # each later one is said to be the first
        refusal = command("count", CORPUS, "--ray", "off", "--store", store).refusal
    assert "ignores If-None-Match" in refusal


def test_an_upload_has_even_parts_and_no_crc32(monkeypatch, proxy, store):
    monkeypatch.setattr(s3, "LARGEST_PUT", 5 << 20)
    proxy.requests.clear()
    files.write(f"{store}/small", b"x")
    with files.writer(f"{store}/large") as stream:
        for size in (6 << 20, 5 << 20):
            stream.write(bytes(size))
    sizes = [int(r.headers["Content-Length"]) >> 20 for r in proxy.requests if r.kind == "part"]
    assert sizes == [5, 5, 1]
    assert not [name for r in proxy.requests for name in r.headers if "crc32" in name.lower()]


def test_an_output_on_s3_is_replaced_only_until_someone_uploads_another(command, store):
    syntope.count(CORPUS, ray="off")
    query = ["query", "--format", "csv", "-o", f"{store}/out.csv"]
    assert [command(*query, f"select {n} as n").status for n in (1, 2)] == [0, 0]
    put_key(f"{store}/out.csv", b"n\nedited\n")
    assert "--overwrite" in command(*query, "select 3 as n").refusal
    assert files.read(f"{store}/out.csv") == b"n\nedited\n"
    assert command(*query, "select 3 as n", "--overwrite").status == 0
    assert files.read(f"{store}/out.csv") == b"n\n3\n"


def test_keys_with_two_slashes_are_read(tmp_path):
    with patch("shutil.which", return_value=None), s3_server.server(tmp_path):  # MinIO has none
        put_key(f"{CORPUS}/a//x.txt", b"a b\n")
        put_key(f"{CORPUS}/a/x.txt", b"c d e\n")
        put_key(f"{CORPUS}/y.txt", b"f\n")
        tokens = {"": 6, "/a//x.txt": 2, "/**/*.txt": 6, "//y.txt": 1}
        for name, n in tokens.items():
            assert syntope.count(CORPUS + name, ray="off").metrics["tokens"] == n, name


def test_a_small_job_keeps_its_shuffles_on_its_machine_and_finds_the_same_classes(
    proxy, store, monkeypatch, tmp_path
):
    def classes_and_shuffled(store):
        proxy.requests.clear()
        classes = syntope.induce(CORPUS, classes=3, store=store).table("classes")
        steps = ["/tallies-", "/contexts-", "/patterns-"]
        return classes.rows(), [any(step in r.path for r in proxy.requests) for step in steps]

    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    classes, shuffled = classes_and_shuffled(f"{store}/small")
    assert (shuffled, list(temporary.iterdir())) == ([False] * 3, [])
    monkeypatch.setattr(placement, "LARGEST_SMALL_COUNT", 0)
    assert classes_and_shuffled(f"{store}/large") == (classes, [True] * 3)


def test_a_small_job_reads_back_nothing_and_leaves_counts_for_the_next(proxy, store):
    proxy.requests.clear()
    first = syntope.induce(CORPUS, classes=3, store=store)
    read = [r.path for r in proxy.requests if r.kind in ("get", "range")]
    assert not [path for path in read if "/tables/" in path or "/text/" in path]
    proxy.requests.clear()
    second = syntope.induce(CORPUS, classes=3, store=store)
    written = [r.path for r in proxy.requests if r.kind == "put" and "/cache/" in r.path]
    assert [path.split("/")[-2] for path in written] == ["users"]
    assert second.table("classes").equals(first.table("classes"))


@pytest.mark.parametrize(
    ("lost", "n_entries"), [("/text/0.arrow", 0), ("/window-3/1.arrow", 1), ("/tables/classes/", 2)]
)
def test_a_failed_upload_fails_a_small_job_and_leaves_no_part_of_an_entry_or_a_result(
    proxy, store, lost, n_entries
):
    with proxy.spoiling(of_kind("put", lost), 500), pytest.raises(StorageError, match=lost):
        syntope.induce(CORPUS, classes=3, store=store)
    records = [key for key in keys_under(f"{store}/cache") if key.endswith("entry.record")]
    run = syntope.Store(store).run("last")
    assert (len(records), run.status, run.tables) == (n_entries, "failed", [])
    assert dict(run.resume().table("classes").select("word", "count").rows()) == WORDS


def test_a_checkpoint_goes_up_as_it_was_and_a_failed_upload_is_raised(proxy, store):
    uri, numbers = f"{store}/checkpoint", np.zeros(3)
    with buckets.rewriter(uri) as rewrite:
        for _ in range(2):
            rewrite(pa.record_batch({"n": numbers}))
            numbers += 1
    assert buckets.read(uri)["n"].to_pylist() == [1, 1, 1]
    with (
        proxy.spoiling(of_kind("put"), 500),
        pytest.raises(StorageError),
        buckets.rewriter(uri) as rewrite,
    ):
        rewrite(pa.record_batch({"n": numbers}))
