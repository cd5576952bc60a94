"""The driver of a submitted run: `python -m syntope_jobs.runs.detached STORE RUN ATTEMPT RAY`."""

import signal
import sys
from importlib import metadata
from urllib.parse import unquote

from syntope_core.errors import InputError, explain
from syntope_core.store.attempts import Attempt
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import driving, lifecycle, rehearsal
from syntope_jobs.runs.progress import Lines

# Python and shells use other statuses, so this one shows that the driver itself met the error.
EXIT_STATUS_OF_ERROR = 3


def main(uri: str, run: str, number: str, ray: str) -> None:
    """Check that the job can run on this machine, and carry out its attempt."""
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, signal.default_int_handler)
    store = RunStore(uri)
    manifest = store.load(run)
    if not manifest:
        raise InputError(
            f"its nodes do not see the store {uri}; use an s3:// store, or a shared folder"
        )
    attempt = Attempt(store.uri, run, int(number))
    if attempt.is_over():
        return
    try:
        _check_version(manifest)
        _check_inputs(manifest, store)
    except InputError as error:
        lifecycle.end(attempt, manifest, "failed", error=str(error), bad_input=True)
        raise
    driving.carry_out(attempt, store, Lines(print), ray)


def _check_version(manifest: Manifest) -> None:
    submitted_with = manifest.versions["syntope"]
    installed = metadata.version("syntope")
    if submitted_with != installed:
        raise InputError(
            f"the job comes from syntope {submitted_with}, and the cluster has {installed}; "
            "install the same version on both"
        )


def _check_inputs(manifest: Manifest, store: RunStore) -> None:
    """Rehearse the job again, since this machine may not see what the submitting one saw."""
    try:
        rehearsal.rehearse(manifest, store)
    except InputError as error:
        raise InputError(
            f"where the job runs, {error}; put the input on S3 or in a shared folder, or use "
            "an s3:// store, through which local inputs are staged"
        ) from None


if __name__ == "__main__":
    try:
        main(*map(unquote, sys.argv[1:]))
    except (Exception, KeyboardInterrupt) as error:
        print(explain(error), file=sys.stderr)
        sys.exit(EXIT_STATUS_OF_ERROR)
