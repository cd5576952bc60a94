"""The recorded releases, and working copies of their stores."""

import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

RELEASES = Path(__file__).parent / "releases"
WRITTEN_IN = Path("/tmp/syntope-release")  # every absolute path in a recorded store starts so
# One run of each store was sent to a server, with an Idempotency-Key.
SUBMITTED_JOB = {"kind": "count", "corpus": ["inputs/animals.conllu"], "name": "submitted"}
SUBMITTED_KEY = "once"


@dataclass(frozen=True)
class Release:
    """A folder that `record.py` wrote."""

    version: str

    @property
    def folder(self):
        return RELEASES / self.version

    @property
    def surface(self):
        return json.loads((self.folder / "surface.json").read_text())

    @property
    def readings(self):
        return json.loads((self.folder / "readings.json").read_text())

    @property
    def labels(self):
        return json.loads((self.folder / "labels.json").read_text())

    @property
    def jobs(self):
        """The jobs that the release ran, by the name of the run."""
        return {name: json.loads(found["job"]) for name, found in self.surface["jobs"].items()}

    def copy_inputs(self, workplace):
        shutil.copytree(self.folder / "inputs", workplace / "inputs")

    def copy_store(self, workplace):
        """Copy the store and its inputs, and edit the copy as if it had been written there.

        A manifest holds its inputs' absolute paths, and their modification and change times, which
        no copy can keep. So both are replaced by those of the copies. The last heartbeat is put an
        hour before now, whatever this machine's clock says. All else is as the release wrote it.
        """
        self.copy_inputs(workplace)
        shutil.copytree(self.folder / "store", workplace / "store")

        def moved(path):
            return path.replace(str(WRITTEN_IN), str(workplace))

        def relocate(manifest):
            manifest["resolved"] = {name: moved(to) for name, to in manifest["resolved"].items()}
            if manifest["allow"]:
                manifest["allow"] = list(map(moved, manifest["allow"]))
            for source in manifest["inputs"]:
                source["uri"] = moved(source["uri"])
                status = Path(source["uri"]).stat()
                source["stamp"] = f"{status.st_mtime_ns}-{status.st_ctime_ns}"
            if manifest["heartbeat"]:
                manifest["heartbeat"]["time"] = time.time() - 3600

        for path in workplace.glob("store/labels/*/labelling.json"):
            path.write_text(moved(path.read_text()))
        rewrite_runs(workplace / "store", relocate)


def every_release():
    return [Release(folder.name) for folder in sorted(RELEASES.iterdir())]


def rewrite_runs(store, edit):
    """Apply `edit` to each run's manifest, and to those that its attempts keep."""
    for pattern in ("manifest.json", "attempts/*.json", "attempts/*.end"):
        for path in store.glob(f"runs/*/{pattern}"):
            manifest = json.loads(path.read_text())
            edit(manifest)
            path.write_text(json.dumps(manifest, indent=2))
    for path in store.glob("runs/*/attempts/*.beat"):
        beat = {"resolved": {}, "allow": None, "inputs": [], "queue": None} | json.loads(
            path.read_text()
        )
        edit(beat)
        path.write_text(json.dumps(beat))
