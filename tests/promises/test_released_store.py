"""The second promise: a store that a release wrote opens whole.

Each test has a copy of the store, whose manifests are edited to name the copies of the inputs, with
those files' own time stamps. `Release.copy_store` says exactly what is edited.
"""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal

import syntope
from syntope_core.io import files
from syntope_jobs.runs import submission
from tests import s3
from tests.promises import product, readings
from tests.promises.release import SUBMITTED_JOB, SUBMITTED_KEY, Release
from tests.s3 import wait_for
from tests.service.server.labelling.conftest import Labelling, launch_here
from tests.service.server.serving import application, serve_command

# Metrics that differ between runs of one job: what it found in the caches.
_OF_ONE_RUN = {"counts_reused", "vectors_reused"}


@pytest.fixture
def undisturbed(release, tmp_path):
    """Runs one of the release's jobs in an empty store."""
    release.copy_inputs(tmp_path / "fresh")
    return lambda job: product.run_job(tmp_path / "fresh", release.jobs[job])


def assert_same_results(run, expected):
    assert (run.status, run.tables) == ("succeeded", expected.tables), run.error
    for name in expected.metrics.keys() - _OF_ONE_RUN:
        assert run.metrics[name] == expected.metrics[name], name
    for table in run.tables:
        # The `partition` column holds the run's own name.
        ours, theirs = (r.table(table).drop("partition", strict=False) for r in (run, expected))
        assert_frame_equal(ours, theirs, check_exact=True)


def test_every_table_reads_as_the_release_read_it(release, store):
    assert {run.name or run.id for run in store.runs()} == set(release.readings)
    for name, released in release.readings.items():
        columns = {table: read["columns"] for table, read in released["tables"].items()}
        assert readings.of_run(store, store.run(name), columns) == released, name


def test_the_store_has_a_run_of_every_status_that_lasts(store):
    assert {run.status for run in store.runs()} == {
        "succeeded",
        "failed",
        "cancelled",
        "interrupted",
    }


def test_every_run_is_shown(store, command):
    for run in store.runs():
        shown = command("show", run.id, "--store", "store")
        assert shown.status == 0, shown.err
        name = f" ({run.name})" if run.name else ""
        assert f"{run.kind} {run.id}{name}: {run.status}" in shown.out
        if run.status == "succeeded":
            assert list(run.logs())[-1].endswith("succeeded")


def test_every_run_is_reported_with_the_figures_that_it_had(release, store, tmp_path):
    undrawn = {name for job in release.surface["jobs"].values() for name in job["figures"]}
    for name, released in release.surface["jobs"].items():
        run = store.run(name)
        assert set(released["figures"]) <= set(readings.figure_names(run, tmp_path)), name
        for figure in undrawn & set(released["figures"]):
            run.report("figure.svg", figure)
            assert "<svg" in (tmp_path / "figure.svg").read_text()
            undrawn.remove(figure)


def test_its_classes_serve_as_a_partition(release, store, tmp_path):
    scored = product.run_job(tmp_path, release.jobs["score"])
    released = store.run("induce").metrics["abstraction"]
    assert scored.metrics["abstraction"] == pytest.approx(released)
    tagged = product.run_job(tmp_path, release.jobs["tag"])
    assert tagged.table("tokens")["class"].equals(store.run("tag").table("tokens")["class"])


def test_its_decompositions_give_an_eraser_and_a_classifier(store):
    rows = store.run("embed-grid").table("vectors").filter(layer=0)
    x, nouns = np.array(rows["vector"].to_list()), rows["cell"].list.last().to_numpy()

    def spread_of_means(x):
        return np.ptp([x[nouns == noun].mean(0) for noun in set(nouns)], axis=0).max()

    erase = store.run("decompose").eraser("noun", layer=0)
    assert spread_of_means(erase(x)) < 1e-5 * spread_of_means(x)
    assert (store.run("decompose").classifier("noun", layer=0)(x) == nouns).all()
    assert store.run("decompose").eraser("noun").layer == 1
    assert store.run("decompose-missing").eraser("adjective").rank
    with pytest.raises(syntope.InputError, match="has no layer 2, only 0, 1"):
        store.run("decompose").eraser("noun", layer=2)
    with pytest.raises(syntope.InputError, match="is of embed"):
        store.run("embed-grid").eraser("noun")


def test_its_vectors_serve_as_a_source(release, store, tmp_path):
    decomposed = product.run_job(tmp_path, release.jobs["decompose"])
    # Energies, since the stored shares include the templates' noise.
    found, stored = (
        run.table("energies")["energy"] for run in (decomposed, store.run("decompose"))
    )
    assert found.to_list() == pytest.approx(stored.to_list())


def resume(run, detach):
    assert run.status == "interrupted"
    resumed = run.resume(detach=detach, progress=False).wait()
    assert (resumed.id, resumed.status) == (run.id, "succeeded"), resumed.error
    assert resumed.to_dict()["versions"]["syntope"] == syntope.__version__
    return resumed


@pytest.mark.parametrize("detach", [False, True], ids=["here", "detached"])
def test_an_interrupted_run_resumes_to_what_an_undisturbed_run_gives(store, undisturbed, detach):
    assert_same_results(resume(store.run("interrupted"), detach), undisturbed("induce"))


@pytest.mark.parametrize("detach", [False, True], ids=["here", "detached"])
def test_a_run_for_several_k_keeps_its_finished_child_and_resumes_the_other(
    store, undisturbed, detach
):
    finished, interrupted = (store.run(f"interrupted-several@{k}") for k in (3, 4))
    parent = resume(store.run("interrupted-several"), detach)
    first, second = parent.children()
    assert first.to_dict() == finished.to_dict()
    assert second.id == interrupted.id
    assert_same_results(second, undisturbed("induce-several").children()[1])
    scores = [child.metrics["abstraction"] for child in (first, second)]
    assert parent.table("scores")["abstraction"].to_list() == scores


def test_a_cancelled_run_resumes_from_the_command_line(store, undisturbed, command):
    assert command("resume", "cancelled", "--store", "store", "--json").json["attempt"] == 2
    assert_same_results(store.run("cancelled"), undisturbed("induce"))


def test_a_request_that_is_sent_again_after_an_upgrade_makes_no_second_run(store, tmp_path):
    with product.serving(tmp_path) as http:
        again = syntope.Client(str(http.base_url)).submit(SUBMITTED_JOB, SUBMITTED_KEY)
    assert again.id == store.run("submitted").id


def test_clean_removes_its_caches_and_scratch_and_no_table(release, store, tmp_path):
    def files_in(folder):
        return {path for path in (tmp_path / "store" / folder).rglob("*") if path.is_file()}

    of_runs, disposable = files_in("runs"), files_in("cache") | files_in("scratch")
    assert store.clean(days=0) > 0
    assert files_in("runs") == of_runs
    assert [path for path in disposable if path.exists()] == []


@pytest.mark.parametrize("release", [Release("0.2.0")])
def test_its_labelling_and_its_taggers_give_what_they_gave(release, store, tmp_path):
    assert readings.of_labels(store, tmp_path) == release.labels


@pytest.mark.parametrize("release", [Release("0.2.0")])
@pytest.mark.parametrize("is_on_s3", [False, True], ids=["folder", "S3"])
def test_its_labelling_goes_on_with_every_answer(release, store, tmp_path, is_on_s3, monkeypatch):
    monkeypatch.setattr(submission, "launch", launch_here)
    with s3.server(tmp_path / "s3") if is_on_s3 else nullcontext():
        if is_on_s3:
            for path in filter(Path.is_file, Path(store.uri).rglob("*")):
                files.write(f"s3://bucket/{path.relative_to(tmp_path)}", path.read_bytes())
            store = syntope.Store("s3://bucket/store")
        served = application(store=store.uri)
        labelling = Labelling(
            TestClient(served, "http://127.0.0.1"), store.uri, store.run("ask").id
        )
        opened = labelling.get().json()
        labelling.answer(word="dog", tags=["NOUN"])
        labelling.change("rename", "DET", "ART")
        tags = labelling.retrain().table("tags")["tag"]
        state, words = labelling.get().json(), readings.of_labels(store, tmp_path)["words"]
        served.state.service.dispatcher.stop()
    assert [opened[count] for count in ("words", "skipped", "sentences")] == [4, 1, 1]
    assert opened["questions"][0]["examples"]
    assert [estimate["labelled_words"] for estimate in state["estimates"]] == [4, 5]
    assert words == release.labels["words"] | {"dog": "NOUN", "the": "ART"}
    assert sorted(tags) == ["ADJ", "ART", "NOUN", "VERB"]


@pytest.mark.parametrize("release", [Release("0.2.0")])
def test_its_labelling_is_finished_and_downloaded_with_its_correction(release, store, monkeypatch):
    """The recorded correction is moved to a sentence of the text, and given an unlikely tag."""

    def sentences(tokens, column):
        return tokens.group_by("sentence", maintain_order=True).agg(column)[column].to_list()

    text = sentences(store.run("tag").table("tokens"), "form")
    chosen = next(sentence for sentence in text if sentence[0] == "the")
    [answer] = Path(store.uri).glob("labels/*/answers/answer-9.json")
    moved = {"sentence": chosen, "position": 0, "tags": ["VERB"]}
    answer.write_text(json.dumps(json.loads(answer.read_text()) | moved))
    monkeypatch.setattr(submission, "launch", launch_here)
    served = application(store=store.uri)
    labelling = Labelling(TestClient(served, "http://127.0.0.1"), store.uri, store.run("ask").id)
    status = labelling.tag_the_text()
    served.state.service.dispatcher.stop()
    assert (status["problem"], status["is_up_to_date"]) == (None, True)
    tokens = pl.read_parquet(labelling.get("/corpus/export", format="parquet").content)
    assert sentences(tokens, "form") == text
    pairs = zip(text, sentences(tokens, "tag"), strict=True)
    of_the = {(forms == chosen, tags[0]) for forms, tags in pairs if forms[0] == "the"}
    assert of_the == {(True, "VERB"), (False, "DET")}


@pytest.mark.parametrize("release", [Release("0.2.0")])
def test_its_pins_hold_in_a_run_that_starts_from_it(release, store, tmp_path):
    job = release.jobs["induce-started"] | {"start": "induce-pinned"}
    classes = dict(product.run_job(tmp_path, job).table("classes").select("word", "class").rows())
    assert classes["follows"] == classes["cat"] != classes["sees"]


@pytest.mark.parametrize("release", [Release("0.1.0")])
def test_it_can_be_labelled_and_stays_whole(release, store, tmp_path):
    with serve_command("--store", store.uri) as server:
        begun = server.request("POST", "/labels", json={"run": "induce"}).json()
        path = f"/labels/{begun['labelling']}"
        words = store.run("induce").table("classes")["word"]
        for word, tag in zip(words, ["NOUN", "VERB"], strict=False):
            answer = {"id": f"answer-{tag}", "labeller": "labeller", "word": word, "tags": [tag]}
            server.request("POST", f"{path}/answers", json=answer)
        server.request("POST", f"{path}/rounds")
        wait_for(lambda: not server.request("GET", path).json()["is_busy"])
        state = server.request("GET", path).json()
    assert (state["problem"], state["estimates"][0]["labelled_words"]) == (None, 2)
    for name, released in release.readings.items():
        columns = {table: read["columns"] for table, read in released["tables"].items()}
        assert readings.of_run(store, store.run(name), columns) == released, name
