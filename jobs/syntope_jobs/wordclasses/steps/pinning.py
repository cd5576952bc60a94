"""`induce --pin`: classes that the user has fixed for some words, in this run or its start."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.errors import InputError, excerpt
from syntope_core.store.manifest import Manifest
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.search import numbering
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.wordclasses.steps.assigning import assign

_LABELS_NAMED = 3


@dataclass(frozen=True)
class PinnedWords:
    """The pinned words, with their labels spelt as the start spells its classes."""

    partition: Partition
    spellings: dict[str, str]  # of each label, as the user wrote it


def gather(
    given: Partition | None,
    start: Partition | None,
    start_run: Manifest | None,
    text: Text,
    job: Job,
) -> PinnedWords | None:
    """The words of --pin, and the others that the run of --start had pinned."""
    earlier_numbers = start_run.metrics.get("pinned_classes", {}) if start_run else {}
    spellings = {label: str(number) for label, number in earlier_numbers.items()}
    partitions = []
    if given:
        own = numbering.in_spelling_of_start(given.labels, start.labels if start else [])
        # A name stands for the class that it got in the earlier run. A number stands for itself.
        numbers = numbering.numbers_among(given.labels)
        spellings = own | {
            label: spelling for label, spelling in spellings.items() if label not in numbers
        }
        table = given.table.with_columns(pl.col("class").replace(spellings))
        partitions.append(replace(given, table=table))
    if start and start_run and earlier_numbers:
        every = _pins_of(start_run, job)
        earlier = every.filter(text.counts_of(every["word"]) > 0)
        job.report.say(
            f"Of the {len(every):,} pinned word(s) of {start.name}, {len(earlier):,} are in this "
            "vocabulary, and stay pinned"
        )
        partitions.append(Partition(start.name, earlier))
    if not partitions:
        return None
    table = pl.concat(each.table for each in partitions).unique("word", keep="first")
    return PinnedWords(Partition(partitions[0].name, table), spellings)


def _pins_of(run: Manifest, job: Job) -> pl.DataFrame:
    """The (word, class) of an earlier run's pins."""
    if "pins" in run.tables:
        pins = job.store.table(run, "pins")
    else:  # Before 0.3.0 there was no such table. A word that only its pin held has no margin.
        is_pinned_class = pl.col("class").is_in(list(run.metrics["pinned_classes"].values()))
        pins = job.store.table(run, "classes").filter(is_pinned_class, margin=0)
    return pins.select("word", pl.col("class").cast(pl.String))


def over_vocabulary(
    pinned: PinnedWords | None, text: Text, n_classes: int, job: Job, start: Partition | None = None
) -> Assignment:
    """The pins laid over the vocabulary. A word that is not pinned has no class."""
    if pinned is None or pinned.partition.table.is_empty():
        return Assignment(np.zeros(len(text.head), np.int32), [])
    name = pinned.partition.name
    pins = assign(pinned.partition, text, job, only_listed=True)
    if len(pins.labels) > n_classes:
        raise InputError(f"{name} pins {len(pins.labels)} classes; raise --classes to that")
    n_absent = len(pinned.partition.table) - (text.n_words - pins.n_unclassed)
    if n_absent:
        or_pooled = f", or became {UNKNOWN}" if text.is_restricted else ""
        job.report.warn(f"{n_absent:,} word(s) of {name} are not in the corpus{or_pooled}")
    only_rare = np.setdiff1d(np.arange(len(pins.labels)), pins.class_of_word)
    new = [index for index in only_rare if not start or pins.labels[index] not in start.labels]
    for index in new[:_LABELS_NAMED]:
        job.report.warn(
            f"the words that {name} pins to {excerpt(pins.labels[index])} are too rare to guide "
            f"the search; pin one of the {len(text.head):,} most frequent words to it too"
        )
    return pins


def class_numbers(tokens: Floats, pins: Assignment) -> Int32s:
    """Each class's number after a cold start, counting from the class with the most tokens.

    If the pins' labels are all numbers below K, the pinned classes have those numbers.
    """
    possible_labels = {str(number) for number in range(len(tokens))}
    fixed = {}
    if possible_labels.issuperset(pins.labels):
        fixed = {index: int(label) for index, label in enumerate(pins.labels)}
    return numbering.numbers_by_size(tokens, fixed)


def record(pinned: PinnedWords, pins: Assignment, number_of_class: Int32s, job: Job) -> Metrics:
    """Write the table `pins`, and give the number of each label as the user wrote it."""
    number_of_label = dict(zip(pins.labels, number_of_class.tolist(), strict=False))
    # The pinned classes come first. A label has none if none of its words is in the corpus.
    table = pinned.partition.table.filter(pl.col("class").is_in(pins.labels)).sort("word")
    numbers = pl.col("class").replace_strict(number_of_label, return_dtype=pl.Int32)
    job.tables.new_part("pins").write(table.with_columns(numbers).to_arrow())
    return {
        "pinned_classes": {
            written: number_of_label[label]
            for written, label in pinned.spellings.items()
            if label in number_of_label
        }
    }
