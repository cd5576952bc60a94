"""From bytes to text, by one rule for every kind of file."""

import codecs

from syntope_core.errors import InputError

BYTE_ORDER_MARK = codecs.BOM_UTF8
NAME_THE_ENCODING = "save the file as UTF-8, or name its encoding, as in --encoding windows-1252"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


def encoding_of(head: bytes, given: str = "utf-8") -> str:
    """A byte-order mark overrules what was given."""
    return next((name for mark, name in _MARKS.items() if head.startswith(mark)), given)


def line_ends(data: bytes) -> int:
    """LF, CR and CRLF each end a line."""
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


def tidied(data: bytes) -> bytes:
    """UTF-8 with LF for every line end, and without byte-order marks, which `cat` scatters."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.replace(BYTE_ORDER_MARK, b"")


def complaint(error: UnicodeDecodeError, remedy: str) -> str:
    return f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}; {remedy}"


def text_of(
    content: bytes, origin: str, encoding: str = "utf-8", remedy: str = "save the file as UTF-8"
) -> str:
    """A whole file, tidied."""
    encoding = encoding_of(content, encoding)
    try:
        return tidied(content.decode(encoding).encode()).decode()
    except UnicodeDecodeError as error:
        line = 1 + line_ends(content[: error.start].decode(encoding, "replace").encode())
        raise InputError(f"{origin}, line {line}: {complaint(error, remedy)}") from None
