"""Cutting files into shards of whole sentences that can be read independently."""

import codecs
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from syntope_core.corpus import cutting, sniffing, table_cutting
from syntope_core.corpus.layout import Form
from syntope_core.corpus.options import Options
from syntope_core.corpus.pieces import Piece, Shard, record_too_large
from syntope_core.errors import InputError
from syntope_core.io import decoding, streams
from syntope_core.io.sources import Source
from syntope_core.io.streams import Chunks, estimated_size

# At most 8 MB, which keeps a counting task to a few hundred MB. Smaller for a small corpus, so
# that it still reaches every worker.
LARGEST_SHARD, SMALLEST_SHARD, FEWEST_SHARDS = 8 << 20, 256 << 10, 8
_CUT_IN_TWO = f"sentence(s) of over {cutting.LONGEST_SENTENCE >> 20} MB were cut in two"
_NOT_TEXT = {
    b"%PDF-": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\xd0\xcf\x11\xe0": "an office document",
    b"{\\rtf": "an office document",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!": "a RAR archive",
}


def shard_size(total: int) -> int:
    return min(max(total // FEWEST_SHARDS, SMALLEST_SHARD), LARGEST_SHARD)


@dataclass(frozen=True)
class Corpus:
    sources: tuple[Source, ...]
    options: Options

    @cached_property
    def size(self) -> int:
        return estimated_size(self.sources)

    def shards(self, size: int | None = None) -> Iterator[Shard]:
        """Shards of about `size` bytes: a large file gives many, and small files share one."""
        size, filled = size or shard_size(self.size), 0
        pieces: list[Piece] = []
        for source in self.sources:
            for piece in _pieces(source, self.options, size):
                pieces.append(piece)
                filled += piece.size
                if filled >= size:
                    yield tuple(pieces)
                    pieces, filled = [], 0
        if pieces:
            yield tuple(pieces)

    def tagged(self) -> "Corpus":
        """The files that have gold tags."""
        having = [s for s in self.sources if any(p.form.tags for p in _openings(s, self.options))]
        return Corpus(tuple(having), self.options)


def _openings(source: Source, options: Options) -> Iterator[Piece]:
    """The first piece of each document in a file."""
    if _is_parquet(source):
        yield from islice(table_cutting.of_parquet(source, options, 1), 1)
        return
    for name, chunks in streams.documents(source, Counter()):
        sound = streams.up_to_damage(chunks, Counter()) if options.skip_errors else chunks
        yield from islice(_of_document(name, sound, source, options, 1), 1)


def _is_parquet(source: Source) -> bool:
    return source.read(0, 5) == b"PAR1\x15" or source.uri.lower().endswith(".parquet")


def _pieces(source: Source, options: Options, size: int) -> Iterator[Piece]:
    if _is_parquet(source):
        yield from table_cutting.of_parquet(source, options, size)
        return
    changes: Counter[str] = Counter()
    try:
        for name, chunks in streams.documents(source, changes):
            sound = streams.up_to_damage(chunks, changes) if options.skip_errors else chunks
            yield from _of_document(name, sound, source, options, size)
    except streams.Damaged as damage:
        if not options.skip_errors:
            raise
        changes[streams.note_of(damage)] += 1
    if changes:
        nothing = Form("text")
        yield Piece(source.uri, source, nothing, options, -1, 0, b"", changes=changes)


def _of_document(
    name: str, chunks: Chunks, source: Source, options: Options, size: int
) -> Iterator[Piece]:
    head, chunks = streams.peeked(chunks)
    changes: Counter[str] = Counter()
    encoding = _encoding(name, head, options, changes)
    # A plain UTF-8 file is read by the workers, by range. Any other is unpacked once, here.
    is_plain = encoding == "utf-8" and name == source.uri and not streams.is_packed(source)
    if encoding != "utf-8":
        head, chunks = streams.peeked(streams.as_utf8(chunks, encoding, name))
    sample = decoding.tidied(head).decode(errors="replace")
    if len(head) == streams.CHUNK:
        sample = sample.rpartition("\n")[0] or sample
    form = sniffing.sniff(name, sample, options)
    blank = Piece(name, source, form, options, 0, 0, changes=changes)
    if form.format == "csv" and form.dialect:
        yield from table_cutting.of_delimited(blank, form.dialect, chunks, size)
        return
    window = cutting.Window(chunks)
    upcoming = replace(blank, first_line=None if is_plain else 1)
    try:
        for start, end, cut in cutting.cuts(source.read if is_plain else window.read, form, size):
            changes = Counter() if start else changes
            changes[_CUT_IN_TWO] += cut
            piece = replace(upcoming, size=end - start, changes=+changes)
            upcoming = replace(upcoming, start=end)
            if (first_line := piece.first_line) is not None:
                content = window.take(end)
                piece = replace(piece, content=content)
                lines = decoding.line_ends(content)
                upcoming = replace(upcoming, first_line=first_line + lines)
            yield piece
    except MemoryError:
        if form.format != "jsonl":  # all else is cut before it grows so large
            raise
        raise record_too_large(upcoming.place(0)) from None


def _encoding(name: str, head: bytes, options: Options, changes: Counter[str]) -> str:
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {what}; give its text, or a zip or tar archive of that")
    if name.lower().endswith((".parquet", ".zip", ".tar")) and b"\0" in head:
        raise InputError(f"{name} cannot be read where it is; unpack it first")
    encoding = decoding.encoding_of(head, options.encoding)
    zeros = [head[side:1000:2].count(0) for side in (0, 1)]
    if encoding == "utf-8" and max(zeros) > max(len(head[:1000]) / 5, 3, 10 * min(zeros)):
        guess = "utf-16-be" if zeros[0] > zeros[1] else "utf-16-le"
        raise InputError(f"{name}, line 1: every other byte is NUL; add --encoding {guess}")
    if not encoding.startswith("utf") and not head.isascii():
        try:
            codecs.getincrementaldecoder("utf-8")().decode(head, len(head) < streams.CHUNK)
        except UnicodeDecodeError:
            return encoding
        changes["file(s) are valid UTF-8, and were read as that whatever --encoding says"] += 1
        return "utf-8"
    return encoding
