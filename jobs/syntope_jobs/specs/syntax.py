"""The jobs that study and use word classes."""

from typing import Self

from pydantic import model_validator

from syntope_core.errors import InputError
from syntope_core.limits import WIDEST_SEARCH_WINDOW
from syntope_core.units import Unit
from syntope_jobs.specs.base import Name, option
from syntope_jobs.specs.corpus import DistanceSpec
from syntope_jobs.specs.embeddings import ModelSpec
from syntope_jobs.specs.text import PARTITION, Corpora, CorpusSpec, UnitName


class WindowSpec(CorpusSpec):
    paths = ("corpus", "vocabulary", "partition", "model")

    partition: Name = option(metavar="P", about=f"The classes: {PARTITION}.")

    @model_validator(mode="after")
    def _on_windows(self) -> Self:
        if (Unit.parse(self.unit).window or 99) > WIDEST_SEARCH_WINDOW:
            raise InputError(f"--unit: {self.kind} takes windows of 2 to {WIDEST_SEARCH_WINDOW}")
        return self


class Tag(Corpora):
    """Label every token of a corpus with its class, placing unseen words."""

    kind = "tag"
    driver = "syntope_jobs.tagging.tag:run"
    main_table = "tokens"
    paths = ("corpus", "partition")

    partition: Name = option(metavar="P", about=f"The classes: {PARTITION}.")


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


class Probe(WindowSpec, ModelSpec):
    """Set a model's layers against the syntax that classes induce."""

    kind = "probe"
    driver = "syntope_jobs.wordvectors.probe:run"
    main_table = "layers"

    model: Name = option(metavar="M", about="A Hugging Face hub name or a folder.")
    frames: int = option(20, metavar="N", ge=1, le=1000, about="How many patterns to fill.")
    words: int = option(5, metavar="N", ge=2, le=20, about="How many words fill each slot.")
