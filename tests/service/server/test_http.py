"""The HTTP API's routes, and the rules that guard them."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import given, settings

import syntope
from syntope_jobs.runs.dispatch import Dispatcher
from tests.service.server.serving import application


def client(**options):
    return TestClient(application(**options), "http://127.0.0.1:8000")


@pytest.fixture
def run(write):
    return syntope.induce(write("a.txt", "the cat runs\nthe dog runs\n"), classes=3, name="pets")


def test_runs_are_filtered_and_paged(run):
    others = [syntope.count("a.txt").id for _ in range(3)]
    http = client()
    first = http.get("/v1/runs", params={"kind": "count", "limit": 2}).json()
    second = http.get("/v1/runs", params={"kind": "count", "before": first["next"]}).json()
    assert [r["run"] for r in first["runs"] + second["runs"]] == others[::-1]
    assert second["next"] is None
    assert http.get("/v1/runs/pets").json() == run.to_dict()
    assert http.get("/v1/runs/pets/logs").json()["lines"][-1].endswith("succeeded")
    assert [http.get(f"/v1/runs/{path}").status_code for path in ("no", "pets/tables/no")] == [
        404,
        404,
    ]
    assert http.post("/v1/runs/pets/resume").status_code == 409
    assert 'syntope_runs{status="running"} 0' in http.get("/metrics").text


@pytest.mark.parametrize("format", ["json", "csv", "arrow", "parquet"])
def test_a_table_comes_in_pages(run, format):
    page = client().get(
        "/v1/runs/pets/tables/classes", params={"format": format, "offset": 1, "limit": 2}
    )
    read = {"csv": pl.read_csv, "arrow": pl.read_ipc_stream, "parquet": pl.read_parquet}
    rows = (
        page.json()["rows"]
        if format == "json"
        else read[format](io.BytesIO(page.content)).to_dicts()
    )
    assert rows == run.table("classes")[1:3].to_dicts()
    assert page.headers["X-Total-Count"] == "4"


def test_a_word_is_looked_up_as_the_run_read_it(run):
    found = client().get("/v1/runs/pets/words", params={"word": "CAT"}).json()
    assert found == run.table("classes").filter(word="cat").to_dicts()[0] | {"classmates": ["dog"]}


def test_one_idempotency_key_makes_one_run_even_at_the_same_moment(run):
    http, job = client(), {"kind": "count", "corpus": "a.txt", "name": "once"}

    def post(job):
        return http.post("/v1/jobs", json=job, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(post, [job] * 4))
    assert {(answer.status_code, answer.json()["run"]) for answer in answers} == {
        (202, syntope.Store().run("once").id)
    }
    assert len(syntope.Store().runs()) == 2
    assert post(job | {"case": "keep"}).status_code == 409
    assert syntope.Store().run("once").wait().status == "succeeded"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": "Bearer secret"}, 200),
        ({"Authorization": "Basic OnNlY3JldA=="}, 200),
        ({"Authorization": "Bearer secret", "Host": "team.example:80"}, 200),
        ({"Authorization": "Bearer secret", "Host": "evil.example"}, 403),
        ({"Authorization": "Bearer secret", "Origin": "http://evil.example"}, 403),
        ({"Authorization": "Bearer secret", "Origin": "http://127.0.0.1:9"}, 403),
        ({"Authorization": "Bearer secret", "Origin": "http://127.0.0.1:8000"}, 200),
    ],
)
def test_token_host_and_origin_are_checked_except_for_health(headers, status):
    http = client(token="secret", allowed_host=["team.example"])
    assert http.get("/v1/runs", headers=headers).status_code == status
    assert http.get("/health", headers=headers).status_code == 200


def test_another_address_needs_a_token(command):
    assert "set SYNTOPE_TOKEN" in command("serve", "--host", "0.0.0.0").refusal


@pytest.mark.parametrize(
    "job",
    [
        {"corpus": "secret/a.txt"},
        {"corpus": "secret/missing.txt"},
        {"corpus": "open/../secret/a.txt"},
        {"corpus": "open-too/a.txt"},
        {"corpus": "*/a.txt"},
        {"corpus": "open/link.txt"},
        {"corpus": "open/*.txt"},
        {"corpus": "open"},
        {"corpus": "file://{here}/secret/a.txt"},
        {"corpus": "s3://bucket/a.txt"},
        {"corpus": "open/a.txt", "store": "open"},
        {"corpus": "open/a.txt", "ray": "127.0.0.1:1"},
        {"kind": "score", "corpus": "open/a.txt", "partition": "secret/a.txt"},
        {"kind": "score", "corpus": "open/a.txt", "partition": "gold:upos:secret/a.txt"},
        {"kind": "embed", "source": "open/grid.yaml", "model": "some/model"},
        {"kind": "embed", "source": "open/a.txt", "model": "secret"},
        {"kind": "embed", "source": "open/a.txt", "model": "open"},
        {"kind": "embed", "source": "open/a.txt", "model": "m", "trust_remote_code": True},
        {"kind": "embed", "source": "open/a.txt", "model": "m", "no_trust_remote_code": False},
        {"kind": "train", "corpus": "open/a.txt", "dictionary": "secret/a.txt"},
        {"kind": "ask", "corpus": "open/a.txt", "tag_map": "open/link.txt"},
    ],
    ids=str,
)
def test_a_job_cannot_reach_outside_what_is_allowed(write, tmp_path, job):
    for folder in ("open", "open-too", "secret"):
        write(f"{folder}/a.txt", "a\tb\n")
    Path("open/link.txt").symlink_to("../secret/a.txt")
    write("open/grid.yaml", "cells: [{f: a, image: ../secret/a.txt}]")
    job = {
        key: value.format(here=tmp_path) if isinstance(value, str) else value
        for key, value in job.items()
    }
    answer = client(allow=["open"]).post("/v1/jobs", json={"kind": "count"} | job)
    assert answer.status_code == 403, answer.text
    assert not syntope.Store().runs()


@pytest.mark.parametrize(
    ("content", "status"),
    [
        ('{"kind": "count", "corpus": "http://127.0.0.1:1/a.txt"}', 400),
        ('{"kind": "count", "corpus": "a\\u0000"}', 400),
        ("[" * 40 + "]" * 40, 400),
        (" " * (2**20 + 1), 413),
    ],
    ids=["url", "nul", "deep", "large"],
)
def test_a_bad_request_is_refused(content, status):
    assert client().post("/v1/jobs", content=content).status_code == status


def test_a_read_only_server_changes_nothing(run):
    http = client(writable=False)
    assert http.get("/v1/runs/pets").status_code == 200
    for path in ("/v1/jobs", "/v1/runs/pets/cancel", "/v1/runs/pets/resume"):
        assert http.post(path, json={"kind": "count", "corpus": "a.txt"}).status_code == 403


def test_a_query_is_limited_in_rows_time_memory_and_reach(run):
    def query(sql, **limits):
        return client(**limits).post("/v1/query", json={"sql": sql}).json()

    assert query("select 1 as n") == {"rows": [{"n": 1}], "truncated": False}
    cut = query("select word from classes order by word desc", query_rows=2)
    assert cut == {"rows": [{"word": "the"}, {"word": "runs"}], "truncated": True}
    assert (
        "took over"
        in query("select sum(range) from range(10000000000000)", query_seconds=0.1)["error"]
    )
    assert (
        "Memory" in query("select list(range) from range(100000000)", query_memory="20MB")["error"]
    )
    assert "disabled" in query("select * from read_text('a.txt')")["error"]


@pytest.mark.parametrize(
    "sql",
    [
        "select * from classes where run = '{id}' or true",
        "select * from classes where run in ('{id}', run)",
        "select * from classes where not run = 'other'",
        "select a.* from classes a where exists (select 1 from classes where run = '{id}')",
        "from classes where run = '{id}' union select * from classes",
        "from query_table('classes')",
    ],
)
def test_narrowing_a_query_to_one_run_never_loses_another(run, sql):
    syntope.induce("a.txt", classes=2)
    assert syntope.Store().query(sql.format(id=run.id))["run"].n_unique() == 2


def test_a_query_about_one_run_reads_no_other_and_damage_hides_no_other(run, write, caplog):
    write(f"syntope-store/runs/{syntope.count('a.txt').id}/manifest.json", "damaged")
    assert len(syntope.Store().query(f"from classes where run = '{run.id}' and count > 0")) == 4
    assert "damaged" not in caplog.text
    assert [found.id for found in syntope.Store().runs()] == [run.id]
    assert "damaged" in caplog.text


def test_schemathesis_finds_no_server_error(run, monkeypatch):
    monkeypatch.setattr(Dispatcher, "wake", lambda self: None)
    schema = schemathesis.openapi.from_asgi(
        "/openapi.json", application(allowed_host=["testserver"])
    )
    operations = [operation.ok() for operation in schema.get_all_operations()]
    assert len(operations) >= 11
    for operation in operations:
        for mode in schemathesis.GenerationMode:

            @settings(max_examples=12)
            @given(operation.as_strategy(generation_mode=mode))
            def answers(case):
                if "run" in (case.path_parameters or {}) and len(str(case.query)) % 2:
                    case.path_parameters |= {"run": "pets", "table": "classes"}
                assert case.call().status_code < 500

            if mode == schemathesis.GenerationMode.POSITIVE or operation.query or operation.body:
                answers()


def test_a_tagger_answers_at_once_even_on_a_read_only_server(run):
    syntope.train("a.txt", labels={"the": "DET", "cat": "NOUN", "runs": "VERB"}, name="tagger")
    http = client(writable=False)
    answers = [
        http.post("/v1/runs/tagger/tag", json=body).json()
        for body in ({"text": "The cat runs"}, {"sentences": [["The", "cat", "runs"]]})
    ]
    [tokens] = answers[0]["sentences"]
    assert [(t["form"], t["tag"]) for t in tokens] == [
        ("The", "DET"),
        ("cat", "NOUN"),
        ("runs", "VERB"),
    ]
    assert [(t["start"], t["end"]) for t in tokens] == [(0, 3), (4, 7), (8, 12)]
    assert answers[1] == {"sentences": [[t | {"start": None, "end": None} for t in tokens]]}
    not_text = [{"text": 1}, {"text": None}, {"sentences": [[True]]}, {"sentences": ["a"]}]
    for body in ({}, [], {"text": "a", "sentences": []}, *not_text):
        assert http.post("/v1/runs/tagger/tag", json=body).status_code == 400
    for content in ("{", "[" * 100_000, r'{"text": "\ud800"}'):
        assert "Invalid JSON" in http.post("/v1/runs/tagger/tag", content=content).text
    assert "only train makes one" in http.post("/v1/runs/pets/tag", json={"text": "a"}).text
    assert http.get("/runs/tagger").status_code == 200
    assert len(syntope.Store().runs()) == 2
