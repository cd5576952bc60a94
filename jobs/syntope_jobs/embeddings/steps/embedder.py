"""A job's model, on the pool. What it embeds is kept in the store's cache for later jobs."""

import posixpath
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from syntope_core.arrays import runs
from syntope_core.corpus.shards import Corpus
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.embeddings.cells.stimuli import Listed, Stimuli
from syntope_core.embeddings.cells.vectors import Block, Vectors
from syntope_core.embeddings.models.request import Card, Choice, Medium, Reading
from syntope_core.errors import InputError, excerpt
from syntope_core.io.sources import unchanged_meanwhile
from syntope_core.store import cache
from syntope_jobs.embeddings.steps.cell_sources import Cells, chosen_layers
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import ModelSpec
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_workers.embeddings import embed as embed_tasks
from syntope_workers.runtime.executor import Calls, Pool, deal
from syntope_workers.wordvectors import mean_vectors as mean_vectors_tasks

# Long enough for batches of like lengths to form, and short enough to share among workers.
_ROWS_IN_A_SHARD: dict[Medium, int] = {"text": 4096, "image": 256}
_BYTES_IN_A_SHARD, _WORDS_IN_A_BUCKET = 128 << 10, 8192


def check_model(spec: ModelSpec, job: Job, *sources: Cells) -> None:
    """A model is given exactly if there is something to embed, as a corpus always is."""
    needed = not sources or not all(isinstance(source, Vectors) for source in sources)
    if spec.model:
        job.inputs.model(spec.model)
    if needed and not spec.model:
        raise InputError("these cells are texts or images; name a model to embed them with --model")
    pooled = (
        getattr(spec, "pooling", "model") != "model" and sources and isinstance(sources[0], Vectors)
    )
    if pooled or (spec.model and not needed):
        option = "--pooling" if pooled else "--model"
        raise InputError(f"{option}: these cells have their vectors already, so leave it out")


@dataclass(frozen=True)
class _WordsRecord:
    """What the cache keeps beside one layer's word vectors, so that a later job warns the same."""

    dimension: int
    unseen: int  # words of which the model saw no token
    unknown: int  # words that the model read, wholly or in part, as its unknown token
    first_unknown: int | None  # the commonest of those


@dataclass
class _Tally:
    """How many texts a warning is about, and the first of them."""

    count: int = 0
    first: str = ""

    def add(self, texts: Sequence[str]) -> None:
        if texts and not self.count:
            self.first = texts[0]
        self.count += len(texts)


class Embedder:
    """Gets vectors for cells and words from the job's model, or from the cache."""

    def __init__(self, spec: ModelSpec, job: Job, pool: Pool) -> None:
        self._spec, self._job, self._pool = spec, job, pool
        name = job.inputs.model(spec.model) if spec.model else ""
        self._choice = Choice(name, spec.revision, spec.dtype, spec.trust_remote_code)
        self._cards: dict[tuple[Medium, bool], Card] = {}
        self._caches: dict[Card, str] = {}
        self.metrics: Metrics = {}

    def card(self, medium: Medium = "text", softmax: bool = False) -> Card:
        if (medium, softmax) not in self._cards:
            calls = [(actor, (self._choice, medium, softmax)) for actor in range(self._pool.size)]
            described = deal(self._pool, embed_tasks.describe, calls)
            cards = (
                list(described)
                if self._cards
                else self._job.gather("Loading the model", described, len(calls))
            )
            if len(set(cards)) > 1:
                raise InputError(
                    f"the workers' copies of {self._spec.model} differ; copy it again, "
                    "or pin it with --revision"
                )
            card = self._cards[medium, softmax] = cards[0]
            # An actor that is restarted must load this commit, though the branch may have moved.
            self._choice = replace(self._choice, revision=card.revision)
            self._job.warn(*card.warnings)
            self.metrics |= {
                "model": self._spec.model,
                "family": card.family,
                "revision": card.revision,
            }
        return self._cards[medium, softmax]

    def inputs(self, cells: Cells, pooling: str = "model", softmax: bool = False) -> Vectors:
        """Vectors at the layers that were asked for. With `softmax`, the model's u(x)."""
        if isinstance(cells, Vectors):
            return cells
        if softmax and pooling != "model":
            raise InputError("--pooling: a softmax sees the model's own pooling, so leave it out")
        card = self.card(_medium(cells), softmax)
        layers = self._layers(card, self._spec.layers)
        if softmax and card.predicts_tokens and layers != (card.depth,):
            self._job.warn(
                f"only layer {card.depth} feeds the softmax; the others are read through the "
                "model's final norm, as a logit lens"
            )
        if (
            softmax
            and card.predicts_tokens
            and any(
                text[-1:] == " " for text in cells.batch(range(min(cells.layout.rows, 1000))).items
            )
        ):
            self._job.warn("a prompt ends in a space, but each output brings its own; remove it")
        if softmax and not card.predicts_tokens and card.family != "clip":
            self._job.warn(
                "this model has no softmax, so its plain inner products stand for logits"
            )
        return self._embed(cells, card, layers, pooling, softmax)

    def outputs(self, cells: Cells, first_token: bool) -> tuple[Vectors, dict[str, list[Any]]]:
        """The model's v(y) and, for a language model, the token that stands for each."""
        if isinstance(cells, Vectors):
            return cells, {}
        card = self.card(_medium(cells), softmax=True)
        if not card.predicts_tokens:
            return self._embed(cells, card, (card.depth,), "model", softmax=False), {}
        values = cells.batch(range(cells.layout.rows)).items
        found = self._pool.submit(0, embed_tasks.output_vectors, self._choice, values)()
        self._check_tokens(values, found, first_token)
        block = vectors.save(f"{self._job.scratch}/outputs.npy", found.vectors, 0)
        embedded = Vectors(
            self._choice.name, cells.layout, found.vectors.shape[1], {card.depth: [block]}
        )
        return embedded, {"token": [pieces[0] for pieces in found.pieces], "token_id": found.ids}

    def words(self, corpus: Corpus, counts: Counts, count: int) -> Vectors:
        """The mean vector in context of each of the corpus's `count` most frequent words."""
        job, card = self._job, self.card()
        layers = self._layers(card, self._spec.layers)
        key = cache.word_vectors_key(counts=counts.key, least_count=counts.least_count, words=count)
        folder = f"{self._cache(card)}/{key}"  # with an entry for each layer
        blocks: dict[int | None, list[Block]] = {
            layer: [
                Block(f"{folder}/{layer}/{rows.start}.npy", rows, is_sealed=True)
                for rows in runs(count, _WORDS_IN_A_BUCKET)
            ]
            for layer in layers
        }
        records = {
            layer: record
            for layer in layers
            if (record := cache.find(f"{folder}/{layer}", _WordsRecord, job.progress.say))
        }
        absent = {layer: blocks[layer] for layer in layers if layer not in records}
        self.metrics["vectors_reused"] = not absent
        unknown = self._average(corpus, counts, absent, key) if absent else []
        for layer in absent:
            records[layer] = _record_of(blocks[layer], unknown)
            cache.complete(f"{folder}/{layer}", records[layer], _WordsRecord)

        record = records[layers[0]]
        if record.unseen:
            job.warn(f"the model saw no token of {record.unseen:,} word(s), so their vectors are 0")
        words = counts.vocabulary["word"].head(count).to_list()
        if record.first_unknown is not None:
            self._warn_of_unknown(card, record.unknown, count, "words", words[record.first_unknown])
        grid = Grid(("word",), (words,))
        return Vectors(self._choice.name, Layout(grid), record.dimension, blocks)

    def _average(
        self, corpus: Corpus, counts: Counts, blocks: dict[int, list[Block]], key: str
    ) -> list[int]:
        """Run the model over the corpus, and write the words' mean vectors into these blocks.

        Returns the words in which the model met its unknown token.
        """
        job, layers = self._job, tuple(blocks)
        ranges = [block.rows for block in blocks[layers[0]]]
        # A resumed run may find other layers absent, or the model moved to another commit.
        model = posixpath.basename(self._cache(self.card()))
        folder = f"{job.kept}/sums/{model}/{key}/{zlib.crc32(repr(layers).encode())}"
        calls = (
            (
                self._choice,
                layers,
                shard,
                counts.folding,
                counts.vocabulary_uri,
                ranges,
                f"{folder}/{i}.arrow",
            )
            for i, shard in enumerate(corpus.shards(_BYTES_IN_A_SHARD))
        )
        sums: list[str] = []
        with (
            unchanged_meanwhile(corpus.sources),
            job.step("Embedding", corpus.size, "bytes") as advance,
        ):
            for size in job.resumable(folder, mean_vectors_tasks.sum_in_context, calls, self._deal):
                sums.append(f"{folder}/{len(sums)}.arrow")
                advance(size)
        merges = [
            (sums, i, len(rows), [blocks[layer][i].uri for layer in layers])
            for i, rows in enumerate(ranges)
        ]
        unknown = job.gather(
            "Averaging", self._deal(mean_vectors_tasks.average, merges), len(merges)
        )
        job.discard(folder)
        return [rows[row] for rows, found in zip(ranges, unknown, strict=True) for row in found]

    def _deal(self, function: Callable[..., Any], calls: Calls) -> Iterator[Any]:
        return deal(self._pool, function, enumerate(calls))

    def _layers(self, card: Card, asked: Sequence[str]) -> tuple[int, ...]:
        layers = tuple(chosen_layers(asked, range(card.depth + 1), self._choice.name))
        first, widths = layers[0], card.widths
        for layer in layers:
            if widths[layer] != widths[first]:
                raise InputError(
                    f"--layers: this model's layer {first} has {widths[first]:,} dimensions and "
                    f"layer {layer} has {widths[layer]:,}; read them in separate runs"
                )
        return layers

    def _warn_of_unknown(self, card: Card, count: int, total: int, what: str, example: str) -> None:
        self._job.warn(
            f"{count:,} of {total:,} {what} hold {card.unknown_token}, such as {excerpt(example)}: "
            f"the model's vocabulary lacks some of their characters, so {what} that differ only "
            "in those get the same vectors"
        )

    def _cache(self, card: Card) -> str:
        """The folder of all the vectors that this model, as it was loaded, gives on this pool."""
        if card not in self._caches:
            calls = [(actor, ()) for actor in range(self._pool.size)]
            devices = sorted(set(deal(self._pool, embed_tasks.device_of, calls)))
            key = cache.model_key(choice=self._choice, card=card, devices=devices)
            self._caches[card] = self._job.cache("vectors", key)
        return self._caches[card]

    def _embed(
        self, cells: Stimuli, card: Card, layers: tuple[int, ...], pooling: str, softmax: bool
    ) -> Vectors:
        layout, step = cells.layout, _ROWS_IN_A_SHARD[_medium(cells)]
        how, _, factor = pooling.partition(":")
        axis = layout.grid.axis(factor) if factor else None
        reading = Reading(layers, "span" if factor else how, softmax)
        ranges = runs(layout.rows, step)
        folder = self._cache(card)
        calls = ((self._choice, reading, cells.batch(rows, axis), folder) for rows in ranges)
        blocks: dict[int | None, list[Block]] = {layer: [] for layer in layers}
        cut, unknown = _Tally(), _Tally()
        with self._job.step("Embedding", layout.rows, "cells") as advance:
            results = self._deal(embed_tasks.embed, calls)
            for rows, shard in zip(ranges, results, strict=True):
                for line in shard.log:
                    self._job.progress.say(line)
                for layer in layers:
                    blocks[layer].append(Block(f"{shard.folder}/{layer}.npy", rows, is_sealed=True))
                cut.add(shard.losses.cut)
                unknown.add(shard.losses.unknown)
                all_reused = self.metrics.get("vectors_reused", True)
                self.metrics["vectors_reused"] = all_reused and shard.was_reused
                advance(len(rows))
        if cut.count:
            self._job.warn(
                f"{cut.count:,} text(s) were too long for the model and were cut short, such as "
                + excerpt(cut.first)
            )
        if unknown.count:
            self._warn_of_unknown(card, unknown.count, layout.rows, "texts", unknown.first)
        return Vectors(self._choice.name, layout, shard.dimension, blocks)

    def _check_tokens(
        self, values: Sequence[str], found: embed_tasks.Outputs, first_token: bool
    ) -> None:
        for value, unknown in zip(values, found.unknown, strict=True):
            if unknown:
                raise InputError(f"the output {excerpt(value)} is not in the model's vocabulary")
        long = [
            (v, pieces) for v, pieces in zip(values, found.pieces, strict=True) if len(pieces) > 1
        ]
        if long:
            listed = "; ".join(
                f"{excerpt(value)} is {' + '.join(pieces)}" for value, pieces in long[:5]
            )
            problem = f"{len(long):,} output(s) are several tokens ({listed})"
            if not first_token:
                raise InputError(f"{problem}; choose other words, or allow it with --first-token")
            self._job.warn(f"{problem}, and each stands for its first")
        uses = Counter(dict(zip(values, found.ids, strict=True)).values())
        if shared := [value for value, id in zip(values, found.ids, strict=True) if uses[id] > 1]:
            self._job.warn(f"{len(shared):,} outputs, such as {excerpt(shared[0])}, share a token")


def _record_of(blocks: Sequence[Block], unknown: list[int]) -> _WordsRecord:
    unseen = 0
    for block in blocks:
        matrix = block.read()
        unseen += int((~matrix.any(axis=1)).sum())
    return _WordsRecord(matrix.shape[1], unseen, len(unknown), min(unknown, default=None))


def _medium(cells: Stimuli) -> Medium:
    return cells.medium if isinstance(cells, Listed) else "text"
