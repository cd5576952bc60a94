"""The jobs on corpora and their word classes."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from syntope_core.errors import InputError
from syntope_core.limits import MOST_CLASSES, WIDEST_SEARCH_WINDOW
from syntope_core.units import Unit
from syntope_jobs.specs.base import Name, Names, as_items, option
from syntope_jobs.specs.corpus import PARTITION, CorpusSpec, TextSpec, UnitName


class GoldSpec(TextSpec):
    gold_column: Literal["upos", "xpos"] = option("upos", about="Which of a treebank's tags.")
    gold_tokens: Literal["words", "surface"] = option(
        "words", about="surface keeps whole the forms that a treebank splits, as raw text does."
    )


class DistanceSpec(CorpusSpec):
    distance: Literal["l1", "l2", "max"] = option(
        "l2", about="The distance from a minimal factorisation, which abstraction falls with."
    )
    normalised: bool = option(True, about="Measure it on x and y, and not in nats.")


def _one_or_several(value: Any) -> Any:
    items = list(dict.fromkeys(as_items(value)))
    return items[0] if len(items) == 1 else items


class Count(CorpusSpec):
    """Count a corpus's words, sequences and bags of words."""

    kind = "count"
    driver = "syntope_jobs.wordclasses.count:run"
    main_table = "vocabulary"
    paths = ("corpus", "vocabulary")


class Induce(CorpusSpec, GoldSpec):
    """Find word classes in a corpus."""

    kind = "induce"
    driver = "syntope_jobs.wordclasses.induce:run"
    main_table = "classes"
    paths = ("corpus", "vocabulary", "start", "pin", "gold")

    classes: Annotated[int | list[int], BeforeValidator(_one_or_several)] = option(
        metavar="K",
        about=f"How many classes to find: 2 to {MOST_CLASSES:,}. 17,45 makes a run for each.",
    )
    objective: Literal["abstraction", "ci", "brown", "mk", "plain"] = option(
        "abstraction",
        about="The criterion of the last stage. abstraction gives broad parts of speech; ci keeps "
        "finer distinctions.",
    )
    start: Name | None = option(
        None,
        metavar="P",
        about="Skip the first stages and start from a partition, whose classes keep their numbers: "
        f"{PARTITION}.",
    )
    pin: Name | None = option(
        None,
        metavar="P",
        about="Words and classes to hold fixed. A label that --start has moves its words to that "
        f"class, and any other is a class of its own. P is {PARTITION}.",
    )
    vectors: Name | None = option(
        None, metavar="RUN", about="An embed run of the corpus, whose vectors are further evidence."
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
        [], metavar="FILE", about="Tagged files to evaluate against. Never affects the classes."
    )

    def load_driver(self) -> Callable[[Any, Any], dict[str, Any]]:
        if self.vectors:
            return resolve_name("syntope_jobs.wordvectors.induce:run")
        return super().load_driver()

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        for classes in [self.classes] if isinstance(self.classes, int) else self.classes or [0]:
            if not 2 <= classes <= MOST_CLASSES:
                raise InputError(
                    f"--classes: induce finds 2 to {MOST_CLASSES:,} classes, not {classes:,}; "
                    "score takes a partition with any number"
                )
        if (Unit.parse(self.unit).window or 0) > WIDEST_SEARCH_WINDOW:
            raise InputError(
                f"--unit: induce searches windows of 2 to {WIDEST_SEARCH_WINDOW}; "
                f"induce with one of those, then score the run with --unit {self.unit}"
            )
        return self


class Score(DistanceSpec):
    """Place partitions of a corpus's words in the information space."""

    kind = "score"
    driver = "syntope_jobs.wordclasses.score:run"
    main_table = "scores"
    paths = ("corpus", "vocabulary", "partition")

    partition: Names = option(metavar="P", min_length=1, about=f"Each is {PARTITION}.")


class Evaluate(GoldSpec):
    """Compare a partition's classes with gold tags, token by token."""

    kind = "evaluate"
    driver = "syntope_jobs.wordclasses.evaluate:run"
    main_table = "confusion"
    paths = ("partition", "gold")

    partition: Name = option(metavar="P", about=f"The classes: {PARTITION}.")
    gold: Names = option(metavar="FILE", min_length=1, about="Files with the gold tags.")


class WindowSpec(CorpusSpec):
    paths = ("corpus", "vocabulary", "partition", "model")

    partition: Name = option(metavar="P", about=f"The classes: {PARTITION}.")

    @model_validator(mode="after")
    def _on_windows(self) -> Self:
        if (Unit.parse(self.unit).window or 99) > WIDEST_SEARCH_WINDOW:
            raise InputError(f"--unit: {self.kind} takes windows of 2 to {WIDEST_SEARCH_WINDOW}")
        return self


class Space(DistanceSpec):
    """Map a partition's neighbourhood in the information space."""

    kind = "space"
    driver = "syntope_jobs.wordclasses.space:run"
    main_table = "points"
    paths = ("corpus", "vocabulary", "partition")

    partition: Name | None = option(
        None,
        metavar="P",
        about=f"Without one, a tiny vocabulary's every partition. P is {PARTITION}.",
    )
    points: int = option(
        400, metavar="N", ge=5, le=1_000_000, about="How many partitions to score."
    )


class Criteria(WindowSpec):
    """Ask each criterion for each word's class, while all other words keep theirs."""

    kind = "criteria"
    driver = "syntope_jobs.wordclasses.criteria:run"
    main_table = "criteria"

    test_min_count: int = option(
        10, metavar="N", ge=1, lt=2**63, about="Rarer words are not tested."
    )
    min_class_count: int = option(
        1, metavar="N", ge=1, lt=2**63, about="A class of fewer tokens is not offered, or tested."
    )


class Grammar(CorpusSpec):
    """Show the syntax that classes induce, find a minimal one, and judge sentences."""

    kind = "grammar"
    driver = "syntope_jobs.wordclasses.grammar:run"
    main_table = "patterns"
    paths = ("corpus", "vocabulary", "partition", "judge")

    unit: UnitName = option(
        "sentence",
        metavar="sentence|window:N",
        about="With window:N, --judge accepts a sentence if all its windows' patterns occur.",
    )
    partition: Name | None = option(
        None, metavar="P", about=f"By default, the canonical minimal one. P is {PARTITION}."
    )
    judge: Name | None = option(None, metavar="FILE", about="Sentences to judge.")
    samples: int = option(10, metavar="N", ge=0, le=100_000, about="New sentences to generate.")
