"""Every job on a GPU, simulated or real, against the same job on CPUs. None of this needs Ray."""

import json
import os
import random
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import syntope
from syntope_core.corpus import ranking
from syntope_core.corpus.vocabulary import Index
from syntope_core.embeddings.interactions import components
from syntope_core.models import extraction, in_context, loading
from syntope_core.models.request import ModelRequest
from syntope_core.tagging.in_context.layer_reader import LayerReader
from syntope_core.tagging.in_context.vector_scores import Projection, TokenScores
from syntope_core.tagging.learning.profile import INDUCTIONS
from syntope_core.wordclasses.search import schedule
from syntope_core.wordclasses.vectors import kmeans
from syntope_jobs.specs import KINDS
from syntope_workers.runtime import devices
from syntope_workers.runtime.placement import Workload
from tests import languages, tiny_models
from tests.conftest import ROOT
from tests.core.embeddings.test_interactions import noise
from tests.jobs.embeddings.test_decompose import array, frame, parquet
from tests.simulated_gpu import GpuFault, simulated_gpu

CLASSES = {"A": tiny_models.WORDS[:3], "B": tiny_models.WORDS[3:6], "C": tiny_models.WORDS[6:9]}
FACTORS = {"a": CLASSES["A"], "b": ["w3", "w4 w5"]}
ON_A_GPU = {"device": "cuda", "ray": "off"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The smallest inputs that reach each path: a corpus of nine words, grids, and tiny models."""
    folder = tmp_path_factory.mktemp("devices")
    rng = random.Random(0)
    patterns = rng.choices(["ABC", "ABC", "BC", "ABCAB"], k=150)
    sentences = [[rng.choice(CLASSES[name]) for name in pattern] for pattern in patterns]
    contents = {
        "corpus.txt": languages.text(sentences),
        # A tagger's classes are searched for only if the corpus has more words than classes.
        "longer.txt": languages.text(
            [*sentences, tiny_models.WORDS[: INDUCTIONS[0].n_classes + 1]]
        ),
        "classes.tsv": "".join(f"{w}\t{name}\n" for name, words in CLASSES.items() for w in words),
        "grid.json": json.dumps(
            {"templates": ["A short text {a} {b}", "the short text {b} {a}"], "factors": FACTORS}
        ),
        "outputs.json": json.dumps({"factors": {"y": CLASSES["C"]}}),
    }
    for name, content in contents.items():
        (folder / name).write_text(content)
    for name, architecture in [
        ("bert", "BertModel"),
        ("llama", "LlamaForCausalLM"),
        ("t5", "T5ForConditionalGeneration"),
    ]:
        settings = {"decoder_start_token_id": 0} if name == "t5" else {}
        tiny_models.save(architecture, folder / name, **settings)
    tiny_models.save_sentence_encoder(folder / "sentences", longest=8)
    images = tiny_models.save_clip_with_images(folder / "clip", folder / "images")[-1]
    paths = {path.stem: path for path in folder.iterdir()}
    return SimpleNamespace(**paths | {"images": images})


@pytest.fixture(autouse=True)
def short_annealing(monkeypatch):
    monkeypatch.setattr(schedule, "COOLING", schedule.COOLING[-2:])


def with_a_missing_cell(copies=1):
    return parquet(pl.concat(frame(noise(4, 4, 3, seed=seed))[1:] for seed in range(copies)))


def induce_with_vectors(f, **options):
    vectors = syntope.embed(f.corpus, model=f.bert, **options)
    return syntope.induce(f.corpus, classes=3, vectors=vectors, **options)


def induce_in_context_and_tag(f, **options):
    classes = syntope.induce(f.corpus, classes=3, model=f.bert, dtype="float32", **options)
    return syntope.tag(f.longer, tagger=classes, **options)


def induce_from_a_sample(f, **options):
    """As on a large corpus: a search on a sample, and then wide passes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "SEARCHED_TOKENS", 200)
        patch.setattr(schedule, "SEARCHED_TOKENS_PER_CLASS", 1)
        return syntope.induce(f.corpus, classes=3, **options)


def emergence(f, **options):
    return syntope.emergence(steps=2, every=1, conditions="permuted", **options)


LONG_OUTPUTS = {"factors": {"word": ["w20", "w21 w22"]}}
# For each case, which is named for its kind of job: how to run it, and a table to compare.
CASES = {
    "induce": (lambda f, **o: syntope.induce(f.corpus, classes=3, **o), "transitions"),
    "induce with vectors": (induce_with_vectors, "transitions"),
    "induce from a sample": (induce_from_a_sample, "transitions"),
    "score": (
        lambda f, **o: syntope.score(f.corpus, partition=f.classes, unit="sentence", **o),
        "scores",
    ),
    "space": (lambda f, **o: syntope.space(f.corpus, partition=f.classes, points=8, **o), "points"),
    "criteria": (
        lambda f, **o: syntope.criteria(f.corpus, partition=f.classes, **o),
        "decisions",
    ),
    "grammar": (lambda f, **o: syntope.grammar(f.corpus, partition=f.classes, **o), "examples"),
    "ask": (lambda f, **o: syntope.ask(f.longer, words=3, **o), "questions"),
    "train": (lambda f, **o: syntope.train(f.longer, labels=f.classes, **o), None),
    "induce in context": (induce_in_context_and_tag, "tokens"),
    "train with a model": (
        lambda f, **o: syntope.train(f.longer, labels=f.classes, model=f.bert, **o),
        None,
    ),
    "embed a corpus": (lambda f, **o: syntope.embed(f.corpus, model=f.bert, **o), "vectors"),
    "embed spans": (
        lambda f, **o: syntope.embed(f.grid, model=f.bert, pooling="factor:a", **o),
        "vectors",
    ),
    "embed sentences": (lambda f, **o: syntope.embed(f.grid, model=f.sentences, **o), "vectors"),
    "embed images": (lambda f, **o: syntope.embed(f.images, model=f.clip, **o), "vectors"),
    "embed for a decoder": (
        lambda f, **o: syntope.embed(f.grid, outputs=f.outputs, model=f.t5, **o),
        "vectors",
    ),
    "decompose templates": (
        lambda f, **o: syntope.decompose(f.grid, model=f.llama, project=f.outputs, **o),
        "cells",
    ),
    "decompose with a missing cell": (
        lambda f, **o: syntope.decompose(
            with_a_missing_cell(copies=2), missing="fit", holdout=0.2, **o
        ),
        "energies",
    ),
    "independence": (
        lambda f, **o: syntope.independence(
            inputs=f.grid, outputs=f.outputs, model=f.llama, layers=[1, 2], resamples=3, **o
        ),
        "pairs",
    ),
    "independence imposed": (
        lambda f, **o: syntope.independence(
            inputs=array(noise(3, 2, 4), "u.npy"),
            outputs=array(noise(3, 4, seed=1), "v.npy"),
            **{"a": "x1", "b": "y1", "impose": True} | o,
        ),
        "vectors",
    ),
    "decompose with items and held-out cells": (
        lambda f, **o: syntope.decompose(
            noise(3, 4, 4, 3), item="f1", holdout=0.2, resamples=3, **o
        ),
        "additivity",
    ),
    "independence of long outputs": (
        lambda f, **o: syntope.independence(inputs=f.grid, outputs=LONG_OUTPUTS, model=f.t5, **o),
        "probabilities",
    ),
    "intervene": (
        lambda f, **o: syntope.intervene(
            inputs=f.grid,
            outputs=LONG_OUTPUTS,
            model=f.llama,
            component="a",
            edit="remove",
            layers="all",
            **o,
        ),
        "probabilities",
    ),
    "intervene on a sublayer": (
        lambda f, **o: syntope.intervene(
            inputs=f.grid,
            outputs=f.outputs,
            model=f.llama,
            component="a",
            edit="remove",
            site="mlp",
            control="random-weights",
            **o,
        ),
        "interventions",
    ),
    "emergence": (emergence, None),  # a GPU draws other batches
    "probe": (
        lambda f, **o: syntope.probe(f.corpus, partition=f.classes, model=f.bert, layers=[2], **o),
        "layers",
    ),
}


def test_every_kind_of_job_has_a_case_or_has_no_work_for_a_gpu():
    with_work = {kind for kind, spec in KINDS.items() if spec.can_use_a_gpu}
    assert {name.split()[0] for name in CASES} == with_work


@contextmanager
def using(gpu):
    """Fails unless the block computes something on this GPU."""
    if gpu == "real":
        torch.cuda.reset_accumulated_memory_stats()
    with simulated_gpu() if gpu == "simulated" else nullcontext() as simulation:
        yield
    assert simulation.calls if simulation else torch.cuda.memory_stats()["allocation.all.allocated"]


@pytest.mark.parametrize("gpu", ["simulated", pytest.param("real", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("name", CASES)
def test_a_job_uses_the_gpu_and_finds_what_cpus_do(files, name, gpu):
    run, table = CASES[name]
    with using(gpu):
        found = run(files, device="cuda", ray="off", store="gpu")
    assert not any("--device" in warning for warning in found.warnings)
    if table:
        expected = run(files, device="cpu", ray="off", store="cpu")
        assert_frame_equal(found.table(table), expected.table(table), rel_tol=1e-3, abs_tol=1e-4)


@pytest.mark.parametrize(
    ("name", "module", "function", "mistake", "message"),
    [
        (
            "decompose with items and held-out cells",
            components,
            "truncated",
            lambda w, order: w + torch.zeros(w.shape),
            "both the host and the GPU",
        ),
        (
            "embed spans",
            extraction,
            "mean_over",
            lambda state, chosen: state.numpy(),
            "read as an array",
        ),
        (
            "embed a corpus",
            in_context,
            "add_rows",
            lambda totals, index, rows: totals.cpu()[index],
            "on the host was indexed",
        ),
        (
            "probe",
            kmeans,
            "add_rows",
            lambda totals, index, rows: totals.index_add_(0, index, rows),
            "no fixed order",
        ),
    ],
)
def test_a_planted_mistake_is_caught(files, monkeypatch, name, module, function, mistake, message):
    monkeypatch.setattr(module, function, mistake)
    with pytest.raises(GpuFault, match=message), simulated_gpu():
        CASES[name][0](files, device="cuda", ray="off")


def test_a_job_with_no_work_for_a_gpu_says_so(files, toy, command):
    with simulated_gpu() as gpu:
        options = {"device": "cuda", "ray": "off"}
        tagger = syntope.train(files.corpus, labels=files.classes, device="cpu")
        runs = {
            "count": syntope.count(files.corpus, **options),
            "tag": syntope.tag(files.corpus, partition=files.classes, **options),
            "evaluate": syntope.evaluate(tagger=tagger, gold=toy, **options),
        }
        runs["find"] = syntope.find(runs["tag"], "[]", **options)
        streamed = command(
            "tag", files.corpus, "--tagger", tagger.id, "-o", "-", "--device", "cuda"
        )
    assert not gpu.calls
    assert runs.keys() == {kind for kind, spec in KINDS.items() if not spec.can_use_a_gpu}
    for kind, run in runs.items():
        assert any(f"{kind} has no work for a GPU" in line for line in run.logs())
        assert not any("GPU" in warning for warning in run.warnings)
    assert "tag has no work for a GPU" in streamed.err


def test_auto_gives_the_gpu_a_model_but_no_small_work(files):
    with simulated_gpu() as gpu:
        for name in ("score", "criteria", "decompose with a missing cell", "independence imposed"):
            CASES[name][0](files)
        assert not gpu.calls
        CASES["embed spans"][0](files)
        assert gpu.calls


def test_a_gpu_that_joins_later_adds_nothing_to_the_cache_of_a_cpus_vectors(files, monkeypatch):
    with simulated_gpu() as gpu, monkeypatch.context() as patch:
        n_gpus = iter([0])  # when the model is first loaded
        patch.setattr(devices, "local_gpus", lambda: next(n_gpus, 1))
        syntope.induce(files.corpus, classes=3, model=files.bert, ray="off")
    assert not gpu.calls


def test_a_models_driver_needs_no_index_of_the_vocabularys_tail(files, monkeypatch):
    monkeypatch.setattr(ranking, "HEAD_WORDS", 7)
    load = Index.load

    def load_outside_the_driver(folder):
        assert "syntope_jobs" not in sys._getframe(1).f_code.co_filename
        return load(folder)

    monkeypatch.setattr(Index, "load", load_outside_the_driver)
    run = syntope.induce(files.corpus, classes=3, model=files.bert, ray="off")
    assert len(run.table("classes")) == run.metrics["types"] == 9


@pytest.mark.parametrize("size", [{"text_bytes": 1 << 20}, {"vector_numbers": 1 << 20}])
def test_auto_counts_every_pass_over_an_input(size):
    assert Workload(**size).device("auto") == "cpu"
    assert Workload(**size, passes=200).device("auto") == "auto"
    assert Workload(**size, passes=200).device("cpu") == "cpu"
    assert Workload(**size).device("cuda") == "cuda"


def test_a_fit_to_missing_cells_waits_no_more_for_more_draws():
    waits = []
    for n_draws in (2, 400):
        options = {"permutations": n_draws, "resamples": n_draws, "device": "cuda", "ray": "off"}
        with simulated_gpu() as gpu:
            syntope.decompose(with_a_missing_cell(copies=2), missing="fit", **options)
        waits.append(gpu.waits.total())
    assert waits[1] == waits[0] <= 70


def test_space_waits_for_the_gpu_less_than_once_for_each_further_partition(files):
    waits = []
    for n_points in (16, 48):
        with simulated_gpu() as gpu:
            syntope.space(files.corpus, partition=files.classes, points=n_points, **ON_A_GPU)
        waits.append(gpu.waits)
    assert (waits[1] - waits[0]).total() <= 2 * 8
    assert not waits[1]["download"]


def test_space_scores_counts_that_leave_the_gpu_no_room(files, monkeypatch):
    wanted = CASES["space"][0](files, device="cpu").table("points")
    with simulated_gpu(), monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "mem_get_info", lambda: (4000, 4000))
        assert CASES["space"][0](files, **ON_A_GPU).table("points").equals(wanted)


@pytest.mark.parametrize("gpu", ["simulated", pytest.param("real", marks=pytest.mark.cuda)])
def test_a_tagger_gives_nearly_the_same_tags_in_16_bits_and_on_any_device(files, gpu):
    with using(gpu):
        made = syntope.induce(files.corpus, classes=3, model=files.bert, **ON_A_GPU)
        on_gpu = syntope.tag(files.longer, tagger=made, **ON_A_GPU).table("tokens")
    on_cpu = syntope.tag(files.longer, tagger=made, device="cpu").table("tokens")
    assert (on_gpu["tag"] == on_cpu["tag"]).mean() > 0.99
    assert 1e-5 < (on_gpu["probability"] - on_cpu["probability"]).abs().max() < 0.05


def test_a_gpu_goes_back_to_32_bits_where_16_overflow(files):
    forms, lengths = pl.Series(["w1", "w2", "w3", "w4"]), np.array([2, 2])
    whole = Projection(np.zeros(16, np.float32), np.eye(16, dtype=np.float32))
    with simulated_gpu():
        model = loading.load(ModelRequest(str(files.llama), None, "auto", False), "cuda")
        auto, exact = (LayerReader(model, 1, dtype) for dtype in ("auto", "float32"))
        assert auto.takes_16_bits
        assert not exact.takes_16_bits
        model.network.model.layers[0].mlp.up_proj.weight.data *= 1e6
        assert not LayerReader(model, 1, "auto").takes_16_bits
        found, wanted = (reader.project(forms, lengths, whole).values for reader in (auto, exact))
    assert np.array_equal(found, wanted)


def test_tagging_copies_up_once_for_each_batch_and_brings_back_only_tags(files):
    def waits_for(lengths):
        pieces = model.cutter.cut(pl.Series(["w1"] * sum(lengths)), np.array(lengths))
        rows = np.zeros(len(pieces), np.int64)
        scores = TokenScores(projection, rows, np.ones(1, np.float32), np.zeros((1, 3), np.float32))
        with gpu.counting() as costs:
            reader.likeliest(pieces, scores)
        return costs.waits

    projection = Projection(np.zeros(16, np.float32), np.eye(16, 3, dtype=np.float32))
    with simulated_gpu() as gpu:
        model = loading.load(ModelRequest(str(files.bert), None, "float32", False), "cuda")
        reader, model.tokens_at_once = LayerReader(model, 1), 50
        _, one, two = map(waits_for, ([2], [20, 19], [20, 19, 10, 9]))
    assert two["download"] == 2
    assert (two - one)["upload"] == 1
    assert (two - one).total() <= 4  # also transformers' look at two masks, and the batch's check


def test_a_machine_with_a_gpu_needs_neither_ray_nor_a_c_compiler():
    """The benchmark and a job run with Ray hidden, and torch is told not to compile kernels."""
    script = """
import sys
from importlib import metadata

def version(name, find=metadata.version):
    if name == "ray":
        raise metadata.PackageNotFoundError(name)
    return find(name)

sys.modules["ray"] = None
metadata.version = version
import device, syntope
from torch._native.common_utils import check_native_jit_disabled

print(syntope.decompose("w.npy", ray="off").status, check_native_jit_disabled())
"""
    np.save("w.npy", noise(2, 2, 2))
    path = os.pathsep.join([str(ROOT / "benchmarks"), *sys.path])
    environment = os.environ | {"PYTHONPATH": path}
    del environment["TORCH_DISABLE_NATIVE_JIT"]
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.split() == ["succeeded", "True"]
