"""Reading a CSV, TSV or Parquet table that has a row for each cell or replicate.

Some columns are factors. The row's content is a `vector`, `text` or `image` column, or else its
numeric columns, taken as the coordinates of a vector.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Layout
from syntope_core.embeddings.cells.gridfile import beside
from syntope_core.embeddings.cells.stimuli import Listed
from syntope_core.embeddings.cells.vectors import Matrix, Vectors
from syntope_core.errors import InputError, excerpt
from syntope_core.io.tabular import Table

_CONTENTS = ("vector", "text", "image")  # the names of a column of content, by preference


def read(table: Table, factors: Sequence[str], scratch: str | None) -> Vectors | Listed:
    """The vectors, texts or images of a table, with each row's cell.

    If `factors` is empty, every column that is not content is a factor. Vectors are copied into the
    folder `scratch`; without one, only their dimension is found.
    """
    if {"layer", "position", "cell"} <= set(table.columns):
        raise InputError(f"{table.uri} was exported from a run; give that run as the source")
    content = next(filter(None, map(table.find, _CONTENTS)), None)
    spelt = {table.column(name): name for name in factors}  # as the user wrote them
    factors = list(spelt)
    others = [name for name in table.columns if name != content and name not in factors]
    numeric = [] if content else [name for name in others if table.is_numeric(name)]
    if not content and not numeric:
        raise InputError(f"{table.uri} has no column vector, text or image, and no numeric ones")
    caveats = _columns_like_factors(table, numeric) if numeric and not factors else ()
    factors = factors or [
        name for name in others if name not in numeric and name.lower() not in _CONTENTS
    ]
    if not factors:
        raise InputError(f"{table.uri}: name the columns that are factors with --factors")

    layout = _layout(table, factors, spelt)
    if content and content == table.find("text"):
        return Listed(layout, "text", pl.concat(table.filled([content]))[content].to_list())
    if content and content == table.find("image"):
        return Listed(layout, "image", _images(pl.concat(table.filled([content]))[content], table))

    blocks: list[vectors.VectorBlock] = []
    width = None
    row = 0
    for frame in table.filled([content] if content else numeric):
        matrix = _matrix(frame, table, row, width) if content else table.numbers(frame, row)
        if scratch is None:  # a rehearsal needs only the shape
            return Vectors(table.uri, layout, matrix.shape[1], {None: []})
        blocks.append(vectors.save(f"{scratch}/{len(blocks)}.npy", matrix, row))
        width = matrix.shape[1]
        row += len(matrix)
    return Vectors(table.uri, layout, width or 0, {None: blocks}, caveats)


def _columns_like_factors(table: Table, numeric: list[str]) -> tuple[str, ...]:
    """Warnings for the first three numeric columns that hold only a few whole numbers."""
    head = next(table.frames(numeric), pl.DataFrame())
    return tuple(
        f"{table.uri}: the column {column.name} holds a few whole numbers, but was read as a "
        "coordinate; if it is a factor, name all the factors with --factors"
        for column in head
        if 2 * column.n_unique() <= len(column)
        and column.cast(pl.String).str.contains(r"^\d+$").all()
    )[:3]


def _layout(table: Table, factors: list[str], spelt: dict[str, str]) -> Layout:
    """Each row's cell, from the factor columns. `spelt` renames them as the user wrote them."""
    values = pl.concat(table.filled(factors))
    nested = [column.name for column in values if column.dtype.is_nested()]
    if nested:
        raise InputError(f"{table.uri}: the column {nested[0]} is no factor; use --factors")
    values = values.cast(pl.String)
    values = values.select(pl.all().str.normalize("NFC"))
    return Layout.from_table(values.rename(spelt), table.uri)


def _images(column: pl.Series, table: Table) -> list[str] | list[bytes]:
    """An `image` column as the images' bytes, or as their resolved paths."""
    if isinstance(column.dtype, pl.Struct):  # as the datasets library writes them
        column = column.struct["path" if column.struct["bytes"].has_nulls() else "bytes"]
    return column.to_list() if column.dtype == pl.Binary else beside(table.uri, column.to_list())


def _matrix(frame: pl.DataFrame, table: Table, first: int, width: int | None) -> Matrix:
    """(rows, d) from a `vector` column of lists, or of text such as [0.1, 0.2] or 0.1 0.2.

    `first` is the number of the first row, and `width` the dimension of the rows before it.
    """
    column = frame.to_series()
    if column.dtype == pl.String:
        column = column.str.extract_all(r"[^\s,;\[\]()]+")
    elif isinstance(column.dtype, pl.Array):
        column = column.arr.to_list()
    if not isinstance(column.dtype, pl.List):
        raise InputError(f"{table.uri}: the column {column.name} holds {column.dtype}, not lists")
    lengths = column.list.len().to_numpy()
    width = width or int(lengths[0])
    if len(ragged := np.flatnonzero((lengths != width) | (lengths == 0))):
        raise InputError(
            f"{table.place(first + ragged[0])}: this vector has {lengths[ragged[0]]} numbers, "
            f"and the first has {width}"
        )
    given = column.explode()
    numbers = given if given.dtype == pl.Float32 else given.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        at = numbers.is_null().arg_true()[0]
        raise InputError(
            f"{table.place(first + at // width)}: {excerpt(str(given[at]))} is not a number"
        )
    return numbers.to_numpy().reshape(-1, width)
