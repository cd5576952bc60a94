"""A newcomer's ways from the first page to a result, the full forms, and the list of runs."""

import re

import pytest
from playwright.sync_api import expect

import syntope
from syntope.server import run_list
from syntope_core.store.manifest import Step
from syntope_core.store.runs import RunStore
from syntope_core.store.upkeep import active_runs
from tests import languages, tiny_models
from tests.service.pictured import MARKUP, induction, manifest
from tests.service.server.browsing import fits_a_phone, go_back, lose_reply
from tests.service.server.serving import read_only_application, serving

SENTENCES = languages.sentences(300)
TEXT = languages.text(SENTENCES)
FLAG_OR_PATH = re.compile(r"(?<!\S)--[a-z]|/uploads/|upload:|/pytest-")


@pytest.fixture(autouse=True)
def carry_out(site):
    """The server's jobs wait until this runs them, here, where each saves seconds of imports."""
    site.service.dispatcher.stop()

    def queued():
        store = syntope.Store(site.store)
        return [store.run(run.run) for run in active_runs(site.service.store)]

    yield lambda: [run.cancel().resume(ray="off", progress=False) for run in queued()]
    for run in queued():
        run.cancel()


def upload(page, field, name, content, act=lambda button: button.press("Enter")):
    with page.expect_file_chooser() as chooser:
        act(page.locator(f"[data-name={field}]").get_by_role("button", name="Upload a file"))
    content = content if isinstance(content, bytes) else content.encode()
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": content})


def tap(target):
    target.tap()


def started_run(page):
    """Waits for the page of a run that has not ended, and gives its id."""
    expect(page.get_by_role("button", name="Cancel")).to_be_enabled()
    return re.search(r"/runs/([\w-]+)", page.url)[1]


def speaks_of_the_page(page):
    return not FLAG_OR_PATH.search(page.inner_text("main"))


def test_a_tagger_is_begun_by_keyboard_from_files_that_need_mending(site, page, carry_out):
    page.goto(site.url)
    page.get_by_role("link", name="Make a tagger").press("Enter")
    upload(page, "corpus", "<b>été.txt", f"été ici\n{TEXT}".encode("cp1252"))
    corpus, labels = (page.locator(f"[data-name={name}]") for name in ("corpus", "labels"))
    expect(corpus.locator(".error")).to_contain_text("<b>été.txt, line 1")
    page.get_by_role("button", name="Begin labelling").press("Enter")
    expect(page.locator("#outcome")).to_contain_text("A file cannot be read")
    assert speaks_of_the_page(page)
    corpus.get_by_role("button", name="“Encoding”").press("Enter")
    page.keyboard.type("windows-1252")
    page.keyboard.press("Tab")
    expect(corpus.locator(".cut").first.locator("bdi")).to_have_text(["été", "ici"])

    rows = "".join(f"{words[0]},x,{tag.lower()}\n" for tag, words in languages.LEXICON.items())
    upload(page, "labels", "words.csv", f"word,note,kind\n{rows}")
    labels.get_by_role("button", name="“Tag column”").press("Enter")
    page.keyboard.type("kind")
    page.keyboard.press("Tab")
    expect(labels.locator(".cut small").first).to_have_text("det")
    page.get_by_label("Tags of my own").press("Space")
    page.get_by_label("Your tags").fill("ideophone, proper_noun")
    page.get_by_label("Name optional").fill("Field notes")
    assert page.locator("b").count() == 0

    lose_reply(page, "**/v1/labels")
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_contain_text("does not answer")
    with page.expect_response("**/rounds"):
        page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("Field notes")
    assert len(syntope.Store(site.store).labellings()) == 1
    retrainings = carry_out()
    expect(page.locator("#asked")).not_to_be_empty()
    expect(page.get_by_role("button", name="proper_noun")).to_be_visible()

    page.goto(site.url)
    expect(page.get_by_role("link", name="Field notes")).to_be_visible()
    for path, is_listed in [("/", False), ("/runs", False), ("/runs?retrainings=true", True)]:
        assert {run.id in site.http.get(path).text for run in retrainings} == {is_listed}
    page.get_by_role("link", name="Search a text").press("Enter")
    for _ in range(2):  # past words.csv, which is then not picked
        page.get_by_label("An earlier upload").first.press("ArrowDown")
    expect(page.locator(".picked li > bdi")).to_have_text(["<b>été.txt"])
    expect(page.get_by_label("Encoding", exact=True)).to_be_visible()
    page.get_by_label("Tags", exact=True).press("End")
    page.get_by_label("Encoding", exact=True).fill("windows-1252")
    page.keyboard.press("Enter")
    tagging = site.service.store.find(started_run(page))
    assert tagging.spec["tagger"] in [run.id for run in retrainings if run.kind == "train"]

    page.get_by_role("link", name="Files").press("Enter")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove words.csv").press("Enter")
    expect(page.locator("#outcome")).to_contain_text("the labelling Field notes needs it")
    assert fits_a_phone(page)


def test_two_people_find_classes_in_files_of_one_name_and_a_lost_reply_adds_nothing(
    site, page, phone, carry_out
):
    for person in (page, phone):
        person.goto(f"{site.url}/new/classes")
    lose_reply(phone, "**/v1/uploads?*")
    upload(phone, "corpus", "same.txt", TEXT, tap)
    upload(page, "corpus", "same.txt", TEXT + "one more line\n")
    expect(phone.locator(".picked").first).to_contain_text("Not uploaded")
    phone.get_by_role("button", name="Find the classes").tap()
    expect(phone.locator("#outcome")).to_contain_text("same.txt has not been uploaded")
    phone.get_by_role("button", name="Try again").tap()
    expect(phone.locator(".read").first).to_contain_text("same.txt is read as")
    assert fits_a_phone(phone)
    lose_reply(phone, "**/v1/jobs")
    phone.get_by_role("button", name="Find the classes").tap()
    expect(phone.locator("#outcome")).to_contain_text("does not answer")
    phone.reload()
    for person in (page, phone):  # until then, the button may move
        expect(person.locator(".read").first).to_contain_text("same.txt is read as")
    phone.get_by_role("button", name="Find the classes").tap()
    page.get_by_role("button", name="Find the classes").dblclick()

    ids = [started_run(phone), started_run(page)]
    tokens = {run.id: run.metrics["tokens"] for run in carry_out()}
    assert tokens == dict(zip(ids, [len(TEXT.split()), len(TEXT.split()) + 3], strict=True))
    names = [file["name"] for file in site.http.get("/v1/uploads").json()["uploads"]]
    assert names.count("same.txt") == 2
    expect(phone.locator("#listed tbody tr")).to_have_count(17)
    expect(phone.locator("h1")).to_contain_text("same.txt")
    assert speaks_of_the_page(phone)


def test_a_text_with_no_tagger_is_searched_by_touch(site, phone, carry_out):
    phone.clock.install()
    phone.goto(site.url)
    phone.get_by_role("link", name="Search a text").tap()
    upload(phone, "corpus", "story.txt", "The cat sat. The dog sat too.", tap)
    phone.get_by_role("button", name="Prepare the text").press("Enter")  # in mid-upload
    for kind in ("induce", "tag"):
        expect(phone.locator("h1")).to_have_text(f"{kind} story.txt")
        started_run(phone)
        [run] = carry_out()
        phone.clock.run_for(2000)
    phone.locator("#pattern").fill('"sat"')
    phone.get_by_role("button", name="Search").tap()
    expect(phone.locator("#concordance mark")).to_contain_text(["sat", "sat"])

    again = site.http.get(f"/runs/{run.spec['partition']}?then=search")
    assert again.headers["Location"] == f"{run.id}?then=search"
    phone.goto(f"{site.url}/new/search")
    expect(phone.get_by_role("link", name="story.txt")).to_be_visible()
    upload(phone, "corpus", "gold.conllu", languages.conllu(SENTENCES), tap)
    expect(phone.get_by_label("Tags", exact=True)).to_have_value("own")
    phone.get_by_role("button", name="Prepare the text").tap()
    started_run(phone)
    [run] = carry_out()
    assert (run.kind, run.spec["partition"]) == ("tag", "gold:upos")


def test_a_model_is_studied_on_a_pasted_grid_or_a_treebank(site, page, carry_out):
    tiny_models.save("BertModel", site.folder / "tiny")
    page.goto(f"{site.url}/new/model")
    page.get_by_label("Model", exact=True).fill("tiny")
    pairs = [(a, b) for a in ("w1", "w2") for b in ("w3", "w4")]
    rows = [f"{a}\t{b}\t{a} {b}\n" for a, b in pairs]
    page.get_by_label("Grid", exact=True).fill("article\tnoun\ttext\n" + "".join(rows[:3]))
    page.get_by_role("button", name="Study the model").press("Enter")
    expect(page.locator("#outcome")).to_contain_text("“Missing” fit")
    expect(page.get_by_label("Missing")).to_be_visible()
    page.get_by_label("Grid", exact=True).fill("article\tnoun\ttext\n" + "".join(rows))
    page.get_by_role("button", name="Study the model").press("Enter")
    started_run(page)
    assert [run.metrics["factors"] for run in carry_out()] == [["article", "noun"]]

    go_back(page)
    page.get_by_label("From a treebank").press("Space")
    tokens = "".join(
        f"1\t{a}\t{a}\tDET\t_\t_\t2\tdet\t_\t_\n2\t{b}\t{b}\tNOUN\t_\tNumber={a}\t0\troot\t_\t_\n"
        f"3\tw{n}\tw{n}\tNUM\t_\t_\t2\tdep\t_\t_\n\n"
        for a, b in pairs
        for n in range(10)
    )
    upload(page, "treebank", "a.conllu", tokens)
    expect(page.locator("[data-name=treebank] .cut").first).to_contain_text("NOUN")
    page.get_by_role("button", name="Study the model").press("Enter")
    started_run(page)
    assert [run.metrics["factors"] for run in carry_out()] == [["lemma", "Number"]]


def test_a_form_starts_a_new_run_after_back_and_a_failed_run_reopens_it(site, page, carry_out):
    (site.folder / "late.txt").write_bytes(TEXT.encode() + "été\n".encode("cp1252"))
    page.goto(f"{site.url}/new?kind=count")
    page.get_by_label("Corpus").fill("late.txt")
    page.get_by_label("Name optional").fill("counted")
    expect(page.get_by_label("Encoding", exact=True)).to_be_visible()  # the page has seen why
    page.get_by_label("Dedupe").select_option("yes")
    page.evaluate("window.wasKept = true")
    assert speaks_of_the_page(page)
    failed = []
    for leave in (page.reload, lambda: None, lambda: None):
        page.get_by_role("button", name="Start").press("Enter")
        failed.append(started_run(page))
        with pytest.raises(syntope.InputError, match="not valid UTF-8"):
            carry_out()
        go_back(page)
        expect(page.locator("h1")).to_have_text("New job")
        assert page.evaluate("window.wasKept ?? false") == (len(failed) == 1)
        leave()
    assert len(set(failed)) == 3

    page.goto(f"{site.url}/runs/{failed[-1]}")
    expect(page.locator(".error")).to_contain_text("“Encoding”")
    assert speaks_of_the_page(page)
    page.get_by_role("link", name="Change it and start again").press("Enter")
    expect(page.get_by_label("Dedupe")).to_have_value("yes")
    page.get_by_label("Encoding", exact=True).fill("windows-1252")
    page.keyboard.press("Enter")
    started_run(page)
    [run] = carry_out()
    assert (run.name, run.spec["corpus"], run.spec["dedupe"]) == ("counted", ["late.txt"], True)


def test_a_file_over_the_limit_is_refused_before_it_is_sent(site, phone, monkeypatch):
    monkeypatch.setitem(vars(site.service.settings), "upload_size", 1000)
    sent = []
    phone.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    phone.goto(f"{site.url}/new/classes")
    upload(phone, "corpus", "large.txt", "a" * 2500, tap)
    expect(phone.locator(".picked").first).to_contain_text("It has 2.5 kB, and the limit is 1 kB")
    assert sent == []


def test_ticks_outlast_searches_and_pages_and_a_search_finds_what_is_shown(phone, monkeypatch):
    monkeypatch.setattr(run_list, "RUNS_A_PAGE", 2)
    runs = [
        induction(40, 4, spec={"corpus": [f"/data/{name}.txt"], "case": "fold"})
        for name in ("Français", "Yorùbá", "other")
    ]
    failed = manifest("failed", error=f"{MARKUP} needs --tag-column")
    RunStore("syntope-store").add(failed).end(failed)

    def search(words):
        phone.get_by_role("searchbox").fill(words)
        phone.get_by_role("button", name="Search").tap()
        return phone.locator("tbody tr")

    with serving(read_only_application()) as url:
        phone.goto(f"{url}/?q=YORUBA")
        expect(phone.locator("tbody tr")).to_contain_text(["Yorùbá.txt"])
        expect(search(f"francais {runs[0].created:%Y-%m-%d %H:%M}")).to_contain_text(["Français"])
        phone.get_by_label(f"Compare {runs[0].id}").tap()
        expect(search(f"{MARKUP} tag column")).to_contain_text(["Français", "failed"])
        expect(search("")).to_have_count(3)
        phone.get_by_label(f"Compare {runs[2].id}").tap()
        phone.get_by_role("button", name="Older runs").tap()
        expect(phone.locator("tbody tr")).to_contain_text(["other", "Yorùbá", "Français"])
        assert fits_a_phone(phone)
        phone.get_by_role("button", name="Compare the ticked").tap()
        phone.wait_for_url("**/compare?*")
        assert set(re.findall(r"run=([\w-]+)", phone.url)) == {runs[0].id, runs[2].id}

        phone.goto(f"{url}/runs?before={runs[0].id}")
        expect(phone.locator("#live")).to_contain_text("There are no older runs")
        phone.goto(f"{url}/runs/{runs[0].id}/classes/3?offset=9000")
        expect(phone.locator(".member")).to_have_count(10)


def test_progress_moves_no_button_and_a_second_tap_on_cancel_resumes_nothing(site, phone):
    running = manifest("running")
    attempt = site.service.store.add(running)
    phone.clock.install()
    phone.goto(f"{site.url}/runs/{running.run}")
    cancel = phone.get_by_role("button", name="Cancel")
    place = cancel.bounding_box()
    for step in ("Counting", "Searching for classes, in the third of many sweeps " * 2):
        attempt.beat(running.model_copy(update={"progress": Step(step=step, done=0.5)}))
        phone.clock.run_for(2000)
        expect(phone.locator("#live")).to_contain_text(step)
        assert cancel.bounding_box() == place
    attempt.end(running.model_copy(update={"status": "cancelled"}))
    phone.clock.run_for(2000)
    expect(cancel).to_be_disabled()
    assert cancel.bounding_box() == place


def test_the_sql_page_takes_a_last_comment_and_shows_one_error_at_its_line(site, page):
    page.goto(f"{site.url}/sql")
    for other in ("1", "interval 1 day"):  # DuckDB is asked to write the second as text
        page.locator("#sql").fill(f"select {other},\n 'a'::int --case\n + 1")
        page.locator("#sql").press("Control+Enter")
        expect(page.locator("#answer .error")).to_contain_text("LINE 2:  'a'::int --case")
        page.get_by_text("Download as Parquet").press("Enter")
        expect(page.locator("#saving .error")).to_contain_text("LINE 2:")
        expect(page.locator(".error")).to_have_count(1)
    page.locator("#sql").fill("select 'é;' -- one\n; /* two */ -- three")
    page.locator("#sql").press("Control+Enter")
    expect(page.locator("#answer td")).to_have_text(["é;"])
    expect(page.locator(".error")).to_have_count(0)
