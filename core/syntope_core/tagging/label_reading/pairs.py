"""Labels in a text file with no header: a word and its tags on each line."""

import re
from typing import NamedTuple

import polars as pl

from syntope_core.errors import InputError, excerpt
from syntope_core.reading import classfiles
from syntope_core.reading.sniffing.record_fields import WORD_COLUMNS
from syntope_core.tagging.label_reading.label_file import WORD_ROWS, LabelFile, LabelForm
from syntope_core.tagging.label_reading.rows import as_label_file, number_blocks
from syntope_core.tagging.tagsets import UNIVERSAL_TAGS

_COMMENT = r"#+ +(?![A-Z]+$)\S"  # but "# SYM" is a label
_FEWEST_LINES_TO_COMPARE = 10  # in a shorter list, every word may well have a tag of its own


class _Line(NamedTuple):
    """A line of the file, and the word and the cells of tags that it holds."""

    number: int
    block: int
    text: str
    word: str
    cells: list[str]


def read(name: str, texts: list[str], tag_number: int | None, form: LabelForm) -> LabelFile:
    """`tag_number` is the place of the tags, from 1. The word is then the first other field."""
    filled = [(number, text) for number, text in enumerate(texts, 1) if text.strip()]
    separator = _choose_separator([text for _, text in filled])
    blocks = number_blocks(bool(text.strip()) for text in texts)
    lines = [
        _Line(number, block, text, *_word_and_cells(text, separator, tag_number))
        for (number, text), block in zip(filled, blocks, strict=True)
        if "\t" in text or not re.match(_COMMENT, text)
    ]
    _refuse_unknown_header(name, lines)
    if not tag_number:
        _refuse_tags_before_words(name, lines)
    _check_cells(name, lines, separator)
    rows = [(line.block, line.word, line.cells, False) for line in lines]
    schema = {"sentence": pl.Int64()} | WORD_ROWS
    return as_label_file(name, pl.DataFrame(rows, schema, orient="row"), form)


def _choose_separator(texts: list[str]) -> str:
    """Only the lines that have two fields count, since most words may have no tag."""
    with_fields = [text for text in texts if re.search(r"\S[\t;,| ]+\S", text)]
    n_with_slash = sum(bool(re.search(r"\S/\S", text)) for text in texts)
    if 2 * len(with_fields) < n_with_slash and 2 * n_with_slash > len(texts):
        return "/"
    return classfiles.choose_separator(with_fields)


def _word_and_cells(text: str, separator: str, tag_number: int | None) -> tuple[str, list[str]]:
    if separator == "/":
        match = re.fullmatch(r"(.+)/(.*)", text.strip())
        fields = [*match.groups()] if match else [text.strip()]
    elif _is_parted_by_spaces(text, separator):
        fields = re.split(r"(?<=\w)[,;]\s+(?=[A-Z]+\b)|\s+", text.strip())  # as in NOUN, VERB
    elif separator == "\t" and (tag_number or text.startswith("\t")):  # an empty field counts
        fields = [field.strip() for field in text.split("\t")]
    else:
        fields = classfiles.split_fields(text.strip(), separator) or [text.strip()]
    if not tag_number or not 1 <= tag_number <= len(fields) or len(fields) == 1:
        return fields[0], [] if tag_number else fields[1:]
    cell = fields.pop(tag_number - 1)
    return fields[0], [cell]


def _is_parted_by_spaces(text: str, separator: str) -> bool:
    """In a file of any separator, a line that was typed with a space is read too."""
    return separator == " " or separator not in text


def _refuse_unknown_header(name: str, lines: list[_Line]) -> None:
    """`Word,Wortart` is a header. But `word,NOUN` is a label, as its tag shows."""
    if len(lines) < 3 or lines[0].word.lower() not in WORD_COLUMNS or not lines[0].cells:
        return
    tags = UNIVERSAL_TAGS.union(*(line.cells for line in lines[1:]))
    if tags.isdisjoint([*lines[0].cells, *re.findall(r"\w+", lines[0].cells[0].upper())]):
        raise InputError(
            f"{name}, line {lines[0].number}: {excerpt(lines[0].text)} looks like a header, but "
            "has no column tag; name the column of tags with --tag-column, or write the header "
            "as word,tag"
        )


def _refuse_tags_before_words(name: str, lines: list[_Line]) -> None:
    """Refuse a file whose first column is plainly more like tags than its second."""
    pairs = [(line.word, line.cells[0]) for line in lines if line.cells]
    if not pairs:
        return
    firsts, seconds = zip(*pairs, strict=True)
    n_universal = sum(first.rstrip(":") in UNIVERSAL_TAGS for first in firsts)
    if 2 * n_universal > len(pairs):
        are_swapped = n_universal > sum(second in UNIVERSAL_TAGS for second in seconds)
    else:
        are_swapped = len(pairs) >= _FEWEST_LINES_TO_COMPARE and 2 * len({*firsts}) < len(
            {*seconds}
        )
    if are_swapped:
        raise InputError(
            f"{name} seems to have tags before words, as in {excerpt(lines[0].text)}; give one "
            "word on each line, and add --tag-column 1 or the header tag,word"
        )


def _check_cells(name: str, lines: list[_Line], separator: str) -> None:
    """A further field is a tag only if it is one elsewhere. It may be a gloss or a surname."""
    known = UNIVERSAL_TAGS | {
        line.cells[0]
        for line in lines
        if len(line.cells) == 1 or (line.cells and not _is_parted_by_spaces(line.text, separator))
    }
    for line in lines:
        if not line.word and any(line.cells):
            raise InputError(f"{name}, line {line.number}: this tag has no word")
        if len(line.cells) > 1 and not known.issuperset(filter(None, line.cells)):
            advice = "a table with other columns needs a header that names word and tag"
            if _is_parted_by_spaces(line.text, separator):
                advice = (
                    "if the word or the tag has a space in it, put a tab between the two; a "
                    "sentence needs its tags written as word/TAG"
                )
            raise InputError(
                f"{name}, line {line.number}: expected a word and its tag, but found "
                f"{excerpt(line.text)}; {advice}"
            )
