"""Each kind of job as a function. Their options, and their help, come from the specs."""

import inspect
import os
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from syntope.in_memory import InMemoryInputs
from syntope.progress import progress_display
from syntope.store import Location, Run, Store, run_store_at
from syntope_core.errors import InputError
from syntope_jobs import specs
from syntope_jobs.runs import rehearsal, submission
from syntope_jobs.specs import jobfile
from syntope_jobs.specs.base import Spec
from syntope_workers.runtime.placement import Destination
from syntope_workers.runtime.shipping import runtime_env as runtime_env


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
    described = dict(spec) if isinstance(spec, Mapping) else jobfile.read(os.fspath(spec))
    job = described | options
    kind = job.pop("kind", None)
    store_in_job = job.pop("store", None)
    if not isinstance(store_in_job, str | os.PathLike | Store | None):
        raise InputError("the job's store must be a folder's name")
    run_store = run_store_at(store or store_in_job)
    in_memory = InMemoryInputs(run_store)
    validated = specs.build(kind, in_memory.as_names(job))
    destination = submission.with_runtime_env(
        Destination(validated.ray, detach), validated.runtime_env
    )
    with in_memory.named_in_errors():
        draft = rehearsal.draft(validated, run_store)
        in_memory.keep_for(draft.run)
        attempt = submission.record(draft, run_store, destination)
        manifest = submission.start(attempt, run_store, destination, progress_display(progress))
    return Run(run_store, manifest)


def _job_function(kind: str) -> Callable[..., Run]:
    """Make the function that runs one kind of job, with the signature and help of its spec."""
    spec = specs.KINDS[kind]

    def job(*positional: Any, **options: Any) -> Run:
        names = filter(None, (spec.positional, spec.last_positional))
        given = dict(zip(names, positional, strict=False))
        if len(given) < len(positional) or given.keys() & options:
            raise TypeError(f"{spec.kind}() takes its options by name")
        return run({"kind": spec.kind} | given, **options)

    option_lines = [f"{name}: {field.description}" for name, field in spec.options().items()]
    job.__name__ = job.__qualname__ = spec.kind
    job.__doc__ = f"{spec.__doc__}\n\n" + "\n".join(option_lines)
    job.__signature__ = _signature(spec)  # type: ignore[attr-defined]
    return job


def _signature(spec: type[Spec]) -> inspect.Signature:
    """The signature that `help` and editors show: the spec's options, then those of `run`."""
    parameters = []
    for name, field in spec.options().items():
        is_positional = name in (spec.positional, spec.last_positional)
        kind = Parameter.POSITIONAL_OR_KEYWORD if is_positional else Parameter.KEYWORD_ONLY
        default = Parameter.empty if field.is_required() else field.default
        parameters.append(Parameter(name, kind, default=default))
    run_parameters = inspect.signature(run).parameters
    parameters += [run_parameters[name] for name in ("store", "progress", "detach")]
    return inspect.Signature(parameters, return_annotation=Run)


ask = _job_function("ask")
count = _job_function("count")
decompose = _job_function("decompose")
embed = _job_function("embed")
emergence = _job_function("emergence")
evaluate = _job_function("evaluate")
find = _job_function("find")
independence = _job_function("independence")
induce = _job_function("induce")
intervene = _job_function("intervene")
score = _job_function("score")
criteria = _job_function("criteria")
grammar = _job_function("grammar")
probe = _job_function("probe")
space = _job_function("space")
tag = _job_function("tag")
train = _job_function("train")
