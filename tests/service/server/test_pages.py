"""The server's pages, as HTML and in a browser."""

from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from syntope.server import run_list
from syntope_core.store.manifest import Step
from syntope_core.store.runs import RunStore
from tests.service.pictured import AWKWARD, MARKUP, induction, manifest
from tests.service.server.serving import TOKEN, read_only_application, serving


@pytest.fixture
def http():
    return TestClient(
        read_only_application(TOKEN),
        "http://127.0.0.1",
        headers={"Authorization": f"Bearer {TOKEN}"},
    )


@pytest.fixture
def url():
    with serving(read_only_application(TOKEN)) as url:
        yield url


def search(page, typed):
    page.locator("#word").fill(typed)
    return page.locator("#found tbody tr").first.locator("td")


@pytest.mark.parametrize("path", ["/", "/runs", "/sql", "/runs/last-one"])
def test_pages_are_guarded(http, path):
    induction(20, 2, name="last-one")
    assert "default-src 'none'" in http.get(path).headers["Content-Security-Policy"]
    assert http.get(path, headers={"Authorization": ""}).status_code == 401
    assert http.get(path, headers={"Host": "elsewhere.test"}).status_code == 403
    assert http.get(path, headers={"Origin": "http://elsewhere.test"}).status_code == 403


def test_runs_come_in_pages_and_a_missing_one_is_named(http, monkeypatch):
    monkeypatch.setattr(run_list, "RUNS_A_PAGE", 1)
    older, newer = (induction(20, 2).id for _ in range(2))
    assert f'name="before" value="{newer}"' in http.get("/").text
    assert older in http.get(f"/?before={newer}").text
    missing = http.get("/runs/<b>")
    assert (missing.status_code, "&lt;b&gt;" in missing.text) == (404, True)


def test_a_report_asks_for_nothing_and_keeps_words_as_text(page):
    induction(400, 8, warnings=[MARKUP], metrics={MARKUP: MARKUP}).report("a.html")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(Path("a.html").absolute().as_uri())
    for word in AWKWARD[:6]:
        expect(page.locator("#listed .words").get_by_text(word, exact=True)).to_be_visible()
        expect(page.locator("#hierarchy svg:visible").get_by_text(word)).to_be_visible()
        expect(search(page, word).first).to_have_text(word)
        page.locator("#word").fill("")
    assert search(page, "שלו").first.locator("bdi").evaluate("e => e.matches(':dir(rtl)')")
    assert search(page, "W13").all_inner_texts()[:4] == ["w13", "387", "5", "6"]
    page.locator("#word").fill("")
    page.locator("#listed button").first.click()
    expect(page.locator("#listed tbody tr").first).to_contain_text("w392")
    page.locator("#confusion svg:visible [aria-label]").first.hover()
    expect(page.locator("#tip")).to_contain_text(MARKUP)
    assert page.locator("b").count() == 0
    assert asked == [page.url]


def test_a_million_words_make_a_small_page_that_can_search_them_all(page, url):
    run = induction(1_000_000, 8)
    assert len(page.goto(f"{url}/runs/{run.id}").body()) < 1_000_000
    expect(page.locator("#classes")).to_contain_text("20,000 most frequent of 1,000,000 words")
    expect(search(page, "W999999").first).to_have_text("w999999")
    search(page, "absent")
    expect(page.locator("#found")).to_contain_text("no such word")


def test_progress_is_live(url, page):
    running = manifest("running", name="slow")
    attempt = RunStore("syntope-store").add(running)
    page.clock.install()
    page.goto(url)
    attempt.beat(running.model_copy(update={"progress": Step(step=MARKUP, done=0.25)}))
    page.clock.run_for(2000)
    expect(page.locator("#live")).to_contain_text(f"{MARKUP}: 25%")
    page.get_by_text("slow").click()
    expect(page.locator("h1")).to_contain_text("slow")
    attempt.end(running.model_copy(update={"status": "failed", "error": MARKUP}))
    page.clock.run_for(2000)
    expect(page.locator(".error")).to_have_text(MARKUP)


def test_the_sql_box_shows_rows_and_errors(url, page):
    induction(20, 2)
    page.goto(f"{url}/sql")
    page.locator("#sql").fill("select word, count from classes order by count desc limit 1")
    page.locator("#ask").click()
    expect(page.locator("#answer td")).to_have_text([MARKUP, "20"])
    page.locator("#sql").fill("drop table runs")
    page.locator("#sql").press("Control+Enter")
    expect(page.locator("#answer .error")).to_contain_text("SELECT")
