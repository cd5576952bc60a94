"""Downloads, `export --where`, `query --format`, and the limits of a query."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import syntope
from tests.service.pictured import induction
from tests.service.server.test_http import client

HUNGRY = "select sum(len(range(1000000+i))) from range(170) t(i)"


@pytest.mark.parametrize("format", ["csv", "tsv", "parquet", "npz", "mkcls", "paths"])
def test_a_download_is_what_export_writes(format):
    run = induction(100_000, 4, name="名前")
    run.export("exported", format)
    response = client().get(f"/v1/runs/{run.id}/export?format={format}")
    assert response.content == Path("exported").read_bytes()
    assert "filename*=UTF-8''%E5%90%8D%E5%89%8D" in response.headers["Content-Disposition"]


def test_a_series_of_tag_runs_is_downloaded_and_queried_together(write):
    options = {"partition": write("p.tsv", "a\tX\nb\tY\n"), "ray": "off"}
    first = syntope.tag([write("1.txt", "a a\n"), write("2.txt", "a\n")], **options)
    run = syntope.tag(write("1.txt", "b\n"), after=first, name="day2", **options)
    run.export("all.vrt", series=True)
    assert "export?format=vertical" in client().get("/runs/day2").text
    response = client().get("/v1/runs/day2/export?format=vertical&series=true")
    assert response.content == Path("all.vrt").read_bytes()
    assert 'filename="day2-tokens.vrt"' in response.headers["Content-Disposition"]
    rows = client().post("/v1/query", json={"sql": "select form from day2.tokens"}).json()["rows"]
    assert rows == [{"form": "a"}, {"form": "b"}]


def test_arrays_that_are_streamed_are_those_that_numpy_writes():
    run = induction(100_000, 4)
    run.export("a.npz", "npz")
    with np.load("a.npz") as arrays:
        assert arrays["word"].tolist() == run.table("classes")["word"].to_list()
        np.savez("b.npz", **arrays)
    assert Path("a.npz").read_bytes() == Path("b.npz").read_bytes()


def test_where_and_a_query_give_the_same_rows(command):
    induction(100_000, 4)
    command("export", "last", "--where", "class = 3", "--excel", "-o", "a.csv")
    sql = "select * exclude (run) from classes where class = 3"
    command("query", sql, "--format", "csv", "--excel", "-o", "b.csv")
    download = client().post("/v1/query", json={"sql": sql, "format": "csv", "excel": True})
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes() == download.content
    assert pl.read_csv("a.csv")["class"].to_list() == [3] * 25_000
    refusal = command("export", "last", "--format", "csv", "--where", "kind = 3", "-o", "c").refusal
    assert "kind" in refusal
    assert not Path("c").exists()


def test_a_page_of_a_table_links_to_the_next():
    run, http = induction(2500, 4), client()
    response, sizes = http.get(f"/v1/runs/{run.id}/tables/classes?format=csv"), []
    while True:
        sizes.append(len(pl.read_csv(io.BytesIO(response.content))))
        if "next" not in response.links:
            break
        response = http.get(response.url.join(response.links["next"]["url"]))
    assert sizes == [1000, 1000, 500]


def test_a_pivot_is_one_select():
    induction(20, 2)
    sql = "pivot (select class from classes) on class"
    assert client().post("/v1/query", json={"sql": sql}).json()["rows"] == [{"0": 10, "1": 10}]
    for other in (f"create table t as select 1; {sql}", f"create table t as {sql}"):
        assert "one SELECT" in client().post("/v1/query", json={"sql": other}).json()["error"]


def test_no_column_is_lost_to_a_repeated_name():
    induction(20, 2)
    answer = client().post("/v1/query", json={"sql": "select 1 a, 2 a_2, 3 a"}).json()
    assert list(answer["rows"][0].values()) == [1, 2, 3]


@pytest.mark.parametrize(
    ("sql", "limits", "cause"),
    [
        (HUNGRY, {"query_memory": 400_000_000, "query_seconds": 600}, "Out of Memory"),
        ("select sum(i) from range(10000000000000) t(i)", {"query_seconds": 1}, "over 1 s"),
    ],
)
def test_a_query_is_stopped_at_its_limit_while_others_are_answered(sql, limits, cause):
    induction(20, 2)
    with client(**limits) as http, ThreadPoolExecutor() as pool:
        query = pool.submit(http.post, "/v1/query", json={"sql": sql})
        statuses = set()
        while not query.done():
            statuses.add(http.get("/v1/runs").status_code)
    assert statuses == {200}
    assert cause in query.result().json()["error"]


def test_a_browser_gets_pages_and_refusals_are_counted():
    http, browser = client(token="t"), {"Accept": "text/html"}
    refusal = http.get("/", headers=browser)
    assert (refusal.status_code, "<h1>A password" in refusal.text) == (401, True)
    assert "Basic" in refusal.headers["WWW-Authenticate"]
    assert "error" in http.get("/v1/runs", headers=browser).json()
    http.headers["Authorization"] = "Bearer t"
    assert 'status="401"' in http.get("/metrics").text
    assert "<h1>Runs" in http.get("/runs", headers=browser).text
    refused = http.post("/v1/jobs", json={"kind": "induce", "corpus": "a", "classes": 0})
    assert "--" not in refused.json()["error"]
