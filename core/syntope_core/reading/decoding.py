"""From bytes to text, by one rule for every kind of file."""

import codecs
import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
import pyarrow as pa
import webencodings

from syntope_core.errors import InputError
from syntope_core.io.sources import Source
from syntope_core.io.streams import CHUNK

_BYTES_AT_ONCE = 1 << 23
BYTE_ORDER_MARK = codecs.BOM_UTF8
_DECLARATION = re.compile(
    rb"""\s*(?:<\?xml[^>]*encoding|(?=<).*?<meta[^>]*charset)=["']?(?!utf)([\w-]+)""", re.I | re.S
)


def _encoding(name: str) -> webencodings.Encoding:
    """Python's encoding of that name, so that `--encoding latin-1` means what it says."""
    return webencodings.Encoding(name, codecs.lookup(name))


def encoding_of(head: bytes, given: str) -> str:
    """What a byte-order mark says, or else `--encoding`, or else an XML or HTML declaration."""
    label = _DECLARATION.match(head[:2048]) if given == "utf-8" else None
    declared = webencodings.lookup(label[1].decode()) if label else None
    return str(webencodings.decode(head[:4], declared or _encoding(given))[1].codec_info.name)


def refuse_if_utf8_too(head: bytes, encoding: str, origin: str) -> None:
    """For labels, which are often newer than their corpus. An old encoding takes any bytes."""
    lines = head.rpartition(b"\n")[0] if len(head) == CHUNK else head
    if encoding_of(head, encoding) != "utf-8" and not lines.isascii() and is_utf8(lines):
        raise InputError(
            f"{origin} can be read both as {encoding} and as UTF-8. If it is UTF-8, save it with a "
            'byte-order mark, as "CSV UTF-8" has; or add --encoding-of-labels utf-8'
        )


def is_utf8(data: bytes) -> bool:
    """Polars checks this where the bytes lie, and many times as fast as Python decodes."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    in_place = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
    try:
        pl.Series(in_place).cast(pl.String)
    except pl.exceptions.PolarsError:
        return False
    return True


def line_ends(data: bytes) -> int:
    """Count the line ends in `data`. LF, CR and CRLF each count as one."""
    n_feeds = occurrences(data, b"\n")
    return n_feeds + data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else n_feeds


def lines_before(source: Source, offset: int) -> int:
    """Count the line ends before an offset. That reads the file, so only messages ask for it."""
    n_lines = 0
    for start in range(0, offset, _BYTES_AT_ONCE):
        # Each block has the next one's first byte too, in case a CRLF lies across the two.
        block = source.read(start, min(_BYTES_AT_ONCE + 1, offset - start))
        n_lines += line_ends(block) - line_ends(block[_BYTES_AT_ONCE:])
    return n_lines


def tidied(data: bytes) -> bytes:
    """Turn every line end of UTF-8 text into LF, and remove all byte-order marks.

    A mark can stand anywhere, because files that were joined with `cat` each bring their own.
    """
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.replace(BYTE_ORDER_MARK, b"") if occurrences(data, BYTE_ORDER_MARK) else data


def occurrences(data: bytes, character: bytes) -> int:
    """Count a character of UTF-8 text. In a long text, `bytes.count` is several times slower."""
    if character[0] not in data:
        return 0
    text = np.frombuffer(data, np.uint8)
    if len(character) == 1:
        return int(np.count_nonzero(text == character[0]))
    starts = np.flatnonzero(text[: len(text) - len(character) + 1] == character[0])
    for offset, byte in enumerate(character[1:], 1):
        starts = starts[text[starts + offset] == byte]
    return len(starts)


def name_the_encoding(option: str = "--encoding") -> str:
    return f"save the file as UTF-8, or name its encoding, as in {option} windows-1252"


def complaint(error: UnicodeDecodeError, remedy: str) -> str:
    """The message for an invalid byte, which ends with what the user can do about it."""
    return f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}; {remedy}"


def as_utf8(chunks: Iterable[bytes], encoding: str, origin: str, remedy: str) -> Iterator[bytes]:
    """Convert a stream to UTF-8. The error for an invalid byte names `origin` and the line."""
    line = 1
    try:
        for text in webencodings.iter_decode(chunks, _encoding(encoding), errors="strict")[0]:
            line += text.count("\n")
            yield text.encode()
    except UnicodeDecodeError as error:
        line += line_ends(error.object[: error.start].decode(error.encoding, "replace").encode())
        raise InputError(f"{origin}, line {line}: {complaint(error, remedy)}") from None
    except UnicodeError as error:  # as when UTF-16 does not say which of its two kinds it is
        raise InputError(f"{origin}: {error}; {remedy}") from None


def text_of(
    content: bytes, origin: str, encoding: str = "utf-8", remedy: str = "save the file as UTF-8"
) -> str:
    """Decode and tidy a whole file."""
    return tidied(b"".join(as_utf8([content], encoding, origin, remedy))).decode()
