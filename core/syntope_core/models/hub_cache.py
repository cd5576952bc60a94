"""The hub's cache on this machine: finding an earlier download, and telling if it is whole."""

import json
from contextlib import suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors

from syntope_core.io import files
from syntope_core.models.model_files import (
    SETTINGS,
    SUPPORTING,
    ModelSnapshot,
    missing_files,
    module_folders,
    modules,
    needed_files,
    settings_in,
    weight_files,
)

# What transformers and sentence-transformers ask the hub about whenever they load a model.
_ASKED_OF_EVERY_NETWORK = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
)
_ASKED_OF_SENTENCE_MODELS = ("config_sentence_transformers.json",)


def repository_folder(name: str) -> Path:
    """A model's folder in the hub's cache."""
    return Path(constants.HF_HUB_CACHE).expanduser() / "--".join(["models", *name.split("/")])


def remember_commit(name: str, revision: str, commit: str) -> None:
    """Note a branch's commit for use offline. This comes last, so it names a whole download."""
    reference = repository_folder(name) / "refs" / revision
    if revision == commit or (reference.exists() and reference.read_text() == commit):
        return
    with suppress(OSError):  # the cache may be read-only
        files.write(str(reference), commit.encode())


def earlier_download(name: str, revision: str, hub_is_failing: bool) -> ModelSnapshot | None:
    """The copy in the hub's cache, unless it lacks a file.

    Another program may have made the copy, and left no list of the commit's files. The cache must
    then account for each file that shapes the vectors.
    """
    reference = repository_folder(name) / "refs" / revision
    commit = reference.read_text().strip() if reference.is_file() else revision
    folder = repository_folder(name) / "snapshots" / commit
    if not any(map(weight_files, module_folders(folder))):
        return None
    listed = _recorded_files(name, commit)
    if listed is None:
        is_whole = _is_accounted_for(name, folder)
        return ModelSnapshot(folder, commit, settings_in(folder)) if is_whole else None
    # Without a tokenizer.json, the tokenizer is built from the supporting files.
    patterns = (
        SETTINGS if "tokenizer.json" in listed or not hub_is_failing else SETTINGS + SUPPORTING
    )
    if missing_files(folder, needed_files(folder, listed, patterns)):
        return None
    return ModelSnapshot(folder, commit, settings_in(folder))


def record_files(name: str, commit: str, listed: set[str]) -> None:
    """Keep the names of a commit's files, by which a partial copy is told later."""
    with suppress(OSError):  # the cache may be read-only
        files.write(str(_record_path(name, commit)), json.dumps(sorted(listed)).encode())


def _record_path(name: str, commit: str) -> Path:
    return repository_folder(name) / ".syntope" / f"{commit}.json"


def _recorded_files(name: str, commit: str) -> set[str] | None:
    """The names of a commit's files, if an earlier download kept them."""
    with suppress(errors.CachedRepoTreeNotFoundError):
        return {file.path for file in huggingface_hub.get_cached_repo_tree(name, revision=commit)}
    record = _record_path(name, commit)
    return set(json.loads(record.read_bytes())) if record.exists() else None


def _is_accounted_for(name: str, folder: Path) -> bool:
    """Whether each file that shapes the vectors is in the cache, or is marked there as absent."""
    asked = ["modules.json"]
    classes = modules(folder)
    if classes:
        asked += _ASKED_OF_SENTENCE_MODELS
    for subfolder, module_class in (classes or {"": "Transformer"}).items():
        if module_class.endswith("Transformer"):
            asked += [str(Path(subfolder, file)) for file in _ASKED_OF_EVERY_NETWORK]
            if classes:
                asked.append(str(Path(subfolder, "sentence_bert_config.json")))
        elif not module_class.endswith("Normalize"):
            asked.append(str(Path(subfolder, "config.json")))
        if module_class.endswith(("Transformer", "Dense")):
            weights = weight_files(folder / subfolder)
            if not weights or not all(path.exists() for path in weights):
                return False
    return all(
        huggingface_hub.try_to_load_from_cache(name, file, revision=folder.name) for file in asked
    )
