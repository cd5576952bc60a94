"""What `clean` and `delete` leave, and what damage to a stored table does."""

import io
import os
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import syntope
from syntope_core.io import files
from syntope_jobs.runs import driving, rehearsal

SENTENCES = [["a", "b"], ["c"]]


def files_in(folder):
    return {path for path in Path(folder).rglob("*") if path.is_file()}


def test_only_what_syntope_wrote_is_removed(command, write):
    run = syntope.count(write("a.txt", "a b\n"), store="project", ray="off")
    names = [
        "scratch/thesis/chapter1.txt",
        "scratch/notes.txt",
        "cache/vectors/glove.txt",
        f"cache/counts/{'0' * 32}/users/ann",
        "cache/inputs/raw/a.txt",
        "names/french",
        f"runs/{run.id}/notes.txt",
        f"runs/{run.id}/vocabulary/edited.csv",
    ]
    own = {write(f"project/{name}", "mine") for name in names}
    assert "in the way" in command("count", "a.txt", "--name", "french", "--store", "project").err
    assert syntope.Store("project").clean(days=0) > 0 < run.delete()
    left = files_in(Path("project").absolute())
    assert {path for path in left if path.name != "store.json"} == own
    assert {path.read_text() for path in own} == {"mine"}


@pytest.mark.parametrize("corpus", ["-", SENTENCES])
def test_the_only_copy_of_an_input_stays_until_its_run_has_succeeded(monkeypatch, corpus):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a b\nc\n")))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(driving, "_call_driver", interrupt)
        syntope.count(corpus, ray="off")
    syntope.Store().clean(days=0)
    assert syntope.Store().run("last").resume().metrics["tokens"] == 3
    syntope.Store().clean(days=0)
    assert not files_in("syntope-store/cache")


def test_an_input_stays_while_its_run_is_yet_to_be_recorded(monkeypatch):
    draft = rehearsal.draft

    def clean_first(*arguments):
        syntope.Store().clean(days=0)
        return draft(*arguments)

    monkeypatch.setattr(rehearsal, "draft", clean_first)
    assert syntope.count(SENTENCES, ray="off").metrics["tokens"] == 3


def test_a_job_keeps_its_input_though_clean_has_decided_to_remove_an_equal_one(monkeypatch):
    syntope.count(SENTENCES, ray="off")
    unlink, runs = os.unlink, []

    def submit_first(path, **options):
        if str(path).endswith("sentences.parquet"):
            monkeypatch.setattr(os, "unlink", unlink)
            runs.append(syntope.count(SENTENCES, ray="off"))
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", submit_first)
    syntope.Store().clean(days=0)
    assert files.exists(runs[0].to_dict()["inputs"][0]["uri"])


def test_a_flipped_bit_in_a_table_is_refused_by_every_reader(command):
    run = syntope.count([["a", "b", "a"]], ray="off")
    [part] = Path(f"syntope-store/runs/{run.id}/vocabulary").iterdir()
    counts = pq.read_metadata(part).row_group(0).column(1)
    content = bytearray(part.read_bytes())
    content[counts.dictionary_page_offset + counts.total_compressed_size - 1] ^= 1
    part.write_bytes(content)
    with pytest.raises(syntope.InputError, match="checksum"):
        run.table("vocabulary")
    with pytest.raises(Exception, match="checksum"):
        run.scan("vocabulary").collect()
    assert "checksum" in command("query", "select sum(count) from vocabulary").refusal


def test_a_runs_tables_reach_the_disk_before_its_end_is_recorded(monkeypatch):
    synced_before_the_end, fsync = set(), os.fsync

    def noting(descriptor):
        if not list(Path("syntope-store").rglob("*.end")):
            synced_before_the_end.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noting)
    syntope.count(SENTENCES, ray="off")
    parts = {part.stat().st_ino for part in Path("syntope-store/runs").rglob("*.parquet")}
    assert parts
    assert parts <= synced_before_the_end
