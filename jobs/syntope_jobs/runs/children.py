"""Runs that another run starts on its own workers, as `induce` does for each of several K."""

import time

from syntope_core.io import files
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest
from syntope_jobs.runs import driving, lifecycle, rehearsal
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.base import Spec

_RUNNING_HERE = {"status": "running", "queue": None}


def run_child(parent: Job, spec: Spec) -> Manifest:
    """Carry out a spec as a run of its own, and return that once it has succeeded.

    Each child needs a name. By that, a resumed parent finds the children that it had started.
    """
    store = parent.store
    pointers = parent.attempt.children_folder
    ids = (files.read(f"{pointers}/{name}").decode() for name in files.names_in(pointers))
    child = next(
        (run for run in store.readable_manifests(ids) if run.spec["name"] == spec.name), None
    )
    if child:
        attempt = _reopen(child, parent)
    else:
        own = parent.manifest
        inherited = {"resolved": own.resolved, "user": own.user, "parent": own.run}
        child = rehearsal.draft(spec, store, own.allow, **inherited, **_RUNNING_HERE)
        files.write(f"{pointers}/{child.run}", child.run.encode())
        attempt = store.add(child)
    if attempt:
        driving.carry_out(attempt, store, parent.report.progress, workers=parent.executor)
    parent.children.append(store.find(child.run))
    return parent.children[-1]


def _reopen(child: Manifest, parent: Job) -> Attempt | None:
    """The next attempt at a child that was started before, unless that has succeeded."""
    if child.is_active:  # its heartbeat may have outlived the parent's by a moment
        parent.report.say(f"Waiting for run {child.run}, which seems to be going on")
    while child.is_active:
        time.sleep(0.5)
        child = parent.store.find(child.run)
    if child.status == "succeeded":
        return None
    return lifecycle.reopen(child, parent.store, lambda: child.model_copy(update=_RUNNING_HERE))
