"""Sentences, labels, grids and taggers that a Python program holds, in the place of files.

Jobs read files, since their workers may be elsewhere and a run may be resumed later. So such values
are written into the store's cache, under a name made from their content.
"""

import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from syntope.tagger import Tagger
from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_core.store import cache, input_copies
from syntope_core.store.runs import RunStore, new_id

_TEXT_OPTIONS = ("corpus", "gold", "target")
_LABEL_OPTIONS = ("labels", "word_labels", "sentence_labels", "fixed", "dictionary")
_GRID_OPTIONS = ("source", "inputs", "outputs", "project")


class InMemoryInputs:
    """Turns a job's values into files, and keeps those files for as long as its run needs them."""

    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._keys: set[str] = set()
        self._stand_in = new_id(datetime.now(UTC))  # the files' user until their run has an id

    def as_names(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options with the name of a file in the place of each such value."""
        named = dict(options)
        for option in {*_TEXT_OPTIONS, *_LABEL_OPTIONS} & options.keys():
            named[option] = self._names(options[option], option)
        for option in {*_GRID_OPTIONS} & options.keys():
            if file := _grid_as_file(options[option], option):
                [named[option]] = self._write(*file)
        if isinstance(tag_map := options.get("tag_map"), Mapping):
            [named["tag_map"]] = self._write("tag_map.tsv", _tag_map_as_file(tag_map))
        if isinstance(tagger := options.get("tagger"), Tagger):
            [named["tagger"]] = self._write("tagger", tagger.portable.to_bytes())
        return named

    def keep_for(self, run: str) -> None:
        for key in self._keys:
            folder = cache.use(self._store.uri, "inputs", key, run)
            files.remove(f"{folder}/users/{self._stand_in}")

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """A copy's path would mean nothing to the user, so an error says "the given grid"."""
        try:
            yield
        except InputError as error:
            copy = rf"{re.escape(self._store.uri)}/cache/inputs/\w+/[\w-]+/(\w+)\.\w+"
            message, n_copies = re.subn(copy, r"the given \1", str(error))
            if n_copies:
                raise InputError(message) from None
            raise

    def _names(self, value: Any, option: str) -> Any:
        takes_labels = option in _LABEL_OPTIONS
        if takes_labels and _is_word_list(value):
            return self._write("words.parquet", _as_parquet(value, option)) if len(value) else []
        if isinstance(value, str | os.PathLike | Mapping) or not isinstance(value, Iterable):
            return value
        names, sentences, pairs = [], [], []
        for item in value:
            if takes_labels and _is_word_list(item):
                names += self._names(item, option)
            elif takes_labels and _is_pair(item):
                pairs.append(item)
            elif isinstance(item, list | tuple):
                sentences.append(item)
            else:
                names.append(item)
        if pairs:
            names += self._write("words.parquet", _as_parquet(pairs, option))
        if sentences:
            names += self._write("sentences.parquet", _sentences_as_parquet(sentences, option))
        return names

    def _write(self, name: str, content: bytes) -> list[str]:
        key = cache.content_key(content)
        self._store.create()
        uri = f"{input_copies.folder_for(self._store.uri, key, self._stand_in)}/{name}"
        if not files.exists(uri) or files.read(uri) != content:  # else it keeps its counts
            files.write(uri, content)
        self._keys.add(key)
        return [uri]


def _grid_as_file(value: Any, option: str) -> tuple[str, bytes] | None:
    """A name and a content for a frame of cells, an array or tensor, or a grid file's mapping."""
    try:
        if hasattr(value, "columns"):
            return "cells.parquet", _parquet_of(pl.DataFrame(value))
        if isinstance(value, Mapping):
            return "grid.json", json.dumps(dict(value)).encode()
        if not hasattr(value, "__array__"):
            return None
        if hasattr(value, "detach"):  # a tensor, perhaps on a GPU or of a type that NumPy lacks
            value = value.detach().cpu().double()
        content = io.BytesIO()
        np.save(content, np.asarray(value), allow_pickle=False)
        return "vectors.npy", content.getvalue()
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{option}: this is no grid of texts or numbers ({error})") from None


def _tag_map_as_file(tag_map: Mapping[Any, Any]) -> bytes:
    """A tag's new name may be a list of several, or None to drop the tag."""
    try:
        rows = (
            [old, new] if isinstance(new, str) else [old, *sorted(new or "_")]
            for old, new in tag_map.items()
        )
        return "".join("\t".join(row) + "\n" for row in rows).encode("utf-8-sig")
    except TypeError:
        raise InputError("tag_map: each tag needs a string, a list of them, or None") from None


def _is_word_list(value: Any) -> bool:
    """Whether this is a mapping from words to tags, or a data frame of Polars or pandas."""
    return isinstance(value, Mapping) or hasattr(value, "columns")


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[0], str)


def _as_parquet(words: Any, option: str) -> bytes:
    """A word list as a table, with a list of tags for each word."""
    if hasattr(words, "columns"):
        return _parquet_of(pl.DataFrame(words))
    try:
        rows = [
            (word, [tags] if tags is None or isinstance(tags, str) else sorted(tags))
            for word, tags in (words.items() if isinstance(words, Mapping) else words)
        ]
        if not all(isinstance(tag, str | None) for _, tags in rows for tag in tags):
            raise TypeError
        schema = pl.Schema({"word": pl.String(), "tag": pl.List(pl.String)})
        return _parquet_of(pl.DataFrame(rows, schema, orient="row"))
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        raise InputError(
            f"{option}: each word needs a tag that is a string, or a list of them"
        ) from None


def _sentences_as_parquet(sentences: list[Any], option: str) -> bytes:
    """Lists of tokens, or of (token, tag) pairs, in which a tag may be None."""
    tokens = [[item[0] if _is_pair(item) else item for item in items] for items in sentences]
    tags = [[(_is_pair(item) and item[1]) or "_" for item in items] for items in sentences]
    if not all(isinstance(item, str) for items in tokens + tags for item in items):
        raise InputError(f"{option}: a sentence is a list of tokens, or of (token, tag) pairs")
    columns = {"tokens": tokens, "upos": tags, "xpos": tags}
    return _parquet_of(pl.DataFrame(columns, dict.fromkeys(columns, pl.List(pl.String))))


def _parquet_of(table: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    table.write_parquet(content, row_group_size=50_000)  # a worker reads one group at a time
    return content.getvalue()
