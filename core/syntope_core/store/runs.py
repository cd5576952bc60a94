"""A store's layout, and finding runs in it. docs/store.md describes the layout.

The store has no index of its runs, so two runs never have to write to the same file.
"""

import getpass
import hashlib
import json
import logging
import os
import re
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import quote, unquote

import polars as pl
import pyarrow as pa

from syntope_core.errors import Conflict, InputError, NotFound, excerpt, suggestion
from syntope_core.io import files, parquet
from syntope_core.store import attempts, errata
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest

FORMAT = 1  # of the store's layout; a store of a later format is refused
_ROWS_AT_ONCE = 16_384
_ID = re.compile(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{10}")


def new_id(now: datetime) -> str:
    """A new run's id: the time in UTC, to the microsecond, and random digits. Ids sort by time."""
    return f"{now.astimezone(UTC):%Y%m%d-%H%M%S}-{now.microsecond:05x}{secrets.token_hex(3)[:5]}"


def is_id(name: str) -> bool:
    return bool(_ID.fullmatch(name))


def current_user() -> str:
    """The name that this process's runs are recorded under."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


class RunStore:
    """A store at a local path or an s3:// URI: adding runs, finding them, and reading tables.

    Opening a store checks its format, and writes nothing. It need not exist until a run is added.
    """

    def __init__(self, uri: str) -> None:
        self.uri = files.tidied(uri)
        self.marker = f"{self.uri}/store.json"
        self._succeeded: dict[str, Manifest] = {}  # by id: manifests that can no longer change
        if files.is_local(self.uri) and os.path.isfile(self.uri):
            raise InputError(f"the store {uri} is a file; give a folder")
        with suppress(FileNotFoundError, NotADirectoryError):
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
        """Mark the folder as a store, unless it is one already.

        Names and the ends of attempts rest on `files.create`, so this tries whether S3 obeys it.
        """
        content = json.dumps({"format": FORMAT}).encode()
        try:
            if files.is_local(self.uri) and files.exists(self.marker):
                return
            if files.create(self.marker, content) and files.create(self.marker, content):
                raise InputError(
                    f"the S3 server of {self.uri} ignores If-None-Match, so two runs could take "
                    "one name; upgrade the server, or keep the store elsewhere"
                )
        except (PermissionError, FileNotFoundError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"cannot write to the store {self.uri}: {error}") from None

    def folder(self, run: str) -> str:
        return f"{self.uri}/runs/{run}"

    def add(self, manifest: Manifest) -> Attempt:
        """Record a new run, and return its first attempt.

        The attempt is claimed before the name. So if the name points to a run with no manifest, the
        attempt's heartbeat tells whether that run is still being recorded or was cut short.
        """
        self.create()
        attempt = Attempt(self.uri, manifest.run, 1)
        try:
            attempt.claim(manifest)
            if not self.claim_name(manifest):
                owner = self.run_with_name(manifest.name or "")
                raise Conflict(f"the name {manifest.name} is taken by run {owner}; choose another")
            attempt.publish(manifest)
        except BaseException:
            files.discard(self.folder(manifest.run))
            attempt.unmark()
            with suppress(OSError):  # a name that stays behind is free to take
                self.release_name(manifest)
            raise
        return attempt

    def claim_name(self, manifest: Manifest) -> bool:
        """Give a run the name in its manifest. Returns False if another run keeps that name.

        A name is a file under `names/` that holds a run's id. If the holder gives up the name,
        several runs may want it at once. Each then tries to create the holder's `.renamed` file
        with its own id, and the one that does so becomes the next holder.
        """
        if not manifest.name or files.create(self._name_file(manifest.name), manifest.run.encode()):
            return True
        holder = self.run_with_name(manifest.name)
        asked = set()
        if not holder:  # it was released a moment ago
            return not files.exists(self._name_file(manifest.name)) and self.claim_name(manifest)
        if not _ID.fullmatch(holder):
            raise Conflict(f"{self._name_file(manifest.name)} is in the way; choose another name")
        while holder != manifest.run and holder not in asked:
            asked.add(holder)
            holders_manifest = self.load(holder)
            if not self._gives_up_its_name(holder, holders_manifest):
                return False
            # If another run created this file first, the loop goes on with that run as the holder.
            # It gives up the name too, if it was cut short before it was recorded.
            renamed_file = Attempt(
                self.uri, holder, holders_manifest.attempt if holders_manifest else 1
            ).file("renamed")
            files.create(renamed_file, manifest.run.encode())
            # The old holder's manifest loses the name, or a query by name would find two runs.
            if holders_manifest and holders_manifest.status == "succeeded":
                Attempt(self.uri, holder, holders_manifest.attempt).record(
                    holders_manifest.model_copy(update={"name": None})
                )
            holder = files.read(renamed_file).decode()
        files.write(self._name_file(manifest.name), manifest.run.encode())
        return True

    def _gives_up_its_name(self, run: str, manifest: Manifest | None) -> bool:
        """Whether a new run may take this run's name.

        It may if the run no longer exists, or if it or its parent failed on bad input. The user can
        then correct the job and run it again under the same name.
        """
        if manifest is None:  # deleted, or not yet recorded
            return not Attempt(self.uri, run, 1).is_alive() and not self.load(run)
        parent = self.load(manifest.parent) if manifest.parent else None
        return manifest.bad_input or bool(parent and parent.bad_input)

    def release_name(self, manifest: Manifest) -> None:
        """Free a run's name, if the run still holds it."""
        if manifest.name and self.run_with_name(manifest.name) == manifest.run:
            files.remove(self._name_file(manifest.name))

    def key_pointer(self, idempotency_key: str) -> str:
        """The file that holds the id of the run that was submitted with an idempotency key."""
        return f"{self.uri}/keys/{hashlib.sha256(idempotency_key.encode()).hexdigest()}"

    def ids(self) -> list[str]:
        """The names under `runs/`, newest first. Some may not be runs yet, or no longer."""
        return files.names_in(f"{self.uri}/runs")[::-1]

    def manifests(self, before: str | None = None) -> Iterator[Manifest]:
        """The runs' manifests, newest first and read one at a time. `before` is an id."""
        return self.readable_manifests(run for run in self.ids() if before is None or run < before)

    def readable_manifests(self, ids: Iterable[str]) -> Iterator[Manifest]:
        """The manifests of these runs. A damaged one gives a warning, and does not hide others."""
        for run in ids:
            try:
                manifest = self._succeeded.get(run) or self.load(run)
                if manifest:
                    yield manifest
            except InputError as error:
                logging.getLogger("syntope").warning("warning: %s", error)

    def load(self, run: str) -> Manifest | None:
        """The manifest of the run with this id, with its status as of now, or None."""
        if not _ID.fullmatch(run):
            return None
        published = attempts.load_manifest(f"{self.folder(run)}/manifest.json")
        if published and published.status == "succeeded":
            published = errata.marked(published, self.load)
            # Until its parent has succeeded, a child run can still lose its name.
            if not published.parent or self._has_succeeded(published.parent):
                self._succeeded[run] = published
            return published
        self._succeeded.pop(run, None)
        if not published:
            return None
        state = Attempt.latest(self.uri, run).state() or published
        if state.status == "interrupted":  # or else the driver finished since the first read
            again = attempts.load_manifest(f"{self.folder(run)}/manifest.json")
            return again if again and again.status == "succeeded" else state
        return state

    def _has_succeeded(self, parent: str) -> bool:
        """Whether the run with the id `parent` exists and has succeeded."""
        manifest = self._succeeded.get(parent) or self.load(parent)
        return manifest is not None and manifest.status == "succeeded"

    def find(self, reference: str, having: str | None = None) -> Manifest:
        """The run with this name, id or unique prefix of an id. Raises `NotFound` if there is none.

        The reference `last` means this user's newest run or, if `having` is given, their newest run
        with that table.
        """
        if reference == "last":
            for run in self.manifests():
                if run.user == current_user() and (having is None or having in run.tables):
                    return run
            condition = f" with {having}" if having else ""
            raise NotFound(f"no run of yours{condition} in {self.uri}")
        found = self.load(reference) or self.load(self.run_with_name(reference))
        if found:
            return found
        matches = [id for id in self.ids() if reference and id.startswith(reference)]
        if len(matches) > 1:
            examples = " and ".join(matches[:2])
            raise InputError(f"{len(matches)} runs start with {reference}, such as {examples}")
        found = self.load(matches[0]) if matches else None
        if found:
            return found
        names = {*map(unquote, files.names_in(f"{self.uri}/names"))} - {reference}
        raise NotFound(f"no run {excerpt(reference)} in {self.uri}{suggestion(reference, names)}")

    def log(self, manifest: Manifest) -> list[str]:
        """The lines of a run's log, over all its attempts."""
        lines: list[str] = []
        for number in range(1, manifest.attempt + 1):
            with suppress(FileNotFoundError):
                log = files.read(Attempt(self.uri, manifest.run, number).file("log"))
                lines += log.decode().split("\n")[:-1]
        return lines

    def parts(self, manifest: Manifest, table: str) -> list[str]:
        """The files of a table: exactly those that the manifest lists."""
        if manifest.status != "succeeded":
            raise Conflict(f"run {manifest.run} has no tables: its status is {manifest.status}")
        if table not in manifest.tables:
            children = ", ".join(manifest.metrics.get("runs", {}).values())
            advice = f", and the rest are in its runs {children}" if children else ""
            raise NotFound(
                f"run {manifest.run} has no table {excerpt(table)}; "
                f"it has {', '.join(sorted(manifest.tables))}{advice}"
            )
        return [f"{self.folder(manifest.run)}/{table}/{part}" for part in manifest.tables[table]]

    def read(self, manifest: Manifest, table: str) -> Iterator[pa.Table]:
        """Read a run's table, one part at a time."""
        return map(parquet.read, self.parts(manifest, table))

    def table(self, manifest: Manifest, table: str) -> pl.DataFrame:
        """Read a run's whole table into memory."""
        return pl.DataFrame(pa.concat_tables(self.read(manifest, table)))

    def page(
        self, manifest: Manifest, table: str, offset: int = 0, limit: int = sys.maxsize
    ) -> tuple[Iterator[pa.Table], int]:
        """Up to `limit` rows from `offset`, after one empty batch, and the table's number of rows.

        Only the row groups that hold those rows are read, and only when the batches are.
        """
        groups = []  # each one's file, its number there, and its first row in the table
        total = 0
        for uri in self.parts(manifest, table):
            with parquet.opened(uri) as file:
                empty = file.schema_arrow.empty_table()
                for group in range(file.num_row_groups):
                    start, total = total, total + file.metadata.row_group(group).num_rows
                    if start < offset + limit and total > offset:
                        groups.append((uri, group, start))

        def batches() -> Iterator[pa.Table]:
            yield empty
            for uri, group, start in groups:
                with parquet.opened(uri) as file:
                    for batch in file.iter_batches(_ROWS_AT_ONCE, [group], use_threads=False):
                        if start >= offset + limit:
                            return
                        if start + len(batch) > offset:
                            yield pa.table(batch[max(offset - start, 0) : offset + limit - start])
                        start += len(batch)

        return batches(), total

    def _name_file(self, name: str) -> str:
        return f"{self.uri}/names/{quote(name, safe='')}"

    def run_with_name(self, name: str) -> str:
        """The id of the run that has this name, or "" if none has."""
        try:
            # Any other text is no valid name, and might not even make a valid file name.
            is_valid = re.fullmatch(r"\w[\w.@-]*", name) and len(name.encode()) <= 85
            return files.read(self._name_file(name)).decode("latin-1") if is_valid else ""
        except FileNotFoundError:
            return ""
