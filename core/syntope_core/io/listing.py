"""The files in a folder or behind a glob, on a disk or on S3.

A folder that cannot be listed is an error. Symbolic links are followed, unless they lead back up.
"""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from fsspec.utils import glob_translate

from syntope_core.io import files

Listing = dict[str, Any]  # each file's URI, with what a listing on S3 says of it
# Given a root and a local folder below it, says whether to list that folder. It may also raise.
Enters = Callable[[str, str], bool]


def in_folder(root: str, enters: Enters) -> Listing:
    """The files in a folder and below it."""
    if not files.is_local(root):
        filesystem, path = files.locate(root)
        keys = filesystem.keys(f"{path}/")
        return {f"s3://{key}": entry for key, entry in keys if not key.endswith("/")}  # a folder
    found: Listing = {}
    waiting, seen = [root], set()
    while waiting:
        folder = waiting.pop()
        if (real := files.resolved(folder)) in seen:
            continue
        seen.add(real)
        subfolders, own = _children(folder)
        found |= own
        waiting += (
            subfolder
            for subfolder in reversed(subfolders)
            if not files.is_under(folder, [subfolder]) and enters(root, subfolder)
        )
    return found


def matching(pattern: str, enters: Enters) -> Iterator[tuple[str, Listing]]:
    """The files that a glob matches, or that lie in a folder that it matches, by their roots.

    A root is the last folder above those files that the glob spells out.
    """
    parts = pattern.split("/")
    n_literal = next(number for number, part in enumerate(parts) if glob.has_magic(part))
    return _matching_below("/".join(parts[:n_literal]) or "/", parts[n_literal:], enters)


def _matching_below(
    folder: str, parts: Sequence[str], enters: Enters
) -> Iterator[tuple[str, Listing]]:
    part, *rest = parts
    if "**" in part:
        tail = "/".join(each if each == "**" else re.sub(r"\*+", "*", each) for each in parts)
        wanted = re.compile(f"{glob_translate(tail)}|{glob_translate(tail + '/**')}")
        below = in_folder(folder, enters).items()
        yield folder, {uri: e for uri, e in below if wanted.match(uri[len(folder) + 1 :])}
        return
    subfolders, own = _children(folder, prefix=re.split(r"[*?[]", part)[0])

    def matches(uri: str) -> bool:
        return fnmatchcase(uri.rpartition("/")[2], part)

    if not rest:
        yield folder, {uri: entry for uri, entry in own.items() if matches(uri)}
    for subfolder in filter(matches, subfolders):
        if glob.has_magic(part) and not enters(folder, subfolder):
            continue
        if rest:
            yield from _matching_below(subfolder, rest, enters)
        else:
            yield subfolder, in_folder(subfolder, enters)


def _children(folder: str, prefix: str = "") -> tuple[list[str], Listing]:
    """A folder's own subfolders, in order, and files, of those whose names have a prefix."""
    if files.is_local(folder):
        with os.scandir(folder) as scanned:
            entries = [entry for entry in scanned if entry.name.startswith(prefix)]
        subfolders = sorted(entry.path for entry in entries if entry.is_dir())
        return subfolders, {entry.path: None for entry in entries if not entry.is_dir()}
    filesystem, path = files.locate(folder)
    keys = {f"s3://{key}": entry for key, entry in filesystem.keys(f"{path}/{prefix}", "/")}
    keys.pop(f"{folder}/", None)  # how some programs mark a folder
    subfolders = sorted(uri.removesuffix("/") for uri in keys if uri.endswith("/"))
    return subfolders, {uri: entry for uri, entry in keys.items() if not uri.endswith("/")}
