"""Classes that the user has fixed for some words."""

import numpy as np

from syntope_core.arrays import Int32s
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.errors import InputError
from syntope_core.partition import Assignment, Partition
from syntope_jobs.job import Job
from syntope_jobs.text import Text


def over(pinned: Partition | None, text: Text, classes: int, job: Job) -> Assignment:
    words = text.vocabulary["word"]
    if pinned is None:
        return Assignment(np.zeros(len(words), np.int32), [])
    pins = pinned.over(words)
    if len(pins.labels) > classes:
        raise InputError(f"{pinned.name} pins {len(pins.labels)} classes; raise --classes to that")
    if absent := len(pinned.classes) - (len(words) - pins.unclassed):
        pooled = f", or became {UNKNOWN}" * text.is_restricted
        job.warn(f"{absent:,} word(s) of {pinned.name} are not in the corpus{pooled}")
    return pins


def numbers(tokens: np.ndarray, pins: Assignment) -> Int32s:
    """Each class's number: from the one with the most tokens, or the user's own, if it is one."""
    classes = len(tokens)
    own = [int(label) for label in pins.labels if label in map(str, range(classes))]
    own = own if len(own) == len(pins.labels) else []
    ranks = np.argsort(np.argsort(-tokens[len(own) :], kind="stable"))
    return np.array([*own, *np.setdiff1d(np.arange(classes), own)[ranks]], np.int32)
