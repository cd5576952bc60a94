"""Opening one input file: unpacking it, working out its encoding and layout, and cutting it up."""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from syntope_core.errors import InputError
from syntope_core.io import archives, streams
from syntope_core.io.sources import DownloadedSource, Source
from syntope_core.io.streams import Chunks
from syntope_core.reading import cutting, decoding, sniffing
from syntope_core.reading.formats import delimited as table_cutting
from syntope_core.reading.formats import markup, subtitles
from syntope_core.reading.layout import FileLayout
from syntope_core.reading.options import ReadingOptions
from syntope_core.reading.pieces import Piece, record_too_large
from syntope_core.reading.report import ReadingReport

_CUT_IN_TWO = f"sentence(s) of over {cutting.LONGEST_SENTENCE >> 20} MB were cut in two"
# The first bytes of files that people mistake for text.
_NOT_TEXT = {
    b"%PDF-": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\xd0\xcf\x11\xe0": "an office document",
    b"{\\rtf": "an office document",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!": "a RAR archive",
}


def pieces_of_file(
    source: Source, options: ReadingOptions, size: int, most_of_each: int | None = None
) -> Iterator[Piece]:
    """Cut a file, or every member of an archive, into pieces of about `size` bytes.

    `most_of_each` limits the pieces of the file, or of each member.
    """
    head, stored = streams.peeked(streams.stored(source), 16)
    if head.startswith(b"PAR1\x15") or source.uri.lower().endswith(".parquet"):
        yield from islice(table_cutting.parquet_pieces(source, options, size), most_of_each)
        return
    is_read_by_range = not streams.compression_of(head) and not isinstance(source, DownloadedSource)
    report = ReadingReport()
    try:
        for name, chunks in archives.documents(source, stored, report.notes):
            readable = (
                streams.up_to_damage(chunks, report.losses) if options.skip_errors else chunks
            )
            by_range = is_read_by_range and name == source.uri
            pieces = _pieces_of_document(name, readable, source, options, size, by_range)
            yield from islice(pieces, most_of_each)
    except streams.DamagedArchive as damage:
        if not options.skip_errors:
            raise
        report.losses[damage.note_when_skipped] += 1
    if (
        report != ReadingReport()
    ):  # an empty piece carries it; its start is not 0, so it counts as no file
        yield Piece(source.uri, source, FileLayout("text"), options, -1, 0, b"", report=report)


def _pieces_of_document(
    name: str, chunks: Chunks, source: Source, options: ReadingOptions, size: int, by_range: bool
) -> Iterator[Piece]:
    """Work out the encoding and layout of one text file or archive member, and cut it up.

    If the text can be read `by_range` and is UTF-8, pieces only point to it. Other pieces carry it.
    """
    head, chunks = streams.peeked(chunks)
    report = ReadingReport()
    encoding = _choose_encoding(name, head, options, report)
    is_plain = by_range and encoding == "utf-8"
    if encoding != "utf-8":
        head, chunks = streams.peeked(decoding.as_utf8(chunks, encoding, name))
    layout = sniffing.sniff(name, _sample(head), options)
    if layout.format in ("xml", "html", "subtitles"):
        is_plain = False
        head, chunks = streams.peeked(_text_within(name, chunks, layout, options, report))
        layout = sniffing.layout_of_text_within(layout, _sample(head), options)
    template = Piece(name, source, layout, options, 0, 0, report=report)
    if layout.format == "csv" and layout.dialect:
        yield from table_cutting.delimited_pieces(template, layout.dialect, chunks, size)
        return
    buffer = cutting.StreamBuffer(chunks)
    upcoming = replace(template, first_line=None if is_plain else 1)
    try:
        text = cutting.FileText(source, size) if is_plain else buffer
        for start, end, splits_sentence in cutting.cuts(text, layout, options, size):
            if splits_sentence:
                report.losses[_CUT_IN_TWO] += 1
            piece = replace(upcoming, size=end - start, report=report.take())
            upcoming = replace(upcoming, start=end)
            first_line = piece.first_line
            if first_line is not None:  # the file is not plain
                content = buffer.take(end)
                piece = replace(piece, content=content)
                lines = decoding.line_ends(content)
                upcoming = replace(upcoming, first_line=first_line + lines)
            yield piece
        if report != ReadingReport():  # as when a document's text is all left out
            yield replace(upcoming, start=-1, content=b"", report=report.take())
    except MemoryError:
        if layout.format != "jsonl":  # in other formats, a sentence is cut before it grows so large
            raise
        raise record_too_large(upcoming.place(0)) from None


def _sample(head: bytes) -> str:
    """A text's start, without a last line that may be incomplete."""
    sample = decoding.tidied(head).decode(errors="replace")
    return (sample.rpartition("\n")[0] or sample) if len(head) == streams.CHUNK else sample


def _text_within(
    name: str, chunks: Chunks, layout: FileLayout, options: ReadingOptions, report: ReadingReport
) -> Chunks:
    """The running text within markup or subtitles."""
    chunks = decoding.as_utf8(chunks, "utf-8", name)
    if layout.format == "subtitles":
        text = decoding.tidied(b"".join(chunks)).decode()
        return iter([subtitles.spoken_text(name, text, options.skip_errors, report)])
    return markup.paragraphs(name, chunks, layout.format == "html", options.skip_errors, report)


def _choose_encoding(name: str, head: bytes, options: ReadingOptions, report: ReadingReport) -> str:
    """The encoding to read a document in, given its first bytes. Refuses what is not text."""
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {what}; give its text, or a zip or tar archive of that")
    if name.lower().endswith((".parquet", ".zip", ".tar")) and b"\0" in head:
        raise InputError(f"{name} cannot be read where it is; unpack it first")
    declared = markup.declared_encoding(head) if options.encoding == "utf-8" else None
    encoding = decoding.encoding_of(head, declared or options.encoding)
    # UTF-16 without a byte-order mark shows as NUL in most of the even bytes, or of the odd ones.
    zeros = [head[side:1000:2].count(0) for side in (0, 1)]
    if encoding == "utf-8" and max(zeros) > max(len(head[:1000]) / 5, 3, 10 * min(zeros)):
        guess = "utf-16-be" if zeros[0] > zeros[1] else "utf-16-le"
        raise InputError(f"{name}, line 1: every other byte is NUL; add --encoding {guess}")
    # Text in a legacy encoding is hardly ever valid UTF-8, so text that is valid was saved as that.
    if not encoding.startswith("utf") and not head.isascii():
        try:
            codecs.getincrementaldecoder("utf-8")().decode(head, len(head) < streams.CHUNK)
        except UnicodeDecodeError:
            return encoding
        report.notes["file(s) are valid UTF-8, and were read as that whatever --encoding says"] += 1
        return "utf-8"
    return encoding
