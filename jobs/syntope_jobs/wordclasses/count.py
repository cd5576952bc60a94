"""The `count` job: write out the words of a corpus, its sequences, and their bags."""

from syntope_core.corpus.vocabulary import Layout
from syntope_core.units import Unit
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import Room
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Count
from syntope_jobs.wordclasses.steps.counts import read_counts
from syntope_workers.runtime.calls import Task
from syntope_workers.wordclasses import count as count_tasks


def run(spec: Count, job: Job) -> Metrics:
    """Write the tables `vocabulary`, `sequences` and `word_bags`."""
    corpus = corpora.find(spec.corpus, spec, job)
    unit = Unit.parse(spec.unit)
    executor = job.start(spec)

    counts = read_counts(corpus, spec, job, _spellings)
    counts.count([unit])

    tasks = [
        Task(count_tasks.list_words, page, job.tables.new_part("vocabulary"))
        for page in counts.text.pages
    ]
    tasks += [
        Task(
            count_tasks.spell,
            part_uri,
            counts.text.vocabulary_uri,
            job.tables.new_part("sequences"),
            job.tables.new_part("word_bags"),
        )
        for part_uri in counts.parts(unit)
    ]
    job.report.collect("Writing tables", executor.run(tasks), len(tasks))
    identity = counts.identity(unit)
    return counts.text.metrics | {
        "sequences": identity.sequences,
        "distinct_sequences": identity.patterns.total(),
        "distinct_bags": identity.bags.total(),
    }


def _spellings(layout: Layout) -> Room:
    """A worker that spells out sequences holds every word, twice while it joins their pages."""
    n_bytes = 2 * (layout.text_bytes + 8 * layout.n_words)
    return Room(in_worker=n_bytes if layout.n_tail_words else 0)
