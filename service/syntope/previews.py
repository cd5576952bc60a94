"""`preview`: how a job's files would be read, or its grid of tokens, with no job and no run."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import islice, repeat
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from syntope.store import Store
from syntope_core.corpus.shards import Corpus
from syntope_core.embeddings.cells.columns import Named
from syntope_core.embeddings.interactions import terms
from syntope_core.errors import InputError
from syntope_core.io.shuffle import Inbox
from syntope_core.io.sources import Source
from syntope_core.reading.options import Expected
from syntope_core.reading.preview import FilePreview, previews
from syntope_core.reading.tokens import Tokens
from syntope_core.store.runs import RunStore
from syntope_jobs import specs
from syntope_jobs.corpus.corpora import (
    options_for_labels,
    options_for_partitions,
    reading_options,
    tag_map,
)
from syntope_jobs.embeddings.steps import cell_sources, ragged_plan, token_sample, token_sources
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.progress import Progress
from syntope_jobs.runs.rehearsal import copy_standard_input
from syntope_jobs.runs.report import Report
from syntope_jobs.specs.corpus import EXPECTED_OF_LABELS, Preview
from syntope_jobs.specs.decompose import Decompose
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.tagging.tag import find_corpus_and_tagger
from syntope_workers.runtime.executor import InProcess
from syntope_workers.runtime.memory import MemoryPlan
from syntope_workers.tagging.tagger import cut

_TEXTS_OF_A_GRID = 200
_EXPECTED: dict[str, Expected] = {**EXPECTED_OF_LABELS, "dictionary": "dictionary", "gold": "gold"}


class _Notes(Progress):
    """Keeps what a job's log would say of the files that are left out."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def say(self, message: str) -> None:
        self.lines.append(message)


def preview(corpus: Any = (), store: Any = None, **options: Any) -> dict[str, Any]:
    """Read the start of each file, with the options of any job that reads text.

    Returns "files", with an entry for each, and "warnings" about those that are not shown. A file
    that a job would refuse has an "error". With `factors`, the whole corpus is read, and "grid" has
    the cells of its tokens. The `store` is only searched for the `tagger`, or for a `tag` run.
    """
    spec = specs.validated(Preview, options | {"corpus": corpus})
    with TemporaryDirectory() as folder:
        copy = os.path.join(folder, "input")
        if "-" in spec.corpus:
            copy_standard_input(copy)
        runs = RunStore(Store(store).uri if spec.tagger or spec.shows_grid else folder)
        shown = of_files(spec, runs, None, {"-": copy})
    for file in shown["files"]:
        file |= {key: file[key].replace(copy, "-") for key in ("file", "error") if file[key]}
    return shown


def of_files(
    spec: Preview,
    store: RunStore,
    allow: Sequence[str] | None,
    resolved: dict[str, str] | None = None,
) -> dict[str, Any]:
    """What `preview` returns. `allow` and `resolved` are as for a job's `Inputs`."""
    notes = _Notes()
    inputs = Inputs(store, resolved or {}, allow, Report(notes))
    if spec.shows_grid:
        report = Report(Progress())
        with TemporaryDirectory() as folder:
            grid = _grid(spec, store, inputs, folder, report)
        return {"files": [], "grid": grid, "warnings": notes.lines + report.warnings}
    shown = list(islice(_previews(spec, store, inputs), spec.files + 1))
    if len(shown) > spec.files:
        notes.say(f"only the first {spec.files:,} file(s) are shown; for more, raise --files")
    files = [asdict(each) | {"option": option} for option, each in shown[: spec.files]]
    return {"files": files, "warnings": notes.lines}


def _grid(
    spec: Preview, store: RunStore, inputs: Inputs, folder: str, report: Report
) -> dict[str, Any]:
    """The cells that `embed` would have, fullest first, their values, and what a fit would lack."""
    if spec.terms and not spec.factors:
        spec = spec.model_copy(update={"factors": terms.factors_named(spec.terms)})
    counted = token_sample.count_cells(
        token_sources.find(spec, spec.corpus, spec.item, store, inputs),
        spec,
        folder,
        InProcess(MemoryPlan.for_job(None, None, with_ray=False)),
        report,
        Corpus.shards,
        lambda uris, n_buckets: [Inbox(uris, bucket) for bucket in range(n_buckets)],
    )
    cells = counted.cells.sort("count", descending=True, maintain_order=True)
    values = {
        column.name: dict(
            cells.group_by(value=column)
            .agg(pl.sum("count"))
            .sort("count", "value", descending=[True, False])
            .rows()
        )
        for column in cells["cell"].struct.unnest()
    }
    listed = cells.select("cell", "count", "example").to_dicts()
    grid = counted.grid
    codes = np.stack(np.unravel_index(counted.cells["position"].to_numpy(), grid.shape), axis=1)
    as_job = Decompose(source=spec.corpus, terms=spec.terms, item=spec.item)
    withheld = ragged_plan.withheld_terms(as_job, grid, codes, counted.cells["count"].to_numpy())
    shown = {"size": grid.size, "values": values, "counts": listed, "withheld": withheld}
    return counted.metrics | shown | {"to_keep": counted.to_keep}


def _previews(spec: Preview, store: RunStore, inputs: Inputs) -> Iterator[tuple[str, FilePreview]]:
    """Each with its option. The labels come first, since a corpus may have too many files."""
    corpus = Corpus(tuple(inputs.files(spec.corpus)), reading_options(spec))
    for option, expects in _EXPECTED.items():
        for source in inputs.files(getattr(spec, option)):
            options = options_for_labels(corpus, expects, spec)
            renames = tag_map(spec, inputs) if spec.tag_map else None
            yield from zip(
                repeat(option), previews(source, options, spec.sentences, tag_map=renames)
            )
    if spec.partition:
        source = inputs.file(spec.partition)
        options = options_for_partitions(source, spec)
        yield from zip(repeat("partition"), previews(source, options, spec.sentences))
    if spec.grid:
        yield "grid", _of_grid_file(inputs.file(spec.grid), spec.encoding)

    tagger = None
    if spec.tagger:
        as_tag = Tag(**spec.model_dump(include={*Tag.model_fields}, exclude_unset=True))
        corpus, tagger, _ = find_corpus_and_tagger(as_tag, store, inputs)

    def recut(tokens: Tokens) -> Tokens:
        if tagger is None:
            return tokens
        text = cut(tokens, tagger)
        return replace(tokens, written=text.forms.to_arrow(), lengths=text.lengths)

    for source in corpus.sources:
        options = replace(corpus.options, tag_column=spec.tag_column)
        if len(inputs.sources) > len(corpus.sources):  # the column is that of the other files
            options = corpus.options
        yield from zip(repeat("corpus"), previews(source, options, spec.sentences, recut))


def _of_grid_file(source: Source, encoding: str) -> FilePreview:
    """Its factors, and its first texts, each with its cell."""
    try:
        cells = cell_sources.from_file(source, "f", Named(), encoding, None)
    except InputError as error:
        return FilePreview(source.uri, error=str(error))
    layout, grid = cells.layout, cells.layout.grid
    factors = " × ".join(
        f"{name} ({n:,})" for name, n in zip(grid.factors, grid.shape, strict=True)
    )
    first = range(min(layout.rows, _TEXTS_OF_A_GRID))
    texts = cells.batch(first).items if cell_sources.are_texts(cells) else []
    places = map(" ".join, grid.cells(layout.positions(first)).to_pylist())
    return FilePreview(
        source.uri,
        "grid",
        f"a grid of {factors}, in {layout.rows:,} row(s)",
        words=list(zip(texts, places, strict=False)),
        changes=list(getattr(cells, "log", ())),
    )
