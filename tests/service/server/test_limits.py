"""The limits of the routes that take a body, and answers that take long."""

import asyncio
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import polars as pl
import pytest

import syntope
from tests.service.server.serving import application, serve_command, serving
from tests.service.server.test_http import client

DOCS = Path(__file__).parents[3] / "docs" / "service.md"
MOST_HELD = 64
POSTS = {
    path: operation
    for path, operations in application().openapi()["paths"].items()
    for method, operation in operations.items()
    if method != "get" and path != "/v1/uploads"  # whose limits are in test_uploads.py
}
WITH_A_BODY = [path for path, operation in POSTS.items() if "requestBody" in operation]


def limits_of(path):
    """The bytes that a route takes, and the requests that it works on at once."""
    about = POSTS[path]["requestBody"]["description"]
    kilobytes, at_once = map(int, re.findall(r"\d+", about))
    return 1024 * kilobytes, at_once


@pytest.fixture
def tagger(write):
    labels = {"the": "DET", "cat": "NOUN", "runs": "VERB"}
    return syntope.train(write("a.txt", "the cat runs\nthe dog runs\n"), labels=labels, ray="off")


def test_only_the_routes_with_stated_limits_read_a_body():
    assert len(WITH_A_BODY) >= 5
    for path in WITH_A_BODY:
        size, at_once = limits_of(path)
        row = f"| `{path.replace('labelling', 'id')}` | {size // 1024:,} KiB | {at_once} |"
        assert row in DOCS.read_text()

    def never_read():
        raise AssertionError("a body was read with no limit")
        yield

    for path in POSTS.keys() - WITH_A_BODY:
        assert client().post(path, content=never_read()).status_code == 404


@pytest.mark.parametrize("path", WITH_A_BODY)
def test_a_route_holds_only_so_many_requests_and_frees_their_places(path):
    async def flood():
        arrived = asyncio.Event()

        async def slow_body():
            yield b"["
            await arrived.wait()

        transport = httpx.ASGITransport(application())
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
            posts = [http.post(path, content=slow_body()) for _ in range(MOST_HELD + 1)]
            posts = list(map(asyncio.create_task, posts))
            [refused], held = await asyncio.wait(posts, return_when=asyncio.FIRST_COMPLETED)
            assert refused.result().status_code == 429
            assert (await http.get("/health")).status_code == 200
            arrived.set()
            answers = [*await asyncio.gather(*held), await http.post(path, content=b"[")]
            assert {answer.status_code for answer in answers} <= {400, 404}

    asyncio.run(asyncio.wait_for(flood(), 60))


def filled(size, start, item, end):
    return (start + item * ((size - len(start + end)) // len(item)) + end).encode()


def test_no_body_at_or_past_a_limit_takes_the_server_to_600_megabytes(tagger):
    with (
        serve_command() as server,
        httpx.Client(auth=("", server.token or ""), timeout=120) as http,
    ):
        server.request("POST", "/labels", json={"run": tagger.id})
        for path in WITH_A_BODY:
            url = server.url + path.format(run=tagger.id, labelling=tagger.id)
            size, _ = limits_of(path)
            assert http.post(url, content=b" " * (size + 1)).status_code == 413
            assert http.post(url, content=iter([b" " * size] * 6)).status_code == 413  # chunked
            for body in [
                b"!" * size,
                b"[" * size,
                filled(size, '{"sentences": [[', "1,", "1]]}"),
                filled(size, '{"kind": "count", "corpus": [', "[],", "[]]}"),
                filled(size, '{"text": "', "!", '"}'),
            ]:
                assert http.post(url, content=body).status_code in (400, 413), (path, body[:30])
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 < 600e6


def test_a_long_text_is_tagged_in_batches_as_it_is_whole(tagger):
    text = "The cat runs. A dog!\n\n" * 3000
    whole = [
        [t._asdict() | {"start": t.start, "end": t.end} for t in each]
        for each in tagger.tagger().tag_text(text)
    ]
    http, path = client(), f"/v1/runs/{tagger.id}/tag"
    assert http.post(path, json={"text": text}).json() == {"sentences": whole}
    assert http.post(path, json={"text": ""}).json() == {"sentences": []}
    assert http.post(path, json={"sentences": [[], []]}).json() == {"sentences": [[], []]}


def test_a_query_of_ten_seconds_gives_a_sound_answer_in_every_format(tagger):
    rows_in = {
        "json": lambda content: json.loads(content)["rows"],
        "cells": lambda content: [{"n": int(n)} for [n] in json.loads(content)["table"]["rows"]],
        "jsonl": lambda content: list(map(json.loads, content.splitlines())),
        "csv": lambda content: pl.read_csv(content).to_dicts(),
        "tsv": lambda content: pl.read_csv(content, separator="\t").to_dicts(),
        "parquet": lambda content: pl.read_parquet(io.BytesIO(content)).to_dicts(),
    }

    def ask(format):
        query = {"sql": "select count(*) + count(sleep_ms(10000)) n from range(1)"}
        answer = client().post("/v1/query", json=query | {"format": format})
        assert answer.status_code == 200, answer.text
        return rows_in[format](answer.content)

    with ThreadPoolExecutor(len(rows_in)) as threads:
        assert list(threads.map(ask, rows_in)) == [[{"n": 1}]] * len(rows_in)


def test_the_client_gets_a_querys_whole_result_with_its_types(tagger):
    sql = "select range n, sum(range) over () s, 1 / 0 x, created, spec from range(30), runs"
    with serving(application(query_rows=10)) as url:
        assert syntope.Client(url).query(sql).equals(syntope.Store().query(sql))
