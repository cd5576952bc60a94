"""A job's model, on the pool. What it embeds is kept in the store's cache for later jobs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from syntope_core.arrays import ranges_of
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.stimuli import Listed, Stimuli
from syntope_core.embeddings.cells.vectors import VectorBlock, Vectors
from syntope_core.embeddings.models.request import (
    Medium,
    ModelDescription,
    ModelRequest,
    Readout,
    Site,
    UnreadTexts,
)
from syntope_core.errors import InputError, excerpt
from syntope_core.store import cache
from syntope_jobs.embeddings.steps.cell_sources import Cells, chosen_layers
from syntope_jobs.embeddings.steps.output_tokens import check_output_tokens
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.models import ModelSpec
from syntope_workers.embeddings import embed as embed_tasks
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, call_on_pool, map_on_pool

# Long enough for batches of like lengths to form, and short enough to share among workers.
_ROWS_IN_A_SHARD: dict[Medium, int] = {"text": 4096, "image": 256}


def check_model(spec: ModelSpec, job: Job, *sources: Cells) -> None:
    """Require --model exactly if there is something to embed. No `sources` means a corpus."""
    needed = not sources or not all(isinstance(source, Vectors) for source in sources)
    if spec.model:
        job.inputs.model(spec.model)
    if needed and not spec.model:
        raise InputError("these cells are texts or images; name a model to embed them with --model")
    has_vectors = bool(sources) and isinstance(sources[0], Vectors)
    for option, default in (("pooling", "model"), ("site", "residual")):
        if has_vectors and getattr(spec, option, default) != default:
            raise InputError(f"--{option}: these cells have their vectors already, so leave it out")
    if spec.model and not needed:
        raise InputError("--model: these cells have their vectors already, so leave it out")


class Embedder:
    """Gets vectors for cells from the job's model, or from the cache.

    It gathers the model's name, family and revision in `metrics` as it goes.
    """

    def __init__(self, spec: ModelSpec, job: Job, pool: Pool) -> None:
        self._spec = spec
        self._job = job
        self.pool = pool
        name = job.inputs.model(spec.model) if spec.model else ""
        self.request = ModelRequest(name, spec.revision, spec.dtype, spec.trust_remote_code)
        self._descriptions: dict[tuple[Medium, bool], ModelDescription] = {}
        self._caches: dict[ModelDescription, str] = {}
        self.metrics: Metrics = {}
        self.output_tokens: list[str] | None = None  # of the last outputs, if they are tokens

    def with_random_weights(self) -> "Embedder":
        """An embedder for the control: the same architecture and tokenizer, with no training."""
        control = Embedder(self._spec, self._job, self.pool)
        control.request = replace(self.request, random_seed=self._spec.seed)
        return control

    @property
    def is_control(self) -> bool:
        return self.request.random_seed is not None

    @property
    def scratch(self) -> str:
        """A folder for this embedder's own files."""
        return f"{self._job.scratch}/{'control' if self.is_control else 'model'}"

    def description(self, medium: Medium = "text", softmax: bool = False) -> ModelDescription:
        """Describe the model. The first call loads it on every actor, and pins its revision."""
        if (medium, softmax) not in self._descriptions:
            calls = [
                ActorCall(embed_tasks.describe, self.request, medium, softmax)
            ] * self.pool.size
            described = map_on_pool(self.pool, calls, range(len(calls)))
            descriptions = (
                list(described)
                if self._descriptions
                else self._job.report.collect("Loading the model", described, len(calls))
            )
            if len(set(descriptions)) > 1:
                raise InputError(
                    f"the workers' copies of {self._spec.model} differ; copy it again, "
                    "or pin it with --revision"
                )
            description = self._descriptions[medium, softmax] = descriptions[0]
            # An actor that is restarted must load this commit, though the branch may have moved.
            self.request = replace(self.request, revision=description.revision)
            self._job.report.warn(*description.warnings)
            self.metrics |= {
                "model": self._spec.model,
                "family": description.family,
                "revision": description.revision,
            }
        return self._descriptions[medium, softmax]

    def inputs(
        self, cells: Cells, pooling: str = "model", softmax: bool = False, site: Site = "residual"
    ) -> Vectors:
        """Vectors at the layers that were asked for. With `softmax`, the model's u(x)."""
        if isinstance(cells, Vectors):
            return cells
        if softmax and pooling != "model":
            raise InputError("--pooling: a softmax sees the model's own pooling, so leave it out")
        if site != "residual" and (softmax or _medium(cells) == "image"):
            raise InputError("--site reads texts, and no softmax sees its vectors, so leave it out")
        description = self.description(_medium(cells), softmax)
        layers = self.chosen_layers(description, site)
        if softmax:
            self._warn_of_softmax(cells, description, layers)
        return self._embed(cells, description, layers, pooling, softmax, site)

    def scored_layers(self, prompts: Cells) -> tuple[int, ...]:
        """The layers at which a language model's outputs are to be scored."""
        assert not isinstance(prompts, Vectors)
        # A causal model's layers are the same either way, and one that caps logits has no u(x).
        description = self.description("text", softmax=self.description().family != "causal")
        layers = self.chosen_layers(description)
        self._warn_of_softmax(prompts, description, layers)
        return layers

    def outputs(self, cells: Cells, first_token: bool) -> tuple[Vectors, dict[str, list[Any]]]:
        """The model's v(y) and, for a language model, the token that stands for each."""
        if isinstance(cells, Vectors):
            return cells, {}
        description = self.description(_medium(cells), softmax=True)
        if not description.predicts_tokens:
            return self._embed(cells, description, (description.depth,), "model", softmax=False), {}
        values = cells.batch(range(cells.layout.rows)).items
        found = call_on_pool(self.pool, ActorCall(embed_tasks.output_vectors, self.request, values))
        check_output_tokens(values, found, first_token, self._job.report)
        block = vectors.save(f"{self.scratch}/outputs.npy", found.vectors, 0)
        embedded = Vectors(
            self.request.name, cells.layout, found.vectors.shape[1], {description.depth: [block]}
        )
        self.output_tokens = [pieces[0] for pieces in found.pieces]
        return embedded, {"token": self.output_tokens, "token_id": found.ids}

    def chosen_layers(
        self, description: ModelDescription, site: Site = "residual"
    ) -> tuple[int, ...]:
        """The layers that --layers asks for. They must all have one dimension."""
        whose = self.request.name if site == "residual" else f"the {site} of {self.request.name}"
        present = range(0 if site == "residual" else 1, description.depth + 1)
        layers = tuple(chosen_layers(self._spec.layers, present, whose))
        first, widths = layers[0], description.widths
        for layer in layers:
            if widths[layer] != widths[first]:
                raise InputError(
                    f"--layers: this model's layer {first} has {widths[first]:,} dimensions and "
                    f"layer {layer} has {widths[layer]:,}; read them in separate runs"
                )
        return layers

    def warn_of_unknown(
        self, description: ModelDescription, count: int, total: int, what: str, example: str
    ) -> None:
        """Warn that `count` of `total` texts or words hold the unknown token."""
        self._job.report.warn(
            f"{count:,} of {total:,} {what} hold {description.unknown_token}, such as "
            f"{excerpt(example)}: the model's vocabulary lacks some of their characters, so "
            f"{what} that differ only in those get the same vectors"
        )

    def warn_of_unread(self, losses: Sequence[UnreadTexts], n_texts: int) -> None:
        """Warn of the texts that were cut short, and of those that hold the unknown token."""
        if cut := [text for shard in losses for text in shard.cut]:
            self._job.report.warn(
                f"{len(cut):,} text(s) were too long for the model and were cut short, such as "
                + excerpt(cut[0])
            )
        if unknown := [text for shard in losses for text in shard.unknown]:
            self.warn_of_unknown(self.description(), len(unknown), n_texts, "texts", unknown[0])

    def warn_of_trailing_spaces(self, prompts: Stimuli) -> None:
        first_prompts = prompts.batch(range(min(prompts.layout.rows, 1000))).items
        if any(text[-1:] == " " for text in first_prompts):
            self._job.report.warn(
                "a prompt ends in a space, but each output brings its own; remove it"
            )

    def cache_folder(self, description: ModelDescription) -> str:
        """The folder of all the vectors that this model, as it was loaded, gives on this pool."""
        if description not in self._caches:
            calls = [ActorCall(embed_tasks.device_of)] * self.pool.size
            devices = sorted(set(map_on_pool(self.pool, calls, range(len(calls)))))
            key = cache.model_key(choice=self.request, card=description, devices=devices)
            self._caches[description] = self._job.cache_folder("vectors", key)
        return self._caches[description]

    def _warn_of_softmax(
        self, cells: Stimuli, description: ModelDescription, layers: tuple[int, ...]
    ) -> None:
        """Say where the vectors will not be quite what a softmax of the model's sees."""
        report = self._job.report
        if not description.predicts_tokens:
            if description.family != "clip":
                report.warn(
                    "this model has no softmax, so its plain inner products stand for logits"
                )
            return
        if layers != (description.depth,):
            report.say(
                f"only layer {description.depth} feeds the softmax; the others are read through "
                "the model's final norm, as a logit lens"
            )
        self.warn_of_trailing_spaces(cells)

    def _embed(
        self,
        cells: Stimuli,
        description: ModelDescription,
        layers: tuple[int, ...],
        pooling: str,
        softmax: bool,
        site: Site = "residual",
    ) -> Vectors:
        """Embed all cells a shard at a time, and warn of texts that were not read in full."""
        layout = cells.layout
        step = _ROWS_IN_A_SHARD[_medium(cells)]
        how, _, factor = pooling.partition(":")
        axis = layout.grid.axis(factor) if factor else None
        readout = Readout(layers, "span" if factor else how, softmax, site)
        ranges = ranges_of(layout.rows, step)
        folder = self.cache_folder(description)
        calls = (
            ActorCall(embed_tasks.embed, self.request, readout, cells.batch(rows, axis), folder)
            for rows in ranges
        )
        blocks: dict[int | None, list[VectorBlock]] = {layer: [] for layer in layers}
        losses = []
        with self._job.report.step("Embedding", layout.rows, "cells") as advance:
            results = map_on_pool(self.pool, calls)
            for rows, shard in zip(ranges, results, strict=True):
                for line in shard.log:
                    self._job.report.say(line)
                for layer in layers:
                    blocks[layer].append(
                        VectorBlock(f"{shard.folder}/{layer}.npy", rows, is_sealed=True)
                    )
                losses.append(shard.losses)
                all_reused = self.metrics.get("vectors_reused", True)
                self.metrics["vectors_reused"] = all_reused and shard.was_reused
                advance(len(rows))
        self.warn_of_unread(losses, layout.rows)
        return Vectors(self.request.name, layout, shard.dimension, blocks)


def _medium(cells: Stimuli) -> Medium:
    return cells.medium if isinstance(cells, Listed) else "text"
