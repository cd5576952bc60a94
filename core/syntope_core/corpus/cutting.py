"""Where a text may be cut, such that its sentences are the same for every size of piece."""

import re
from collections.abc import Callable, Iterator

from syntope_core.corpus.layout import Form
from syntope_core.io.streams import CHUNK, Chunks

Read = Callable[[int, int], bytes]  # so many bytes from an offset, or fewer at the end

# A sentence of more bytes is cut in two. No piece is asked to be as large, so none hides one.
LONGEST_SENTENCE = 9 << 20
_LINE_END = rb"(?:\r\n|\n|\r(?=[^\n]))"
_BLANK_LINE = _LINE_END + rb"[ \t]*" + _LINE_END
# In wrapped text, a line end that the segmenter would take for a sentence's end in any case.
PARAGRAPH_END = re.compile(_BLANK_LINE + rb"|(?:[a-z]{5}\.|[?!])" + _LINE_END + rb"(?=[A-Z])")
_LAST_RESORTS = [
    rb"[\r\n](?!\n)",
    "。|！|？|[.?!] ".encode(),
    rb"[ \t]",
    rb"(?=[^\x80-\xbf])|\Z",  # between two characters
]


def _sentence_end(form: Form) -> re.Pattern[bytes]:
    if form.format in ("conllu", "columns"):
        return re.compile(_BLANK_LINE)
    return PARAGRAPH_END if form.format == "text" and form.wrapped else re.compile(_LINE_END)


def cuts(read: Read, form: Form, size: int) -> Iterator[tuple[int, int, bool]]:
    """Each piece's start and end, and whether it ends in mid-sentence."""
    pattern, start = _sentence_end(form), 0
    while read(start, 1):
        forced = False
        if match := pattern.search(read(start + size, CHUNK)):
            end = start + size + match.end()
        else:
            before = [match.end() for match in pattern.finditer(read(start, size + CHUNK))]
            end = start + max(before, default=0)
            if end == start or form.format != "jsonl":  # a long record starts a piece of its own
                end, forced = _end_of_sentence(read, end, pattern, form)
        yield start, end, forced
        start = end


def _end_of_sentence(
    read: Read, start: int, pattern: re.Pattern[bytes], form: Form
) -> tuple[int, bool]:
    longest = LONGEST_SENTENCE
    while True:
        ahead = read(start, longest + CHUNK)
        if (match := pattern.search(ahead)) and match.end() <= longest:
            return start + match.end(), False
        if len(ahead) <= longest:
            return start + len(ahead), False
        if form.format != "jsonl":  # a record cannot be cut
            found = (re.compile(resort).search(ahead, longest) for resort in _LAST_RESORTS)
            return start + next(filter(None, found)).end(), True
        longest *= 2


class Window:
    """Reading by offset from chunks that come once, in order."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._held, self._start = chunks, bytearray(), 0

    def read(self, start: int, size: int) -> bytes:
        start -= self._start
        while len(self._held) < start + size and (chunk := next(self._chunks, None)) is not None:
            self._held += chunk
        return bytes(memoryview(self._held)[start : start + size])

    def take(self, end: int) -> bytes:
        """All that is before an offset, which is then let go."""
        taken = self.read(self._start, end - self._start)
        del self._held[: len(taken)]
        self._start = end
        return taken
