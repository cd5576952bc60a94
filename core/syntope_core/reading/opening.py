"""Opening one input file: unpacking it, finding its format and layout, and cutting it up."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from syntope_core.io import archives, parquet, streams
from syntope_core.io.archives import Member
from syntope_core.io.sources import DownloadedSource, Source
from syntope_core.io.streams import Chunks, DamagedArchive
from syntope_core.reading import cutting, decoding, unread
from syntope_core.reading.format_table import FORMATS
from syntope_core.reading.formats import reader_of
from syntope_core.reading.formats.parquet import parquet_pieces
from syntope_core.reading.layout import FileLayout, Sample
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.pieces import Piece, record_too_large
from syntope_core.reading.report import ReadingReport

_CUT_IN_TWO = f"sentence(s) of over {cutting.LONGEST_SENTENCE >> 20} MB were cut in two"


def first_layouts(source: Source, options: ReadingOptions) -> Iterator[FileLayout]:
    """The layout of a file, or of each member of an archive."""
    return (piece.layout for piece in pieces_of_file(source, options, size=1, most_of_each=1))


def pieces_of_file(
    source: Source, options: ReadingOptions, size: int, most_of_each: int | None = None
) -> Iterator[Piece]:
    """Cut a file, or every member of an archive, into pieces of about `size` bytes.

    `most_of_each` limits the pieces of the file, or of each member.
    """
    head, stored = streams.peeked(streams.stored(source), 16)
    if parquet.is_parquet(source.uri, head):
        yield from islice(parquet_pieces(source, options, size), most_of_each)
        return
    report = ReadingReport()
    members = archives.members(source, stored, report.notes)
    if options.skip_errors:
        members = archives.sound_parts(source, members, report.losses, verify=not most_of_each)
    try:
        for member in members:
            yield from islice(_pieces_of_member(member, source, options, size), most_of_each)
    except DamagedArchive as damage:
        if not options.skip_errors:
            raise
        report.losses[damage.note_when_skipped] += 1
    if report != ReadingReport():  # an empty piece carries it, and counts as no file
        yield Piece(source.uri, source, FileLayout("text"), options, -1, 0, b"", report=report)


def _pieces_of_member(
    member: Member, source: Source, options: ReadingOptions, size: int
) -> Iterator[Piece]:
    """If the text is stored as plain UTF-8, pieces only point to it. Other pieces carry it."""
    name, report = member.name, ReadingReport()
    head, chunks = streams.peeked(member.chunks)
    unread.refuse_by_bytes(name, head)
    encoding = decoding.encoding_of(head, options.encoding)
    if options.has_encoding_of_labels:
        decoding.refuse_if_utf8_too(head, encoding, name)
    remedy = decoding.name_the_encoding(options.encoding_option)
    is_plain = member.is_as_stored and not isinstance(source, DownloadedSource)
    if encoding != "utf-8":
        is_plain = False
        head, chunks = streams.peeked(decoding.as_utf8(chunks, encoding, name, remedy))
    sample = _sample(name, head, options)
    unread.refuse_by_text(sample)

    format = options.format if sample.lines else "text"
    if format == "auto":
        format = next(each for each in FORMATS if reader_of(each).recognises(sample))
    reader = reader_of(format)
    if reader.to_text:
        is_plain = False
        chunks = reader.to_text(sample, decoding.as_utf8(chunks, "utf-8", name, remedy), report)
        head, chunks = streams.peeked(chunks)
        sample = _sample(name, head, options)
    if options.tracing and format == "jsonl" and len(head) == streams.CHUNK and b"\n" not in head:
        lines = streams.as_stream(chunks)
        line = lines.readline()
        chunks = chain([line], streams.read_chunks(lines, name))
        sample = replace(sample, long_line=decoding.tidied(line).decode(errors="replace"))
    layout = reader.layout(sample)

    first = Piece(name, source, layout, options, 0, 0, None, None if is_plain else 1, report)
    if layout.is_read_whole:
        content = b"".join(chunks)
        yield replace(first, size=len(content), content=content, first_line=1)
    else:
        yield from (reader.cut or _cut)(first, chunks, size)


def _sample(name: str, head: bytes, options: ReadingOptions) -> Sample:
    """A text's start, without a last line that may be incomplete."""
    text = decoding.tidied(head).decode(errors="replace")
    if len(head) == streams.CHUNK:
        text = text.rpartition("\n")[0] or text
    return Sample(name, text, options)


def _cut(first: Piece, chunks: Chunks, size: int) -> Iterator[Piece]:
    """`first` is an empty piece at the file's start. With a `first_line`, pieces carry text."""
    upcoming, report = first, first.report
    buffer = cutting.StreamBuffer(chunks)
    text = buffer if first.first_line else cutting.FileText(first.source, size)
    try:
        for start, end, splits_sentence in cutting.cuts(text, first.layout, first.options, size):
            if splits_sentence:
                report.losses[_CUT_IN_TWO] += 1
            piece = replace(upcoming, size=end - start, report=report.take())
            upcoming = replace(upcoming, start=end)
            if first_line := piece.first_line:
                content = buffer.take(end)
                piece = replace(piece, content=content)
                upcoming = replace(upcoming, first_line=first_line + decoding.line_ends(content))
            yield piece
        if first.options.tracing and not upcoming.start:  # an empty file is still a document
            yield replace(upcoming, content=b"", report=report.take())
        if report != ReadingReport():  # as when a document's text is all left out
            yield replace(upcoming, start=-1, content=b"")
    except MemoryError:
        if not first.layout.has_records:  # any other sentence is cut before it grows so large
            raise
        raise record_too_large(upcoming.place(0)) from None
