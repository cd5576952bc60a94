"""Reading a CSV, TSV or Parquet table that has a row for each cell or replicate.

Some columns are factors. The row's content is a `vector`, `text` or `image` column, or else its
numeric columns, taken as the coordinates of a vector.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Items, Layout
from syntope_core.embeddings.cells.gridfile import beside
from syntope_core.embeddings.cells.stimuli import Listed
from syntope_core.embeddings.cells.vectors import Matrix, Vectors
from syntope_core.errors import InputError, excerpt
from syntope_core.reading.tables.tabular import Table

_CONTENTS = ("vector", "text", "image")  # the names of a column of content, by preference
_NAME_OF_ID = re.compile(r"(?i)(.*[_ .])?(id|idx|index)|row|no\.?|nr\.?|#|unnamed: \d+")
_LIST_OF_NUMBERS = r"^\[\s*[-+.\d][-+.\deE,;\s]*\]$"


def read(
    table: Table, factors: Sequence[str], scratch: str | None, item: str | None = None
) -> Vectors | Listed:
    """The vectors, texts or images of a table, with each row's cell.

    If `factors` is empty, every column that is not content is a factor. Vectors are copied into the
    folder `scratch`; without one, only their dimension is found. The table may lack the column
    `item`.
    """
    if {"layer", "position", "cell"} <= set(table.columns):
        raise InputError(f"{table.uri} was exported from a run; give that run as the source")
    content = next(filter(None, map(table.find, _CONTENTS)), None)
    spelt = {table.column(name): name for name in factors if name != item}  # as typed
    factors = list(spelt)
    item = item and table.find(item)
    span_columns = (
        _span_columns(table, factors) if content and content == table.find("text") else {}
    )
    others = [n for n in table.columns if n not in (content, item, *factors, *span_columns)]
    head = next(table.frames(others), pl.DataFrame(schema=others))
    content = content or _only_column_of_lists(head)
    ids = [name for name in others if _is_id(head[name])]
    others = [name for name in others if name != content]
    if not factors and all(
        name in ids or (not content and table.is_numeric(name)) for name in others
    ):
        ids = []  # there is no other factor
    others = [name for name in others if name not in ids]
    numeric = [] if content else [name for name in others if table.is_numeric(name)]
    if not content and not numeric:
        raise InputError(f"{table.uri} has no column vector, text or image, and no numeric ones")
    doubts = [*_doubts_about_coordinates(head.select(numeric), bool(factors))][:3]
    if not (content and factors):
        doubts += [f"the column {name} was left out as an id" for name in ids]
    factors = factors or [
        name for name in others if name not in numeric and name.lower() not in _CONTENTS
    ]
    if not factors:
        raise InputError(f"{table.uri}: name the columns that are factors with --factors")

    layout = _layout(table, factors, spelt, item)
    if not spelt:
        doubts += [
            f"the column {name} has one value, but was read as a factor; to leave it out, name "
            "the others with --factors"
            for name, values in zip(layout.grid.factors, layout.grid.levels, strict=True)
            if len(values) == 1
        ]
    log = tuple(f"{table.uri}: {doubt}" for doubt in doubts)
    if content and content == table.find("text"):
        spans = {
            spelt.get(factor, factor): [words or "" for words in _texts(table, name)]
            for name, factor in span_columns.items()
        }
        listed = Listed(layout, "text", _texts(table, content), log, spans)
        return listed.without_empty_texts(table.uri)
    if content and content == table.find("image"):
        return Listed(
            layout, "image", _images(pl.concat(table.filled([content]))[content], table), log
        )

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
    text = table.find("text")
    texts = _texts(table, text) if text and next(table.frames([text])).dtypes == [pl.String] else []
    return Vectors(table.uri, layout, width or 0, {None: blocks}, log, texts=texts)


def _span_columns(table: Table, factors: Sequence[str]) -> dict[str, str]:
    """Each column FACTOR_span whose words are all in their rows' texts, and its factor."""
    found = {}
    for factor in table.columns:
        if (name := f"{factor}_span") in table.columns and name not in factors:
            pairs = zip(_texts(table, name), _texts(table, table.column("text")), strict=True)
            if all(words and words in text for words, text in pairs if text):
                found[name] = factor
    return found


def _texts(table: Table, column: str) -> list[str | None]:
    values = pl.concat(table.frames([column])).to_series()
    if values.dtype.is_nested():
        raise InputError(f"{table.uri}: the column {column} holds {values.dtype}, and not text")
    return values.cast(pl.String).to_list()


def _only_column_of_lists(head: pl.DataFrame) -> str | None:
    """The column of vectors under another name, such as `embedding`, if there is just one."""

    def holds_lists(column: pl.Series) -> bool:
        if isinstance(column.dtype, pl.List | pl.Array):
            return column.dtype.inner.is_numeric()
        return column.dtype == pl.String and column.str.contains(_LIST_OF_NUMBERS).all()

    found = [column.name for column in head if column.count() and holds_lists(column)]
    has_coordinates = any(column.dtype.is_float() for column in head)
    return found[0] if len(found) == 1 and not has_coordinates else None


def _is_id(column: pl.Series) -> bool:
    """Whether a column is named as an id or an index, and has another value in each row."""
    is_named = _NAME_OF_ID.fullmatch(column.name.strip()) and not column.dtype.is_nested()
    if not is_named or column.is_duplicated().any():
        return False
    return not column.cast(pl.String).str.contains(r"^-?\d*[.,]\d*[1-9]").any()


def _doubts_about_coordinates(head: pl.DataFrame, factors_are_named: bool) -> Iterator[str]:
    """Warnings for the columns of whole numbers that may be factors or ids."""
    whole = [column for column in head if column.cast(pl.String).str.contains(r"^\d+$").all()]
    for column in whole:
        steps = column.cast(pl.Float64).diff().drop_nulls()
        if 2 * column.n_unique() <= len(column) and not factors_are_named:
            yield (
                f"the column {column.name} holds a few whole numbers, but was read as a "
                "coordinate; if it is a factor, name all the factors with --factors"
            )
        elif (len(whole) < head.width or (len(steps) > 2 and (steps == 1).all())) and (
            column.is_unique().all() or _NAME_OF_ID.fullmatch(column.name.strip())
        ):
            yield (
                f"the column {column.name} looks like ids, but was read as a coordinate; to leave "
                "it out, remove it or call it id"
            )


def _layout(table: Table, factors: list[str], spelt: dict[str, str], item: str | None) -> Layout:
    """Each row's cell, from the factor columns. `spelt` renames them as the user wrote them."""
    values = pl.concat(table.filled([*factors, item] if item else factors))
    nested = [column.name for column in values if column.dtype.is_nested()]
    if nested:
        raise InputError(f"{table.uri}: the column {nested[0]} is no factor; use --factors")
    values = values.cast(pl.String)
    values = values.select(pl.all().str.normalize("NFC"))
    items = Items.from_values(values[item]) if item else None
    return Layout.from_table(values.select(factors).rename(spelt), table.uri, items)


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
        # Where spaces or semicolons separate the numbers, a comma within one is a decimal comma.
        has_decimal_commas = column.str.contains(r"\d(?:\s+|\s*;\s*)[-+]?\d")
        column = column.str.replace_all(r"(\d),(\d)", "$1.$2").zip_with(has_decimal_commas, column)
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
