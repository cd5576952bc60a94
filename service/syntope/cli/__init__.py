"""The `syntope` command: its exit status, and its one message when something goes wrong."""

import gc
import os
import signal
import sys
from types import FrameType
from typing import NoReturn

from syntope.cli import arguments
from syntope.terminal import plain
from syntope_core.errors import Ended, InputError, explain


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, _terminate)
    gc.set_threshold(100_000)  # the default would scan the libraries over and over as they load
    try:
        verb, options = arguments.parse(sys.argv[1:])
        from syntope.cli import commands

        commands.perform(verb, options)
        sys.stdout.flush()
    except InputError as error:
        _fail(2, f"error: {explain(error)}")
    except KeyboardInterrupt:
        _fail(1, "cancelled")
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, Ended) as error:
        _fail(1, f"error: {explain(error)}")
    gc.freeze()  # and once more as they unload
    sys.exit(0)


def _terminate(number: int, frame: FrameType | None) -> NoReturn:
    raise KeyboardInterrupt  # so that the run is recorded and Ray is stopped


def _fail(status: int, message: str) -> NoReturn:
    print(f"syntope: {plain(message)}", file=sys.stderr)
    sys.exit(status)
