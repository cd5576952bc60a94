"""A job's model, on the pool. What it embeds is kept in the store's cache for later jobs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from syntope_core.arrays import ranges_of
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.stimuli import Listed, Stimuli
from syntope_core.embeddings.cells.vectors import Block, Vectors
from syntope_core.embeddings.models.request import Card, Choice, Medium, Reading
from syntope_core.errors import InputError, excerpt
from syntope_core.store import cache
from syntope_jobs.embeddings.steps.cell_sources import Cells, chosen_layers
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import ModelSpec
from syntope_workers.embeddings import embed as embed_tasks
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, call_on_pool, map_on_pool

# Long enough for batches of like lengths to form, and short enough to share among workers.
_ROWS_IN_A_SHARD: dict[Medium, int] = {"text": 4096, "image": 256}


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
    """Gets vectors for cells from the job's model, or from the cache."""

    def __init__(self, spec: ModelSpec, job: Job, pool: Pool) -> None:
        self._spec, self._job, self.pool = spec, job, pool
        name = job.inputs.model(spec.model) if spec.model else ""
        self.choice = Choice(name, spec.revision, spec.dtype, spec.trust_remote_code)
        self._cards: dict[tuple[Medium, bool], Card] = {}
        self._caches: dict[Card, str] = {}
        self.metrics: Metrics = {}

    def card(self, medium: Medium = "text", softmax: bool = False) -> Card:
        if (medium, softmax) not in self._cards:
            calls = [ActorCall(embed_tasks.describe, self.choice, medium, softmax)] * self.pool.size
            described = map_on_pool(self.pool, calls)
            cards = (
                list(described)
                if self._cards
                else self._job.report.collect("Loading the model", described, len(calls))
            )
            if len(set(cards)) > 1:
                raise InputError(
                    f"the workers' copies of {self._spec.model} differ; copy it again, "
                    "or pin it with --revision"
                )
            card = self._cards[medium, softmax] = cards[0]
            # An actor that is restarted must load this commit, though the branch may have moved.
            self.choice = replace(self.choice, revision=card.revision)
            self._job.report.warn(*card.warnings)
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
        layers = self.chosen_layers(card)
        if softmax and card.predicts_tokens and layers != (card.depth,):
            self._job.report.warn_of_vectors(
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
            self._job.report.warn(
                "a prompt ends in a space, but each output brings its own; remove it"
            )
        if softmax and not card.predicts_tokens and card.family != "clip":
            self._job.report.warn(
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
        found = call_on_pool(self.pool, ActorCall(embed_tasks.output_vectors, self.choice, values))
        self._check_tokens(values, found, first_token)
        block = vectors.save(f"{self._job.scratch}/outputs.npy", found.vectors, 0)
        embedded = Vectors(
            self.choice.name, cells.layout, found.vectors.shape[1], {card.depth: [block]}
        )
        return embedded, {"token": [pieces[0] for pieces in found.pieces], "token_id": found.ids}

    def chosen_layers(self, card: Card) -> tuple[int, ...]:
        """The layers that --layers asks for. They must all have one dimension."""
        layers = tuple(chosen_layers(self._spec.layers, range(card.depth + 1), self.choice.name))
        first, widths = layers[0], card.widths
        for layer in layers:
            if widths[layer] != widths[first]:
                raise InputError(
                    f"--layers: this model's layer {first} has {widths[first]:,} dimensions and "
                    f"layer {layer} has {widths[layer]:,}; read them in separate runs"
                )
        return layers

    def warn_of_unknown(self, card: Card, count: int, total: int, what: str, example: str) -> None:
        self._job.report.warn(
            f"{count:,} of {total:,} {what} hold {card.unknown_token}, such as {excerpt(example)}: "
            f"the model's vocabulary lacks some of their characters, so {what} that differ only "
            "in those get the same vectors"
        )

    def cache_folder(self, card: Card) -> str:
        """The folder of all the vectors that this model, as it was loaded, gives on this pool."""
        if card not in self._caches:
            calls = [ActorCall(embed_tasks.device_of)] * self.pool.size
            devices = sorted(set(map_on_pool(self.pool, calls)))
            key = cache.model_key(choice=self.choice, card=card, devices=devices)
            self._caches[card] = self._job.cache_folder("vectors", key)
        return self._caches[card]

    def _embed(
        self, cells: Stimuli, card: Card, layers: tuple[int, ...], pooling: str, softmax: bool
    ) -> Vectors:
        layout, step = cells.layout, _ROWS_IN_A_SHARD[_medium(cells)]
        how, _, factor = pooling.partition(":")
        axis = layout.grid.axis(factor) if factor else None
        reading = Reading(layers, "span" if factor else how, softmax)
        ranges = ranges_of(layout.rows, step)
        folder = self.cache_folder(card)
        calls = (
            ActorCall(embed_tasks.embed, self.choice, reading, cells.batch(rows, axis), folder)
            for rows in ranges
        )
        blocks: dict[int | None, list[Block]] = {layer: [] for layer in layers}
        cut, unknown = _Tally(), _Tally()
        with self._job.report.step("Embedding", layout.rows, "cells") as advance:
            results = map_on_pool(self.pool, calls)
            for rows, shard in zip(ranges, results, strict=True):
                for line in shard.log:
                    self._job.report.say(line)
                for layer in layers:
                    blocks[layer].append(Block(f"{shard.folder}/{layer}.npy", rows, is_sealed=True))
                cut.add(shard.losses.cut)
                unknown.add(shard.losses.unknown)
                all_reused = self.metrics.get("vectors_reused", True)
                self.metrics["vectors_reused"] = all_reused and shard.was_reused
                advance(len(rows))
        if cut.count:
            self._job.report.warn(
                f"{cut.count:,} text(s) were too long for the model and were cut short, such as "
                + excerpt(cut.first)
            )
        if unknown.count:
            self.warn_of_unknown(card, unknown.count, layout.rows, "texts", unknown.first)
        return Vectors(self.choice.name, layout, shard.dimension, blocks)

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
            self._job.report.warn(f"{problem}, and each stands for its first")
        uses = Counter(dict(zip(values, found.ids, strict=True)).values())
        if shared := [value for value, id in zip(values, found.ids, strict=True) if uses[id] > 1]:
            self._job.report.warn(
                f"{len(shared):,} outputs, such as {excerpt(shared[0])}, share a token"
            )


def _medium(cells: Stimuli) -> Medium:
    return cells.medium if isinstance(cells, Listed) else "text"
