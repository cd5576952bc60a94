"""The specs of the jobs that make a tagger, and of those that label or judge a corpus's tokens."""

from typing import ClassVar, Literal, Self

from pydantic import model_validator

from syntope_core.errors import InputError
from syntope_jobs.specs.base import Name, Names, option
from syntope_jobs.specs.corpus import (
    PARTITION_FORMS,
    CorpusFilesSpec,
    DocumentSpec,
    TagMapSpec,
    TextSpec,
)
from syntope_jobs.specs.in_context import InContextSpec
from syntope_jobs.specs.models import TrustRemoteCode
from syntope_jobs.specs.wordclasses import GoldSpec

_LABEL_FORMS = (
    "A file may list a word and its tags on each line, be a table with the columns word and tag, "
    "such as the questions of ask, or hold sentences that are wholly or partly tagged."
)
_TAGGER_FORMS = (
    "T is a run of train or of `induce --model`, or a tagger that was exported to a file."
)


class LabelSpec(CorpusFilesSpec, TagMapSpec):
    """The options of a job that learns from a corpus and a person's labels."""

    paths: ClassVar[tuple[str, ...]] = (
        "corpus",
        "labels",
        "word_labels",
        "sentence_labels",
        "fixed",
        "dictionary",
        "tag_map",
        "target",
    )

    labels: Names = option([], metavar="FILE", about=f"The labels so far. {_LABEL_FORMS}")
    word_labels: Names = option(
        [],
        metavar="FILE",
        about="Labels that are lists of words, for a file that --labels takes for sentences.",
    )
    sentence_labels: Names = option(
        [],
        metavar="FILE",
        about="Labels that are sentences, for a file with a token on each line that --labels "
        "takes for a list of words.",
    )
    fixed: Names = option(
        [],
        metavar="FILE",
        about="Lists of words that must always get one of the tags given here. Other labels are "
        "strong evidence, which a token's context may overrule.",
    )
    dictionary: Names = option(
        [],
        metavar="FILE",
        about="Words with the tags that they can have, however rarely: a list or a table of words, "
        "a UniMorph table, or a Toolbox dictionary. It is weaker evidence than any label.",
    )
    tone_marks: Literal["auto", "keep", "ignore"] = option(
        "auto",
        about="Whether a dictionary's words must have the same tone marks as the corpus's. auto "
        "ignores the marks if only one of the two writes them.",
    )
    label_column: Literal["auto", "upos", "xpos"] = option(
        "auto",
        about="Which tags to learn from a treebank. auto takes the column whose tags your word "
        "lists use, and otherwise upos unless that is empty.",
    )

    lemmas: bool = option(
        False,
        about="Also learn lemmas, from the labels' LEMMA or their column lemma. ask then asks for "
        "them.",
    )
    features: bool = option(
        False,
        about="Also learn morphological features, such as Case=Gen|Number=Plur, from the labels' "
        "FEATS or their column features. ask then asks for them.",
    )

    def analyses(self) -> tuple[str, ...]:
        """The columns to learn besides the tag."""
        return ("lemma",) * self.lemmas + ("features",) * self.features

    def label_names(self) -> list[str]:
        """The files of labels, of all kinds."""
        return [
            *self.labels,
            *self.word_labels,
            *self.sentence_labels,
            *self.fixed,
            *self.dictionary,
        ]


class Ask(LabelSpec):
    """Choose words for a person to label, and tagged sentences to correct."""

    kind = "ask"
    driver = "syntope_jobs.tagging.ask:run"
    main_table = "questions"

    words: int = option(50, metavar="N", ge=1, le=5000, about="How many words to ask about.")
    sentences: int | None = option(
        None,
        metavar="N",
        ge=1,
        le=2000,
        about="Also ask for N sentences to be corrected, which your labels so far have tagged, and "
        "find the listed words that seem to have a second tag.",
    )
    target: Names = option(
        [],
        metavar="FILE",
        about="The text that is to be tagged, if that is not the whole corpus. The questions are "
        "then about its words. Give it as part of the corpus too.",
    )


class Train(LabelSpec, InContextSpec):
    """Make a part-of-speech tagger from a corpus that has no tags, and a few labels."""

    kind = "train"
    driver = "syntope_jobs.tagging.train:run"
    main_table = "tags"
    paths = (*LabelSpec.paths, "model", "teacher")

    labels: Names = option([], metavar="FILE", about=f"The labels to learn from. {_LABEL_FORMS}")
    own_tags: bool = option(
        False,
        about="Accept a few tags of your own among Universal ones, which are otherwise refused as "
        "slips. CoNLL-U then has all the tagger's tags as XPOS.",
    )
    model: Name | None = option(
        None,
        metavar="M",
        about="A pretrained model, as its name on the Hugging Face hub or as a folder. Its vector "
        "for each token is further evidence, as far as that helps on the labels. The tagger then "
        "needs the model too.",
    )
    teacher: Name | None = option(
        None,
        metavar="M",
        about="A pretrained model, as for --model, that only tags a sample of the corpus. The "
        "tagger learns from those tags, and then needs no model, so it tags far faster.",
    )

    @property
    def model_name(self) -> str | None:
        return self.teacher or self.model

    @model_validator(mode="after")
    def _check_teacher(self) -> Self:
        if self.model and self.teacher:
            raise InputError(
                "give only one of --model, whose tagger needs the model, and --teacher, whose "
                "tagger does not"
            )
        return self

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if not self.label_names():
            raise InputError(
                "train needs --labels or --dictionary; `syntope ask` starts the labels"
            )
        return self


class TaggerSpec(TextSpec):
    """The options of a job that takes its tags from a tagger, or else from a partition."""

    tagger: Name | None = None
    partition: Name | None = None
    model: Name | None = option(
        None,
        metavar="M",
        about="For a tagger that was made with --model: another copy of that model, as a folder or "
        "a hub name. By default the tagger's own name and commit are used.",
    )
    trust_remote_code: TrustRemoteCode = False

    @model_validator(mode="after")
    def _check_source_of_tags(self) -> Self:
        if not self.partition and not self.tagger:
            raise InputError(f"{self.kind} needs --partition or --tagger")
        if self.partition and self.tagger:
            raise InputError(f"{self.kind} takes --partition or --tagger, but not both")
        if self.partition and self.model:
            raise InputError("--model is for --tagger; a partition has one class for each word")
        return self


class Tag(DocumentSpec, TaggerSpec):
    """Label every token of a corpus with a tagger's tag, or with the class of its word."""

    kind = "tag"
    can_use_a_gpu = False
    driver = "syntope_jobs.tagging.tag:run"
    main_table = "tokens"
    paths = ("corpus", "partition", "tagger", "model")

    tagger: Name | None = option(None, metavar="T", about=f"The tagger to use. {_TAGGER_FORMS}")
    partition: Name | None = option(
        None,
        metavar="P",
        about="The classes to use in place of a tagger. The class of an unseen word is guessed. "
        f"{PARTITION_FORMS}",
    )
    after: Name | None = option(
        None,
        metavar="RUN",
        about="Tag only the files that this tag run, and the runs that it came after, did not read "
        "or that have changed since. The tagger and the options of reading must be the same.",
    )


class Evaluate(GoldSpec, TaggerSpec):
    """Compare a tagger's tags, or a partition's classes, with gold tags, token by token."""

    kind = "evaluate"
    can_use_a_gpu = False
    driver = "syntope_jobs.tagging.evaluate:run"
    main_table = "confusion"
    paths = ("partition", "tagger", "gold", "tag_map", "model")

    gold: Names = option(
        metavar="FILE", min_length=1, about="Files with the gold tags, such as a treebank."
    )
    tagger: Name | None = option(
        None, metavar="T", about=f"The tagger to evaluate. {_TAGGER_FORMS}"
    )
    partition: Name | None = option(
        None, metavar="P", about=f"The classes to evaluate in place of a tagger. {PARTITION_FORMS}"
    )
    place_unseen: bool = option(
        False,
        about="Guess a class for each word that the partition lacks, as tag does. Otherwise all "
        "such words count as one more class.",
    )
