"""What is too large is refused with its cause, and before it has cost much."""

import glob
import gzip
import json
import os

import pytest
import yaml

import syntope
from syntope_core.corpus import shards
from syntope_core.embeddings.cells import gridfile
from syntope_core.errors import StorageError
from syntope_core.io import files
from syntope_core.reading import cutting, documents
from syntope_core.reading.formats import json_lines
from syntope_jobs.specs import jobfile


@pytest.mark.parametrize(
    ("kind", "classes", "message"),
    [
        (["tag"], 4097, "among 4,096 classes, not 4,097"),
        (["grammar", "--judge", "a.txt"], 4097, "among 4,096 classes, not 4,097"),
        (["criteria"], 2049, "2 to 2,048 classes, and this has 2,049"),
        (["criteria"], 1, "2 to 2,048 classes, and p.tsv has 1"),
    ],
)
def test_too_many_classes_leave_no_run(command, write, kind, classes, message):
    write("a.txt", "".join(f"w{n}\n" for n in range(classes)))
    write("p.tsv", "".join(f"w{n}\t{n}\n" for n in range(classes)))
    assert message in command(*kind, "a.txt", "--partition", "p.tsv").refusal
    assert not syntope.Store().runs()


def test_criteria_counts_only_the_classes_that_the_corpus_has(write):
    partition = write("p.tsv", "".join(f"w{n}\t{n}\n" for n in range(3000)))
    run = syntope.criteria(write("a.txt", "w1 w2 w3\n" * 10), partition=partition)
    assert run.metrics["classes"] == 3


def test_tag_directives_never_reach_the_parser_in_bulk(monkeypatch):
    def parse(directives):
        content = "".join(f"%TAG !{n}! a\n" for n in range(directives)) + "---\nkind: count"
        return documents.parse(content.encode(), "job.yaml", as_json=False)

    assert parse(3) == {"kind": "count"}
    monkeypatch.delattr(yaml, "compose_all")
    with pytest.raises(syntope.InputError, match="%TAG directives"):
        parse(1000)


@pytest.mark.parametrize(
    "grid",
    [
        {"template": "{f0}", "factors": {f"f{n}": "a" for n in range(65)}},
        {"cells": [{"text": "a"} | {f"f{n}": "a" for n in range(65)}]},
    ],
    ids=["template", "cells"],
)
def test_a_grids_factors_are_counted_before_any_is_used(write, grid):
    with pytest.raises(syntope.InputError, match="65 factors, and the limit is 64"):
        gridfile.read(str(write("grid.yaml", yaml.dump(grid))))


def test_an_anchor_may_be_defined_again():
    content = b"a: &x 1\nb: *x\nc: &x 2\nd: *x\n"
    assert list(documents.parse(content, "job.yaml", as_json=False).values()) == list("1122")


def test_a_job_file_looks_for_each_name_once(write, monkeypatch):
    job, looked_for = write("job.yaml", "kind: count\ncorpus: [" + "a, '*.b', " * 100 + "]"), []
    monkeypatch.setattr(glob, "iglob", lambda name, recursive: looked_for.append(name) or [])
    assert len(jobfile.read(str(job))["corpus"]) == 200
    assert list(map(os.path.basename, looked_for)) == ["*.b"]


def test_a_failure_of_storage_is_not_blamed_on_a_job_file(monkeypatch):
    def fail(uri):
        raise StorageError("the disk failed")

    monkeypatch.setattr(files, "reader", fail)
    with pytest.raises(StorageError):
        documents.read("job.yaml")


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
@pytest.mark.parametrize("step", ["cutting", "parsing"])
def test_a_record_that_does_not_fit_is_named(command, write, monkeypatch, name, step):
    content = ('{"text": "a b"}\n' * 2 + json.dumps({"text": "c " * 100_000}) + "\n").encode()
    write(name, gzip.compress(content) if name.endswith(".gz") else content)
    monkeypatch.setattr(shards, "SMALLEST_SHARD", 100)
    monkeypatch.setattr(cutting, "LONGEST_SENTENCE", 50_000)

    def short_of_memory(function, is_large):
        def call(*arguments):
            if is_large(*arguments):
                raise MemoryError
            return function(*arguments)

        return call

    if step == "cutting":
        failing = short_of_memory(cutting._end_of_sentence, lambda read, start, *_: start > 0)
        monkeypatch.setattr(cutting, "_end_of_sentence", failing)
    else:
        failing = short_of_memory(
            json_lines._text_or_tokens, lambda record, _: len(record["text"]) > 3
        )
        monkeypatch.setattr(json_lines, "_text_or_tokens", failing)
    refusal = command("count", name, "--skip-errors").refusal
    assert f"{name}, line 3: this record does not fit in memory" in refusal
