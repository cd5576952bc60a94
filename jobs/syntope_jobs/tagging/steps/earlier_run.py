"""Finding the run that --after names, which must have tagged as the new run is to."""

from typing import Any

from syntope_core.errors import InputError, NotFound
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore, is_id
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.specs.base import Spec
from syntope_jobs.specs.tagging import Tag
from syntope_workers.corpus.digests import digests_of

# The options that a series shares are all but those of resources, and these.
_FREE_OPTIONS = {
    *("corpus", "after", "tagger", "partition", "model", "trust_remote_code", "skip_errors"),
    *Spec.model_fields,
}


def source_of_tags(spec: Tag, inputs: Inputs) -> str:
    """The tagger or the partition, as a run's id or a file's digest."""
    role, name = ("tagger", spec.tagger) if spec.tagger else ("partition", str(spec.partition))
    if role == "partition" and name.startswith("gold:"):
        role, _, name = name.removeprefix("gold:").partition(":")
    if not name and spec.after:
        raise InputError(
            f"--after needs the same classes for all files, and gold:{role} takes them from the "
            f"corpus; name a treebank, as in gold:{role}:FILE"
        )
    known = inputs.resolved.get(name, "")
    identity = [known] if is_id(known) else digests_of(inputs.files([name]) if name else [])
    return " ".join([role, *identity])


def find(spec: Tag, tags_from: str, store: RunStore) -> Manifest:
    """The run of --after, if a job with this spec and this source of tags can go on from it."""
    run = _finished_run(str(spec.after), store)
    _require_same_tags(run, tags_from)
    _require_same_options(run, spec)
    return run


def _finished_run(reference: str, store: RunStore) -> Manifest:
    try:
        run = store.find(reference, having="tokens")
    except NotFound as error:
        raise InputError(f"--after: there is {error}") from None
    if run.kind != "tag":
        reason = f"it is a run of {run.kind}, and not of tag"
    elif run.status != "succeeded":
        reason = f"its status is {run.status}"
    elif "files" not in run.tables:
        reason = (
            f"syntope {run.versions.get('syntope')} recorded no documents; tag the whole corpus "
            "once without --after"
        )
    else:
        return run
    raise InputError(f"--after cannot go on from run {run.name or run.run}: {reason}")


def _require_same_tags(run: Manifest, tags_from: str) -> None:
    if run.metrics["tags_from"] != tags_from:
        option = "tagger" if run.spec["tagger"] else "partition"
        raise InputError(
            f"run {run.name or run.run} was tagged with another {option}: {run.spec[option]}, as "
            "it was then; give that one, or tag the whole corpus without --after"
        )


def _require_same_options(run: Manifest, spec: Tag) -> None:
    def as_typed(flag: str, value: Any) -> str:
        words = sorted(value) if isinstance(value, list) else [value]
        return " ".join(["with", flag, *map(str, words)]) if value else f"without {flag}"

    for option, value in spec.model_dump(mode="json", exclude=_FREE_OPTIONS).items():
        flag = "--" + option.replace("_", "-")
        before = as_typed(flag, run.spec.get(option, Tag.model_fields[option].default))
        if before != as_typed(flag, value):
            raise InputError(
                f"run {run.name or run.run} was made {before}, so a run after it cannot be made "
                f"{as_typed(flag, value)}"
            )
