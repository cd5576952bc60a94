"""A failure of the machine is not blamed on the model, and the run can be resumed."""

import errno
import hashlib
import json
import os

import pytest
import torch
import transformers
from polars.testing import assert_frame_equal

import syntope
from syntope_core.models.families.encoder import Encoder
from tests import tiny_models

EMBED = ("embed", "cells.json", "--model", "tiny", "--name", "attempt")
CUBLAS = "CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasSgemm`"
NO_MEMORY = [
    "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    "cuDNN error: CUDNN_STATUS_ALLOC_FAILED",
    "CUDA error: out of memory",
]


@pytest.fixture(autouse=True)
def model_and_grid(write):
    write("cells.json", json.dumps({"factors": {"text": ["w1 w2", "w3 w4"]}}))
    tiny_models.save("BertModel", "tiny")


def system_error(name):
    number = getattr(errno, name)
    return OSError(number, os.strerror(number))


def wrapped(cause):
    error = OSError("Unable to load weights from the checkpoint")
    error.__cause__ = cause
    return error


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def assert_fails_and_resumes(command, owner, name, replacement):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, replacement)
        failed = command(*EMBED)
    assert failed.status == 1
    assert "cannot be" not in failed.err
    assert command("resume", "attempt").status == 0


@pytest.mark.parametrize(
    "error",
    [
        *map(system_error, ["EIO", "ESTALE", "ENOSPC", "EDQUOT", "ENOMEM", "EMFILE"]),
        wrapped(system_error("EIO")),
        Exception(f"{os.strerror(errno.EIO)} (os error 5)"),  # as Rust's libraries raise it
        RuntimeError(CUBLAS),
        RuntimeError(NO_MEMORY[0]),
    ],
    ids=str,
)
def test_a_failure_while_the_weights_are_read(command, error):
    assert_fails_and_resumes(command, transformers.BertModel, "from_pretrained", raising(error))


def test_a_failure_while_the_folder_is_fingerprinted(command):
    assert_fails_and_resumes(command, hashlib, "file_digest", raising(system_error("ESTALE")))


def test_a_failure_of_the_gpu_on_the_trial_text(command):
    failing = raising(RuntimeError(CUBLAS))
    assert_fails_and_resumes(command, transformers.BertModel, "forward", failing)


def test_any_error_after_the_trial_text_has_passed(command):
    forward, w3 = transformers.BertModel.forward, tiny_models.tokenizer().encode("w3")[-1]

    def fail_on_the_grid(self, input_ids, **options):
        if w3 in input_ids:
            raise RuntimeError("could not create a primitive")
        return forward(self, input_ids, **options)

    assert_fails_and_resumes(command, transformers.BertModel, "forward", fail_on_the_grid)


def test_an_error_on_the_trial_text_is_the_models(monkeypatch):
    monkeypatch.setattr(transformers.BertModel, "forward", raising(TypeError("needs pixels")))
    with pytest.raises(syntope.InputError, match="running it raised TypeError: needs pixels"):
        syntope.embed("cells.json", model="tiny")


@pytest.mark.parametrize("message", NO_MEMORY)
def test_a_batch_is_halved_whichever_library_finds_no_memory(monkeypatch, message):
    expected = syntope.embed("cells.json", model="tiny", store="roomy").table("vectors")
    forward, events = transformers.BertModel.forward, []

    def cramped(self, input_ids, **options):
        if len(input_ids) > 1:
            events.append("failed")
            raise RuntimeError(message)
        return forward(self, input_ids, **options)

    monkeypatch.setattr(transformers.BertModel, "forward", cramped)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: events.append("freed"))
    assert_frame_equal(
        syntope.embed("cells.json", model="tiny").table("vectors"), expected, abs_tol=1e-5
    )
    assert events == ["failed", "freed"]


def test_no_memory_for_a_single_input_is_named(command, monkeypatch):
    monkeypatch.setattr(Encoder, "pooled", raising(RuntimeError(NO_MEMORY[0])))
    failed = command(*EMBED)
    assert failed.status == 1
    assert "no room to run the model on one input of 3 tokens" in failed.err
