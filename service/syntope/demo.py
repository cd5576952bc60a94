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


def sentences() -> Iterator[str]:
    """The prose of `pydoc_data.topics`, tokenised, without its headings, tables and code."""
    from pydoc_data.topics import topics

    paragraphs = (p for topic in topics.values() for p in topic.split("\n\n"))
    for paragraph in dict.fromkeys(paragraphs):  # some topics repeat others
        if re.search(r">>>|::=|[-=*~]{4}|\|", paragraph) or not paragraph.rstrip().endswith("."):
            continue
        prose = " ".join(paragraph.replace("*", "").split())
        for sentence in re.split(r"(?<=[.?!]) (?=[A-Z])", prose):
            # The reference puts code in straight quotes. All of it counts as one word.
            yield " ".join(
                re.findall(r"\w+(?:[-’]\w+)*|\S", re.sub(r'"[^"]*"', " CODE ", sentence))
            )


def run(store: str | None) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "python-reference.txt")
        corpus.write_text("\n".join(sentences()), encoding="utf-8")
        return syntope.induce(corpus, classes=CLASSES, ray="local", store=store)
