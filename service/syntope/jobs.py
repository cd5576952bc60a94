"""Each kind of job as a function. Their options, and their help, come from the specs."""

import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any

from syntope.progress import shown
from syntope.store import Location, Run, Store
from syntope_core.errors import InputError
from syntope_core.store.runs import RunStore
from syntope_jobs import specs
from syntope_jobs.runs import rehearsal, submission
from syntope_jobs.specs import jobfile
from syntope_workers.runtime.placement import Destination


def run(
    spec: Location | Mapping[str, Any],
    *,
    store: Location | Store | None = None,
    progress: bool = True,
    detach: bool = False,
    **options: Any,
) -> Run:
    """Run a job file, or a mapping like one, and wait for it. `options` override the spec's.

    With `progress`, bars and warnings go to standard error. With `detach`, this returns once the
    job is submitted, and the job outlives the caller.
    """
    job = (dict(spec) if isinstance(spec, Mapping) else jobfile.read(os.fspath(spec))) | options
    kind, its_store = job.pop("kind", None), job.pop("store", None)
    if not isinstance(its_store, str | os.PathLike | Store | None):
        raise InputError("the job's store must be a folder's name")
    checked = specs.build(kind, job)
    runs, to = RunStore(Store(store or its_store).uri), Destination(checked.ray, detach)
    attempt = submission.record(rehearsal.draft(checked, runs), runs, to)
    return Run(runs, submission.start(attempt, runs, to, shown(progress)))


def _function(kind: str) -> Callable[..., Run]:
    spec = specs.KINDS[kind]

    def job(*positional: Any, **options: Any) -> Run:
        if len(positional) > (spec.positional is not None and spec.positional not in options):
            raise TypeError(f"{spec.kind}() takes its options by name")
        given = {str(spec.positional): positional[0]} if positional else {}
        return run({"kind": spec.kind} | given, **options)

    parameter, fields = inspect.Parameter, spec.options()
    job.__name__ = job.__qualname__ = spec.kind
    job.__doc__ = f"{spec.__doc__}\n\n" + "\n".join(
        f"{name}: {field.description}" for name, field in fields.items()
    )
    job.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            parameter(
                name,
                parameter.POSITIONAL_OR_KEYWORD
                if name == spec.positional
                else parameter.KEYWORD_ONLY,
                default=parameter.empty if field.is_required() else field.default,
            )
            for name, field in fields.items()
        ]
        + [inspect.signature(run).parameters[name] for name in ("store", "progress", "detach")],
        return_annotation=Run,
    )
    return job


count = _function("count")
decompose = _function("decompose")
embed = _function("embed")
emergence = _function("emergence")
evaluate = _function("evaluate")
independence = _function("independence")
induce = _function("induce")
score = _function("score")
criteria = _function("criteria")
grammar = _function("grammar")
probe = _function("probe")
space = _function("space")
tag = _function("tag")
