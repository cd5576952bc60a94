"""Bringing one commit of a model from the hub into the hub's cache on this machine.

The loaders of transformers and sentence-transformers ask the hub for optional files, and take a
failed request to mean that there is no such file. So they are only ever given a folder. The hub's
list of the commit's files says what that folder must hold.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from syntope_core.errors import HubError, InputError, NotFound
from syntope_core.models import hub_cache
from syntope_core.models.failures import first_line
from syntope_core.models.mirror import Mirror
from syntope_core.models.model_files import (
    SETTINGS,
    SUPPORTING,
    ModelSnapshot,
    missing_files,
    needed_files,
    settings_in,
)

T = TypeVar("T")

_PAUSES = (0.5, 2.0)  # seconds before each retry; huggingface_hub itself retries only some
_FAILURES = (httpx.HTTPError, OSError, errors.XetDownloadError)
_REFUSALS = (401, 403, 404)
_NO_SUCH_ROUTE = (404, 405, 501)  # how a mirror answers a request for a list of files


def fetch(name: str, revision: str | None) -> ModelSnapshot:
    """Download a model, or fall back on an earlier download where the hub does not give it."""
    revision = revision or constants.DEFAULT_REVISION
    mirror = Mirror(name)
    try:
        listing = _retried(lambda: _list_files(name, revision))
        commit = listing[0] if listing else _retried(lambda: mirror.commit(revision))
    except errors.HFValidationError as error:
        raise NotFound(
            f"the model {name} is not a folder, and was not found on the hub: {first_line(error)}"
        ) from None
    except _FAILURES as error:
        hub_is_failing = _status(error) not in (None, *_REFUSALS)
        if earlier := hub_cache.earlier_download(name, revision, hub_is_failing):
            return earlier
        if isinstance(error, errors.OfflineModeIsEnabled):
            raise NotFound(
                f"the model {name} is not a folder, and HF_HUB_OFFLINE is set, but the hub's "
                "cache holds no copy that is known to be whole; run once with the hub, or give "
                f"--model the folder of a whole copy, as under {hub_cache.repository_folder(name)}"
            ) from None
        if _status(error) in _REFUSALS and not isinstance(error, errors.GatedRepoError):
            raise NotFound(
                f"the model {name} is not a folder, and was not found on the hub at the revision "
                f"{revision} (status {_status(error)}); a private model needs HF_TOKEN"
            ) from None
        raise failure(name, error) from None

    folder = hub_cache.repository_folder(name) / "snapshots" / commit
    try:
        _download(name, folder, listing[1] if listing else _list_files_on_mirror(mirror, folder))
    except _FAILURES as error:
        # Only a copy that is known to be whole will do, since this download has left a part.
        if earlier := hub_cache.earlier_download(name, commit, hub_is_failing=True):
            return earlier
        raise failure(name, error) from None
    hub_cache.remember_commit(name, revision, commit)
    return ModelSnapshot(folder, commit, settings_in(folder))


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
    """The HTTP status of a failed request, or None if no answer came."""
    return error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None


def _retried(request: Callable[[], T]) -> T:
    """A request's result. One that fails is made again after each pause."""
    for pause in _PAUSES:
        try:
            return request()
        except _FAILURES as error:
            if isinstance(error, errors.OfflineModeIsEnabled | errors.RepositoryNotFoundError):
                raise
            time.sleep(pause)
    return request()


def _list_files(name: str, revision: str) -> tuple[str, set[str]] | None:
    """The commit that a revision stands for, and its files, or None if no list is offered."""
    try:
        info = huggingface_hub.model_info(
            name, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT
        )
    except errors.HfHubHTTPError as error:
        if _status(error) in _NO_SUCH_ROUTE:
            return None
        raise
    except json.JSONDecodeError:
        raise HubError("its answer is not JSON") from None
    if not info.sha or info.siblings is None:
        raise HubError("its answer lists no files")
    return info.sha, {file.rfilename for file in info.siblings}


def _list_files_on_mirror(mirror: Mirror, folder: Path) -> set[str]:
    """A commit's files, found by asking for each. Those that name others arrive meanwhile."""
    while unasked := mirror.unasked_files(folder):
        for file in unasked:
            _retried(partial(mirror.ask, file, folder.name))
    return mirror.files_found()


def _download(name: str, folder: Path, listed: set[str]) -> None:
    """Fill a commit's folder. The files that one round brings can name more for the next."""
    hub_cache.record_files(name, folder.name, listed)
    asked: set[str] = set()
    while wanted := needed_files(folder, listed, SETTINGS + SUPPORTING) - asked:
        # Each file has its own retries, or a model of many files would seldom arrive whole.
        for file in sorted(wanted):
            _retried(partial(huggingface_hub.hf_hub_download, name, file, revision=folder.name))
        # A file is put under the commit that the hub's answer names, which could be another.
        if missing := missing_files(folder, wanted):
            raise HubError(f"{missing[0]} did not arrive")
        asked |= wanted
