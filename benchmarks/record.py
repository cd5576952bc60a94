"""Run a syntope command for real, and record it for `replay.py`.

    python benchmarks/record.py RECORDING.json induce CORPUS --ray local ...

The store must be a local folder. Record two workers or more: one has no answers to add up.
"""

import gc
import sys
import time
from pathlib import Path


def main() -> None:
    began = time.monotonic() - time.process_time()
    gc.set_threshold(100_000)  # as the command does before it loads its libraries
    from simulation.recorder import recording_into
    from simulation.recording import Recording

    from syntope import cli

    path = Path(sys.argv.pop(1))
    recording = Recording(command=sys.argv[1:])
    try:
        with recording_into(recording):
            cli.main()
    except SystemExit as ending:
        if ending.code:
            raise
    recording.seconds = time.monotonic() - began
    recording.save(path)


if __name__ == "__main__":
    main()
