"""Listing a model's files on a mirror that serves only /NAME/resolve/REVISION/FILE.

Each file that a loader might read is asked for by name. Only the status 404 means that there is no
such file, and any other failure is raised.
"""

import json
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors
from transformers.dynamic_module_utils import get_relative_imports

from syntope_core.errors import HubError
from syntope_core.models.model_files import SETTINGS, WEIGHTS, modules, shards_in

# The names under which transformers and sentence-transformers save a network and its tokenizer.
_NETWORK_FILES = (
    *(name for name in SETTINGS if "*" not in name),
    *(
        f"sentence_{kind}_config.json"
        for kind in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
    ),
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "bpe.codes",
    "spiece.model",
    "spm.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
    "source.spm",
    "target.spm",
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "chat_template.jinja",
    *WEIGHTS,
)
_MODULE_FILES = ("config.json", *WEIGHTS)
# The endings of the files that name others.
_NAMING_FILES = ("modules.json", "config.json", ".index.json", ".py")


class Mirror:
    """One model on a mirror. It remembers which files it has asked about, and the answers."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._has_file: dict[str, bool] = {}

    def commit(self, revision: str) -> str:
        """The commit that a revision stands for. The 404 is raised if there is no such model."""
        try:
            return self._commit_of_file("config.json", revision)
        except errors.HfHubHTTPError as error:
            if error.response.status_code != 404:
                raise
        return self._commit_of_file("modules.json", revision)

    def unasked_files(self, folder: Path) -> list[str]:
        """The names still to ask about, given what the commit's folder holds so far."""
        return sorted(_possible_files(folder) - self._has_file.keys())

    def ask(self, file: str, commit: str) -> None:
        """Find out whether a file exists, and download it if it can name other files."""
        exists = self._exists(file, commit)
        if exists and file.endswith(_NAMING_FILES):
            huggingface_hub.hf_hub_download(self._name, file, revision=commit)
        self._has_file[file] = exists

    def files_found(self) -> set[str]:
        return {file for file, exists in self._has_file.items() if exists}

    def _exists(self, file: str, commit: str) -> bool:
        try:
            self._commit_of_file(file, commit)
        except errors.HfHubHTTPError as error:
            if error.response.status_code != 404:
                raise
            return False
        return True

    def _commit_of_file(self, file: str, revision: str) -> str:
        url = huggingface_hub.hf_hub_url(self._name, file, revision=revision)
        answer = huggingface_hub.get_hf_file_metadata(
            url, timeout=constants.HF_HUB_ETAG_TIMEOUT, retry_on_errors=False
        )
        if not answer.commit_hash:
            raise HubError("its answer names no commit")
        return answer.commit_hash


def _possible_files(folder: Path) -> set[str]:
    """The usual names, and the modules, shards and code that the files downloaded so far name."""
    paths: set[Path] = set()
    for subfolder, module_class in (modules(folder) | {"": "Transformer"}).items():
        place = folder / subfolder
        names = _NETWORK_FILES if module_class.endswith("Transformer") else _MODULE_FILES
        paths |= {place / name for name in names}
        for index in place.glob("*.index.json"):
            paths |= {place / shard for shard in shards_in(index)}
        for code in place.glob("*.py"):
            paths |= {place / f"{module}.py" for module in get_relative_imports(code)}
        for config in place.glob("*config.json"):
            for entry in json.loads(config.read_bytes()).get("auto_map", {}).values():
                paths |= _code_files(place, entry if isinstance(entry, list) else [entry])
    paths |= _code_files(folder, list(modules(folder).values()))
    return {str(path.relative_to(folder)) for path in paths}


def _code_files(folder: Path, classes: list[str]) -> set[Path]:
    """The files of those classes, written FILE.CLASS, that the model's own repository defines."""
    own = [name for name in classes if name and name.count(".") == 1 and "--" not in name]
    return {folder / f"{name.partition('.')[0]}.py" for name in own}
