"""What a SOURCE stands for: a run's vectors, an array, a table of cells, or a grid file."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import polars as pl
import pyarrow as pa

from syntope_core.embeddings.cells import gridfile, table, vectors
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.embeddings.cells.stimuli import Listed, Stimuli
from syntope_core.embeddings.cells.vectors import VectorBlock, Vectors
from syntope_core.errors import InputError
from syntope_core.io import parquet, tabular
from syntope_core.io.sources import Source
from syntope_core.store import errata
from syntope_core.store.manifest import Manifest
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.embeddings import CellsSpec
from syntope_workers.runtime.placement import Workload

Cells = Vectors | Stimuli
Side = Literal["input", "output"]

GRID_FILE = re.compile(r".*\.(ya?ml|json)", re.IGNORECASE)
TABLE_FILE = re.compile(r".*\.(parquet|[ct]sv(\.(gz|xz|zst|bz2))?)", re.IGNORECASE)
_WITH_A_SOFTMAX = ("causal", "encoder-decoder", "clip")


def find(spec: CellsSpec, name: str, side: Side, prefix: str, job: Job) -> Cells:
    """The cells that a SOURCE names. An array's factors are named prefix1, prefix2, …."""
    origin = job.inputs.file_or_run(name, "vectors", "source")
    factors = spec.factors if side == "input" else spec.output_factors
    scratch = None if job.is_rehearsal else f"{job.scratch}/{side}"
    cells = (
        vectors_from_run(origin, side, job)
        if isinstance(origin, Manifest)
        else _from_file(origin, prefix, factors, spec.encoding, scratch)
    )
    if factors and set(factors) != set(cells.layout.grid.factors):
        raise InputError(
            "--factors picks a table's columns or names an array's axes; "
            f"the factors of {name} are {', '.join(cells.layout.grid.factors)}"
        )
    if isinstance(cells, Vectors | Listed):
        job.report.warn_of_vectors(*cells.caveats)
    if isinstance(cells, Listed) and cells.medium == "image":
        job.inputs.files(sorted({item for item in cells.items if isinstance(item, str)}))
    return cells


def _from_file(
    source: Source, prefix: str, factors: Sequence[str], encoding: str, scratch: str | None
) -> Cells:
    """Read a grid file, a table or an array, as the suffix of its name says."""
    if GRID_FILE.fullmatch(source.uri):
        return gridfile.read(source.uri)
    if TABLE_FILE.fullmatch(source.uri):
        return table.read(tabular.open_table(source, encoding), factors, scratch)
    if source.uri.lower().endswith(".npy"):
        found = vectors.from_array(source, prefix, scratch)
        if len(set(factors)) != len(levels := found.layout.grid.levels):
            return found
        grid = Grid.checked(dict(zip(dict.fromkeys(factors), levels, strict=True)), source.uri)
        return replace(found, layout=Layout(grid))
    raise InputError(
        f"{source.uri}: a source's name ends in .yaml, .json, .csv, .tsv, .parquet or .npy"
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


def vectors_from_run(run: Manifest, side: Side, job: Job) -> Vectors:
    """The vectors that an earlier run stored. Its inputs serve as outputs if it has none."""
    side = side if "output_vectors" in run.tables else "input"
    layers: dict[int | None, list[VectorBlock]] = {}
    labels: list[pl.DataFrame] = []
    for uri in job.store.parts(run, "vectors" if side == "input" else "output_vectors"):
        rows = pl.DataFrame(parquet.read(uri, ["layer", "position", "template"]))
        blocks = layers.setdefault(rows["layer"][0], [])
        start = blocks[-1].rows.stop if blocks else 0
        blocks.append(VectorBlock(uri, range(start, start + len(rows))))
        if len(layers) == 1:  # every layer has the same cells
            labels.append(rows)

    levels = job.store.table(run, "factors").filter(side=side)
    grouped = levels.group_by("factor", maintain_order=True).agg("value")
    grid = Grid(tuple(grouped["factor"]), tuple(grouped["value"].to_list()))
    first = pl.concat(labels)
    if first["template"].has_nulls():
        layout = Layout(grid, None, first["position"].to_numpy())
    else:
        layout = Layout(grid, len(first) // grid.size)
    origin, softmax_mismatch = f"run {run.name or run.run}", None
    if run.kind == "embed" and not run.spec["outputs"] and run.metrics["family"] in _WITH_A_SOFTMAX:
        softmax_mismatch = (
            f"{origin} has not the vectors that its model's softmax sees; embed with --outputs"
        )
    caveats = list(errata.caveats_of(run))
    if run.kind == "decompose" and run.metrics["missing_cells"]:
        caveats.append(f"{origin} was fitted to a grid with missing cells, so it holds some noise")
    return Vectors(
        origin, layout, blocks[0].read().shape[1], layers, tuple(caveats), softmax_mismatch
    )


def chosen_layers(asked: Sequence[str], present: Sequence[int], whose: str) -> list[int]:
    """The layers that --layers names, in its order. A negative one counts from the last."""
    chosen: list[int] = []
    for layer in asked or ["-1"]:
        if layer == "all":
            chosen += sorted(present)
        elif int(layer) in present or -len(present) <= int(layer) < 0:
            chosen.append(int(layer) if int(layer) >= 0 else sorted(present)[int(layer)])
        else:
            raise InputError(
                f"{whose} has no layer {layer}, only {', '.join(map(str, sorted(present)))}"
            )
    return list(dict.fromkeys(chosen))


def layers_of(source: Vectors, asked: Sequence[str]) -> Sequence[int | None]:
    """The stored layers that --layers names, or [None] for vectors that have no layers."""
    if present := [layer for layer in source.layers if layer is not None]:
        return chosen_layers(asked, present, source.origin)
    if asked:
        raise InputError(f"--layers: the vectors in {source.origin} have no layers")
    return [None]
