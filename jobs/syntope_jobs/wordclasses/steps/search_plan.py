"""Planning the search of an `induce` job: its stages, its start, its contexts and its memory."""

from dataclasses import dataclass

import numpy as np

from syntope_core.arrays import Int32s, Int64s
from syntope_core.errors import InputError
from syntope_core.wordclasses.partition import Assignment
from syntope_core.wordclasses.search import schedule, starts
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.problem import Pins, Problem
from syntope_core.wordclasses.search.sample import Sample
from syntope_core.wordclasses.search.selection import Selection
from syntope_core.wordclasses.search.sharding import Sharding
from syntope_core.wordclasses.search.spelling import FeatureSet
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.wordclasses.steps.warm_start import WarmStart
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.memory import MemoryPlan

# What `benchmarks/scale.py` and `benchmarks/novels.py` measured, rounded up.
# In bytes. An actor has tables of patterns and of bags, the old ones while they grow, and a
# snapshot. The driver has two actors' counts and their sum, and the pairs that it merges by.
_ACTOR_PER_PATTERN = 160
_DRIVER_PER_PATTERN = 128
_ACTOR_PER_PAIR = 16
_DRIVER_PER_PAIR = 40
_ACTOR_PER_WORD = 80
_ACTOR_PER_SPELLING_COUNT = 8
_PER_CONTEXT = 36  # while its shard is gathered, which is when a shard takes the most
_TORCH = 250_000_000
_PER_WORD_VECTOR_NUMBER = 20


@dataclass(frozen=True)
class SearchPlan:
    """The stages of a search, and where it starts."""

    stages: list[schedule.Stage]  # as for the whole corpus
    start: Int32s  # of each word of the head, before the first stage
    pins: Pins | None
    origins: Int64s | None  # with --start, the start's class that each of those classes came from
    sample: Sample | None  # None if the corpus is small enough to be searched whole

    @property
    def spelling_features(self) -> FeatureSet:
        return FeatureSet(least_count=self.sample.least_count if self.sample else 1)

    def selections(self, problem: Problem) -> list[Selection[Sharding]]:
        """The contexts of the exchange search and, after a sample, those of the wide passes."""
        if self.sample:
            return [self.sample.selection(problem), self.sample.selection_for_passes(problem)]
        return [Selection.whole(problem, range(len(problem.counts)))]


def plan_search(
    spec: Induce, n_classes: int, text: Text, warm: WarmStart | None, pins: Assignment
) -> SearchPlan:
    """Plan the search, or refuse it if there are too few words to fill the classes."""
    counts = text.head["count"].to_numpy()
    n_frequent = int(np.count_nonzero(counts >= spec.min_count))
    n_pinned_classes = len(pins.labels)
    is_pinned = pins.class_of_word < n_pinned_classes
    n_free_words = int(np.count_nonzero(~is_pinned[:n_frequent]))
    most_classes = min(n_pinned_classes + n_free_words, n_frequent)
    if most_classes < n_classes:
        raise _too_few_words(spec, n_classes, most_classes, has_pins=n_pinned_classes > 0)

    held = Pins(is_pinned, n_pinned_classes) if n_pinned_classes else None
    if warm is not None:
        start, origins = starts.warm(
            warm.given, counts, n_classes, n_frequent, most_classes, pins, warm.pin_targets
        )
        stages = schedule.plan_stages(
            n_classes, spec.objective, counts, n_frequent, len(origins), most_classes
        )
        return SearchPlan(stages, start, held, origins, Sample.for_corpus(text.layout, stages))
    stages = schedule.plan_stages(n_classes, spec.objective, counts, n_frequent, None, most_classes)
    start = starts.cold(len(counts), stages[0].n_classes)
    if held:
        start = starts.with_pins(start, stages[0].n_classes, pins)
    return SearchPlan(stages, start, held, None, Sample.for_corpus(text.layout, stages))


def _too_few_words(spec: Induce, n_classes: int, n_words: int, has_pins: bool) -> InputError:
    has = "and the rest have" if len(spec.corpus) > 1 else "has"
    words = "words"
    if spec.min_count > 1:
        words += f" that occur {spec.min_count} times (--min-count)"
    if has_pins:
        words += ", with those pinned together counted once"
    return InputError(
        f"--classes {n_classes} is more classes than words: "
        f"{spec.corpus[0]} {has} {n_words:,} distinct {words}"
    )


def memory_plan(plan: SearchPlan, problem: Problem, n_vector_numbers: int, job: Job) -> MemoryPlan:
    """What is left of the job's memory for the actors' contexts, beside all else in a search.

    `n_vector_numbers` is words × dimensions with --vectors, and else 0.
    """
    n_symbols = Alphabet(plan.stages[0].n_classes).size
    n_windows = problem.identity.patterns.total()
    widest_window = problem.window_sizes(plan.stages[-1])[-1]
    # A word's contexts cannot be split, and the first word is in about this share of all windows.
    share = min(problem.window * int(problem.counts[0]) / int(problem.counts.sum()), 1)
    n_searched = (
        min(n_windows, plan.sample.share * problem.identity.sequences) if plan.sample else n_windows
    )
    n_patterns = min(n_symbols**widest_window, n_windows)
    n_spelling_values = int(problem.features.rows.max()) if problem.features else 0
    once = (
        _DRIVER_PER_PATTERN * n_patterns
        + _DRIVER_PER_PAIR * n_symbols**2
        + round(_PER_CONTEXT * share * n_searched)
    )
    per_actor = (
        _ACTOR_PER_PATTERN * n_patterns
        + _ACTOR_PER_PAIR * n_symbols**2
        + _ACTOR_PER_WORD * len(problem.counts)
        + _ACTOR_PER_SPELLING_COUNT * n_symbols * n_spelling_values
    )
    what = f"the tables of {plan.stages[-1].n_classes:,} classes"
    remedy = "use fewer classes or a shorter --unit"
    if n_vector_numbers:
        per_actor += _TORCH + _PER_WORD_VECTOR_NUMBER * n_vector_numbers
        what, remedy = f"the word vectors and {what}", "leave out --vectors"
    return job.executor.memory.reserve(once, per_actor, what, remedy)


def search_device(wanted: Device) -> Device:
    """One GPU would take the place of all its machine's cores, so a search uses one on request."""
    return "cuda" if wanted == "cuda" else "cpu"
