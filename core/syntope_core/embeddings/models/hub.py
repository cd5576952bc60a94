"""Bringing one commit of a model from the hub into the hub's cache on this machine.

The loaders of transformers and sentence-transformers ask the hub for optional files, and take a
failed request to mean that there is no such file. So they are only ever given a folder. The hub's
list of the commit's files says what that folder must hold.
"""

import glob
import json
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import TypeVar

import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from syntope_core.embeddings.models.failures import first_line
from syntope_core.errors import HubError, InputError, NotFound
from syntope_core.io import files

T = TypeVar("T")

_PAUSES = (0.5, 2.0)  # seconds before each retry; huggingface_hub also retries each file itself
_FAILURES = (httpx.HTTPError, OSError, errors.XetDownloadError)
_REFUSALS = (401, 403, 404)

# A loader that misses one of these files carries on with defaults, and gives other vectors.
_SETTINGS = (
    "config.json",
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_*_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
)
# Vocabularies, processors' settings and a model's own code.
_SUPPORTING = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.tiktoken", "*.jinja", "*.py")
# In transformers' order of preference.
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


@dataclass(frozen=True)
class Snapshot:
    """A model's files on this machine."""

    folder: Path
    revision: str
    settings: tuple[str, ...] = ()  # which of the hub's optional files the folder holds
    warnings: tuple[str, ...] = ()


def fetch(name: str, revision: str | None) -> Snapshot:
    """Download a model, or fall back on an earlier download where the hub does not give it."""
    revision = revision or constants.DEFAULT_REVISION
    try:
        commit, listed = _retried(lambda: _list_files(name, revision))
    except errors.HFValidationError as error:
        raise NotFound(
            f"the model {name} is not a folder, and was not found on the hub: {first_line(error)}"
        ) from None
    except _FAILURES as error:
        hub_is_failing = _status(error) not in (None, *_REFUSALS)
        if earlier := _earlier_download(name, revision, hub_is_failing):
            return earlier
        if isinstance(error, errors.OfflineModeIsEnabled):
            raise NotFound(
                f"the model {name} is not a folder, and HF_HUB_OFFLINE is set, but the hub's "
                "cache holds no whole copy of it"
            ) from None
        if _status(error) in _REFUSALS and not isinstance(error, errors.GatedRepoError):
            raise NotFound(
                f"the model {name} is not a folder, and was not found on the hub at the revision "
                f"{revision} (status {_status(error)}); a private model needs HF_TOKEN"
            ) from None
        raise failure(name, error) from None

    folder = _repository(name) / "snapshots" / commit
    try:
        _retried(lambda: _download(name, folder, listed))
    except _FAILURES as error:
        raise failure(name, error) from None
    _remember(name, revision, commit)
    return Snapshot(folder, commit, _settings(folder))


def failure(name: str, error: BaseException) -> Exception:
    """What to raise for a request to the hub that did not succeed."""
    if isinstance(error, errors.GatedRepoError):
        return InputError(
            f"the model {name} is gated; accept its terms on the hub, and set HF_TOKEN to a token "
            "of that account"
        )
    cause = first_line(error.__cause__ or error)
    return HubError(f"the model {name} could not be downloaded from the hub: {cause}")


def failed_request(error: BaseException | None) -> BaseException | None:
    """The request that lies behind a loader's error, as when code comes from another repository."""
    while error and not isinstance(error, httpx.HTTPError):
        error = error.__cause__
    return error


def _status(error: BaseException) -> int | None:
    return error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None


def _retried(request: Callable[[], T]) -> T:
    for pause in _PAUSES:
        try:
            return request()
        except _FAILURES as error:
            if isinstance(error, errors.OfflineModeIsEnabled | errors.RepositoryNotFoundError):
                raise
            time.sleep(pause)
    return request()


def _list_files(name: str, revision: str) -> tuple[str, set[str]]:
    """The commit that a revision stands for, and the names of its files."""
    try:
        info = huggingface_hub.model_info(
            name, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT
        )
    except json.JSONDecodeError:
        raise HubError("its answer is not JSON") from None
    if not info.sha or info.siblings is None:
        raise HubError("its answer lists no files")
    return info.sha, {file.rfilename for file in info.siblings}


def _download(name: str, folder: Path, listed: set[str]) -> None:
    """Fill a commit's folder. The files that one round brings can name more for the next."""
    asked: set[str] = set()
    while wanted := _needed(folder, listed, _SETTINGS + _SUPPORTING) - asked:
        # This also records the commit's list of files, by which a partial copy is told later.
        huggingface_hub.snapshot_download(
            name, revision=folder.name, allow_patterns=[glob.escape(file) for file in wanted]
        )
        # Where the hub fails, snapshot_download returns whatever the folder holds already.
        if missing := _missing(folder, wanted):
            raise HubError(f"{missing[0]} did not arrive")
        asked |= wanted


def _needed(folder: Path, listed: Collection[str], patterns: tuple[str, ...]) -> set[str]:
    """The listed files that match, and one set of weights, of the model and each of its modules."""
    places = {PurePosixPath()}
    if (folder / "modules.json").exists():
        modules = json.loads((folder / "modules.json").read_bytes())
        parents = {PurePosixPath(file).parent for file in listed}
        for path in filter(None, (module["path"] for module in modules)):
            places |= {parent for parent in parents if parent.is_relative_to(path)}
    needed = {
        str(path)
        for path in map(PurePosixPath, listed)
        if path.parent in places and any(fnmatch(path.name, pattern) for pattern in patterns)
    }
    for place in places:
        offered = [file for name in _WEIGHTS if (file := str(place / name)) in listed]
        for weights in offered[:1]:
            needed.add(weights)
            if weights.endswith(".json") and (folder / weights).exists():
                shards = json.loads((folder / weights).read_bytes())["weight_map"].values()
                needed |= {file for shard in shards if (file := str(place / shard)) in listed}
    return needed


def _missing(folder: Path, files: Collection[str]) -> list[str]:
    return sorted(file for file in files if not (folder / file).exists())


def _settings(folder: Path) -> tuple[str, ...]:
    """The settings of the model and its modules. Other programs may add files elsewhere."""
    places = {folder}
    if (folder / "modules.json").exists():
        modules = json.loads((folder / "modules.json").read_bytes())
        places |= {folder / module["path"] for module in modules}
    paths = (path for place in places for pattern in _SETTINGS for path in place.glob(pattern))
    return tuple(sorted(str(path.relative_to(folder)) for path in paths))


def _repository(name: str) -> Path:
    return Path(constants.HF_HUB_CACHE).expanduser() / "--".join(["models", *name.split("/")])


def _remember(name: str, revision: str, commit: str) -> None:
    """Note a branch's commit for use offline. This comes last, so it names a whole download."""
    reference = _repository(name) / "refs" / revision
    if revision == commit or (reference.exists() and reference.read_text() == commit):
        return
    with suppress(OSError):  # the cache may be read-only
        files.write(str(reference), commit.encode())


def _earlier_download(name: str, revision: str, hub_is_failing: bool) -> Snapshot | None:
    """The copy in the hub's cache, unless it lacks a file.

    Another program may have made the copy, and left no list of the commit's files. Such a copy is
    taken on trust only when there is no hub to ask, and not when the hub merely fails for now.
    """
    reference = _repository(name) / "refs" / revision
    commit = reference.read_text().strip() if reference.is_file() else revision
    folder = _repository(name) / "snapshots" / commit
    if not any(any(folder.rglob(weights)) for weights in _WEIGHTS):
        return None
    try:
        listed = {file.path for file in huggingface_hub.get_cached_repo_tree(name, revision=commit)}
    except errors.CachedRepoTreeNotFoundError:
        if hub_is_failing:
            return None
        known = huggingface_hub.try_to_load_from_cache(name, "modules.json", revision=commit)
        doubt = (
            "the hub was not reached, and the copy in its cache does not tell whether this is a "
            "sentence-transformers model; it is read as a plain one"
        )
        return Snapshot(folder, commit, _settings(folder), () if known else (doubt,))
    if _missing(folder, _needed(folder, listed, _SETTINGS)):
        return None
    return Snapshot(folder, commit, _settings(folder))
