"""Running the search of an `induce` job on a pool, with a checkpoint after every sweep."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from syntope_core.arrays import Floats
from syntope_core.io import buckets, files
from syntope_core.units import Unit
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.bigrams import pair_matrix
from syntope_core.wordclasses.search.checkpoint import Checkpoint
from syntope_core.wordclasses.search.exchange import ExchangeSearch
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.sample import Sample
from syntope_core.wordclasses.search.selection import Selection
from syntope_core.wordclasses.search.sharding import N_BLOCKS, Sharding
from syntope_core.wordclasses.search.spelling import SpellingFeatures
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps import contexts
from syntope_jobs.wordclasses.steps.contexts import TailContexts
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.frozen_tables import WideWorkers
from syntope_jobs.wordclasses.steps.passes import WidePasses
from syntope_jobs.wordclasses.steps.search_plan import SearchPlan, search_device
from syntope_jobs.wordclasses.steps.word_vectors import VocabularyVectors
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import Pool
from syntope_workers.runtime.memory import MemoryPlan
from syntope_workers.wordclasses.contexts import IndexedContexts
from syntope_workers.wordclasses.search import PooledWorkers, write_problem


class Found(NamedTuple):
    """The result of a search, for the head of the vocabulary."""

    result: Checkpoint  # the last
    pairs: Floats  # [a, b] counts class a before class b, in the whole corpus
    passes: WidePasses | None = None  # after a sample. They can go on to place the tail


@dataclass(frozen=True)
class Searcher:
    """A pool, and a corpus whose contexts have been indexed for the plans that it will be given."""

    pool: Pool
    counts: Counts
    contexts: dict[Selection[Sharding], IndexedContexts]
    tail: TailContexts | None
    job: Job

    def add_vectors(
        self, plan: SearchPlan, problem: Problem, vectors: VocabularyVectors, spelling: bool
    ) -> Problem:
        """The problem with the evidence of vectors. A first search shows which directions matter.

        It is saved with the checkpoints, so a resumed search has the same evidence.
        """
        folder = self.job.checkpoints.folder
        uri = f"{folder}/search-problem.arrow"
        if not files.exists(uri):
            first = self.find_classes(plan, problem, f"{folder}/first-search").result
            clusters = vectors.clusters(plan.stages[-1].n_classes, problem.seed, self.pool)
            columns = {f"clustering {i}": each for i, each in enumerate(clusters)}
            features = SpellingFeatures.from_vocabulary(
                self.counts.text.head.with_columns(**columns),
                replace(plan.spelling_features, use_spelling=spelling, clusterings=tuple(columns)),
            )
            kinds = (*problem.kinds, *vectors.kinds(first.class_of_word, problem.seed, self.pool))
            buckets.write(uri, [replace(problem, features=features, kinds=kinds).to_arrow()])
        return Problem.from_arrow(buckets.read(uri))

    def find_classes(self, plan: SearchPlan, problem: Problem, stem: str) -> Found:
        """Search, from the checkpoints whose URIs begin with `stem` if there are any."""
        if plan.sample:
            found = self._search_sample(plan, plan.sample, problem, f"{stem}-sample.arrow")
            return self._place_rare_words(plan, plan.sample, problem, found, f"{stem}-passes.arrow")
        [selection] = plan.selections(problem)
        workers = self._workers(problem, selection)
        result = self._exchange(plan, workers, f"{stem}.arrow")
        alphabet = Alphabet(plan.stages[-1].n_classes)
        pairs = workers.count_patterns(result.class_of_word, alphabet, [2])[2]
        return Found(result, pair_matrix(pairs, alphabet))

    def _search_sample(
        self, plan: SearchPlan, sample: Sample, problem: Problem, uri: str
    ) -> Checkpoint:
        """The exchange search on the sample of a large corpus."""
        of_sample, of_passes = plan.selections(problem)
        stages, _ = sample.divide(plan.stages)
        sample_plan = replace(
            plan,
            stages=stages,
            start=sample.start(plan.start, stages[0].n_classes),
            pins=sample.pins(plan.pins) if plan.pins else None,
        )
        workers = self._workers(sample.problem(problem), of_sample)
        n_parts = len(self.counts.parts(Unit(problem.window)))
        actors_afterwards = max(of_passes.sharding.n_shards, n_parts)
        return self._exchange(sample_plan, workers, uri, actors_afterwards)

    def _place_rare_words(
        self, plan: SearchPlan, sample: Sample, problem: Problem, found: Checkpoint, uri: str
    ) -> Found:
        """The wide passes that follow a sample's search, from the checkpoint at `uri` if any."""
        selection = sample.selection_for_passes(problem)
        n_classes = plan.stages[-1].n_classes
        workers = WideWorkers(
            self.pool,
            sample.problem_for_passes(problem),
            Alphabet(n_classes),
            self.counts,
            self.contexts[selection],
            self.job,
            label="Placing rare words",
        )
        checkpoint = _saved(uri) or sample.extended(found, plan.start, n_classes)
        passes = WidePasses(workers, checkpoint, plan.stages[-1], plan.pins)
        sample_stages, stages = sample.divide(plan.stages)
        for stage in stages[checkpoint.stage - len(sample_stages) :]:
            for reached in passes.finish_stage(stage):
                buckets.write(uri, [reached.to_arrow()])
        return Found(checkpoint, passes.tables.pairs, passes)

    def _exchange(
        self,
        plan: SearchPlan,
        workers: PooledWorkers,
        uri: str,
        actors_afterwards: int | None = None,
    ) -> Checkpoint:
        """Go through the stages, from the checkpoint at `uri` if there is one.

        The actors that are wanted afterwards start during the last stage.
        """
        report = self.job.report
        checkpoint = _saved(uri)
        if checkpoint:
            report.say(f"Going on after {len(checkpoint.trace)} sweep(s)")
        else:
            checkpoint = Checkpoint.at_start(plan.start.copy(), plan.stages[0].n_classes)

        search = ExchangeSearch(workers.problem, plan.stages, checkpoint, workers, plan.pins)
        for stage in plan.stages[checkpoint.stage :]:
            label = f"Searching: {stage.objective}, {stage.n_classes} classes"
            sweeps_left = len(stage.temperatures) - checkpoint.sweep
            with (
                report.step(label, sweeps_left, "sweeps") as advance,
                buckets.rewriter(uri) as save,
            ):
                for reached in search.finish_stage(on_block=lambda: advance(1 / N_BLOCKS)):
                    save(reached.to_arrow())
                    self.pool.grow(actors_afterwards if stage is plan.stages[-1] else None)
        self.pool.grow(actors_afterwards)
        return checkpoint

    def _workers(self, problem: Problem, selection: Selection[Sharding]) -> PooledWorkers:
        uri = write_problem(problem, self.job.scratch)
        return PooledWorkers(self.pool, problem, uri, self.contexts[selection])


@contextmanager
def open_searcher(
    plans: Sequence[SearchPlan],
    problem: Problem,
    counts: Counts,
    memory_plan: MemoryPlan,
    device: Device,
    job: Job,
    with_tail: bool = False,
) -> Iterator[Searcher]:
    """Index the contexts for some plans, and start as many actors as their exchange can use."""
    selections = [plan.selections(problem) for plan in plans]
    sample = plans[0].sample
    of_tail = None
    if with_tail and sample and sample.vocabulary.n_tail_words:
        of_tail = sample.selection_for_tail(problem.seed)
    indexed, tail = contexts.index(counts, problem.window, list(chain(*selections)), of_tail, job)
    most_actors = max(of_exchange.sharding.n_shards for of_exchange, *_ in selections)
    with job.executor.pool(search_device(device), memory_plan, most_actors) as pool:
        yield Searcher(pool, counts, indexed, tail, job)


def _saved(uri: str) -> Checkpoint | None:
    return Checkpoint.from_arrow(buckets.read(uri)) if files.exists(uri) else None
