"""The documents in a file: the members of a zip or tar archive, or else the file itself."""

import struct
import tarfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import IO, Any

from syntope_core.errors import InputError
from syntope_core.io import streams
from syntope_core.io.sources import Source, copies_of_treebanks, is_data
from syntope_core.io.streams import Chunks, damage_named

_Members = Iterator[tuple[str, IO[bytes]]]  # each member's path, and its open content


def documents(
    source: Source, stored: Chunks, left_out: Counter[str]
) -> Iterator[tuple[str, Chunks]]:
    """The name and decompressed content of a file, or of each data file in an archive.

    `stored` is the file's bytes. Members that are not data, such as a README, are counted
    in `left_out`.
    """
    head, chunks = streams.peeked(streams.unpacked(stored, source.uri), 512)
    if streams.is_zip(head):
        kind = "zip"
        members = _zip_members(source)
    elif head[257:262] == b"ustar":  # the magic field of a tar header, which has 512 bytes
        kind = "tar"
        members = _tar_members(source.uri, chunks)
    else:
        yield source.uri, chunks
        return

    @cache
    def text_copies() -> set[str]:
        """A copy may come before its treebank, so this goes through the archive once more."""
        again = streams.unpacked(streams.stored(source), source.uri)
        listed = _zip_members(source) if kind == "zip" else _tar_members(source.uri, again)
        return copies_of_treebanks(path for path, _ in listed)

    for path, stream in members:
        if is_data(path) and not (
            "-ud-" in path and path.endswith(".txt") and path in text_copies()
        ):
            name = f"{source.uri}/{path}"
            yield name, streams.unpacked(streams.read_chunks(stream, name, kind), name)
        else:
            left_out[f"file(s) in {source.uri} were left out as not data"] += 1


def _zip_members(source: Source) -> _Members:
    """The files of a zip archive, sorted by path."""
    with source.open() as raw, damage_named(source.uri, "zip"):
        try:
            archive = zipfile.ZipFile(raw)
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                raise InputError(
                    f"{source.uri} is an office document or an e-book; save it as text"
                )
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                if not member.is_dir():
                    yield member.filename, archive.open(member)
        except (RuntimeError, UnicodeDecodeError, struct.error) as error:
            # The archive has a password, or uses a method that `zipfile` does not know.
            raise InputError(f"{source.uri}: {error}; unpack it first") from None


class _StrictTarHeader(tarfile.TarInfo):
    """A tar header that raises `ReadError` if it is corrupt, and `EOFError` if it is missing.

    By itself, `tarfile` takes a corrupt or missing header for the end of the archive. A true end
    is a block of zeros, and only after such a block may the data run out.
    """

    @classmethod
    def fromtarfile(cls, archive: Any) -> Any:
        try:
            header = super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]  # a block of zeros
            archive.has_ended = True
            raise
        except tarfile.EmptyHeaderError as error:  # type: ignore[attr-defined]  # no more data
            if getattr(archive, "has_ended", False):
                raise
            raise EOFError(error) from None
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(error) from None
        archive.has_ended = False
        return header


def _tar_members(uri: str, chunks: Chunks) -> _Members:
    """The files of a tar archive, in their order there. Each must be read before the next."""
    # Reading goes on past blocks of zeros, so that archives joined by `cat` are read whole.
    options: Any = {"ignore_zeros": True, "errors": "replace", "tarinfo": _StrictTarHeader}
    stream = streams.as_stream(chunks)
    with damage_named(uri, "tar"), tarfile.open(None, "r|", stream, **options) as archive:
        for member in archive:
            content = archive.extractfile(member) if member.isfile() else None
            if content:
                yield member.name, content
