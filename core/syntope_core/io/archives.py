"""The members of a zip or tar archive, and what can be saved of a damaged file."""

import struct
import tarfile
import zipfile
from collections import Counter, deque
from collections.abc import Iterator
from functools import cache
from typing import IO, Any, NamedTuple

from syntope_core.errors import InputError
from syntope_core.io import streams
from syntope_core.io.sources import Source, copies_of_treebanks, is_data
from syntope_core.io.streams import Chunks, DamagedArchive, damage_named

_Members = Iterator[tuple[str, IO[bytes]]]  # each member's path, and its open content


class Member(NamedTuple):
    """A file in an archive, or a file that is no archive."""

    name: str
    chunks: Chunks  # decompressed
    is_as_stored: bool = False  # whether it is the file's own bytes, and so can be read by range


def members(source: Source, stored: Chunks, left_out: Counter[str]) -> Iterator[Member]:
    """The file whose bytes are `stored`, or each data file in it if it is an archive.

    Members that are not data, such as a README, are counted in `left_out`.
    """
    stored_head, stored = streams.peeked(stored, 512)
    head, chunks = streams.peeked(streams.unpacked(stored, source.uri), 512)
    is_zip = head.startswith((b"PK\x03\x04", b"PK\x05\x06"))  # a first member, or none
    if not is_zip and head[257:262] != b"ustar":  # the magic field of a tar header
        yield Member(source.uri, chunks, is_as_stored=head == stored_head)
        return

    def listed(chunks: Chunks) -> _Members:
        return _zip_members(source) if is_zip else _tar_members(source.uri, chunks)

    @cache
    def text_copies() -> set[str]:
        """A copy may come before its treebank, so this goes through the archive once more."""
        again = streams.unpacked(streams.stored(source), source.uri)
        return copies_of_treebanks(path for path, _ in listed(again))

    for path, stream in listed(chunks):
        may_be_copy = "-ud-" in path and path.endswith(".txt")
        if is_data(path) and not (may_be_copy and path in text_copies()):
            name = f"{source.uri}/{path}"
            yield Member(name, streams.unpacked(streams.read_chunks(stream, name), name))
        else:
            left_out[f"file(s) in {source.uri} were left out as not data"] += 1


def sound_parts(
    source: Source, given: Iterator[Member], skipped: Counter[str], verify: bool
) -> Iterator[Member]:
    """For `--skip-errors`: the whole lines before a cut, and nothing of a corrupt file.

    A checksum comes after the text that it covers, so to `verify` is to unpack the file twice.
    """
    corrupt: dict[str, DamagedArchive] | None = None if verify else {}
    for member in given:
        if corrupt is None and not member.is_as_stored:
            corrupt = {it.name: it for it in _damage_in(source) if not it.is_cut_short}
        if corrupt and source.uri in corrupt:
            raise corrupt[source.uri]
        if corrupt and member.name in corrupt:
            skipped[corrupt[member.name].note_when_skipped] += 1
        else:
            yield member._replace(chunks=_up_to_damage(member.chunks, skipped))


def _damage_in(source: Source) -> Iterator[DamagedArchive]:
    try:
        for member in members(source, streams.stored(source), Counter()):
            try:
                deque(member.chunks, maxlen=0)
            except DamagedArchive as damage:
                yield damage
    except DamagedArchive as damage:
        yield damage


def _up_to_damage(chunks: Chunks, skipped: Counter[str]) -> Chunks:
    lines = streams.as_stream(chunks)
    try:
        while chunk := lines.read1(streams.CHUNK):
            whole_lines, line_end, rest = chunk.rpartition(b"\n")
            if line_end:
                yield whole_lines + line_end
            yield rest + lines.readline(16 * streams.CHUNK)  # a huge line is not held back
    except DamagedArchive as damage:
        skipped[damage.note_when_skipped] += 1


def _zip_members(source: Source) -> _Members:
    """The files of a zip archive, sorted by path."""
    with source.open() as raw, damage_named(source.uri):
        try:
            archive = zipfile.ZipFile(raw)
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                raise InputError(
                    f"{source.uri} is an office document or an e-book; save it as text or CSV"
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
    with damage_named(uri), tarfile.open(None, "r|", stream, **options) as archive:
        for member in archive:
            content = archive.extractfile(member) if member.isfile() else None
            if content:
                yield member.name, content
