"""A linguist's work in a browser, against `syntope serve`."""

import json
import random
from pathlib import Path

import pytest
from playwright.sync_api import expect

import syntope
from syntope_core.store.runs import RunStore
from tests.service.pictured import MARKUP, induction, manifest
from tests.service.server.browsing import downloaded, fits_a_phone
from tests.service.server.labelling.test_pages import asked
from tests.service.server.serving import read_only_application, serve_command, serving

WORDS = {
    "DET": ["the", "这个", "את", "<b>"],
    "NOUN": ["שלום", "كتاب", "猫", "été", "=1+1", *(f"noun{n}" for n in range(20))],
    "VERB": ["吃", "يكتب", *(f"verb{n}" for n in range(20))],
}
TAG_OF = {word: tag for tag, words in WORDS.items() for word in words}
KEY_OF = {"DET": "d", "NOUN": "n", "VERB": "v"}


@pytest.fixture
def corpus(write):
    choice = random.Random(0).choice
    pattern = ["DET", "NOUN", "VERB", "DET", "NOUN"]
    lines = (" ".join(choice(WORDS[tag]) for tag in pattern) + "\n" for _ in range(600))
    return write("mixed.txt", "".join(lines))


def test_from_a_file_to_a_tagger_by_keyboard(new_page, corpus, command):
    with serve_command() as server:
        page = new_page(server.token)
        page.goto(f"{server.url}/new?kind=ask")
        page.get_by_label("corpus").fill("/etc/hostname")
        page.keyboard.press("Enter")
        expect(page.locator("#outcome")).to_contain_text("may read")
        page.get_by_label("corpus").fill("mix")
        expect(page.locator("#files-corpus option")).to_have_text("mixed.txt")
        page.get_by_label("corpus").fill("mixed.txt")
        page.locator("summary").press("Enter")
        page.locator("[name=tokenize]").select_option("spaces")
        assert fits_a_phone(page)
        page.get_by_label("corpus").press("Enter")
        expect(page.get_by_role("button", name="Label words")).to_be_visible()
        page.get_by_role("button", name="Label words").press("Enter")

        words = []
        while len(words) < 20:  # after which a retraining begins by itself
            words.append(asked(page))
            page.keyboard.press(KEY_OF[TAG_OF[words[-1]]])
        assert {"שלום", "猫", "<b>"} & {*words}
        expect(page.locator("#tally")).to_contain_text("20 words labelled here")
        expect(page.locator("#no-estimate")).to_contain_text("the labels have only")
        assert fits_a_phone(page)
        assert page.locator("b").count() == 0
        labelling = page.url

        page.get_by_text("try it").first.press("Enter")
        page.locator("#sentence").fill("את שלום 吃 the 猫")
        page.keyboard.press("Enter")
        expect(page.locator(".tokens")).to_have_attribute("dir", "rtl")
        expect(page.get_by_label("The tag of 吃")).to_have_value("VERB")
        page.get_by_label("The tag of 吃").press("n")
        page.keyboard.press("Enter")
        expect(page.locator("#corrected")).to_contain_text("Saved: 吃 is NOUN")
        assert fits_a_phone(page)
        Path("a.tagger").write_bytes(downloaded(page, "Download the tagger"))
        page.goto(f"{labelling}/labels")
        labels = downloaded(page, "labelled words")
        sentences = downloaded(page, "corrected sentences")

    assert syntope.Tagger.load("a.tagger").tag(["the", "猫", "吃"]) == ["DET", "NOUN", "VERB"]
    assert json.loads(sentences)["upos"] == ["_", "_", "NOUN", "_", "_"]
    command("labels", labelling.rpartition("/")[2], "-o", "labels.csv")
    assert Path("labels.csv").read_bytes() == labels
    Path("sentences.jsonl").write_bytes(sentences)
    trained = syntope.train(
        corpus, tokenize="spaces", labels=["labels.csv", "sentences.jsonl"], ray="off"
    )
    assert (trained.metrics["labelled_words"], trained.metrics["labelled_tokens"]) == (20, 1)


def test_a_job_is_cancelled_and_resumed_from_its_page(new_page, write, prose):
    write("long.txt", prose.read_bytes())
    with serve_command() as server:
        page = new_page(server.token)
        run = server.submit({"kind": "induce", "corpus": "long.txt", "classes": 500})
        page.goto(f"{server.url}/runs/{run.id}")
        page.get_by_role("button", name="Cancel").press("Enter")
        expect(page.locator(".status")).to_have_text("cancelled")
        page.get_by_role("button", name="Resume").press("Enter")
        expect(page.get_by_role("button", name="Cancel")).to_be_enabled()
        server.run(run.id).cancel()
        expect(page.locator(".status")).to_have_text("cancelled")


def test_runs_are_searched_and_compared_and_the_list_keeps_its_focus(page):
    for name in ("שלום.txt", "中文.txt"):
        induction(40, 4, spec={"corpus": [f"/data/{name}"], "case": "fold"})
    with serving(read_only_application()) as url:
        page.clock.install()
        page.goto(url)
        for box in page.get_by_role("checkbox").all():
            box.press("Space")
        RunStore("syntope-store").add(manifest("queued", name="newcomer"))
        page.clock.run_for(2000)
        expect(page.locator("#live")).to_contain_text("newcomer")
        expect(page.locator(":focus")).to_be_checked()
        assert fits_a_phone(page)
        page.get_by_text("Compare the ticked runs").press("Enter")
        expect(page.get_by_role("row", name="V-measure against")).to_contain_text("1")
        assert fits_a_phone(page)
        page.goto(url)
        page.get_by_role("searchbox").fill("中文")
        page.keyboard.press("Enter")
        expect(page.locator("#live td.words bdi")).to_have_text(["中文.txt"])


def test_a_word_leads_to_its_class_which_is_downloaded_whole(page):
    run = induction(10_000, 4)
    with serving(read_only_application()) as url:
        page.goto(f"{url}/runs/{run.id}")
        assert fits_a_phone(page)
        assert page.get_by_text("Label words").count() == 0
        page.locator("#word").fill("שלום")
        page.locator("#found a").first.press("Enter")
        expect(page.locator("h1")).to_contain_text("Class 1")
        expect(page.locator("#neighbours")).to_contain_text(MARKUP)
        assert fits_a_phone(page)
        page.get_by_text("Rarer words").press("Enter")
        expect(page.locator(".member")).to_have_count(500)
        lines = downloaded(page, "Download them all").decode().splitlines()
        assert (len(lines), lines[0][:5], lines[1][:6]) == (2501, "\ufeffword", "שלום,1")
        assert page.goto(f"{url}/runs/{run.id}/classes/4").status == 404


def test_a_report_prints_whole_and_follows_dark_mode(page):
    induction(4000, 48).report("a.html")
    page.goto(Path("a.html").absolute().as_uri())
    colour = "getComputedStyle(document.body).backgroundColor"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(colour) == "rgb(20, 25, 31)"
    assert fits_a_phone(page)
    is_whole = "list => list.scrollHeight <= list.clientHeight"
    assert page.locator("#listed").evaluate(is_whole)  # since a phone shows no scroll bar
    page.set_viewport_size({"width": 1280, "height": 800})
    assert not page.locator("#listed").evaluate(is_whole)
    page.emulate_media(media="print")
    assert page.locator("#listed").evaluate(is_whole)


def test_the_sql_page_shows_values_exactly_and_keeps_its_query(page):
    induction(20, 2)
    sql = """select '你好' as "2", 9007199254740993 as "1", 'nan'::double from range(1500)"""
    with serving(read_only_application()) as url:
        page.goto(f"{url}/sql")
        page.locator("#sql").fill(sql)
        page.reload()
        page.locator("#sql").press("Control+Enter")
        expect(page.locator("#answer")).to_contain_text("The first 1,000 rows")
        cells = page.locator("#answer tbody tr").first.locator("td")
        expect(cells).to_have_text(["你好", "9007199254740993", "nan"])
        assert downloaded(page, "for a spreadsheet").decode().count("你好") == 1500
        assert fits_a_phone(page)
