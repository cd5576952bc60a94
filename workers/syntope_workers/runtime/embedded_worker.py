"""How the embedded Ray starts a worker: `python embedded_worker.py LIBRARIES SCRIPT ARGUMENT…`.

It takes the place of Ray's own launcher, which imports all of Ray to set up a runtime environment,
and then starts Python again. LIBRARIES are imported at once, while the driver is still busy.
"""

import gc
import runpy
import sys
from importlib import import_module


def main(libraries: str, *command: str) -> None:
    gc.disable()  # it would scan the libraries again and again as they load
    for library in libraries.split(","):
        import_module(library)
    gc.freeze()
    gc.enable()
    sys.argv = [word for word in command if not word.startswith("--language=")]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])
