"""The spec of `find`."""

from typing import Literal

from syntope_jobs.specs.base import Name, Names, Spec, option

USUAL_CONTEXT = 5
WIDEST_CONTEXT = 50


class Find(Spec):
    """Search tagged text for a pattern of words and tags, and count the matches."""

    kind = "find"
    positional = "runs"
    last_positional = "pattern"
    can_use_a_gpu = False
    driver = "syntope_jobs.finding.find:run"
    main_table = "matches"

    runs: Names = option(
        metavar="RUN",
        min_length=1,
        about="The runs of tag to search, with all that they came --after.",
    )
    pattern: str = option(
        metavar="PATTERN",
        about="What to find, in the query language of the Corpus Workbench, such as "
        """'[tag="ADJ"]+ [word="houses?"]'. The fields are word, form, tag, class, lemma and """
        "features.",
    )
    by: Literal["word", "form", "lemma", "tag"] = option(
        "word", about="What the table match_counts counts. In a run with classes, tag is the class."
    )
    group_by: Name | None = option(
        None,
        metavar="COLUMN",
        about="Count apart for each value of this column, which tag kept with --keep-columns. "
        "document and file are columns too.",
    )
    context: int = option(
        USUAL_CONTEXT,
        metavar="N",
        ge=0,
        le=WIDEST_CONTEXT,
        about="How many tokens of a match's sentence to give on each side of it.",
    )
