"""The `syntope` command: its exit status, and its one message when something goes wrong."""

import gc
import io
import os
import signal
import sys
from types import FrameType
from typing import NoReturn

from syntope.cli import arguments
from syntope.terminal import plain
from syntope_core.errors import Ended, InputError, explain


def main() -> NoReturn:
    """Run the command in `sys.argv`. Exit with 0 when done, 2 for bad input, and 1 otherwise."""
    signal.signal(signal.SIGTERM, _terminate)
    # At its default threshold, the garbage collector scans the libraries again and again as they
    # load.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may lack a corpus's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command, options = arguments.parse(sys.argv[1:])
        from syntope.cli import commands  # slow to import, and not needed for --help

        commands.perform(command, options)
        sys.stdout.flush()
    except InputError as error:
        _fail(2, f"error: {explain(error)}")
    except KeyboardInterrupt:
        _fail(1, "cancelled")
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, Ended) as error:
        _fail(1, f"error: {explain(error)}")
    gc.freeze()  # spares the garbage collector a last scan of the libraries as Python exits
    sys.exit(0)


def _terminate(number: int, frame: FrameType | None) -> NoReturn:
    """Treat SIGTERM like Ctrl-C, so that the run is recorded as cancelled and Ray is stopped."""
    raise KeyboardInterrupt


def _fail(status: int, message: str) -> NoReturn:
    print(f"syntope: {plain(message)}", file=sys.stderr)
    sys.exit(status)
