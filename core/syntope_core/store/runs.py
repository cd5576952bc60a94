"""A store's layout, and finding runs in it. docs/store.md describes the layout.

There is no index, so runs never contend for a file.
"""

import getpass
import hashlib
import json
import logging
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import quote, unquote

import polars as pl
import pyarrow as pa

from syntope_core.errors import Conflict, InputError, NotFound, excerpt, suggestion
from syntope_core.io import files, parquet
from syntope_core.store import attempts
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest

FORMAT = 1
_ID = re.compile(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{10}")


def new_id(now: datetime) -> str:
    """Ids sort by time, to the microsecond."""
    return f"{now.astimezone(UTC):%Y%m%d-%H%M%S}-{now.microsecond:05x}{secrets.token_hex(3)[:5]}"


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


class RunStore:
    def __init__(self, uri: str) -> None:
        self.uri = files.absolute(uri)
        self.marker = f"{self.uri}/store.json"
        self._succeeded: dict[str, Manifest] = {}  # those that can no longer change
        if files.is_local(self.uri) and os.path.isfile(self.uri):
            raise InputError(f"the store {uri} is a file; give a folder")
        if files.exists(self.marker):
            self._check_format()

    def _check_format(self) -> None:
        try:
            version = int(json.loads(files.read(self.marker))["format"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.marker} does not give a syntope store's format") from None
        if version > FORMAT:
            raise InputError(
                f"the store {self.uri} has format {version}, and this version of syntope reads "
                f"up to format {FORMAT}; upgrade syntope"
            )

    def create(self) -> None:
        try:
            if not files.exists(self.marker):
                files.create(self.marker, json.dumps({"format": FORMAT}).encode())
        except (PermissionError, FileNotFoundError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"cannot write to the store {self.uri}: {error}") from None

    def folder(self, run: str) -> str:
        return f"{self.uri}/runs/{run}"

    def add(self, manifest: Manifest) -> Attempt:
        """Record a new run, with its first attempt.

        The attempt comes before the name, so others can tell a run that is being recorded from
        one whose recording was cut short.
        """
        self.create()
        attempt = Attempt(self.uri, manifest.run, 1)
        try:
            attempt.claim(manifest)
            if not self.claim_name(manifest):
                owner = self._named(manifest.name or "")
                raise Conflict(f"the name {manifest.name} is taken by run {owner}; choose another")
            attempt.publish(manifest)
        except BaseException:
            files.discard(self.folder(manifest.run))
            with suppress(OSError):  # a name that stays behind is free to take
                self.release_name(manifest)
            raise
        return attempt

    def claim_name(self, manifest: Manifest) -> bool:
        """Give a run its name, if that is free or its holder has no more right to it."""
        if not manifest.name or files.create(self._pointer(manifest.name), manifest.run.encode()):
            return True
        holder, asked = self._named(manifest.name), set()
        if not holder:  # it was released a moment ago
            return not files.exists(self._pointer(manifest.name)) and self.claim_name(manifest)
        while holder != manifest.run and holder not in asked and _ID.fullmatch(holder):
            asked.add(holder)
            held = self.load(holder)
            if not self._yields_its_name(holder, held):
                return False
            # Of all who want the name, the one who creates this file succeeds the holder. If that
            # one was cut short before it took the name, it is asked to yield in its turn.
            succession = Attempt(self.uri, holder, held.attempt if held else 1).file("renamed")
            files.create(succession, manifest.run.encode())
            if held and held.status == "succeeded":  # or a query by name would get two runs' rows
                Attempt(self.uri, holder, held.attempt).record(
                    held.model_copy(update={"name": None})
                )
            holder = files.read(succession).decode()
        files.write(self._pointer(manifest.name), manifest.run.encode())
        return True

    def _yields_its_name(self, run: str, manifest: Manifest | None) -> bool:
        """A job that failed on its input keeps its runs' names only until the mended job comes."""
        if manifest is None:  # deleted, or not yet recorded
            return not Attempt(self.uri, run, 1).is_alive() and not self.load(run)
        parent = self.load(manifest.parent) if manifest.parent else None
        return manifest.bad_input or bool(parent and parent.bad_input)

    def release_name(self, manifest: Manifest) -> None:
        if manifest.name and self._named(manifest.name) == manifest.run:
            files.remove(self._pointer(manifest.name))

    def key_pointer(self, idempotency_key: str) -> str:
        return f"{self.uri}/keys/{hashlib.sha256(idempotency_key.encode()).hexdigest()}"

    def ids(self) -> list[str]:
        """Newest first. A name here may be of a folder that is not yet, or no longer, a run."""
        return files.names_in(f"{self.uri}/runs")[::-1]

    def manifests(self, before: str | None = None) -> Iterator[Manifest]:
        """Newest first, read one at a time."""
        return self.readable(run for run in self.ids() if before is None or run < before)

    def readable(self, ids: Iterable[str]) -> Iterator[Manifest]:
        """One damaged run must not hide all the others."""
        for run in ids:
            try:
                if manifest := self._succeeded.get(run) or self.load(run):
                    yield manifest
            except InputError as error:
                logging.getLogger("syntope").warning("warning: %s", error)

    def load(self, run: str) -> Manifest | None:
        """A run by its id, with its true status."""
        if not _ID.fullmatch(run):
            return None
        published = attempts.load(f"{self.folder(run)}/manifest.json")
        if published and published.status == "succeeded":
            if not published.parent or self._has_succeeded(published.parent):
                self._succeeded[run] = published
            return published
        self._succeeded.pop(run, None)
        if not published:
            return None
        state = Attempt.latest(self.uri, run).state() or published
        if state.status == "interrupted":  # or its driver finished between the two looks
            again = attempts.load(f"{self.folder(run)}/manifest.json")
            return again if again and again.status == "succeeded" else state
        return state

    def _has_succeeded(self, parent: str) -> bool:
        """Until it has, its children may still lose their names to the job's next try."""
        manifest = self._succeeded.get(parent) or self.load(parent)
        return manifest is not None and manifest.status == "succeeded"

    def find(self, reference: str, having: str | None = None) -> Manifest:
        """The run with this name, id or unique prefix of an id.

        Or `last`: this user's newest run, or newest with the table `having` if that is needed.
        """
        if reference == "last":
            for run in self.manifests():
                if run.user == current_user() and (having is None or having in run.tables):
                    return run
            raise NotFound(f"no run of yours{f' with {having}' * bool(having)} in {self.uri}")
        if found := self.load(reference) or self.load(self._named(reference)):
            return found
        matches = [id for id in self.ids() if reference and id.startswith(reference)]
        if len(matches) > 1:
            examples = " and ".join(matches[:2])
            raise InputError(f"{len(matches)} runs start with {reference}, such as {examples}")
        if matches and (found := self.load(matches[0])):
            return found
        names = map(unquote, files.names_in(f"{self.uri}/names"))
        raise NotFound(f"no run {excerpt(reference)} in {self.uri}{suggestion(reference, names)}")

    def log(self, manifest: Manifest) -> list[str]:
        """The lines of all its attempts."""
        logs = (Attempt(self.uri, manifest.run, n + 1).file("log") for n in range(manifest.attempt))
        return [
            line
            for uri in logs
            if files.exists(uri)
            for line in files.read(uri).decode().split("\n")[:-1]
        ]

    def parts(self, manifest: Manifest, table: str) -> list[str]:
        """The files of a table: exactly those that the manifest lists."""
        if manifest.status != "succeeded":
            raise Conflict(f"run {manifest.run} has no tables: its status is {manifest.status}")
        if table not in manifest.tables:
            raise NotFound(
                f"run {manifest.run} has no table {excerpt(table)}; "
                f"it has {', '.join(sorted(manifest.tables))}"
            )
        return [f"{self.folder(manifest.run)}/{table}/{part}" for part in manifest.tables[table]]

    def read(self, manifest: Manifest, table: str) -> Iterator[pa.Table]:
        """A table, part by part."""
        return map(parquet.read, self.parts(manifest, table))

    def table(self, manifest: Manifest, table: str) -> pl.DataFrame:
        return pl.DataFrame(pa.concat_tables(self.read(manifest, table)))

    def page(self, manifest: Manifest, table: str, offset: int, limit: int) -> tuple[pa.Table, int]:
        """Some rows, and how many the table has. Only their row groups are read."""
        pieces, total = [], 0
        for uri in self.parts(manifest, table):
            with parquet.opened(uri) as file:
                pieces.append(file.schema_arrow.empty_table())
                for group in range(file.num_row_groups):
                    size = file.metadata.row_group(group).num_rows
                    start, stop = max(offset - total, 0), min(offset + limit - total, size)
                    if start < stop:
                        pieces.append(file.read_row_group(group, use_threads=False)[start:stop])
                    total += size
        return pa.concat_tables(pieces), total

    def _pointer(self, name: str) -> str:
        return f"{self.uri}/names/{quote(name, safe='')}"

    def _named(self, name: str) -> str:
        """The id that has a name, or nothing."""
        try:
            possible = re.fullmatch(r"\w[\w.@-]*", name) and len(name.encode()) <= 85
            return files.read(self._pointer(name)).decode() if possible else ""
        except FileNotFoundError:
            return ""
