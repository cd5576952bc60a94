"""The routes of labelling: what they keep, and what they refuse."""

import io
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import count
from pathlib import Path

import polars as pl
import pytest
from fastapi.testclient import TestClient

import syntope
from syntope.labellings.records import Annotation
from syntope.server.labelling.project import project_of
from syntope.server.labelling.questions import report
from syntope.server.labelling.rounds import Progress
from syntope_core.io import files
from syntope_jobs.runs.dispatch import Dispatcher
from tests import s3
from tests.service.server.serving import read_only_application, serve_command
from tests.service.server.test_http import client


def counted(write, **options):
    corpus = write("a.txt", "cats eat mice\nmen build houses\n")
    return syntope.count(corpus, ray="off", **options)


def answer_of(number, labeller="labeller-1", **fields):
    return {"id": f"answer-{number:06}", "labeller": labeller} | fields


def labels_in(store, labelling):
    store.export_labels(labelling, "labels.csv")
    return dict(pl.read_csv("labels.csv").iter_rows())


@pytest.mark.parametrize("uri", ["syntope-store", "s3://bucket/store"])
def test_a_killed_server_loses_no_answer_that_it_acknowledged(uri, write, tmp_path_factory):
    acknowledged, enough = [], threading.Event()

    def label(server, path, person):
        for number in count(1000 * person):
            answer = answer_of(number, f"labeller-{person}", word=f"词{number}", tags=["NOUN"])
            try:
                server.request("POST", path, json=answer)
            except ConnectionError:
                return
            acknowledged.append(answer["word"])
            if len(acknowledged) >= 30:
                enough.set()

    with s3.server(tmp_path_factory.mktemp("s3")) if "s3:" in uri else nullcontext():
        run = counted(write, store=uri)
        with ThreadPoolExecutor() as people, serve_command("--store", uri) as server:
            server.request("POST", "/labels", json={"run": run.id})
            path = f"/labels/{run.id}/answers"
            labelling = [people.submit(label, server, path, person) for person in (1, 2)]
            assert enough.wait(120)
            server.process.kill()
        assert [each.result() for each in labelling] == [None, None]
        with serve_command("--store", uri, "--read-only") as server:
            state = server.request("GET", f"/labels/{run.id}").json()
        kept = labels_in(syntope.Store(uri), run.id)
    assert set(acknowledged) <= set(kept)
    assert state["words"] == len(kept)


def test_storing_an_answer_takes_the_same_requests_however_many_there_are(write, monkeypatch):
    run, http, requests = counted(write), client(), []
    http.post("/v1/labels", json={"run": run.id})

    def counting(function):
        def counted_call(uri):
            result = function(uri)
            requests.extend(result if isinstance(result, list) else [uri])
            return result

        return counted_call

    monkeypatch.setattr(files, "names_in", counting(files.names_in))
    monkeypatch.setattr(files, "read", counting(files.read))
    costs = []
    for number in range(20):
        requests.clear()
        http.post(f"/v1/labels/{run.id}/answers", json=answer_of(number, word=f"w{number}"))
        costs.append(len(requests))
    assert costs[-1] == costs[1]


def test_the_reply_to_an_answer_takes_the_same_steps_however_many_there_are(write):
    run, http = counted(write), client()
    http.post("/v1/labels", json={"run": run.id})
    project = project_of(http.app.state.service, run.id)

    def steps_after(n_answers):
        with project.labelling.state() as state:  # in memory only, which is quicker
            for number in range(state.n_answers, n_answers):
                fields = {"word": f"w{number}"} if number % 2 else {"sentence": [f"w{number}"]}
                kind = "word" if number % 2 else "sentence"
                state.apply(Annotation(kind=kind, **answer_of(number, tags=["X"], **fields)))
        lines = []

        def trace(frame, event, argument):
            lines.append(event)
            return trace

        sys.settrace(trace)
        try:
            project.labelling.add(Annotation(kind="word", **answer_of(n_answers, word="a")))
            report(
                project, "labeller-1", "words", Progress.read(project.labelling, project.service)
            )
        finally:
            sys.settrace(None)
        return len(lines)

    steps_after(50)
    assert steps_after(100) > 0.9 * steps_after(10_000)


def test_two_servers_add_to_a_labelling_of_release_0_2_0_and_lose_nothing(write):
    run, servers = counted(write), [client(), client()]
    servers[0].post("/v1/labels", json={"run": run.id})
    for number, time, tag in [(1, 2.0, "NOUN"), (2, 1.0, "ADJ")]:
        old = answer_of(number, kind="word", word="cats", tags=[tag], time=time)
        write(f"syntope-store/labels/{run.id}/answers/{old['id']}.json", json.dumps(old))

    def send_all(server):
        for number in range(2, 20):  # both send each answer, and the first is in the store
            answer = answer_of(number, word=f"w{number}", tags=["X"])
            server.post(f"/v1/labels/{run.id}/answers", json=answer).raise_for_status()

    with ThreadPoolExecutor() as threads:
        list(threads.map(send_all, servers))
    added = {f"w{number}": "X" for number in range(3, 20)}
    assert labels_in(syntope.Store(), run.id) == {"cats": "NOUN"} | added
    assert len(list(Path(f"syntope-store/labels/{run.id}/answers").iterdir())) == 19


def test_answers_are_joined_undone_and_outlive_their_run(write):
    run, http = counted(write), client()
    http.post("/v1/labels", json={"run": run.id})
    for answer in [
        answer_of(1, word="build", tags=["VERB"]),
        answer_of(2, "labeller-2", word="build", tags=["NOUN"]),
        answer_of(3, word="cats", tags=["ADJ"]),
        answer_of(4, undoes="answer-000003"),
        answer_of(3, word="cats", tags=["ADJ"]),  # sent again, as after a lost reply
    ]:
        assert http.post(f"/v1/labels/{run.id}/answers", json=answer).status_code == 200
    store = syntope.Store()
    run.delete()
    store.clean(days=0)
    assert labels_in(store, run.id) == {"build": "VERB, NOUN"}


def test_several_tags_of_ones_own_come_back_from_the_download_as_several(write):
    run, http = counted(write), client()
    http.post("/v1/labels", json={"run": run.id, "tags": ["NN", "VB"]})
    for number, (word, tags) in enumerate({"build": ["NN", "VB"], "eat": ["VB"]}.items()):
        http.post(f"/v1/labels/{run.id}/answers", json=answer_of(number, word=word, tags=tags))
    write("labels.csv", http.get(f"/v1/labels/{run.id}/export").content)
    trained = syntope.train("a.txt", labels="labels.csv", ray="off")
    assert sorted(trained.table("tags")["tag"]) == ["NN", "VB"]


def test_a_declared_tag_among_universal_ones_is_not_refused(write, monkeypatch):
    monkeypatch.setattr(Dispatcher, "wake", lambda self: None)
    run, tags = counted(write), {"cats": "NOUN", "eat": "VERB", "men": "PRON", "mice": "IDEO"}
    http, path = client(), f"/v1/labels/{run.id}"
    http.post("/v1/labels", json={"run": run.id, "tags": [*tags.values()]})
    for number, (word, tag) in enumerate(tags.items()):
        http.post(f"{path}/answers", json=answer_of(number, word=word, tags=[tag]))
    http.post(f"{path}/rounds")
    [train] = (each for each in syntope.Store().runs() if each.kind == "train")
    assert (train.spec["own_tags"], http.get(path).json()["problem"]) == (True, None)


def test_a_tagger_s_successors_keep_its_lemmas(write, monkeypatch):
    monkeypatch.setattr(Dispatcher, "wake", lambda self: None)
    labels = write("words.csv", "word,tag,lemma\ncats,NOUN,cat\neat,VERB,eat\n")
    run = syntope.train([["cats", "eat", "mice"]], labels=labels, lemmas=True, ray="off")
    http = client()
    http.post("/v1/labels", json={"run": run.id, "tags": []})
    http.post(f"/v1/labels/{run.id}/rounds")
    new = {each.kind: each.spec["lemmas"] for each in syntope.Store().runs() if each.id != run.id}
    assert new == {"ask": False, "train": True}


@pytest.mark.parametrize("given", ["-", [["cats", "eat", "mice"]]], ids=["piped", "in memory"])
def test_clean_keeps_a_corpus_that_only_the_store_has_while_it_is_labelled(given, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"cats eat mice\n")))
    run, http = syntope.count(given, ray="off"), client()
    assert http.post("/v1/labels", json={"run": run.id}).status_code == 200
    [[corpus]] = (labelling["corpus"] for labelling in syntope.Store().labellings())
    syntope.Store().clean(days=0)
    run.delete()
    syntope.Store().clean(days=0)
    assert Path(corpus).exists()


@pytest.mark.parametrize(
    "fields",
    [
        {"id": "../../../store", "word": "a"},
        {"word": "a", "tags": ["=1+1"]},
        {"word": "a", "tags": ["two words"]},
        {"sentence": ["a"], "position": 1, "tags": ["NOUN"]},
        {},
    ],
)
def test_a_bad_answer_is_refused(write, fields):
    run, http = counted(write), client()
    http.post("/v1/labels", json={"run": run.id})
    refusal = http.post(f"/v1/labels/{run.id}/answers", json=answer_of(1) | fields)
    assert refusal.status_code in (400, 422)
    assert syntope.Store().labellings()[0]["answers"] == 0


def test_a_new_run_never_joins_an_old_labelling_and_no_two_look_alike(write):
    def begin(run, *tags):
        return http.post("/v1/labels", json={"run": run.id, "tags": tags}).json()["labelling"]

    http, first, second = client(), counted(write), counted(write)
    assert begin(first, "N", "V") == begin(first) == begin(first, "V", "IDEO") == first.id
    assert f'labels/{first.id}"><bdi>a.txt<' in http.get(f"/runs/{second.id}").text
    assert begin(second) == second.id
    assert [each["name"] for each in syntope.Store().labellings()] == ["a.txt (2)", "a.txt"]
    tags = http.get("/v1/labels/a.txt").json()["tags"]
    assert [each["tag"] for each in tags] == ["N", "V", "IDEO"]


def test_labelling_is_guarded_like_a_job(write):
    run = counted(write)
    Path("elsewhere").mkdir()
    assert client(allow=["elsewhere"]).post("/v1/labels", json={"run": run.id}).status_code == 403
    assert client().post("/v1/labels", json={"run": run.id}).status_code == 200
    read_only = TestClient(read_only_application(), "http://127.0.0.1")
    foreign = {"Origin": "http://elsewhere.test"}
    for path, body in {
        "": {"run": run.id},
        f"/{run.id}/answers": answer_of(1, word="cats", tags=["NOUN"]),
        f"/{run.id}/rounds": {},
    }.items():
        assert read_only.post(f"/v1/labels{path}", json=body).status_code == 403
        assert client().post(f"/v1/labels{path}", json=body, headers=foreign).status_code == 403
        assert client(token="t").post(f"/v1/labels{path}", json=body).status_code == 401
    assert read_only.get("/v1/files").status_code == 403
    assert client().get("/v1/files?prefix=/etc/").json() == {"files": []}


def test_a_labelling_of_release_0_2_0_gets_the_tags_of_its_run_that_it_lacked(write):
    run, http = counted(write), client()
    labels = Path(write("words.csv", "word,tag\ncats,jina\neat,kitenzi\n")).absolute()
    options = {"corpus": [str(Path("a.txt").absolute())], "labels": [str(labels)]}
    settings = {"options": options, "staged": [], "tags": ["jina"]}
    write(f"syntope-store/labels/{run.id}/labelling.json", json.dumps(settings))
    assert "kitenzi" in http.get(f"/labels/{run.id}").text
    rename = answer_of(1, kind="rename", tag="kitenzi", to="V")
    http.post(f"/v1/labels/{run.id}/tags", json=rename).raise_for_status()
    for server in (http, client()):
        listed = server.get(f"/v1/labels/{run.id}/labels").json()["labels"]
        assert [row["tags"] for row in listed] == [["V"], ["jina"]]
        tags = server.get(f"/v1/labels/{run.id}").json()["tags"]
        assert [each["tag"] for each in tags] == ["jina", "V"]
