"""The page Sentences in a real browser, by keyboard and by touch."""

import random
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from syntope.server.labelling.advice import next_work
from syntope_core.tagging.asking.advice import best_work
from tests.service.server.browsing import fits_a_phone, go_back, lose_reply
from tests.service.server.labelling.conftest import TAG_OF

GLANCE_MS = 430  # a little more than the page allows for a double tap
LABELS = ("words.tsv", "".join(f"{word}\t{tag}\n" for word, tag in TAG_OF.items()))
PLACES = "all => all.map(it => JSON.stringify(it.getBoundingClientRect()))"


def without_retraining(page):
    """With so few words, a page would have the tagger retrained after every answer."""
    page.route("**/rounds", lambda route: route.fulfill(status=202, json={}))
    return page


def shown(page):
    """The sentence on the screen, once a person could have looked at it."""
    expect(page.locator(".word").first).to_be_visible()
    page.wait_for_timeout(GLANCE_MS)
    return page.locator(".word .form").all_text_contents()


def tags(page):
    return page.locator(".word .tag").all_text_contents()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def onwards(page):
    return "ArrowLeft" if page.locator(".flowing[dir=rtl]").count() else "ArrowRight"


def stored(labelling, page):
    expect(page.locator("#saving")).to_have_text("All saved")
    rows = labelling.get("/labels", of="sentences").json()["labels"]
    return {tuple(row["sentence"]): row for row in rows}


def test_sentences_are_corrected_skipped_undone_and_reopened_by_keyboard(begin, page):
    labelling = begin(labels=LABELS)
    labelling.retrain()
    without_retraining(page).goto(f"{labelling.url}/sentences")
    first = shown(page)
    expected = [TAG_OF[form] for form in first]
    assert tags(page) == expected
    expect(page.locator("#advice")).to_contain_text("What would help most")

    press(page, "j")
    expect(page.locator("#said")).to_contain_text("First choose the word that should be ADJ")
    press(page, "Home", onwards(page), "j", "End", "x", "Backspace")
    expected[1] = "ADJ"
    assert tags(page) == expected

    # A colleague renames a tag, and a retraining brings other sentences.
    labelling.change("rename", "ADJ", "sifa")
    labelling.retrain()
    expected[1] = "sifa"
    expect(page.locator(".word .tag")).to_have_text(expected)
    assert shown(page) == first

    lose_reply(page, "**/answers*")
    page.evaluate("""() => ["Enter", "Enter", "n"].forEach(key =>
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true})))""")
    second = shown(page)
    assert second != first
    assert page.locator(".word.changed").count() == 0
    assert {it: row["tags"] for it, row in stored(labelling, page).items()} == {(*first,): expected}
    assert labelling.get().json()["records"] == 2

    press(page, "Space")
    third = shown(page)
    press(page, "Backspace")
    assert shown(page) == second
    press(page, "Backspace")
    assert (shown(page), tags(page)) == (first, expected)
    assert stored(labelling, page) == {}
    press(page, "Enter")
    assert shown(page) == second
    press(page, "Space")
    assert shown(page) == third

    expect(page.locator("#tally")).to_have_text("1 confirmed, 1 skipped.")
    page.locator("#done li", has_text="skipped").get_by_text("Reopen").press("Enter")
    expect(page.locator("#said")).to_contain_text("Reopened")
    assert (shown(page), tags(page)) == (second, [TAG_OF[form] for form in second])
    press(page, "Enter")
    assert shown(page) == third
    assert [row["is_confirmed"] for row in stored(labelling, page).values()] == [True, True]
    assert page.locator("b").count() == 0

    tagger = labelling.retrain()
    assert (tagger.metrics["labelled_tokens"], tagger.metrics["corrected_tokens"]) == (12, 0)
    assert tagger.table("tags").filter(tag="sifa")["labelled_tokens"].item() == 1


def test_a_sentence_follows_a_label_that_the_tagger_has_not_learnt_yet(begin):
    labelling = begin(labels=LABELS)
    labelling.retrain()
    labelling.answer(word="|", tags=["SYM", "X"])
    offer = labelling.get("/sentences", labeller="someone").json()
    shown_tags = [offer["names"][token["number"]] for token in offer["sentences"][0]["tokens"]]
    assert shown_tags == ["DET", "NOUN", "SYM", "VERB", "DET", "NOUN"]


def test_two_phones_get_long_sentences_from_the_right_with_many_tags(begin, site, phone, new_page):
    rng, letters = random.Random(0), "אבגדהוזחטיכלמנ"
    words = {a + b + "ים": f"tag{n % 60}" for n, (a, b) in enumerate(
        (a, b) for a in letters for b in letters[:5]
    )}  # fmt: skip
    lines = (" ".join(["Tel", *rng.choices(list(words), k=55)]) + "\n" for _ in range(30))
    (site.folder / "hebrew.txt").write_text("".join(lines))
    labels = ("words.tsv", "".join(f"{word}\t{tag}\n" for word, tag in words.items()))
    labelling = begin(corpus=[str(site.folder / "hebrew.txt")], labels=labels)
    colleague = new_page()
    labelling.retrain()
    for each in (phone, colleague):
        without_retraining(each).goto(f"{labelling.url}/sentences")
    first, colleagues = shown(phone), shown(colleague)
    assert first != colleagues
    cells, buttons = phone.locator(".word"), phone.locator(".moves button, #tag-pad")
    assert cells.nth(0).bounding_box()["x"] > cells.nth(1).bounding_box()["x"]
    assert fits_a_phone(phone)
    assert sum(map(phone.locator("#confirm").bounding_box().get, ["y", "height"])) <= 800

    places = buttons.evaluate_all(PLACES), cells.evaluate_all(PLACES)
    cells.nth(2).tap()
    phone.locator('#tag-pad [data-tag="tag9"]').tap()
    assert (buttons.evaluate_all(PLACES), cells.evaluate_all(PLACES)) == places
    expected = tags(phone)
    assert expected[2] == "tag9"

    phone.locator("#confirm").tap()
    expect(phone.locator("#said")).to_contain_text("The sentence goes on")
    assert stored(labelling, phone) == {}
    cells.last.scroll_into_view_if_needed()
    shown(phone)
    phone.evaluate("() => [1, 2].forEach(() => document.getElementById('confirm').click())")
    expect(phone.locator("#said")).to_contain_text("have only just come")
    assert shown(phone) not in (first, colleagues)
    assert buttons.evaluate_all(PLACES) == places[0]
    assert {it: row["tags"] for it, row in stored(labelling, phone).items()} == {
        (*first,): expected
    }

    press(colleague, "ArrowLeft", "ArrowLeft", "/")
    colleague.keyboard.type("tag5\n")
    assert tags(colleague)[1] == "tag5"
    labelling.answer(sentence=colleagues, tags=["tag1"] * len(colleagues))
    expect(colleague.locator("#said")).to_contain_text("Somebody has answered this sentence")
    assert shown(colleague) == colleagues


def test_lemmas_and_features_are_turned_on_kept_through_back_and_learnt(begin, page):
    labelling = begin(labels=LABELS)
    labelling.retrain()
    without_retraining(page).goto(f"{labelling.url}/sentences")
    first = shown(page)
    page.get_by_label("lemmas", exact=True).press("Space")
    page.get_by_label("features", exact=True).press("Space")
    press(page, "Home", "Tab")
    page.keyboard.type("<i>n")  # which here are no tag's keys
    press(page, "Tab")
    page.keyboard.type("plural\n")
    shown(page)
    press(page, "Enter")
    expect(page.locator("#said")).to_contain_text("Write features as in Case=Nom")
    page.locator("[name=features]").first.fill("Number=Plur case=Nom")
    press(page, "Tab", "Enter")  # the next lemma is offered as the word itself

    page.evaluate("window.isTheSamePage = true")
    page.get_by_role("link", name="Tags", exact=True).click()
    page.wait_for_url("**/tags")
    go_back(page)
    expect(page.locator("#said")).to_contain_text("not confirmed this sentence yet")
    assert page.evaluate("window.isTheSamePage")
    page.reload()
    assert shown(page) == first
    page.locator(".word").last.scroll_into_view_if_needed()
    press(page, "Enter")
    [row] = stored(labelling, page).values()
    assert row["lemmas"] == ["<i>n", first[1], None, None, None, None]
    assert row["features"] == ["Case=Nom|Number=Plur", None, None, None, None, None]

    metrics = labelling.retrain().metrics
    assert (metrics["lemma_labels"], metrics["features_labels"]) == (2, 1)
    page.reload()
    assert shown(page) != first
    expect(page.locator("[name=lemma]").first).not_to_have_value("")

    labelling.answer(sentence=first, position=0, tags=["PRON"])
    [row] = stored(labelling, page).values()
    assert (row["lemmas"][0], row["features"][0]) == ("<i>n", None)  # they went with the old tag


def test_a_word_gets_its_second_tag_by_touch(begin, site, phone):
    rng = random.Random(0)
    nouns, verbs = [f"noun{n}" for n in range(8)], [f"verb{n}" for n in range(8)]
    lines = (
        f"the {rng.choice([*nouns, 'walk'])} will {rng.choice([*verbs, 'walk'])} .\n"
        for _ in range(400)
    )
    (site.folder / "walks.txt").write_text("".join(lines))
    listed = {"the": "DET", "will": "AUX", "walk": "NOUN", ".": "PUNCT"}
    listed |= dict.fromkeys(nouns, "NOUN") | dict.fromkeys(verbs, "VERB")
    labels = ("words.tsv", "".join(f"{word}\t{tag}\n" for word, tag in listed.items()))
    labelling = begin(corpus=[str(site.folder / "walks.txt")], labels=labels)
    phone.goto(f"{labelling.url}/sentences")
    expect(phone.locator("#second-question")).to_contain_text("walk is labelled NOUN")
    expect(phone.locator("#second-question li").first).to_contain_text("will walk")
    shown(without_retraining(phone))
    phone.locator("#has-second").tap()
    stored(labelling, phone)
    assert labelling.words()["walk"] == ["NOUN", "VERB"]
    assert labelling.get("/sentences").json()["second_tags"] == []


@pytest.mark.parametrize("work", ["words", "sentences", "second_tags"])
def test_advice_is_always_work_that_the_pages_offer(work):
    for gains in ({work: 2, "raw_text": 1}, {work: 1, "raw_text": 2}):
        advice = best_work(gains)
        tagger = SimpleNamespace(metrics={"next_work": advice.work, "advice": advice.text})
        assert next_work(tagger)["work"] == work
        assert ("more" in next_work(tagger)["reason"]) == (advice.work == "raw_text")
