"""The demo: word classes from English that every Python has, its own language reference."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import syntope
from syntope.store import Run

CLASSES = 12
NEXT_STEPS = """
These classes came from Python's own documentation, with no tags and no dictionary.
For your own corpus, be it raw prose, tokenised text, CoNLL-U, JSON Lines or a table:

    ./run induce corpus.txt --classes 45
"""
# A prompt, a grammar rule, the underline of a heading, or the edge of a table.
_NOT_PROSE = re.compile(r">>>|::=|[-=*~]{4}|\|")
# A word, which may hold hyphens and apostrophes, or any other single character.
_TOKEN = re.compile(r"\w+(?:[-’]\w+)*|\S")


def sentences() -> Iterator[str]:
    """The prose of `pydoc_data.topics`, tokenised, without its headings, tables and code."""
    from pydoc_data.topics import topics

    paragraphs = (paragraph for topic in topics.values() for paragraph in topic.split("\n\n"))
    for paragraph in dict.fromkeys(paragraphs):  # some topics repeat others
        if _NOT_PROSE.search(paragraph) or not paragraph.rstrip().endswith("."):
            continue
        prose = " ".join(paragraph.replace("*", "").split())
        for sentence in re.split(r"(?<=[.?!]) (?=[A-Z])", prose):
            # The reference puts code in straight quotes. All of it counts as one word.
            without_code = re.sub(r'"[^"]*"', " CODE ", sentence)
            yield " ".join(_TOKEN.findall(without_code))


def run(store: str | None) -> Run:
    """Induce classes from the reference, on an embedded Ray, and keep the run in `store`."""
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "python-reference.txt")
        corpus.write_text("\n".join(sentences()), encoding="utf-8")
        return syntope.induce(corpus, classes=CLASSES, ray="local", store=store)
