"""Loading a model by its hub name or folder, and telling which family it is of."""

import hashlib
import logging
import os
import stat
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto as mappings

from syntope_core.errors import InputError, Unavailable
from syntope_core.models import failures, hub, model_files
from syntope_core.models.families.clip import Clip
from syntope_core.models.families.encoder import Encoder
from syntope_core.models.families.language_model import EncoderDecoder, LanguageModel
from syntope_core.models.families.sentence_encoder import SentenceEncoder
from syntope_core.models.request import FOLDER_REVISION, ModelRequest


def load(request: ModelRequest, device: str) -> Encoder:
    """Load a model onto a device. One that cannot be read is an InputError with the reason."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for library in ("sentence_transformers", "huggingface_hub"):
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        if _is_folder(request.name):
            snapshot = model_files.ModelSnapshot(
                Path(request.name), _fingerprint(Path(request.name))
            )
            # An actor that is restarted asks for the revision that the job began with.
            asked = request.revision or ""
            if asked.startswith(FOLDER_REVISION) and asked != snapshot.revision:
                raise InputError(f"the model {request.name} has changed since its revision {asked}")
        else:
            snapshot = hub.fetch(request.name, request.revision)
        try:
            model_files.require_complete(snapshot.folder)
            model = _load(request, snapshot, device)
            model.choose_start_token(request.start_token)
            if request.random_seed is not None:
                model.randomise(request.random_seed)
            return model
        except InputError as error:
            raise InputError(f"{request.name}: {error}") from None
    except Exception as error:  # a damaged file raises whatever its parser does
        if isinstance(error, InputError | Unavailable | MemoryError):
            raise
        if failures.is_machine_failure(error):
            raise failures.MachineFailed(
                f"the machine failed while loading the model {request.name}: "
                + failures.first_line(error)
            ) from error
        failed_request = hub.failed_request(error)
        if failed_request:
            raise hub.failure(request.name, failed_request) from None
        if "trust_remote_code" in str(error):  # transformers gives this error no type
            raise InputError(
                f"the model {request.name} brings its own code; read it, and if you trust it, "
                "add --trust-remote-code"
            ) from None
        raise InputError(
            f"the model {request.name} cannot be loaded: {failures.first_line(error)}"
        ) from None


def _load(request: ModelRequest, snapshot: model_files.ModelSnapshot, device: str) -> Encoder:
    """Load a model from its files on this machine, as the class of its family."""
    folder = str(snapshot.folder)
    dtype = torch.float32 if request.dtype == "auto" else getattr(torch, request.dtype)
    trust: dict[str, Any] = {"trust_remote_code": request.trust_remote_code}
    if (snapshot.folder / "modules.json").exists():
        from sentence_transformers import SentenceTransformer

        pipeline = SentenceTransformer(
            folder, device=device, model_kwargs={"dtype": dtype}, **trust
        )
        return SentenceEncoder(pipeline, snapshot)

    config = transformers.AutoConfig.from_pretrained(folder, **trust)
    family, loader = _family(config)
    loaded = loader.from_pretrained(folder, dtype=dtype, output_loading_info=True, **trust)
    # A model's own code may load it, and make no report.
    network, report = loaded if isinstance(loaded, tuple) else (loaded, {"missing_keys": []})
    network.to(device)
    reader: Any = transformers.AutoTokenizer
    if family is Clip:
        reader = transformers.AutoProcessor
    config.name_or_path = request.name  # transformers knows some tokenizers by their hub name
    tokenizer = reader.from_pretrained(folder, config=config, **trust)
    missing = {name: w for name, w in network.named_parameters() if name in report["missing_keys"]}
    model = family(network, tokenizer, snapshot, missing)
    # The mappings also hold models, such as XLNet, whose tokens see the ones after them.
    may_be_causal = family is LanguageModel or (family is Encoder and _is_decoder(config))
    model.is_causal = may_be_causal and not model.looks_ahead()
    if family is LanguageModel and not model.is_causal:
        return Encoder(network.base_model, tokenizer, snapshot, missing)
    return model


def _family(config: Any) -> tuple[type[Encoder], Any]:
    """A model's family and the class that loads it, by transformers' mappings of model types."""
    kind = config.model_type
    saved_as = config.architectures or []
    if kind == "clip":
        return Clip, transformers.AutoModel
    if kind in mappings.MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING_NAMES:
        raise InputError(
            f"of the models that pair texts with images, only CLIP is read, and this is {kind}"
        )
    if kind in mappings.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES and (
        mappings.MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES.get(kind) in saved_as
    ):
        return Encoder, transformers.AutoModelForTextEncoding  # saved with no decoder
    if config.is_encoder_decoder:
        return EncoderDecoder, transformers.AutoModelForSeq2SeqLM

    own_code = getattr(config, "auto_map", {}).get("AutoModelForCausalLM", "")
    if own_code and (not saved_as or own_code.rpartition(".")[2] in saved_as):
        return LanguageModel, transformers.AutoModelForCausalLM
    if _is_decoder(config) and not _saved_without_head(saved_as):
        if kind in mappings.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
            return LanguageModel, transformers.AutoModelForCausalLM
        return LanguageModel, transformers.AutoModelForImageTextToText
    return Encoder, transformers.AutoModel


def _is_decoder(config: Any) -> bool:
    """Whether the architecture is that of a model that predicts the next token."""
    kind = config.model_type
    # BERT and its kin are in the causal mapping too, for their use as decoders.
    is_set_to = getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    if kind in mappings.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not is_set_to:
        return False
    return (
        kind in mappings.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        or kind in mappings.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    )


def _saved_without_head(saved_as: list[str]) -> bool:
    """Whether the checkpoint is of a class that predicts no tokens, such as GPT2Model."""
    known = [getattr(transformers, name) for name in saved_as if hasattr(transformers, name)]
    return bool(known) and not any(architecture.can_generate() for architecture in known)


def _raise_if_machine_failed(error: OSError) -> None:
    if failures.is_machine_failure(error):
        raise error


def _is_folder(name: str) -> bool:
    """Like os.path.isdir, which would take a failing disk to mean that there is no folder."""
    try:
        return stat.S_ISDIR(os.stat(name).st_mode)
    except OSError as error:
        _raise_if_machine_failed(error)
        return False


def _fingerprint(folder: Path) -> str:
    """What stands for a folder's revision: a digest of the files that are not hidden."""
    paths: list[Path] = []
    for parent, subfolders, names in os.walk(folder, onerror=_raise_if_machine_failed):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths += [Path(parent, name) for name in names if not name.startswith(".")]
    digest = hashlib.sha256()
    for path in sorted(paths):
        if path.is_file():
            with path.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return FOLDER_REVISION + digest.hexdigest()[:16]
