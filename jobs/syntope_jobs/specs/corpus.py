"""The jobs on corpora and their word classes."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from syntope_core.errors import InputError
from syntope_core.limits import MOST_CLASSES, WIDEST_SEARCH_WINDOW
from syntope_core.units import Unit
from syntope_jobs.specs.base import Name, Names, Spec, option


class TextSpec(Spec):
    case: Literal["fold", "keep"] = option(
        "fold", about="Whether words are lower-cased. A run used as a partition brings its own."
    )


class CorpusSpec(TextSpec):
    positional = "corpus"

    corpus: Names = option(
        metavar="CORPUS",
        min_length=1,
        about="Files, folders or globs of tokenised text or CoNLL-U, plain or gz, xz, zst or bz2.",
    )
    unit: Annotated[str, AfterValidator(lambda text: str(Unit.parse(text)))] = option(
        "window:3",
        metavar="sentence|window:N",
        about="What a sequence is: a sentence, or every run of N symbols in a padded sentence.",
    )
    tokenize: Literal["spaces"] = option(
        "spaces", about="How text is split: one sentence a line, white space between words."
    )


_PARTITION = "a run, a word⇥class or Brown paths file, gold:upos, gold:xpos or gold:upos:FILE"
GoldColumn = Annotated[
    Literal["upos", "xpos"], Field(description="The CoNLL-U column that holds the gold tags.")
]


class Count(CorpusSpec):
    """Count a corpus's words, sequences and bags of words."""

    kind = "count"
    driver = "syntope_jobs.count:run"
    main_table = "vocabulary"
    paths = ("corpus",)


class Induce(CorpusSpec):
    """Find word classes in a corpus."""

    kind = "induce"
    driver = "syntope_jobs.induce:run"
    main_table = "classes"
    paths = ("corpus", "start", "gold")

    classes: int = option(metavar="K", about=f"How many classes to find: 2 to {MOST_CLASSES:,}.")
    objective: Literal["abstraction", "ci", "brown", "mk", "plain"] = option(
        "abstraction",
        about="The criterion of the last stage. abstraction gives broad parts of speech; ci keeps "
        "finer distinctions.",
    )
    start: Name | None = option(
        None, metavar="P", about=f"Skip the first stages and start from a partition: {_PARTITION}."
    )
    min_count: int = option(
        1,
        metavar="N",
        ge=1,
        lt=2**63,
        about="Rarer words sit out the search, and are placed in its classes afterwards.",
    )
    spelling: bool = option(
        True, about="Use spelling as evidence. Without it the criterion is purely distributional."
    )
    gold: Names = option(
        [], metavar="FILE", about="CoNLL-U files to evaluate against. Never affects the classes."
    )
    gold_column: GoldColumn = "upos"

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if not 2 <= self.classes <= MOST_CLASSES:
            raise InputError(
                f"--classes: induce finds 2 to {MOST_CLASSES:,} classes, not {self.classes:,}; "
                "score takes a partition with any number"
            )
        if (Unit.parse(self.unit).window or 0) > WIDEST_SEARCH_WINDOW:
            raise InputError(
                f"--unit: induce searches windows of 2 to {WIDEST_SEARCH_WINDOW}; "
                f"induce with one of those, then score the run with --unit {self.unit}"
            )
        return self


class Score(CorpusSpec):
    """Place partitions of a corpus's words in the information space."""

    kind = "score"
    driver = "syntope_jobs.score:run"
    main_table = "scores"
    paths = ("corpus", "partition")

    partition: Names = option(metavar="P", min_length=1, about=f"Each is {_PARTITION}.")


class Evaluate(TextSpec):
    """Compare a partition's classes with gold tags, token by token."""

    kind = "evaluate"
    driver = "syntope_jobs.evaluate:run"
    main_table = "confusion"
    paths = ("partition", "gold")

    partition: Name = option(metavar="P", about=f"The classes: {_PARTITION}.")
    gold: Names = option(metavar="FILE", min_length=1, about="CoNLL-U files with the gold tags.")
    gold_column: GoldColumn = "upos"
