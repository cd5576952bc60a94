"""A model's vectors for a grid's cells. They are kept in the store's cache for later jobs."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from syntope_core.arrays import Int64s, ranges_of
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Layout
from syntope_core.embeddings.cells.stimuli import Listed, Stimuli
from syntope_core.embeddings.cells.vectors import VectorBlock, Vectors
from syntope_core.errors import InputError, excerpt
from syntope_core.models.request import (
    Medium,
    ModelDescription,
    Readout,
    Site,
)
from syntope_jobs.embeddings.steps.cell_sources import Cells, texts_of
from syntope_jobs.embeddings.steps.output_tokens import gap_after, require_distinct, several_tokens
from syntope_jobs.models.model import JobModel, find_model
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.models import ModelSpec
from syntope_workers.embeddings import embed as embed_tasks
from syntope_workers.models import tokens as token_tasks
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, call_on_pool

# Long enough for batches of like lengths to form, and short enough to share among workers.
_ROWS_IN_A_SHARD: dict[Medium, int] = {"text": 4096, "image": 256}


def check_model(spec: ModelSpec, job: Job, *sources: Cells) -> None:
    """Require --model exactly if there is something to embed."""
    needed = not all(isinstance(source, Vectors) for source in sources)
    find_model(spec, job)
    if needed and not spec.model:
        raise InputError("these cells are texts or images; name a model to embed them with --model")
    has_vectors = isinstance(sources[0], Vectors)
    for option, default in (("pooling", "model"), ("site", "residual")):
        if has_vectors and getattr(spec, option, default) != default:
            raise InputError(f"--{option}: these cells have their vectors already, so leave it out")
    if spec.model and not needed:
        raise InputError("--model: these cells have their vectors already, so leave it out")


class Embedder(JobModel):
    """Gets vectors for cells from the job's model, or from the cache."""

    def __init__(self, spec: ModelSpec, job: Job, pool: Pool) -> None:
        super().__init__(spec, job, pool)
        self._checked: list[Stimuli] = []
        self.output_tokens: list[str] | None = None  # of the last outputs, if they are tokens

    def with_random_weights(self) -> "Embedder":
        """An embedder for the control: the same architecture and tokenizer, with no training."""
        control = Embedder(self._spec, self._job, self.pool)
        control.request = replace(self.request, random_seed=self._spec.seed)
        control._checked = self._checked
        return control

    @property
    def is_control(self) -> bool:
        return self.request.random_seed is not None

    @property
    def scratch(self) -> str:
        """A folder for this embedder's own files."""
        return f"{self._job.scratch}/{'control' if self.is_control else 'model'}"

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
            self._note_lens(description, layers)
        return self.embed(cells, description, layers, pooling, softmax, site)

    def scored_layers(self) -> tuple[int, ...]:
        """The layers at which a language model's outputs are to be scored."""
        # A causal model's layers are the same either way, and one that caps logits has no u(x).
        description = self.description("text", softmax=self.description().family != "causal")
        layers = self.chosen_layers(description)
        self._note_lens(description, layers)
        return layers

    def outputs(
        self, cells: Cells, first_token: bool, prompts: Cells | None = None
    ) -> tuple[Vectors, dict[str, list[Any]]]:
        """The model's v(y) and, for a language model, the token that stands for each."""
        if isinstance(cells, Vectors):
            return cells, {}
        description = self.description(_medium(cells), softmax=True)
        if not description.predicts_tokens:
            return self.embed(cells, description, (description.depth,), "model", softmax=False), {}
        gaps = dict.fromkeys(map(gap_after, texts_of(prompts) if prompts else ())) or {None: None}
        found, *others = (self.tokens_of_outputs(cells, first_token, gap) for gap in gaps)
        if any(other.tokens != found.tokens for other in others):
            raise InputError(
                "a space follows some prompts and not others, so the outputs have no single v(y); "
                "end all prompts alike"
            )
        if problem := several_tokens(cells.batch(range(cells.layout.rows)).items, found):
            if not first_token:
                raise InputError(
                    f"{problem}, and so have no vector v(y); choose other words, or allow it with "
                    "--first-token"
                )
            self._job.report.say(f"{problem}, and each stands for its first")
        block = vectors.save(f"{self.scratch}/outputs.npy", found.vectors, 0)
        embedded = Vectors(
            self.request.name, cells.layout, found.vectors.shape[1], {description.depth: [block]}
        )
        self.output_tokens = [pieces[0] for pieces in found.pieces]
        return embedded, {"token": self.output_tokens, "token_id": [ids[0] for ids in found.tokens]}

    def tokens_of_outputs(
        self, outputs: Stimuli, first_token: bool, gap: str | None
    ) -> token_tasks.OutputTokens:
        """A language model's tokens for outputs, after a prompt that leaves this `gap`."""
        values = outputs.batch(range(outputs.layout.rows)).items
        call = ActorCall(token_tasks.output_vectors, self.request, values, gap)
        found = call_on_pool(self.pool, call)
        require_distinct(values, found, outputs.layout, first_token)
        return found

    def tokenised(self, cells: Stimuli) -> pl.DataFrame:
        """For each text: digests of its `tokens` and `spelling`, and if any token is `unknown`."""
        ranges = ranges_of(cells.layout.rows, _ROWS_IN_A_SHARD["text"])
        calls = (
            ActorCall(token_tasks.token_digests, self.request, cells.batch(rows).items)
            for rows in ranges
        )
        return pl.concat(
            pl.DataFrame(digests, ["tokens", "spelling"], orient="row").with_columns(
                unknown=np.isin(np.arange(len(digests)), unknown)
            )
            for digests, unknown in self.pool.map(calls)
        )

    def require_readable(self, cells: Stimuli, is_for_softmax: bool) -> None:
        """Refuse a text that is too long, and different texts that have the same tokens.

        Vectors that no softmax sees may be the same for a few texts that differ only in what the
        model ignores by design, such as case. Those are its true vectors.
        """
        if _medium(cells) == "image" or any(cells is other for other in self._checked):
            return
        description = self.description()
        found = self.tokenised(cells).with_row_index("row")

        def text(row: int) -> str:
            return excerpt(cells.batch(range(row, row + 1)).items[0])

        spellings = found.unique(["tokens", "spelling"], keep="first", maintain_order=True)
        alike = spellings.filter(pl.col("tokens").is_duplicated()).sort(
            "unknown", descending=True, maintain_order=True
        )
        if len(alike):
            one, other = alike.filter(tokens=alike["tokens"][0])["row"][:2]
            problem = (
                f"{self._spec.model} cannot tell {len(alike):,} texts from others: {text(one)} and "
                f"{text(other)} have the same tokens"
            )
            if is_for_softmax or alike["unknown"].any() or 2 * len(alike) >= len(spellings):
                raise InputError(
                    f"{problem}; use a model that knows their characters, case and accents, or "
                    "write them alike if they are meant to be"
                )
            self._job.report.say(problem)
        if len(unknown := found.filter("unknown")["row"]):
            if value := _value_of_only(unknown.to_numpy(), cells.layout):
                raise InputError(
                    f"{self._spec.model} lacks characters of every text with {value}, so its "
                    "effect would be that of an unknown token; leave it out, or use another model"
                )
            self._job.report.say(
                f"{len(unknown):,} of {len(found):,} texts hold {description.unknown_token} for "
                f"characters that the model lacks, such as {text(unknown[0])}"
            )
        if description.prompt:
            self.metrics["prompt"] = description.prompt
        self._checked.append(cells)

    def _note_lens(self, description: ModelDescription, layers: tuple[int, ...]) -> None:
        if description.predicts_tokens and layers != (description.depth,):
            self._job.report.say(
                f"only layer {description.depth} feeds the softmax; the others are read through "
                "the model's final norm, as a logit lens"
            )

    def embed(
        self,
        cells: Stimuli,
        description: ModelDescription,
        layers: tuple[int, ...],
        pooling: str,
        softmax: bool,
        site: Site = "residual",
    ) -> Vectors:
        """Embed all cells at these layers, a shard at a time."""
        self.require_readable(cells, softmax)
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
        with self._job.report.step("Embedding", layout.rows, "cells") as advance:
            results = self.pool.map(calls)
            for rows, shard in zip(ranges, results, strict=True):
                for line in shard.log:
                    self._job.report.say(line)
                for layer in layers:
                    blocks[layer].append(
                        VectorBlock(f"{shard.folder}/{layer}.npy", rows, is_sealed=True)
                    )
                all_reused = self.metrics.get("vectors_reused", True)
                self.metrics["vectors_reused"] = all_reused and shard.was_reused
                advance(len(rows))
        return Vectors(self.request.name, layout, shard.dimension, blocks)


def _value_of_only(rows: Int64s, layout: Layout) -> str | None:
    """A factor's value that no other rows have, if the grid has several factors and other rows."""
    grid = layout.grid
    if len(grid.factors) > 1 and len(rows) < layout.rows:
        for axis, values in enumerate(np.unravel_index(layout.positions(), grid.shape)):
            if len(own := np.setdiff1d(values[rows], np.delete(values, rows))):
                return grid.subgrid((axis,)).describe(own[0])
    return None


def _medium(cells: Stimuli) -> Medium:
    return cells.medium if isinstance(cells, Listed) else "text"
