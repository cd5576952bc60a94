"""Profiles and taggers as NumPy archives. Text becomes bytes, so that nothing is pickled."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.corpus.words import Folding
from syntope_core.io import buckets


def to_npz(arrays: Mapping[str, NDArray[Any]], compressed: bool) -> bytes:
    content = io.BytesIO()
    save = np.savez_compressed if compressed else np.savez
    save(content, allow_pickle=False, **arrays)
    return content.getvalue()


def from_npz(content: bytes) -> Mapping[str, NDArray[Any]]:
    return np.load(io.BytesIO(content), allow_pickle=False)


def write_arrays(uri: str, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write a file for the cache or a run's scratch, which is verified when it is read."""
    content = pa.array([to_npz(arrays, compressed=False)], pa.large_binary())
    buckets.write(uri, [pa.record_batch({"npz": content})])


def read_arrays(uri: str) -> Mapping[str, NDArray[Any]]:
    return from_npz(buckets.read(uri)["npz"][0].as_py())


def pack_texts(texts: pl.Series) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(texts.to_list(), ensure_ascii=False).encode(), np.uint8)


def unpack_texts(data: NDArray[np.uint8]) -> pl.Series:
    return pl.Series(json.loads(data.tobytes()), dtype=pl.String)


def pack_folding(folding: Folding) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(asdict(folding)).encode(), np.uint8)


def unpack_folding(data: NDArray[np.uint8]) -> Folding:
    return Folding(**json.loads(data.tobytes()))
