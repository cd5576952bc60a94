"""What a job's names stand for: files, folders and earlier runs."""

import os
from collections.abc import Callable, Mapping, Sequence

from syntope_core.errors import Forbidden, InputError, NotFound, excerpt
from syntope_core.io import files, sources
from syntope_core.io.sources import Source
from syntope_core.store import errata
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore


class Inputs:
    """A name is resolved once, so it means the same in another folder, on a cluster, or later."""

    def __init__(
        self,
        store: RunStore,
        resolved: Mapping[str, str],
        allow: Sequence[str] | None,
        warn: Callable[..., None],
    ) -> None:
        self._store, self._allow, self._warn = store, allow, warn
        self.resolved = dict(resolved)
        self.sources: dict[str, Source] = {}

    def files(self, names: Sequence[str]) -> list[Source]:
        uris = [self.resolved.get(name) or files.absolute(name) for name in names]
        found, notes = sources.find(uris, self._permit)
        self._warn(*notes)
        self.resolved |= dict(zip(names, uris, strict=True))
        self.sources |= {source.uri: source for source in found}
        return found

    def file(self, name: str) -> Source:
        source, *others = self.files([name])
        if others:
            raise InputError(f"{name} is several files; name one")
        return source

    def file_or_run(self, name: str, having: str, role: str) -> Source | Manifest:
        """A file if there is one, and else a run that has a certain table."""
        known = self.resolved.get(name, name)
        uri = files.absolute(known)
        is_path = "/" in known or (
            name not in self.resolved and self._is_allowed(uri) and os.path.isfile(uri)
        )
        if is_path:
            return self.file(name)
        try:
            run = self._store.find(known, having)
        except NotFound as error:
            raise InputError(f"the {role} {name} is not a file, and there is {error}") from None
        if having not in run.tables:
            lack = f"it has no {having}" if run.tables else f"its status is {run.status}"
            if sizes := run.metrics.get("runs"):
                lack = f"choose one of its runs, such as {run.name or run.run}@{next(iter(sizes))}"
            raise InputError(f"run {run.run} cannot be the {role}: {lack}")
        self._warn(*errata.of_input(run))
        self.resolved[name] = run.run
        return run

    def model(self, name: str) -> str:
        """A folder's path, or else the name as the hub's."""
        known = self.resolved.get(name, name)
        if not files.is_local(known):
            raise InputError("a model is a hub name or a local folder")
        folder = files.absolute(known)
        if os.path.isdir(folder) or known.startswith(("/", ".", "~")):
            self._permit(folder)
            if not os.path.isdir(folder):
                raise InputError(f"the model {name} is not a folder that exists")
            for parent, folders, names in os.walk(folder) if self._allow is not None else []:
                for entry in folders + names:
                    self._permit(os.path.join(parent, entry))
            known = self.resolved[name] = folder
        return known

    def _is_allowed(self, uri: str) -> bool:
        return self._allow is None or files.is_under(uri, self._allow)

    def _permit(self, uri: str) -> None:
        if not self._is_allowed(uri):
            raise Forbidden(f"{excerpt(uri, 200)} leads outside what the server's --allow permits")
