"""The page Finish in a real browser: tagging the text, searching, correcting and downloading it."""

import csv
import html
import io
import json
import re
from pathlib import Path

import polars as pl
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from tests.service.server.browsing import downloaded, fits_a_phone, go_back, lose_reply
from tests.service.server.labelling.conftest import TAG_OF
from tests.service.server.labelling.test_sentences import (
    GLANCE_MS,
    LABELS,
    press,
    without_retraining,
)
from tests.service.server.serving import application


def search(page, pattern):
    page.locator("#pattern").fill(pattern)
    with page.expect_navigation():
        page.locator("#pattern").press("Enter")
    return page.locator(".concordance li")


def test_a_text_is_tagged_corrected_from_a_match_and_downloaded(begin, text, page, phone):
    sentences = [line.split() for line in Path(text).read_text().splitlines()]
    expected = [[TAG_OF[form] for form in sentence] for sentence in sentences]
    labelling = begin(labels=LABELS)
    labelling.retrain()
    expected[0][0] = "NOUN"  # against the word's label, which one sentence does not outweigh
    labelling.answer(sentence=sentences[0], tags=expected[0])

    without_retraining(page).goto(f"{labelling.url}/corpus")
    lose_reply(page, "**/v1/labels/*/corpus", times=2)
    page.locator("#tag-text").press("Enter")
    expect(page.locator("#standing")).to_contain_text("1,800 tokens in 300 sentences are tagged")
    status = labelling.get("/corpus").json()
    assert labelling.http.get(f"/v1/runs/{status['tagger']}").json()["metrics"]["labelled_tokens"]
    examples = page.locator(".searches a")
    for example in examples.all_text_contents()[3::2]:
        assert search(page, example).count()
    search(page, "[tag=NOUN]")
    expect(page.locator("#search .error")).to_contain_text("expected a value in straight quotes")
    expect(page.locator("#search .error")).not_to_contain_text("shell")
    search(page, '[lemma="a"]')
    expect(page.locator("#search .error")).to_have_text("This text has no lemma to test")

    place = next(n for n, sentence in enumerate(sentences) if sentence[3] == "吃")
    search(page, "吃").first.locator("button").press("Enter")
    lose_reply(page, "**/answers*")
    press(page, "j", "b", "Backspace", "Escape")
    expected[place][3] = "ADJ"
    expect(page.locator(".match-tags").first).to_have_text("ADJ")
    expect(page.locator("#standing")).to_contain_text("Out of date")
    assert "\t吃\t_\tADJ\t" in downloaded(page, "CoNLL-U").decode()
    expect(search(page, '[tag="ADJ"]').locator("mark")).to_have_text(["吃"])

    # A colleague corrects the next word by touch, and renames a tag.
    without_retraining(phone).goto(f"{labelling.url}/corpus?pattern=[tag=“ADJ”]")
    assert fits_a_phone(phone)
    phone.locator(".concordance mark").tap()
    phone.wait_for_timeout(GLANCE_MS)
    phone.locator("dialog .word").nth(4).tap()
    phone.locator('#tag-pad [data-tag="ADJ"]').tap()
    expected[place][4] = "ADJ"
    expect(phone.locator("#saving")).to_have_text("All saved")
    page.get_by_role("link", name="Tags", exact=True).click()
    page.wait_for_url("**/tags")
    labelling.change("rename", "NOUN", "jina")
    go_back(page)
    expect(page.locator(".concordance li")).to_have_count(2)
    search(page, '[tag="jina"]')
    expect(page.locator("#concordance h2")).to_have_text("Matches 1 to 50 of 601")
    assert page.locator("b").count() == 0

    def export(format):
        return labelling.get("/corpus/export", format=format)

    expected = [tag.replace("NOUN", "jina") for tags in expected for tag in tags]
    lines = export("conllu").text.splitlines()
    rows = [line.split("\t") for line in lines if line[:1].isdigit()]
    assert [(row[3], row[4]) for row in rows] == [("_", tag) for tag in expected]
    lines = export("vertical").text.splitlines()
    assert [line.split("\t")[1] for line in lines if "\t" in line] == expected
    assert [json.loads(line)["tag"] for line in export("jsonl").text.splitlines()] == expected
    assert pl.read_parquet(export("parquet").content)["tag"].to_list() == expected
    rows = list(csv.DictReader(io.StringIO(downloaded(page, "spreadsheet").decode("utf-8-sig"))))
    assert [row["tag"] for row in rows] == expected
    assert sum(row["is_labelled"] == "true" for row in rows) == 8
    assert not any(row["form"].startswith("=") for row in rows)

    # The tagger has learnt no lemmas, and these are in the downloads all the same.
    lemmas = ["kamusi", *[None] * 5]
    labelling.answer(sentence=sentences[0], tags=expected[:6], lemmas=lemmas)
    for format in ("conllu", "vertical", "csv", "jsonl"):
        assert sum("kamusi" in line for line in export(format).text.splitlines()) == 1

    page.locator("#tag-text").press("Enter")
    expect(page.locator("#standing")).to_contain_text("tagged anew")
    page.goto(labelling.url.replace(f"labels/{labelling.id}", f"runs/{status['run']}/find"))
    expect(page.locator("#standing")).to_contain_text("a tagger that has all the labels")


def test_what_stands_in_the_way_is_said_and_can_be_overcome(begin, site, page):
    rows = (json.dumps({"id": "same", "text": f"the noun{n} re-do."}) + "\n" for n in range(20))
    (site.folder / "posts.jsonl").write_text("".join(rows))
    labelling = begin(corpus=[str(site.folder / "posts.jsonl")], tokenize="unicode")
    without_retraining(page).goto(f"{labelling.url}/sentences")
    expect(page.locator("#idle")).to_contain_text("Label some words first")
    page.goto(f"{labelling.url}/corpus")
    page.locator("#tag-text").click()
    expect(page.locator("#problem")).to_contain_text("at least two different tags")
    assert labelling.http.get(f"/v1/labels/{labelling.id}/corpus/export").status_code == 409
    page.close()

    labelling.answer(word="the", tags=["DET"])
    labelling.answer(word="noun1", tags=["NOUN"])
    labelling.answer(word="re-do", tags=["VERB"])  # so the tagger keeps it whole
    assert "Tag it again, and they get new ids" in labelling.tag_the_text()["problem"]
    status = labelling.tag_the_text()
    assert (status["problem"], status["tokens"], status["is_up_to_date"]) == (None, 80, True)

    # One person saw the word in three tokens, and another as a contraction.
    cut = ["the", "noun0", "re", "-", "do", "."]
    labelling.answer(sentence=cut, tags=["DET", "NOUN", "ADV", "PUNCT", "AUX", "PUNCT"])
    words, typed = ["the", "noun1", "again", "do", "."], [None, None, "re-do", "", None]
    labelling.answer(sentence=words, typed=typed, position=2, tags=["ADV"])
    rows = pl.read_parquet(labelling.get("/corpus/export", format="parquet").content)
    assert rows["form"][:15].to_list() == [*cut, *words, "the", "noun2", "re-do", "."]
    assert rows.filter(tag="ADV").select("start", "end").rows() == [(10, 12), (10, 15)]
    assert "\n3-4\tre-do\t" in labelling.get("/corpus/export").text
    matches = labelling.http.get(f"{labelling.url}/corpus", params={"pattern": '[tag="ADV"]'}).text
    assert re.findall("<mark>(.*?)</mark>", matches) == ["re", "again"]
    assert json.dumps(typed, separators=",:") in html.unescape(matches)
    matches = labelling.http.get(f"{labelling.url}/corpus", params={"pattern": '"again"'}).text
    assert re.findall("<mark>(.*?)</mark>", matches) == ["again"]  # which no tagger has cut so

    reader = TestClient(application(None, False, site.store, read_only=True), "http://127.0.0.1")
    matches = reader.get(f"/labels/{labelling.id}/corpus?pattern=the").text
    assert "Matches 1 to 20 of 20" in matches
    assert 'id="tag-text"' not in matches
    assert reader.post(f"/v1/labels/{labelling.id}/corpus").status_code == 403


def test_keys_that_pass_through_a_list_of_tags_save_only_the_last(begin, page):
    labelling = begin(labels=LABELS)
    tagger = labelling.retrain()
    labelling.change("rename", "VERB", "tendo")
    page.goto(labelling.url.replace(f"labels/{labelling.id}", f"runs/{tagger.id}"))
    page.locator("#sentence").fill("the 猫 吃")
    press(page, "Enter")
    expect(page.get_by_label("The tag of 吃")).to_have_value("tendo")
    page.get_by_label("The tag of the").focus()
    lose_reply(page, "**/answers*")
    press(page, "ArrowDown", "ArrowDown", "Enter", "Tab")
    expect(page.locator("#corrected")).to_contain_text("Saved: the is NOUN")
    assert labelling.get().json()["records"] == 2
