"""What a job's names stand for: files, folders and earlier runs."""

import glob
import os
from collections.abc import Mapping, Sequence

from syntope_core.errors import Forbidden, InputError, NotFound, excerpt
from syntope_core.io import files, sources
from syntope_core.io.allowed import is_allowed
from syntope_core.io.sources import Source
from syntope_core.store import errata, uploads
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.runs.report import Report


class Inputs:
    """Resolves the names in a job's spec, and remembers what each one stood for.

    `resolved` maps each name to an absolute URI or a run's id, and is saved in the manifest. So a
    name means the same when the job is resumed later, from another folder or on a cluster.
    `sources` holds every input file that was found, by URI. If `allow` is not None, the job was
    submitted to a server and may read only uploads, and within those folders.
    """

    def __init__(
        self,
        store: RunStore,
        resolved: Mapping[str, str],
        allow: Sequence[str] | None,
        report: Report,
    ) -> None:
        self._store = store
        self._allow = allow
        self._report = report
        self.resolved = dict(resolved)
        self.sources: dict[str, Source] = {}
        self.empty_files: set[str] = set()  # which are no sources
        self._found: dict[tuple[str, ...], list[Source]] = {}  # each listing once

    def files(self, names: Sequence[str]) -> list[Source]:
        """The files behind some names, folders and globs. The log names any that are left out."""
        uris = [self.resolved.get(name) or self._uri_of(name) for name in names]
        if tuple(uris) not in self._found:
            self._found[tuple(uris)] = self._list(uris)
        found = self._found[tuple(uris)]
        self.resolved |= dict(zip(names, uris, strict=True))
        self.sources |= {source.uri: source for source in found}
        return list(found)

    def _uri_of(self, name: str) -> str:
        """A submitted job's relative name is in the working folder, or else in an allowed one."""
        if name.startswith(uploads.PREFIX):
            return uploads.uri_of(self._store, name)
        folders = [it for it in self._allow or [] if not it.startswith(f"{self._store.uri}/")]
        here, *elsewhere = files.places_for(name, [".", *folders])
        allowed = filter(self._is_allowed, [here, *elsewhere] if elsewhere else [])
        found = list(filter(_has_files, allowed))
        if len(found) > 1 and here not in found:
            choices = ", ".join(map(repr, found))
            raise InputError(f"{name} is in several folders; give one of {choices}")
        return found[0] if found else here

    def _list(self, uris: list[str]) -> list[Source]:
        found, left_out = sources.find(uris, self._permit)
        self.empty_files.update(left_out["empty"])
        for reason, some in left_out.items():
            if some:
                self._report.say(sources.note_on_left_out(some, reason))
        return found

    def file(self, name: str) -> Source:
        """The one file that a name stands for."""
        source, *others = self.files([name])
        if others:
            raise InputError(f"{name} is several files; name one")
        return source

    def file_or_run(self, name: str, having: str, role: str) -> Source | Manifest:
        """The file with this name if there is one, and else the run, which needs the table
        `having`.

        `role` is what error messages call this input, such as "partition".
        """
        known = self.resolved.get(name, name)
        if "/" in known or (name not in self.resolved and self._is_file(self._uri_of(name))):
            return self.file(name)
        try:
            run = self._store.find(known, having)
        except NotFound as error:
            raise InputError(f"the {role} {name} is not a file, and there is {error}") from None
        if having not in run.tables:
            reason = f"it has no {having}" if run.tables else f"its status is {run.status}"
            sizes = run.metrics.get("runs")  # a run with several --classes has a child for each
            if sizes:
                reason = (
                    f"choose one of its runs, such as {run.name or run.run}@{next(iter(sizes))}"
                )
            raise InputError(f"run {run.run} cannot be the {role}: {reason}")
        self._report.warn(*errata.warnings_about_input(run))
        self.resolved[name] = run.run
        return run

    def model(self, name: str) -> str:
        """The absolute path of a model's local folder, or else the unchanged name for the hub."""
        known = self.resolved.get(name, name)
        if not files.is_local(known):
            raise InputError("a model is a hub name or a local folder")
        folder = self._uri_of(known)
        if os.path.isdir(folder) or known.startswith(("/", ".", "~")):
            self._permit(folder)
            if not os.path.isdir(folder):
                raise InputError(f"the model {name} is not a folder that exists")
            if self._allow is not None:  # a link within the folder could lead outside
                for parent, folders, names in os.walk(folder):
                    paths = (os.path.join(parent, entry) for entry in folders + names)
                    for link in filter(os.path.islink, paths):
                        self._permit(os.path.realpath(link))
            self.resolved[name] = folder
            return folder
        return known

    def _is_allowed(self, uri: str) -> bool:
        if self._allow is None or is_allowed(uri, self._allow):
            return True
        return uploads.is_upload(self._store, uri)

    def _is_file(self, uri: str) -> bool:
        return self._is_allowed(uri) and files.exists(uri) and not os.path.isdir(uri)

    def _permit(self, uri: str) -> None:
        if not self._is_allowed(uri):
            raise Forbidden(
                f"{excerpt(uri, 200)[1:-1]} is in no folder that the server may read, or is "
                "hidden; --allow names those folders"
            )


def _has_files(uri: str) -> bool:
    try:
        return files.exists(uri) or bool(
            sources.find([uri]) if glob.has_magic(uri) else files.names_in(uri)
        )
    except InputError:
        return False
