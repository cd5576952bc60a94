"""The specs of the jobs on corpora and their word classes."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, model_validator

from syntope_core.errors import InputError
from syntope_core.limits import MOST_CLASSES, MOST_TAGS, WIDEST_SEARCH_WINDOW
from syntope_core.units import Unit
from syntope_jobs.specs.base import Name, Names, as_items, option
from syntope_jobs.specs.corpus import PARTITION_FORMS, CorpusSpec, TagMapSpec, UnitName
from syntope_jobs.specs.in_context import InContextSpec

# The options of `induce` that steer the search for one class a word.
_ONLY_FOR_WORDS = ("vectors", "start", "pin", "objective", "min_count", "spelling")


class GoldSpec(TagMapSpec):
    """The options that say how gold tags are read from a treebank."""

    gold_column: Literal["upos", "xpos"] = option(
        "upos",
        about="Which of a treebank's tags are the gold ones: the universal tags (upos), or the "
        "language's own (xpos).",
    )
    gold_tokens: Literal["words", "surface"] = option(
        "words",
        about="How to read a form that a treebank splits, such as French du into de le. words "
        "takes the parts. surface keeps the form whole, as raw text has it.",
    )


class DistanceSpec(CorpusSpec):
    """The options that say how abstraction is measured."""

    distance: Literal["l1", "l2", "max"] = option(
        "l2",
        about="How to measure the distance from ideal classes, which keep all the information "
        "in word order and none about which words go together. The shorter this distance "
        "is, the higher the abstraction.",
    )
    normalised: bool = option(
        True,
        about="Measure the distance on the shares of information that the classes keep (x and "
        "y). With --no-normalised, it is measured in nats.",
    )


def _one_or_several(value: Any) -> Any:
    """Read `45` as one number and `17,45` as a list, in which a repeated number counts once."""
    items = list(dict.fromkeys(as_items(value)))
    return items[0] if len(items) == 1 else items


class Count(CorpusSpec):
    """Count a corpus's words, its word sequences, and its bags (sequences without their order)."""

    kind = "count"
    can_use_a_gpu = False
    driver = "syntope_jobs.wordclasses.count:run"
    main_table = "vocabulary"
    paths = ("corpus", "vocabulary")


class Induce(CorpusSpec, GoldSpec, InContextSpec):
    """Find word classes, such as parts of speech, in a corpus that has no tags."""

    kind = "induce"
    driver = "syntope_jobs.wordclasses.induce:run"
    drivers_with: ClassVar = {"model": "syntope_jobs.tagging.induce:run"}
    main_table = "classes"
    paths = ("corpus", "vocabulary", "start", "pin", "gold", "tag_map", "model")

    classes: Annotated[int | list[int], BeforeValidator(_one_or_several)] = option(
        metavar="K",
        about=f"How many classes to find, from 2 to {MOST_CLASSES:,}, or to {MOST_TAGS} with "
        "--model. Several numbers, such as 17,45, make a run for each.",
    )
    objective: Literal["abstraction", "ci", "brown", "mk", "plain"] = option(
        "abstraction",
        about="What the last stage of the search aims for. abstraction gives broad parts of "
        "speech. The others are likelihoods, of which ci keeps finer distinctions and "
        "brown is that of Brown clustering.",
    )
    start: Name | None = option(
        None,
        metavar="P",
        about="Improve these classes, and do not start from nothing. The classes keep their "
        f"numbers, and a run keeps its pins. {PARTITION_FORMS}",
    )
    pin: Name | None = option(
        None,
        metavar="P",
        about="Words that must stay in the classes given here. A label that --start also has "
        "puts its words in that class, and any other label makes a class of its own. "
        f"{PARTITION_FORMS}",
    )
    model: Name | None = option(
        None,
        metavar="M",
        about="Find a class for each token in its context, from the vectors of this pretrained "
        "model: its name on the Hugging Face hub, or a folder. The run is then also a tagger.",
    )
    vectors: Name | None = option(
        None,
        metavar="RUN",
        about="An embed run of the same corpus. Its word vectors are used as further evidence "
        "of which words are alike.",
    )
    min_count: int = option(
        1,
        metavar="N",
        ge=1,
        lt=2**63,
        about="Leave words that occur fewer than N times out of the search. They are given "
        "classes afterwards.",
    )
    spelling: bool = option(
        True,
        about="Use the spelling of words as evidence of their class. With --no-spelling, only "
        "the contexts of words count.",
    )
    gold: Names = option(
        [],
        metavar="FILE",
        about="Tagged files to compare the classes with. Their tags never affect the classes.",
    )

    @model_validator(mode="after")
    def _check_options_with_a_model(self) -> Self:
        if not self.model:
            return self
        if flags := self.changed(_ONLY_FOR_WORDS):
            raise InputError(
                f"{flags[0]} is for one class a word, so it cannot be used with --model, which "
                "gives each token a class"
            )
        if self.dedupe:
            raise InputError(
                "--dedupe cannot be used with --model, which gives every token a class; it "
                "learns from distinct sentences anyway"
            )
        if (
            max(self.classes if isinstance(self.classes, list) else [self.classes], default=0)
            > MOST_TAGS
        ):
            raise InputError(f"--classes: with --model, induce finds at most {MOST_TAGS} classes")
        return self

    @model_validator(mode="after")
    def _check_search_limits(self) -> Self:
        requested = [self.classes] if isinstance(self.classes, int) else self.classes
        for n_classes in requested or [0]:  # an empty list asks for no classes
            if not 2 <= n_classes <= MOST_CLASSES:
                raise InputError(
                    f"--classes: induce finds 2 to {MOST_CLASSES:,} classes, not {n_classes:,}; "
                    "score takes a partition with any number"
                )
        window = Unit.parse(self.unit).window
        if window is not None and window > WIDEST_SEARCH_WINDOW:
            raise InputError(
                f"--unit: induce searches windows of 2 to {WIDEST_SEARCH_WINDOW}; "
                f"induce with one of those, then score the run with --unit {self.unit}"
            )
        return self


class Score(DistanceSpec):
    """Measure how well a partition of words into classes separates syntax from meaning."""

    kind = "score"
    driver = "syntope_jobs.wordclasses.score:run"
    main_table = "scores"
    paths = ("corpus", "vocabulary", "partition")

    partition: Names = option(
        metavar="P", min_length=1, about=f"One or more partitions to score. {PARTITION_FORMS}"
    )


class WindowSpec(CorpusSpec):
    """The options of a job that studies one partition over short windows of a corpus."""

    paths = ("corpus", "vocabulary", "partition", "model")

    partition: Name = option(metavar="P", about=f"The classes to study. {PARTITION_FORMS}")

    @model_validator(mode="after")
    def _check_unit_is_a_window(self) -> Self:
        window = Unit.parse(self.unit).window
        if window is None or window > WIDEST_SEARCH_WINDOW:
            raise InputError(f"--unit: {self.kind} takes windows of 2 to {WIDEST_SEARCH_WINDOW}")
        return self


class Space(DistanceSpec):
    """Score many variants of a partition, to see whether better ones lie near it."""

    kind = "space"
    driver = "syntope_jobs.wordclasses.space:run"
    main_table = "points"
    paths = ("corpus", "vocabulary", "partition")

    partition: Name | None = option(
        None,
        metavar="P",
        about="The classes to make variants of. Without them, every possible partition is "
        f"scored, which needs a tiny vocabulary. {PARTITION_FORMS}",
    )
    points: int = option(
        400, metavar="N", ge=5, le=1_000_000, about="How many partitions to score."
    )


class Criteria(WindowSpec):
    """Test how often each criterion puts a word in its class, given all the other words'
    classes.
    """

    kind = "criteria"
    driver = "syntope_jobs.wordclasses.criteria:run"
    main_table = "criteria"

    test_min_count: int = option(
        10, metavar="N", ge=1, lt=2**63, about="Test only the words that occur at least N times."
    )
    min_class_count: int | None = option(
        None,
        metavar="N",
        ge=1,
        lt=2**63,
        about="Leave out classes with fewer than N tokens: no word may choose one, and their "
        "own words are not tested. By default, the same as --test-min-count.",
    )


class Grammar(CorpusSpec):
    """List the sentence patterns that classes give, look for a minimal set, and judge sentences."""

    kind = "grammar"
    driver = "syntope_jobs.wordclasses.grammar:run"
    main_table = "patterns"
    paths = ("corpus", "vocabulary", "partition", "judge")

    unit: UnitName = option(
        "sentence",
        metavar="sentence|window:N",
        about="What a pattern of classes covers: a whole sentence, or N neighbouring words. "
        "With window:N, --judge accepts a sentence if the corpus has the pattern of each "
        "of its windows.",
    )
    partition: Name | None = option(
        None,
        metavar="P",
        about="The classes whose patterns to list. By default, the job looks for the corpus's "
        f"canonical minimal partition. {PARTITION_FORMS}",
    )
    judge: Name | None = option(
        None,
        metavar="FILE",
        about="A file of sentences. Each is judged grammatical or not by the patterns.",
    )
    samples: int = option(
        10,
        metavar="N",
        ge=0,
        le=100_000,
        about="How many sentences to generate that fit the patterns and are not in the corpus.",
    )
