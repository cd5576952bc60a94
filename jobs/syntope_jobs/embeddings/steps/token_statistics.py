"""Each cell's statistics, from a sample of its tokens: a model's, which are cached, or a bag's.

An actor reads a shard of sentences, and writes the statistics of the cells that it met. Tasks then
merge those, each for one layer of a range of cells.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from syntope_core.arrays import ranges_of
from syntope_core.embeddings.cells import subwords, vectors
from syntope_core.embeddings.cells.stored_statistics import StoredStatistics
from syntope_core.embeddings.tokens.factors import TokenFactor
from syntope_core.errors import InputError
from syntope_core.models.request import ModelRequest, Readout, Site
from syntope_core.store import cache
from syntope_jobs.embeddings.steps import memory
from syntope_jobs.embeddings.steps.token_sample import TokenSample
from syntope_jobs.models.model import JobModel, require_known_script
from syntope_jobs.runs.job import Job
from syntope_workers.embeddings import token_statistics as tasks
from syntope_workers.runtime.calls import ActorCall, Task
from syntope_workers.runtime.executor import Pool
from syntope_workers.runtime.memory import MemoryPlan


@dataclass(frozen=True)
class Pooling:
    """What --pooling and --site mean for a match."""

    how: str  # mean, first or last
    place: int | None  # of the one token that is read, or None for all
    site: Site

    @classmethod
    def of(cls, pooling: str, site: Site, factors: Sequence[str]) -> "Pooling":
        how, _, factor = pooling.partition(":")
        if factor and factor not in factors:
            raise InputError(f"--pooling: there is no factor {factor} among {', '.join(factors)}")
        if factor:
            return cls("mean", TokenFactor.parse(factor).place, site)
        return cls("mean" if how == "model" else how, {"first": 0, "last": -1}.get(how), site)


def cell_ranges(n_cells: int, dimension: int) -> list[range]:
    """The cells in each of a layer's files."""
    return ranges_of(n_cells, max(vectors.NUMBERS_AT_ONCE // dimension, 1))


def of_model(
    sample: TokenSample, model: JobModel, layers: Sequence[int], pooling: Pooling, job: Job
) -> StoredStatistics:
    """The model runs once, for all the layers that the cache lacks."""
    description, is_control = model.description(), model.request.random_seed is not None
    key = cache.token_cells_key(sample=sample.metrics["sample"], pooling=pooling)
    entries = {layer: f"{model.cache_folder(description)}/{key}/{layer}" for layer in layers}
    found = _in_folders(sample, description.widths[layers[0]], entries, not is_control)
    records = {layer: cache.find(entry, int, job.report.say) for layer, entry in entries.items()}
    absent = tuple(layer for layer in layers if records[layer] is None)
    n_unknown = records[layers[0]] or 0
    model.metrics["vectors_reused"] = not absent
    if absent:
        # A resumed run may need other layers.
        wanted = " ".join(entries[layer] for layer in absent)
        folder = f"{job.checkpoints.folder}/cells-{zlib.crc32(wanted.encode())}"
        readout = Readout(absent, pooling.how, False, pooling.site)
        shards, firsts = _shards(sample, pooling, folder), _first_positions(found)
        calls = (
            ActorCall(tasks.sum_vectors, model.request, readout, shard, firsts, uri)
            for uri, shard in shards.items()
        )
        n_unknown = 0
        plan = memory.plan_tokens(
            job.executor.memory, sample.most_matches_in_a_shard, len(absent), found.dimension
        )
        with (
            _within(plan, model.pool, job) as pool,
            job.report.step("Embedding", sample.counts.sum(), "tokens") as advance,
        ):
            for n_matches, with_unknown in job.checkpoints.feed_pool(pool, folder, calls):
                n_unknown += with_unknown
                advance(n_matches)
        _merge(list(shards), found, absent, job)
        for layer in absent:
            cache.complete(entries[layer], n_unknown, int)
        job.checkpoints.discard(folder)

    require_known_script(model.request.name, n_unknown / sample.counts.sum())
    if n_unknown and not is_control:
        job.report.say(
            f"{n_unknown:,} of {sample.counts.sum():,} matches hold {description.unknown_token} "
            "for characters that the model lacks"
        )
    return found


def _within(plan: MemoryPlan, pool: Pool, job: Job) -> AbstractContextManager[Pool]:
    """The open pool, unless the plan may allow fewer actors. A new one loads the model again."""
    is_as_large = plan.workers == job.executor.memory.workers and not plan.bounds_nodes
    return nullcontext(pool) if is_as_large else job.executor.pool(job.device, plan)


def of_bags(
    sample: TokenSample, request: ModelRequest | None, pooling: Pooling, job: Job, pool: Pool
) -> StoredStatistics:
    """For the counts of each match's own subwords or, with no model, of its trigrams."""
    folder = f"{job.scratch}/bags"
    shards, distinct = _shards(sample, pooling, folder), set[subwords.Subword]()
    for some in pool.map(ActorCall(tasks.distinct_subwords, request, s) for s in shards.values()):
        distinct |= some
    number_of = {subword: number for number, subword in enumerate(sorted(distinct, key=str))}
    dimension = min(len(distinct), subwords.MOST_COORDINATES)
    found = _in_folders(sample, dimension, {None: f"{folder}/merged"}, with_covariances=False)
    firsts = _first_positions(found)
    calls = (
        ActorCall(tasks.sum_bags, request, number_of, shard, firsts, uri)
        for uri, shard in shards.items()
    )
    job.report.collect("Counting subwords", pool.map(calls), len(shards))
    _merge(list(shards), found, [None], job)
    return found


def _shards(sample: TokenSample, pooling: Pooling, folder: str) -> dict[str, tasks.Shard]:
    """By the file that their statistics are to go in."""
    return {
        f"{folder}/{number}.arrow": tasks.Shard(uri, pooling.place)
        for number, uri in enumerate(sample.shards)
    }


def _in_folders(
    sample: TokenSample,
    dimension: int,
    folders: Mapping[int, str] | Mapping[None, str],
    with_covariances: bool,
) -> StoredStatistics:
    ranges = cell_ranges(len(sample.counts), dimension)
    found = StoredStatistics(sample.grid, sample.positions, sample.counts, dimension, {}, {})
    for layer, folder in folders.items():
        found.layers[layer] = [f"{folder}/{cells.start}.arrow" for cells in ranges]
        if with_covariances:
            found.covariances[layer] = f"{folder}/covariance.arrow"
    return found


def _first_positions(found: StoredStatistics) -> list[int]:
    ranges = cell_ranges(len(found.counts), found.dimension)
    return [int(found.positions[cells.start]) for cells in ranges]


def _merge(
    inputs: Sequence[str], found: StoredStatistics, layers: Sequence[int | None], job: Job
) -> None:
    """A task for each section of the shards' files, in their order."""
    ranges, merges = cell_ranges(len(found.counts), found.dimension), list[Task[None]]()
    for layer in layers:
        for cells, uri in zip(ranges, found.layers[layer], strict=True):
            positions = found.positions[cells.start : cells.stop]
            merges.append(
                Task(tasks.merge_cells, inputs, len(merges), positions, found.dimension, uri)
            )
        if uri_of_pooled := found.covariances.get(layer):
            merges.append(
                Task(tasks.merge_pooled, inputs, len(merges), found.dimension, uri_of_pooled)
            )
    job.report.collect("Merging", job.executor.run(merges), len(merges))


def write_tables(found: StoredStatistics, examples: Sequence[str], job: Job) -> None:
    """Write the run's `vectors` and `covariances`."""
    ranges = cell_ranges(len(found.counts), found.dimension)

    def writes() -> Iterator[Task[None]]:
        for layer, uris in found.layers.items():
            for cells, uri in zip(ranges, uris, strict=True):
                rows = slice(cells.start, cells.stop)
                labels = {
                    "position": found.positions[rows],
                    "cell": found.grid.cells(found.positions[rows]),
                    "text": examples[rows],
                    "count": found.counts[rows],
                }
                yield Task(tasks.write_cells, uri, layer, labels, job.tables.new_part("vectors"))
            part = job.tables.new_part("covariances")
            yield Task(tasks.write_covariance, found.covariances[layer], layer, part)

    n_writes = len(found.layers) * (len(ranges) + 1)
    job.report.collect("Writing vectors", job.executor.run(writes()), n_writes)
