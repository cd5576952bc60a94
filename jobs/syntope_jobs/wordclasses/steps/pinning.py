"""Classes that the user has fixed for some words."""

import numpy as np

from syntope_core.arrays import Floats, Int32s
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.errors import InputError
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.search import numbering
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job


def over(pinned: Partition | None, text: Text, classes: int, job: Job) -> Assignment:
    """The pins laid over the vocabulary. A word that is not pinned has no class."""
    words = text.vocabulary["word"]
    if pinned is None:
        return Assignment(np.zeros(len(words), np.int32), [])
    pins = pinned.over(words)
    if len(pins.labels) > classes:
        raise InputError(f"{pinned.name} pins {len(pins.labels)} classes; raise --classes to that")
    if absent := len(pinned.table) - (len(words) - pins.unclassed):
        pooled = f", or became {UNKNOWN}" if text.is_restricted else ""
        job.report.warn(f"{absent:,} word(s) of {pinned.name} are not in the corpus{pooled}")
    return pins


def numbers(tokens: Floats, pins: Assignment) -> Int32s:
    """Each class's number after a cold start: from the one with the most tokens.

    If the pins' labels are all numbers below that of the classes, the pinned classes have those.
    """
    possible = set(map(str, range(len(tokens))))
    own = dict(enumerate(map(int, pins.labels))) if possible.issuperset(pins.labels) else {}
    return numbering.by_size(tokens, own)
