"""The Universal part-of-speech tags. A tagger may use any others as well."""

from collections.abc import Iterable

from syntope_core.reading.tags import UNIVERSAL_TAGS


def as_conllu_field(tag: str) -> str:
    """A tag as CoNLL-U has it, which allows no space there."""
    return "_".join(tag.split())


def conllu_column(tags: Iterable[str]) -> str:
    """The column of CoNLL-U that a set of tags belongs in: "upos" or "xpos"."""
    return "upos" if UNIVERSAL_TAGS.issuperset(tags) else "xpos"
