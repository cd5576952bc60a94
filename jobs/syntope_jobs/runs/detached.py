"""The driver of a submitted run: `python -m syntope_jobs.runs.detached STORE RUN ATTEMPT RAY`."""

import signal
import sys
from importlib import metadata
from urllib.parse import unquote

from syntope_core.errors import InputError, explain
from syntope_core.store.attempts import Attempt
from syntope_core.store.runs import RunStore
from syntope_jobs.runs import driving, lifecycle, rehearsal
from syntope_jobs.runs.progress import Lines

REFUSED = 3  # the exit status for any error of its own, unlike those of Python or of a shell


def main(uri: str, run: str, number: str, ray: str) -> None:
    """Check that the job can run on this machine, and carry out its attempt."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    store = RunStore(uri)
    if not (manifest := store.load(run)):
        raise InputError(
            f"its nodes do not see the store {uri}; use an s3:// store, or a shared folder"
        )
    attempt = Attempt(store.uri, run, int(number))
    if attempt.is_over():
        return
    try:
        if (theirs := manifest.versions["syntope"]) != (ours := metadata.version("syntope")):
            raise InputError(
                f"the job comes from syntope {theirs}, and the cluster has {ours}; "
                "install the same version on both"
            )
        try:
            rehearsal.rehearse(manifest, store)
        except InputError as error:
            raise InputError(
                f"where the job runs, {error}; put the input on S3 or in a shared folder, or use "
                "an s3:// store, through which local inputs are staged"
            ) from None
    except InputError as error:
        lifecycle.end(attempt, manifest, "failed", error=str(error), bad_input=True)
        raise
    driving.carry_out(attempt, store, Lines(print), ray)


if __name__ == "__main__":
    try:
        main(*map(unquote, sys.argv[1:]))
    except (Exception, KeyboardInterrupt) as error:
        print(explain(error), file=sys.stderr)
        sys.exit(REFUSED)
