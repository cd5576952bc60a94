"""Vectors in files, as blocks of rows that workers read for themselves."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Bools, ranges_of
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.errors import InputError
from syntope_core.io import files, parquet, sealed
from syntope_core.io.sources import Source
from syntope_core.limits import MOST_CELLS

Matrix = NDArray[np.floating]
NUMBERS_AT_ONCE = 1 << 21  # 16 MB as float64


@dataclass(frozen=True)
class VectorBlock:
    """Where some consecutive vectors are stored.

    That is a .npy file from its row `skip` on, or the whole `vector` column of a Parquet part.
    """

    uri: str
    rows: range  # their numbers in the layout
    skip: int = 0
    is_sealed: bool = False  # whether `save` wrote it, so that it can be verified
    is_taken: Bools | None = None  # of the stored vectors, if the layout lacks some

    def read(self) -> Matrix:
        """(rows, d): the vectors, as float32 where that loses nothing, or else as float64."""
        if self.is_taken is not None:
            return replace(self, rows=range(len(self.is_taken)), is_taken=None).read()[
                self.is_taken
            ]
        if self.uri.endswith(".parquet"):
            column = parquet.read(self.uri, ["vector"])["vector"].combine_chunks()
            return column.flatten().to_numpy().reshape(len(self.rows), -1)
        opened = io.BytesIO(sealed.read(self.uri)) if self.is_sealed else files.reader(self.uri)
        with opened as stream:
            shape, _, dtype = _header(stream)
            row = shape[-1] * dtype.itemsize
            stream.seek(self.skip * row, 1)
            stored = np.frombuffer(stream.read(len(self.rows) * row), dtype)
        if len(stored) < len(self.rows) * shape[-1]:
            raise InputError(f"{self.uri} was cut short while it was being read")
        exact = np.float32 if np.can_cast(dtype, np.float32) else np.float64
        return stored.reshape(len(self.rows), -1).astype(exact, copy=False)


@dataclass(frozen=True)
class Vectors:
    """A vector for each row of a layout, at one or more layers.

    This only says where the vectors are stored, so it is small enough to send to a worker.
    """

    origin: str  # the file, run or model, as messages name it
    layout: Layout
    dimension: int
    layers: dict[int | None, list[VectorBlock]]  # None where the vectors are not a model's
    log: tuple[str, ...] = ()  # what was done in reading them, for the job to say
    softmax_mismatch: str | None = None  # why they are not what their model's softmax sees
    texts: Sequence[str | None] = ()  # of the rows, where a table gives them beside the vectors

    def at(self, layer: int | None) -> list[VectorBlock]:
        """A layer's blocks. Vectors that have a single layer serve every layer."""
        if layer not in self.layers and len(self.layers) > 1:
            raise InputError(f"{self.origin} has several layers, and none is layer {layer}")
        return self.layers.get(layer) or next(iter(self.layers.values()))

    def only(self, is_taken: Bools) -> "Vectors":
        """Some of the stored rows. No file is rewritten."""
        places = np.append(0, is_taken.cumsum()).tolist()

        def taken(block: VectorBlock) -> VectorBlock:
            start, stop = block.rows.start, block.rows.stop
            rows = range(places[start], places[stop])
            return replace(block, rows=rows, is_taken=is_taken[start:stop])

        return replace(
            self,
            layout=self.layout.select(np.flatnonzero(is_taken)),
            layers={n: [b for b in map(taken, some) if b.rows] for n, some in self.layers.items()},
            texts=list(compress(self.texts, is_taken)),
        )


def read(blocks: Sequence[VectorBlock], layout: Layout, origin: str) -> Matrix:
    """Consecutive blocks as one matrix of finite numbers."""
    matrix = np.concatenate([block.read() for block in blocks])
    bad = np.flatnonzero(~np.isfinite(matrix).all(axis=1))
    if len(bad):
        row = blocks[0].rows.start + int(bad[0])
        cell = layout.grid.describe(layout.positions(range(row, row + 1))[0])
        raise InputError(f"{origin}: the vector of {cell} has a NaN or an infinity")
    return matrix


def save(uri: str, matrix: NDArray[Any], start: int) -> VectorBlock:
    """Write vectors whose first is row `start`, as a .npy file.

    The file ends in a checksum, which NumPy ignores.
    """
    with sealed.writer(uri) as sections:
        np.lib.format.write_array(sections, np.ascontiguousarray(matrix), allow_pickle=False)
        sections.end_section()
    return VectorBlock(uri, range(start, start + len(matrix)), is_sealed=True)


def as_lists(matrix: Matrix) -> pa.Array:
    """A matrix as an Arrow column of float32 lists."""
    return pa.FixedSizeListArray.from_arrays(matrix.astype(np.float32).ravel(), matrix.shape[1])


def grouped(blocks: Sequence[VectorBlock], dimension: int) -> list[list[VectorBlock]]:
    """Group consecutive blocks, so that a group holds at most about NUMBERS_AT_ONCE numbers."""
    groups: list[list[VectorBlock]] = []
    for block in blocks:
        if not groups or len(extent([*groups[-1], block])) * dimension > NUMBERS_AT_ONCE:
            groups.append([])
        groups[-1].append(block)
    return groups


def extent(blocks: Sequence[VectorBlock]) -> range:
    """The rows that some consecutive blocks cover."""
    return range(blocks[0].rows.start, blocks[-1].rows.stop)


def require_one_space(u: Vectors, v: Vectors) -> None:
    """Refuse inputs and outputs between which there is no inner product."""
    if u.dimension != v.dimension:
        raise InputError(
            f"the inputs ({u.origin}) have {u.dimension} coordinates and the outputs ({v.origin}) "
            f"{v.dimension}; they must lie in one space"
        )


def from_array(source: Source, prefix: str, scratch: str | None) -> Vectors:
    """A .npy file of shape (n1, …, nk, d). Only its header is read here."""
    uri = source.uri
    with files.reader(uri) as stream:
        try:
            shape, transposed, dtype = _header(stream)
        except (ValueError, EOFError, KeyError):
            raise InputError(f"{uri} is not a .npy file, as numpy.save writes") from None
        if dtype.hasobject:
            raise InputError(f"{uri} holds pickled objects, which are never loaded; save numbers")
        if dtype.kind not in "fiub":
            raise InputError(f"{uri} holds {dtype}, and vectors are real numbers")
        if len(shape) < 2 or 0 in shape:
            raise InputError(f"{uri} has the shape {shape}; a grid's is (n1, …, nk, d)")
        cells = math.prod(shape[:-1])
        if cells > MOST_CELLS:
            raise InputError(f"{uri} has {cells:,} cells, and the limit is {MOST_CELLS:,}")
        if source.size < stream.tell() + math.prod(shape) * dtype.itemsize:
            raise InputError(f"{uri} is truncated: it is too short for its shape {shape}")
        if transposed and scratch:  # its rows are scattered, so it is put in order once
            array = np.frombuffer(stream.read(), dtype, math.prod(shape)).reshape(shape, order="F")
            uri = save(f"{scratch}/ordered.npy", array, 0).uri
    blocks = [
        VectorBlock(uri, rows, rows.start)
        for rows in ranges_of(cells, max(NUMBERS_AT_ONCE // shape[-1], 1))
    ]
    layout = Layout(Grid.numbered(prefix, shape[:-1]))
    return Vectors(source.uri, layout, shape[-1], {None: blocks})


def _header(stream: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """A .npy file's shape, whether it is in Fortran order, and its type of number."""
    readers = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
    return readers[np.lib.format.read_magic(stream)[0]](stream)
