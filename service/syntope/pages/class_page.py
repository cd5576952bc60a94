"""What the page of one class shows: its words, its examples and its neighbours."""

from dataclasses import dataclass

import polars as pl

from syntope.figures.wordclasses.class_words import frequent_words
from syntope.results import RunResults
from syntope_core.errors import NotFound

WORDS_A_PAGE = 2000
_NEIGHBOURS = 5
_WORDS_OF_A_NEIGHBOUR = 8


@dataclass(frozen=True)
class Neighbour:
    """Another class, its share of the tokens in question, and its most frequent words."""

    number: int | None  # None is the sentence boundary
    share: float
    words: list[str]


@dataclass(frozen=True)
class ClassPage:
    """What the template class.html is filled with."""

    number: int
    table: str  # the one that has the class's words
    types: int
    tokens: int
    offset: int
    words: list[tuple[str, int]]  # from the offset on, with their counts
    endings: list[str]
    examples: list[tuple[str, str]]  # a word, and a sentence with it
    before: list[Neighbour]
    after: list[Neighbour]
    runners_up: list[Neighbour]


def describe(run: RunResults, number: int, offset: int) -> ClassPage:
    words_of_class = frequent_words(run) if "classes" in run.tables else {}
    if number not in words_of_class:
        raise NotFound(f"run {run.id} has no class {number}")

    def neighbours(table: str, own: str, other: str) -> list[Neighbour]:
        """The classes in the column `other` with the most tokens, where `own` is this class."""
        if table not in run.tables:
            return []
        rows = run.scan(table).select(own, other, "count").collect().filter(pl.col(own) == number)
        if table == "classes":
            rows = rows.drop_nulls(other)
        counts = rows.group_by(other).agg(pl.sum("count")).filter(pl.col("count") > 0)
        shares = counts.select(other, share=pl.col("count") / pl.sum("count"))
        largest = shares.sort("share", other, descending=[True, False]).head(_NEIGHBOURS)
        return [
            Neighbour(each, share, words_of_class.get(each, [])[:_WORDS_OF_A_NEIGHBOUR])
            for each, share in largest.iter_rows()
        ]

    is_own = pl.col("class") == number
    members = run.words_by_class().filter(is_own).select("word", "count").collect()
    if offset >= len(members):  # then the last page
        offset = max(len(members) - 1, 0) // WORDS_A_PAGE * WORDS_A_PAGE
    described: dict[str, list[str]] = {"endings": [], "words": [], "examples": []}
    if "class_descriptions" in run.tables:
        described = next(iter(run.table("class_descriptions").filter(is_own).to_dicts()), described)
    return ClassPage(
        number=number,
        table="word_classes" if "word_classes" in run.tables else "classes",
        types=len(members),
        tokens=int(members["count"].sum()),
        offset=offset,
        words=members[offset : offset + WORDS_A_PAGE].rows(),
        endings=described["endings"],
        examples=list(zip(described["words"], described["examples"], strict=False)),
        before=neighbours("transitions", "target", "source"),
        after=neighbours("transitions", "source", "target"),
        runners_up=neighbours("classes", "class", "runner_up"),
    )
