"""`induce --pin`: classes that the user has fixed for some words."""

import numpy as np

from syntope_core.arrays import Floats, Int32s
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.errors import InputError
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.search import numbering
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job


def over_vocabulary(pinned: Partition | None, text: Text, n_classes: int, job: Job) -> Assignment:
    """The pins laid over the vocabulary. A word that is not pinned has no class."""
    words = text.vocabulary["word"]
    if pinned is None:
        return Assignment(np.zeros(len(words), np.int32), [])
    pins = pinned.over(words)
    if len(pins.labels) > n_classes:
        raise InputError(f"{pinned.name} pins {len(pins.labels)} classes; raise --classes to that")
    n_absent = len(pinned.table) - (len(words) - pins.n_unclassed)
    if n_absent:
        or_pooled = f", or became {UNKNOWN}" if text.is_restricted else ""
        job.report.warn(f"{n_absent:,} word(s) of {pinned.name} are not in the corpus{or_pooled}")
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
