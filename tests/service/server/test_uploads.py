"""Uploads over HTTP: their limits, their place in the store, and what jobs can do with them."""

import asyncio
import gzip
import socket
import tracemalloc
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from fastapi.testclient import TestClient

import syntope
from syntope.server import limits, whole_files
from syntope_core.io import files
from syntope_core.store.runs import RunStore, new_id
from syntope_jobs import specs
from syntope_jobs.runs import rehearsal
from tests import s3
from tests.service.pictured import manifest
from tests.service.server.serving import TOKEN, application, read_only_application, serving
from tests.service.server.test_http import client

TEXT = b"the cat runs\nthe dog runs\n"
NAMES = {
    "../../store.json": "store.json",
    "C:\\Users\\me\\a.txt": "a.txt",
    "..": "_.",
    ".env": "_env",
    "a.draft": "a.draft",
    "a\x00b\n\u202e.txt": "a_b__.txt",
    "[1]*;<b> %2F#.txt": "[1]*;<b> %2F#.txt",
    "a?versionId=1.txt": "a_versionId=1.txt",
    "e\u0301te\u0301.txt": "été.txt",
    "語" * 200 + ".txt": "語" * 66 + "…" + "語" * 16 + ".txt",
}


def upload(http, name="a.txt", content=TEXT):
    answer = http.post("/v1/uploads", params={"name": name}, content=content)
    assert answer.status_code == 201, answer.text
    return answer.json()


def stored(store="syntope-store"):
    """The files below the store, but for its marker."""
    root = files.absolute(store)
    return {uri.removeprefix(f"{root}/") for uri in files.tree(root)} - {"store.json"}


def checked(job, store="syntope-store"):
    """What a server that allows no folder makes of a job."""
    return rehearsal.draft(specs.build(job.pop("kind"), job), RunStore(store), [])


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    if request.param == "folder":
        yield "syntope-store"
    else:
        with s3.server(tmp_path / "s3"):
            yield "s3://bucket/store"


def test_a_file_of_any_name_goes_whole_to_its_own_place_and_nowhere_else(store, tmp_path):
    http = client(store=store, upload_size=20_000_000)
    sent = [upload(http, name) for name in NAMES]
    assert [file["name"] for file in sent] == list(NAMES.values())
    for file in sent:
        [shown] = http.post("/v1/preview", json={"corpus": file["file"]}).json()["files"]
        assert shown["error"] or shown["sentences"][0] == ["the", "cat", "runs"]
        assert bool(shown["error"]) == file["name"].endswith(".json")

    large = TEXT * 400_000  # several parts on S3
    sent.append(upload(http, "a.txt", large))
    reading = checked({"kind": "count", "corpus": sent[-1]["file"]}, store)
    assert upload(http, "a.txt", large) == sent[-1]
    assert checked({"kind": "count", "corpus": sent[-1]["file"]}, store).inputs == reading.inputs
    assert files.read(reading.inputs[0]["uri"]) == large

    assert http.post("/v1/uploads?name=b.txt", content=iter([large] * 2)).status_code == 413
    assert http.post("/v1/uploads?name=b.txt", content=b"").json() == {"error": "b.txt is empty"}
    assert http.post("/v1/uploads?name=a/", content=TEXT).status_code == 400
    assert stored(store) == {f"uploads/{file['id']}/{file['name']}" for file in sent}
    assert {path.name for path in tmp_path.iterdir()} <= {"syntope-store", "s3"}

    assert sorted(http.get("/v1/uploads").json()["uploads"], key=str) == sorted(sent, key=str)
    for file in sent:
        assert http.post(f"/v1/uploads/{file['id']}/remove").status_code == 200
    assert stored(store) == set()


def test_uploads_are_guarded_as_jobs_are():
    token = {"Authorization": f"Bearer {TOKEN}"}
    http = TestClient(application(TOKEN), "http://127.0.0.1", headers=token)
    read_only = TestClient(read_only_application(), "http://127.0.0.1")
    id = upload(http)["id"]
    for method, path in [
        ("POST", "/v1/uploads?name=b.txt"),
        ("GET", "/v1/uploads"),
        ("POST", f"/v1/uploads/{id}/remove"),
        ("POST", "/v1/preview"),
        ("GET", "/files"),
        ("GET", "/new/tagger"),
    ]:
        for headers, status in [
            ({"Authorization": ""}, 401),
            ({"Host": "elsewhere.test"}, 403),
            ({"Origin": "http://elsewhere.test"}, 403),
        ]:
            assert http.request(method, path, content=TEXT, headers=headers).status_code == status
        assert read_only.request(method, path, content=TEXT).status_code == 403
    assert stored() == {f"uploads/{id}/a.txt"}


def test_a_large_stalled_or_broken_upload_is_refused_before_its_end(monkeypatch):
    def begun(url, header, body=b""):
        connection = socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60)
        start = f"POST /v1/uploads?name=a.txt HTTP/1.1\r\nHost: 127.0.0.1\r\n{header}\r\n\r\n"
        connection.sendall(start.encode() + body)
        return connection

    def answer(connection):
        """All that comes before the server hangs up."""
        with connection, connection.makefile("rb") as stream:
            return stream.read().decode()

    with serving(application(upload_size=1000)) as url:
        assert "at most 1,000 bytes" in answer(begun(url, "Content-Length: 1001"))
        chunk = b"3e9\r\n" + b"a" * 1001 + b"\r\n"
        assert "at most 1,000 bytes" in answer(begun(url, "Transfer-Encoding: chunked", chunk))
        begun(url, "Content-Length: 1000", TEXT).close()
        monkeypatch.setattr(limits, "_ARRIVES_WITHIN", 0.05)
        assert answer(begun(url, "Content-Length: 1000", TEXT)).startswith("HTTP/1.1 408")
    assert stored() == set()


def test_few_uploads_arrive_at_once_and_none_is_seen_before_it_is_whole():
    async def flood():
        begun, may_end = [], asyncio.Event()

        async def slow_body():
            begun.append(True)
            yield TEXT
            await may_end.wait()

        transport = httpx.ASGITransport(application())
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
            posts = [
                asyncio.create_task(http.post("/v1/uploads?name=a.txt", content=slow_body()))
                for _ in range(limits.MOST_HELD + 1)
            ]
            [refused], held = await asyncio.wait(posts, return_when=asyncio.FIRST_COMPLETED)
            assert refused.result().status_code == 429
            while len(begun) < limits.FILES_AT_ONCE:
                await asyncio.sleep(0.01)
            assert (await http.get("/v1/uploads")).json()["uploads"] == []
            assert len(begun) == limits.FILES_AT_ONCE
            may_end.set()
            assert len({answer.json()["file"] for answer in await asyncio.gather(*held)}) == 1

    asyncio.run(asyncio.wait_for(flood(), 60))
    assert len(stored()) == 1


def test_an_upload_is_never_held_whole(write):
    path = write("large.txt", TEXT * 2_000_000)
    with serving(application()) as url:
        server = syntope.Client(url)
        server.upload(write("small.txt", TEXT))
        tracemalloc.start()
        name = server.upload(path)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < path.stat().st_size / 10
    assert checked({"kind": "count", "corpus": name}).inputs[0]["size"] == path.stat().st_size


@pytest.mark.parametrize(
    ("option", "name", "content", "options"),
    [
        ("corpus", "a.csv.gz", gzip.compress("id;text\n1;Un été.\n".encode(), mtime=0), {}),
        ("corpus", "a.txt", "Un été.\r\n".encode("cp1252"), {"encoding": "windows-1252"}),
        ("labels", "a.tsv", "été\tNOUN\r\nun\tDET\r\n".encode("utf-16"), {}),
        ("dictionary", "a.txt", "\\lx été\n\\ps n\n\n\\lx un\n\\ps det\n".encode(), {}),
        ("grid", "a.yaml", 'factors: {a: [un, l], b: [an, été]}\ntemplate: "{a} {b}"'.encode(), {}),
    ],
)
def test_an_upload_is_read_as_the_same_file_is_from_disk(write, option, name, content, options):
    http = client()
    asked = {option: upload(http, name, content)["file"]} | options
    [uploaded] = http.post("/v1/preview", json=asked, headers={"Syntope-Page": "1"}).json()["files"]
    [on_disk] = syntope.preview(**{option: write(name, content)}, **options)["files"]
    assert uploaded == on_disk | {"file": name, "words": list(map(list, on_disk["words"]))}
    assert "été" in str(uploaded["sentences"] + uploaded["words"])


def test_labels_that_unpack_past_the_limit_are_refused_unread(monkeypatch, write):
    monkeypatch.setattr(whole_files, "LARGEST", 10_000)
    http = client()
    text = upload(http, content=TEXT * 1000)["file"]
    labels = upload(http, "words.tsv.gz", gzip.compress(b"cat\tNOUN\n" * 2000))["file"]
    for route, job in [("preview", {}), ("labels", {}), ("jobs", {"kind": "ask"})]:
        for name in (labels, "syntope-store/uploads/*/w*", "syntope-store/uploads"):
            answer = http.post(f"/v1/{route}", json=job | {"corpus": text, "labels": name})
            assert (answer.status_code, " is too large" in answer.text) == (400, True)
    assert http.post("/v1/preview", json={"corpus": text, "dictionary": labels}).is_success
    own = str(write("own.tsv", "cat\tNOUN\n" * 2000))
    assert http.post("/v1/preview", json={"corpus": text, "labels": own}).is_success

    # A labelling reads its files again, and its glob may then find more.
    upload(http, "small.csv", b"cat,NOUN\n")
    begun = http.post("/v1/labels", json={"corpus": text, "labels": "syntope-store/*/*/*.csv"})
    found = f"/v1/labels/{begun.json()['labelling']}/labels"
    assert http.get(found).json()["problem"] is None
    upload(http, "large.csv", b"dog,NOUN\n" * 2000)
    assert "large.csv is too large" in http.get(found).json()["problem"]


def test_on_a_full_disk_nothing_is_half_stored_or_said_to_be_saved(disk):
    http = client(store=str(disk))
    id = http.post("/v1/labels", json={"corpus": upload(http)["file"]}).json()["labelling"]
    filler = upload(http, "b.txt", bytes(990_000))
    before = files.tree(str(disk))
    refused = http.post("/v1/uploads?name=c.txt", content=bytes(100_000))
    assert (refused.status_code, "disk is full" in refused.text) == (507, True)
    assert files.tree(str(disk)) == before

    def answer(n):
        given = {"id": f"answer-{n}", "labeller": "a-person", "word": f"w{n}", "tags": ["X"]}
        return http.post(f"/v1/labels/{id}/answers", json=given).status_code

    statuses = list(map(answer, range(16)))
    assert set(statuses) == {200, 507}
    assert syntope.Store(disk).labellings()[0]["answers"] == statuses.count(200)
    path = f"/v1/labels/{id}/corpus"
    http.post(path)
    assert "disk is full" in s3.wait_for(lambda: http.get(path).json()["problem"])
    http.post(f"/v1/uploads/{filler['id']}/remove").raise_for_status()
    assert set(map(answer, range(16))) == {200}  # as a page sends them again
    assert syntope.Store(disk).labellings()[0]["answers"] == 16


def test_a_job_reads_uploads_and_nothing_else_of_the_store_or_beyond(write, tmp_path):
    write("open/a.txt", TEXT)
    outside = write("secret.png", TEXT)
    own = write("syntope-store/uploads/thesis.txt", TEXT)  # the store shares a user's folder
    http = client(allow=["open"])
    sent = upload(http)
    folder = f"{own.parent}/{sent['id']}"
    for name in [
        own,
        own.parent,
        folder,
        f"{own.parent}/*/*",
        f"{folder}/../../store.json",
        f"upload:{sent['id']}/../../store.json",
        "upload:../store.json",
        "upload:thesis.txt",
        f"upload:{sent['id']}/*",
    ]:
        for route, job in [("jobs", {"kind": "count"}), ("preview", {})]:
            answer = http.post(f"/v1/{route}", json=job | {"corpus": str(name)})
            assert answer.status_code in (403, 404), (name, answer.text)
    for image in (outside, "../../store.json", "../thesis.txt"):
        for name, grid in [
            ("a.yaml", f"cells: [{{f: a, image: {image}}}]"),
            ("a.csv", f"f,image\na,{image}\n"),
        ]:
            job = {"kind": "embed", "source": upload(http, name, grid)["file"], "model": "a/b"}
            assert http.post("/v1/jobs", json=job).status_code == 403
    assert http.post("/v1/uploads/../remove").status_code in (404, 405)
    assert "thesis" not in http.get("/v1/uploads").text


def test_an_upload_stays_while_a_labelling_or_a_run_needs_it(write):
    http, store = client(), RunStore("syntope-store")
    text, labels, waiting = (
        upload(http),
        upload(http, "words.tsv", b"the\tDET\ncat\tNOUN\n"),
        upload(http, "b.txt"),
    )
    begun = {"corpus": text["file"], "labels": labels["file"], "name": "Pets"}
    assert http.post("/v1/labels", json=begun).is_success
    inputs = checked({"kind": "count", "corpus": waiting["file"]}).inputs
    queued = manifest("queued", name="later", inputs=inputs)
    attempt = store.add(queued)
    finished = syntope.count(waiting["file"], ray="off")
    assert finished.metrics["tokens"] == 6

    now = datetime.now(UTC)
    killed, arriving = (
        write(f"syntope-store/uploads/.arriving/{new_id(time)}/file", TEXT)
        for time in (now - timedelta(2), now)
    )
    finished.delete()
    syntope.Store().clean(days=0)
    assert (killed.exists(), arriving.exists()) == (False, True)
    assert len(http.get("/v1/uploads").json()["uploads"]) == 3
    for file, user in [
        (text, "labelling Pets"),
        (labels, "labelling Pets"),
        (waiting, "run later"),
    ]:
        answer = http.post(f"/v1/uploads/{file['id']}/remove")
        assert (answer.status_code, user in answer.text) == (409, True)
    attempt.end(queued.model_copy(update={"status": "cancelled"}))
    assert http.post(f"/v1/uploads/{waiting['id']}/remove").status_code == 200
    refused = http.post("/v1/jobs", json={"kind": "count", "corpus": waiting["file"]})
    assert refused.json() == {"error": "'b.txt' is not among the uploaded files"}


def test_a_file_in_an_allowed_folder_goes_by_its_name_wherever_the_server_began(write):
    for name in ("one/a.txt", "one/sub/b.txt", "one/both.txt", "two/both.txt", "a.txt"):
        write(name, TEXT)
    write("two/classes.tsv", "the\t1\ncat\t2\n")
    allowed = [str(Path(folder).absolute()) for folder in ("one", "two")]
    spec = specs.build("score", {"corpus": ["a.txt", "sub/*.txt"], "partition": "classes.tsv"})
    found = rehearsal.draft(spec, RunStore("syntope-store"), allowed).inputs
    assert {str(Path(file["uri"]).relative_to(Path.cwd())) for file in found} == {
        "one/a.txt",
        "one/sub/b.txt",
        "two/classes.tsv",
    }
    http = client(allow=allowed)
    assert http.get("/v1/files").json()["files"] == ["a.txt", "both.txt", "classes.tsv", "sub/"]
    assert "in several folders" in http.post("/v1/preview", json={"corpus": "both.txt"}).text
