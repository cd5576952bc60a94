"""`induce --start`: where pins go among the start's classes, and what became of those classes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.search import numbering
from syntope_core.wordclasses.search.numbering import NEW
from syntope_jobs.runs.job import Job


@dataclass(frozen=True)
class WarmStart:
    """The partition that a search starts from, and the places of the pins in it."""

    given: Assignment
    numbers: dict[str, int]  # its labels that are numbers, even if none of their words occurs
    pins: Assignment
    targets: Int64s  # for each label of the pins, a class of `given`, or NEW
    new_numbers: dict[str, int]  # the labels of the pins that are numbers, and name no class


def prepare(
    start: Partition, pins: Assignment, words: pl.Series, classes: int, job: Job
) -> WarmStart:
    """A pin whose label the start has moves its word to that class."""
    given = start.over(words)
    numbers = numbering.numbers_among(start.labels)
    targets = numbering.named_classes(pins, given, numbers)
    named = {numbers.get(given.labels[target]) for target in targets if target != NEW}
    unmatched = {pins.labels[index]: index for index in np.flatnonzero(targets == NEW)}
    new_numbers = {
        label: number
        for label, number in numbering.numbers_among(pins.labels).items()
        if label in unmatched and number not in named
    }

    # Among numbered classes, a new number is a new class. To take over a class would renumber it.
    founding = list(new_numbers) if numbers else []
    spare = classes - len(given.labels) - len(founding)
    if founding and spare < 0:
        raise InputError(
            f"--pin puts words in class {founding[0]}, which is not among the "
            f"{len(given.labels):,} that {start.name} has for this corpus; name one of those, or "
            f"make room for it with --classes {classes - spare}"
        )
    names = [label for label in start.labels if label not in numbers]
    unknown = [label for label in unmatched if label not in new_numbers and label not in names]
    if names and unknown:
        job.report.warn(
            f"{len(unknown):,} label(s) of --pin, such as {excerpt(unknown[0])}, are not classes "
            f"of {start.name}{suggestion(unknown[0].upper(), names)}"
        )
    seeking = np.array([i for label, i in unmatched.items() if label not in founding], np.int64)
    targets = numbering.take_over(targets, seeking, spare, pins, given)
    return WarmStart(given, numbers, pins, targets, new_numbers)


def continued(origins: Int64s, homes: Int32s, classes: int) -> Int64s:
    """For each class that was found, the class of the start that it continues, or NEW.

    The search's first class i came from `origins[i]`, and was merged into `homes[i]`. Merged
    classes continue the first of them: a pinned one, or else the one with the most tokens.
    """
    result = np.full(classes, NEW)
    for origin, home in zip(origins, homes, strict=True):
        if result[home] == NEW:
            result[home] = origin
    return result


def numbers(start: WarmStart, continues: Int64s, tokens: Floats) -> Int32s:
    """Each class's number. That of a class which is gone is not given to another."""
    fixed = {
        index: start.numbers[start.given.labels[origin]]
        for index, origin in enumerate(continues)
        if origin != NEW and start.given.labels[origin] in start.numbers
    }
    for index, label in enumerate(start.pins.labels):  # the pinned classes come first
        if label in start.new_numbers:
            fixed[index] = start.new_numbers[label]
    return numbering.by_size(tokens, fixed, retired=start.numbers.values())


def moves(start: WarmStart, continues: Int64s, found: Int32s, table: pl.DataFrame) -> pl.DataFrame:
    """The rows of the `classes` table whose words left the class that the start gave them."""
    before = start.given.class_of_word
    moved = (before < len(start.given.labels)) & (continues[found] != before)
    return table.filter(moved).select(
        "word",
        "count",
        "class",
        previous=pl.Series(start.given.labels).gather(before[moved]),
        pinned=pl.Series(start.pins.class_of_word[moved] < len(start.pins.labels)),
    )
