"""Loading a model by its hub name or folder, and telling which family it is of."""

import hashlib
import logging
import os
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoProcessor, AutoTokenizer
from transformers.utils.hub import cached_file

from syntope_core.errors import InputError, NotFound
from syntope_workers.models import families
from syntope_workers.models.request import Choice

_CAUSAL = ("ForCausalLM", "LMHeadModel")


def load(choice: Choice, device: str) -> families.Encoder:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for library in ("sentence_transformers", "huggingface_hub"):
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        return _load(choice, device)
    except InputError as error:
        raise InputError(f"{choice.name}: {error}") from None
    except (OSError, ValueError, ImportError) as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                f"the model {choice.name} brings its own code; read it, and if you trust it, "
                "add --trust-remote-code"
            ) from None
        cause = str(error).strip().partition("\n")[0]
        if os.path.isdir(choice.name) or _file(choice, "config.json"):
            raise InputError(f"the model {choice.name} cannot be loaded: {cause}") from None
        raise NotFound(
            f"the model {choice.name} is not a folder, and was not found on the hub: {cause}"
        ) from None


def _load(choice: Choice, device: str) -> families.Encoder:
    name, weights = choice.name, {"dtype": getattr(torch, choice.dtype)}
    origin: dict[str, Any] = {
        "revision": choice.revision,
        "trust_remote_code": choice.trust_remote_code,
    }
    if pipeline := _file(choice, "modules.json"):
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(name, device=device, model_kwargs=weights, **origin)
        return families.SentenceEncoder(model, _revision(name, pipeline))

    config = AutoConfig.from_pretrained(name, **origin)
    revision = _revision(name, _file(choice, "config.json") or "")
    kind: type[families.Encoder] = families.Encoder
    head: Any = AutoModel
    reader: Any = AutoTokenizer
    if config.model_type == "clip":
        kind, reader = families.Clip, AutoProcessor
    elif config.is_encoder_decoder:
        kind, head = families.EncoderDecoder, transformers.AutoModelForSeq2SeqLM
    elif any(architecture.endswith(_CAUSAL) for architecture in config.architectures or []):
        kind, head = families.LanguageModel, transformers.AutoModelForCausalLM
    network = head.from_pretrained(name, **weights, **origin).to(device)
    return kind(network, reader.from_pretrained(name, **origin), revision)


def _file(choice: Choice, name: str) -> str | None:
    try:
        return cached_file(choice.name, name, revision=choice.revision)
    except OSError:
        return None


def _revision(name: str, file: str) -> str:
    if not os.path.isdir(name):
        return Path(file).parent.name  # the hub's cache keeps each commit in a folder of its name
    digest = hashlib.sha256()
    for path in sorted(Path(name).rglob("[!.]*")):
        if path.is_file() and not any(
            part.startswith(".") for part in path.relative_to(name).parts
        ):
            with path.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return "folder-" + digest.hexdigest()[:16]
