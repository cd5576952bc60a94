"""What `-o` does to the file that it names."""

import bz2
import gzip
import io
import lzma
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import syntope
from tests.conftest import ROOT

TAGGER = ROOT / "tests/taggers/format-1.tagger"
UNPACKERS = {
    ".gz": gzip.decompress,
    ".XZ": lzma.decompress,
    ".bz2": bz2.decompress,
    ".zst": lambda packed: pa.input_stream(pa.py_buffer(packed), compression="zstd").read(),
}
WRITERS = {
    "out.csv": ["export", "last", "--excel"],
    "out.tsv": ["query", "select * from vocabulary", "--format", "tsv"],
    "out.json": ["report", "last"],
    "out.conllu": ["tag", "a.txt", "--tagger", TAGGER, "--ray", "off"],
}


@pytest.fixture(autouse=True)
def run(write):
    return syntope.count(write("a.txt", "a b c a\n"), ray="off")


@pytest.fixture
def select(command):
    """Writes a query's one number to a file."""
    return lambda n, *to: command("query", f"select {n} as n", "--format", "csv", "-o", *to)


@pytest.mark.parametrize("name", WRITERS)
def test_an_edited_file_is_replaced_only_with_overwrite(command, name):
    words, file = [*WRITERS[name], "-o", name], Path(name)
    assert [command(*words).status for _ in range(2)] == [0, 0]
    written, times = file.read_bytes(), file.stat()
    file.write_bytes(edited := written.replace(b"a", b"X", 1))
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))  # only its content tells
    assert "--overwrite" in command(*words).refusal
    assert file.read_bytes() == edited
    assert command(*words, "--overwrite").status == 0
    assert file.read_bytes() == written


def test_a_script_can_write_other_rows_to_its_file_again(select, write):
    write("out.csv", "")  # as mktemp leaves it
    assert [select(n, "out.csv").status for n in range(3)] == [0, 0, 0]
    assert Path("out.csv").read_text() == "n\n2\n"
    assert select(2, write("copy.csv", "n\n2\n")).status == 0  # nothing would be lost


def test_python_does_not_replace_a_file_that_syntope_did_not_write(run, write):
    file = write("answers.csv", "word,tag\na,DET\n")
    with pytest.raises(syntope.InputError, match="overwrite=True"):
        run.export(file, "csv")
    with pytest.raises(syntope.InputError, match="overwrite=True"):
        syntope.Store().export_query("select 1 as n", file, "csv")
    assert file.read_text() == "word,tag\na,DET\n"
    syntope.Store().export_query("select 1 as n", file, "csv", overwrite=True)
    assert file.read_text() == "n\n1\n"


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_never_replaced_by_any_of_its_names(command, link):
    link("a.txt", "alias")
    assert "is an input" in command(*WRITERS["out.csv"], "-o", "alias", "--overwrite").refusal


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_file_keeps_its_mode_and_is_written_through_a_link(select, link):
    select(1, "out.csv")
    os.chmod("out.csv", 0o600)
    link("out.csv", "alias.csv")
    assert select(2, "alias.csv").status == 0
    assert Path("out.csv").read_text() == "n\n2\n"
    assert os.path.samefile("out.csv", "alias.csv")
    assert stat.S_IMODE(os.stat("out.csv").st_mode) == 0o600


def test_a_pipe_and_an_open_file_are_written_through(select, write):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        assert select(1, "pipe").status == 0
        assert pipe.read() == b"n\n1\n"
    with open(write("log", "before\n"), "a") as log:
        assert select(2, f"/dev/fd/{log.fileno()}").status == 0
    assert Path("log").read_text() == "before\nn\n2\n"


def test_a_device_is_written_through(run):
    try:
        os.mknod("null", stat.S_IFCHR | 0o600, os.stat(os.devnull).st_rdev)
        open("null", "wb").close()
    except PermissionError:
        pytest.skip("this user may not make a device here")
    run.export("null", "npz")
    assert Path("null").is_char_device()


def test_a_killed_command_leaves_the_old_file_and_no_draft(select):
    select(1, "out/n.csv")
    script = (
        "import os, syntope\n"
        "from syntope_core.store import query_results\n"
        "query_results.write = lambda *_: os.kill(os.getpid(), 9)\n"
        "syntope.Store().export_query('select 2', 'out/n.csv', 'csv')"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert {file.name: file.read_text() for file in Path("out").iterdir()} == {"n.csv": "n\n1\n"}


@pytest.mark.parametrize("name", ["store.json", "names/first", "kept.csv"])
def test_overwrite_spares_the_stores_records_and_a_read_only_file(name, command, write):
    syntope.count(write("a.txt", "a b\n"), name="first", store=".", ray="off")
    write("kept.csv", "mine\n").chmod(0o444)
    before = Path(name).read_bytes()
    words = "query", "select 1", "--store", ".", "--format", "csv", "-o", name, "--overwrite"
    assert name in command(*words).refusal
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize(
    ("name", "suffix"),
    [*zip(WRITERS, UNPACKERS, strict=True), ("out.npz", ".gz"), ("out.parquet", ".zst")],
)
def test_a_name_such_as_gz_gets_a_compressed_file(command, name, suffix):
    words = WRITERS.get(name, ["export", "last"])
    assert [command(*words, "-o", to).status for to in (name, name + suffix)] == [0, 0]
    content = UNPACKERS[suffix](Path(name + suffix).read_bytes())
    if name == "out.npz":  # a zip that is written as a stream has its sizes elsewhere
        assert np.load(io.BytesIO(content))["count"].tolist() == [2, 1, 1]
    else:
        assert content == Path(name).read_bytes()


def test_the_suffix_tells_the_format_unless_one_is_named(command):
    command("export", "last", "-o", "a.JSONL")
    command("export", "last", "-o", "b.jsonl", "--format", "csv")
    command("query", "select word, count from last.vocabulary", "-o", "c.tsv")
    firsts = [Path(name).read_text().splitlines()[0] for name in ("a.JSONL", "b.jsonl", "c.tsv")]
    assert firsts == ['{"word":"a","count":2}', "word,count", "word\tcount"]
    assert "--format" in command("export", "last", "-o", "a.dat.gz").refusal
    assert "--format" in command("export", "last").refusal
