"""A table as a .npz file, with an array for each column, written a batch at a time."""

import zipfile
from collections.abc import Iterable, Iterator
from functools import reduce
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa


def write(batches: Iterator[pa.Table], schema: pa.Schema, out: BinaryIO) -> None:
    """Write what `numpy.savez` would. No array needs pickle.

    Lists of one length become a matrix, and other lists become JSON. A missing text becomes the
    empty string, and a missing number NaN. An array's header needs its type, which only the whole
    column tells, so the table first goes to a temporary file.
    """
    with TemporaryFile() as spooled, zipfile.ZipFile(out, "w") as archive:
        with pa.ipc.new_stream(spooled, schema) as stream:
            for batch in batches:
                stream.write_table(batch)

        def pieces_of(number: int) -> Iterator[pl.Series]:
            spooled.seek(0)
            options = pa.ipc.IpcReadOptions(included_fields=[number], use_threads=False)
            yield pl.Series(pa.array([], schema.field(number).type))
            yield from (
                pl.Series(batch[0]) for batch in pa.ipc.open_stream(spooled, options=options)
            )

        for number, name in enumerate(schema.names):
            width = _common_length(pieces_of(number))

            def arrays(number: int = number, width: int | None = width) -> Iterator[Any]:
                return (_as_array(piece, width) for piece in pieces_of(number))

            described = [(array.dtype, array.size) for array in arrays()]
            dtype = reduce(np.promote_types, (dtype for dtype, _ in described))
            size = sum(size for _, size in described)
            header = {
                "descr": np.lib.format.dtype_to_descr(dtype),
                "fortran_order": False,
                "shape": (size // width, width) if width else (size,),
            }
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for array in arrays():
                    member.write(array.astype(dtype).tobytes())


def _common_length(pieces: Iterable[pl.Series]) -> int | None:
    """The length of all a column's lists, if it has lists, and they all have the same."""
    lengths: set[int | None] = set()
    for piece in pieces:
        if piece.dtype != pl.List:
            return None
        lengths |= {*piece.list.len().unique()}
    return lengths.pop() or None if len(lengths) == 1 else None


def _as_array(piece: pl.Series, width: int | None) -> Any:
    if piece.dtype == pl.List:
        piece = piece.explode() if width else lists_as_json(piece)
    if piece.dtype == pl.String:
        return piece.fill_null("").to_numpy().astype(str)
    return (piece.cast(pl.Float64) if piece.has_nulls() else piece).to_numpy()


def lists_as_json(column: pl.Series) -> pl.Series:
    """Polars encodes only structs as JSON, so each list is wrapped in one and unwrapped again."""
    wrapped = column.to_frame("v").to_struct(column.name).struct.json_encode()
    return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
