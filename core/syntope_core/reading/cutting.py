"""Where to cut a text file into pieces, so that its sentences are the same at any piece size."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from syntope_core.corpus.segmenting.lines import SURE_END, SURE_START
from syntope_core.io import files
from syntope_core.io.sources import Source
from syntope_core.io.streams import CHUNK, Chunks
from syntope_core.reading.layout import FileLayout
from syntope_core.reading.options import ReadingOptions

ReadRange = Callable[[int, int], bytes]  # (offset, size) -> bytes, fewer at the file's end

# A sentence of more bytes than this is cut in two. It is more than the largest size of a piece,
# so that such a sentence is always noticed, and is cut in the same place at any piece size.
LONGEST_SENTENCE = 9 << 20
_LINE_END = rb"(?:\r\n|\n|\r(?=[^\n]))"
_BLANK_LINE = _LINE_END + rb"[ \t]*" + _LINE_END
_PARAGRAPH_END = _BLANK_LINE + b"|" + SURE_END + _LINE_END + SURE_START
_TOKEN_LINE_OF_A_STOP = rb"\n[.?!](?:[ \t][^\r\n]*)?" + _LINE_END + rb"(?=[A-Za-z])"
# Where to cut a sentence that is too long, from the best place to the worst.
_LAST_RESORTS = [
    rb"[\r\n](?!\n)",
    "。|！|？|[.?!] ".encode(),
    rb"[ \t]",
    rb"(?=[^\x80-\xbf])|\Z",  # between two characters
]


def _sentence_end_pattern(layout: FileLayout, options: ReadingOptions) -> re.Pattern[bytes]:
    """The places where a sentence surely ends, in a file of this layout."""
    if not layout.has_token_lines:
        return re.compile(
            _PARAGRAPH_END if layout.wrapped and not layout.has_records else _LINE_END
        )
    ends = [_BLANK_LINE]
    if layout.sentence_element:
        ends.append(rb"\n</(?i:s|sentence|p|doc|text)>" + _LINE_END)
    if layout.text_column == 0 and options.sentence_ends == "stops":
        ends.append(_TOKEN_LINE_OF_A_STOP)
    return re.compile(b"|".join(ends))


def cuts(
    text: "FileText | StreamBuffer", layout: FileLayout, options: ReadingOptions, size: int
) -> Iterator[tuple[int, int, bool]]:
    """Cut a file into pieces, each at the first end of a sentence after a multiple of `size`.

    Yields each piece's start and end, and whether it had to end in the middle of a sentence.
    """
    pattern = _sentence_end_pattern(layout, options)
    start = 0
    while text.length_within(start + 1) > start:
        splits_sentence = False
        aim = (start // size + 1) * size
        match = pattern.search(text.probe(aim))
        if match:
            end = aim + match.end()
        elif (end := text.length_within(aim + CHUNK)) == aim + CHUNK:
            # A long sentence lies where the cut should be.
            earlier_ends = [
                found.end() for found in pattern.finditer(text.read(start, end - start))
            ]
            end = start + max(earlier_ends, default=0)
            # The long sentence joins this piece, but a long JSON record gets a piece of its own.
            if end == start or layout.format != "jsonl":
                end, splits_sentence = _end_of_sentence(text.read, end, pattern, layout)
        yield start, end, splits_sentence
        start = end


def _end_of_sentence(
    read: ReadRange, start: int, pattern: re.Pattern[bytes], layout: FileLayout
) -> tuple[int, bool]:
    """Where the sentence at `start` ends, and whether that is a cut forced by its length."""
    longest = LONGEST_SENTENCE
    while True:
        ahead = read(start, longest + CHUNK)
        match = pattern.search(ahead)
        if match and match.end() <= longest:
            return start + match.end(), False
        if len(ahead) <= longest:
            return start + len(ahead), False
        if not layout.has_records:  # a record cannot be cut, so look further
            found = (re.compile(resort).search(ahead, longest) for resort in _LAST_RESORTS)
            return start + next(filter(None, found)).end(), True
        longest *= 2


class FileText:
    """Lets `cuts` read a plain file by range, and mostly just where it aims to cut."""

    def __init__(self, source: Source, piece_size: int) -> None:
        self.read = source.read
        self._source = source
        self._piece_size = piece_size
        self._probes: dict[int, bytes] = {}

    def length_within(self, limit: int) -> int:
        return min(self._source.size, limit)

    def probe(self, aim: int) -> bytes:
        """The chunk at a multiple of the piece size. The further in, the more are read at once."""
        if aim not in self._probes:
            aims = range(aim, 3 * aim, self._piece_size)[: files.REQUESTS_AT_ONCE]
            chunks = files.side_by_side(partial(self.read, size=CHUNK), aims, self._source.uri)
            self._probes = dict(zip(aims, chunks, strict=True))
        return self._probes[aim]


class StreamBuffer:
    """Lets `cuts` read by offset from a stream that comes only once, as from a compressed file."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._held = bytearray()
        self._start = 0  # the offset in the stream of the first byte that is held

    def read(self, start: int, size: int) -> bytes:
        """Up to `size` bytes from the offset `start`, which must not have been taken yet."""
        end = self.length_within(start + size)
        return bytes(memoryview(self._held)[start - self._start : end - self._start])

    def length_within(self, limit: int) -> int:
        """The stream's length, or `limit` if that is less."""
        wanted = limit - self._start
        while len(self._held) < wanted and (chunk := next(self._chunks, None)) is not None:
            self._held += chunk
        return min(self._start + len(self._held), limit)

    def probe(self, aim: int) -> bytes:
        return self.read(aim, CHUNK)

    def take(self, end: int) -> bytes:
        """Return the bytes that are held before the offset `end`, and stop holding them."""
        taken = self.read(self._start, end - self._start)
        del self._held[: len(taken)]
        self._start = end
        return taken
