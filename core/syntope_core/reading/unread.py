"""Refusing the files that people take for text or for labels, and that no reader reads."""

import re

from syntope_core.errors import InputError
from syntope_core.reading.formats import toolbox, unimorph
from syntope_core.reading.layout import Sample

_NOT_TEXT = {
    b"%PDF-": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\xd0\xcf\x11\xe0": "an office document",
    b"{\\rtf": "an office document",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!": "a RAR archive",
}
# Formats that look like columns, by the pattern of their start.
_OTHER_FORMATS = {
    r"#FORMAT=WebAnno": "WebAnno TSV, as INCEpTION writes it; export it as CoNLL-U",
}
_TOOLBOX = re.compile(r"\\_sh |(?:\\[a-z]{2,4} .*\n+){4}")


def refuse_by_bytes(name: str, head: bytes) -> None:
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {what}; give its text, or a zip or tar archive of that")
    if name.lower().endswith((".parquet", ".zip", ".tar")) and b"\0" in head:
        raise InputError(f"{name} cannot be read where it is; unpack it first")


def refuse_by_text(sample: Sample) -> None:
    """A user who names the format or the column of words has the last word."""
    options = sample.options
    if sample.text[:1000].count("\0") > max(len(sample.text[:1000]) / 5, 3):
        raise InputError(
            f"{sample.name}, line 1: it is full of NULs, so it is not text in {options.encoding}; "
            f"name its encoding, as in {options.encoding_option} utf-16-le, or save it as UTF-8"
        )
    if options.format != "auto" or options.text_column:
        return
    for start, what in _OTHER_FORMATS.items():
        if re.match(start, sample.text):
            raise InputError(f"{sample.name} is {what}")
    if _TOOLBOX.match(sample.text) and not toolbox.has_entries(sample):
        raise InputError(
            f"{sample.name} is a Toolbox file with no \\lx, such as a text; export it as "
            "text or CoNLL-U"
        )
    if _TOOLBOX.match(sample.text) and options.expects != "dictionary":
        raise InputError(f"{sample.name} is a Toolbox dictionary; give it with --dictionary")
    takes_labels = options.expects in ("labels", "words") and not options.tag_column
    if takes_labels and not sample.has_header and unimorph.layout_of(sample):
        raise InputError(
            f"{sample.name} is a UniMorph table; give it with --dictionary, or name a column of "
            "words with --text-column and one of tags with --tag-column"
        )
