"""A store's layout, and finding runs in it.

    store.json                          the format version
    runs/<id>/manifest.json             the record of a run
    runs/<id>/<table>/part-N.parquet    its tables
    names/<name>                        a run's id; created once
    cache/                              counts that later runs reuse; safe to delete between runs
    scratch/<id>/                       what a run's shards hand to each other; gone when it ends

There is no index, so runs never contend for a file.
"""

import getpass
import json
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from syntope_core import files
from syntope_core.errors import InputError, excerpt, suggestion
from syntope_core.store.manifest import Manifest

FORMAT = 1
_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{10}")


def new_id(now: datetime) -> str:
    """Ids sort by time, to the microsecond."""
    return f"{now.astimezone(UTC):%Y%m%d-%H%M%S}-{now.microsecond:05x}{secrets.token_hex(3)[:5]}"


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


@dataclass(frozen=True)
class Part:
    """A file of a table. Its name is fixed, so a task that is retried rewrites its own part."""

    uri: str
    schema: pa.Schema

    def write(self, columns: Mapping[str, Any] | pa.Table) -> None:
        """A column that is left out is null."""
        given = pa.table(columns)
        filled = [
            given[name] if name in given.column_names else pa.nulls(len(given))
            for name in self.schema.names
        ]
        table = pa.table(filled, self.schema.names).cast(self.schema)
        # The numbers in vectors never repeat, so a dictionary would only cost time.
        vectors = "vector" in table.column_names
        with files.writer(self.uri) as stream:
            pq.write_table(table, stream, compression="zstd", use_dictionary=not vectors)


class RunStore:
    def __init__(self, uri: str) -> None:
        self.uri = files.absolute(uri)
        if files.is_local(self.uri) and os.path.isfile(self.uri):
            raise InputError(f"the store {uri} is a file; give a folder")
        if files.exists(marker := f"{self.uri}/store.json"):
            self._check_format(marker)

    def _check_format(self, marker: str) -> None:
        try:
            version = int(json.loads(files.read(marker))["format"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{marker} does not give a syntope store's format") from None
        if version > FORMAT:
            raise InputError(
                f"the store {self.uri} has format {version}, and this version of syntope reads "
                f"up to format {FORMAT}; upgrade syntope"
            )

    def folder(self, run: str) -> str:
        return f"{self.uri}/runs/{run}"

    def scratch(self, run: str) -> str:
        return f"{self.uri}/scratch/{run}"

    @property
    def cache(self) -> str:
        return f"{self.uri}/cache"

    def add(self, manifest: Manifest) -> None:
        """Record a new run, and claim its name."""
        try:
            files.create(f"{self.uri}/store.json", json.dumps({"format": FORMAT}).encode())
        except OSError as error:
            raise InputError(f"cannot write to the store {self.uri}: {error}") from None
        if manifest.name and not files.create(self._pointer(manifest.name), manifest.run.encode()):
            owner = files.read(self._pointer(manifest.name)).decode()
            raise InputError(f"the name {manifest.name} is taken by run {owner}; choose another")
        self.save(manifest)

    def save(self, manifest: Manifest) -> None:
        content = manifest.model_dump_json(indent=2).encode()
        files.write(f"{self.folder(manifest.run)}/manifest.json", content)

    def release_name(self, manifest: Manifest) -> None:
        if manifest.name:
            files.remove(self._pointer(manifest.name))

    def manifests(self) -> Iterator[Manifest]:
        """Newest first, read one at a time."""
        for run in reversed(self._ids()):
            if manifest := self._load(run):
                yield manifest

    def find(self, reference: str, having: str | None = None) -> Manifest:
        """The run with this name, id or unique prefix of an id.

        Or `last`: this user's newest run, or newest with the table `having` if that is needed.
        """
        if reference == "last":
            for run in self.manifests():
                if run.user == current_user() and (having is None or having in run.tables):
                    return run
            raise UnknownRun(f"no run of yours{f' with {having}' * bool(having)} in {self.uri}")
        names = [unquote(name) for name in files.names_in(f"{self.uri}/names")]
        if reference in names:
            matches = [files.read(self._pointer(reference)).decode()]
        else:
            matches = [id for id in self._ids() if reference and id.startswith(reference)]
        if len(matches) > 1:
            raise InputError(
                f"{len(matches)} runs start with {reference}, such as {' and '.join(matches[-2:])}"
            )
        if matches and (manifest := self._load(matches[0])):
            return manifest
        raise UnknownRun(f"no run {excerpt(reference)} in {self.uri}{suggestion(reference, names)}")

    def parts(self, manifest: Manifest, table: str) -> list[str]:
        """The files of a table: exactly those that the manifest lists."""
        if manifest.status != "succeeded":
            raise InputError(f"run {manifest.run} has no tables: its status is {manifest.status}")
        if table not in manifest.tables:
            raise InputError(
                f"run {manifest.run} has no table {excerpt(table)}; "
                f"it has {', '.join(sorted(manifest.tables))}"
            )
        return [f"{self.folder(manifest.run)}/{table}/{part}" for part in manifest.tables[table]]

    def read(self, manifest: Manifest, table: str) -> Iterator[pa.Table]:
        """A table, part by part."""
        for uri in self.parts(manifest, table):
            with files.reader(uri) as stream:
                yield pq.ParquetFile(stream).read()

    def table(self, manifest: Manifest, table: str) -> pl.DataFrame:
        return pl.DataFrame(pa.concat_tables(self.read(manifest, table)))

    def dataset(self, manifest: Manifest, table: str) -> Any:
        import pyarrow.dataset as ds

        paths = [files.locate(uri)[1] for uri in self.parts(manifest, table)]
        return ds.dataset(paths, filesystem=files.locate(self.uri)[0], format="parquet")

    def _ids(self) -> list[str]:
        return list(filter(_ID.fullmatch, files.names_in(f"{self.uri}/runs")))

    def _load(self, run: str) -> Manifest | None:
        uri = f"{self.folder(run)}/manifest.json"
        try:
            return Manifest.model_validate_json(files.read(uri))
        except FileNotFoundError:  # its folder is there a moment before its manifest
            return None
        except ValidationError:
            raise InputError(f"{uri} is damaged; restore it, or remove its folder") from None

    def _pointer(self, name: str) -> str:
        return f"{self.uri}/names/{quote(name, safe='')}"


class UnknownRun(InputError):
    """No run goes by the reference that was given."""
