"""The `induce` job: find word classes in a corpus, and write their tables."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Floats, Int32s
from syntope_core.corpus.vocabulary import UNKNOWN
from syntope_core.store.manifest import Manifest
from syntope_core.units import Unit
from syntope_core.wordclasses.class_tables import Succession
from syntope_core.wordclasses.partition import Partition, read_part
from syntope_core.wordclasses.search import merging
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.children import run_child
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.wordclasses.steps import (
    all_words,
    gold,
    partitions,
    pinning,
    search,
    search_plan,
    warm_start,
    word_vectors,
)
from syntope_jobs.wordclasses.steps.all_words import AllWords
from syntope_jobs.wordclasses.steps.counts import read_counts
from syntope_jobs.wordclasses.steps.descriptions import write_descriptions
from syntope_jobs.wordclasses.steps.problem import pose_problem
from syntope_jobs.wordclasses.steps.scoring import score
from syntope_jobs.wordclasses.steps.word_vectors import VocabularyVectors

DEFAULT_WINDOW = 3  # of the search, when the unit is the sentence
_WORDS_TO_FILL_A_CLASS = 5  # with fewer words for each class, classes of one word are no surprise


def run(spec: Induce, job: Job) -> Metrics:
    """Find one class for each word. With --model, the driver is `tagging.induce`."""
    embedded = word_vectors.find(spec.vectors, job) if spec.vectors else None
    start_sources, spec = partitions.find(
        [spec.start] if spec.start else [], spec.corpus, spec, job
    )
    pin_source = None
    if spec.pin:
        pin_source, spec = partitions.find_pins(spec.pin, spec.corpus, spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    unit = Unit.parse(spec.unit)
    gold_files = None
    if spec.gold:
        gold_files = gold.find(spec.gold, spec, job, spec.gold_tokens == "surface")
    job.start(spec)
    if isinstance(spec.classes, list):
        return one_run_for_each(spec, spec.classes, job)
    job.tables.keep(job.nearby)
    n_classes = spec.classes
    window = unit.window or DEFAULT_WINDOW
    if not unit.window:
        job.report.say(
            f"Whole sentences repeat too rarely to guide a search, so it used window:{window}; "
            "the scores are those of sentences"
        )

    # Read first, so that a broken gold file does not cost a search. Only `judge` sees the tags.
    tags = gold.count_tags(gold_files, spec.gold_column, spec, job) if gold_files else None
    start = start_sources[0].load_first_part(spec, job) if start_sources else None
    given_pins = pin_source.load(spec, job) if pin_source else None
    counts = read_counts(corpus, spec, job)
    start_run = next((s.origin for s in start_sources if isinstance(s.origin, Manifest)), None)
    pinned = pinning.gather(given_pins, start, start_run, counts.text, job)
    text = counts.text
    pins = pinning.over_vocabulary(pinned, text, n_classes, job, start)
    warm = warm_start.prepare(start, pins, text, n_classes, job) if start else None
    plan = search_plan.plan_search(spec, n_classes, text, warm, pins)
    vectors = VocabularyVectors.for_text(*embedded, text, job) if embedded else None
    problem, spelling = pose_problem(spec, plan, counts, window, [unit])
    memory_plan = search_plan.memory_plan(plan, problem, vectors.n_numbers if vectors else 0, job)

    name = spec.name or job.id
    metrics = text.metrics
    with search.open_searcher(
        [plan], problem, counts, memory_plan, spec.device, job, with_tail=True
    ) as searcher:
        if vectors:
            problem = searcher.add_vectors(plan, problem, vectors, spec.spelling)
        found = searcher.find_classes(plan, problem, f"{job.checkpoints.folder}/search")
        words = all_words.complete(found, searcher, n_classes, spelling, pins)
        if warm is None or plan.origins is None:
            number_of_class = pinning.class_numbers(words.tokens, pins)
            assignment, _ = all_words.write_tables(words, number_of_class, None, text, job)
        else:
            merged_into = found.result.merged_into
            continued = warm_start.continued_classes(plan.origins, merged_into, n_classes)
            number_of_class = warm_start.class_numbers(warm, continued, words.tokens)
            origin = warm.given, Succession(warm.given.labels, continued)
            assignment, metrics["moved_words"] = all_words.write_tables(
                words, number_of_class, origin, text, job
            )
        with ThreadPoolExecutor(1) as meanwhile:
            of_head = found.result.class_of_word
            described = meanwhile.submit(_describe, words, of_head, number_of_class, text, job)
            metrics |= score({name: assignment}, counts, unit, job, searcher.pool)[0]
            described.result()

    _warn_of_lone_words(words.types, spec, job)
    metrics["distinct_sequences"] = counts.identity(unit).patterns.total()
    if pinned and pins.labels:
        metrics |= pinning.record(pinned, pins, number_of_class, job)
    if tags is not None:
        is_gold = pl.col("word").is_in(tags["word"].implode()) | (pl.col("word") == UNKNOWN)
        metrics |= gold.judge(Partition(name, _own_classes(is_gold, job)), tags, job)
    return metrics


def one_run_for_each(spec: Induce, class_counts: list[int], job: Job) -> Metrics:
    """Make a child run for each K. The first counts the corpus, and the others reuse its counts."""
    children = {}
    for n_classes in class_counts:
        changes = {"classes": n_classes, "name": f"{spec.name or job.id}@{n_classes}"}
        children[str(n_classes)] = run_child(job, spec.model_copy(update=changes))
    for child in children.values():
        job.tables.new_part("scores").write(job.store.table(child, "scores").to_arrow())
        # The child has shown its warnings, so they are only recorded here.
        job.report.warnings += [
            warning for warning in child.warnings if warning not in job.report.warnings
        ]
    of_corpus = {name: child.metrics[name] for name in ("sentences", "tokens", "types")}
    return of_corpus | {"runs": {k: child.run for k, child in children.items()}}


def _describe(
    words: AllWords, classes_of_head: Int32s, number_of_class: Int32s, text: Text, job: Job
) -> None:
    """Write the tables about the classes and their search. The driver needs no worker for that."""
    trace = pa.Table.from_pylist([asdict(row) for row in words.trace])
    job.tables.new_part("search_trace").write(trace)
    write_hierarchy(words.pairs, words.tokens, number_of_class, job)
    numbers = pl.Series("class", number_of_class[classes_of_head])
    described = text.head.select("word", numbers)
    if only_in_tail := np.setdiff1d(number_of_class, numbers).tolist():  # as pins can make one
        rows = _own_classes(pl.col("class").cast(pl.Int32).is_in(only_in_tail), job)
        described = pl.concat([described, rows.cast(described.schema)])
    write_descriptions(described, text, job)


def _warn_of_lone_words(sizes: Floats, spec: Induce, job: Job) -> None:
    """Warn if abstraction has left most classes with one word, though there are words enough."""
    n_lone = int((sizes == 1).sum())
    has_words_enough = sizes.sum() >= _WORDS_TO_FILL_A_CLASS * len(sizes)
    if spec.objective == "abstraction" and has_words_enough and 2 * n_lone > len(sizes):
        job.report.warn(
            f"{n_lone:,} of the {len(sizes):,} classes hold one word, since abstraction favours a "
            "few broad classes; for fine ones, use --objective brown"
        )


def _own_classes(is_wanted: pl.Expr, job: Job) -> pl.DataFrame:
    """Some (word, class) of the table `classes`, which is read a part at a time."""
    return pl.concat(read_part(uri).filter(is_wanted) for uri in job.tables.uris("classes"))


def write_hierarchy(pairs: Floats, tokens: Floats, number_of_class: Int32s, job: Job) -> None:
    """Write the tables `hierarchy` and `transitions`, which both come from the pairs of classes."""
    n_classes = len(number_of_class)
    by_number = np.argsort(number_of_class)
    numbers = pl.Series(number_of_class[by_number])
    order = np.append(by_number, np.arange(n_classes, len(pairs)))  # special symbols stay last
    pairs = pairs[np.ix_(order, order)]
    tree = merging.hierarchy(pairs, tokens[by_number].astype(np.int64))
    tree = tree.with_columns(numbers.gather(tree["class"]).alias("class"))
    job.tables.new_part("hierarchy").write(tree.to_arrow())

    def numbers_or_null(symbols: np.ndarray) -> pl.Series:
        """The boundary has no number."""
        return numbers.gather(pl.Series(pa.array(symbols, mask=symbols >= n_classes)))

    sources, targets = np.nonzero(pairs)
    job.tables.new_part("transitions").write(
        {
            "source": numbers_or_null(sources),
            "target": numbers_or_null(targets),
            "count": pairs[sources, targets],
        }
    )
