"""Reading a CSV, TSV or Parquet table that has a row for each cell or replicate.

Some columns are factors. The row's content is a `vector`, `text` or `image` column, or else its
numeric columns, taken as the coordinates of a vector.
"""

import numpy as np
import polars as pl

from syntope_core.embeddings.cells import columns, vectors
from syntope_core.embeddings.cells.columns import Columns, Named
from syntope_core.embeddings.cells.grid import Items, Layout
from syntope_core.embeddings.cells.gridfile import beside
from syntope_core.embeddings.cells.numbers import NumberReader
from syntope_core.embeddings.cells.stimuli import Listed
from syntope_core.embeddings.cells.vectors import Matrix, Vectors
from syntope_core.errors import InputError
from syntope_core.reading.tables.tabular import Table

_NUMBER = r"[^\s,;\[\]()]+"  # in a vector that is written as text


def read(table: Table, named: Named, scratch: str | None) -> Vectors | Listed:
    """The vectors, texts or images of a table, with each row's cell.

    Vectors are copied into the folder `scratch`; without one, only their dimension is found.
    """
    if {"layer", "position", "cell"} <= set(table.columns):
        raise InputError(f"{table.uri} was exported from a run; give that run as the source")
    found = columns.find(table, named)
    content, layout = found.content, _layout(table, found)
    if content and content == table.find("text"):
        spans = {
            found.factors.get(factor, factor): [words or "" for words in columns.texts(table, name)]
            for name, factor in found.spans.items()
        }
        listed = Listed(layout, "text", columns.texts(table, content), found.log, spans)
        return listed.without_empty_texts(table.uri)
    if content and content == table.find("image"):
        images = _images(pl.concat(table.filled([content]))[content], table)
        return Listed(layout, "image", images, found.log)

    text = table.find("text")
    has_texts = text and next(table.frames([text])).dtypes == [pl.String]
    texts = columns.texts(table, text) if text and has_texts else []
    blocks: list[vectors.VectorBlock] = []
    numbers = NumberReader()
    width = row = 0
    for frame in table.filled([content] if content else found.coordinates):
        if content:
            matrix = _of_lists(frame.to_series(), table, row, width, numbers)
        else:
            matrix = _of_columns(frame, table, row, numbers)
        width = matrix.shape[1]
        if scratch is None:  # a rehearsal needs only the shape
            return Vectors(table.uri, layout, width, {None: []}, texts=texts)
        blocks.append(vectors.save(f"{scratch}/{len(blocks)}.npy", matrix, row))
        row += len(matrix)
    numbers.finish()
    return Vectors(table.uri, layout, width, {None: blocks}, found.log, texts=texts)


def _layout(table: Table, found: Columns) -> Layout:
    """Each row's cell and item."""
    factors, item = list(found.factors), found.item
    values = pl.concat(table.filled([*factors, item] if item else factors))
    nested = [column.name for column in values if column.dtype.is_nested()]
    if nested:
        raise InputError(f"{table.uri}: the column {nested[0]} is no factor; use --factors")
    values = values.cast(pl.String)
    values = values.select(pl.all().str.normalize("NFC"))
    items = Items.from_values(values[item]) if item else None
    return Layout.from_table(values.select(factors).rename(found.factors), table.uri, items)


def _images(column: pl.Series, table: Table) -> list[str] | list[bytes]:
    """An `image` column as the images' bytes, or as their resolved paths."""
    if isinstance(column.dtype, pl.Struct):  # as the datasets library writes them
        column = column.struct["path" if column.struct["bytes"].has_nulls() else "bytes"]
    return column.to_list() if column.dtype == pl.Binary else beside(table.uri, column.to_list())


def _of_columns(frame: pl.DataFrame, table: Table, first: int, numbers: NumberReader) -> Matrix:
    """(rows, d) from a column for each coordinate. `first` is the number of the first row."""

    def place(at: int) -> str:
        column, row = divmod(at, len(frame))
        return f"{table.place(first + row)}, column {frame.columns[column]}"

    values = frame.unpivot(variable_name="(column)", value_name="(value)")["(value)"]
    return numbers.read(values, place).to_numpy().reshape(frame.width, -1).T


def _of_lists(
    column: pl.Series, table: Table, first: int, width: int, numbers: NumberReader
) -> Matrix:
    """(rows, d) from a column of lists, or of text such as [0.1, 0.2] or 0.1 0.2.

    `first` is the number of the first row, and `width` the dimension of any rows before it.
    """
    if column.dtype == pl.String:
        # Where spaces or semicolons separate the numbers, a comma between digits is part of one.
        keeps_commas = column.str.contains(r"\d(?:\s+|\s*;\s*)[-+]?\d")
        with_commas = column.str.extract_all(rf"{_NUMBER}(?:,\d[^\s,;\[\]()]*)*")
        column = with_commas.zip_with(keeps_commas, column.str.extract_all(_NUMBER))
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
    found = numbers.read(column.explode(), lambda at: table.place(first + at // width))
    return found.to_numpy().reshape(-1, width)
