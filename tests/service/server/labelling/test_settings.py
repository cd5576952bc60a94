"""Files that join or leave a labelling that has begun; putting it away, and deleting it."""

import re

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

import syntope
from syntope.labellings.records import Annotation
from syntope.server import whole_files
from syntope.server.labelling import rounds
from syntope.server.labelling.project import project_of
from syntope_core.errors import Deleted
from syntope_core.io import files
from syntope_jobs.runs.dispatch import Dispatcher
from tests.s3 import wait_for
from tests.service.server.browsing import fits_a_phone, lose_reply
from tests.service.server.labelling.conftest import Labelling
from tests.service.server.labelling.test_tags import labels_of
from tests.service.server.serving import application


def uploaded(site, name, text):
    return site.http.post("/v1/uploads", params={"name": name}, content=text).json()["file"]


def on_another_server(labelling, site):
    served = application(None, store=site.store, allow=[str(site.folder)])
    return Labelling(TestClient(served, "http://127.0.0.1"), site.store, labelling.id)


def test_added_files_have_the_tags_present_names_and_yield_to_answers(begin, site):
    first = ("first.csv", "word,tag,lemma\nthe,D,a\n猫,N,猫\nété,D,été\n")
    labelling = begin(labels=first, tags=["D", "N", "V"])
    other = on_another_server(labelling, site)
    labelling.answer(word="été", tags=["N"])
    assert len(other.words()) == 3
    labelling.change("rename", "V", "verb")
    labelling.change("add", "V")
    labelling.change("rename", "N", "noun")
    added = {
        "labels": uploaded(site, "more [2].csv", "吃,verb\nnoun1,N\nété,V\n<b>,V\n"),
        "dictionary": uploaded(site, "d.tsv", "noun2\tnom\nverb2\tverb\n"),
    }
    assert labelling.attempt("/files", **added).json()["new_tags"] == ["nom"]
    labelling.change("merge", "nom", "noun")
    tags = {"the": "D", "猫": "noun", "été": "noun", "吃": "verb", "noun1": "noun", "<b>": "V"}
    assert labelling.words() == other.words() == {word: [tag] for word, tag in tags.items()}
    labelling.attempt("/settings", lemmas=True)  # which the first file has had all along
    run = labelling.retrain()
    assert labels_of(run) == {"D": (1, 0), "noun": (3, 0), "verb": (1, 0), "V": (1, 0)}
    [tokens] = run.tagger().tag_with_probabilities([["the", "noun2", "verb2"]])
    assert ([token.tag for token in tokens], tokens[0].lemma) == (["D", "noun", "verb"], "a")

    labelling.change("add", "N")  # which the files have for another tag
    unclear = labelling.attempt("/files", labels=uploaded(site, "third.csv", "noun3,N\n"))
    assert (unclear.status_code, "'N' means 'noun'" in unclear.text) == (409, True)


def test_a_bad_file_changes_nothing_and_one_that_is_gone_can_be_dropped(
    begin, site, text, monkeypatch
):
    labelling = begin(labels=("gone.csv", "the,DET\n"))
    monkeypatch.setattr(whole_files, "LARGEST", 15)
    small, large = (uploaded(site, "w.csv", f"{word},NOUN\n") for word in ("noun1", "noun2"))
    added = labelling.attempt("/files", labels=small).json()["files"]["labels"]
    untagged = uploaded(site, "u.txt", "the\n")
    for status, bad in [
        (400, untagged),
        (400, text),
        (400, large),
        (403, __file__),
        (404, f"{small}x"),
    ]:
        assert labelling.attempt("/files", labels=bad).status_code == status
    assert labelling.get().json()["records"] == 1
    remove = f"/v1/uploads/{small[7:27]}/remove"
    assert site.http.post(remove).status_code == 409
    next(site.folder.glob("*/gone.csv")).unlink()
    labelling.attempt("/files", drop=added[0]).raise_for_status()
    assert labelling.words() == {"noun1": ["NOUN"]}
    labelling.attempt("/files", drop=added[1]).raise_for_status()
    assert (labelling.words(), site.http.post(remove).status_code) == ({}, 200)

    reader = TestClient(application(None, False, site.store, read_only=True), "http://127.0.0.1")
    assert (
        Labelling(reader, site.store, labelling.id).attempt("/files", labels=large).status_code
        == 403
    )
    assert (
        "<button" not in reader.get(f"/labels/{labelling.id}/settings").text.partition("<script")[0]
    )


def test_labels_are_in_utf8_unless_declared_whatever_the_encoding_of_the_text(begin, site):
    text = {"corpus": ("t.txt", "le thé été\n".encode("cp1252")), "encoding": "windows-1252"}
    old = uploaded(site, "old.csv", "thé,NOUN\n".encode("cp1252"))
    labelling = begin(**text)
    labelling.attempt("/files", labels=uploaded(site, "new.csv", "été,NOUN\n"))
    assert "not valid UTF-8" in labelling.attempt("/files", labels=old).text
    assert labelling.words() == {"été": ["NOUN"]}

    labelling = begin(**text, labels=old, encoding_of_labels="windows-1252")
    assert "both as" in labelling.attempt("/files", labels=uploaded(site, "n.csv", "é,X\n")).text
    labelling.attempt("/files", labels=uploaded(site, "marked.csv", "\ufeffété,NOUN\n"))
    assert labelling.words() == {"thé": ["NOUN"], "été": ["NOUN"]}


def test_the_tags_of_an_edited_file_have_the_same_numbers_on_every_server(begin, site):
    labelling = begin(labels=("edited.csv", "the,D\n"))
    next(site.folder.glob("*/edited.csv")).write_text("the,D\n猫,N\n")
    labelling.words()
    tags = labelling.change("add", "V")["tags"]
    assert on_another_server(labelling, site).get().json()["tags"] == tags


def test_a_deleted_labelling_is_gone_with_its_runs_though_others_still_write_to_it(
    begin, site, monkeypatch
):
    store, text = syntope.Store(site.store), uploaded(site, "mistake.txt", "the cat runs\n" * 9)
    own = syntope.count(text, store=site.store, ray="off")
    earlier_runs = {run.run for run in site.service.store.manifests()}
    labelling = begin(run=own.id)
    labelling.answer(word="the", tags=["DET"])
    records = labelling.answer(word="cat", tags=["NOUN"])["records"]
    assert labelling.tag_the_text()["tokens"] == 27
    wait_for(lambda: not labelling.get().json()["is_busy"])
    other = on_another_server(labelling, site)
    in_mid_request = project_of(other.http.app.state.service, labelling.id)

    def delete(records):
        return site.http.post(f"/v1/labels/{labelling.id}/delete", json={"records": records})

    assert "must be put away" in delete(records).text
    records = labelling.attempt("/settings", put_away=True).json()["records"]
    other.answer(word="runs", tags=["VERB"])  # while the first person reads the question
    assert (delete(records).status_code, len(labelling.words())) == (409, 3)
    assert [delete(records + 1).status_code for _ in range(2)] == [200, 410]

    with pytest.raises(Deleted):
        in_mid_request.labelling.add(Annotation(id=own.id, labeller=own.id, kind="word", word="a"))
    monkeypatch.setattr(Dispatcher, "wake", lambda self: None)  # so its jobs stay queued
    rounds.start_round(in_mid_request)
    assert other.attempt("/answers", word="a", tags=["X"]).status_code == 410
    folder = in_mid_request.labelling.folder
    assert list(files.tree(folder)) == [f"{folder}/deleted"]
    assert {run.run for run in site.service.store.manifests()} == earlier_runs

    files.write(f"{folder}/answers/_00000000.json", b"{}")  # as if a deletion had been cut short
    store.clean()
    assert list(files.tree(folder)) == [f"{folder}/deleted"]
    assert site.http.post(f"/v1/uploads/{text[7:27]}/remove").status_code == 200


def test_a_run_whose_labelling_was_deleted_can_begin_another(begin, site, text):
    run = {"run": syntope.ask(text, tokenize="spaces", store=site.store, ray="off").id}
    first = begin(**run)
    first.attempt("/settings", put_away=True)
    site.http.post(f"/v1/labels/{first.id}/delete", json={"records": 1}).raise_for_status()
    second, again = (begin(**run) for _ in range(2))
    assert first.id != second.id == again.id
    assert second.get(labeller="someone").json()["questions"]  # the run's own
    assert first.attempt("/answers", word="the", tags=["DET"]).status_code == 410


def test_on_a_phone_a_file_is_added_and_the_labelling_put_away_brought_back_and_deleted(
    begin, site, phone
):
    labelling = begin(name="<i>Old</i>")
    phone.goto(f"{labelling.url}/settings")
    old = {"name": "old.csv", "mimeType": "text/csv", "buffer": "thé,NOUN\n".encode("cp1252")}
    phone.locator("[data-name=labels] [type=file]").set_input_files(old)
    expect(phone.locator(".read .error")).to_have_text(re.compile("save the file as UTF-8$"))
    phone.get_by_label("Remove old.csv").tap()
    file = {"name": "<b>.csv", "mimeType": "text/csv", "buffer": "the,DET\n猫,IDEO\n".encode()}
    phone.locator("[data-name=labels] [type=file]").set_input_files(file)
    expect(phone.locator("[data-name=labels] .read")).to_contain_text("IDEO")
    phone.get_by_text("Add to the labelling").tap()
    expect(phone.locator("#added")).to_contain_text("Further tags: IDEO")
    expect(phone.locator("#files")).to_contain_text("<b>.csv")
    assert fits_a_phone(phone)

    phone.locator("#put-away").dblclick()
    expect(phone.locator("#whereabouts")).to_have_text("It is put away.")
    labelling.answer(word="吃", tags=["VERB"])  # from a page that was still open
    assert labelling.id not in site.http.get("/").text
    [listed] = (it for it in syntope.Store(site.store).labellings() if it["is_put_away"])
    assert (listed["labelling"], listed["answers"]) == (labelling.id, 1)
    phone.goto(f"{site.url}/labels")
    expect(phone.get_by_text("<i>Old</i>")).to_be_hidden()
    for text in ("Put away (1)", "<i>Old</i>", "Settings", "Bring the labelling back"):
        phone.get_by_text(text, exact=True).first.tap()
    expect(phone.locator("#whereabouts")).to_be_empty()
    assert labelling.id in site.http.get("/").text
    assert len(labelling.words()) == 3

    phone.on("dialog", lambda dialog: dialog.accept())
    phone.get_by_label("Stop using <b>.csv").tap()
    expect(phone.locator("#files li")).to_have_count(0)
    assert labelling.words() == {"吃": ["VERB"]}

    questions = []
    phone.on("dialog", lambda dialog: questions.append(dialog.message))
    expect(phone.locator("#delete")).to_be_hidden()
    phone.locator("#put-away").tap()
    lose_reply(phone, "**/delete")
    phone.locator("#delete").tap()
    expect(phone.locator("#not-deleted")).to_have_text("The server does not answer.")
    expect(phone.locator("#saving")).to_have_text("This labelling has been deleted.")
    phone.locator("#delete").tap()
    expect(phone.locator("h1")).to_have_text("Labellings")
    assert "“<i>Old</i>” for everyone? That removes 1 word and 0 sentences" in questions[0]
    assert labelling.id not in site.http.get("/labels").text
