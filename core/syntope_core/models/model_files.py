"""Which files a model consists of, and what a folder of them holds."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from syntope_core.errors import InputError

_LFS_POINTER = b"version https://git-lfs"  # how a pointer begins
# A loader that misses one of these files carries on with defaults, and gives other vectors.
SETTINGS = (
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
SUPPORTING = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.tiktoken", "*.jinja", "*.py")
# In transformers' order of preference.
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


@dataclass(frozen=True)
class ModelSnapshot:
    """A model's files on this machine."""

    folder: Path
    revision: str
    settings: tuple[str, ...] = ()  # which of the hub's optional files the folder holds


def needed_files(folder: Path, listed: Collection[str], patterns: tuple[str, ...]) -> set[str]:
    """The listed files to download: those that match the patterns, and one set of weights.

    This covers the model and each of its modules, as far as the files in `folder` name them.
    """
    places = {PurePosixPath()}
    parents = {PurePosixPath(file).parent for file in listed}
    for subfolder in filter(None, modules(folder)):
        places |= {parent for parent in parents if parent.is_relative_to(subfolder)}
    needed = {
        str(path)
        for path in map(PurePosixPath, listed)
        if path.parent in places and any(fnmatch(path.name, pattern) for pattern in patterns)
    }
    for place in places:
        offered = [file for name in WEIGHTS if (file := str(place / name)) in listed]
        for weights in offered[:1]:
            needed.add(weights)
            if weights.endswith(".json") and (folder / weights).exists():
                shards = shards_in(folder / weights)
                needed |= {file for shard in shards if (file := str(place / shard)) in listed}
    return needed


def missing_files(folder: Path, files: Collection[str]) -> list[str]:
    return sorted(file for file in files if not (folder / file).exists())


def settings_in(folder: Path) -> tuple[str, ...]:
    """The settings of the model and its modules. Other programs may add files elsewhere."""
    places = module_folders(folder)
    paths = (path for place in places for pattern in SETTINGS for path in place.glob(pattern))
    return tuple(sorted(str(path.relative_to(folder)) for path in paths))


def modules(folder: Path) -> dict[str, str]:
    """The class of each sentence-transformers module, by its subfolder. The root's is ""."""
    if not (folder / "modules.json").exists():
        return {}
    listed = json.loads((folder / "modules.json").read_bytes())
    return {module["path"]: module["type"] for module in listed}


def module_folders(folder: Path) -> list[Path]:
    """The model's own folder, and the folder of each of its modules."""
    return sorted({folder, *(folder / subfolder for subfolder in modules(folder))})


def weight_files(folder: Path) -> list[Path]:
    """The weights that a loader would choose in one folder: a file, or an index and its shards."""
    for name in WEIGHTS:
        if (path := folder / name).exists():
            shards = shards_in(path) if name.endswith(".json") else []
            return [path, *(folder / shard for shard in shards)]
    return []


def shards_in(index: Path) -> list[str]:
    """The files of weights that an index names."""
    return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))


def require_complete(folder: Path) -> None:
    """Name the faults of a copy that a loader would pass over, or would report obscurely."""
    for subfolder, module_class in modules(folder).items():
        has_files = module_class.endswith(("Transformer", "Pooling", "Dense"))
        if has_files and not (folder / subfolder).is_dir():
            raise InputError(f"the folder {subfolder}, which modules.json names, is missing")
    for place in module_folders(folder):
        settings = [path for path in place.glob("*") if any(map(path.match, SETTINGS))]
        weights = weight_files(place) or [place / name for name in WEIGHTS]
        for path in sorted(settings + weights):
            name = path.relative_to(folder)
            if path.is_symlink() and not path.exists():
                raise InputError(f"{name} is a link to a file that does not exist")
            if path.is_file() and _is_lfs_pointer(path):
                raise InputError(f"{name} is only a Git LFS pointer; run git lfs pull")


def _is_lfs_pointer(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_LFS_POINTER)) == _LFS_POINTER
