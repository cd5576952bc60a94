"""The pretrained models that tests use."""

from functools import cache

import pytest

from syntope_core.errors import HubError, NotFound
from syntope_core.models import loading
from syntope_core.models.request import ModelRequest

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
GPT2 = "distilbert/distilgpt2"
PYTHIA = "EleutherAI/pythia-70m"
BERT = "distilbert/distilbert-base-uncased"
T5 = "google-t5/t5-small"

load_once = cache(loading.load)


def need(name):
    """The model, or a skip where it can be neither found nor downloaded."""
    try:
        return load_once(ModelRequest(name, None, "float32", False), "cpu")
    except (NotFound, HubError):
        pytest.skip(f"{name} is not available here")


@pytest.fixture(autouse=True)
def shared_models(monkeypatch):
    """Jobs in this process share the tests' copy of a model."""
    monkeypatch.setattr(loading, "load", load_once)
