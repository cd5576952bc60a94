"""A stand-in for the image of deploy/Dockerfile, which cannot be built without an engine.

It is this machine's Python and this checkout, read-only, with the Dockerfile's user and variables.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

from tests.conftest import ROOT

DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
_LAST_STAGE = DOCKERFILE.rpartition("\nFROM ")[2]
[HOME] = re.findall(r"^WORKDIR (.+)", _LAST_STAGE, re.MULTILINE)
[USER] = map(int, re.findall(r"^USER (.+)", _LAST_STAGE, re.MULTILINE))
# The step that keeps Ray from asking cloud metadata services where it runs.
[PREPARE_HOME] = re.findall(r"^RUN (.*ray_bootstrap_config.*)", DOCKERFILE, re.MULTILINE)
_SOURCES = [str(ROOT / folder) for folder in ("core", "workers", "jobs", "service")]
_COPIED = re.findall(r"^COPY (\S+) (\S+)", _LAST_STAGE, re.MULTILINE)
# For each path in the image, the folder of this machine that it shows.
FOLDERS = {path: path for path in (sys.base_prefix, sys.prefix, *_SOURCES)}
FOLDERS |= {target: ROOT / source for source, target in _COPIED}


def environment():
    """The variables that a container of the image starts with."""
    lines = re.findall(r"^ENV (.+)", _LAST_STAGE, re.MULTILINE)
    settings = dict(setting.split("=", 1) for line in lines for setting in shlex.split(line))
    return settings | {
        "HOME": HOME,
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
        "PYTHONPATH": ":".join(_SOURCES),
    }


def copy_kernels(folder):
    """Fill a NUMBA_CACHE_DIR with this checkout's compiled kernels. The image has them ready."""
    folder.mkdir(parents=True, exist_ok=True)
    for kernel in (ROOT / "core").rglob("__pycache__/*.nb[ic]"):
        shutil.copy(kernel, folder)
