"""`induce --start`: where pins go among the start's classes, and what became of those classes."""

from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.search import numbering
from syntope_core.wordclasses.search.numbering import NEW
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps.assigning import assign


@dataclass(frozen=True)
class WarmStart:
    """The partition that a search starts from, and the places of the pins in it."""

    given: Assignment
    numbers: dict[str, int]  # the start's labels that are numbers, even if no word of theirs occurs
    pins: Assignment
    pin_targets: Int64s  # for each label of the pins, a class of `given`, or NEW
    pin_numbers: dict[str, int]  # the labels of the pins that give their classes new numbers


def prepare(start: Partition, pins: Assignment, text: Text, n_classes: int, job: Job) -> WarmStart:
    """Lay the start over the vocabulary, and decide which class each label of the pins means.

    A label that the start lacks is a new class. It is refused if it alone would force a merge.
    """
    given = assign(start, text, job, only_listed=True)
    targets = numbering.named_classes(pins, given)
    new_labels = [pins.labels[index] for index in np.flatnonzero(targets == NEW)]
    is_free = pins.class_of_word == len(pins.labels)
    kept = np.union1d(given.class_of_word[is_free], targets)
    n_kept = len(np.setdiff1d(kept, [NEW, len(given.labels)]))
    if new_labels:
        label = new_labels[0]
        new = f"{excerpt(label)} of --pin is not a class of {start.name}"
        if n_kept <= n_classes < n_kept + len(new_labels):
            raise InputError(
                f"{new}, and --classes {n_classes} leaves no room; use one of its classes, or "
                f"--classes {n_kept + len(new_labels)}{suggestion(label.upper(), start.labels)}"
            )
        job.report.say(f"{new}, so it is a new one")

    numbers = numbering.numbers_among(start.labels)
    named_numbers = {numbers.get(given.labels[target]) for target in targets if target != NEW}
    pin_numbers = {
        label: number
        for label, number in numbering.numbers_among(pins.labels).items()
        if label in new_labels and number not in named_numbers
    }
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
