"""The command line: its options, its refusals, and what it imports."""

import subprocess
import sys

import pytest

import syntope
from tests.languages import LEXICON


def test_the_summary_lists_each_class_by_its_most_frequent_words(command, toy):
    outcome = command("induce", toy, "--classes", 6)
    assert " ".join(LEXICON["DET"]) in outcome.out
    assert "sweeps/s" in outcome.err


def test_a_word_cannot_steer_the_terminal(command, write):
    out = command("count", write("a.txt", "[bold]a[/bold] \u202eb \x9b31m\n")).out
    assert "[bold]a[/bold]" in out
    assert not {"\u202e", "\x9b"} & set(out)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("job.yaml", "kind: induce\ncorpus: a.txt\nclasses: 2\nmin_count: 1\nray: off\n"),
        ("job.json", '{"kind": "induce", "corpus": ["a.txt"], "classes": 2, "ray": "off"}'),
    ],
)
def test_a_job_file_a_command_and_a_function_build_the_same_job(command, write, name, content):
    corpus = write("jobs/a.txt", "a b c\n")
    from_file = command("run", write(f"jobs/{name}", content), "--json").json
    from_command = command("induce", corpus, "--classes", 2, "--ray", "off", "--json").json
    from_python = syntope.induce([corpus], classes=2, ray="off")
    assert from_file["spec"] == from_command["spec"] == from_python.spec


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("induse a.txt", "did you mean induce?"),
        ("induce a.txt", "induce needs --classes"),
        ("induce a.txt --clases 2", "did you mean --classes?"),
        ("induce a.txt --classes many", "--classes"),
        ("induce a.txt --classes 2049", "2 to 2,048 classes"),
        ("induce a.txt --classes 2 --unit window:5", "windows of 2 to 4"),
        ("count a.txt --unit window:9", "2 to 8"),
        ("count a.txt --memory 1MB", "--memory is too small"),
        ("run job.yaml", "did you mean classes?"),
    ],
)
def test_a_bad_option_is_refused_before_any_work(command, write, words, message):
    write("a.txt", "a b c\n")
    write("job.yaml", "kind: induce\ncorpus: a.txt\nclases: 2\n")
    assert message in command(*words.split()).refusal
    assert not syntope.Store().runs()


@pytest.mark.parametrize("words", ["--help", "induce a.txt --classes 2"])
def test_help_and_a_small_corpus_job_import_neither_ray_nor_torch(write, words):
    write("a.txt", "a b c\n")
    command = [sys.executable, "-X", "importtime", "-m", "syntope", *words.split()]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "syntope.cli" in imported
    assert not imported & {"ray", "torch"}
