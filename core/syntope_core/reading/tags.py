"""What people write where a tag belongs: a tag, several, or a mark for none."""

import re
from collections.abc import Collection, Iterable

UNIVERSAL_TAGS = frozenset(
    "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()  # noqa: SIM905
)
NO_TAG = ("", "_")  # what files have in the place of a missing tag
NO_ANSWER = r"\?+|[-–—]"  # what people type for a word that they cannot tag
# What a part-of-speech tag looks like: NOUN, PRP$, -LRB-, or a punctuation mark as its own tag.
TAG = re.compile(r"-?[A-Z][A-Z0-9$+*|_:-]*|[^\w\s]{1,3}")


def are_mostly_universal(tags: Collection[str]) -> bool:
    return 2 * sum(tag.upper() in UNIVERSAL_TAGS for tag in tags) > len(tags)


def tags_in_cells(cells: Iterable[str]) -> dict[str, list[str]]:
    """The tags in each cell of one list of words.

    A comma or semicolon with a space after it always parts two tags. But a tag may itself be
    "proper noun" or "N|Sg", so other marks do that only between tags that are Universal, or that
    the list also uses alone.
    """
    listed = {cell: re.split(r"(?<=\S)[,;] +", cell) for cell in set(cells)}
    alone = {tag for tags in listed.values() for tag in tags}

    def split(text: str) -> list[str]:
        parts = list(filter(None, re.split(r"[,;|/\s]", text)))
        are_known = all(part in alone or part.upper() in UNIVERSAL_TAGS for part in parts)
        return parts if parts and are_known else [text]

    return {cell: [tag for text in texts for tag in split(text)] for cell, texts in listed.items()}
