"""`induce --start`: where pins go among the start's classes, and what became of those classes."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.errors import excerpt, suggestion
from syntope_core.store.manifest import Manifest
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.search import numbering
from syntope_core.wordclasses.search.numbering import NEW
from syntope_jobs.runs.job import Job


@dataclass(frozen=True)
class WarmStart:
    """The partition that a search starts from, and the places of the pins in it."""

    given: Assignment
    numbers: dict[str, int]  # the start's labels that are numbers, even if no word of theirs occurs
    pins: Assignment
    pin_targets: Int64s  # for each label of the pins, a class of `given`, or NEW
    pin_numbers: dict[str, int]  # the labels of the pins that give their classes new numbers


def respell_pins(pinned: Partition, start: Partition) -> tuple[Partition, dict[str, str]]:
    """The pins with each number spelt as the start spells it, and each label's new spelling."""
    spellings = numbering.in_spelling_of_start(pinned.labels, start.labels)
    table = pinned.table.with_columns(pl.col("class").replace(spellings))
    return replace(pinned, table=table), spellings


def prepare(
    start: Partition, pins: Assignment, words: pl.Series, n_classes: int, job: Job
) -> WarmStart:
    """Lay the start over the vocabulary, and decide which class each label of the pins means."""
    given = start.over(words)
    numbers = numbering.numbers_among(start.labels)
    targets = numbering.named_classes(pins, given)
    named_numbers = {numbers.get(given.labels[target]) for target in targets if target != NEW}
    unmatched = {pins.labels[index]: index for index in np.flatnonzero(targets == NEW)}
    pin_numbers = {
        label: number
        for label, number in numbering.numbers_among(pins.labels).items()
        if label in unmatched and number not in named_numbers
    }
    names = [label for label in start.labels if label not in numbers]
    unknown = [label for label in unmatched if label not in pin_numbers and label not in names]
    if names and unknown:
        job.report.warn(
            f"{len(unknown):,} label(s) of --pin, such as {excerpt(unknown[0])}, are not classes "
            f"of {start.name}{suggestion(unknown[0].upper(), names)}"
        )

    # Among numbered classes, a new number asks for a new class, and has the first claim to room.
    new_numbers = list(pin_numbers) if numbers else []
    classes_needed = len(given.labels) + len(new_numbers)
    has_room = classes_needed <= n_classes
    founding = new_numbers if has_room else []
    unplaced = np.array([i for label, i in unmatched.items() if label not in founding], np.int64)
    n_spare = n_classes - len(given.labels) - len(founding)
    targets = numbering.take_over(targets, unplaced, n_spare, pins, given)

    if new_numbers and not has_room:
        taking_over = [label for label in new_numbers if targets[unmatched[label]] != NEW]
        if taking_over:
            label = taking_over[0]
            outcome = f"it takes over class {given.labels[targets[unmatched[label]]]}"
        else:
            label = new_numbers[0]
            outcome = "other classes are merged to make room for it"
        job.report.warn(
            f"--pin puts words in class {label}, which is not among the {len(given.labels):,} "
            f"that {start.name} has for this corpus, so {outcome}; to make it a further class, "
            f"use --classes {classes_needed}"
        )
        # As without a start, a label gives an existing class its number only if that is below K.
        for label in taking_over:
            if pin_numbers[label] >= n_classes:
                del pin_numbers[label]
    return WarmStart(given, numbers, pins, targets, pin_numbers)


def continued_classes(origins: Int64s, merged_into: Int32s, n_classes: int) -> Int64s:
    """For each class that was found, the class of the start that it continues, or NEW.

    Class i of the search's first stage came from `origins[i]`, and ended in `merged_into[i]`. A
    merged class continues the first of its parts: a pinned one, or else the one with most tokens.
    """
    continued = np.full(n_classes, NEW)
    for origin, final_class in zip(origins, merged_into, strict=True):
        if continued[final_class] == NEW:
            continued[final_class] = origin
    return continued


def class_numbers(start: WarmStart, continued: Int64s, tokens: Floats) -> Int32s:
    """Each class's number. The number of a class that is gone is not given to another."""
    fixed = {
        index: start.numbers[start.given.labels[origin]]
        for index, origin in enumerate(continued)
        if origin != NEW and start.given.labels[origin] in start.numbers
    }
    for index, label in enumerate(start.pins.labels):  # the pinned classes come first
        if label in start.pin_numbers:
            fixed[index] = start.pin_numbers[label]
    return numbering.numbers_by_size(tokens, fixed, retired=start.numbers.values())


def moves_table(
    start: WarmStart, continued: Int64s, class_of_word: Int32s, classes_table: pl.DataFrame
) -> pl.DataFrame:
    """The table `moves`: the words that left the class that the start gave them."""
    before = start.given.class_of_word
    has_moved = (before < len(start.given.labels)) & (continued[class_of_word] != before)
    return classes_table.filter(has_moved).select(
        "word",
        "count",
        "class",
        previous=pl.Series(start.given.labels).gather(before[has_moved]),
        pinned=pl.Series(start.pins.class_of_word[has_moved] < len(start.pins.labels)),
    )


def warn_of_lost_pins(start_run: Manifest, moves: pl.DataFrame, job: Job) -> None:
    """Warn of words that an earlier run's pins held in place, and that have left without them.

    A run does not record which words were pinned, and their file may have been rewritten since.
    But a word that was held in a pinned class against its evidence has a margin of 0 there.
    """
    pinned_classes = list(start_run.metrics.get("pinned_classes", {}).values())
    if not pinned_classes:
        return
    earlier = job.store.table(start_run, "classes")
    held = earlier.filter(pl.col("class").is_in(pinned_classes), pl.col("margin") == 0)
    lost = moves.filter(~pl.col("pinned"), pl.col("word").is_in(held["word"].implode()))
    if len(lost):
        job.report.warn(
            f"{len(lost):,} word(s) that {start_run.name or start_run.run} held in a pinned class, "
            f"such as {excerpt(lost['word'][0])}, have moved away, since --start does not bring a "
            "run's pins with it; keep the earlier pins in the file of --pin"
        )
