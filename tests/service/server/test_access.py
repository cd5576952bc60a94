"""Who can use a server that was started with no options, and what its jobs can read."""

import stat
from pathlib import Path

import httpx
import pytest
from fastapi import FastAPI, Request
from playwright.sync_api import expect

import syntope
from syntope_core.errors import InputError
from syntope_jobs.runs.dispatch import Dispatcher
from tests.service.server.serving import read_only_application, serve_command, serving
from tests.service.server.test_http import client


def test_a_server_makes_a_token_that_only_its_user_finds(state_home, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")  # which must not be sent the token
    with serve_command("--read-only") as server, httpx.Client(trust_env=False) as stranger:
        for path in ("/", "/v1/runs", "/metrics", "/?token=", "/?token=wrong"):
            assert stranger.get(server.url + path).status_code == 401
        assert stranger.get(server.link).status_code == 200
        assert syntope.Client(server.url).runs() == []
        assert syntope.Client(server.url.replace("127.0.0.1", "localhost")).runs() == []

        [file] = (path for path in state_home.rglob("*") if path.is_file())
        assert [stat.S_IMODE(each.stat().st_mode) for each in (file, file.parent)] == [0o600, 0o700]
        monkeypatch.setenv("XDG_STATE_HOME", "another-user")
        with pytest.raises(InputError, match="token"):
            syntope.Client(server.url).runs()
        linked = syntope.Client(server.link)
        assert linked.runs() == []
        assert server.token not in repr(linked)
    assert not file.exists()


def test_a_chosen_token_is_neither_printed_nor_stored(state_home, monkeypatch):
    monkeypatch.setenv("SYNTOPE_TOKEN", "chosen-secret")
    with serve_command("--read-only") as server:
        assert server.runs() == []
        assert (server.link, server.token, list(state_home.iterdir())) == (server.url, None, [])


def test_the_link_signs_a_browser_in_and_its_token_reaches_no_other_port(new_page):
    neighbour, seen = FastAPI(), []

    @neighbour.get("/")
    def record(request: Request):
        seen.append(dict(request.headers))

    page = new_page(token=None)
    with serve_command("--read-only") as server, serving(neighbour) as other_port:
        page.goto(server.link)
        assert page.url == f"{server.url}/"
        assert page.reload().status == 200
        page.get_by_role("link", name="SQL").click()
        page.locator("#sql").fill("select 6 * 7")
        page.locator("#sql").press("Control+Enter")
        expect(page.locator("#answer tbody")).to_have_text("42")
        page.evaluate("url => location.assign(url)", other_port)
        page.wait_for_url(f"{other_port}/")
    assert not {"authorization", "cookie", "referer"} & seen[0].keys()


@pytest.fixture
def folder(write, monkeypatch):
    monkeypatch.setattr(Dispatcher, "wake", lambda self: None)
    for name in (".env", ".git/HEAD", "text/.notes.txt", "text/a.txt"):
        write(name, "a\tb\n")
    Path("link.txt").symlink_to(".env")
    Path(".link.txt").symlink_to("text/a.txt")


@pytest.mark.parametrize(
    "job",
    [
        *({"corpus": name} for name in (".env", ".git", ".git/HEAD", ".e*", ".missing")),
        *({"corpus": name} for name in ("text/.notes.txt", "link.txt", ".link.txt")),
        {"kind": "score", "corpus": "text/a.txt", "partition": "./.env"},
        {"kind": "train", "corpus": "text/a.txt", "labels": ".env"},
    ],
    ids=str,
)
def test_a_job_reads_nothing_hidden(folder, job):
    answer = client().post("/v1/jobs", json={"kind": "count"} | job)
    assert answer.status_code == 403, answer.text


def test_hidden_files_are_not_listed_and_do_not_hinder_their_folder(folder):
    http = client()
    for prefix in (".", ".git/", "text/."):
        assert http.get("/v1/files", params={"prefix": prefix}).json() == {"files": []}
    assert "no corpus" in http.post("/v1/jobs", json={"kind": "count", "corpus": "*/HEAD"}).text
    answer = http.post("/v1/jobs", json={"kind": "count", "corpus": "text"})
    assert answer.status_code == 202
    assert ".notes" not in answer.text
    job = {"kind": "count", "corpus": ".git/HEAD"}
    assert client(allow=[".git"]).post("/v1/jobs", json=job).status_code == 202


def test_a_password_in_the_address_is_sent_and_never_shown():
    with serving(read_only_application("the-secret")) as url:
        client = syntope.Client(url.replace("//", "//me:the-secret@"))
        assert client.runs() == []
    assert repr(client) == f"Client({url!r})"
