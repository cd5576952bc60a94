"""Profiles and taggers as NumPy archives. Text becomes bytes, so that nothing is pickled."""

import io
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.io import buckets

T = TypeVar("T")


def to_npz(arrays: Mapping[str, NDArray[Any]], compressed: bool) -> bytes:
    content = io.BytesIO()
    save = np.savez_compressed if compressed else np.savez
    save(content, allow_pickle=False, **arrays)
    return content.getvalue()


def from_npz(content: bytes) -> Mapping[str, NDArray[Any]]:
    return np.load(io.BytesIO(content), allow_pickle=False)


def write(uri: str, record: object) -> None:
    """Write a dataclass for the cache or a run's scratch. The file is verified when it is read."""
    content = pa.array([to_npz(as_arrays(record, ""), compressed=False)], pa.large_binary())
    buckets.write(uri, [pa.record_batch({"npz": content})])


def read(uri: str, kind: type[T]) -> T:
    record: T = from_arrays(from_npz(buckets.read(uri)["npz"][0].as_py()), "", kind)
    return record


def as_arrays(value: Any, name: str) -> dict[str, NDArray[Any]]:
    """An array for each field, and for each field of a field, under names such as .trial.forms."""
    if isinstance(value, np.ndarray):
        return {name: value}
    if not is_dataclass(value):
        return {f"{name}.json": pack(value)}
    arrays: dict[str, NDArray[Any]] = {}
    for field in fields(value):
        arrays |= as_arrays(getattr(value, field.name), f"{name}.{field.name}")
    return arrays


def from_arrays(arrays: Mapping[str, NDArray[Any]], name: str, kind: Any) -> Any:
    if is_dataclass(kind):
        values = [from_arrays(arrays, f"{name}.{it.name}", it.type) for it in fields(kind)]
        return cast(type, kind)(*values)
    if name in arrays:
        return arrays[name]
    return (unpack_texts if kind is pl.Series else unpack)(arrays[f"{name}.json"])


def pack(value: Any) -> NDArray[np.uint8]:
    """The bytes of a value's JSON. A series becomes a list."""
    plain = value.to_list() if isinstance(value, pl.Series) else value
    return np.frombuffer(json.dumps(plain, ensure_ascii=False).encode(), np.uint8)


def unpack(data: NDArray[np.uint8]) -> Any:
    return json.loads(data.tobytes())


def unpack_texts(data: NDArray[np.uint8]) -> pl.Series:
    return pl.Series(unpack(data), dtype=pl.String)
