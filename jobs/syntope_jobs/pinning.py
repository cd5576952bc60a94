"""Classes that the user has fixed for some words."""

import numpy as np
import polars as pl

from syntope_core.arrays import Int32s
from syntope_core.errors import InputError
from syntope_core.partition import Assignment, Partition
from syntope_jobs.job import Job


def over(pinned: Partition | None, words: pl.Series, classes: int, job: Job) -> Assignment:
    if pinned is None:
        return Assignment(np.zeros(len(words), np.int32), [])
    pins = pinned.over(words)
    if len(pins.labels) > classes:
        raise InputError(f"{pinned.name} pins {len(pins.labels)} classes; raise --classes to that")
    if absent := len(pinned.classes) - (len(words) - pins.unclassed):
        job.warn(f"{absent:,} word(s) of {pinned.name} are not in the corpus")
    return pins


def numbers(tokens: np.ndarray, pins: Assignment) -> Int32s:
    """Each class's number: from the one with the most tokens, or the user's own, if it is one."""
    classes = len(tokens)
    own = [int(label) for label in pins.labels if label in map(str, range(classes))]
    own = own if len(own) == len(pins.labels) else []
    ranks = np.argsort(np.argsort(-tokens[len(own) :], kind="stable"))
    return np.array([*own, *np.setdiff1d(np.arange(classes), own)[ranks]], np.int32)
