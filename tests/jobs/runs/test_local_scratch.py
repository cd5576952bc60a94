"""The folder in which a small job on S3 keeps its shuffles."""

import shutil
import stat
import tempfile
from pathlib import Path

import pytest

from syntope_jobs.runs.local_scratch import local_scratch


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_a_job_removes_its_own_and_a_killed_jobs_but_no_other(temporary):
    (unrelated := temporary / "syntope-ray" / "log").parent.mkdir()
    unrelated.touch()
    with local_scratch(1) as running:
        assert stat.S_IMODE(Path(running).stat().st_mode) == 0o700
        Path(running, "tally").touch()
        killed = Path(shutil.copytree(running, f"{running}-killed"))  # which no process has locked
        with local_scratch(1):
            assert Path(running, "tally").exists() and not killed.exists()
    assert list(temporary.rglob("*")) == [unrelated.parent, unrelated]


def test_there_is_none_without_the_room(temporary):
    with local_scratch(2 * shutil.disk_usage(temporary).total) as folder:
        assert (folder, list(temporary.iterdir())) == (None, [])
