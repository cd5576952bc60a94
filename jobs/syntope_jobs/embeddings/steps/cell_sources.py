"""What a SOURCE stands for: a run's vectors, an array, a table of cells, or a grid file."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Literal, TypeGuard

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells import copies, gridfile, syntaxgym, table, unimorph, vectors
from syntope_core.embeddings.cells.columns import Named
from syntope_core.embeddings.cells.grid import Grid, Items, Layout
from syntope_core.embeddings.cells.stimuli import Listed, Stimuli, Templated
from syntope_core.embeddings.cells.vectors import VectorBlock, Vectors
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.io import parquet, streams
from syntope_core.io.sources import Source
from syntope_core.reading import decoding, documents
from syntope_core.reading.tables import tabular
from syntope_core.store.manifest import Manifest
from syntope_jobs.models.model import chosen_layers
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.cells import CellsSpec
from syntope_workers.runtime.placement import Workload

Cells = Vectors | Stimuli
Side = Literal["input", "output"]

GRID_FILE = re.compile(r".*\.(ya?ml|json)", re.IGNORECASE)
TABLE_FILE = re.compile(r".*\.(parquet|[ct]sv(\.(gz|xz|zst|bz2))?)", re.IGNORECASE)
_WITH_A_SOFTMAX = ("causal", "encoder-decoder", "clip")
_REPLICATED_SHARE = 0.25  # of the cells. A design with replicates has them in far more.
_ENOUGH_REPEATS = 5  # of given vectors. So many are no accident, and begin to measure their noise.


def find(spec: CellsSpec, name: str, side: Side, prefix: str, job: Job, formula: str = "") -> Cells:
    """The cells that a SOURCE names. An array's factors are named prefix1, prefix2, …."""
    origin = job.inputs.file_or_run(name, "vectors", "source")
    factors = spec.factors if side == "input" else spec.output_factors
    scratch = None if job.is_rehearsal else f"{job.scratch}/{side}"
    cells: Cells | None
    if isinstance(origin, Manifest):
        cells = vectors_from_run(origin, side, job)
    else:
        cells = _in_named_format(origin, side, spec) if spec.grid_format != "auto" else None
        option = "--factors" if side == "input" else "--output-factors"
        named = Named(factors, spec.item, spec.coordinates, option, side == "input", formula)
        cells = cells or from_file(origin, prefix, named, spec.encoding, scratch)
    if spec.item and cells.layout.items:
        stored = origin.spec.get("item") if isinstance(origin, Manifest) else None
        is_suite = spec.grid_format == "syntaxgym" and GRID_FILE.fullmatch(name)
        if spec.item != (stored or ("item_number" if is_suite else spec.item)):
            raise InputError(f"--item: {name} has its own items already, so leave it out")
    elif spec.item in cells.layout.grid.factors:
        cells = cells.listed() if isinstance(cells, Templated) else cells
        cells = replace(cells, layout=cells.layout.with_factor_as_item(spec.item))
    if factors and set(factors) - {spec.item} != set(cells.layout.grid.factors):
        raise InputError(
            "--factors picks a table's columns or names an array's axes; "
            f"the factors of {name} are {', '.join(cells.layout.grid.factors)}"
        )
    is_analysed = spec.kind != "embed" and not job.is_rehearsal  # `embed` gives each row a vector
    if is_analysed and not isinstance(cells, Templated):
        cells = _without_copies(cells, name)
    format_ = origin.spec.get("grid_format") if isinstance(origin, Manifest) else spec.grid_format
    if _repeats_are_variants(cells, is_paradigm=format_ == "unimorph"):
        cells = replace(cells, layout=replace(cells.layout, is_sample=False))
        n_cells = (_rows_in_cells(cells.layout.positions()) > 1).sum()
        job.report.say(
            f"{name}: {n_cells:,} cell(s) have several rows, which were "
            "averaged as variants, and not taken for a sample"
        )
    if isinstance(cells, Vectors | Listed):
        for line in cells.log:
            job.report.say(line)
    if isinstance(cells, Listed) and cells.medium == "image":
        job.inputs.files(sorted({item for item in cells.items if isinstance(item, str)}))
    return cells


def _without_copies(cells: Vectors | Listed, name: str) -> Vectors | Listed:
    """A model's rows go by their texts, since its rounding depends on the batch."""
    layout = cells.layout
    if layout.templates or layout.rows == (layout.by_item() if layout.items else layout).n_observed:
        return cells
    if isinstance(cells, Listed):
        contents = pl.Series(map(hash, zip(cells.items, *cells.spans.values(), strict=True)))
    elif not cells.texts and (texts := texts_of(cells)):
        contents = pl.Series(texts)
    else:
        blocks = next(iter(cells.layers.values()))
        contents = pl.concat(pl.Series(block.read()).hash() for block in blocks)
    if (is_original := copies.originals(layout, contents)).all():
        return cells
    line = (
        f"{name}: {(~is_original).sum():,} row(s) were left out, as copies of others in their cells"
    )
    return replace(cells.only(is_original), log=(*cells.log, line))


def _repeats_are_variants(cells: Cells, is_paradigm: bool) -> bool:
    """Whether the rows that share a cell say nothing of any noise in the other cells.

    A lemma has just the forms that it has. Elsewhere, a few cells with a second spelling or a line
    that was pasted twice do not make the others' texts a sample.
    """
    layout = cells.layout
    if layout.groups() or not layout.replicated:
        return False
    if is_paradigm and "lemma" in layout.grid.factors:
        return True
    counts, n_cells = _rows_in_cells(layout.positions()), layout.n_observed
    has_own_vectors = isinstance(cells, Vectors) and cells.texts
    if not has_own_vectors and (texts := texts_of(cells)):
        distinct = pl.DataFrame({"cell": layout.positions(), "text": texts}).unique()
        counts = _rows_in_cells(distinct["cell"].to_numpy())
    elif layout.rows - n_cells >= _ENOUGH_REPEATS:
        return False
    # Counts that follow Zipf's law leave most cells with one row, and a few with many.
    repeats = counts - 1 if layout.n_missing else counts > 1
    return bool(repeats.sum() < _REPLICATED_SHARE * n_cells)


def _rows_in_cells(positions: Int64s) -> Int64s:
    return np.unique(positions, return_counts=True)[1]


def require_item(spec: CellsSpec, *sources: Cells) -> None:
    """Refuse an --item that none of a job's grids has."""
    if spec.item and not any(source.layout.items for source in sources):
        factors = [name for source in sources for name in source.layout.grid.factors]
        raise InputError(
            f"--item: there is no column or factor {excerpt(spec.item)} among "
            f"{', '.join(factors)}{suggestion(spec.item, factors)}"
        )


def are_texts(cells: Cells) -> TypeGuard[Stimuli]:
    return isinstance(cells, Templated) or (isinstance(cells, Listed) and cells.medium == "text")


def texts_of(cells: Cells) -> Sequence[str | None]:
    """The text of each row, or nothing if the rows have none."""
    if not isinstance(cells, Vectors):
        return cells.batch(range(cells.layout.rows)).items if are_texts(cells) else ()
    stored: list[str | None] = []
    for block in next(iter(cells.layers.values())):
        if block.uri.endswith(".parquet"):
            some = parquet.read(block.uri, ["text"])["text"].to_pylist()
            stored += some if block.is_taken is None else compress(some, block.is_taken)
    texts = cells.texts or stored
    return texts if any(texts) else ()


def _in_named_format(source: Source, side: Side, spec: CellsSpec) -> Listed | None:
    """Read a file as --grid-format says. The outputs may also be an ordinary grid."""
    if spec.grid_format == "unimorph":
        if side == "output":
            return None
        content = streams.content(source)
        text = decoding.text_of(content, source.uri, spec.encoding, decoding.name_the_encoding())
        factors = [*spec.factors, spec.item or "lemma"] if spec.factors else []
        forms = unimorph.read(text, source.uri, factors, spec.with_features, spec.without_features)
        if not spec.factors or spec.item or "lemma" in spec.factors:
            return forms
        log = (*forms.log, f"{source.uri}: the lemmas are the items")
        return replace(forms, layout=forms.layout.with_factor_as_item("lemma"), log=log)
    if side == "input":
        suite = syntaxgym.Suite.from_document(documents.read(source.uri), source.uri)
        return suite.prompts(spec.region, spec.cross)
    document = documents.read(source.uri) if GRID_FILE.fullmatch(source.uri) else None
    if not syntaxgym.is_suite(document):
        return None
    return syntaxgym.Suite.from_document(document, source.uri).outputs(spec.region)


def from_file(
    source: Source, prefix: str, named: Named, encoding: str, scratch: str | None
) -> Cells:
    """Read a grid file, a table or an array, as the suffix of its name says."""
    if GRID_FILE.fullmatch(source.uri):
        return gridfile.read(source.uri)
    if TABLE_FILE.fullmatch(source.uri):
        return table.read(tabular.open_table(source, encoding), named, scratch)
    if source.uri.lower().endswith(".npy"):
        found = vectors.from_array(source, prefix, scratch)
        if len(set(named.factors)) != len(levels := found.layout.grid.levels):
            return found
        grid = Grid.checked(
            dict(zip(dict.fromkeys(named.factors), levels, strict=True)), source.uri
        )
        return replace(found, layout=Layout(grid))
    raise InputError(
        f"{source.uri}: a source's name ends in .yaml, .json, .csv, .tsv, .parquet or .npy; for "
        "a UniMorph table, add --grid-format unimorph, and to decompose a treebank, --factors"
    )


def workload(*sources: Cells, resamples: int = 0, permutations: int = 0) -> Workload:
    """The size of the largest grid of vectors, and of the largest grid to embed."""
    numbers = [s.layout.rows * s.dimension for s in sources if isinstance(s, Vectors)]
    inputs = [s.layout.rows for s in sources if not isinstance(s, Vectors)]
    n_layers = max((len(s.layers) for s in sources if isinstance(s, Vectors)), default=1)
    is_resampled = any(s.layout.replicated for s in sources)
    return Workload(
        model_inputs=max(inputs, default=0),
        vector_numbers=max(numbers, default=0),
        passes=n_layers * (1 + permutations + (resamples if is_resampled else 0)),
    )


def write_factors(grid: Grid, side: Side, job: Job) -> None:
    """Write a grid's factors and values, which a later job needs to read this run's vectors."""
    factors = [
        name for name, size in zip(grid.factors, grid.shape, strict=True) for _ in range(size)
    ]
    values = [value for values in grid.levels for value in values]
    job.tables.new_part("factors").write(
        {"side": pa.repeat(side, len(values)), "factor": factors, "value": values}
    )


def grid_of_run(run: Manifest, side: Side, job: Job) -> Grid:
    levels = job.store.table(run, "factors").filter(side=side)
    grouped = levels.group_by("factor", maintain_order=True).agg("value")
    return Grid(tuple(grouped["factor"]), tuple(grouped["value"].to_list()))


def vectors_from_run(run: Manifest, side: Side, job: Job) -> Vectors:
    """The vectors that an earlier run stored. Its inputs serve as outputs if it has none."""
    if "covariances" in run.tables:
        raise InputError(
            f"run {run.name or run.run} has cells of a corpus's tokens, which can only be the "
            "source of decompose"
        )
    side = side if "output_vectors" in run.tables else "input"
    layers: dict[int | None, list[VectorBlock]] = {}
    labels: list[pl.DataFrame] = []
    for uri in job.store.parts(run, "vectors" if side == "input" else "output_vectors"):
        rows = pl.DataFrame(parquet.read(uri, ["layer", "position", "template", "item"]))
        blocks = layers.setdefault(rows["layer"][0], [])
        start = blocks[-1].rows.stop if blocks else 0
        blocks.append(VectorBlock(uri, range(start, start + len(rows))))
        if len(layers) == 1:  # every layer has the same cells
            labels.append(rows)

    grid, first = grid_of_run(run, side, job), pl.concat(labels)
    if first["template"].has_nulls():
        has_items = "item" in first.columns and not first["item"].has_nulls()
        items = Items.from_values(first["item"]) if has_items else None
        layout = Layout(grid, None, first["position"].to_numpy(), items)
    else:
        layout = Layout(grid, len(first) // grid.size)
    origin, softmax_mismatch = f"run {run.name or run.run}", None
    if run.kind == "embed" and not run.spec["outputs"] and run.metrics["family"] in _WITH_A_SOFTMAX:
        softmax_mismatch = (
            f"{origin} has not the vectors that its model's softmax sees; embed with --outputs"
        )
    if run.spec.get("site", "residual") != "residual":
        softmax_mismatch = f"{origin} has the vectors of a --site, which no softmax sees"
    dimension = blocks[0].read().shape[1]
    return Vectors(origin, layout, dimension, layers, softmax_mismatch=softmax_mismatch)


def layers_of(source: Vectors, asked: Sequence[str]) -> Sequence[int | None]:
    """The stored layers that --layers names, or [None] for vectors that have no layers."""
    if present := [layer for layer in source.layers if layer is not None]:
        return chosen_layers(asked, present, source.origin)
    if asked:
        raise InputError(f"--layers: the vectors in {source.origin} have no layers")
    return [None]
