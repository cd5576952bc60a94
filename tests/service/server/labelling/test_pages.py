"""The pages Words, Labels and Tags in a real browser, by keyboard and by touch."""

import pytest
from playwright.sync_api import expect

from tests.service.server.browsing import (
    downloaded,
    fits_a_phone,
    go_back,
    lose_reply,
    lose_request,
)
from tests.service.server.labelling.conftest import TAG_OF

READING_MS = 530  # a little more than the page allows for reading a word
PLACES = "buttons => buttons.map(b => [b.offsetLeft, b.offsetTop, b.offsetWidth].join())"


@pytest.fixture
def labelling(begin):
    return begin()


def asked(page):
    """The word on the screen, once a person could have read it."""
    expect(page.locator("#asked")).not_to_be_empty()
    page.wait_for_timeout(READING_MS)
    return page.inner_text("#asked")


def answer(page, *keys):
    word = asked(page)
    for key in keys:
        page.keyboard.press(key)
    return word


def saved(page):
    expect(page.locator("#saving")).to_contain_text("All saved")


def button(page, tag):
    return page.locator(f'.tag-buttons [data-tag="{tag}"]')


def test_keys_during_a_slow_save_and_a_lost_reply_are_all_stored_once(labelling, page):
    page.goto(labelling.url)
    held = []
    page.route("**/answers*", lambda route: held.append(route), times=1)
    first, second, third = answer(page, "n"), answer(page, "v"), answer(page, "Space")
    fourth = answer(page, "Shift+J", "Shift+N", "Enter")
    expect(page.locator("#saving")).to_have_text("Saving…")
    assert labelling.words() == {}
    held[0].fetch()
    lose_request(page, "**/answers*", times=None)
    held[0].abort()  # it is stored, and the page is not told
    expect(page.locator("#saving")).to_contain_text("4 changes kept in this browser")
    page.unroute("**/answers*")
    saved(page)
    assert labelling.words() == {first: ["NOUN"], second: ["VERB"], fourth: ["ADJ", "NOUN"]}
    assert labelling.get().json()["records"] == 4

    page.get_by_text("Take up the skipped words").press("Enter")
    assert answer(page, "d") == third
    expect(page.locator("#about")).to_have_text("There are no more skipped words.")
    assert (labelling.words()[third], labelling.words("skipped")) == (["DET"], {})


def test_answers_outlast_a_tab_that_is_closed_before_they_are_sent(labelling, page):
    page.goto(labelling.url)
    lose_request(page, "**/answers*", times=None)
    first, second = answer(page, "n"), answer(page, "v", "Backspace")
    assert answer(page, "d") == second
    expect(page.locator("#saving")).to_contain_text("does not answer")
    again = page.context.new_page()
    page.close()
    again.goto(labelling.url)
    assert asked(again) not in (first, second)
    saved(again)
    assert labelling.words() == {first: ["NOUN"], second: ["DET"]}


def test_a_double_tap_labels_one_word_and_no_button_moves(labelling, phone):
    phone.clock.install()  # so that a busy machine cannot put a reading's time between two taps
    phone.set_viewport_size({"width": 390, "height": 664})  # what a phone's browser leaves
    phone.goto(labelling.url)
    first = asked(phone)
    expect(button(phone, "X")).to_be_in_viewport(ratio=1)
    phone.clock.pause_at(phone.evaluate("Date.now()") / 1000 + 60)
    places = phone.locator("#words section:first-child button").evaluate_all(PLACES)
    button(phone, "NOUN").tap()
    button(phone, "NOUN").tap()
    expect(phone.locator("#said")).to_contain_text("NOUN came too soon")
    expect(button(phone, "NOUN")).to_have_attribute("aria-pressed", "true")
    for _ in range(3):  # however long a run of quick taps lasts, none counts
        phone.clock.run_for(350)
        phone.locator("#confirm").tap()
    expect(phone.locator("#said")).to_contain_text("Save came too soon")
    saved(phone)
    assert labelling.words() == {first: ["NOUN"]}
    phone.clock.resume()
    second = asked(phone)
    phone.locator("#confirm").tap()  # the tap has waited, and was not dropped
    labelling.change("add", "IDEO")
    labelling.change("merge", "ADJ", "ADV")
    expect(button(phone, "IDEO")).to_be_visible()
    for _ in range(4):
        now = phone.locator("#words section:first-child button").evaluate_all(PLACES)
        assert now[: len(places)] == places
        last = asked(phone)
        button(phone, "ADJ").tap()
    saved(phone)
    expect(phone.locator("#saving")).to_be_in_viewport(ratio=1)
    assert (labelling.words()[second], labelling.words()[last]) == (["NOUN"], ["ADV"])
    assert fits_a_phone(phone)


def test_two_people_get_different_words_and_each_undoes_their_own(labelling, page, phone):
    page.goto(labelling.url)
    phone.goto(labelling.url)
    mine, theirs = answer(page, "n"), asked(phone)
    phone.route("**/v1/labels/*?labeller=*", lambda route: route.abort())  # its tags go stale
    labelling.change("rename", "VERB", "V")
    labelling.change("add", "VERB")
    lose_reply(phone, "**/answers*")
    button(phone, "VERB").tap()
    expect(phone.locator("#saving")).not_to_contain_text("Not saved")
    saved(phone)
    assert labelling.words() == {mine: ["NOUN"], theirs: ["V"]}
    page.reload()
    assert asked(page) not in (mine, theirs, asked(phone))
    page.keyboard.press("Backspace")
    assert asked(page) == mine
    expect(page.locator("#uses mark").first).to_have_text(mine)
    saved(page)
    assert labelling.words() == {theirs: ["V"]}


def test_a_duplicated_tab_is_another_person_and_back_finds_the_page_alive(labelling, page):
    page.goto(labelling.url)
    first, waiting = answer(page, "n"), asked(page)
    with page.expect_popup() as opened:  # as a duplicated tab does, it gets the session's storage
        page.evaluate("open(location.href)")
    twin = opened.value
    assert answer(twin, "Backspace", "v") not in (first, waiting)
    saved(twin)
    assert labelling.words()[first] == ["NOUN"]
    twin.close()

    page = page.context.new_page()  # a tab that has opened another is never cached
    page.goto(labelling.url)
    stale = asked(page)
    page.evaluate("window.isTheSamePage = true")
    page.get_by_role("link", name="Tags", exact=True).click()
    expect(page.locator("#list li")).to_have_count(17)
    labelling.answer(word=stale, tags=["X"])
    go_back(page)
    page.wait_for_function(
        "() => window.isTheSamePage && labelling.isLoaded && byId('asked').innerText"
    )
    page.wait_for_timeout(READING_MS)
    word = page.evaluate("byId('asked').innerText")
    page.keyboard.press("j")
    page.wait_for_function("() => byId('recent').children.length && !labelling.waiting().length")
    assert (labelling.words()[stale], labelling.words()[word]) == (["X"], ["ADJ"])


def test_a_key_counts_by_what_it_types_or_for_another_script_by_its_place(labelling, page):
    page.goto(labelling.url)
    tag_of = "([key, code]) => tagOfKey(new KeyboardEvent('keydown', {key, code}))?.tag"
    for key, code, tag in [
        (",", "KeyM", None),  # AZERTY
        ("m", "Semicolon", "NUM"),
        ("a", "KeyQ", "AUX"),
        ("т", "KeyN", "NOUN"),
        ("ر", "KeyV", "VERB"),
        ("Dead", "KeyE", None),
    ]:
        assert page.evaluate(tag_of, [key, code]) == tag


@pytest.mark.parametrize("by", ["keyboard", "touch"])
def test_a_label_is_found_seen_changed_and_removed(begin, request, by):
    page = request.getfixturevalue("page" if by == "keyboard" else "phone")

    def press(name):
        control = page.get_by_role("button", name=name).first
        control.press("Enter") if by == "keyboard" else control.tap()

    def choose(tag, key):
        page.keyboard.press(key) if by == "keyboard" else button(page, tag).tap()

    labelling = begin(labels=("w.csv", "word,tag\nété,ADJ\n<b>,DET\n"), name="<i>mine</i>")
    labelling.answer(word="猫", tags=["NOUN"])
    labelling.answer(sentence=["the", "猫", "吃"], tags=["DET", "NOUN", "ADJ"])
    page.goto(f"{labelling.url}/labels")
    expect(page.locator("#list li")).to_have_count(3)
    assert page.locator("main b, main i").count() == 0
    page.get_by_label("Find a word").fill("ETE")
    expect(page.locator("#list li")).to_have_count(1)
    press("été")
    expect(page.locator("#examples mark")).to_have_text(["été"] * 5)
    choose("VERB", "v")
    assert fits_a_phone(page)
    press("Cancel")
    press("été")
    expect(button(page, "ADJ")).to_have_attribute("aria-pressed", "true")
    choose("NOUN", "n")
    assert labelling.get().json()["records"] == 2
    page.keyboard.press("Enter") if by == "keyboard" else press("Save")
    expect(page.locator("#list")).to_contain_text("NOUN")
    press("été")
    press("Remove the label")
    expect(page.locator("#range")).to_have_text("Nothing was found.")
    press("Undo")
    expect(page.locator("#list")).to_contain_text("NOUN")

    page.get_by_label("Find a word").fill("Verb1")
    press("Label the word Verb1")
    expect(page.locator("#edited")).to_have_text("verb1")
    choose("VERB", "v")
    press("Save")
    page.get_by_label("Find a word").fill("")
    page.get_by_role("radio", name="Sentences").check()
    press("吃")
    expect(page.locator("#examples")).to_have_text("the 猫 吃")
    choose("VERB", "v")
    press("Save")
    expect(page.locator("#list .sentence")).to_contain_text("VERB")
    assert '"upos": ["DET", "NOUN", "VERB"]' in downloaded(page, "corrected sentences").decode()
    press("the")
    press("Remove the whole sentence")
    expect(page.locator("#n-sentences")).to_have_text("0")
    assert labelling.words() == {word: [TAG_OF[word]] for word in ("été", "<b>", "猫", "verb1")}


@pytest.mark.parametrize("by", ["keyboard", "touch"])
def test_tags_are_added_renamed_merged_and_separated(begin, request, by):
    page = request.getfixturevalue("page" if by == "keyboard" else "phone")

    def press(name):
        control = page.get_by_role("button", name=name, exact=True)
        control.press("Enter") if by == "keyboard" else control.tap()

    labelling = begin(tags=["N", "V", "NOUN"])
    labelling.answer(word="猫", tags=["N"])
    page.goto(f"{labelling.url}/tags")
    expect(page.locator("#list")).to_contain_text("noun: a thing")
    page.get_by_label("New tag", exact=True).fill("two words")
    press("Add")
    expect(page.locator("#added")).to_contain_text("cannot be a tag")
    page.get_by_label("New tag", exact=True).fill("<b>")
    page.get_by_label("What the new tag is for").fill("<i>sounds</i>")
    lose_reply(page, "**/tags?*")
    press("Add")
    expect(page.locator("#list")).to_contain_text("<i>sounds</i>")
    press("Change V")
    page.get_by_label("Name", exact=True).fill("VERB")
    press("Save")
    expect(page.locator("#outcome")).to_have_text("V is now VERB.")
    press("Change N")
    page.get_by_label("Or merge it into").select_option("NOUN")
    assert fits_a_phone(page)
    press("Merge")
    expect(page.locator("#list")).to_contain_text("includes N")
    assert (labelling.tags(), labelling.words()) == (["VERB", "NOUN", "<b>"], {"猫": ["NOUN"]})
    press("Separate N")
    expect(page.locator("#list li")).to_have_count(4)
    assert labelling.words() == {"猫": ["N"]}
    assert page.locator("main b, main i").count() == 0
    page.goto(f"{labelling.url}/settings")
    page.get_by_label("The labelling's name").fill(f"By {by}")
    press("Rename the labelling")
    expect(page.locator("h1")).to_have_text(f"By {by}")


def test_a_slow_network_shows_no_dead_control_and_drops_nothing_that_is_sent(begin, page):
    labelling = begin(tags=["N"])
    url = f"{labelling.url}/tags"
    before_scripts = labelling.http.get(url).text.partition("<script>")[0]
    page.route(url, lambda it: it.fulfill(body=before_scripts, content_type="text/html"), times=1)
    page.goto(url)
    expect(page.locator("#add-form")).to_be_attached()
    expect(page.locator("#add-form")).to_be_hidden()

    page.goto(url)
    held = []  # until the person has done everything
    page.route(
        "**/tags?*", lambda route: held.append(route) if held is not None else route.fallback()
    )
    box = page.get_by_label("New tag", exact=True)
    for tag in "AB":
        box.fill(tag)
        box.press("Enter")
    box.fill("half typed")
    page.get_by_label("Change N").click()
    page.get_by_label("Name", exact=True).fill("noun")
    page.get_by_label("Name", exact=True).press("Enter")
    page.locator("#cancel").click()
    routes, held = held, None
    for route in routes:
        route.fallback()
    expect(page.locator("#outcome")).to_have_text("N is now noun.")
    assert labelling.tags() == ["noun", "A", "B"]
    expect(box).to_have_value("half typed")


def test_a_double_click_on_a_label_presses_nothing_in_its_dialog(labelling, page):
    labelling.answer(word="猫", tags=["NOUN"])
    page.goto(f"{labelling.url}/labels")
    page.get_by_role("button", name="猫").click()
    page.locator("#remove").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator("#editor")).to_be_visible()
    assert page.evaluate("labelling.waiting()") == []
    assert labelling.words() == {"猫": ["NOUN"]}


def test_a_press_outlasts_a_change_to_its_tag(labelling, page):
    page.goto(labelling.url)
    word = asked(page)
    button(page, "NOUN").hover()
    page.mouse.down()
    labelling.change("rename", "NOUN", "N")
    expect(button(page, "N")).to_be_visible()
    page.mouse.up()
    expect(page.locator("#recent")).to_contain_text(word)
    saved(page)
    assert labelling.words() == {word: ["N"]}
