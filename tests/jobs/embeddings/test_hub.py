"""A failure of the hub is retried or reported, and never changes a model's vectors."""

import json
import shutil
import threading
import time
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_api, hf_hub_download
from pytest import approx

import syntope
from syntope_core.models import loading
from syntope_core.models.request import ModelRequest
from tests import tiny_models
from tests.jobs.embeddings.test_decompose import matrix
from tests.mock_hub import HANG_UP, NAME, Hub

TEXTS = ["w1 w2", "w3", "w1 w2 w3 w4 w5"]
FILES = [
    "modules.json",
    "sentence_bert_config.json",
    "1_Pooling/config.json",
    "2_Dense/model.safetensors",
    "tokenizer_config.json",
    "model.safetensors",
]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A model's folder, and its own vectors for the texts."""
    folder = tmp_path_factory.mktemp("published") / "model"
    return folder, tiny_models.save_sentence_encoder(folder).encode(TEXTS)


@pytest.fixture
def hub(monkeypatch, tmp_path, write, published):
    """The hub of this process, with an empty cache and no pauses between retries."""
    write("cells.json", json.dumps({"factors": {"text": TEXTS}}))
    with Hub() as server:
        server.push(published[0])
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        # huggingface_hub reads HF_ENDPOINT and HF_HOME once, when it is imported.
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(hf_api.api, "endpoint", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        sleep = time.sleep
        monkeypatch.setattr(time, "sleep", lambda seconds: sleep(seconds / 1000))
        yield server
        server.shutdown()


def vectors(**options):
    return matrix(syntope.embed("cells.json", model=NAME, **options).table("vectors"))


def failing(file, fault):
    return lambda method, path: fault if path.split("/", 5)[-1] == file else None


def disconnect(hub):
    hub.shutdown()
    hub.server_close()


@pytest.mark.parametrize("fault", [503, HANG_UP])
def test_one_failure_of_each_request_changes_nothing(hub, published, fault):
    hub.fault = lambda *request: fault if hub.requests.count(request) == 1 else None
    assert vectors() == approx(published[1], abs=1e-6)


def test_a_file_does_not_use_up_the_retries_of_another(hub, published):
    def fails_twice(method, path):
        is_download = method == "GET" and "/resolve/" in path
        return 503 if is_download and hub.requests.count((method, path)) <= 2 else None

    hub.fault = fails_twice
    assert vectors() == approx(published[1], abs=1e-6)


@pytest.mark.parametrize(
    ("file", "fault"),
    [*((file, 503) for file in FILES), ("modules.json", 404), ("model.safetensors", HANG_UP)],
)
def test_a_file_that_keeps_failing_is_the_hubs_error_and_leaves_no_trace(
    command, hub, published, file, fault
):
    hub.fault = failing(file, fault)
    failed = command("embed", "cells.json", "--model", NAME)
    assert failed.status == 1
    assert "could not be downloaded from the hub" in failed.err
    assert "Traceback" not in failed.err
    hub.fault = failing(None, None)
    assert vectors() == approx(published[1], abs=1e-6)


@pytest.mark.parametrize("fault", [500, 429, HANG_UP])
def test_a_hub_that_is_down_is_not_said_to_lack_the_model(command, hub, fault):
    hub.fault = lambda *_: fault
    failed = command("embed", "cells.json", "--model", NAME)
    assert failed.status == 1
    assert "could not be downloaded from the hub" in failed.err


def test_every_file_comes_from_one_commit_while_the_branch_moves(hub, published):
    first = hub.main
    shutil.copytree(published[0], "later")
    pooling = Path("later/1_Pooling/config.json")
    pooling.write_text(pooling.read_text().replace('"cls"', '"mean"'))

    def push_after_the_first_request(*_):
        hub.push("later")

    hub.fault = push_after_the_first_request
    run = syntope.embed("cells.json", model=NAME)
    assert run.metrics["revision"] == first
    assert matrix(run.table("vectors")) == approx(published[1], abs=1e-6)
    assert vectors() != approx(published[1], abs=1e-3)
    assert vectors(revision=first) == approx(published[1], abs=1e-6)


@pytest.mark.parametrize("how", ["offline", "no network", "hub down"])
def test_a_downloaded_model_needs_no_hub(monkeypatch, hub, published, how):
    vectors(store="first")
    if how == "offline":
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    elif how == "no network":
        disconnect(hub)
    else:
        hub.fault = lambda *_: 503
    assert vectors() == approx(published[1], abs=1e-6)


def test_a_copy_that_sentence_transformers_downloaded_is_read_offline(monkeypatch, hub, published):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(NAME)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    run = syntope.embed("cells.json", model=NAME)
    assert matrix(run.table("vectors")) == approx(published[1], abs=1e-6)
    with pytest.raises(syntope.InputError, match="over the model's 6 tokens"):
        syntope.embed({"factors": {"text": ["w1", "w1 " * 6]}}, model=NAME)


def test_a_partial_copy_does_not_pass_for_a_plain_encoder(command, monkeypatch, hub, published):
    for file in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        hf_hub_download(NAME, file)
    words = ["embed", "cells.json", "--model", NAME, "--json"]
    hub.fault = lambda *_: 503
    assert command(*words).status == 1

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "no copy that is known to be whole" in command(*words).refusal

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    hub.fault = failing("modules.json", 503)
    assert command(*words).status == 1
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "no copy that is known to be whole" in command(*words).refusal

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    hub.fault = failing(None, None)
    assert vectors() == approx(published[1], abs=1e-6)


@pytest.mark.parametrize("is_mirror", [False, True])
def test_only_one_set_of_weights_is_downloaded_with_all_its_shards(hub, is_mirror):
    hub.is_mirror = is_mirror
    network = tiny_models.save("GPT2LMHeadModel", "sharded")
    Path("sharded/model.safetensors").unlink()
    network.save_pretrained("sharded", max_shard_size="50KB")
    Path("sharded/pytorch_model.bin").write_text("other weights")
    hub.push("sharded")
    loaded = loading.load(ModelRequest(NAME, None, "float32", False), "cpu").network.state_dict()
    assert all(weight.equal(loaded[name]) for name, weight in network.state_dict().items())
    downloaded = {
        Path(path).name for method, path in hub.requests if method == "GET" or not is_mirror
    }
    assert len({name for name in downloaded if name.endswith(".safetensors")}) > 1
    assert "pytorch_model.bin" not in downloaded


def test_a_gated_model_is_told_from_one_that_does_not_exist(command, hub):
    words = ["embed", "cells.json", "--model"]
    assert "not found" in command(*words, "someone/else").refusal
    assert "at the revision nowhere" in command(*words, NAME, "--revision", "nowhere").refusal
    hub.gated = True
    refusal = command(*words, NAME).refusal
    assert "is gated" in refusal
    assert "not found" not in refusal


def test_a_file_that_is_never_loaded_does_not_orphan_cached_vectors(hub, published, write):
    shutil.copytree(published[0], "with-onnx")
    write("with-onnx/onnx/config.json", "{}")
    hub.push("with-onnx")
    assert not syntope.embed("cells.json", model=NAME).metrics["vectors_reused"]
    hf_hub_download(NAME, "onnx/config.json")
    assert syntope.embed("cells.json", model=NAME).metrics["vectors_reused"]


@pytest.mark.parametrize("fault", [None, 503, HANG_UP])
def test_a_mirror_that_lists_no_files_serves_the_model(command, hub, published, fault):
    hub.is_mirror = True
    assert "not found" in command("embed", "cells.json", "--model", "someone/else").refusal
    hub.fault = lambda *request: fault if hub.requests.count(request) == 1 else None
    assert vectors(store="first") == approx(published[1], abs=1e-6)
    hub.fault = lambda *_: 503
    assert vectors() == approx(published[1], abs=1e-6)


@pytest.mark.parametrize("file", FILES)
def test_a_mirrors_failure_is_not_taken_for_an_absent_file(command, hub, published, file):
    hub.is_mirror = True
    hub.fault = failing(file, 503)
    assert command("embed", "cells.json", "--model", NAME).status == 1
    hub.fault = failing(None, None)
    assert vectors() == approx(published[1], abs=1e-6)


def test_another_programs_whole_copy_is_read_while_the_hub_is_down(hub, published):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(NAME)
    shutil.rmtree(next(Path(constants.HF_HUB_CACHE).glob("models--*")) / "trees", True)
    hub.fault = lambda *_: 503
    assert vectors() == approx(published[1], abs=1e-6)
