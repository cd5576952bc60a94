"""How a start's labels, the pins' labels and the numbers of the resulting classes correspond."""

import re
from collections.abc import Iterable, Sequence
from itertools import count, pairwise

import numpy as np

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.wordclasses.partition import Assignment

NEW = -1  # in place of a class of the start: one that the start does not have


def numbers_among(labels: Iterable[str]) -> dict[str, int]:
    """The labels that are numbers, each with its number. No two have the same one."""
    labels = sorted(labels)
    if _are_paths(labels):
        return {}
    label_of_number = {_as_number(label): label for label in labels}
    return {label: number for number, label in label_of_number.items() if number is not None}


def _as_number(label: str) -> int | None:
    """7 for the labels 7, 07 and 7.0, all of which programs write for it. None for a name."""
    match = re.fullmatch(r"([0-9]{1,9})(\.0+)?", label)
    return int(match[1]) if match else None


def _are_paths(labels: Sequence[str]) -> bool:
    """Whether sorted labels are the leaves of a binary tree, like Brown's 0, 10 and 11."""
    are_bits = len(labels) > 2 and all(re.fullmatch("[01]+", label) for label in labels)
    return are_bits and not any(later.startswith(earlier) for earlier, later in pairwise(labels))


def in_spelling_of_start(pin_labels: Iterable[str], start_labels: Sequence[str]) -> dict[str, str]:
    """Each label of the pins, spelt as the start spells the same number.

    A number that the start lacks is spelt plainly, so that 40 and 40.0 are one label too. If the
    start has no numbers, no label changes.
    """
    label_of_number = {number: label for label, number in numbers_among(start_labels).items()}
    exact_labels = set(start_labels)
    spellings = {}
    for label in pin_labels:
        number = _as_number(label)
        if number is None or not label_of_number or label in exact_labels:
            spellings[label] = label
        else:
            spellings[label] = label_of_number.get(number, str(number))
    return spellings


def named_classes(pins: Assignment, start: Assignment) -> Int64s:
    """For each label of the pins, the class of the start with the same label, or NEW."""
    index_of = {label: index for index, label in enumerate(start.labels)}
    return np.array([index_of.get(label, NEW) for label in pins.labels], np.int64)


def numbers_by_size(tokens: Floats, fixed: dict[int, int], retired: Iterable[int] = ()) -> Int32s:
    """Each class's number, given each class's tokens. `fixed` gives some classes their numbers.

    The others get the lowest numbers that are neither fixed nor `retired`, the class with the most
    tokens first.
    """
    taken = {*fixed.values(), *retired}
    unused = (number for number in count() if number not in taken)
    numbers = np.empty(len(tokens), np.int32)
    for index in np.argsort(-tokens, kind="stable").tolist():
        numbers[index] = fixed[index] if index in fixed else next(unused)
    return numbers
